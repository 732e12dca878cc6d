#include "checks/Check.h"

namespace cuperf {
namespace {

/// With its two conversions; data-centre GPUs pay less, and consumer ones more.
constexpr double kSlotsPerDoubleOperation = 4;

void run(const KernelModel &kernel, CheckContext &context) {
  for (const DoublePromotion &promotion : kernel.doublePromotions) {
    if (promotion.operations < context.option("MinOperations"))
      continue;
    Finding &finding = context.report(
        promotion.where,
        concat("`", promotion.cause, "` is a double, so ",
               counted(promotion.operations, "operation"), " on floats ",
               promotion.operations == 1 ? "runs" : "run", " in double precision"),
        kSlotsPerDoubleOperation * promotion.operations * promotion.executions,
        {"use a float literal or the function's float form; the result may change in its last bit",
         "float-literals", "approximate"});
    context.removes(promotion.tally);
    finding.certainty = Certainty::Exact;
    finding.notes.erase(finding.notes.begin());
  }
}

const Registered<Check> check{{
    "cuda-double-promotion",
    "A double literal or function makes float code compute in double precision.",
    R"(Double precision runs at half the float rate on data-centre GPUs and at a sixty-fourth on most others.
The check reports expressions that end in a float, or compare one, and that are
widened only by a literal or a library function, as in `sum += hit ? x : 0.0`.

It stays silent where the compiler computes no double: on constants that are merely converted, and on
one operation with a literal that a float holds exactly, such as `x * 0.5`. It also stays silent where
doubles are meant: with a double variable, an explicit cast, or a result that stays a double.)",
    R"(__global__ void damp(float *x) { x[threadIdx.x] = x[threadIdx.x] * 0.9 + 0.1; })",
    {{"MinOperations", 1, "Report from this many double operations in one expression."},
     minSaving()},
    run,
}};

} // namespace
} // namespace cuperf
