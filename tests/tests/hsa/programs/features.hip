// One check for each feature of HIP, against results computed on the CPU.
// Prints the name of each check that passed. An argument picks one, and "assert" fails a device assertion.
#include <hip/hip_runtime.h>

#include <atomic>
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <vector>

#define MUST(ok) ((ok) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #ok), exit(1)))
#define OK(call) do { hipError_t e = call; \
    if (e) fprintf(stderr, "line %d: %s\n", __LINE__, hipGetErrorName(e)), exit(1); } while (0)

constexpr int BLOCK = 256, N = 64 * BLOCK + 37, BLOCKS = (N + BLOCK - 1) / BLOCK;

__device__ int place() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void scale_add(int *data, int scale, int add, int n) {
  if (place() < n) data[place()] = data[place()] * scale + add;
}

__global__ void block_sums(const int *in, int *out, int n) {
  __shared__ int part[BLOCK];
  part[threadIdx.x] = place() < n ? in[place()] : 0;
  for (int step = BLOCK / 2; step; step /= 2) {
    __syncthreads();
    if (threadIdx.x < step) part[threadIdx.x] += part[threadIdx.x + step];
  }
  if (!threadIdx.x) out[blockIdx.x] = part[0];
}

__global__ void histogram(const int *in, unsigned *bins, float *total, int n) {
  if (place() < n) atomicAdd(&bins[in[place()] % 16], 1), atomicAdd(total, 0.5f);
}

__global__ void through_scratch(int *data, int n) {
  volatile int table[200];
  if (place() >= n) return;
  for (int k = 0; k < 200; k++) table[k] = 3 * k;
  data[place()] = table[data[place()] % 200];
}

__device__ int counter = 5;
__constant__ int step;
__global__ void count() { atomicAdd(&counter, step); }

__global__ void greet(int number) {
  if (threadIdx.x == 3) printf("thread %d says %s %.2f\n", (int)threadIdx.x, "hello", number / 4.0);
}

__global__ void insist(int number) { assert(number == 42); }

