#include "IR/Build.h"
#include "IR/Query.h"
#include "Transform/Dependence.h"
#include "Transform/Operands.h"
#include "Transform/Reductions.h"
#include "rewriters/Copy/Candidates.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf::ir {
namespace {

constexpr int kThreads = 256;
constexpr int64_t kMaxBinBytes = 16 * 1024;

/// How the operands of one kind of atomic combine ahead of it.
struct Operation {
  std::string atomic;
  /// The atomic that merges two partial results, and the same as a reduction.
  std::string merge, combine;
};

const Operation *operationOf(const MemoryAccess &access) {
  static const Operation operations[] = {
      {"atomicAdd", "atomicAdd", "+"},   {"atomicSub", "atomicAdd", "+"},
      {"atomicMax", "atomicMax", "max"}, {"atomicMin", "atomicMin", "min"},
      {"atomicAnd", "atomicAnd", "&"},   {"atomicOr", "atomicOr", "|"},
      {"atomicXor", "atomicXor", "^"}};
  const auto *found = llvm::find_if(
      operations, [&](const Operation &each) { return each.atomic == access.node->identity; });
  return access.isAtomic() && access.node == access.site && found != std::end(operations) &&
                 access.type->isArithmetic()
             ? found
             : nullptr;
}

/// The value that leaves an address as it is.
Ref identityOf(const MemoryAccess &access) {
  const std::string &combine = operationOf(access)->combine;
  const Type &type = access.type;
  const int64_t largest = type->isSigned ? INT64_MAX >> (64 - 8 * type->bytes) : -1;
  return type->isFloat() ? convert(0, type)
                         : constant(combine == "&"                       ? -1
                                    : combine == "min"                   ? largest
                                    : combine == "max" && type->isSigned ? -largest - 1
                                                                         : 0,
                                    type);
}

Ref atomic(const std::string &name, const Ref &address, const Ref &value) {
  return evaluate(libraryCall(Kind::Atomic, name, value->type, {address, value}));
}

class Aggregation {
public:
  explicit Aggregation(Specialisation &copy)
      : copy_(copy), context_(copy.context),
        nest_(copy.launch, copy.body, {.splitsFlatAxis = false}), algebra_(nest_.algebra) {}

  void run() {
    std::vector<const MemoryAccess *> chosen;
    for (const MemoryAccess &access : nest_.execution.accesses)
      if (operationOf(access) && access.buffer && algebra_[*access.buffer].form &&
          (isScalar(access) || isHistogram(access)))
        chosen.push_back(&access);
    if (chosen.empty() || nest_.axes.empty() || nest_.axes.size() > 3)
      copy_.launch.mismatch("no atomic updates a single address or the bins of a histogram");
    for (const MemoryAccess *access : chosen)
      requireOneOperation(*access);
    requireIndependence(nest_);
    separateBuffers(nest_, readsComeFirst(nest_) ? Separation::Expected : Separation::Needed);

    threads_ = code_.constant("kThreads", kThreads);
    items_ = code_.constant("kItems", items());
    code_.addAll(scope(nest_.preamble));
    for (const MemoryAccess *access : chosen)
      isScalar(*access) ? sumPrivately(*access) : countPrivately(*access, chosen.size());
    if (!tallies_.empty())
      code_.add(barrier());
    addLoops(items() > 1 && !tallies_.empty());
    code_.addAll(gather_.block());
    code_.add(barrier());
    code_.addAll(after_.block());
    const int blocks = context_.parameter("blocks").value_or(1024);
    copy_.finish(
        {"aggregated",
         "Each block aggregates many threads' updates, then issues one atomic per address.",
         code_.block(),
         {kThreads},
         {{.grid = gridOf(blocks), .block = {kThreads}}}},
        concat("combine the updates of ", counted(chosen.size(), "atomic"), " within at most ",
               blocks, " blocks"));
  }

private:
  /// The new code does not evaluate such an address.
  bool isScalar(const MemoryAccess &access) const {
    return algebra_.isOnHost(access.offset) && isPure(access.node->operand(0)) &&
           llvm::all_of(access.needs,
                        [&](const Polynomial &need) { return algebra_.isOnHost(need); });
  }

