/* The jobs of the `interfaces` benchmark, through HSA.
 *
 *   stopwatch CODE_OBJECT JOB SIZE SLOTS THREADS WARM_UNTIL_NS PERIOD_NS
 *
 * Each thread prints when its runs began and ended, and their number. For a job that HSA lacks,
 * nothing is printed.
 */
#include "../../tests/hsa/programs/common.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <time.h>

enum { WORKGROUP = 64, KERNARG_BYTES = 512 };

static struct file code;
static const char *job;
static long size, slots, warm_until, period;
static hsa_queue_t *shared_queue;

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* The batches grow, so that reading the clock does not count. */
#define REPEAT(...) do {                                                       \
    do { __VA_ARGS__; } while (now() < warm_until);                            \
    long start_ = now(), end_ = start_, runs_ = 0;                             \
    for (; end_ - start_ < period; end_ = now())                               \
      for (long last_ = runs_ + runs_ / 4; runs_ <= last_; runs_++) { __VA_ARGS__; } \
    printf("%ld %ld %ld\n", start_, end_, runs_);                              \
  } while (0)
#define EACH for (long n = 0; n < size; n++)
#define IS(name) (strcmp(job, name) == 0)

static hsa_queue_t *new_queue(void) {
  hsa_queue_t *queue;
  OK(hsa_queue_create(gpu, slots, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue));
  return queue;
}

static hsa_executable_t load(void) {
  hsa_code_object_reader_t reader;
  hsa_executable_t program;
  OK(hsa_code_object_reader_create_from_memory(code.bytes, code.size, &reader));
  OK(hsa_executable_create_alt(HSA_PROFILE_BASE, 0, NULL, &program));
  OK(hsa_executable_load_agent_code_object(program, gpu, reader, NULL, NULL));
  OK(hsa_executable_freeze(program, NULL));
  OK(hsa_code_object_reader_destroy(reader));
  return program;
}

static uint64_t find(hsa_executable_t program, const char *name) {
  hsa_executable_symbol_t symbol;
  uint64_t kernel;
  OK(hsa_executable_get_symbol_by_name(program, name, &gpu, &symbol));
  OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel));
  return kernel;
}

/* Writes a packet whose header is yet to be set, and returns its index. */
static uint64_t put(hsa_queue_t *queue, uint32_t type, uint32_t setup, const void *packet) {
  uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
  while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size) sched_yield();
  uint32_t *slot = (uint32_t *)queue->base_address + 16 * (index & (queue->size - 1));
  uint32_t header = type | 1 << HSA_PACKET_HEADER_BARRIER |
                    HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                    HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
  memcpy(slot + 1, (const char *)packet + 4, 60);
  __atomic_store_n(slot, header | setup << 16, __ATOMIC_RELEASE);
  return index;
}

static void ring(hsa_queue_t *queue, uint64_t index) {
  hsa_signal_store_screlease(queue->doorbell_signal, (hsa_signal_value_t)index);
}

static void barrier(hsa_queue_t *queue, hsa_signal_t after, hsa_signal_t done) {
  hsa_barrier_and_packet_t packet = {.dep_signal = {after}, .completion_signal = done};
  ring(queue, put(queue, HSA_PACKET_TYPE_BARRIER_AND, 0, &packet));
}

/* What one thread works with. Each launch adds 1 to the words of `counter`. */
struct stage {
  hsa_queue_t *queue;
  hsa_executable_t program;
  uint64_t kernel;
  hsa_signal_t done;
  struct arguments { uint32_t *counter, words; } *arguments;
  uint32_t launches;
};

static struct stage new_stage(void) {
  struct stage it = {.queue = new_queue(), .program = load(), .done = new_signal(1)};
  uint32_t words = IS("kernel") ? size * 1000 : 1;
  it.kernel = find(it.program, "k0.kd");
  it.arguments = allocate(host_pool, KERNARG_BYTES);
  *it.arguments = (struct arguments){allocate(device_pool, words * sizeof words), words};
  OK(hsa_amd_memory_fill(it.arguments->counter, 0, words));
  return it;
}

