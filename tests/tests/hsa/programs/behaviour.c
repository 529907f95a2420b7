/* What HSA programs rely on, and ROCR cannot witness. Usage: behaviour CODE_OBJECT SCENARIO */
#include "common.h"
#include <aqueduct.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

/* The program is linked with ROCR, which lacks our additions. */
#define ADDED(name) ((__typeof__(name) *)dlsym(RTLD_DEFAULT, #name))

enum { LANES = 32, BYTES = LANES * sizeof(int), OWN = 7, OUTSIDE = 100, MS = 1000000 };
/* On a busy machine, the driver model may be interrupted between its readings of two clocks. */
enum { SKEW = 100 * MS };
static const char *code_path;
static hsa_executable_t executable;

static hsa_executable_symbol_t symbol(const char *name) {
  hsa_executable_symbol_t it;
  OK(hsa_executable_get_symbol_by_name(executable, name, &gpu, &it));
  return it;
}

static void load(void) {
  struct file file = read_file(code_path);
  hsa_code_object_reader_t reader;
  int *outside = allocate(device_pool, sizeof(int));
  OK(hsa_amd_memory_fill(outside, OUTSIDE, 1));
  OK(hsa_code_object_reader_create_from_memory(file.bytes, file.size, &reader));
  OK(hsa_executable_create_alt(HSA_PROFILE_BASE, 0, NULL, &executable));
  OK(hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL));
  OK(hsa_executable_agent_global_variable_define(executable, gpu, "outside", outside));
  OK(hsa_code_object_reader_destroy(reader));
  free(memset(file.bytes, 0, file.size));
  OK(hsa_executable_freeze(executable, NULL));
}

static hsa_queue_t *new_queue(void (*callback)(hsa_status_t, hsa_queue_t *, void *), void *data) {
  hsa_queue_t *queue;
  load();
  OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, callback, data, UINT32_MAX, UINT32_MAX, &queue));
  return queue;
}

static hsa_signal_t launch(hsa_queue_t *queue, const char *name, void *data, int amount) {
  struct { void *data; int amount; } *arguments = allocate(host_pool, 4096);
  arguments->data = data, arguments->amount = amount;
  uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
  hsa_kernel_dispatch_packet_t *slot = (hsa_kernel_dispatch_packet_t *)queue->base_address + index % queue->size;
  hsa_signal_t done = new_signal(1);
  *slot = (hsa_kernel_dispatch_packet_t){
      .header = HSA_PACKET_TYPE_INVALID, .setup = 1, .workgroup_size_x = LANES, .workgroup_size_y = 1,
      .workgroup_size_z = 1, .grid_size_x = LANES, .grid_size_y = 1, .grid_size_z = 1,
      .kernarg_address = arguments, .completion_signal = done};
  OK(hsa_executable_symbol_get_info(symbol(name), HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &slot->kernel_object));
  __atomic_store_n(&slot->header, HSA_PACKET_TYPE_KERNEL_DISPATCH | 1 << 8 | 2 << 9 | 2 << 11, __ATOMIC_RELEASE);
  hsa_signal_store_screlease(queue->doorbell_signal, index);
  return done;
}

/* Has a kernel add to `data`, which holds 5s, and checks the sums. */
static hsa_signal_t add_and_check(hsa_queue_t *queue, int *data) {
  int got[LANES];
  OK(hsa_amd_memory_fill(data, 5, LANES));
  hsa_signal_t done = launch(queue, "add.kd", data, 30);
  MUST(wait_below(done, 1) == 0);
  OK(hsa_memory_copy(got, data, BYTES));
  for (int k = 0; k < LANES; k++) MUST(got[k] == 5 + 30 + OWN + OUTSIDE);
  return done;
}

static uint64_t now(void) {
  uint64_t time;
  OK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &time));
  return time;
}

static void list(void) {
  for (int k = 0; k < gpu_count; k++) {
    char name[64], uuid[32];
    uint32_t node;
    OK(hsa_agent_get_info(gpus[k], HSA_AGENT_INFO_NAME, name));
    OK(hsa_agent_get_info(gpus[k], HSA_AGENT_INFO_NODE, &node));
    OK(hsa_agent_get_info(gpus[k], HSA_AMD_AGENT_INFO_UUID, uuid));
    printf("%s %u %s\n", name, node, uuid);
  }
  OK(hsa_signal_destroy(new_signal(0)));
}

