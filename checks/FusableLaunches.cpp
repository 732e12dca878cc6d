#include "checks/Check.h"

namespace cuperf {
namespace {

void report(const KernelModel &kernel, const Producer &producer, CheckContext &context) {
  Tally reading;
  for (const Access &access : kernel.accesses)
    if (access.kind == AccessKind::Load && access.array == producer.buffer)
      reading.add(access.tally);
  Finding &finding = context.report(
      producer.nextSite,
      concat("`", kernel.name, "` reads `", producer.buffer, "` back from memory straight after `",
             producer.kernel, "` has written it"),
      slotsOf(reading, kernel),
      {"make them one kernel, so that each value stays in a register", "fuse-launches"});
  finding.notes.front() = {producer.site, concat("`", producer.kernel, "` is launched here")};
  finding.isAboutKernel = true;
  context.shortens([reading](const BlockWork &work) {
    // The other launch takes at least as long as its write, which may still be needed.
    const double own = work.milliseconds();
    const double write = readingMilliseconds({.read = reading[Tally::DramBytes]}, *work.gpu);
    return std::pair(own + write, std::max(own, write));
  });
}

void run(const KernelModel &kernel, CheckContext &context) {
  for (const Producer &producer : kernel.host.producers)
    report(kernel, producer, context);
}

const Registered<Check> check{{
    "cuda-fusable-launches",
    "A launch reads back what the one before it has just written.",
    R"(Where one of two consecutive kernels is elementwise, its work can be done where the value is made or used. That saves a
launch and a trip through memory.

It stays silent where a branch, or other work on the buffer, stands between the two, where the addresses depend on data, and where a
thread of the fused kernel would overwrite what its neighbours have yet to read.)",
    R"(__global__ void square(const float *x, float *t) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  t[i] = x[i] * x[i];
}

__global__ void shift(const float *t, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = t[i] + 1;
}

void run(const float *x, float *t, float *y, int blocks) {
  square<<<blocks, 256>>>(x, t);
  shift<<<blocks, 256>>>(t, y);
})",
    {minSaving()},
    run,
}};

} // namespace
} // namespace cuperf