static void check(const struct stage *it) {
  uint32_t count;
  OK(hsa_memory_copy(&count, it->arguments->counter + it->arguments->words - 1, sizeof count));
  MUST(count == it->launches);
}

static void launch(struct stage *it, hsa_queue_t *queue, long count, bool as_batch) {
  hsa_kernel_dispatch_packet_t packet = {
      .workgroup_size_x = WORKGROUP, .workgroup_size_y = 1, .workgroup_size_z = 1,
      .grid_size_x = it->arguments->words, .grid_size_y = 1, .grid_size_z = 1,
      .kernel_object = it->kernel, .kernarg_address = it->arguments};
  hsa_signal_store_relaxed(it->done, 1);
  for (long left = count; left > 0; left--) {
    if (left == 1) packet.completion_signal = it->done;
    uint64_t index = put(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, 1, &packet);
    if (left == 1 || !as_batch) ring(queue, index);
  }
  MUST(wait_below(it->done, 1) == 0);
  it->launches += count;
}

static void time_code(struct stage *it) {
  if (IS("load")) REPEAT(OK(hsa_executable_destroy(load())));
  if (!IS("find")) return;
  char(*names)[32] = calloc(size, sizeof *names);
  EACH snprintf(names[n], sizeof *names, "k%ld.kd", n);
  REPEAT(EACH find(it->program, names[n]));
  free(names);
}

static void look_up(char *start) {
  hsa_amd_pointer_info_t info = {.size = sizeof info};
  OK(hsa_amd_pointer_info(start + 99, &info, NULL, NULL, NULL));
  MUST(info.agentBaseAddress == start);
}

static void time_memory(void) {
  void **all = calloc(size, sizeof *all);
#define ALLOCATE EACH OK(hsa_amd_memory_pool_allocate(device_pool, (n % 9 + 1) * 1000, 0, &all[n]))
  if (IS("buffers")) REPEAT(ALLOCATE; EACH OK(hsa_amd_memory_pool_free(all[n])));
  if (IS("pointers")) {
    ALLOCATE;
    REPEAT(EACH look_up(all[n * 7919 % size]));
  }
  if (IS("lock")) {
    char(*pages)[4096] = aligned_alloc(sizeof *pages, size * sizeof *pages);
    REPEAT(EACH OK(hsa_amd_memory_lock(pages[n], 3000, NULL, 0, &all[n]));
           EACH look_up(all[n]);
           EACH OK(hsa_amd_memory_unlock(pages[n])));
    free(pages);
  }
  free(all);
}

static void time_transfers(struct stage *it) {
  if (!IS("upload") && !IS("write") && !IS("read") && !IS("copy") && !IS("fill")) return;
  size_t bytes = size * 1000;
  void *data = malloc(bytes), *buffer = allocate(device_pool, bytes), *other = allocate(device_pool, bytes);
  OK(hsa_memory_copy(buffer, memset(data, 1, bytes), bytes));
  if (IS("upload"))
    REPEAT(void *new = allocate(device_pool, bytes);
           OK(hsa_memory_copy(new, data, bytes));
           OK(hsa_amd_memory_pool_free(new)));
  if (IS("write")) REPEAT(OK(hsa_memory_copy(buffer, data, bytes)));
  if (IS("read")) REPEAT(OK(hsa_memory_copy(data, buffer, bytes)));
  if (IS("copy"))
    REPEAT(hsa_signal_store_relaxed(it->done, 1);
           OK(hsa_amd_memory_async_copy(other, gpu, buffer, gpu, bytes, 0, NULL, it->done));
           MUST(wait_below(it->done, 1) == 0));
  if (IS("fill")) REPEAT(OK(hsa_amd_memory_fill(buffer, 7, bytes / 4)));
  free(data);
}

