#include "Kernel/Facts/Effects.h"
#include "rewriters/Grid/Staging.h"

using namespace clang;

namespace cuperf::grid {
namespace {

constexpr int kThreads = 256;
constexpr int64_t kMaxBinBytes = 16 * 1024;

/// How the operands of one kind of atomic combine ahead of it.
struct Operation {
  std::string_view atomic;
  /// The atomic that merges two partial results, and the same as an expression.
  std::string_view merge, combine;
};

constexpr Operation kOperations[] = {
    {"atomicAdd", "atomicAdd", "${a} + ${b}"},      {"atomicSub", "atomicAdd", "${a} + ${b}"},
    {"atomicMax", "atomicMax", "$max(${a}, ${b})"}, {"atomicMin", "atomicMin", "$min(${a}, ${b})"},
    {"atomicAnd", "atomicAnd", "${a} & ${b}"},      {"atomicOr", "atomicOr", "${a} | ${b}"},
    {"atomicXor", "atomicXor", "${a} ^ ${b}"},
};

const CallExpr &callOf(const Touch &touch) { return *cast<CallExpr>(touch.node); }

const Operation *operationOf(const Touch &touch) {
  const auto *found = llvm::find_if(kOperations, [&](const Operation &operation) {
    return simpleName(*calleeOf(*touch.node)) == StringRef(operation.atomic);
  });
  return found != std::end(kOperations) && touch.node->getType()->isRealType() ? found : nullptr;
}

class Aggregation {
public:
  explicit Aggregation(GridRewrite &grid)
      : grid_(grid), nest_(grid.nest), names_(grid.names), context_(grid.context) {}

  void run() {
    std::vector<const Touch *> chosen;
    for (const Touch &touch : nest_.flow.touches)
      if (touch.isAtomic && operationOf(touch) && !nest_.flow.buffers[touch.buffer].hasRows &&
          (isScalar(touch) || (!touch.isPart && isHistogram(touch))))
        chosen.push_back(&touch);
    if (chosen.empty() || nest_.axes.empty())
      grid_.mismatch("no atomic updates one address, or the bins of a histogram");
    grid_.begin();
    grid_.requireRepeatableBody();
    for (const Touch *touch : chosen)
      requireOneOperation(*touch);
    grid_.separateBuffers(grid_.readsComeFirst());
    if (items() > 1 && !llvm::all_of(chosen, [&](const Touch *each) { return isScalar(*each); }))
      chooseEarlyLoads();
    for (const Touch *touch : chosen)
      isScalar(*touch) ? sumPrivately(*touch) : countPrivately(*touch, chosen.size());

    const int blocks = context_.parameter("blocks").value_or(1024);
    const std::string code = body();
    grid_.finish(
        {"aggregated",
         "Few blocks each combine many threads' updates, and make one atomic for each address.",
         {},
         concat(kThreads),
         code},
        {{"", "", {}, launchGrid(blocks), concat(kThreads)}},
        concat("combine the updates of ", counted(chosen.size(), "atomic"), " within at most ",
               blocks, " blocks"));
  }

private:
  /// The new code does not evaluate such an address.
  bool isScalar(const Touch &touch) const {
    return nest_.algebra.isOnHost(touch.index) &&
           !callOf(touch).getArg(0)->HasSideEffects(context_.index.context(), false);
  }

  /// How many bins the subscript's form suggests. Only speed depends on this.
  std::optional<int64_t> binsOf(const Touch &touch) const {
    const auto symbol = touch.index.symbol();
    if (!symbol || nest_.algebra[*symbol].kind != Meaning::Kind::Function)
      return std::nullopt;
    const Meaning &function = nest_.algebra[*symbol];
    if (function.operation.starts_with('%') || function.operation.starts_with('&'))
      if (const auto limit = nest_.algebra.valueOf(function.operands.back()); limit > 0)
        return *limit + function.operation.starts_with('&');
    const bool isByte =
        function.operation.ends_with("to unsigned char") ||
        llvm::any_of(nest_.flow.buffers, [&](const Buffer &buffer) {
          return function.operation == "load " + buffer.name && buffer.element->isCharType();
        });
    return isByte ? std::optional<int64_t>(256) : std::nullopt;
  }

  bool isHistogram(const Touch &touch) const {
    const bool isScattered = llvm::none_of(
        nest_.axes, [&](const Axis &axis) { return touch.index.factorOf(axis.symbol) != 0; });
    const bool counts = constantOf(callOf(touch).getArg(1), context_.index.context()) ||
                        isa<FloatingLiteral>(callOf(touch).getArg(1)->IgnoreParenImpCasts());
    return context_.isRequested() ||
           (isScattered && (counts || binsOf(touch).value_or(kMaxBinBytes) < kMaxBinBytes / 4));
  }

