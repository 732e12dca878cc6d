#include "checks/Check.h"

namespace cuperf {
namespace {

/// ptxas often keeps an array this small in registers, and tests the index against each element.
constexpr int64_t kLargestSelectedBytes = 32;

void run(const KernelModel &kernel, CheckContext &context) {
  if (kernel.resources && kernel.resources->stackBytes == 0)
    return;
  // One finding an array, at the run-time index that runs most often.
  std::map<Location, AccessGroup> arrays;
  for (const Access &access : kernel.accesses)
    if (access.space == Space::Local)
      arrays[access.declaration].push_back(&access);
  for (const auto &[declaration, accesses] : arrays) {
    const Access *access = std::ranges::max(accesses, {}, &Access::executions);
    double executions = 0;
    for (const Access *each : accesses)
      executions += each->executions;
    if (executions < context.option("MinAccesses"))
      continue;
    const bool isSmall = access->arrayBytes <= kLargestSelectedBytes;
    Finding &finding = context.report(
        access->where,
        concat("`", access->text, "` is indexed at run time, so ",
               access->isInParameter
                   ? concat("each thread copies the ", access->arrayBytes, " bytes of `",
                            access->array, "` to local memory")
                   : concat("`", access->array, "` lives in local memory instead of registers"),
               isSmall ? ", or takes a chain of selects" : ""),
        4 * executions,
        {access->isInParameter
             ? "declare the parameter `const __grid_constant__`, or index it in a loop of fixed "
               "length that can be unrolled"
             : "index it with constants, as in a loop of fixed length that can be "
               "unrolled, or move it to shared memory"});
    finding.certainty = isSmall ? Certainty::Assumed : Certainty::Exact;
    finding.notes.front() = {declaration, concat("`", access->array, "` is declared here")};
    context.removes(tallyOf(accesses));
  }
}

const Registered<Check> check{{
    "cuda-local-memory",
    "A thread's array is indexed at run time, which takes it out of the registers.",
    R"(Registers cannot be indexed, so an array stays in them only if the compiler knows every index. Otherwise
it goes to local memory, which is global memory behind the cache. Each array is reported once. A struct that a kernel takes by value
is copied there, by every thread, if a loop of run-time length walks an array in it.

It stays silent on indexes that are constant after unrolling loops of fixed length, on constant
tables, and where ptxas was run and reports no stack frame.)",
    R"(__global__ void tally(const int *keys, int *out, int n) {
  int counts[16] = {};
  for (int i = threadIdx.x; i < n; i += blockDim.x)
    ++counts[keys[i] & 15];
  out[threadIdx.x] = counts[0];
})",
    {{"MinAccesses", 0, "Report from this many run-time-indexed accesses a thread."}, minSaving()},
    run,
}};

} // namespace
} // namespace cuperf
