// Lets one source serve three compilers: clang for the GPU, PoCL, and clang for the host as C.
//
// A kernel's body is the work of one workgroup. EACH_ITEM marks what every work-item does: a loop
// on the host, and nothing elsewhere. PER_ITEM declares a variable that outlives a BARRIER.

#define PARAMETERS(A, B, Out) \
  global const A *restrict a, global const B *restrict b, global Out *restrict out, uint n

#ifdef __OPENCL_C_VERSION__

#define KERNEL(name, width, height, A, B, Out) \
  kernel __attribute__((reqd_work_group_size(width, height, 1))) void name(PARAMETERS(A, B, Out))
#define EACH_ITEM
#define PER_ITEM(type, name) type name
#define MINE(name) name

#ifdef __AMDGCN__  // Without ROCm's device library.
#define LOCAL_X __builtin_amdgcn_workitem_id_x()
#define LOCAL_Y __builtin_amdgcn_workitem_id_y()
#define GROUP_X __builtin_amdgcn_workgroup_id_x()
#define GROUP_Y __builtin_amdgcn_workgroup_id_y()
#define X (GROUP_X * __builtin_amdgcn_workgroup_size_x() + LOCAL_X)
#define Y (GROUP_Y * __builtin_amdgcn_workgroup_size_y() + LOCAL_Y)
#define BARRIER                                          \
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); \
  __builtin_amdgcn_s_barrier();                          \
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup")
#define ADD_LOCAL ADD_GLOBAL
#else
#define LOCAL_X get_local_id(0)
#define LOCAL_Y get_local_id(1)
#define GROUP_X get_group_id(0)
#define GROUP_Y get_group_id(1)
#define X get_global_id(0)
#define Y get_global_id(1)
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define ADD_LOCAL atomic_add
#define ADD_GLOBAL atomic_add
#endif

#else

typedef unsigned uint;
#define global
#define local
// Indices are as wide as pointers, which is what lets clang vectorise across work-items.
#define KERNEL(name, width, height, A, B, Out)                                           \
  static inline void name##_group(PARAMETERS(A, B, Out), long, long, long, long);        \
  void name(PARAMETERS(A, B, Out), uint grid_x, uint grid_y) {                           \
    for (long y = 0; y < grid_y / height; y++)                                           \
      for (long x = 0; x < grid_x / width; x++)                                          \
        name##_group(a, b, out, n, x, y, width, height);                                 \
  }                                                                                      \
  __attribute__((always_inline)) static inline void name##_group(                        \
      PARAMETERS(A, B, Out), long GROUP_X, long GROUP_Y, long size_x, long size_y)
#define EACH_ITEM                                     \
  for (long LOCAL_Y = 0; LOCAL_Y < size_y; LOCAL_Y++) \
    for (long LOCAL_X = 0; LOCAL_X < size_x; LOCAL_X++)
#define PER_ITEM(type, name) type name[256]
#define MINE(name) name[LOCAL_Y * size_x + LOCAL_X]
#define X (GROUP_X * size_x + LOCAL_X)
#define Y (GROUP_Y * size_y + LOCAL_Y)
#define BARRIER
#define ADD_LOCAL(pointer, value) (*(pointer) += (value))

#endif

#if defined(__AMDGCN__) || !defined(__OPENCL_C_VERSION__)
#define ADD_GLOBAL(pointer, value) __atomic_fetch_add(pointer, value, __ATOMIC_RELAXED)
#define exp __builtin_expf
#define fmax __builtin_fmaxf
#define sqrt __builtin_sqrtf
#endif
