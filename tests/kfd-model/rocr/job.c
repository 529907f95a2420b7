/* One whole job through the HSA API: copies, two kernels, scratch and profiling.
 *
 *   job CODE_OBJECT [--no-shaders]
 *
 * It checks each result against the CPU's, and exits with 1 at the first that is wrong. With
 * --no-shaders it expects the kernels to complete without having run, as they do on modelled cards
 * other than gfx11. */
#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 1 << 16, BYTES = COUNT * 4, GROUP_SIZE = 64, FACTOR = 7, QUEUE_PACKETS = 1024 };

#define EXPECT(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "job.c:%d: %s\n", __LINE__, #condition), exit(1)))
#define CHECK(call) EXPECT((call) == HSA_STATUS_SUCCESS)

struct arguments {
  const uint32_t *x;
  uint32_t *y;
  uint32_t a;
};

static hsa_agent_t cpu, gpu;
static hsa_amd_memory_pool_t host_pool, device_pool;
static hsa_queue_t *queue;
static hsa_signal_t done;

static hsa_status_t note_agent(hsa_agent_t agent, void *unused) {
  (void)unused;
  hsa_device_type_t type;
  CHECK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
  hsa_agent_t *first = type == HSA_DEVICE_TYPE_GPU ? &gpu : &cpu;
  if (!first->handle) *first = agent;
  return HSA_STATUS_SUCCESS;
}

/* Takes the pool for kernel arguments on the CPU, and the coarse-grained one on the GPU. */
static hsa_status_t note_pool(hsa_amd_memory_pool_t pool, void *chosen) {
  uint32_t flags = 0;
  uint32_t wanted = chosen == &host_pool ? HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT
                                         : HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;
  hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags);
  if (flags & wanted) *(hsa_amd_memory_pool_t *)chosen = pool;
  return HSA_STATUS_SUCCESS;
}

static void *allocate(hsa_amd_memory_pool_t pool, size_t bytes) {
  void *memory;
  CHECK(hsa_amd_memory_pool_allocate(pool, bytes, 0, &memory));
  CHECK(hsa_amd_agents_allow_access(1, &gpu, NULL, memory));
  return memory;
}

static uint64_t now(void) {
  uint64_t timestamp;
  CHECK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &timestamp));
  return timestamp;
}

static uint64_t ticks_per_second(void) {
  uint64_t hz;
  CHECK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &hz));
  return hz;
}

static void await_done(void) {
  EXPECT(hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_EQ, 0, 60 * ticks_per_second(),
                                   HSA_WAIT_STATE_BLOCKED) == 0);
}

/* The device's timestamps must lie within the host's. Converting between the two clocks is inexact
 * when the thread that samples them is preempted, hence the slack. The clocks are a day apart. */
static void expect_since(uint64_t before, uint64_t start, uint64_t end) {
  uint64_t slack = 10 * ticks_per_second();
  EXPECT(before <= start + slack && start <= end && end <= now() + slack);
}

static void copy(void *to, hsa_agent_t to_agent, const void *from, hsa_agent_t from_agent) {
  uint64_t before = now();
  hsa_signal_store_relaxed(done, 1);
  CHECK(hsa_amd_memory_async_copy(to, to_agent, from, from_agent, BYTES, 0, NULL, done));
  await_done();
  hsa_amd_profiling_async_copy_time_t time;
  CHECK(hsa_amd_profiling_get_async_copy_time(done, &time));
  expect_since(before, time.start, time.end);
}

static void launch(hsa_executable_t executable, const char *name, struct arguments *arguments) {
  hsa_executable_symbol_t symbol;
  CHECK(hsa_executable_get_symbol_by_name(executable, name, &gpu, &symbol));
  uint64_t before = now(), index = hsa_queue_add_write_index_relaxed(queue, 1);
  hsa_kernel_dispatch_packet_t *packet = queue->base_address;
  packet += index % queue->size;
  packet->workgroup_size_x = GROUP_SIZE;
  packet->grid_size_x = COUNT;
  packet->grid_size_y = packet->grid_size_z = packet->workgroup_size_y = packet->workgroup_size_z = 1;
  packet->kernarg_address = arguments;
  packet->completion_signal = done;
#define INFO(what, field) \
  CHECK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_##what, &packet->field))
  INFO(OBJECT, kernel_object);
  INFO(PRIVATE_SEGMENT_SIZE, private_segment_size);
  INFO(GROUP_SEGMENT_SIZE, group_segment_size);

  uint32_t header = HSA_PACKET_TYPE_KERNEL_DISPATCH | 1 << HSA_PACKET_HEADER_BARRIER |
                    HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                    HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
  hsa_signal_store_relaxed(done, 1);
  __atomic_store_n((uint32_t *)packet, header | 1 << 16 /* one dimension */, __ATOMIC_RELEASE);
  hsa_signal_store_screlease(queue->doorbell_signal, (hsa_signal_value_t)index);
  await_done();
  hsa_amd_profiling_dispatch_time_t time;
  CHECK(hsa_amd_profiling_get_dispatch_time(gpu, done, &time));
  expect_since(before, time.start, time.end);
}