  /// How many bins the subscript's form suggests. Only speed depends on this.
  std::optional<int64_t> binsOf(const MemoryAccess &access) const {
    const auto symbol = access.index() ? access.index()->symbol() : std::nullopt;
    if (!symbol)
      return std::nullopt;
    const Meaning &bin = algebra_[*symbol];
    const auto most = bin.most ? algebra_.valueOf(*bin.most) : std::nullopt;
    return most > 0               ? std::optional(*most + 1)
           : bin.type->bytes == 1 ? std::optional<int64_t>(256)
                                  : std::nullopt;
  }

  bool isHistogram(const MemoryAccess &access) const {
    const bool isScattered = llvm::none_of(
        nest_.axes, [&](const Axis &axis) { return access.offset.factorOf(axis.symbol) != 0; });
    const Ref step = bare(access.node->operand(1));
    const bool counts = constantOf(step) || step->is(Kind::Literal);
    return isSame(algebra_[*access.buffer].form->type->element, access.type) &&
           (context_.isRequested() ||
            (isScattered && (counts || binsOf(access).value_or(kMaxBinBytes) < kMaxBinBytes / 4)));
  }

  void requireOneOperation(const MemoryAccess &access) {
    for (const MemoryAccess &other : nest_.execution.accesses) {
      const auto distance =
          isScalar(access) ? (other.offset - access.offset).number() : std::nullopt;
      if (other.buffer != access.buffer || distance >= access.type->bytes ||
          (distance && *distance <= -other.type->bytes))
        continue;
      if (!other.isAtomic() || !findNode(nest_.body, [&](const Ref &each) {
            return each->is(Kind::Evaluate) && each->operand(0) == other.node;
          }))
        refuse(other.site, "the result of ", other.quoted(),
               " depends on the order of the threads");
      if (!operationOf(other) || operationOf(other)->merge != operationOf(access)->merge ||
          !isSame(other.type, access.type))
        refuse(other.site, other.quoted(), " and ", access.quoted(), " do not commute");
    }
    if (access.type->isFloat())
      copy_.launch.reorder(regrouping(access.site));
  }

  void sumPrivately(const MemoryAccess &access) {
    const Operation &operation = *operationOf(access);
    const Reduction reduction{operation.combine};
    const Type type = withConst(access.type, false);
    const auto [entry, isNew] = totals_.try_emplace({*access.buffer, access.offset});
    if (isNew)
      entry->second = code_.variable(nameFor(nest_, access, "Part"), type, identityOf(access));
    const Var &total = entry->second;
    sums_[access.node.get()] = {total, &operation};
    if (!isNew)
      return;
    const Ref warps =
        code_.shared(nameFor(nest_, access, "OfWarp"), arrayOf(type, threads_ / kWarpSize));
    const Var offset = newVariable("offset", intType());
    const Var warp = newVariable("warp", intType());
    gather_.add(halvingLoop(
        offset, kWarpSize / 2, 1,
        assign(total, reduction.combine(total, shuffle("__shfl_down_sync", total, offset)))));
    gather_.add(ifThen(equal(threadIndex() % kWarpSize, 0),
                       assign(warps[threadIndex() / kWarpSize], total)));
    if (!copy_.launch.tryToRequire(access.needs))
      refuse(access.site, "the address of ", access.quoted(), " may wrap around");
    const Ref address = addressOf(Addressing(nest_).placeOf(access));
    after_.add(ifThen(equal(threadIndex(), 0),
                      scope({forLoop(warp, 1, threads_ / kWarpSize, 1,
                                     assign(total, reduction.combine(total, warps[warp]))),
                             ifThen(binary("!=", total, identityOf(access)),
                                    atomic(operation.merge, address, valueOf(total)))})));
  }

