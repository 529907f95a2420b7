/* An OpenMP reduction over teams. Prints whether it ran on a device, and the sum. */
#include <omp.h>
#include <stdio.h>

enum { N = 100000 };
static int values[N];

int main(void) {
  long sum = 0;
  int on_device = 0;
  for (int k = 0; k < N; k++) values[k] = k;
#pragma omp target teams distribute parallel for reduction(+ : sum) map(to : values) map(tofrom : on_device)
  for (int k = 0; k < N; k++) {
    sum += 3L * values[k];
    if (k == 0) on_device = !omp_is_initial_device();
  }
  printf("%d %ld\n", on_device, sum);
}