/* Copies a box of 13 bytes by 5 rows by 3 slices out of `device`, which holds what `host` does. */
static void copy_box(void *device, const uint8_t *host, uint8_t *out) {
  hsa_pitched_ptr_t from = {device, 64, 64 * 16}, to = {out, 16, 16 * 5};
  hsa_dim3_t from_offset = {3, 2, 1}, to_offset = {1, 0, 0}, box = {13, 5, 3};
  memset(out, 0, BYTES);
  hsa_signal_store_relaxed(done, 1);
  CHECK(hsa_amd_memory_async_copy_rect(&to, &to_offset, &from, &from_offset, &box, gpu,
                                       hsaDeviceToHost, 0, NULL, done));
  await_done();
  for (int z = 0; z < 4; z++)
    for (int y = 0; y < 5; y++)
      for (int x = 0; x < 16; x++) {
        bool inside = z < 3 && x >= 1 && x < 14;
        EXPECT(out[z * 80 + y * 16 + x] == (inside ? host[(z + 1) * 1024 + (y + 2) * 64 + x + 2] : 0));
      }
}

int main(int count, char **words) {
  EXPECT(count == 2 || (count == 3 && !strcmp(words[2], "--no-shaders")));
  CHECK(hsa_init());
  CHECK(hsa_iterate_agents(note_agent, NULL));
  CHECK(hsa_amd_agent_iterate_memory_pools(cpu, note_pool, &host_pool));
  CHECK(hsa_amd_agent_iterate_memory_pools(gpu, note_pool, &device_pool));
  CHECK(hsa_amd_profiling_async_copy_enable(true));
  CHECK(hsa_signal_create(1, 0, NULL, &done));
  CHECK(hsa_queue_create(gpu, QUEUE_PACKETS, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue));
  CHECK(hsa_amd_profiling_set_profiler_enabled(queue, 1));

  hsa_code_object_reader_t reader;
  hsa_executable_t executable;
  CHECK(hsa_code_object_reader_create_from_file(open(words[1], O_RDONLY), &reader));
  CHECK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL,
                                  &executable));
  CHECK(hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL));
  CHECK(hsa_executable_freeze(executable, NULL));

  uint32_t *x = allocate(host_pool, BYTES), *y = allocate(host_pool, BYTES);
  uint32_t *device_x = allocate(device_pool, BYTES), *device_y = allocate(device_pool, BYTES);
  struct arguments *arguments = allocate(host_pool, sizeof *arguments);
  *arguments = (struct arguments){device_x, device_y, FACTOR};
  for (uint32_t i = 0; i < COUNT; i++) x[i] = i * 2654435761u, y[i] = ~i;
  copy(device_x, gpu, x, cpu);
  copy(device_y, gpu, y, cpu);
  launch(executable, "scale_and_add.kd", arguments);
  launch(executable, "look_up_in_scratch.kd", arguments);
  memset(y, 0, BYTES);
  copy(y, cpu, device_y, gpu);
  for (uint32_t i = 0; i < COUNT; i++)
    EXPECT(y[i] == (count == 3 ? ~i : (~i + FACTOR * x[i]) ^ (x[i] % 300 * FACTOR + i)));
  copy_box(device_x, (uint8_t *)x, (uint8_t *)y);

  void *all[] = {x, y, device_x, device_y, arguments};
  for (size_t i = 0; i < sizeof all / sizeof *all; i++) CHECK(hsa_amd_memory_pool_free(all[i]));
  CHECK(hsa_executable_destroy(executable));
  CHECK(hsa_code_object_reader_destroy(reader));
  CHECK(hsa_queue_destroy(queue));
  CHECK(hsa_signal_destroy(done));
  CHECK(hsa_shut_down());
  puts("the job's results are right");
  return 0;
}