static void dispatch(void) { add_and_check(new_queue(NULL, NULL), allocate(device_pool, BYTES)); }

static void stale_handles(void) {
  hsa_queue_t *queue = new_queue(NULL, NULL);
  hsa_signal_t signal = new_signal(0), live = new_signal(1);
  hsa_executable_symbol_t kernel = symbol("add.kd");
  char *memory = allocate(device_pool, 1), *host = allocate(host_pool, 1), answer[256];
  OK(hsa_signal_destroy(signal));
  new_signal(0);
  OK(hsa_queue_destroy(queue));
  OK(hsa_executable_destroy(executable));
  OK(hsa_amd_memory_pool_free(memory));
  for (int round = 0; round < 2; round++) {
    GIVES(HSA_STATUS_ERROR_INVALID_SIGNAL, hsa_signal_destroy(signal));
    GIVES(HSA_STATUS_ERROR_INVALID_SIGNAL, hsa_amd_profiling_get_dispatch_time(gpu, signal, (void *)answer));
    GIVES(HSA_STATUS_ERROR_INVALID_SIGNAL, hsa_amd_memory_async_copy(host, cpu, host, cpu, 1, 1, &signal, live));
    GIVES(HSA_STATUS_ERROR_INVALID_QUEUE, hsa_queue_destroy(queue));
    GIVES(HSA_STATUS_ERROR_INVALID_QUEUE, hsa_amd_queue_set_priority(queue, 0));
    GIVES(HSA_STATUS_ERROR_INVALID_EXECUTABLE, hsa_executable_freeze(executable, NULL));
    GIVES(HSA_STATUS_ERROR_INVALID_EXECUTABLE_SYMBOL, hsa_executable_symbol_get_info(kernel, 0, answer));
    GIVES(HSA_STATUS_ERROR_INVALID_ALLOCATION, hsa_amd_memory_pool_free(memory));
    GIVES(HSA_STATUS_ERROR_INVALID_ARGUMENT, hsa_amd_memory_async_copy(memory, gpu, host, cpu, 1, 0, NULL, live));
    signal.handle = executable.handle = kernel.handle = 0xdead00, queue = (void *)0xdead00, memory = (void *)0xdead00;
  }
  GIVES(HSA_STATUS_ERROR_INVALID_SIGNAL, hsa_signal_destroy((hsa_signal_t){live.handle + 8}));
  GIVES(HSA_STATUS_ERROR_INVALID_ALLOCATION, hsa_amd_memory_pool_free((void *)live.handle));
  GIVES(HSA_STATUS_ERROR_INVALID_AGENT, hsa_agent_get_info((hsa_agent_t){host_pool.handle}, 0, answer));
  GIVES(HSA_STATUS_ERROR_INVALID_ARGUMENT, hsa_amd_memory_async_copy(host, gpu, host, cpu, 4097, 0, NULL, live));
  GIVES(47, hsa_amd_ipc_memory_create(host, 1, (void *)answer));
}

enum { RALLIES = 3000 };
static void *answer_each(void *signals) {
  for (int k = 1; k <= RALLIES; k++) {
    wait_below(((hsa_signal_t *)signals)[0], 1 - k);
    if (k % 100 == 0) usleep(300);
    hsa_signal_store_screlease(((hsa_signal_t *)signals)[1], -k);
  }
  return NULL;
}

