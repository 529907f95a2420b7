/* hsa_bench: host-side cost of an HSA runtime, through its public API alone.
 *
 *   hsa_bench LIBRARY [CODE_OBJECT...]
 *
 * Prints "name <TAB> median ns per operation <TAB> ioctls per operation".
 * Rows whose name ends in a unit hold that unit instead. The ioctl column needs
 * nullkfd and is "-" without it. A code object must hold kernels k0, k1, ...
 * that are empty and take no arguments. HSA_BENCH_ONLY=text keeps only the
 * timed rows whose name contains the text. Every status and result is checked,
 * so that a library cannot win by failing. Rows named limit_* do a call's
 * unavoidable work without the library, and so show the machine's limit.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define API(X)                                                                                     \
  X(init) X(shut_down) X(system_get_info) X(iterate_agents) X(agent_get_info)                      \
  X(signal_create) X(signal_destroy) X(signal_store_screlease) X(signal_load_scacquire)            \
  X(signal_wait_scacquire) X(queue_create) X(queue_destroy) X(queue_add_write_index_relaxed)       \
  X(queue_load_read_index_scacquire) X(code_object_reader_create_from_memory)                      \
  X(code_object_reader_destroy) X(executable_create_alt) X(executable_load_agent_code_object)      \
  X(executable_freeze) X(executable_destroy) X(executable_get_symbol_by_name)                      \
  X(executable_iterate_agent_symbols) X(executable_symbol_get_info) X(amd_signal_create)           \
  X(amd_signal_wait_any) X(amd_agent_iterate_memory_pools) X(amd_memory_pool_get_info)             \
  X(amd_memory_pool_allocate) X(amd_memory_pool_free) X(amd_agents_allow_access)                   \
  X(amd_memory_async_copy) X(amd_pointer_info) X(amd_profiling_set_profiler_enabled)               \
  X(amd_profiling_get_dispatch_time) X(amd_profiling_convert_tick_to_system_domain)
#define FIELD(name) __typeof__(hsa_##name) *name;
static struct { API(FIELD) } hsa;

#define MUST(ok) ((ok) ? (void)0 : (fprintf(stderr, "hsa_bench:%d: %s\n", __LINE__, #ok), exit(1)))
#define OK(call) do { hsa_status_t s_ = hsa.call; \
    if (s_) fprintf(stderr, "hsa_bench:%d: status %#x from %s\n", __LINE__, s_, #call), exit(1); } while (0)

/* Aqueduct converts ticks in batches. Any other library gets a loop. */
static uint32_t (*convert_ticks)(uint64_t agent, uint64_t *ticks, size_t count);
static uint32_t convert_each(uint64_t agent, uint64_t *ticks, size_t count) {
  for (size_t k = 0; k < count; k++)
    OK(amd_profiling_convert_tick_to_system_domain((hsa_agent_t){agent}, ticks[k], &ticks[k]));
  return 0;
}

static void open_library(const char *path) {
  void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
  if (!library) fprintf(stderr, "%s\n", dlerror()), exit(1);
#define RESOLVE(name) MUST(hsa.name = dlsym(library, "hsa_" #name));
  API(RESOLVE)
  convert_ticks = dlsym(library, "aqueduct_convert_ticks") ?: (void *)convert_each;
}

/* ---- Timing ------------------------------------------------------------ */

enum { SAMPLES = 31, SAMPLE_NS = 2000000 };
static uint64_t (*ioctl_count)(void);
static const char *only;

struct cost { double ns, ioctls; };
static struct cost stamp(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return (struct cost){t.tv_sec * 1e9 + t.tv_nsec, ioctl_count ? ioctl_count() : 0};
}
static struct cost since(struct cost start, double operations) {
  struct cost end = stamp();
  return (struct cost){(end.ns - start.ns) / operations, (end.ioctls - start.ioctls) / operations};
}

