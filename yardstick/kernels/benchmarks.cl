// The benchmarks' kernels. src/workloads.rs says what each is given.

#include "portable.h"

#ifdef __AMDGCN__
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

// Rounds of an integer mixer.
KERNEL(hash, 256, 1, uint, uint, uint) {
  EACH_ITEM {
    uint state = a[X];
    for (uint round = 0; round < n; round++) {
      state = (state ^ state >> 16) * 0x7feb352du;
      state = (state ^ state >> 15) + round;
    }
    out[X] = state;
  }
}

// The polynomial with the n coefficients b, by Horner's rule.
KERNEL(polynomial, 256, 1, float, float, float) {
  EACH_ITEM {
    float x = a[X], sum = 0;
    for (uint k = 0; k < n; k++) sum = sum * x + b[k];
    out[X] = sum;
  }
}

// The potential at the points a of the n masses b.
KERNEL(n_body, 256, 1, float, float, float) {
  EACH_ITEM {
    float x = a[4 * X], y = a[4 * X + 1], z = a[4 * X + 2], sum = 0;
    for (global const float *body = b; body < b + 4 * n; body += 4) {
      float dx = body[0] - x, dy = body[1] - y, dz = body[2] - z;
      sum += body[3] / sqrt(dx * dx + dy * dy + dz * dz + 0.01f);
    }
    out[X] = sum;
  }
}

// Escape times over an n by n picture, whose step is a[0].
KERNEL(mandelbrot, 16, 16, float, uint, uint) {
#pragma clang fp contract(off)
  EACH_ITEM {
    float cr = (int)X * a[0] - 2.0f, ci = (int)Y * a[0] - 1.25f, r = 0, i = 0;
    uint count = 0;
    for (; count < 256 && r * r + i * i <= 4.0f; count++) {
      float next = r * r - i * i + cr;
      i = 2.0f * r * i + ci;
      r = next;
    }
    out[Y * n + X] = count;
  }
}

// The length of the Collatz sequence, in wrapping arithmetic, up to n. Neighbours differ wildly.
KERNEL(collatz, 256, 1, uint, uint, uint) {
  EACH_ITEM {
    uint value = a[X] >> 12, steps = 0;
    for (; value > 1 && steps < n; steps++) value = value & 1 ? 3 * value + 1 : value / 2;
    out[X] = steps;
  }
}

KERNEL(saxpy, 256, 1, float, float, float) {
  EACH_ITEM out[X] = 2.5f * a[X] + b[X];
}

// A five-point blur of an n by n picture with a border.
KERNEL(stencil, 64, 4, float, float, float) {
  EACH_ITEM {
    global const float *above = a + Y * (n + 2) + X, *row = above + n + 2, *below = row + n + 2;
    out[Y * n + X] = 0.2f * (above[1] + row[0] + row[1] + row[2] + below[1]);
  }
}

// n is a power of two.
KERNEL(gather, 256, 1, uint, uint, uint) {
  EACH_ITEM out[X] = a[b[X] & (n - 1)];
}

KERNEL(matmul, 16, 16, float, float, float) {
  local float left[16][16], right[16][16];
  PER_ITEM(float, sum);
  EACH_ITEM MINE(sum) = 0;
  for (uint base = 0; base < n; base += 16) {
    EACH_ITEM {
      left[LOCAL_Y][LOCAL_X] = a[Y * n + base + LOCAL_X];
      right[LOCAL_Y][LOCAL_X] = b[(base + LOCAL_Y) * n + X];
    }
    BARRIER;
    EACH_ITEM for (uint k = 0; k < 16; k++) MINE(sum) += left[LOCAL_Y][k] * right[k][LOCAL_X];
    BARRIER;
  }
  EACH_ITEM out[Y * n + X] = MINE(sum);
}

