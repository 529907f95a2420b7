/* A library that links the runtime, and leaves much of what it makes for hsa_shut_down to free.
 * It declares what it calls, so that it builds without AMD's headers. */
#include <stdint.h>

int hsa_init(void), hsa_shut_down(void);
int hsa_iterate_agents(int (*)(uint64_t, void *), void *);
int hsa_amd_agent_iterate_memory_pools(uint64_t, int (*)(uint64_t, void *), void *);
int hsa_amd_memory_pool_allocate(uint64_t, uint64_t, uint32_t, void **);
int hsa_memory_copy(void *, const void *, uint64_t);
int hsa_signal_create(int64_t, uint32_t, const void *, uint64_t *);
int hsa_amd_signal_async_handler(uint64_t, int, int64_t, _Bool (*)(int64_t, void *), void *);
int hsa_queue_create(uint64_t, uint32_t, uint32_t, void *, void *, uint32_t, uint32_t, void **);

static int keep_last(uint64_t handle, void *place) { return *(uint64_t *)place = handle, 0; }
static int keep_first(uint64_t handle, void *place) { return *(uint64_t *)place = handle, 1; }
static _Bool never(int64_t value, void *data) { return (void)value, (void)data, 0; }

/* Returns 0 if all went well. */
int work(int number) {
  uint64_t gpu, pool, signal;
  void *memory, *queue;
  int back = ~number;
  return hsa_init() || hsa_iterate_agents(keep_last, &gpu) ||
         hsa_amd_agent_iterate_memory_pools(gpu, keep_first, &pool) != 1 ||
         hsa_amd_memory_pool_allocate(pool, 1 << 16, 0, &memory) ||
         hsa_memory_copy(memory, &number, sizeof number) || hsa_memory_copy(&back, memory, sizeof back) ||
         back != number || hsa_signal_create(1, 0, 0, &signal) ||
         hsa_amd_signal_async_handler(signal, 0, 0, never, 0) ||
         hsa_queue_create(gpu, 64, 0, 0, 0, 0, 0, &queue) || hsa_shut_down();
}