static int by_time(const void *a, const void *b) {
  double x = ((const struct cost *)a)->ns, y = ((const struct cost *)b)->ns;
  return (x > y) - (x < y);
}
static void report(const char *name, struct cost *samples) {
  qsort(samples, SAMPLES, sizeof *samples, by_time);
  printf("%s\t%.1f\t", name, samples[SAMPLES / 2].ns);
  ioctl_count ? printf("%.4g\n", samples[SAMPLES / 2].ioctls) : puts("-");
}
static int wanted(const char *name) { return !only || strstr(name, only); }

/* Doubles the batch until it lasts SAMPLE_NS, then times SAMPLES such batches.
 * The body runs once beforehand, so lazy set-up is not counted; it may use the
 * running count `i`. */
#define BENCH(name, ...) do {                                               \
    struct cost samples_[SAMPLES];                                          \
    if (!wanted(name)) break;                                               \
    for (long i = 0, n_ = 1, s_n = -2; s_n < SAMPLES;) {                    \
      struct cost start_ = stamp();                                         \
      for (long end_ = i + n_; i < end_; i++) { __VA_ARGS__; }              \
      struct cost c_ = since(start_, n_);                                   \
      if (s_n >= 0) samples_[s_n++] = c_;                                   \
      else if (s_n == -2 || c_.ns * n_ >= SAMPLE_NS) s_n++;                 \
      else n_ *= 2;                                                         \
    }                                                                       \
    report(name, samples_);                                                 \
  } while (0)

static char *label(const char *format, long n) {
  static char text[80];
  snprintf(text, sizeof text, format, n);
  return text;
}

static long process_status(const char *key) {
  char line[256];
  long value = -1;
  FILE *f = fopen("/proc/self/status", "r");
  MUST(f);
  while (fgets(line, sizeof line, f))
    if (!strncmp(line, key, strlen(key))) value = atol(line + strlen(key));
  fclose(f);
  return value;
}

/* ---- Start-up ---------------------------------------------------------- */

static hsa_agent_t cpu, gpu;
static hsa_amd_memory_pool_t host_pool, vram_pool;

static hsa_status_t note_agent(hsa_agent_t agent, void *unused) {
  hsa_device_type_t type;
  (void)unused;
  OK(agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
  if (type == HSA_DEVICE_TYPE_CPU && !cpu.handle) cpu = agent;
  if (type == HSA_DEVICE_TYPE_GPU && !gpu.handle) gpu = agent;
  return HSA_STATUS_SUCCESS;
}

/* Picks the kernarg pool of the CPU and the coarse-grained pool of the GPU. */
static hsa_status_t note_pool(hsa_amd_memory_pool_t pool, void *out) {
  hsa_amd_segment_t segment;
  uint32_t flags, want = out == &host_pool ? HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT
                                           : HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;
  OK(amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT, &segment));
  if (segment != HSA_AMD_SEGMENT_GLOBAL) return HSA_STATUS_SUCCESS;
  OK(amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags));
  if (flags & want) *(hsa_amd_memory_pool_t *)out = pool;
  return HSA_STATUS_SUCCESS;
}

/* Finds the pools, and brings about whatever set-up a runtime left undone in init. */
static void first_use(void) {
  hsa_signal_t s;
  void *p;
  OK(iterate_agents(note_agent, 0));
  MUST(cpu.handle && gpu.handle);
  OK(amd_agent_iterate_memory_pools(cpu, note_pool, &host_pool));
  OK(amd_agent_iterate_memory_pools(gpu, note_pool, &vram_pool));
  MUST(host_pool.handle && vram_pool.handle);
  OK(signal_create(1, 0, 0, &s));
  OK(amd_memory_pool_allocate(host_pool, 4096, 0, &p));
}

