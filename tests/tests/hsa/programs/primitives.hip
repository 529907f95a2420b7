// rocPRIM's device-wide algorithms, against the C++ standard library. Prints each that agrees.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <random>
#include <rocprim/device/device_radix_sort.hpp>
#include <rocprim/device/device_reduce.hpp>
#include <rocprim/device/device_scan.hpp>
#include <vector>

#define OK(call) do { hipError_t e = call; \
    if (e) fprintf(stderr, "line %d: %s\n", __LINE__, hipGetErrorName(e)), exit(1); } while (0)

constexpr size_t N = 100003;
using Numbers = std::vector<unsigned>;

template <class Algorithm>
static void check(const char *name, const Numbers &input, const Numbers &expected, Algorithm algorithm) {
  unsigned *in, *out;
  void *room = nullptr;
  size_t bytes = 0;
  Numbers got(expected.size());
  OK(hipMalloc(&in, N * 4));
  OK(hipMalloc(&out, N * 4));
  OK(hipMemcpy(in, input.data(), N * 4, hipMemcpyHostToDevice));
  OK(algorithm(room, bytes, in, out));
  OK(hipMalloc(&room, bytes));
  OK(algorithm(room, bytes, in, out));
  OK(hipMemcpy(got.data(), out, got.size() * 4, hipMemcpyDeviceToHost));
  printf("%s%s\n", name, got == expected ? "" : " is wrong");
}

int main() {
  Numbers input(N), sums(N);
  std::generate(input.begin(), input.end(), std::mt19937(1));
  std::partial_sum(input.begin(), input.end(), sums.begin());
  Numbers sorted = input;
  std::sort(sorted.begin(), sorted.end());

  check("reduce", input, {sums.back()}, [](void *room, size_t &bytes, unsigned *in, unsigned *out) {
    return rocprim::reduce(room, bytes, in, out, N);
  });
  check("scan", input, sums, [](void *room, size_t &bytes, unsigned *in, unsigned *out) {
    return rocprim::inclusive_scan(room, bytes, in, out, N);
  });
  check("sort", input, sorted, [](void *room, size_t &bytes, unsigned *in, unsigned *out) {
    return rocprim::radix_sort_keys(room, bytes, in, out, N);
  });
}
