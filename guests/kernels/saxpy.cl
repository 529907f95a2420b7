#include "work_item.h"

// y = a * x + y, over n elements.
kernel void saxpy(float a, global const float *x, global float *y, uint n) {
  uint i = GLOBAL_ID(x);
  if (i < n) y[i] = a * x[i] + y[i];
}
