// OpenCL's work-item functions live in ROCm's device library. This is all that our kernels need
// of it, so plain clang builds them.

#define GLOBAL_ID(axis) \
  (__builtin_amdgcn_workgroup_id_##axis() * __builtin_amdgcn_workgroup_size_##axis() + \
   __builtin_amdgcn_workitem_id_##axis())