  void countPrivately(const MemoryAccess &access, size_t atomics) {
    const Operation &operation = *operationOf(access);
    const auto [entry, isNew] = tallies_.try_emplace({*access.buffer, &operation});
    counts_[access.node.get()] = &entry->second;
    if (!isNew)
      return;
    const Type type = withConst(access.type, false);
    const int64_t room = kMaxBinBytes / type->mostBytes /
                         static_cast<int64_t>(llvm::PowerOf2Ceil((atomics + 1) / 2));
    const Ref count = code_.constant(
        "kBins", constant(std::min<int64_t>(room, context_.parameter("bins").value_or(std::min(
                                                      room, binsOf(access).value_or(room))))));
    const Ref bins = code_.shared(nameFor(nest_, access, "OfBlock"), arrayOf(type, valueOf(count)));
    const Ref buffer = algebra_[*access.buffer].form;
    const Var bin = newVariable("bin", intType());
    const Var address = newVariable("address", pointerTo(type));
    const Var value = newVariable("value", type);
    code_.add(forLoop(bin, threadIndex(), count, threads_, assign(bins[bin], identityOf(access))));
    Code update;
    const Ref own = update.let("bin", address - buffer, sizeType());
    update.add(ifThen(less(own, count),
                      atomic(operation.atomic, addressOf(bins[own]), valueOf(value)),
                      atomic(operation.atomic, address, valueOf(value))));
    entry->second =
        code_.function(nameFor(nest_, access, "Update"), {address, value}, update.block());
    after_.add(forLoop(bin, threadIndex(), count, threads_,
                       ifThen(binary("!=", bins[bin], identityOf(access)),
                              atomic(operation.merge, buffer + bin, valueOf(bins[bin])))));
  }

  /// The compiler moves no load past the choice between shared and global bins, so each thread
  /// would have only one in flight. Returns the loads of one item.
  Ref loadEarly(const Var &item, Replacements &replacements) {
    const auto streams = [&](const MemoryAccess &access) {
      const auto stride = algebra_.strideOf(access.offset, nest_.axes.front().symbol);
      return stride && *stride != 0 && algebra_.isOnHost(*stride) && access.loops.empty() &&
             access.conditions.empty() && !nest_.triangle && access.type->isArithmetic();
    };
    const Addressing addressing(nest_);
    Code loads;
    for (const Operand &operand : operandsOf(nest_, streams)) {
      const Ref early = Ref(code_.variable(nameFor(nest_, operand.access(), "Items"),
                                           arrayOf(operand.type(), valueOf(items_))))[item];
      loads.add(assign(early, addressing.placeOf(operand.access())));
      operand.replaceWith(early, replacements);
    }
    return replacements.empty() ? nullptr : addressing.at({}, loads.block());
  }

  Ref withPrivateUpdates(const Ref &code, const Replacements &early) const {
    return rewrite(code, [&](const Ref &node) -> Ref {
      const auto operand = [&](size_t position) {
        return withPrivateUpdates(node->operand(position), early);
      };
      if (const auto sum = sums_.find(node.get()); sum != sums_.end()) {
        const auto &[total, operation] = sum->second;
        return (operation->combine.size() > 1
                    ? assign(total, Reduction{operation->combine}.combine(total, operand(1)))
                    : assign(total, operand(1),
                             operation->atomic == "atomicSub" ? "-=" : operation->combine + "="))
            ->operand(0);
      }
      if (const auto count = counts_.find(node.get()); count != counts_.end())
        return (*count->second)({operand(0), operand(1)})->operand(0);
      const auto found = early.find(node.get());
      return found == early.end() ? nullptr : found->second;
    });
  }

  void addLoops(bool loadsEarly) {
    const Var item = newVariable("item", intType());
    const Var first = newVariable("first", intType());
    Replacements early;
    const Ref loads = loadsEarly ? loadEarly(item, early) : nullptr;
    std::vector<Var> parameters;
    Refs others;
    for (const Axis &axis : nest_.axes) {
      parameters.push_back(axis.variable);
      others.emplace_back(newVariable(concat("index", "XYZ"[others.size()]), intType()));
    }
    if (loads)
      parameters.push_back(item);
    const Closure fetch = loads ? code_.function("fetch", parameters, loads) : Closure();
    const Closure visit = code_.function(
        "visit", parameters, ifThen(nest_.isInside({}), withPrivateUpdates(nest_.body, early)));
    const auto call = [&](const Closure &closure, const Ref &index, const Ref &slot) {
      Refs arguments = others;
      arguments.front() = index;
      if (loads)
        arguments.push_back(slot);
      return closure.variable ? closure(arguments) : nullptr;
    };
    const auto forEachItem = [&](const Closure &closure) {
      return closure.variable
                 ? unrolledLoop(item, items_, call(closure, first + item * threads_, item))
                 : nullptr;
    };
    const Var last = newVariable("last", intType());
    const Ref end = nest_.endOf(0);
    Ref loops = forLoop(first, nest_.firstOf(0, 0, threads_ * items_) + threadIndex(), end,
                        coordinate(ir::Builtin::GridDim, 0) * threads_ * items_,
                        ifThen(less(first + (items_ - 1) * threads_, end),
                               block({forEachItem(fetch), forEachItem(visit)}),
                               forLoop(last, first, end, threads_,
                                       block({call(fetch, last, 0), call(visit, last, 0)}))));
    for (size_t axis = 1; axis < nest_.axes.size(); ++axis)
      loops = forLoop(others[axis]->variable, nest_.firstOf(axis, axis, 1), nest_.endOf(axis),
                      coordinate(ir::Builtin::GridDim, axis), loops);
    code_.add(loops);
  }