  bool mayMeet(const Touch &touch, const Touch &other) const {
    return other.buffer == touch.buffer && other.member == touch.member &&
           (!isScalar(touch) || (other.index - touch.index).number().value_or(0) == 0);
  }

  void requireOneOperation(const Touch &touch) {
    for (const Touch &other : nest_.flow.touches)
      if (mayMeet(touch, other) &&
          (!operationOf(other) || operationOf(other)->merge != operationOf(touch)->merge))
        context_.refuse(*other.node, context_.quote(*other.node), " and ",
                        context_.quote(*touch.node), " do not commute");
    if (touch.node->getType()->isFloatingType() && !grid_.attempt.regrouped)
      grid_.attempt.regrouped =
          Remark{context_.source.locate(touch.node->getBeginLoc()), context_.quote(*touch.node)};
  }

  /// The value that leaves an address as it is.
  std::string identityOf(const Touch &touch, const std::string &type) const {
    const std::string_view merge = operationOf(touch)->merge;
    const bool isSigned = touch.node->getType()->isSignedIntegerType();
    const std::string largest = concat("(", type, ")(~0ULL >> (65 - 8 * sizeof(", type, ")))");
    if (merge == "atomicAnd" || (merge == "atomicMin" && !isSigned))
      return concat("~(", type, ")0");
    return merge == "atomicMin"               ? largest
           : merge == "atomicMax" && isSigned ? concat("-", largest, " - 1")
                                              : "0";
  }

  Names::Arguments partsOf(const Touch &touch) const {
    const Buffer &buffer = nest_.flow.buffers[touch.buffer];
    const QualType declared = buffer.variable->getType();
    const bool isLone = !buffer.isMember && !declared->isPointerType() && !declared->isArrayType();
    const std::string type = touch.isPart ? plainName(touch.node->getType())
                             : isLone     ? grid_.writer.typeOf(*buffer.variable)
                                          : grid_.writer.elementType(buffer);
    return {{"type", type},
            {"identity", identityOf(touch, type)},
            {"buffer", (isLone ? "&" : "") + buffer.name},
            {"atomic", std::string(operationOf(touch)->atomic)},
            {"merge", std::string(operationOf(touch)->merge)}};
  }

  void sumPrivately(const Touch &touch) {
    Names::Arguments parts = partsOf(touch);
    const std::string_view combine = operationOf(touch)->combine;
    const auto [entry, isNew] = totals_.try_emplace({touch.buffer, touch.index, touch.member});
    if (isNew)
      entry->second = grid_.nameFor(touch, "Part");
    const std::string &total = parts["total"] = entry->second;
    const Expr &operand = *callOf(touch).getArg(1);
    std::string value = asOperand(grid_.writer.text(operand, substitutions_));
    if (!context_.index.context().hasSameUnqualifiedType(operand.IgnoreImpCasts()->getType(),
                                                         touch.node->getType()))
      value = concat("(", parts["type"], ")", value);
    substitutions_[touch.node] =
        concat(total, " = ",
               names_.fill(parts["atomic"] == "atomicSub" ? "${a} - ${b}" : combine,
                           {{"a", total}, {"b", value}}));
    if (!isNew)
      return;
    parts["warps"] = grid_.nameFor(touch, "OfWarp");
    parts["address"] = touch.index == 0 ? parts["buffer"]
                                        : concat(parts["buffer"], " + ",
                                                 asOperand(nest_.algebra.print(touch.index, true)));
    if (touch.isPart)
      parts["address"] = concat("&", asOperand(parts["address"]), "->", touch.member.substr(1));
    parts["withLane"] = names_.fill(
        combine, {{"a", total},
                  {"b", names_.fill("__shfl_down_sync(0xffffffff, ${total}, $offset)", parts)}});
    parts["withWarp"] =
        names_.fill(combine, {{"a", total}, {"b", names_.fill("${warps}[$warp]", parts)}});
    before_ += names_.fill(
        "__shared__ ${type} ${warps}[$kThreads / 32];\n${type} ${total} = ${identity};\n", parts);
    gather_ +=
        names_.fill("for (int $offset = 16; $offset > 0; $offset /= 2) ${total} = ${withLane};\n"
                    "if (threadIdx.x % 32 == 0) ${warps}[threadIdx.x / 32] = ${total};\n",
                    parts);
    after_ += names_.fill(R"(if (threadIdx.x == 0) {
for (int $warp = 1; $warp < $kThreads / 32; ++$warp) ${total} = ${withWarp};
if (${total} != ${identity}) ${merge}(${address}, ${total});
}
)",
                          parts);
  }

