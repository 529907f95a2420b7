// Debian's HIP 5.2 headers call a function that later device libraries no longer have.
#ifdef __HIP_DEVICE_COMPILE__
#include <hip/hip_runtime.h>

extern "C" __device__ inline __attribute__((used)) void __atomic_work_item_fence(
    __cl_mem_fence_flags, __memory_order, __memory_scope) {
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "");
}
#endif