/* Each sample is a new process, since a runtime may keep state past shut-down. */
static void bench_cold_start(const char *path) {
  enum { ROWS = 5 };
  const char *names[ROWS] = {"cold_dlopen", "cold_init", "cold_shutdown", "cold_init+shutdown",
                             "cold_dlopen+init+first_use"};
  int any = 0;
  for (int r = 0; r < ROWS; r++) any |= wanted(names[r]);
  if (!any) return;
  struct cost(*rows)[SAMPLES] = mmap(0, ROWS * sizeof *rows, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  MUST(rows != MAP_FAILED);
  for (int n = 0, status; n < 2 * SAMPLES; n++) {
    pid_t child = fork();
    if (!child) {
      struct cost t0 = stamp();
      open_library(path);
      struct cost opened = since(t0, 1), t1 = stamp();
      OK(init());
      if (n >= SAMPLES) first_use(), rows[4][n - SAMPLES] = since(t0, 1), _exit(0);
      rows[0][n] = opened, rows[1][n] = since(t1, 1);
      struct cost t2 = stamp();
      OK(shut_down());
      rows[2][n] = since(t2, 1);
      rows[3][n] = since(t1, 1);
      _exit(0);
    }
    MUST(child > 0 && waitpid(child, &status, 0) == child && status == 0);
  }
  for (int r = 0; r < ROWS; r++)
    if (wanted(names[r])) report(names[r], rows[r]);
}

/* ---- Signals and clocks ------------------------------------------------ */

static void wait_zero(hsa_signal_t s, hsa_wait_state_t how) {
  for (int tries = 0; hsa.signal_wait_scacquire(s, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, how);)
    MUST(++tries < 1000); /* a wait may return early */
}

static void bench_signals(void) {
  hsa_signal_t s, many[256];
  hsa_signal_condition_t conditions[256];
  hsa_signal_value_t values[256], got;
  BENCH("signal_create+destroy_interrupt", OK(signal_create(1, 0, 0, &s)); OK(signal_destroy(s)));
  BENCH("signal_create+destroy_gpu_only", OK(amd_signal_create(1, 0, 0, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &s));
        OK(signal_destroy(s)));

  OK(amd_signal_create(0, 0, 0, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &s));
  BENCH("signal_store_gpu_only", hsa.signal_store_screlease(s, 0));
  BENCH("signal_wait_satisfied_gpu_only", wait_zero(s, HSA_WAIT_STATE_BLOCKED));
  OK(signal_destroy(s));
  OK(signal_create(0, 0, 0, &s));
  BENCH("signal_store_interrupt", hsa.signal_store_screlease(s, 0));
  BENCH("signal_wait_satisfied_interrupt", wait_zero(s, HSA_WAIT_STATE_BLOCKED));
  BENCH("signal_load", MUST(hsa.signal_load_scacquire(s) == 0));
  OK(signal_destroy(s));

  for (int k = 0; k < 256; k++) {
    OK(signal_create(1, 0, 0, &many[k]));
    conditions[k] = HSA_SIGNAL_CONDITION_EQ, values[k] = 0;
  }
  for (uint32_t n = 1; n <= 256; n *= 16) { /* only the last signal is satisfied */
    hsa.signal_store_screlease(many[n - 1], 0);
    BENCH(label("wait_any_%ld", n),
          MUST(hsa.amd_signal_wait_any(n, many, conditions, values, UINT64_MAX, HSA_WAIT_STATE_BLOCKED, &got) == n - 1));
    hsa.signal_store_screlease(many[n - 1], 1);
  }
  for (int k = 0; k < 256; k++) OK(signal_destroy(many[k]));
}

static uint64_t timestamp(void) {
  uint64_t t;
  OK(system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &t));
  return t;
}

static int64_t word;
__attribute__((noinline)) static void fenced_store(int64_t value) {
  __builtin_ia32_sfence();
  __atomic_store_n(&word, value, __ATOMIC_RELEASE);
}
__attribute__((noinline)) static int64_t fenced_load(void) {
  int64_t value = __atomic_load_n(&word, __ATOMIC_ACQUIRE);
  __builtin_ia32_lfence();
  return value;
}

static void bench_limits(void) {
  struct timespec t;
  BENCH("limit_signal_store", fenced_store(0));
  BENCH("limit_signal_load", MUST(fenced_load() == 0));
  BENCH("limit_system_timestamp", clock_gettime(CLOCK_BOOTTIME, &t));
  BENCH("limit_enqueue_dispatch", __atomic_fetch_add(&word, 1, __ATOMIC_RELAXED); fenced_store(i));
}

