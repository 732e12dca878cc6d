#include "checks/Check.h"

namespace cuperf {
namespace {

void run(const KernelModel &kernel, CheckContext &context) {
  const std::optional<size_t> axis = kernel.ignoredThreadAxis();
  if (!axis || kernel.launch.block[*axis] < context.option("MinThreads"))
    return;
  // An update in place shows the harm best: its result depends on timing.
  const Access *store = nullptr;
  for (const Access &access : kernel.accesses)
    if (access.space == Space::Global && access.kind == AccessKind::Store &&
        (!store || std::pair(access.updatesInPlace, access.executions) >
                       std::pair(store->updatesInPlace, store->executions)))
      store = &access;
  if (!store)
    return;
  const int64_t copies = kernel.launch.block[*axis];
  const char name = "xyz"[*axis];
  context.report(
      store->where,
      concat(copies, " threads race on each `", store->text, "`: the block is ", copies,
             " threads along ", name, ", but the kernel never reads threadIdx.", name),
      kernel.work * static_cast<double>(copies - 1),
      {concat(store->updatesInPlace ? "they update it in place, so the result depends on timing"
                                    : "they all do the same work",
              "; make the block's ", name, " size 1, or use the index")});
}

const Registered<Check> check{{
    "cuda-redundant-threads",
    "The block has a dimension that the kernel ignores, so that threads race on one address.",
    R"(A kernel that never reads `threadIdx.y` but is launched with blocks of 32x8 does all its work eight
times. If it updates memory in place, the result also depends on timing.

It stays silent where the block shape is not known, where the kernel's only writes are atomic, and where
it calls code that the model cannot see into.)",
    R"(__global__ void increment(float *x) { x[blockIdx.x * blockDim.x + threadIdx.x] += 1.0f; }

void run(float *x) { increment<<<64, dim3(32, 8)>>>(x); })",
    {{"MinThreads", 2, "Report from this many threads along the ignored dimension."}},
    run,
}};

} // namespace
} // namespace cuperf
