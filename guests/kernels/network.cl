#include "work_item.h"

// y = x * weights + biases, with one work-item for each element of y.
kernel void dense(global const float *x, global const float *weights, global const float *biases,
                  global float *y, uint rows, uint inputs, uint outputs, uint relu) {
  uint i = GLOBAL_ID(x), row = i / outputs, column = i % outputs;
  if (row >= rows) return;
  float sum = biases[column];
  for (uint k = 0; k < inputs; k++) sum += x[row * inputs + k] * weights[k * outputs + column];
  y[i] = relu && sum < 0 ? 0 : sum;
}

// Turns each row into probabilities, with one work-item for each row.
kernel void softmax(global float *values, uint rows, uint width) {
  if (GLOBAL_ID(x) >= rows) return;
  global float *row = values + GLOBAL_ID(x) * width;
  float greatest = row[0], sum = 0;
  for (uint k = 1; k < width; k++) greatest = __builtin_fmaxf(greatest, row[k]);
  for (uint k = 0; k < width; k++) sum += row[k] = __builtin_expf(row[k] - greatest);
  for (uint k = 0; k < width; k++) row[k] /= sum;
}
