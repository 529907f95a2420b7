/* Makes valid and invalid calls, and prints one line for each: "what: status value".
 * It leaves out garbage handles, which crash ROCR. Usage: differential CODE_OBJECT OTHER_TARGETS */
#include "common.h"
#include <fcntl.h>
#include <stdarg.h>

static const char *section;
static _Alignas(16) unsigned char answer[512];

/* Prints the status, and the bytes of `answer` up to the last that is neither untouched nor zero. */
__attribute__((format(printf, 2, 3))) static void show(int status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  printf("%s ", section), vprintf(format, arguments), printf(": %#x ", status);
  int end = status ? 0 : sizeof answer;
  while (end && (answer[end - 1] == 0xaa || !answer[end - 1])) end--;
  for (int k = 0; k < end; k++) printf("%02x", answer[k]);
  puts(""), memset(answer, 0xaa, sizeof answer), va_end(arguments);
}
#define A ((void *)answer)
#define TRY(call) show(call, "%s", #call)
/* For an answer that is a handle or an address, of which only null means the same to both. */
#define OPAQUE(call) ({ int s_ = call; *(uint64_t *)A = *(uint64_t *)A != 0; s_; })
#define MAKE(call) show(OPAQUE(call), "%s", #call)
#define VALUE(expression) (*(int64_t *)A = (expression), show(0, "%s", #expression))
#define EACH(n, first, last) for (int n = first; n <= last; n++)
#define NONE(type) ((hsa_##type##_t){0})

static hsa_status_t stop(uint64_t handle, void *data) { return (void)handle, (void)data, HSA_STATUS_INFO_BREAK; }
static bool handler(hsa_signal_value_t value, void *data) { return (void)value, (void)data, false; }
static void on_free(void *address, void *count) { (void)address, ++*(int *)count; }

static void system_wide(void) {
  section = "system";
  EACH(n, 0, 8) show(n == 2 ? OPAQUE(hsa_system_get_info(n, A)) : (int)hsa_system_get_info(n, A), "info %#x", n);
  EACH(n, 0x201, 0x209) show(hsa_system_get_info(n, A), "info %#x", n);
  EACH(n, 0, 0x204) {
    if (n > 4 && n < 0x200) continue;
    show(OPAQUE(hsa_extension_get_name(n, A)), "extension name %#x", n);
    show(hsa_system_extension_supported(n, 1, 0, A), "extension %#x", n);
    show(hsa_agent_extension_supported(n, cpu, 1, 0, A), "extension of cpu %#x", n);
  }
  EACH(n, 0x1000, 0x1027) if (n < 0x101a || n > 0x101f) show(OPAQUE(hsa_status_string(n, A)), "status %#x", n);
  TRY(hsa_status_string(0, NULL));
  TRY(hsa_system_get_info(0, NULL));
  TRY(hsa_iterate_agents(NULL, NULL));
  TRY(hsa_iterate_agents((void *)stop, NULL));
  TRY(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 2, 8, A));
  TRY(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, 0, A));
  TRY(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, 8, NULL));
  MAKE(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, 8, A));
}