  void countPrivately(const Touch &touch, size_t atomics) {
    const auto [entry, isNew] = tallies_.try_emplace({touch.buffer, operationOf(touch)});
    if (isNew)
      entry->second = grid_.nameFor(touch, "Update");
    substitutions_[callOf(touch).getCallee()] = entry->second;
    if (!isNew)
      return;
    const int64_t room = kMaxBinBytes / grid_.bytesOf(touch.buffer) /
                         static_cast<int64_t>(llvm::PowerOf2Ceil((atomics + 1) / 2));
    const int64_t bins = std::min(room, int64_t{context_.parameter("bins").value_or(
                                            std::min(room, binsOf(touch).value_or(room)))});
    Names::Arguments parts = partsOf(touch);
    parts.merge(Names::Arguments{
        {"update", entry->second},
        {"bins", grid_.nameFor(touch, "OfBlock")},
        {"size", concat(bins)},
        {"count", names_(tallies_.size() == 1 ? "kBins" : concat("kBins", tallies_.size()))}});
    before_ += names_.fill(R"(constexpr int ${count} = ${size};
__shared__ ${type} ${bins}[${count}];
for (int $bin = threadIdx.x; $bin < ${count}; $bin += $kThreads) ${bins}[$bin] = ${identity};
const auto ${update} = [&](${type} *$address, ${type} $value) {
const size_t $bin = $address - ${buffer};
if ($bin < ${count}) ${atomic}(&${bins}[$bin], $value); else ${atomic}($address, $value);
};
)",
                           parts);
    after_ += names_.fill(
        "for (int $bin = threadIdx.x; $bin < ${count}; $bin += $kThreads)\n"
        "if (${bins}[$bin] != ${identity}) ${merge}(${buffer} + $bin, ${bins}[$bin]);\n",
        parts);
  }

  /// The compiler moves no load past the choice between shared and global bins, so each thread
  /// would have only one in flight.
  void chooseEarlyLoads() {
    const auto streams = [&](const Touch &touch) {
      const auto stride = nest_.algebra.strideOf(touch.index, nest_.axes.front().symbol);
      return stride && *stride != 0 && nest_.algebra.isOnHost(*stride) && touch.loops.empty() &&
             !touch.isPart && !nest_.triangle &&
             !nest_.flow.buffers[touch.buffer].element->isRecordType() &&
             grid_.attempt.editor.isEditable(touch.node->getSourceRange());
    };
    for (const Operand &operand : operandsOf(nest_, streams)) {
      const Touch &touch = operand.touch();
      if (!operand.isCertain())
        continue;
      try {
        const std::string array = grid_.nameFor(touch, "Items");
        const std::string type = grid_.writer.elementType(nest_.flow.buffers[touch.buffer]);
        const std::string load =
            grid_.writer.reach(touch, concat(array, "[", names_("item"),
                                             "] = ", grid_.writer.text(*touch.node), ";\n"));
        earlyArrays_ += concat(type, " ", array, "[", names_("kItems"), "];\n");
        // What leads up to two loads may declare the same names.
        earlyLoads_ += llvm::count(load, ';') > 1 ? concat("{\n", load, "}\n") : load;
        operand.replaceWith(concat(array, "[", names_("item"), "]"), substitutions_);
      } catch (const Refusal &) {
        continue; // It is loaded where it stands.
      }
    }
  }

  std::string launchGrid(int blocks) {
    Strings sizes;
    std::string room = concat(blocks);
    for (const auto [position, axis] : llvm::enumerate(nest_.axes)) {
      const std::string name = names_(concat("blocks", "XYZ"[position]));
      const std::string needed =
          position == 0
              ? concat(asOperand(nest_.algebra.print(axis.size() + (kThreads * items() - 1))),
                       " / ", kThreads * items())
              : nest_.algebra.print(axis.size());
      grid_.compute(concat("long long ", name, " = ", needed, ";\nif (", name, " > ", room, " || ",
                           name, " < 1) ", name, " = ", room, ";"));
      room += " / " + name;
      sizes.push_back(name);
    }
    return gridText(sizes);
  }

  std::string body() {
    Bindings bindings;
    Strings parameters;
    std::string others;
    std::string loops =
        R"(for (int $first = ${first}; $first < ${end}; $first += gridDim.x * $kThreads * $kItems) {
if ($first + ($kItems - 1) * $kThreads < ${end}) {
${fetchAll}
#pragma unroll
for (int $item = 0; $item < $kItems; ++$item) $visit($first + $item * $kThreads${others}${item});
} else {
for (int $last = $first; $last < ${end}; $last += $kThreads) ${visitLast}
}
})";
    for (size_t axis = 0; axis < nest_.axes.size(); ++axis) {
      const std::string name = names_(concat("index", "XYZ"[axis]));
      bindings.push_back(grid_.writer.bind(axis, name));
      parameters.push_back("int " + name);
      others += axis == 0 ? "" : ", " + name;
    }
    const bool fetches = !earlyLoads_.empty();
    if (fetches)
      parameters.push_back(names_.fill("int $item"));
    const Names::Arguments rest = {{"others", others},
                                   {"parameters", join(parameters, ", ")},
                                   {"arrays", earlyArrays_},
                                   {"loads", grid_.writer.scope(bindings, earlyLoads_)}};
    const auto ifFetching = [&](const char *with, const char *without) {
      return names_.fill(fetches ? with : without, rest);
    };
    loops = names_.fill(
        loops,
        {{"fetchAll", ifFetching("#pragma unroll\nfor (int $item = 0; $item < $kItems; ++$item) "
                                 "$fetch($first + $item * $kThreads${others}, $item);",
                                 "")},
         {"item", ifFetching(", $item", "")},
         {"visitLast", ifFetching("{\n$fetch($last${others}, 0);\n$visit($last${others}, 0);\n}",
                                  "$visit($last${others});")},
         {"first", grid_.firstOf(0, 'x', names_.fill("$kThreads * $kItems + threadIdx.x"))},
         {"end", grid_.endOf(0)},
         {"others", others}});
    for (size_t axis = 1; axis < nest_.axes.size(); ++axis)
      loops = names_.fill(
          "for (int ${name} = ${first}; ${name} < ${end}; ${name} += gridDim.${letter})\n${inner}",
          {{"name", names_(concat("index", "XYZ"[axis]))},
           {"first", grid_.firstOf(axis, "xyz"[axis], "")},
           {"end", grid_.endOf(axis)},
           {"letter", concat("xyz"[axis])},
           {"inner", loops}});
    return names_.fill(
        R"(constexpr int $kThreads = ${threads};
constexpr int $kItems = ${items};
${before}

${fetch}
const auto $visit = [&](${parameters}) {
${body}
};
${loops}

${gather}
__syncthreads();
${after}
)",
        {{"threads", concat(kThreads)},
         {"items", concat(items())},
         {"before", before_ + (tallies_.empty() ? "" : "__syncthreads();\n")},
         {"fetch", ifFetching("${arrays}const auto $fetch = [&](${parameters}) {\n${loads}};", "")},
         {"parameters", join(parameters, ", ")},
         {"body", grid_.writer.scope(bindings, grid_.writer.steps(nest_.body, substitutions_),
                                     grid_.isInside({}), substitutions_)},
         {"loops", loops},
         {"gather", gather_},
         {"after", after_}});
  }

  /// How many of the original's threads one thread runs at a time, to have their loads in flight
  /// together.
  int items() const {
    const bool hasLoops =
        llvm::any_of(nest_.flow.touches, [](const Touch &touch) { return !touch.loops.empty(); });
    return context_.parameter("items").value_or(hasLoops ? 1 : nest_.axes.size() == 1 ? 8 : 4);
  }

  GridRewrite &grid_;
  const Nest &nest_;
  Names &names_;
  const RewriteContext &context_;
  Substitutions substitutions_;
  std::map<std::tuple<size_t, Polynomial, std::string>, std::string> totals_;
  std::map<std::pair<size_t, const Operation *>, std::string> tallies_;
  /// Ahead of the threads' loop, between that and the last barrier, and after it.
  std::string before_, gather_, after_;
  std::string earlyArrays_, earlyLoads_;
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
    attemptOnGrid(context, findingIn(context, isContended), {.splitsFlatAxis = false},
                  [](GridRewrite &grid) { Aggregation(grid).run(); });
}

const Registered<Rewriter> rewriter{{
    "aggregate-atomics",
    "cuda-atomic-contention",
    "Combines atomic updates within a block, and keeps histograms private in shared memory.",
    R"(A few blocks run all of the original's threads. Updates of one address add up in registers, and each block makes one
atomic. A histogram's first bins live in shared memory; any index beyond them goes to global memory as before, so the number of
bins need not be known. It handles `atomicAdd`, `Sub`, `Min`, `Max`, `And`, `Or` and `Xor`. Floating-point sums make the level
`reorder`.

Beyond what [all second kernels need](../rewrites.md#second-kernels), it refuses where an atomic's result is used, where the same
buffer is also read or written plainly, and where two kinds of atomic that do not commute may meet on an address.)",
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
    {{"blocks", "Blocks in the grid, at most", {128, 256, 512, 1024, 2048, 4096}},
     {"items", "Original threads that a thread runs at a time", {1, 2, 4, 8, 16}},
     {"bins", "Bins kept in shared memory, at most", {64, 256, 1024, 4096}}},
    isPromising,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::grid
