// The kernels of the HSA test programs. They use no library.
global int own = 7;
extern global int outside;

kernel void add(global int *data, int amount) {
  data[__builtin_amdgcn_workitem_id_x()] += amount + own + outside;
}

kernel void trap(void) { __builtin_trap(); }