static void agent(hsa_agent_t it, const char *name) {
  static const int ranges[][2] = {{0, 25}, {0x3000, 0x300b}, {0xa000, 0xa017}, {0xa107, 0xa116}};
  section = name;
  EACH(r, 0, 3) EACH(n, ranges[r][0], ranges[r][1]) {
    int status = hsa_agent_get_info(it, n, A);
    if (n == HSA_AMD_AGENT_INFO_HDP_FLUSH) ((uint64_t *)A)[1] = 0;
    int is_opaque = n == HSA_AGENT_INFO_ISA || n == HSA_AMD_AGENT_INFO_NEAREST_CPU ||
                    n == HSA_AMD_AGENT_INFO_MEMORY_AVAIL || n == HSA_AMD_AGENT_INFO_HDP_FLUSH;
    show(is_opaque ? OPAQUE(status) : status, "info %#x", n);
  }
  TRY(hsa_agent_get_info(it, 0, NULL));
  TRY(hsa_agent_get_exception_policies(it, HSA_PROFILE_BASE, A));
  TRY(hsa_agent_get_exception_policies(it, 2, A));
  TRY(hsa_amd_coherency_get_type(it, A));
  TRY(hsa_amd_coherency_set_type(it, 2));

  struct list caches = {0}, isas = {0}, pools = {0}, regions = {0};
  TRY(hsa_agent_iterate_caches(it, APPEND, &caches));
  TRY(hsa_agent_iterate_isas(it, APPEND, &isas));
  TRY(hsa_amd_agent_iterate_memory_pools(it, APPEND, &pools));
  TRY(hsa_agent_iterate_regions(it, APPEND, &regions));
  VALUE(caches.count), VALUE(isas.count), VALUE(pools.count), VALUE(regions.count);
  if (caches.count) EACH(n, 2, 4) show(hsa_cache_get_info((hsa_cache_t){caches.items[0]}, n, A), "cache %d", n);
  if (isas.count) EACH(n, 0, 18) show(hsa_isa_get_info_alt((hsa_isa_t){isas.items[0]}, n, A), "isa %d", n);
  EACH(k, 0, pools.count - 1) {
    hsa_amd_memory_pool_t pool = {pools.items[k]};
    hsa_region_t region = {pool.handle};
    uint32_t flags;
    OK(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags));
    EACH(n, 0, 19) show(hsa_amd_memory_pool_get_info(pool, n, A), "pool %d info %d", flags, n);
    EACH(n, 0, 9) show(hsa_region_get_info(region, n, A), "region %d info %d", flags, n);
    EACH(n, 0xa000, 0xa004) show(hsa_region_get_info(region, n, A), "region %d info %#x", flags, n);
    EACH(n, 0, 3) {
      show(hsa_amd_agent_memory_pool_get_info(cpu, pool, n, A), "pool %d from cpu %d", flags, n);
      show(hsa_amd_agent_memory_pool_get_info(gpu, pool, n, A), "pool %d from gpu %d", flags, n);
    }
    show(OPAQUE(hsa_amd_memory_pool_allocate(pool, 100, 0, A)), "pool %d allocate", flags);
    show(hsa_amd_memory_pool_allocate(pool, 1ull << 50, 0, A), "pool %d allocate too much", flags);
  }
}

static void instruction_sets(void) {
  hsa_isa_t any, on, other;
  struct list waves = {0};
  section = "isa";
  TRY(hsa_isa_from_name("amdgcn-amd-amdhsa--gfx90a", &any));
  TRY(hsa_isa_from_name("amdgcn-amd-amdhsa--gfx90a:xnack+", &on));
  TRY(hsa_isa_from_name("amdgcn-amd-amdhsa--gfx1100", &other));
  TRY(hsa_isa_from_name("amdgcn-amd-amdhsa--gfx1100:xnack+", A));
  TRY(hsa_isa_from_name("gfx1100", A));
  TRY(hsa_isa_from_name(NULL, A));
  TRY(hsa_isa_compatible(any, on, A));
  TRY(hsa_isa_compatible(on, any, A));
  TRY(hsa_isa_compatible(any, other, A));
  TRY(hsa_isa_get_info(on, HSA_ISA_INFO_NAME, 0, A));
  TRY(hsa_isa_get_info(on, HSA_ISA_INFO_NAME, 1, A));
  TRY(hsa_isa_get_info_alt(NONE(isa), 0, A));
  TRY(hsa_isa_get_round_method(any, HSA_FP_TYPE_32, HSA_FLUSH_MODE_FTZ, A));
  TRY(hsa_isa_get_round_method(any, 3, HSA_FLUSH_MODE_FTZ, A));
  TRY(hsa_isa_iterate_wavefronts(other, APPEND, &waves));
  TRY(hsa_wavefront_get_info((hsa_wavefront_t){waves.items[0]}, 0, A));
  TRY(hsa_wavefront_get_info(NONE(wavefront), 0, A));
  TRY(hsa_agent_get_info(NONE(agent), 0, A));
  TRY(hsa_cache_get_info(NONE(cache), 0, A));
  TRY(hsa_region_get_info(NONE(region), 0, A));
  TRY(hsa_amd_memory_pool_get_info(NONE(amd_memory_pool), 0, A));
}

