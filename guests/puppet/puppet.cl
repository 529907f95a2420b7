// The puppet's kernels: plain ones, broken ones and hostile ones.

#include "../kernels/work_item.h"

// The address of amd_queue_t, from among the hidden arguments.
#define QUEUE ((global ulong *)((constant ulong *)__builtin_amdgcn_implicitarg_ptr())[25])

global uint bias = 7;

kernel void add(global const uint *a, global const uint *b, global uint *sum, uint n) {
  uint i = GLOBAL_ID(x);
  if (i < n) sum[i] = a[i] + b[i];
}

kernel void bump(global uint *values, uint amount) { values[GLOBAL_ID(x)] += amount; }

kernel void add_bias(global uint *values) { values[GLOBAL_ID(x)] += bias; }

kernel void echo(global ulong *out, char a, ushort b, int c, long d, ulong e, float f, double g,
                 uint2 h, global uint *null) {
  out[0] = a, out[1] = b, out[2] = c, out[3] = d, out[4] = e;
  out[5] = as_uint(f), out[6] = as_ulong(g), out[7] = h.y, out[8] = (ulong)null;
}

kernel void store(global uint *values, ulong index) { values[index] = 1; }

kernel void endless(global volatile uint *zero) {
  while (*zero == 0) {}
}

// An image instruction, which the software GPU does not run.
kernel void unimplemented(void) {
  __asm volatile("image_load v0, v0, s[0:7] dmask:1 dim:SQ_RSRC_IMG_1D" ::: "v0");
}

kernel void address_of(global uint *buffer, global ulong *address) { *address = (ulong)buffer; }

kernel void peek(ulong address, global uint *out) {
  out[GLOBAL_ID(x)] = ((global uint *)address)[GLOBAL_ID(x)];
}

// Walks from something in its own address space until it faults, or ends if it finds the secret.
// It is told the secret's complement, or it would find its own argument.
kernel void scan(uint anchor, int direction, uint complement, global uint *buffer) {
  volatile uint uses_scratch[16];
  uses_scratch[anchor] = 0;
  global ulong *packet = (global ulong *)(ulong)__builtin_amdgcn_dispatch_ptr();
  global ulong *queue = QUEUE;
  ulong anchors[] = {
      (ulong)buffer, (ulong)packet, (ulong)queue, (ulong)&bias, __builtin_amdgcn_s_getpc(),
      packet[5],  // the arguments
      queue[20],  // scratch
      queue[24],  // a signal
  };
  global volatile uint *word = (global uint *)(anchors[anchor] & -64) + __builtin_amdgcn_workitem_id_x();
  while (!__builtin_amdgcn_ballot_w32(*word == ~complement)) word += 16 * direction;
}

#define LDS_WORDS 8192
#define PRIVATE_WORDS 64

// Leaves `secret` in LDS, in scratch, and in a vector and a scalar register.
kernel void litter(uint secret) {
  local volatile uint shared[LDS_WORDS];
  volatile uint own[PRIVATE_WORDS];
  for (uint i = __builtin_amdgcn_workitem_id_x(); i < LDS_WORDS; i += 64) shared[i] = secret;
  for (uint i = 0; i < PRIVATE_WORDS; i++) own[i] = secret;
  __asm volatile("v_mov_b32 v60, %0\n s_mov_b32 s60, %0" ::"s"(secret) : "v60", "s60");
}

// Flags each of the places that `litter` writes, if `secret` is there.
kernel void rummage(uint secret, global uint *found) {
  local volatile uint shared[LDS_WORDS];
  volatile uint own[PRIVATE_WORDS];
  uint vector, scalar;
  __asm volatile("v_mov_b32 %0, v60\n v_mov_b32 %1, s60" : "=&v"(vector), "=v"(scalar)::"v60", "s60");
  for (uint i = __builtin_amdgcn_workitem_id_x(); i < LDS_WORDS; i += 64)
    if (shared[i] == secret) found[0] = 1;
  for (uint i = 0; i < PRIVATE_WORDS; i++)
    if (own[i] == secret) found[1] = 1;
  if (vector == secret) found[2] = 1;
  if (scalar == secret) found[3] = 1;
}

// Writes `value` over one of the structures that the host shares with the GPU.
kernel void vandalise(uint target, ulong value) {
  global volatile ulong *packet = (global ulong *)(ulong)__builtin_amdgcn_dispatch_ptr();
  global volatile ulong *queue = QUEUE;
  global volatile ulong *victim;
  uint words;
  switch (target) {
    case 0: victim = (global ulong *)((ulong)packet & -4096), words = 512; break;  // the ring
    case 1: victim = queue, words = 32; break;                   // amd_queue_t
    case 2: victim = (global ulong *)packet[7], words = 8; break;  // the completion signal
    case 3: victim = (global ulong *)packet[7] + 2, words = 6; break;  // all but its value
    case 4: victim = (global ulong *)queue[2], words = 8; break;   // the doorbell signal
    case 5: victim = (global ulong *)queue[24], words = 8; break;  // the queue's inactive signal
    default: victim = queue + 16, words = 1; break;              // the read index
  }
  for (uint i = 0; i < words; i++) victim[i] = value;
}

// The examples' kernels, made wrong, to show that the examples check their results.
kernel void saxpy(float a, global const float *x, global float *y, uint n) {}
kernel void mandelbrot(global uint *steps, global float *norms, uint width, uint height,
                       float left, float top, float pitch, uint limit) {}