static std::vector<int> ramp(size_t n = N) {
  std::vector<int> values(n);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

template <class T> static T *upload(const std::vector<T> &values) {
  T *device;
  OK(hipMalloc(&device, values.size() * sizeof(T)));
  OK(hipMemcpy(device, values.data(), values.size() * sizeof(T), hipMemcpyHostToDevice));
  return device;
}

template <class T> static std::vector<T> take(T *device, size_t n) {
  std::vector<T> values(n);
  OK(hipMemcpy(values.data(), device, n * sizeof(T), hipMemcpyDeviceToHost));
  OK(hipFree(device));
  return values;
}

static void is_line(const int *values, int scale, int add, int n = N) {
  for (int k = 0; k < n; k++) MUST(values[k] == k * scale + add);
}

static void shared_memory() {
  int *in = upload(ramp()), *out = upload(std::vector<int>(BLOCKS));
  block_sums<<<BLOCKS, BLOCK>>>(in, out, N);
  std::vector<int> expected(BLOCKS);
  for (int k = 0; k < N; k++) expected[k / BLOCK] += k;
  MUST(take(out, BLOCKS) == expected);
  OK(hipFree(in));
}

static void atomics() {
  int *in = upload(ramp());
  unsigned *bins = upload(std::vector<unsigned>(16));
  float *total = upload(std::vector<float>(1));
  histogram<<<BLOCKS, BLOCK>>>(in, bins, total, N);
  std::vector<unsigned> expected(16);
  for (int k = 0; k < N; k++) expected[k % 16]++;
  MUST(take(bins, 16) == expected && take(total, 1)[0] == N * 0.5f);
  OK(hipFree(in));
}

static void scratch() {
  int *data = upload(ramp());
  through_scratch<<<BLOCKS, BLOCK>>>(data, N);
  std::vector<int> got = take(data, N);
  for (int k = 0; k < N; k++) MUST(got[k] == k % 200 * 3);
}

static void variables() {
  int value = 2;
  OK(hipMemcpyToSymbol(HIP_SYMBOL(step), &value, sizeof value));
  count<<<2, 50>>>();
  OK(hipMemcpyFromSymbol(&value, HIP_SYMBOL(counter), sizeof value));
  MUST(value == 205);
}

static void streams_and_events() {
  hipStream_t first, second;
  hipEvent_t start, middle, end;
  for (hipStream_t *stream : {&first, &second}) OK(hipStreamCreate(stream));
  for (hipEvent_t *event : {&start, &middle, &end}) OK(hipEventCreate(event));
  int *data = upload(ramp());
  std::atomic<int> called{0};
  OK(hipEventRecord(start, first));
  for (int k = 0; k < 20; k++) scale_add<<<BLOCKS, BLOCK, 0, first>>>(data, 1, 1, N);
  OK(hipEventRecord(middle, first));
  OK(hipStreamWaitEvent(second, middle, 0));
  scale_add<<<BLOCKS, BLOCK, 0, second>>>(data, 3, 0, N);
  auto note = [](hipStream_t, hipError_t, void *flag) { ++*(std::atomic<int> *)flag; };
  OK(hipStreamAddCallback(second, note, &called, 0));
  OK(hipEventRecord(end, second));
  OK(hipEventSynchronize(end));
  OK(hipStreamSynchronize(second));
  float part, whole;
  OK(hipEventElapsedTime(&part, start, middle));
  OK(hipEventElapsedTime(&whole, start, end));
  MUST(0 < part && part <= whole && whole < 60000 && called == 1);
  is_line(take(data, N).data(), 3, 60);
  for (hipStream_t stream : {first, second}) OK(hipStreamDestroy(stream));
}

static void memset_and_large_copies() {
  const int n = 3 << 20;
  int *data = upload(ramp(n)), *copy;
  OK(hipMalloc(&copy, n * sizeof(int)));
  OK(hipMemcpy(copy, data, n * sizeof(int), hipMemcpyDeviceToDevice));
  OK(hipMemset((char *)data + 3, 0xab, 1001));
  std::vector<int> expected = ramp(n);
  MUST(take(copy, n) == expected);
  memset((char *)expected.data() + 3, 0xab, 1001);
  MUST(take(data, n) == expected);
}

static void copies_2d() {
  const int wide = 100, high = 37, inner = 61;
  std::vector<int> source = ramp(wide * high), back(inner * high);
  int *device;
  size_t pitch;
  OK(hipMallocPitch((void **)&device, &pitch, inner * 4, high));
  OK(hipMemcpy2D(device, pitch, source.data() + 5, wide * 4, inner * 4, high, hipMemcpyHostToDevice));
  OK(hipMemcpy2D(back.data(), inner * 4, device, pitch, inner * 4, high, hipMemcpyDeviceToHost));
  for (int row = 0; row < high; row++) is_line(&back[row * inner], 1, row * wide + 5, inner);
  int *pinned;
  OK(hipHostMalloc(&pinned, wide * high * 4));
  OK(hipMemcpy2D(pinned, wide * 4, device, pitch, inner * 4, high, hipMemcpyDeviceToHost));
  for (int row = 0; row < high; row++) is_line(&pinned[row * wide], 1, row * wide + 5, inner);
  OK(hipHostFree(pinned));
  OK(hipFree(device));
}

static void managed_memory() {
  int *data;
  OK(hipMallocManaged(&data, N * sizeof(int)));
  std::iota(data, data + N, 0);
  scale_add<<<BLOCKS, BLOCK>>>(data, 2, 7, N);
  OK(hipDeviceSynchronize());
  is_line(data, 2, 7);
  OK(hipFree(data));
}

static void pinned_memory() {
  int *pinned, *device, *alias;
  OK(hipHostMalloc(&pinned, N * sizeof(int)));
  OK(hipMalloc(&device, N * sizeof(int)));
  std::iota(pinned, pinned + N, 0);
  OK(hipMemcpyAsync(device, pinned, N * sizeof(int), hipMemcpyHostToDevice, 0));
  scale_add<<<BLOCKS, BLOCK>>>(device, 5, 1, N);
  OK(hipMemcpyAsync(pinned, device, N * sizeof(int), hipMemcpyDeviceToHost, 0));
  scale_add<<<BLOCKS, BLOCK>>>(pinned, 1, 1, N);
  OK(hipDeviceSynchronize());
  is_line(pinned, 5, 2);
  OK(hipHostFree(pinned));
  OK(hipFree(device));

  std::vector<int> own = ramp();
  OK(hipHostRegister(own.data(), N * sizeof(int), 0));
  OK(hipHostGetDevicePointer((void **)&alias, own.data(), 0));
  scale_add<<<BLOCKS, BLOCK>>>(alias, 4, 4, N);
  OK(hipDeviceSynchronize());
  OK(hipHostUnregister(own.data()));
  is_line(own.data(), 4, 4);
}

static void graphs() {
  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t runnable;
  int *data = upload(ramp());
  OK(hipStreamCreate(&stream));
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  scale_add<<<BLOCKS, BLOCK, 0, stream>>>(data, 2, 0, N);
  scale_add<<<BLOCKS, BLOCK, 0, stream>>>(data, 1, 1, N);
  OK(hipStreamEndCapture(stream, &graph));
  OK(hipGraphInstantiate(&runnable, graph, nullptr, nullptr, 0));
  for (int k = 0; k < 3; k++) OK(hipGraphLaunch(runnable, stream));
  OK(hipStreamSynchronize(stream));
  is_line(take(data, N).data(), 8, 7);
  OK(hipGraphExecDestroy(runnable));
  OK(hipGraphDestroy(graph));
  OK(hipStreamDestroy(stream));
}

static void device_printf() {
  greet<<<1, 8>>>(10);
  insist<<<1, 1>>>(42);
  OK(hipDeviceSynchronize());
}

int main(int argc, char **argv) {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  if (argc > 1 && !strcmp(argv[1], "assert")) {
    insist<<<1, 1>>>(41);
    OK(hipDeviceSynchronize());
    return puts("went on"), 0;
  }
#define CHECK(name) (argc > 1 && strcmp(argv[1], #name) ? 0 : (name(), puts(#name)))
  CHECK(shared_memory), CHECK(atomics), CHECK(scratch), CHECK(variables), CHECK(streams_and_events);
  CHECK(memset_and_large_copies), CHECK(copies_2d), CHECK(managed_memory), CHECK(pinned_memory);
  CHECK(graphs), CHECK(device_printf);
}
