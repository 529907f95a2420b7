// The kernels of the ROCR job. They use no hidden arguments, so the job need not fill any.

#define GROUP_SIZE 64

static uint global_id(void) {
  return __builtin_amdgcn_workgroup_id_x() * GROUP_SIZE + __builtin_amdgcn_workitem_id_x();
}

kernel void scale_and_add(global const uint *x, global uint *y, uint a) {
  y[global_id()] += a * x[global_id()];
}

// The array is indexed by data and is too large for registers, so it lives in scratch memory.
kernel void look_up_in_scratch(global const uint *x, global uint *y, uint a) {
  volatile uint table[300];
  for (uint i = 0; i < 300; i++) table[i] = i * a + global_id();
  y[global_id()] ^= table[x[global_id()] % 300];
}
