/* What the HSA test programs share. */
#define _GNU_SOURCE
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ven_amd_loader.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(ok) ((ok) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #ok), exit(1)))
#define GIVES(status, call) do { int s_ = call; if (s_ != (int)(status)) \
    fprintf(stderr, "line %d: status %#x from %s\n", __LINE__, s_, #call), exit(1); } while (0)
#define OK(call) GIVES(HSA_STATUS_SUCCESS, call)

struct list { uint64_t items[64]; int count; };
static inline hsa_status_t append(uint64_t handle, void *list) {
  struct list *l = list;
  MUST(l->count < 64);
  l->items[l->count++] = handle;
  return HSA_STATUS_SUCCESS;
}
/* Every handle is one word, so one callback collects any kind. */
#define APPEND ((void *)append)

static hsa_agent_t cpu, gpu, gpus[8];
static int gpu_count;
static hsa_amd_memory_pool_t host_pool, device_pool;

static inline hsa_amd_memory_pool_t pool_with(hsa_agent_t agent, uint32_t wanted) {
  struct list pools = {0};
  OK(hsa_amd_agent_iterate_memory_pools(agent, APPEND, &pools));
  for (int k = 0; k < pools.count; k++) {
    uint32_t flags;
    hsa_amd_memory_pool_t pool = {pools.items[k]};
    OK(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags));
    if (flags & wanted) return pool;
  }
  exit(1);
}

static inline void start(void) {
  struct list agents = {0};
  OK(hsa_init());
  OK(hsa_iterate_agents(APPEND, &agents));
  cpu.handle = agents.items[0], gpu_count = agents.count - 1;
  for (int k = 0; k < gpu_count && k < 8; k++) gpus[k].handle = agents.items[k + 1];
  host_pool = pool_with(cpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT);
  if (gpu_count) device_pool = pool_with(gpu = gpus[0], HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
}

static inline void *allocate(hsa_amd_memory_pool_t pool, size_t bytes) {
  void *memory;
  OK(hsa_amd_memory_pool_allocate(pool, bytes, 0, &memory));
  OK(hsa_amd_agents_allow_access(1, &gpu, NULL, memory));
  return memory;
}

static inline hsa_signal_t new_signal(hsa_signal_value_t value) {
  hsa_signal_t signal;
  OK(hsa_signal_create(value, 0, NULL, &signal));
  return signal;
}

static inline hsa_signal_value_t wait_below(hsa_signal_t signal, hsa_signal_value_t limit) {
  return hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_LT, limit, UINT64_MAX, HSA_WAIT_STATE_BLOCKED);
}

struct file { void *bytes; size_t size; };
static inline struct file read_file(const char *path) {
  struct file it;
  FILE *f = fopen(path, "rb");
  MUST(f && !fseek(f, 0, SEEK_END));
  it.size = ftell(f);
  rewind(f);
  MUST((it.bytes = malloc(it.size)) && fread(it.bytes, it.size, 1, f) == 1);
  fclose(f);
  return it;
}