/* ---- Memory ------------------------------------------------------------ */

static void bench_memory(void) {
  enum { LIVE = 10000, COPY = 4096 };
  static char *live[LIVE];
  void *p;
  for (int vram = 0; vram < 2; vram++) {
    hsa_amd_memory_pool_t pool = vram ? vram_pool : host_pool;
    for (long kib = 4; kib <= 2048; kib *= 512)
      BENCH(label(vram ? "alloc+free_vram_%ldKiB" : "alloc+free_host_%ldKiB", kib),
            OK(amd_memory_pool_allocate(pool, kib << 10, 0, &p)); OK(amd_memory_pool_free(p)));

    const char *name = vram ? "pointer_info_10k_vram" : "pointer_info_10k_host";
    if (!wanted(name)) continue;
    for (int k = 0; k < LIVE; k++) OK(amd_memory_pool_allocate(pool, 4096, 0, (void **)&live[k]));
    BENCH(name, char *base = live[i * 7919 % LIVE]; hsa_amd_pointer_info_t info = {.size = sizeof info};
          OK(amd_pointer_info(base + 100, &info, 0, 0, 0)); MUST(info.agentBaseAddress == base));
    for (int k = 0; k < LIVE; k++) OK(amd_memory_pool_free(live[k]));
  }

  /* Not timed: the time would be that of the fake copy engine. */
  char *host;
  hsa_signal_t done;
  OK(amd_memory_pool_allocate(host_pool, 2 * COPY, 0, (void **)&host));
  OK(amd_agents_allow_access(1, &gpu, 0, host));
  OK(amd_memory_pool_allocate(vram_pool, COPY, 0, &p));
  OK(signal_create(1, 0, 0, &done));
  for (int k = 0; k < COPY; k++) host[k] = k % 251, host[COPY + k] = 0;
  OK(amd_memory_async_copy(p, gpu, host, cpu, COPY, 0, 0, done));
  wait_zero(done, HSA_WAIT_STATE_BLOCKED);
  hsa.signal_store_screlease(done, 1);
  OK(amd_memory_async_copy(host + COPY, cpu, p, gpu, COPY, 0, 0, done));
  wait_zero(done, HSA_WAIT_STATE_BLOCKED);
  printf("copy_to_vram_and_back_intact_bool\t%d\t-\n", !memcmp(host, host + COPY, COPY));
  OK(signal_destroy(done));
  OK(amd_memory_pool_free(p));
  OK(amd_memory_pool_free(host));
}

/* ---- Loader ------------------------------------------------------------ */

struct program { hsa_code_object_reader_t reader; hsa_executable_t executable; void *image; size_t size; };

static struct program read_program(const char *path) {
  struct program p;
  FILE *f = fopen(path, "rb");
  MUST(f && !fseek(f, 0, SEEK_END));
  p.size = ftell(f);
  rewind(f);
  MUST((p.image = malloc(p.size)) && fread(p.image, p.size, 1, f) == 1);
  fclose(f);
  return p;
}

static void load(struct program *p) {
  OK(code_object_reader_create_from_memory(p->image, p->size, &p->reader));
  OK(executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, 0, &p->executable));
  OK(executable_load_agent_code_object(p->executable, gpu, p->reader, 0, 0));
  OK(executable_freeze(p->executable, 0));
}

static void unload(struct program *p) {
  OK(executable_destroy(p->executable));
  OK(code_object_reader_destroy(p->reader));
}

static hsa_status_t count_kernel(hsa_executable_t e, hsa_agent_t a, hsa_executable_symbol_t symbol, void *count) {
  hsa_symbol_kind_t kind;
  (void)e, (void)a;
  OK(executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_TYPE, &kind));
  *(long *)count += kind == HSA_SYMBOL_KIND_KERNEL;
  return HSA_STATUS_SUCCESS;
}