static void time_launches(struct stage *it) {
  hsa_amd_profiling_dispatch_time_t when;
  if (IS("kernel")) REPEAT(launch(it, it->queue, 1, false));
  if (IS("launch") || IS("trace")) REPEAT(launch(it, it->queue, size, false));
  if (IS("shared")) REPEAT(launch(it, shared_queue, size, false));
  if (IS("batch")) REPEAT(launch(it, it->queue, size, true));
  if (IS("timed"))
    REPEAT(launch(it, it->queue, 1, false); OK(hsa_amd_profiling_get_dispatch_time(gpu, it->done, &when)));
  if (!IS("queues")) return;
  hsa_queue_t *all[size];
  REPEAT(EACH all[n] = new_queue(); EACH OK(hsa_queue_destroy(all[n])));
}

static bool count_down(hsa_signal_value_t value, void *done) {
  (void)value;
  hsa_signal_subtract_screlease(*(hsa_signal_t *)done, 1);
  return false;
}

static void time_signals(struct stage *it) {
  if (!IS("signals") && !IS("any") && !IS("chain") && !IS("callbacks")) return;
  hsa_signal_t all[size], none = {0};
  hsa_signal_condition_t conditions[size];
  hsa_signal_value_t zeros[size], seen;
#define SET_ALL(value) EACH hsa_signal_store_screlease(all[n], value)
  if (IS("signals")) REPEAT(EACH all[n] = new_signal(1); EACH OK(hsa_signal_destroy(all[n])));
  EACH all[n] = new_signal(n < size - 1), conditions[n] = HSA_SIGNAL_CONDITION_EQ, zeros[n] = 0;
  if (IS("any"))
    REPEAT(MUST(hsa_amd_signal_wait_any(size, all, conditions, zeros, UINT64_MAX, 0, &seen) == size - 1));
  if (IS("chain")) {
    hsa_queue_t *queues[] = {it->queue, new_queue()};
    REPEAT(SET_ALL(1); hsa_signal_store_relaxed(it->done, 1);
           EACH barrier(queues[n % 2], none, all[n]),
                barrier(queues[1 - n % 2], all[n], n == size - 1 ? it->done : none);
           MUST(wait_below(it->done, 1) == 0));
  }
  if (IS("callbacks"))
    REPEAT(SET_ALL(1); hsa_signal_store_relaxed(it->done, size);
           EACH OK(hsa_amd_signal_async_handler(all[n], HSA_SIGNAL_CONDITION_EQ, 0, count_down, &it->done));
           SET_ALL(0); MUST(wait_below(it->done, 1) == 0));
}

static void time_ticks(void) {
  if (!IS("ticks")) return;
  uint32_t (*convert)(uint64_t, uint64_t *, size_t) = dlsym(RTLD_DEFAULT, "aqueduct_convert_ticks");
  uint64_t ticks[size];
  REPEAT(EACH ticks[n] = 12345; OK(convert(gpu.handle, ticks, size)));
}

static void *work(void *unused) {
  struct stage it = new_stage();
  time_code(&it), time_memory(), time_transfers(&it), time_launches(&it), time_signals(&it), time_ticks();
  check(&it);
  return unused;
}

int main(int argc, char **argv) {
  MUST(argc == 8);
  code = read_file(argv[1]), job = argv[2];
  long threads = 0, *numbers[] = {&size, &slots, &threads, &warm_until, &period};
  for (int k = 0; k < 5; k++) *numbers[k] = strtol(argv[3 + k], NULL, 10);
  /* A process has one runtime, which only one thread can start and end. */
  if (IS("start") && threads == 1)
    REPEAT(start(); struct stage it = new_stage(); launch(&it, it.queue, 1, false); check(&it);
           OK(hsa_shut_down()));
  start();
  shared_queue = new_queue();
  pthread_t all[threads];
  for (long k = 0; k < threads; k++) MUST(pthread_create(&all[k], NULL, work, NULL) == 0);
  for (long k = 0; k < threads; k++) MUST(pthread_join(all[k], NULL) == 0);
  return 0;
}
