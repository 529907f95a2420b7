#include "work_item.h"

// Unfused arithmetic rounds the same everywhere, so a CPU can check every bit of the result.
#pragma OPENCL FP_CONTRACT OFF

// For each pixel, the steps until z -> z^2 + c leaves a circle of radius 16 (or `limit`), and
// |z|^2 at that step.
kernel void mandelbrot(global uint *steps, global float *norms, uint width, uint height,
                       float left, float top, float pitch, uint limit) {
  uint column = GLOBAL_ID(x), row = GLOBAL_ID(y);
  if (column >= width || row >= height) return;

  float cx = left + pitch * column, cy = top - pitch * row;
  float x = 0, y = 0, xx = 0, yy = 0;
  uint step = 0;
  for (; step < limit && xx + yy <= 256; step++) {
    y = 2 * x * y + cy;
    x = xx - yy + cx;
    xx = x * x;
    yy = y * y;
  }
  steps[row * width + column] = step;
  norms[row * width + column] = xx + yy;
}