  Refs gridOf(int blocks) {
    Launch &launch = copy_.launch;
    Refs sizes;
    Polynomial room = blocks;
    for (const auto [position, axis] : llvm::enumerate(nest_.axes)) {
      const int64_t share = position == 0 ? kThreads * items() : 1;
      const Polynomial count =
          launch.compute(concat("blocks", "XYZ"[position]),
                         {algebra_.divide("/", axis.size() + (share - 1), share), room}, true);
      sizes.push_back(launch.onHost(count));
      room = algebra_.divide("/", room, count);
    }
    return sizes;
  }

  /// How many of the original's threads one thread runs at a time, to have their loads in flight
  /// together.
  int items() const {
    const bool hasLoops = llvm::any_of(
        nest_.execution.accesses, [](const MemoryAccess &access) { return !access.loops.empty(); });
    return context_.parameter("items").value_or(hasLoops ? 1 : nest_.axes.size() == 1 ? 8 : 4);
  }

  Specialisation &copy_;
  const RewriteContext &context_;
  Nest nest_;
  Algebra &algebra_;
  Ref threads_, items_;
  std::map<std::pair<Symbol, Polynomial>, Var> totals_;
  std::map<std::pair<Symbol, const Operation *>, Closure> tallies_;
  /// What each chosen atomic updates instead.
  std::map<const Node *, std::pair<Var, const Operation *>> sums_;
  std::map<const Node *, const Closure *> counts_;
  /// The kernel; what comes between its loop and its last barrier; and what after that.
  Code code_, gather_, after_;
};

bool isContended(const Access &access) {
  return access.kind == AccessKind::Atomic && access.space == Space::Global &&
         access.lanesOnOneAddress > 1 && access.sameAddressInAllBlocks;
}

bool isPromising(const KernelModel &model) {
  constexpr int64_t kFewThreads = 4096;
  return mayBeGridKernel(model) && threadsOf(model).value_or(kFewThreads + 1) > kFewThreads &&
         llvm::any_of(model.accesses,
                      [](const Access &access) { return access.kind == AccessKind::Atomic; });
}

void run(RewriteContext &context) {
  if (context.isRequested() || llvm::any_of(context.models, isPromising))
    specialise(context, findingIn(context, isContended),
               [](Specialisation &copy) { Aggregation(copy).run(); });
}

const Registered<Rewriter> rewriter{{
    "aggregate-atomics",
    "cuda-atomic-contention",
    "Combines atomic updates within a block, and keeps histograms private in shared memory.",
    R"(A small grid runs all of the original's threads. Updates of a single address accumulate in
registers, and each block issues one atomic. The first bins of a histogram are kept in shared
memory. Any higher index goes to global memory as before, so the number of bins need not be
known.

It handles `atomicAdd`, `Sub`, `Min`, `Max`, `And`, `Or` and `Xor`. Floating-point sums need
`--allow reorder`.

It has the [requirements of all generated kernels](../rewrites.md#generated-kernels). It also
refuses if an atomic's result is used, if the same buffer is also read or written without
atomics, or if two kinds of atomic that do not commute may update the same address.)",
    R"(static __global__ void histogram(const unsigned char *bytes, unsigned *bins, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    atomicAdd(&bins[bytes[i]], 1);
}

void run(const unsigned char *bytes, unsigned *bins, int n) {
  histogram<<<(n + 255) / 256, 256>>>(bytes, bins, n);
})",
    7,
    nullptr,
    run,
    {{"blocks", "Maximum blocks in the grid", {128, 256, 512, 1024, 2048, 4096}},
     {"items", "Original threads that each new thread handles per iteration", {1, 2, 4, 8, 16}},
     {"bins", "Maximum bins kept in shared memory", {64, 256, 1024, 4096}}},
    isPromising,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::ir