#define SUM(x, y) ((x) + (y))
// Leaves the combination of 256 values in the first.
#define FOLD(values, combine)                                                    \
  BARRIER;                                                                       \
  for (uint reach = 128; reach > 0; reach /= 2) {                                \
    EACH_ITEM if (LOCAL_X < reach) {                                             \
      values[LOCAL_X] = combine(values[LOCAL_X], values[LOCAL_X + reach]);       \
    }                                                                            \
    BARRIER;                                                                     \
  }

KERNEL(reduce, 256, 1, uint, uint, uint) {
  local uint sums[256];
  EACH_ITEM sums[LOCAL_X] = a[X];
  FOLD(sums, SUM)
  EACH_ITEM if (LOCAL_X == 0) out[GROUP_X] = sums[0];
}

// Counts the top bytes of n words for each work-item: first in LDS, then in memory.
KERNEL(histogram, 256, 1, uint, uint, uint) {
  local uint bins[256];
  EACH_ITEM bins[LOCAL_X] = 0;
  BARRIER;
  for (uint k = 0; k < n; k++) {
    EACH_ITEM ADD_LOCAL(&bins[a[(GROUP_X * n + k) * 256 + LOCAL_X] >> 24], 1);
  }
  BARRIER;
  EACH_ITEM ADD_GLOBAL(&out[LOCAL_X], bins[LOCAL_X]);
}

// One row of n for each workgroup.
KERNEL(softmax, 256, 1, float, float, float) {
  local float maxima[256], sums[256];
  global const float *row = a + GROUP_X * n;
  global float *result = out + GROUP_X * n;
  EACH_ITEM {
    float most = row[LOCAL_X];
    for (uint k = 256; k < n; k += 256) most = fmax(most, row[k + LOCAL_X]);
    maxima[LOCAL_X] = most;
  }
  FOLD(maxima, fmax)
  EACH_ITEM {
    float sum = 0;
    for (uint k = 0; k < n; k += 256) sum += result[k + LOCAL_X] = exp(row[k + LOCAL_X] - maxima[0]);
    sums[LOCAL_X] = sum;
  }
  FOLD(sums, SUM)
  EACH_ITEM for (uint k = 0; k < n; k += 256) result[k + LOCAL_X] /= sums[0];
}

// a times the transpose of b, in halves, with one wave for each 16 by 16 tile. OpenCL has no such
// operation, and on the host it is a loop that clang vectorises.
#ifdef __AMDGCN__
KERNEL(wmma, 32, 1, half16, half16, float) {
  uint lane = LOCAL_X % 16, top = 16 * GROUP_Y, side = 16 * GROUP_X;
  float8 sums = 0;
  for (uint k = 0; k < n / 16; k++) {
    half16 row = a[(top + lane) * (n / 16) + k], column = b[(side + lane) * (n / 16) + k];
    sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(row, column, sums);
  }
  for (uint k = 0; k < 8; k++) out[(top + 2 * k + LOCAL_X / 16) * n + side + lane] = sums[k];
}
#elif !defined(__OPENCL_C_VERSION__)
KERNEL(wmma, 32, 1, _Float16, _Float16, float) {
#pragma clang fp reassociate(on)
  for (long row = 16 * GROUP_Y; row < 16 * GROUP_Y + 16; row++) {
    for (long column = 16 * GROUP_X; column < 16 * GROUP_X + 16; column++) {
      float sum = 0;
      for (long k = 0; k < n; k++) sum += (float)a[row * n + k] * (float)b[column * n + k];
      out[row * n + column] = sum;
    }
  }
}
#endif

KERNEL(empty, 1, 1, uint, uint, uint) {}

// Needs LDS and scratch, and no more memory for a larger grid: a holds 16 words and out one.
KERNEL(roomy, 256, 1, uint, uint, uint) {
  local uint shared[4096];
  EACH_ITEM {
    volatile uint own[16];
    for (uint k = 0; k < 16; k++) own[k] = a[k];
    shared[LOCAL_X * 16] = own[LOCAL_X % 16];
  }
  BARRIER;
  EACH_ITEM if (LOCAL_X == 0) ADD_GLOBAL(out, shared[n * 16]);
}
