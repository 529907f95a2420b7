// The conformance suite's kernels. `tools/build-bundle kernels.cl kernels.hsaco` rebuilds them.

#define LOCAL_ID(axis) __builtin_amdgcn_workitem_id_##axis()
#define GROUP_ID(axis) __builtin_amdgcn_workgroup_id_##axis()

// The hidden arguments of code object v5 and later, by LLVM's AMDGPU usage guide.
typedef struct {
  uint full_groups[3];
  ushort group_size[3];
  ushort remainder[3];
} Hidden;

#define HIDDEN ((constant Hidden *)__builtin_amdgcn_implicitarg_ptr())
#define GLOBAL_X (GROUP_ID(x) * HIDDEN->group_size[0] + LOCAL_ID(x))

// Order matters to this update, so a lost, doubled or swapped dispatch changes the result.
kernel void mix(global uint *data, uint term) {
  data[GLOBAL_X] = data[GLOBAL_X] * 31 + term;
}

// The last work-item of the grid reports what it was told.
kernel void geometry(global uint *out, uint last_x, uint last_y, uint last_z) {
  uint y = GROUP_ID(y) * HIDDEN->group_size[1] + LOCAL_ID(y);
  uint z = GROUP_ID(z) * HIDDEN->group_size[2] + LOCAL_ID(z);
  __atomic_fetch_add(&out[9], 1, __ATOMIC_RELAXED);
  if (GLOBAL_X != last_x || y != last_y || z != last_z) return;
  for (int axis = 0; axis < 3; axis++) {
    out[axis] = HIDDEN->full_groups[axis];
    out[3 + axis] = HIDDEN->group_size[axis];
    out[6 + axis] = HIDDEN->remainder[axis];
  }
}

// Reverses each workgroup's elements through LDS, which it reaches by a flat address.
kernel void reverse(global uint *data, local uint *shared) {
  uint *volatile flat = shared;
  flat[LOCAL_ID(x)] = data[GLOBAL_X];
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  data[GLOBAL_X] = flat[HIDDEN->group_size[0] - 1 - LOCAL_ID(x)];
}

#define SUM_IN_SCRATCH(name, words)                         \
  kernel void name(global uint *data) {                     \
    volatile uint table[words];                             \
    uint seed = data[GLOBAL_X], sum = 0;                    \
    _Pragma("nounroll") for (uint n = 0; n < words; n++) table[n] = seed + n; \
    _Pragma("nounroll") for (uint n = 0; n < words; n++) sum += table[n];     \
    data[GLOBAL_X] = sum;                                   \
  }
SUM_IN_SCRATCH(small_scratch, 8)
SUM_IN_SCRATCH(large_scratch, 100)

typedef struct {
  uint words[300];
} Table;

// Its arguments take several slots of the ring.
kernel void add_table(global uint *data, Table table) {
  data[GLOBAL_X] += table.words[0] + table.words[150] + table.words[299];
}

// Runs until the host sets the flag.
kernel void wait_for_flag(global uint *flag) {
  while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE)) __builtin_amdgcn_s_sleep(1);
}

kernel void store_at(ulong address) {
  *(global uint *)address = 1;
}