static void signals(void) {
  hsa_signal_t s = new_signal(12), t = new_signal(1), polled, both[] = {t, s};
  hsa_signal_condition_t conditions[] = {HSA_SIGNAL_CONDITION_EQ, HSA_SIGNAL_CONDITION_GTE};
  hsa_signal_value_t operands[] = {0, 3};
  hsa_agent_t twice[] = {gpu, gpu};
  hsa_signal_group_t group;
  section = "signal";
  TRY(hsa_signal_create(0, 0, NULL, NULL));
  TRY(hsa_signal_create(0, 1, NULL, A));
  TRY(hsa_signal_create(0, 2, twice, A));
  TRY(hsa_signal_create(0, 1, &gpu, &polled));
  TRY(hsa_signal_destroy(NONE(signal)));
  VALUE((hsa_signal_add_relaxed(s, 5), hsa_signal_subtract_screlease(s, 2), hsa_signal_load_relaxed(s)));
  VALUE((hsa_signal_and_scacquire(s, 6), hsa_signal_or_acq_rel(s, 9), hsa_signal_load_acquire(s)));
  VALUE((hsa_signal_xor_scacq_screl(s, 3), hsa_signal_exchange_relaxed(s, 40)));
  VALUE(hsa_signal_cas_relaxed(s, 41, 50));
  VALUE(hsa_signal_cas_scacq_screl(s, 40, 60));
  VALUE((hsa_signal_silent_store_screlease(t, 2), hsa_signal_load_scacquire(t)));
  VALUE(hsa_signal_wait_relaxed(s, HSA_SIGNAL_CONDITION_LT, 0, 1000, HSA_WAIT_STATE_BLOCKED));
  VALUE(hsa_signal_wait_scacquire(s, HSA_SIGNAL_CONDITION_NE, 60, 1000, HSA_WAIT_STATE_ACTIVE));
  VALUE(hsa_amd_signal_wait_any(2, both, conditions, operands, 1000, HSA_WAIT_STATE_BLOCKED, NULL));
  VALUE(hsa_amd_signal_wait_any(1, both, conditions, operands, 1000, HSA_WAIT_STATE_BLOCKED, NULL));
  MAKE(hsa_amd_signal_value_pointer(polled, A));
  TRY(hsa_amd_signal_value_pointer(s, A));
  TRY(hsa_amd_signal_async_handler(polled, 0, 0, handler, NULL));
  TRY(hsa_amd_signal_async_handler(s, 0, 0, NULL, NULL));
  TRY(hsa_amd_async_function(NULL, NULL));
  TRY(hsa_signal_group_create(0, both, 1, &cpu, &group));
  TRY(hsa_signal_group_create(2, both, 1, &cpu, &group));
  TRY(hsa_signal_group_wait_any_scacquire(group, conditions, operands, HSA_WAIT_STATE_BLOCKED, &t, A));
  VALUE(t.handle == s.handle);
  TRY(hsa_signal_group_destroy(group));
  TRY(hsa_signal_group_destroy(NONE(signal_group)));
  TRY(hsa_amd_profiling_get_async_copy_time(s, A));
  TRY(hsa_amd_profiling_get_dispatch_time(gpu, s, A));
  TRY(hsa_amd_profiling_get_dispatch_time(cpu, s, A));
  TRY(hsa_amd_profiling_convert_tick_to_system_domain(cpu, 1, A));
}

#define CREATE(agent, size, type, queue) hsa_queue_create(agent, size, type, NULL, NULL, UINT32_MAX, UINT32_MAX, queue)
static void queues(void) {
  hsa_queue_t *q;
  uint32_t mask[] = {0xf0, 0, 0, 0};
  section = "queue";
  TRY(CREATE(gpu, 0, 0, A)), TRY(CREATE(gpu, 100, 0, A)), TRY(CREATE(gpu, 32, 0, A));
  TRY(CREATE(gpu, 1 << 18, 0, A)), TRY(CREATE(gpu, 64, 3, A)), TRY(CREATE(gpu, 64, 0, NULL));
  TRY(CREATE(cpu, 64, 0, A)), TRY(CREATE(NONE(agent), 64, 0, A));
  TRY(CREATE(gpu, 128, HSA_QUEUE_TYPE_SINGLE, &q));
  VALUE(q->size), VALUE(q->type), VALUE(q->features), VALUE(*(uint16_t *)q->base_address);
  VALUE(hsa_queue_add_write_index_relaxed(q, 3));
  VALUE(hsa_queue_cas_write_index_acq_rel(q, 3, 0));
  VALUE(hsa_queue_load_write_index_scacquire(q) + hsa_queue_load_read_index_relaxed(q));
  TRY(hsa_amd_queue_cu_get_mask(q, 128, A));
  TRY(hsa_amd_queue_cu_set_mask(q, 31, mask));
  TRY(hsa_amd_queue_cu_set_mask(q, 32, NULL));
  TRY(hsa_amd_queue_cu_set_mask(q, 128, mask));
  show(hsa_amd_queue_cu_get_mask(q, 128, A), "mask once set");
  TRY(hsa_amd_queue_set_priority(q, HSA_AMD_QUEUE_PRIORITY_HIGH));
  TRY(hsa_amd_queue_set_priority(q, 3));
  MAKE(hsa_amd_queue_get_info(q, HSA_AMD_QUEUE_INFO_AGENT, A));
  TRY(hsa_amd_queue_get_info(q, 9, A));
  TRY(hsa_amd_profiling_set_profiler_enabled(q, 1));
  TRY(hsa_queue_inactivate(q)), TRY(hsa_queue_destroy(q)), TRY(hsa_queue_destroy(NULL));
  hsa_region_t region = {host_pool.handle};
  TRY(hsa_soft_queue_create(region, 16, 0, 0, new_signal(0), &q));
  TRY(hsa_soft_queue_create(region, 16, 0, HSA_QUEUE_FEATURE_AGENT_DISPATCH, NONE(signal), &q));
  TRY(hsa_soft_queue_create(region, 16, 1, HSA_QUEUE_FEATURE_AGENT_DISPATCH, new_signal(0), &q));
  VALUE(q->size + q->type * 100 + q->features * 1000);
  VALUE((hsa_queue_store_read_index_screlease(q, 9), hsa_queue_load_read_index_scacquire(q)));
  show(hsa_queue_destroy(q), "destroy a soft one");
}

