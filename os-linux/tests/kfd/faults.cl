// Kernels that go wrong. `tools/build-bundle faults.cl faults.hsaco` rebuilds them.

kernel void trap(void) { __asm volatile("s_trap 2"); }

// No target has an instruction with this encoding.
kernel void illegal(void) { __asm volatile(".long 0xffffffff"); }

// It needs 8 MiB of scratch for each wave of 64.
kernel void hoard(uint index) {
  volatile uint table[32000];
  table[index] = 0;
}