static void waits(void) {
  uint32_t (*wait_all)(uint32_t, hsa_signal_t *, hsa_signal_condition_t *, hsa_signal_value_t *, uint64_t,
                       hsa_wait_state_t, hsa_signal_value_t *) = dlsym(RTLD_DEFAULT, "hsa_amd_signal_wait_all");
  hsa_signal_t set[] = {{0}, new_signal(3), new_signal(9)};
  hsa_signal_condition_t conditions[] = {HSA_SIGNAL_CONDITION_EQ, HSA_SIGNAL_CONDITION_LT, HSA_SIGNAL_CONDITION_NE};
  hsa_signal_value_t operands[] = {0, 3, 0}, got[] = {-1, -1, -1};
  MUST(hsa_amd_signal_wait_any(1, set, conditions, operands, UINT64_MAX, 0, got) == UINT32_MAX);
  MUST(hsa_amd_signal_wait_any(3, set, conditions, operands, UINT64_MAX, 0, got) == 2 && got[0] == 9);
  uint64_t before = now();
  MUST(wait_all(3, set, conditions, operands, 30 * MS, 0, NULL) == UINT32_MAX && now() - before >= 30 * MS);
  hsa_signal_store_relaxed(set[1], 2);
  MUST(wait_all(3, set, conditions, operands, 0, 0, got) == 0 && got[0] == 0 && got[1] == 2 && got[2] == 9);

  pthread_t other;
  MUST(!pthread_create(&other, NULL, answer_each, set + 1));
  for (int k = 1; k <= RALLIES; k++) {
    hsa_signal_store_screlease(set[1], -k);
    MUST(wait_below(set[2], 1 - k) == -k);
  }
  pthread_join(other, NULL);
}

static hsa_signal_t watched, calls;
static bool until_three(hsa_signal_value_t value, void *rearm) {
  MUST(value == 0);
  if (rearm) hsa_signal_silent_store_relaxed(watched, 1);
  bool again = rearm && hsa_signal_load_relaxed(calls) > -2;
  hsa_signal_subtract_screlease(calls, 1);
  return again;
}
static void count_call(void *unused) { (void)unused, hsa_signal_subtract_screlease(calls, 1); }
static void end_runtime(void *ended) { __atomic_store_n((int *)ended, 1 + hsa_shut_down(), __ATOMIC_RELEASE); }

static void handlers(void) {
  watched = new_signal(1), calls = new_signal(0);
  OK(hsa_amd_signal_async_handler(watched, HSA_SIGNAL_CONDITION_EQ, 0, until_three, &calls));
  for (int k = 0; k < 3; k++) hsa_signal_store_screlease(watched, 0), wait_below(calls, -k);
  hsa_signal_store_screlease(watched, 0);
  OK(hsa_amd_async_function(count_call, NULL));
  wait_below(calls, -3), usleep(20000);
  MUST(hsa_signal_load_relaxed(calls) == -4);

  hsa_signal_t done = launch(new_queue(NULL, NULL), "add.kd", allocate(device_pool, BYTES), 0);
  OK(hsa_amd_signal_async_handler(done, HSA_SIGNAL_CONDITION_LT, 1, until_three, NULL));
  wait_below(calls, -4);

  int ended = 0;
  OK(hsa_amd_async_function(end_runtime, &ended));
  while (!__atomic_load_n(&ended, __ATOMIC_ACQUIRE)) usleep(1000);
  MUST(ended == 1);
  GIVES(HSA_STATUS_ERROR_NOT_INITIALIZED, hsa_shut_down());
}