static void pointer(char *base, const char *name) {
  hsa_amd_pointer_info_t info = {.size = sizeof info};
  OK(hsa_amd_pointer_info(base + 10, &info, NULL, NULL, NULL));
  uint32_t facts[] = {info.type, info.sizeInBytes, info.hostBaseAddress == base, (uintptr_t)info.userData,
                      info.agentOwner.handle == gpu.handle, info.global_flags};
  memcpy(answer, facts, sizeof facts), show(0, "pointer %s", name);
}

static void memory(void) {
  static _Alignas(4096) char plain[8192];
  char *host = allocate(host_pool, 5000), *device = allocate(device_pool, 5000);
  hsa_signal_t done = new_signal(1);
  int frees = 0;
  section = "memory";
  TRY(hsa_amd_memory_pool_allocate(host_pool, 0, 0, A));
  TRY(hsa_amd_memory_pool_allocate(host_pool, 1, 0, NULL));
  TRY(hsa_amd_memory_pool_allocate(NONE(amd_memory_pool), 1, 0, A));
  TRY(hsa_memory_allocate(NONE(region), 1, A));
  TRY(hsa_amd_memory_pool_free(NULL)), TRY(hsa_memory_free(plain)), TRY(hsa_memory_free(host + 1));
  TRY(hsa_amd_pointer_info_set_userdata(host, (void *)77));
  TRY(hsa_amd_pointer_info_set_userdata(plain, (void *)77));
  TRY(hsa_amd_pointer_info(NULL, A, NULL, NULL, NULL));
  pointer(host, "host"), pointer(device, "device"), pointer(plain, "plain");
  TRY(hsa_amd_agents_allow_access(0, &gpu, NULL, host));
  TRY(hsa_amd_agents_allow_access(1, &gpu, A, host));
  TRY(hsa_amd_agents_allow_access(1, &NONE(agent), NULL, host));
  TRY(hsa_amd_agents_allow_access(1, &gpu, NULL, plain));
  TRY(hsa_amd_memory_fill(plain, 1, 4)), TRY(hsa_amd_memory_fill(host + 1, 1, 4)), TRY(hsa_amd_memory_fill(host, 1, 0));
  TRY(hsa_amd_memory_fill(device, 0x01020304, 3)), TRY(hsa_memory_copy(host, device, 12)), VALUE(*(int64_t *)(host + 4));
  TRY(hsa_memory_copy(NULL, host, 1)), TRY(hsa_memory_copy(host, device, 0));
  TRY(hsa_memory_register(plain, 0)), TRY(hsa_memory_register(plain, 8)), TRY(hsa_memory_deregister(plain, 8));
  TRY(hsa_memory_assign_agent(device, gpu, HSA_ACCESS_PERMISSION_RW)), TRY(hsa_memory_assign_agent(device, gpu, 0));
  TRY(hsa_amd_memory_lock(plain, 0, NULL, 0, A)), TRY(hsa_amd_memory_lock(plain, 8, &gpu, 0, A));
  TRY(hsa_amd_memory_lock_to_pool(plain, 8, &gpu, 1, device_pool, 0, A));
  TRY(hsa_amd_memory_lock_to_pool(plain, 8, &gpu, 1, host_pool, 1, A));
  MAKE(hsa_amd_memory_lock(plain, sizeof plain, &gpu, 1, A));
  pointer(plain, "locked");
  TRY(hsa_amd_memory_unlock(plain));
  TRY(hsa_amd_memory_async_copy(NULL, gpu, host, cpu, 8, 0, NULL, done));
  TRY(hsa_amd_memory_async_copy(device, gpu, host, cpu, 8, 1, NULL, done));
  TRY(hsa_amd_memory_async_copy(device, NONE(agent), host, cpu, 8, 0, NULL, done));
  TRY(hsa_amd_memory_async_copy(device, gpu, host, cpu, 8, 0, NULL, NONE(signal)));
  TRY(hsa_amd_memory_async_copy(device, gpu, host, cpu, 0, 0, NULL, done)), VALUE(hsa_signal_load_relaxed(done));
  TRY(hsa_amd_memory_copy_engine_status(gpu, cpu, A)), TRY(hsa_amd_memory_copy_engine_status(gpu, gpu, A));
  TRY(hsa_amd_memory_pool_can_migrate(host_pool, device_pool, A)), TRY(hsa_amd_memory_migrate(host, device_pool, 0));
  TRY(hsa_amd_register_deallocation_callback(plain, on_free, &frees));
  TRY(hsa_amd_register_deallocation_callback(host + 8, on_free, &frees));
  TRY(hsa_amd_deregister_deallocation_callback(host, on_free));
  TRY(hsa_amd_memory_pool_free(host)), VALUE(frees), TRY(hsa_memory_free(host));
  TRY(hsa_amd_vmem_address_reserve(A, 0, 0, 0)), TRY(hsa_amd_vmem_address_free(plain, 4096));
  TRY(hsa_amd_vmem_handle_create(device_pool, 100, MEMORY_TYPE_NONE, 0, A));
  TRY(hsa_amd_vmem_handle_create(device_pool, 4096, 2, 0, A));
  TRY(hsa_amd_vmem_handle_release((hsa_amd_vmem_alloc_handle_t){0})), TRY(hsa_amd_vmem_unmap(plain, 4096));
}

