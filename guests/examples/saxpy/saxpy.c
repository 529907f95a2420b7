// Computes y = a * x + y on the GPU, and checks it on the CPU.

#include <stdio.h>
#include <stdlib.h>

#include "command.h"

enum { N = 100000 };
static const float A = 2.5f;
static float xs[N], ys[N];
static gpu_error_t error;

static void check(bool succeeded) {
  if (succeeded) return;
  fprintf(stderr, "error: %.*s\n", (int)error.message.len, error.message.ptr);
  exit(1);
}

static gpu_borrow_buffer_t upload(gpu_borrow_device_t gpu, float values[N]) {
  gpu_own_buffer_t buffer;
  command_list_u8_t bytes = {(uint8_t *)values, N * sizeof(float)};
  check(gpu_method_device_upload(gpu, &bytes, &buffer, &error));
  return gpu_borrow_buffer(buffer);
}

int main(void) {
  for (int i = 0; i < N; i++) xs[i] = i, ys[i] = i % 7;

  gpu_own_device_t device;
  gpu_own_program_t program;
  gpu_own_kernel_t saxpy;
  gpu_own_queue_t queue;
  command_string_t name;
  command_string_set(&name, "saxpy");
  check(gpu_open(0, &device, &error));
  gpu_borrow_device_t gpu = gpu_borrow_device(device);
  check(gpu_method_device_load(gpu, &name, &program, &error));
  check(gpu_method_program_kernel(gpu_borrow_program(program), &name, &saxpy, &error));
  check(gpu_method_device_create_queue(gpu, &queue, &error));

  gpu_borrow_buffer_t x = upload(gpu, xs), y = upload(gpu, ys);
  gpu_grid_t grid = {.size = {N, 1, 1}, .workgroup = {256, 1, 1}};
  gpu_argument_t args[] = {
      {GPU_ARGUMENT_F32, {.f32 = A}},
      {GPU_ARGUMENT_BUFFER, {.buffer = x}},
      {GPU_ARGUMENT_BUFFER, {.buffer = y}},
      {GPU_ARGUMENT_U32, {.u32 = N}},
  };
  check(gpu_method_queue_launch(gpu_borrow_queue(queue), gpu_borrow_kernel(saxpy), &grid,
                                &(gpu_list_argument_t){args, 4}, &error));

  command_list_u8_t got;
  check(gpu_method_buffer_read(y, 0, sizeof ys, &got, &error));
  for (int i = 0; i < N; i++) {
    if (((float *)got.ptr)[i] != A * xs[i] + ys[i]) {
      fprintf(stderr, "error: element %d is wrong\n", i);
      return 1;
    }
  }
  printf("saxpy: all %d results are right\n", N);
}
