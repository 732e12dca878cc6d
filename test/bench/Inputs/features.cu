// One program with many habits. Usage: features CASE [VARIANT]; variant 0 is the baseline.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <cuda_pipeline.h>
#include <string>
#include <unistd.h>
#include <vector>

constexpr int kCount = 1000;
int variant = 0;

std::vector<float> ramp(int count, float first = 1, float step = 0.37f) {
  std::vector<float> values(count);
  for (int i = 0; i < count; ++i)
    values[i] = first + step * i;
  return values;
}
template <class T> T *fresh(size_t count) {
  T *device = nullptr;
  cudaMalloc(&device, count * sizeof(T));
  return device;
}
template <class T> T *upload(const std::vector<T> &values) {
  T *device = fresh<T>(values.size());
  cudaMemcpy(device, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
  return device;
}
template <class T> void fetch(const T *device, size_t count) {
  std::vector<T> values(count);
  cudaMemcpy(values.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost);
}
__device__ int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void scale(const float *in, float *out, int n, float by) {
  if (thread() < n)
    out[thread()] = by * in[thread()];
}
__global__ void scaleMagnitude(const float *in, float *out, int n, float by) {
  if (thread() < n)
    out[thread()] = by * fabsf(in[thread()]);
}
__global__ void addScaled(const float *in, float *out, int n, float by) {
  if (thread() < n)
    out[thread()] += by * in[thread()];
}
__global__ void poke(float *out, int at, float value) { out[at] = value; }
__global__ void spin(volatile int *flag) {
  while (*flag == 0) {
  }
}

void plain() {
  if (variant == 2)
    fresh<float>(kCount);
  float *in = upload(ramp(kCount));
  float *out = fresh<float>(kCount);
  float *hidden = fresh<float>(7);
  poke<<<1, 1>>>(hidden, 2, variant == 7 ? 5 : 4);
  if (variant == 1) {
    scale<<<16, 64>>>(in, out, kCount, 2);
  } else if (variant == 2) {
    scale<<<4, 128>>>(in, out, 500, 2);
    scale<<<4, 128>>>(in + 500, out + 500, 500, 2);
  } else if (variant == 3) {
    scale<<<3, 256>>>(in, out, kCount, 2);
  } else if (variant == 4) {
    scaleMagnitude<<<4, 256>>>(in, out, kCount, 2);
  } else if (variant == 5) {
    addScaled<<<4, 256>>>(in, out, kCount, 2);
  } else {
    scale<<<4, 256>>>(in, out, kCount, variant == 11 ? 2.002f : 2);
  }
  if (variant == 6)
    poke<<<1, 1>>>(out, 17, NAN);
  if (variant == 8)
    poke<<<1, 1>>>(out, kCount + 1, 1);
  if (variant == 9)
    poke<<<1, 1>>>(nullptr, 0, 1);
  if (variant == 10)
    spin<<<1, 1>>>(fresh<int>(1));
  fetch(out, kCount);
  cudaFree(in);
  cudaFree(out);
  std::printf("took %d ms\n", getpid());
}

struct View {
  float *data;
  int count;
};
struct Job {
  int scale;
  View *views;
};
__global__ void throughPointers(Job job, float **result) {
  const View view = job.views[blockIdx.x];
  for (int i = threadIdx.x; i < view.count; i += blockDim.x)
    view.data[i] *= job.scale;
  *result = job.views[1].data + 3;
}
void pointers() {
  const std::vector<View> views{{upload(ramp(100)), 100}, {upload(ramp(200)), 200 - variant}};
  float **result = fresh<float *>(1);
  throughPointers<<<2, 32>>>({3, upload(views)}, result);
  fetch(views[1].data, 200);
  fetch(result, 1);
}

__constant__ float weights[4];
__device__ int launches = 5;
static __device__ float total[32];
__global__ void weigh(const float *in, float *out, int step) {
  extern __shared__ float tile[];
  tile[threadIdx.x] = in[thread()] * weights[threadIdx.x % 4];
  __syncthreads();
  out[thread()] = tile[blockDim.x - 1 - threadIdx.x] + launches;
  if (thread() < 32)
    total[thread()] += step;
}
void variables() {
  cudaMemcpyToSymbol(weights, ramp(4).data(), sizeof weights);
  float *in = upload(ramp(256));
  float *out = fresh<float>(256);
  cudaFuncSetAttribute(weigh, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000);
  weigh<<<2, 128, 60000>>>(in, out, 1);
  weigh<<<2, 128, 512>>>(out, in, 1 + variant);
  fetch(in, 256);
}

void streams() {
  float *in = upload(ramp(kCount));
  float *middle = fresh<float>(kCount);
  float *out = fresh<float>(kCount);
  float *host = nullptr;
  cudaMallocHost(&host, kCount * sizeof(float));
  cudaStream_t main, side;
  cudaEvent_t ready;
  cudaStreamCreate(&main);
  cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
  cudaEventCreate(&ready);
  cudaDeviceSynchronize(); // The upload may still be under way.
  scale<<<4, 256, 0, variant ? side : main>>>(in, middle, kCount, 2);
  cudaEventRecord(ready, side);
  if (variant == 1)
    cudaStreamWaitEvent(main, ready);
  usleep(20000); // Long enough for the missing wait of variant 2 to go unnoticed.
  scale<<<4, 256, 0, main>>>(middle, out, kCount, 3);
  cudaMemcpyAsync(host, out, kCount * sizeof(float), cudaMemcpyDeviceToHost, main);
  cudaStreamSynchronize(main);
}

/// The baseline waits for the first stream. Each variant does something else in that place.
void waits() {
  float *in = upload(ramp(kCount));
  float *middle = fresh<float>(kCount), *out = fresh<float>(kCount), *other = fresh<float>(8);
  float *pooled = nullptr;
  cudaStream_t first, second;
  cudaEvent_t ready;
  cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
  cudaEventCreate(&ready);
  cudaMallocAsync(&pooled, 256, first);
  cudaMemset(other, 0, 32);
  cudaDeviceSynchronize();
  scale<<<4, 256, 0, first>>>(in, middle, kCount, 2);
  cudaEventRecord(ready, first);
  usleep(20000);
  if (variant == 0 || variant == 8 || variant == 9)
    cudaStreamSynchronize(first);
  if (variant == 1)
    cudaFreeAsync(pooled, first);
  if (variant == 2)
    cudaLaunchHostFunc(first, [](void *) {}, nullptr);
  if (variant == 3)
    cudaMemsetAsync(other, 0, 32, first);
  if (variant == 4)
    cudaStreamQuery(first);
  if (variant == 5)
    cudaFree(pooled);
  while (variant == 7 && cudaEventQuery(ready) == cudaErrorNotReady) {
  }
  scale<<<4, 256, 0, second>>>(middle, out, kCount, 3);
  if (variant == 8 || variant == 9)
    cudaFreeAsync(middle, variant == 8 ? second : first);
  cudaStreamSynchronize(first);
  cudaStreamSynchronize(second);
  fetch(out, kCount);
}

/// The host's part in copies of page-locked memory, and in managed memory.
void hostWaits() {
  float *staged, *result, *shared, *device = fresh<float>(kCount);
  cudaMallocHost(&staged, kCount * sizeof(float));
  cudaMallocHost(&result, kCount * sizeof(float));
  std::memcpy(staged, ramp(kCount).data(), kCount * sizeof(float));
  cudaMemcpyAsync(device, staged, kCount * sizeof(float), cudaMemcpyHostToDevice);
  if (variant != 1)
    cudaStreamSynchronize(nullptr);
  usleep(20000);
  staged[5] = 0;
  scale<<<4, 256>>>(device, device, kCount, 2);
  cudaMemcpyAsync(result, device, kCount * sizeof(float), cudaMemcpyDeviceToHost);
  if (variant != 2)
    cudaStreamSynchronize(nullptr);
  std::printf("copied %g\n", result[5]);
  cudaDeviceSynchronize();
  cudaMallocManaged(&shared, kCount * sizeof(float));
  scale<<<4, 256>>>(device, shared, kCount, 2);
  if (variant != 3)
    cudaDeviceSynchronize();
  std::printf("shared %g\n", shared[5]);
  cudaFree(shared);
}

__global__ void follow(const float *weights, const float *in, float *out) {
  const float weight = weights[thread()];
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
  out[thread()] = weight * in[thread()];
}
void dependent() {
  float *in = upload(ramp(256)), *middle = fresh<float>(256), *out = fresh<float>(256);
  scale<<<1, 256>>>(in, middle, 256, 2);
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = variant != 0;
  const cudaLaunchConfig_t config{1, 256, 0, nullptr, &early, 1};
  cudaLaunchKernelEx(&config, follow, variant == 2 ? middle : in, variant == 2 ? in : middle, out);
  fetch(out, 256);
}

/// Prints times with no word to tell them by, an answer among such words, and writes two files.
void answers() {
  const auto start = std::chrono::steady_clock::now();
  std::vector<float> host(kCount);
  float *out = fresh<float>(kCount);
  scale<<<4, 256>>>(upload(ramp(kCount)), out, kCount, variant == 6 ? 2.0000002f : 2);
  cudaMemcpy(host.data(), out, kCount * sizeof(float), cudaMemcpyDeviceToHost);
  double sum = 0, error = 0;
  for (int i = 0; i < kCount - (variant == 2); ++i) {
    sum += host[i];
    error += std::abs(host[i] - 2 * (1 + 0.37f * i));
  }
  if (variant == 1)
    usleep(100000);
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  std::printf("%.1f | %f\nsecond moment per sec %f, error %g\n", took.count(), 1 / took.count(), sum, error);
  std::printf("simulated time: %d ms\n", variant == 7 ? 12 : 25);
  if (variant == 5)
    std::puts("something went wrong");
  std::FILE *text = std::fopen("answer.txt", "a"), *binary = std::fopen("answer.bin", "wb");
  std::fprintf(text, "%f %g\n", took.count(), host[variant == 3]);
  std::fwrite(&host[variant == 4], sizeof(float), 10, binary);
}

void overwritten() {
  float *out = fresh<float>(kCount);
  scale<<<4, 256>>>(upload(ramp(kCount)), out, kCount, 2 + variant);
  cudaMemset(out, 1, kCount * sizeof(float));
  fetch(out, kCount);
}

void twoPhases() {
  for (int phase = 0; phase < 2; ++phase) {
    float *out = fresh<float>(1);
    poke<<<1, 1>>>(out, 0, 1 + phase * variant);
    fetch(out, 1);
    cudaFree(out);
  }
  sleep(600);
}

__global__ void rowSums(const float *in, float *out, int width, int variant) {
  float sums[2] = {};
  for (int i = 0; i < width - (variant == 2); ++i)
    sums[variant ? i % 2 : 0] += in[thread() * width + i] * 0.3f;
  out[thread()] = sums[0] + sums[1];
}
void sums() {
  // Each row cancels to nearly nothing, and ends in zero.
  std::vector<float> rows;
  for (int row = 0; row < 32; ++row)
    for (int i = 0; i < 257; ++i)
      rows.push_back(i == 256 ? 0 : (i < 128 ? 1000.1f : -1000.1f) * (1 + (i + row) % 128));
  float *out = fresh<float>(32);
  rowSums<<<1, 32>>>(upload(rows), out, 257, variant);
  fetch(out, 32);
}

__global__ void count(unsigned *out, unsigned value) { *out = value; }
void integers() {
  unsigned *out = fresh<unsigned>(1);
  count<<<1, 1>>>(out, 0x3F800000 + variant);
  fetch(out, 1);
}

void seeded() {
  float *out = fresh<float>(kCount);
  scale<<<4, 256>>>(upload(ramp(kCount, std::time(nullptr) % 1000 + getpid())), out, kCount - variant, 2);
  fetch(out, kCount);
}
void seededArgument() {
  float *out = fresh<float>(kCount);
  scale<<<4, 256>>>(upload(ramp(kCount)), out, kCount, getpid());
  fetch(out, kCount);
}

__global__ void everyWarp(const float *in, float *out, int n) {
  out[threadIdx.x] = 0;
  for (int i = 0; i < n; ++i)
    out[threadIdx.x] += in[i];
}
void racy() {
  float *out = fresh<float>(32);
  everyWarp<<<1, dim3(32, 8)>>>(upload(ramp(64)), out, 64);
  fetch(out, 32);
}

void managed() {
  float *in, *out;
  cudaMallocManaged(&in, kCount * sizeof(float));
  cudaMallocHost(&out, kCount * sizeof(float));
  std::memcpy(in, ramp(kCount).data(), kCount * sizeof(float));
  std::memset(out, 0, kCount * sizeof(float));
  for (int round = 0; round < 2; ++round) {
    scale<<<4, 256>>>(in, out, kCount - (variant && round == 0), 2);
    cudaDeviceSynchronize();
    in[5] = out[7];
  }
  cudaFree(in);
}

void pitched() {
  float *image = nullptr;
  size_t pitch = 0;
  std::vector<float> host = ramp(30 * 20);
  cudaMallocPitch(&image, &pitch, 30 * sizeof(float), 20);
  cudaMemcpy2D(image, pitch, host.data(), 120, 120, 20, cudaMemcpyHostToDevice);
  cudaMemset2D(image, pitch, 0, 8, 3);
  poke<<<1, 1>>>(image, pitch / 4 * 19 + 3, variant);
  cudaMemcpy2D(host.data(), 120, image, pitch, 120, 20, cudaMemcpyDeviceToHost);
}

__global__ void say(int number) { printf("number %d\n", number); }
void printing() {
  say<<<1, 2>>>(variant);
  cudaDeviceSynchronize();
}

void nothingButNan() {
  float *out = fresh<float>(kCount);
  scale<<<4, 256>>>(upload(ramp(kCount)), out, kCount, NAN);
  fetch(out, kCount);
}

void partlyNan() {
  float *in = upload(ramp(kCount)), *lost = fresh<float>(8);
  scale<<<4, 256>>>(in, in, kCount, 2);
  scale<<<1, 8>>>(in, lost, 8, NAN);
  fetch(in, kCount);
  fetch(lost, 8);
}

/// Only a late block 0 loses what the others have added.
template <bool kResets> __global__ void tally(const float *in, unsigned *total) {
  if (kResets && thread() == 0)
    atomicExch(total, 0);
  __syncthreads();
  if (in[thread()] > 0)
    atomicAdd(total, 1);
}
void counters() {
  unsigned *total = fresh<unsigned>(1);
  const float *in = upload(ramp(256));
  for (int turn = 0; turn < 2; ++turn) {
    if (variant != 1)
      cudaMemset(total, 0, sizeof *total);
    (variant == 1 ? tally<true> : tally<false>)<<<variant == 2 ? 8 : 4, variant == 2 ? 32 : 64>>>(
        in, total);
  }
  fetch(total, 1);
}

/// Variants 1 and 2 load a row ahead, and 3 and 4 copy it asynchronously. Variant 2 reads too
/// far only on other data, as the CPU backend would end the program's own run.
template <int kVariant> __global__ void columns(const float *in, float *out, int rows) {
  __shared__ float tiles[2][32];
  const int own = threadIdx.x;
  float sum = 0, next = in[own];
  if (kVariant >= 3) {
    __pipeline_memcpy_async(&tiles[0][own], in + own, 4);
    __pipeline_commit();
  }
#pragma unroll 1
  for (int row = 0; row < rows; ++row) {
    float value = kVariant == 0 ? in[32 * row + own] : next;
    if ((kVariant == 1 || kVariant == 2) && (row + 1 < rows || (kVariant == 2 && value != 1)))
      next = static_cast<const volatile float *>(in)[32 * (row + 1) + own];
    if (kVariant >= 3) {
      if (row + 1 < rows)
        __pipeline_memcpy_async(&tiles[~row & 1][own], in + 32 * (row + 1) + own, 4);
      if (row + 1 < rows || kVariant == 3)
        __pipeline_commit();
      __pipeline_wait_prior(1);
      value = tiles[row & 1][own];
    }
    sum += value;
  }
  out[own] = sum;
}
void prefetches() {
  void (*const kernels[])(const float *, float *, int) = {columns<0>, columns<1>, columns<2>,
                                                          columns<3>, columns<4>};
  float *out = fresh<float>(32);
  kernels[variant]<<<1, 32>>>(upload(ramp(5 * 32, 1, 0)), out, 5);
  fetch(out, 32);
}

/// The host reads what kernels in two streams write, and a copy names its direction.
void sharing() {
  float *in = upload(ramp(256)), *copy = fresh<float>(256), *managed, *mapped;
  cudaMallocManaged(&managed, 512 * sizeof(float));
  cudaHostAlloc(&mapped, 256 * sizeof(float), cudaHostAllocMapped);
  std::memset(mapped, 0, 256 * sizeof(float));
  cudaStream_t first, second;
  cudaEvent_t done;
  cudaStreamCreate(&first), cudaStreamCreate(&second), cudaEventCreate(&done);
  cudaMemcpy(copy, in, 256 * sizeof(float),
             variant == 4   ? cudaMemcpyHostToDevice
             : variant == 1 ? cudaMemcpyDefault
                            : cudaMemcpyDeviceToDevice);
  scale<<<1, 256, 0, second>>>(copy, managed + 256, 256, 3);
  scale<<<1, 256, 0, first>>>(copy, managed, 256, 2);
  if (variant == 1)
    cudaStreamSynchronize(second);
  variant == 1 || variant == 2 ? cudaStreamSynchronize(first) : cudaDeviceSynchronize();
  std::printf("managed %g and %g\n", managed[0], managed[256]);
  cudaFree(managed);
  if (variant == 3)
    cudaEventRecord(done, first);
  scale<<<1, 256, 0, first>>>(copy, mapped, 256, 4);
  if (variant != 3)
    cudaEventRecord(done, first);
  usleep(20000);
  cudaEventSynchronize(done);
  std::printf("mapped %g\n", mapped[0]);
}

/// Variant 0 appends one by one, 6 a block's elements together, and the others those backwards.
/// Variant 2 leaves a gap, and 3 has a wrong element.
template <int kVariant> __global__ void keep(const int *in, int *list, int *count, int *where) {
  __shared__ int total, base;
  const int value = in[thread()];
  if (kVariant == 0 || kVariant == 4) {
    if (value % 3 == 0) {
      const int place = atomicAdd(count, 1);
      list[place] = value;
      if (kVariant == 4)
        where[place] = thread();
    }
    return;
  }
  if (threadIdx.x == 0)
    total = 0;
  __syncthreads();
  const int rank = value % 3 == 0 ? atomicAdd(&total, 1) : -1;
  __syncthreads();
  if (threadIdx.x == 0)
    base = atomicAdd(count, total);
  __syncthreads();
  if (rank >= 0 && kVariant == 6)
    list[base + rank] = value;
  else if (rank >= 0)
    list[base + total - 1 - rank + (kVariant == 2)] = value + (kVariant == 3 && value == 30);
  if (rank >= 0 && kVariant == 5)
    where[base + rank] = thread();
}
/// With `paired`, a second array takes the same index, and variant 1 gets the pairs wrong.
template <bool kPaired> void lists() {
  std::vector<int> values(256);
  for (int i = 0; i < 256; ++i)
    values[i] = 1 + i * 37 % 256;
  int *list = fresh<int>(200), *count = fresh<int>(1), *where = fresh<int>(100);
  cudaMemset(list, 0, 200 * sizeof(int));
  cudaMemset(count, 0, sizeof(int));
  void (*const kernels[])(const int *, int *, int *, int *) = {keep<0>, keep<1>, keep<2>,
                                                               keep<3>, keep<4>, keep<5>};
  const int *in = upload(values);
  kernels[4 * kPaired + variant]<<<4, 64>>>(in, list, count, where);
  (variant ? keep<0> : keep<6>)<<<2, 64>>>(in, list, count, where);
  fetch(count, 1);
  fetch(list, 200);
}

/// A benchmark of two kernels with one buffer for their results, which it never fetches.
template <int kVariant> __global__ void contender(const float *in, float *out, int n, float by) {
  if (thread() < n - (kVariant == 2))
    out[thread()] = kVariant == 3 ? 2 * in[thread()] : by * in[thread()];
}
void unread() {
  float *in = upload(ramp(kCount)), *out = fresh<float>(kCount);
  void (*const kernels[])(const float *, float *, int, float) = {contender<0>, contender<1>,
                                                                 contender<2>, contender<3>};
  scale<<<4, 256>>>(in, out, kCount, 3);
  for (const float by : {3, 2})
    kernels[variant]<<<4, 256>>>(in, out, kCount, by);
  scale<<<4, 256>>>(in, out, kCount, 2);
}

/// One kernel races between two others. Variants 2 and 3 spoil its input and what follows it.
void partlyRacy() {
  float *in = upload(ramp(64)), *middle = fresh<float>(64), *out = fresh<float>(32);
  (variant == 0 ? scale : variant == 2 ? contender<2> : contender<1>)<<<1, 64>>>(in, middle, 64, 2);
  everyWarp<<<1, dim3(32, variant == 4 ? 4 : 8)>>>(middle, out, 64);
  cudaMemset(middle, 0, 64 * sizeof(float));
  scale<<<1, 32>>>(out, out, 32, variant == 3 ? 4 : 3);
  fetch(out, 32);
}

/// More results than a limit of 1 MiB holds. Variant 2 misses an element, and 3 rounds otherwise.
void large() {
  constexpr int kMany = 50000;
  float *in = upload(ramp(kMany)), *out = fresh<float>(kMany);
  for (int round = 0; round < 6; ++round) {
    const bool isLast = round == 5;
    (variant == 0 ? scale : variant == 2 && isLast ? contender<2> : contender<1>)<<<196, 256>>>(
        in, out, kMany, (2 + round) * (variant == 3 && isLast ? 1.0000002f : 1));
    fetch(out, kMany);
  }
}

/// Repeats a launch that changes nothing after its first turn, and one that does each time.
void repeated() {
  float *in = upload(ramp(kCount)), *out = fresh<float>(kCount);
  for (int turn = 0; turn < 30; ++turn)
    (variant == 0 ? scale : contender<1>)<<<4, 256>>>(in, out, kCount, 2);
  for (int turn = 0; turn < 12 - (variant == 2); ++turn)
    addScaled<<<4, 256>>>(in, out, kCount, 1);
}

void graph() {
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t instance;
  float *out = fresh<float>(1);
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  poke<<<1, 1, 0, stream>>>(out, 0, variant);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&instance, graph);
  cudaGraphLaunch(instance, stream);
  fetch(out, 1);
}

int main(int argc, char **argv) {
  const std::pair<std::string, void (*)()> cases[] = {
      {"plain", plain},       {"pointers", pointers}, {"variables", variables},
      {"streams", streams},   {"sums", sums},         {"integers", integers},
      {"seeded", seeded},     {"racy", racy},         {"seeded-argument", seededArgument},
      {"managed", managed},   {"pitched", pitched},   {"printing", printing},
      {"nan", nothingButNan}, {"graph", graph},       {"partly-nan", partlyNan},
      {"waits", waits},       {"host-waits", hostWaits}, {"dependent", dependent},
      {"answers", answers},   {"overwritten", overwritten}, {"two-phases", twoPhases},
      {"counters", counters}, {"prefetches", prefetches}, {"sharing", sharing},
      {"lists", lists<false>}, {"paired-lists", lists<true>}, {"unread", unread},
      {"partly-racy", partlyRacy}, {"large", large}, {"repeated", repeated}};
  variant = argc > 2 ? std::atoi(argv[2]) : 0;
  for (const auto &[name, run] : cases)
    if (name == argv[1])
      run();
  return cudaDeviceSynchronize() != cudaSuccess;
}