static void copies(void) {
  enum { BIG = (5 << 20) + 3 };
  unsigned char *host = allocate(host_pool, BIG), *device = allocate(device_pool, BIG);
  unsigned char *plain = malloc(BIG), *back = calloc(1, BIG);
  for (int k = 0; k < BIG; k++) plain[k] = k % 251;
  OK(hsa_memory_copy(device, plain, BIG));
  OK(hsa_memory_copy(back, device, BIG));
  MUST(!memcmp(plain, back, BIG));

  /* A download waits for an upload that is queued after it. */
  hsa_signal_t uploaded = new_signal(1), done = new_signal(2);
  hsa_amd_profiling_async_copy_time_t when;
  OK(hsa_amd_profiling_async_copy_enable(true));
  memset(host, 0, 200), memset(host, 9, 100);
  uint64_t before = now();
  OK(hsa_amd_memory_async_copy(host + 100, cpu, device, gpu, 100, 1, &uploaded, done));
  usleep(2 * SKEW / 1000);
  MUST(hsa_signal_load_scacquire(done) == 2 && host[100] == 0);
  OK(hsa_amd_memory_async_copy(device, gpu, host, cpu, 100, 0, NULL, uploaded));
  MUST(wait_below(done, 2) == 1 && !memcmp(host, host + 100, 100));
  OK(hsa_amd_profiling_get_async_copy_time(done, &when));
  MUST(before + SKEW < when.start && when.start <= when.end && when.end < now() + SKEW);

  hsa_signal_store_relaxed(uploaded, 1), memset(back, 0, BIG);
  OK(hsa_amd_memory_async_copy(back, cpu, plain, cpu, BIG, 1, &uploaded, done));
  usleep(5000);
  MUST(back[1] == 0);
  hsa_signal_store_screlease(uploaded, 0);
  MUST(wait_below(done, 1) == 0 && !memcmp(plain, back, BIG));

  hsa_pitched_ptr_t from = {device + 1000, 64, 64 * 800}, to = {host, 16, 16 * 700};
  hsa_dim3_t corner = {3, 2, 1}, origin = {0, 0, 0}, box = {10, 700, 2}, too_wide = {17, 1, 1};
  hsa_signal_store_relaxed(done, 1);
  GIVES(HSA_STATUS_ERROR_INVALID_ARGUMENT,
        hsa_amd_memory_async_copy_rect(&to, &origin, &from, &corner, &too_wide, gpu, hsaDeviceToHost, 0, NULL, done));
  OK(hsa_amd_memory_async_copy_rect(&to, &origin, &from, &corner, &box, gpu, hsaDeviceToHost, 0, NULL, done));
  wait_below(done, 1);
  for (int z = 0; z < 2; z++)
    for (int y = 0; y < 700; y++)
      MUST(!memcmp(host + z * to.slice + y * 16, plain + 1000 + (z + 1) * from.slice + (y + 2) * 64 + 3, 10));
}

static void locks(void) {
  hsa_queue_t *queue = new_queue(NULL, NULL);
  int *own = calloc(3, BYTES), *first, *second, *again;
  OK(hsa_amd_memory_lock(own, 2 * BYTES, NULL, 0, (void **)&first));
  OK(hsa_amd_memory_lock(own + LANES, 2 * BYTES, &gpu, 1, (void **)&second));
  OK(hsa_amd_memory_lock(own, BYTES, &gpu, 1, (void **)&again));
  MUST(first == own && again == own);
  OK(hsa_amd_memory_unlock(own));
  add_and_check(queue, first);
  OK(hsa_amd_memory_unlock(own));
  add_and_check(queue, second + LANES);
  MUST(own[0] == own[2 * LANES] && own[0] > 5 && own[LANES] == 0);
  hsa_amd_pointer_info_t info = {.size = sizeof info};
  OK(hsa_amd_pointer_info(own, &info, NULL, NULL, NULL));
  MUST(info.type == HSA_EXT_POINTER_TYPE_UNKNOWN);
}

static void virtual_memory(void) {
  enum { PART = 8192, ALIGN = 1 << 21 };
  hsa_queue_t *queue = new_queue(NULL, NULL);
  hsa_amd_vmem_alloc_handle_t memory, retained;
  hsa_amd_memory_access_desc_t grant = {HSA_ACCESS_PERMISSION_RW, gpu};
  hsa_access_permission_t access;
  char *range;
  int seen;
  OK(hsa_amd_vmem_address_reserve_align((void **)&range, 2 * PART, 0, ALIGN, 0));
  OK(hsa_amd_vmem_handle_create(device_pool, PART, MEMORY_TYPE_PINNED, 0, &memory));
  for (int k = 0; k < 2; k++) OK(hsa_amd_vmem_map(range + k * PART, PART, 0, memory, 0));
  GIVES(HSA_STATUS_ERROR_INVALID_ARGUMENT, hsa_amd_vmem_map(range + 4096, PART, 0, memory, 0));
  OK(hsa_amd_vmem_handle_release(memory));
  OK(hsa_amd_vmem_get_access(range, &access, gpu));
  MUST((uintptr_t)range % ALIGN == 0 && access == HSA_ACCESS_PERMISSION_NONE);
  OK(hsa_amd_vmem_set_access(range, 2 * PART, &grant, 1));
  add_and_check(queue, (int *)range);
  OK(hsa_memory_copy(&seen, range + PART, sizeof seen));
  MUST(seen == 5 + 30 + OWN + OUTSIDE);
  OK(hsa_amd_vmem_retain_alloc_handle(&retained, range + PART + 1));
  MUST(retained.handle == memory.handle);
  GIVES(HSA_STATUS_ERROR_RESOURCE_FREE, hsa_amd_vmem_address_free(range, 2 * PART));
  GIVES(HSA_STATUS_ERROR_INVALID_ALLOCATION, hsa_amd_vmem_unmap(range, 4096));
  OK(hsa_amd_vmem_unmap(range, 2 * PART));
  OK(hsa_amd_vmem_address_free(range, 2 * PART));
  OK(hsa_amd_vmem_handle_release(retained));
  GIVES(HSA_STATUS_ERROR_INVALID_ALLOCATION, hsa_amd_vmem_handle_release(retained));
}