static hsa_status_t count_symbol(hsa_executable_t e, hsa_executable_symbol_t symbol, void *list) {
  return (void)e, append(symbol.handle, list);
}

#define NEW(executable) hsa_executable_create_alt(HSA_PROFILE_FULL, 0, NULL, executable)
static void code(const char *path, const char *foreign_path) {
  struct file file = read_file(path), foreign = read_file(foreign_path);
  hsa_code_object_reader_t reader, other, junk;
  hsa_loaded_code_object_t loaded;
  hsa_executable_t e, spare;
  hsa_executable_symbol_t symbol;
  hsa_code_object_t object;
  hsa_ven_amd_loader_1_03_pfn_t loader;
  struct list symbols = {0}, shared = {0};
  void *outside = allocate(device_pool, 4);
  section = "code";
  OK(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, sizeof loader, &loader));
  TRY(hsa_code_object_reader_create_from_memory(NULL, 1, A)), TRY(hsa_code_object_reader_create_from_memory(A, 0, A));
  TRY(hsa_code_object_reader_create_from_file(-1, A)), TRY(hsa_code_object_reader_destroy(NONE(code_object_reader)));
  TRY(hsa_code_object_reader_create_from_file(open(path, O_RDONLY), &reader));
  OK(hsa_code_object_reader_create_from_memory(foreign.bytes, foreign.size, &other));
  OK(hsa_code_object_reader_create_from_memory(calloc(1, 4096), 4096, &junk));
  TRY(hsa_executable_create_alt(2, 0, NULL, A)), TRY(hsa_executable_create_alt(0, 3, NULL, A)), TRY(NEW(NULL));
  TRY(hsa_executable_destroy(NONE(executable))), TRY(hsa_executable_freeze(NONE(executable), NULL));
  OK(NEW(&spare));
  TRY(hsa_executable_load_agent_code_object(spare, gpu, other, NULL, NULL));
  TRY(hsa_executable_load_agent_code_object(spare, gpu, junk, NULL, NULL));
  TRY(hsa_executable_load_agent_code_object(spare, gpu, NONE(code_object_reader), NULL, NULL));
  TRY(hsa_executable_load_agent_code_object(spare, NONE(agent), reader, NULL, NULL));
  show(hsa_executable_load_agent_code_object(spare, gpu, reader, NULL, NULL), "load without a definition");
  show(hsa_executable_freeze(spare, NULL), "freeze without a definition");

  OK(NEW(&e));
  TRY(hsa_executable_agent_global_variable_define(e, gpu, "outside", outside));
  show(hsa_executable_agent_global_variable_define(e, gpu, "outside", outside), "define again");
  TRY(hsa_executable_global_variable_define(e, "everywhere", outside));
  TRY(hsa_executable_load_agent_code_object(e, gpu, reader, NULL, &loaded));
  TRY(hsa_executable_freeze(e, NULL)), show(hsa_executable_freeze(e, NULL), "freeze again");
  TRY(hsa_executable_load_agent_code_object(e, gpu, reader, NULL, NULL));
  TRY(hsa_executable_readonly_variable_define(e, gpu, "late", outside));
  TRY(hsa_executable_validate(e, A));
  EACH(n, 0, 4) show(hsa_executable_get_info(e, n, A), "executable info %d", n);
  TRY(hsa_executable_iterate_symbols(e, count_symbol, &symbols)), VALUE(symbols.count);
  TRY(hsa_executable_iterate_program_symbols(e, count_symbol, &shared)), VALUE(shared.count);
  TRY(hsa_executable_get_symbol_by_name(e, "add", &gpu, A)), TRY(hsa_executable_get_symbol_by_name(e, "add.kd", NULL, A));
  TRY(hsa_executable_get_symbol_by_name(e, "add.kd", &cpu, A)), TRY(hsa_executable_get_symbol_by_name(e, NULL, &gpu, A));
  MAKE(hsa_executable_get_symbol(e, NULL, "everywhere", gpu, 0, A));
  TRY(hsa_executable_symbol_get_info(NONE(executable_symbol), 0, A));
  const char *names[] = {"outside", "own", "add.kd"};
  EACH(k, 0, 2) {
    OK(hsa_executable_get_symbol_by_name(e, names[k], &gpu, &symbol));
    EACH(n, 0, 24) {
      int status = hsa_executable_symbol_get_info(symbol, n, A);
      show(n >= 20 ? OPAQUE(status) : status, "symbol %s %d", names[k], n);
    }
  }
  const void *kernel, *host;
  OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel));
  TRY(loader.hsa_ven_amd_loader_query_host_address(kernel, &host)), memcpy(answer, host, 64), show(0, "descriptor");
  TRY(loader.hsa_ven_amd_loader_query_host_address(outside, A));
  TRY(loader.hsa_ven_amd_loader_query_executable(kernel, &spare)), VALUE(spare.handle == e.handle);
  TRY(loader.hsa_ven_amd_loader_query_executable(outside, A));
  TRY(loader.hsa_ven_amd_loader_query_segment_descriptors(NULL, NULL));
  EACH(n, 0, 13) {
    int status = loader.hsa_ven_amd_loader_loaded_code_object_get_info(loaded, n, A);
    show(n == 1 || n == 3 || n == 5 || n == 8 || n == 9 ? OPAQUE(status) : status, "loaded info %d", n);
  }
  TRY(hsa_code_object_deserialize(file.bytes, 0, NULL, A));
  TRY(hsa_code_object_deserialize(file.bytes, file.size, NULL, &object));
  EACH(n, 0, 6) show(n == 2 ? OPAQUE(hsa_code_object_get_info(object, n, A)) : (int)hsa_code_object_get_info(object, n, A), "object info %d", n);
  MAKE(hsa_code_object_get_symbol(object, "own", A)), TRY(hsa_code_object_get_symbol(object, "none", A));
  TRY(hsa_code_object_destroy(object)), TRY(hsa_code_object_destroy(NONE(code_object)));
  TRY(hsa_executable_destroy(e)), TRY(hsa_code_object_reader_destroy(reader));
}

int main(int argc, char **argv) {
  MUST(argc == 3);
  setvbuf(stdout, NULL, _IOLBF, 0);
  section = "before", memset(answer, 0xaa, sizeof answer);
  TRY(hsa_shut_down()), TRY(hsa_system_get_info(0, A)), TRY(hsa_signal_create(0, 0, NULL, A)), MAKE(hsa_status_string(0, A));
  start();
  system_wide(), agent(cpu, "cpu"), agent(gpu, "gpu"), instruction_sets(), signals(), queues(), memory();
  code(argv[1], argv[2]);
  section = "end";
  TRY(hsa_init()), show(hsa_shut_down(), "inner"), TRY(hsa_system_get_info(0, A)), show(hsa_shut_down(), "outer");
  show(hsa_shut_down(), "once more");
}
