/* What Aqueduct's libhsa-runtime64 adds to HSA. Generated from ffi/src/extension.rs.
 *
 * It needs no HSA header: an agent is the `handle` of an hsa_agent_t, and a status is an
 * hsa_status_t. */

#ifndef AQUEDUCT_H
#define AQUEDUCT_H

#include <stddef.h>
#include <stdint.h>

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

#ifdef __cplusplus
} // extern "C"
#endif // __cplusplus

#endif /* AQUEDUCT_H */