static void clocks(void) {
  hsa_queue_t *queue = new_queue(NULL, NULL);
  hsa_amd_profiling_dispatch_time_t when;
  uint64_t counters[4], ticks[100], hz, one, before = now();
  OK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
  OK(hsa_amd_profiling_get_dispatch_time(gpu, add_and_check(queue, allocate(device_pool, BYTES)), &when));
  MUST(before - SKEW < when.start && when.start <= when.end && when.end < now() + SKEW);
  OK(hsa_agent_get_info(gpu, 0xa118, counters));
  OK(hsa_agent_get_info(gpu, HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY, &hz));
  MUST(before - SKEW < counters[2] && counters[2] <= now() + SKEW && counters[3] == 1000 * MS);
  for (int k = 0; k < 100; k++) ticks[k] = counters[0] + k * (hz / 100000);
  OK(ADDED(aqueduct_convert_ticks)(gpu.handle, ticks, 100));
  OK(hsa_amd_profiling_convert_tick_to_system_domain(gpu, counters[0], &one));
  MUST(llabs((long long)(one - counters[2])) < SKEW && llabs((long long)(one - ticks[0])) < SKEW);
  for (int k = 0; k < 100; k++) MUST(llabs((long long)(ticks[k] - ticks[0] - k * 10000)) <= 10 * k);
  GIVES(HSA_STATUS_ERROR_INVALID_AGENT, ADDED(aqueduct_convert_ticks)(cpu.handle, ticks, 1));
}

/* hsa_amd_queue_create_desc_t of interface 1.31, by its offsets: ROCR 6.3.3's headers lack it. */
typedef struct {
  uint16_t version, flags;
  uint8_t engine, reserved_header[3];
  uint32_t ring_bytes, priority;
  void *callback, *data;
  hsa_queue_t *queue;
  const uint32_t *cu_mask;
  uint32_t type, private_bytes, cu_mask_bits, reserved_compute[3], traffic_class;
  uint8_t reserved[20];
} description;

static void ring_in_device_memory(void) {
  hsa_status_t (*create)(hsa_agent_t, description *, uint32_t) = dlsym(RTLD_DEFAULT, "hsa_amd_queue_create");
  const uint32_t two_units = 3;
  const description good = {.version = 1, .flags = 1, .ring_bytes = 8192, .priority = HSA_AMD_QUEUE_PRIORITY_HIGH,
                            .cu_mask = &two_units, .cu_mask_bits = 32};
  description all[] = {good, good, good, good, good, good, good};
  all[0].engine = 1, all[1].version = 2, all[2].traffic_class = 1, all[3].ring_bytes = 96, all[4].cu_mask_bits = 5;
  all[5].flags = 0, all[0].queue = (hsa_queue_t *)8;
  load();
  GIVES(HSA_STATUS_ERROR_INVALID_ARGUMENT, create(gpu, all, 0));
  for (int k = 1; k < 5; k++) GIVES(HSA_STATUS_ERROR_INVALID_ARGUMENT, create(gpu, &all[k], 1));
  GIVES(HSA_STATUS_ERROR_INVALID_QUEUE_CREATION, create(gpu, all, 7));
  for (int k = 0; k < 5; k++) MUST(!all[k].queue);

  for (int k = 5; k < 7; k++) {
    hsa_amd_pointer_info_t info = {.size = sizeof info};
    uint32_t mask;
    OK(hsa_amd_pointer_info(all[k].queue->base_address, &info, NULL, NULL, NULL));
    MUST(all[k].queue->size == 128 && info.agentOwner.handle == (all[k].flags ? gpu : cpu).handle);
    OK(hsa_amd_queue_cu_get_mask(all[k].queue, 32, &mask));
    MUST(mask == two_units);
  }
  add_and_check(all[6].queue, allocate(device_pool, BYTES));
}

