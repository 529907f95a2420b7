/* What Aqueduct's libhsa-runtime64 adds to HSA. Generated from ffi/src/extension.rs.
 *
 * It needs no HSA header: an agent is the `handle` of an hsa_agent_t, and a status is an
 * hsa_status_t. */

#ifndef AQUEDUCT_H
#define AQUEDUCT_H

#include <stddef.h>
#include <stdint.h>

/**
 * Puts a queue's ring in the GPU's own memory, which the CPU must be able to see. It has the value
 * of ROCR's HSA_AMD_QUEUE_CREATE_DEVICE_MEM_RING_BUF.
 */
#define AQUEDUCT_QUEUE_RING_IN_DEVICE_MEMORY 1

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Converts `count` ticks of a GPU to system timestamps, in place, as
 * hsa_amd_profiling_convert_tick_to_system_domain converts one. All use the same reading of the
 * clocks, so their order is kept.
 *
 * # Safety
 * `ticks` points to `count` values.
 */
uint32_t aqueduct_convert_ticks(uint64_t agent, uint64_t *ticks, size_t count);

/**
 * As hsa_queue_create, with `flags` that say where the queue lives. `callback` may be null.
 * `queue` receives an hsa_queue_t pointer, which hsa_queue_destroy ends.
 *
 * # Safety
 * `queue` points to a pointer.
 */
uint32_t aqueduct_queue_create(uint64_t agent,
                               uint32_t size,
                               uint32_t queue_type,
                               uint32_t flags,
                               void (*callback)(uint32_t status, void *queue, void *data),
                               void *data,
                               void **queue);

#ifdef __cplusplus
} // extern "C"
#endif // __cplusplus

#endif /* AQUEDUCT_H */