static uint64_t find_kernel(struct program *p, const char *name) {
  hsa_executable_symbol_t symbol;
  uint64_t object = 0;
  OK(executable_get_symbol_by_name(p->executable, name, &gpu, &symbol));
  OK(executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &object));
  MUST(object);
  return object;
}

static void bench_loader(const char *path) {
  struct program p = read_program(path);
  long n = 0;
  load(&p);
  OK(executable_iterate_agent_symbols(p.executable, gpu, count_kernel, &n));
  char(*names)[32] = malloc(n * sizeof *names);
  MUST(n && names);
  for (long k = 0; k < n; k++) sprintf(names[k], "k%ld.kd", k);
  BENCH(label("symbol_lookup_%ld", n), find_kernel(&p, names[i * 7919 % n]));
  unload(&p);
  BENCH(label("load+freeze+destroy_%ld", n), load(&p); unload(&p));
  free(names), free(p.image);
}

/* ---- Queues ------------------------------------------------------------ */

enum { QUEUE_SIZE = 4096 };
static const hsa_signal_t no_signal;

static hsa_queue_t *new_queue(void) {
  hsa_queue_t *q;
  OK(queue_create(gpu, QUEUE_SIZE, HSA_QUEUE_TYPE_MULTI, 0, 0, UINT32_MAX, UINT32_MAX, &q));
  return q;
}

/* Reserves a slot, checks for room, writes the packet and rings the doorbell. */
static inline void submit(hsa_queue_t *q, uint32_t type, uint32_t setup, const void *packet) {
  uint64_t index = hsa.queue_add_write_index_relaxed(q, 1);
  while (index - hsa.queue_load_read_index_scacquire(q) >= q->size) {}
  uint32_t *slot = (uint32_t *)q->base_address + 16 * (index & (q->size - 1));
  uint32_t header = type | 1 << HSA_PACKET_HEADER_BARRIER |
                    HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                    HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
  memcpy(slot + 1, (const char *)packet + 4, 60);
  __atomic_store_n(slot, header | setup << 16, __ATOMIC_RELEASE);
  hsa.signal_store_screlease(q->doorbell_signal, index);
}

static inline void dispatch(hsa_queue_t *q, uint64_t kernel, hsa_signal_t done) {
  submit(q, HSA_PACKET_TYPE_KERNEL_DISPATCH, 1, &(hsa_kernel_dispatch_packet_t){
      .workgroup_size_x = 1, .workgroup_size_y = 1, .workgroup_size_z = 1, .grid_size_x = 1,
      .grid_size_y = 1, .grid_size_z = 1, .kernel_object = kernel, .completion_signal = done});
}

static void barrier(hsa_queue_t *q, hsa_signal_t gate, hsa_signal_t done) {
  submit(q, HSA_PACKET_TYPE_BARRIER_AND, 0, &(hsa_barrier_and_packet_t){.dep_signal = {gate}, .completion_signal = done});
}

static void round_trip(hsa_queue_t *q, uint64_t kernel, hsa_signal_t done, hsa_wait_state_t how) {
  hsa.signal_store_screlease(done, 1);
  dispatch(q, kernel, done);
  wait_zero(done, how);
}