static void peers(void) {
  MUST(gpu_count > 1);
  int *near = allocate(device_pool, BYTES), got;
  hsa_signal_t done = new_signal(1);
  device_pool = pool_with(gpu = gpus[1], HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
  int *far = allocate(device_pool, BYTES), *host = allocate(host_pool, BYTES);
  add_and_check(new_queue(NULL, NULL), far);
  OK(hsa_memory_copy(near, far, BYTES));
  OK(hsa_amd_memory_async_copy(host, cpu, near, gpus[0], BYTES, 0, NULL, done));
  wait_below(done, 1), got = host[LANES - 1];
  MUST(got == 5 + 30 + OWN + OUTSIDE);
}

#define STRAY ((void *)0x7654000)
static hsa_status_t on_event(const hsa_amd_event_t *event, void *seen) {
  *(hsa_amd_event_t *)seen = *event;
  return HSA_STATUS_SUCCESS;
}
static void on_error(hsa_status_t status, hsa_queue_t *queue, void *seen) { (void)queue, *(hsa_status_t *)seen = status; }

static void fault_to_handler(void) {
  hsa_amd_event_t event = {.event_type = 99};
  hsa_status_t status = HSA_STATUS_SUCCESS;
  OK(hsa_amd_register_system_event_handler(on_event, &event));
  MUST(wait_below(launch(new_queue(on_error, &status), "add.kd", STRAY, 0), 1) == 1);
  MUST(event.event_type == HSA_AMD_GPU_MEMORY_FAULT_EVENT && event.memory_fault.agent.handle == gpu.handle);
  MUST(event.memory_fault.virtual_address == (uintptr_t)STRAY && status == HSA_STATUS_SUCCESS);
  OK(hsa_shut_down());
}

static void fault_to_queue(void) {
  hsa_status_t status = HSA_STATUS_SUCCESS;
  MUST(wait_below(launch(new_queue(on_error, &status), "trap.kd", NULL, 0), 1) == 1);
  MUST(status == HSA_STATUS_ERROR_EXCEPTION);
}

/* The program only polls, so nothing but the runtime's own thread can end it. */
static void fault_to_nobody(void) {
  hsa_signal_t done = launch(new_queue(NULL, NULL), "add.kd", STRAY, 0);
  while (hsa_signal_load_relaxed(done)) usleep(1000);
}

static void forks(void) {
  hsa_queue_t *queue = new_queue(NULL, NULL);
  int *data = allocate(device_pool, BYTES), status;
  hsa_signal_t never = new_signal(1);
  add_and_check(queue, data);
  if (!fork()) {
    GIVES(HSA_STATUS_ERROR_NOT_INITIALIZED, hsa_memory_copy(&status, data, sizeof status));
    GIVES(HSA_STATUS_ERROR_INVALID_RUNTIME_STATE, hsa_init());
    hsa_signal_store_screlease(queue->doorbell_signal, hsa_queue_add_write_index_relaxed(queue, 1));
    MUST(hsa_signal_wait_scacquire(never, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, 0) < 0);
    GIVES(HSA_STATUS_ERROR_NOT_INITIALIZED, hsa_shut_down());
    exit(0);
  }
  MUST(wait(&status) > 0 && status == 0);
  add_and_check(queue, data);
  OK(hsa_shut_down());
  if (!fork()) start(), dispatch(), exit(0);
  MUST(wait(&status) > 0 && status == 0);
}

int main(int argc, char **argv) {
  MUST(argc == 3);
  code_path = argv[1];
  start();
#define SCENARIO(name) if (!strcmp(argv[2], #name)) return name(), 0;
  SCENARIO(list) SCENARIO(dispatch) SCENARIO(stale_handles) SCENARIO(waits) SCENARIO(handlers) SCENARIO(copies)
  SCENARIO(locks) SCENARIO(virtual_memory) SCENARIO(clocks) SCENARIO(ring_in_device_memory) SCENARIO(peers)
  SCENARIO(fault_to_handler) SCENARIO(fault_to_queue) SCENARIO(fault_to_nobody) SCENARIO(forks)
  return 2;
}
