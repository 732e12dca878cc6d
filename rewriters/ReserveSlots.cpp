#include "IR/Build.h"
#include "IR/Query.h"
#include "Transform/Counters.h"
#include "Transform/Dependence.h"
#include "Transform/Operands.h"
#include "rewriters/Copy/Candidates.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf::ir {
namespace {

constexpr int kThreads = 256;

void reserveSlots(Specialisation &copy) {
  Nest nest(copy.launch, withPlainCounters(copy.body),
            {.liftsStrideLoops = false, .splitsFlatAxis = false});
  const MemoryAccess &counter = findCounter(nest);
  const Var takes = newVariable("takes", boolType());
  const Ref probe = codeThatReaches(nest, counter, assign(takes, boolean(true)));
  requireIndependence(nest);
  separateBuffers(nest, readsComeFirst(nest) ? Separation::Expected : Separation::Needed);
  const Type type = withConst(counter.type, false);
  const Ref amount = convert(counter.node->operand(1), type);
  const int count = copy.context.parameter("items").value_or(8);

  Code code, first;
  const Ref threads = code.constant("kThreads", kThreads);
  const Ref items = code.constant("kItems", count);
  code.addAll(scope(nest.preamble));
  code.addAll(Nest::at(nest.othersThan({0}), nullptr));
  const Ref start = code.let("first", nest.firstOf(0, 0, threads * items) + threadIndex());
  const Ref lane = code.let("lane", threadIndex() % kWarpSize);
  const Ref warp = code.let("warp", threadIndex() / kWarpSize);
  const Ref ranks = code.variable("ranks", arrayOf(intType(), valueOf(items)));
  const Ref taken = code.variable("taken", intType(), 0);
  const Var item = newVariable("item", intType());
  const Var &index = nest.axes.front().variable;
  const auto forThread = [&](const Ref &work) {
    return Nest::at({{index, start + item * threads}},
                    ifThen(nest.isInside({{index, index}}), work));
  };
  const auto ones = [](const Ref &bits) {
    return libraryCall(Kind::Intrinsic, "__popc", intType(), {bits});
  };
  first.add(declare(takes, boolean(false)));
  first.add(duplicate(forThread(probe)));
  const Ref takers =
      first.let("takers",
                libraryCall(Kind::Collective, "__ballot_sync", unsignedType(),
                            {constant(UINT_MAX, unsignedType()), convert(takes, intType())}),
                unsignedType());
  first.add(assign(
      ranks[item],
      taken + ones(binary("&", takers, binary("<<", constant(1, unsignedType()), lane) - 1))));
  first.add(assign(taken, ones(takers), "+="));
  code.comment("Which threads take a slot, and the rank of each within its warp.");
  code.add(unrolledLoop(item, items, first.block()));

  const Ref warps = threads / kWarpSize;
  const Ref ahead = code.shared("takenAhead", arrayOf(intType(), warps));
  const Ref base = code.shared("firstSlot", type);
  const Var other = newVariable("other", intType());
  Code leader, step;
  const Ref total = leader.variable("total", intType(), 0);
  const Ref own = step.let("own", ahead[other]);
  step.add(assign(ahead[other], total));
  step.add(assign(total, own, "+="));
  leader.add(forLoop(other, 0, warps, 1, step.block()));
  // nvcc loads it also in a block that takes no slot.
  leader.add(assign(base, 0));
  leader.add(ifThen(binary(">", total, 0),
                    assign(base, libraryCall(Kind::Atomic, "atomicAdd", type,
                                             {addressOf(Addressing(nest).placeOf(counter)),
                                              convert(total, type) * amount}))));
  code.add(ifThen(equal(lane, 0), assign(ahead[warp], taken)));
  code.add(barrier());
  code.add(ifThen(equal(threadIndex(), 0), leader.block()));
  code.add(barrier());
  // Counters wrap around, which signed sums must not.
  const Type bits = integerType(type->bytes, false);
  const Ref slot = convert(
      convert(base, bits) + convert(ahead[warp] + ranks[item], bits) * convert(amount, bits), type);
  code.add(
      unrolledLoop(item, items, forThread(withOwnReturns(replace(nest.body, counter.node, slot)))));
  copy.finish({"reserving",
               "Each block reserves the slots of all its threads with one atomic.",
               code.block(),
               {kThreads},
               {{.grid = nest.gridOf({{0, kThreads * count}}), .block = {kThreads}}}},
              concat("reserve the slots of ", kThreads * count, " threads with one atomic"));
}

bool isPromising(const KernelModel &model) {
  constexpr int64_t kManyThreads = int64_t{1} << 18;
  return mayBeGridKernel(model) && threadsOf(model).value_or(kManyThreads) >= kManyThreads &&
         llvm::any_of(model.accesses, [](const Access &access) {
           return access.kind == AccessKind::Atomic && access.isInteger && !access.isInLoop &&
                  access.space == Space::Global && access.sameAddressInAllBlocks;
         });
}

void run(RewriteContext &context) {
  if (context.isWanted())
    specialise(context, std::nullopt, reserveSlots);
}

const Registered<Rewriter> rewriter{{
    "reserve-slots",
    "cuda-atomic-contention",
    "Reserves the output slots of a whole block with one atomic on the counter.",
    R"(It applies to stream compaction and queues, where a thread that passes a test adds a constant to
one counter and uses the result as an index. Each new thread does the work of several. The block
first finds which of them pass, reserves all their slots at once, and then runs their code. A
device function that aggregates the counter over `coalesced_threads()` is treated as the plain
atomic. The elements end up in another order, so the rewrite needs `--allow reorder`.

It has the [requirements of all generated kernels](../rewrites.md#generated-kernels). It also
refuses if the atomic is in a loop or follows a store, or if other code accesses the counter's
buffer.)",
    R"(// cuda-rewrite --allow reorder
static __global__ void keepPositive(const int *values, int *kept, int *count, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n && values[i] > 0)
    kept[atomicAdd(count, 1)] = values[i];
}

void run(const int *values, int *kept, int *count, int n) {
  keepPositive<<<(n + 255) / 256, 256>>>(values, kept, count, n);
})",
    7,
    nullptr,
    run,
    {{"items", "Original threads per new thread", {2, 4, 8, 16}}},
    isPromising,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::ir