static void bench_dispatch(const char *path) {
  struct program p = read_program(path);
  load(&p);
  uint64_t kernel = find_kernel(&p, "k0.kd");
  hsa_queue_t *q = new_queue();
  hsa_signal_t gate, done, polled;
  OK(signal_create(1, 0, 0, &gate));
  OK(signal_create(1, 0, 0, &done));
  OK(amd_signal_create(1, 0, 0, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &polled));

  /* A closed barrier keeps the consumer off the ring while the batch is timed. */
  struct cost samples[SAMPLES];
  for (int s = 0; wanted("enqueue_dispatch") && s < SAMPLES; s++) {
    hsa.signal_store_screlease(gate, 1), hsa.signal_store_screlease(done, 1);
    barrier(q, gate, no_signal);
    usleep(300);
    struct cost start = stamp();
    for (int k = 0; k < QUEUE_SIZE - 2; k++) dispatch(q, kernel, no_signal);
    samples[s] = since(start, QUEUE_SIZE - 2);
    barrier(q, no_signal, done);
    MUST(hsa.signal_load_scacquire(done) == 1);
    hsa.signal_store_screlease(gate, 0);
    wait_zero(done, HSA_WAIT_STATE_BLOCKED);
  }
  if (wanted("enqueue_dispatch")) report("enqueue_dispatch", samples);

  BENCH("dispatch_round_trip_interrupt", round_trip(q, kernel, done, HSA_WAIT_STATE_BLOCKED));
  BENCH("limit_dispatch_round_trip", hsa.signal_store_screlease(done, 1); dispatch(q, kernel, done);
        while (__atomic_load_n((int64_t *)done.handle + 1, __ATOMIC_RELAXED)) __builtin_ia32_pause());
  BENCH("dispatch_round_trip_gpu_only", round_trip(q, kernel, polled, HSA_WAIT_STATE_ACTIVE));

  hsa_amd_profiling_dispatch_time_t when;
  uint64_t hz, before = timestamp(), converted;
  OK(system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &hz));
  OK(amd_profiling_set_profiler_enabled(q, 1));
  round_trip(q, kernel, done, HSA_WAIT_STATE_BLOCKED);
  uint64_t after = timestamp(), slack = hz / 1000;
  uint64_t tick = ((uint64_t *)done.handle)[4]; /* start_ts in amd_hsa_signal.h */
  OK(amd_profiling_get_dispatch_time(gpu, done, &when));
  OK(amd_profiling_convert_tick_to_system_domain(gpu, tick, &converted));
  MUST(before - slack < when.start && when.start <= when.end && when.end < after + slack);
  MUST(before - slack < converted && converted < after + slack);
  BENCH("convert_tick", OK(amd_profiling_convert_tick_to_system_domain(gpu, tick - (i & 1023), &converted)));
  static uint64_t ticks[4096], batch[4096];
  for (int k = 0; k < 4096; k++) ticks[k] = tick - k * 7919 % 1024;
  BENCH("convert_4096_ticks", memcpy(batch, ticks, sizeof batch); MUST(!convert_ticks(gpu.handle, batch, 4096));
        MUST(before - slack < batch[i % 4096] && batch[i % 4096] < after + slack));
  BENCH("dispatch_time", OK(amd_profiling_get_dispatch_time(gpu, done, &when)));

  OK(queue_destroy(q));
  OK(signal_destroy(gate));
  OK(signal_destroy(done));
  OK(signal_destroy(polled));
  unload(&p), free(p.image);
}

int main(int argc, char **argv) {
  if (argc < 2) return fprintf(stderr, "usage: hsa_bench LIBRARY [CODE_OBJECT...]\n"), 2;
  setvbuf(stdout, 0, _IOLBF, 0);
  ioctl_count = dlsym(RTLD_DEFAULT, "nullkfd_ioctl_count");
  only = getenv("HSA_BENCH_ONLY");
  bench_cold_start(argv[1]);

  printf("peak_rss_before_dlopen_KiB\t%ld\t-\n", process_status("VmHWM:"));
  open_library(argv[1]);
  OK(init());
  printf("peak_rss_after_init_KiB\t%ld\t-\n", process_status("VmHWM:"));
  usleep(20000); /* lets short-lived threads end */
  printf("threads_after_init_count\t%ld\t-\n", process_status("Threads:"));
  first_use();
  printf("peak_rss_after_first_use_KiB\t%ld\t-\n", process_status("VmHWM:"));

  bench_signals();
  BENCH("system_timestamp", timestamp());
  bench_limits();
  bench_memory();
  BENCH("queue_create+destroy", OK(queue_destroy(new_queue())));
  for (int k = 2; k < argc; k++) bench_loader(argv[k]);
  if (argc > 2) bench_dispatch(argv[2]);
  OK(shut_down());
  return 0;
}
