#include "Kernel/Eval/WarpInterpreter.h"

#include "Core/GeneratedCode.h"
#include "Kernel/Library.h"
#include "Kernel/Tensors.h"

using namespace clang;

namespace cuperf {
namespace {

/// Stands in for a grid of unknown size: small, so that loops striding over it still go round.
constexpr int64_t kSampleGridSize = 4;
/// Roughly what a call of a math function expands to.
constexpr double kLibraryCallInstructions = 8;
/// A multiprocessor takes 16 threads a cycle through a barrier.
constexpr double kBarrierPasses = 2;

} // namespace

Coefficient byLane(llvm::function_ref<int64_t(int)> valueOf) {
  LaneInts values;
  for (int lane = 0; lane < kWarpSize; ++lane)
    values[lane] = valueOf(lane);
  return Coefficient(values);
}

WarpInterpreter::WarpInterpreter(const UnitIndex &index, const Launch &launch, int warp,
                                 LaneOrder order)
    : WarpInterpreter(index, launch, warp, order, nullptr) {}

WarpInterpreter::WarpInterpreter(const UnitIndex &index, const Launch &launch,
                                 const Extent &blockIndex, int warp, Counting &counting)
    : WarpInterpreter(index, launch, warp, LaneOrder::AlongX, &counting) {
  for (int axis = 0; axis < 3; ++axis)
    (coordinates_[static_cast<int>(Builtin::BlockIdx)][axis] = blockIndex[axis]).origins =
        FromBlockX << axis;
}

WarpInterpreter::WarpInterpreter(const UnitIndex &index, const Launch &launch, int warp,
                                 LaneOrder order, Counting *counting)
    : Interpreter(index, firstLanes(volumeOf(launch.block) - int64_t{warp} * kWarpSize),
                  counting ? kCountingBudget : kStepBudget, counting),
      launch_(launch) {
  isDeviceCode_ = true;
  blockWidth_ = order == LaneOrder::AlongX && launch.isBlockExact() ? launch.block[0] : 0;
  firstThread_ = int64_t{warp} * kWarpSize;
  const Extent &block = launch.block;
  const Extent strides = order == LaneOrder::AlongX ? Extent{1, block[0], block[0] * block[1]}
                                                    : Extent{block[1], 1, block[0] * block[1]};
  for (int axis = 0; axis < 3; ++axis) {
    const auto set = [&](Builtin builtin, LaneValue value, int origin) {
      value.origins = origin;
      coordinates_[static_cast<int>(builtin)][axis] = std::move(value);
    };
    const HostValue &grid = launch.call.grid[axis];
    const bool gridKnown = grid.isExact() && grid.value >= 1;
    const std::string suffix(1, "xyz"[axis]);
    set(Builtin::ThreadIdx, LaneValue(byLane([&](int lane) {
          return (warp * kWarpSize + lane) / strides[axis] % block[axis];
        })),
        FromThreadX << axis);
    set(Builtin::BlockDim, block[axis], FromLaunch);
    set(Builtin::GridDim,
        gridKnown ? grid.value
                  : LaneValue::ofSymbol(symbols_.add(
                        {Symbol::Kind::Size, "gridDim." + suffix, kSampleGridSize, 1})),
        FromLaunch);
    const Symbol blockIndex{Symbol::Kind::Index, "blockIdx." + suffix,
                            gridKnown ? std::min<int64_t>(1, (grid.value - 1) / 2) : 1, 0,
                            gridKnown ? static_cast<double>(grid.value - 1) : Symbol::kInfinity};
    set(Builtin::BlockIdx,
        gridKnown && grid.value == 1 ? 0 : LaneValue::ofSymbol(symbols_.add(blockIndex)),
        FromBlockX << axis);
  }
}

void WarpInterpreter::run(const FunctionDecl &kernel) {
  const ImplicitValueInitExpr outside(context_.VoidTy);
  kernel_ = &kernel;
  arguments_ = outsideArguments(kernel, launch_.call.arguments);
  for (const auto [parameter, argument] : llvm::zip(kernel.parameters(), arguments_))
    assumeContiguous(*parameter, argument);
  enter(kernel, {outside, &kernel, nullptr, {}, {}, arguments_});
}

/// Nearly all tensors are, and nothing could be said of an access with any strides.
void WarpInterpreter::assumeContiguous(const ParmVarDecl &parameter, const LaneValue &accessor) {
  const auto tensor = tensorAccessorOf(parameter.getType(), index_.source());
  if (!tensor)
    return;
  const int64_t bytes = sizeOf(tensor->index, context_);
  LaneValue stride = LaneValue::ofSymbol(symbols_.add({Symbol::Kind::Likely, "", 1}));
  for (int64_t axis = tensor->rank; axis-- > 0;) {
    const LaneValue size = load(accessor + (tensor->sizes + axis * bytes), tensor->index);
    if (size.terms.size() == 1)
      symbols_.suggestName(size.terms[0].monomial,
                           concat(simpleName(parameter), ".size(", axis, ")"));
    stride.origins = FromLaunch;
    store(accessor + (tensor->strides + axis * bytes), stride, tensor->index);
    stride = axis + 1 == tensor->rank ? size
                                      : operate(BO_Mul, stride, tensor->index, size, tensor->index);
  }
}

std::vector<ArgumentPart> WarpInterpreter::likelySteps() const {
  std::vector<ArgumentPart> steps;
  for (const auto [parameter, argument] : llvm::zip(kernel_->parameters(), arguments_)) {
    if (argument.terms.size() != 1 || !parameter->getType()->isIntegerType() ||
        llvm::is_contained(
            llvm::map_range(launch_.call.arguments, std::mem_fn(&ArgumentPart::parameter)),
            parameter->getFunctionScopeIndex()))
      continue;
    const Symbols::Product &product = symbols_[argument.terms[0].monomial];
    if (product.factors.size() == 1 && !product.isLikely &&
        trace_.divisors.contains(product.factors[0]) &&
        trace_.divisors.at(product.factors[0]).looksLikeStep() &&
        !trace_.bounds.contains(argument.terms[0].monomial))
      steps.push_back({parameter->getFunctionScopeIndex(),
                       0,
                       static_cast<int>(sizeOf(parameter->getType(), context_)),
                       false,
                       {1, Certainty::Assumed}});
  }
  return steps;
}

int WarpInterpreter::parameterFor(ObjectId buffer) const {
  const auto found = std::ranges::find(arguments_, buffer, &LaneValue::base);
  return !buffer || found == arguments_.end() ? -1 : static_cast<int>(found - arguments_.begin());
}

std::optional<int64_t> WarpInterpreter::pin(const ValueDecl &variable, const LaneValue &,
                                            const LaneValue &value) {
  const auto *local = dyn_cast<VarDecl>(&variable);
  const bool isFromOutside =
      !local || !local->hasLocalStorage() || (isa<ParmVarDecl>(local) && frames_.size() == 2);
  if (!isFromOutside || value.terms.empty() || !value.isUniform(path_.active) || frame().isLibrary)
    return std::nullopt;
  const std::optional<int64_t> size = counting_->take(variable);
  if (!size)
    openSizes_.insert(variable.getNameAsString());
  return size;
}

LaneValue WarpInterpreter::coordinate(Builtin builtin, int axis) {
  return coordinates_[static_cast<int>(builtin)][axis];
}

bool WarpInterpreter::describeGlobal(const VarDecl &variable, Object &object) {
  if (const auto builtin = builtinOf(variable)) {
    for (int axis = 0; axis < 3; ++axis)
      object.contents.put(4 * axis, {coordinate(*builtin, axis), 4});
    return false;
  }
  if (simpleName(variable) == "warpSize" && index_.source().isLibrary(variable)) {
    object.contents.put(0, {kWarpSize, 4});
    return false;
  }
  if (variable.getType().isConstant(context_) || variable.isConstexpr())
    return true;
  // A static local of a device function.
  object.space = Space::Global;
  return false;
}

std::optional<LaneValue> WarpInterpreter::specialRegister(StringRef name) {
  constexpr StringRef kRegisters[] = {"tid", "ctaid", "ntid", "nctaid"};
  std::optional<LaneValue> value;
  if (name == "warpsize")
    return kWarpSize;
  if (name == "laneid" || name == "lanemask_lt") {
    value
        .emplace(byLane([&](int lane) {
          return name == "laneid" ? lane : static_cast<int32_t>(firstLanes(lane));
        }))
        .origins = FromThread;
  } else if (const auto *found =
                 llvm::find(kRegisters, name.drop_back(std::min<size_t>(2, name.size())));
             found != std::end(kRegisters) && name.back() >= 'x' && name.back() <= 'z') {
    value = coordinate(static_cast<Builtin>(found - kRegisters), name.back() - 'x');
  }
  trace_.indexesRead |= value ? value->origins : 0;
  return value;
}

void WarpInterpreter::runAssembly(const GCCAsmStmt &statement) {
  const std::string text = statement.getAsmString();
  const StringRef operand = StringRef(text).rsplit('%').second.trim(" ;\n\t");
  if (const auto value = statement.getNumOutputs() == 1 ? specialRegister(operand) : std::nullopt)
    return store(evaluate(statement.getOutputExpr(0)), *value,
                 statement.getOutputExpr(0)->getType());
  const StringRef instruction = StringRef(text).trim(" \n\t{").take_until(
      [](char c) { return c == ' ' || c == '\t' || c == ';'; });

  // A load or store whose one pointer operand is its address moves all of its other operands.
  if (const bool loads = instruction.starts_with("ld."); loads || instruction.starts_with("st.")) {
    const Expr *pointer = nullptr;
    int64_t bytes = 0;
    for (const Stmt *child : statement.children())
      if (const auto *part = cast<Expr>(child);
          part->getType()->isPointerType() && part->isPRValue())
        pointer = part;
      else if (part->isGLValue() == loads)
        bytes += sizeOf(part->getType(), context_);
    if (pointer && !pointer->HasSideEffects(context_))
      recordBytes(loads ? AccessKind::Load : AccessKind::Store, evaluate(pointer), bytes, *pointer);
  }
  noteTensorAssembly(statement, text);
  trace_.hasUnseenCode = true;
  startRegion();
  Interpreter::runAssembly(statement);
}

void WarpInterpreter::recordBytes(AccessKind kind, const LaneValue &address, int64_t bytes,
                                  const Expr &site) {
  if (bytes > 0 && bytes <= 16 && std::has_single_bit<uint64_t>(bytes) &&
      memory_[address.base].space)
    record(kind, address, context_.getIntTypeForBitwidth(8 * bytes, false), &site);
}

void WarpInterpreter::barrier(const Expr *site) {
  startRegion();
  addWork(1);
  countInstructions(1);
  ++trace_.phase;
  trace_.tally[site ? Tally::Barriers : Tally::NearWaits] += path_.weight;
  trace_.tally[Tally::SharedPasses] += site ? kBarrierPasses * path_.weight : 0;
  for (const auto &[run, iteration] : loops_)
    trace_.loops[run].hasBarrier = true;
  if (site)
    trace_.barriers.push_back(
        {site, path_.threadCondition, path_.active != path_.live, path_.lanesMayBeMissing});
}

std::optional<LaneValue> WarpInterpreter::callIntrinsic(const Call &call) {
  if (!call.callee || !isLibraryFunction(*call.callee, index_.source()))
    return std::nullopt;
  StringRef name = simpleName(*call.callee);
  if (name.consume_front("__nvvm_read_ptx_sreg_"))
    return specialRegister(name);
  if (name.starts_with("__cvta_") && call.arguments.size() == 1)
    return call.arguments[0];
  if (topNamespace(*call.callee) == "nvcuda" && callWmma(call, name))
    return LaneValue();
  if (name == "__pipeline_memcpy_async") {
    const int64_t bytes = call.arguments[2].asInteger(path_.active).value_or(0);
    recordBytes(AccessKind::Load, call.arguments[1], bytes, *call.expressions[1]);
    recordBytes(AccessKind::Store, call.arguments[0], bytes, *call.expressions[0]);
    return LaneValue();
  }
  switch (roleOf(*call.callee)) {
  case LibraryRole::BlockBarrier:
    barrier(userSite(&call.site));
    // While counting, a warp that is of one mind speaks for its block.
    if (counting_ && call.arguments.size() == 1 && !name.ends_with("count") &&
        call.arguments[0].asInteger(path_.active))
      return call.arguments[0];
    return anyValue(context_.IntTy, true);
  case LibraryRole::Fence:
    barrier(nullptr);
    return LaneValue();
  case LibraryRole::Load:
  case LibraryRole::Store:
  case LibraryRole::Atomic:
    return accessMemory(call);
  case LibraryRole::WarpLevel:
    return exchange(call, name);
  case LibraryRole::Pure:
    return countBits(call, name);
  case LibraryRole::Other:
    break;
  }
  return std::nullopt;
}

std::optional<LaneValue> WarpInterpreter::accessMemory(const Call &call) {
  const LaneValue &address = call.arguments[0];
  const QualType type = call.expressions[0]->getType()->getPointeeType();
  const LibraryRole role = roleOf(*call.callee);
  if (role == LibraryRole::Load)
    return load(address, type, &call.site);
  const size_t earlier = trace_.accesses.size();
  record(role == LibraryRole::Store ? AccessKind::Store : AccessKind::Atomic, address, type,
         &call.site);
  if (role == LibraryRole::Atomic && trace_.accesses.size() > earlier)
    trace_.accesses.back().atomic = simpleName(*call.callee);
  // Lanes that meet on one address each get a different value back.
  LaneValue previous = anyValue(call.site.getType(), laneCount(path_.active) == 1);
  previous.origins |= isAggregate(call.site.getType()) ? 0 : FromMemory;
  previous.reason = symbols_.note("it is the result of an atomic operation");
  return previous;
}

std::optional<LaneValue> WarpInterpreter::exchange(const Call &call, StringRef name) {
  if (!topNamespace(*call.callee).empty())
    return std::nullopt;
  barrier(nullptr);
  const QualType type = call.site.getType();
  if (!name.starts_with("__shfl")) {
    LaneValue result =
        type->isVoidType() ? LaneValue() : anyValue(type, !name.starts_with("__match_any"));
    result.origins |= FromOtherLanes;
    return result;
  }
  trace_.tally[Tally::SharedPasses] += path_.weight;
  trace_.accumulates |= name.contains("down") || name.contains("xor");
  const size_t first = name.ends_with("_sync") ? 1 : 0;
  if (call.arguments.size() < first + 3 || isAggregate(type))
    return anyValue(type, false);
  const LaneValue &value = call.arguments[first];
  const LaneValue &amount = call.arguments[first + 1];
  const int64_t width = call.arguments[first + 2].asInteger(path_.active).value_or(0);
  const bool byIndex = name == "__shfl" || name == "__shfl_sync";
  LaneValue result;
  if (byIndex && width == kWarpSize && amount.isUniform(path_.active) &&
      !(value.isKnown(path_.live) && amount.isConcrete(path_.active))) {
    result = anyValue(type, true);
  } else if (width > 0 && width <= kWarpSize && amount.isConcrete(path_.active)) {
    result = permute(value, byLane([&](int lane) -> int64_t {
                       const int64_t by = amount.constant[lane];
                       const int64_t start = lane / width * width;
                       const int64_t source = byIndex                 ? start + (by & (width - 1))
                                              : name.contains("up")   ? lane - by
                                              : name.contains("down") ? lane + by
                                                                      : lane ^ by;
                       return source >= start && source < start + width ? source : lane;
                     }));
  } else {
    result = anyValue(type, false);
  }
  result.origins |= value.origins | (result.isKnown(path_.active) ? 0 : FromOtherLanes);
  return result;
}

std::optional<LaneValue> WarpInterpreter::countBits(const Call &call, StringRef name) {
  if (!isOneOf(name, {"__popc", "__clz", "__ffs", "__brev"}) ||
      !call.arguments[0].isConcrete(path_.active))
    return std::nullopt;
  return LaneValue(byLane([&](int lane) -> int64_t {
           const auto bits = static_cast<uint32_t>(call.arguments[0].constant[lane]);
           return name == "__popc"  ? std::popcount(bits)
                  : name == "__clz" ? std::countl_zero(bits)
                  : name == "__ffs" ? (bits ? std::countr_zero(bits) + 1 : 0)
                                    : static_cast<int32_t>(llvm::reverseBits(bits));
         }))
      .dependOn(call.arguments[0]);
}

bool WarpInterpreter::shouldEnter(const FunctionDecl &definition) {
  constexpr int kMaxLibraryDepth = 10;
  if (!index_.source().isLibrary(definition))
    return true;
  // Index helpers, thin wrappers and a third party's accessors are worth following. The platform's
  // arithmetic and algorithms are not.
  const auto *method = dyn_cast<CXXMethodDecl>(&definition);
  const StringRef space = topNamespace(definition);
  const StringRef owner = method ? simpleName(*method->getParent()) : "";
  const bool isWrapper =
      !isLibraryFunction(definition, index_.source()) ||
      isOneOf(space, {"cooperative_groups", "std", "cuda", "thrust", kGeneratedNamespace}) ||
      owner == "dim3" || owner.starts_with("__cuda_builtin") ||
      simpleName(definition).starts_with("make_");
  const bool isArithmetic =
      definition.getReturnType()->isRealFloatingType() && !method && space == "std";
  return isWrapper && !isArithmetic && llvm::count_if(frames_, [](const Frame &open) {
                                         return open.isLibrary;
                                       }) < kMaxLibraryDepth;
}

void WarpInterpreter::noteSkipped(const Call &call) {
  const std::string name = call.callee ? call.callee->getNameAsString() : "a function pointer";
  const StringRef space = call.callee ? topNamespace(*call.callee) : "";
  if (space == "nvcuda" && name.ends_with("_sync"))
    trace_.uncountable = name;
  else if (!call.callee || !isLibraryFunction(*call.callee, index_.source()) ||
           name.starts_with("tex") || name.starts_with("surf") ||
           (!isOneOf(space, {"", "std"}) && !isa<CXXConstructorDecl>(call.callee)))
    trace_.skippedCalls.insert(name);
}

void WarpInterpreter::skipCall(const Call &call) {
  countCall(call);
  if (counting_)
    noteSkipped(call);
  const bool isLibrary = call.callee && isLibraryFunction(*call.callee, index_.source());
  trace_.hasUnseenCode |= !isLibrary || !isOneOf(topNamespace(*call.callee), {"", "std"});
  const StringRef name = call.callee ? simpleName(*call.callee) : "";
  const bool isOneInstruction =
      name.empty() || name.starts_with("__") || name.contains("fma") || name.contains("abs");
  addWork(isOneInstruction ? 1 : kLibraryCallInstructions);

  // Small library types such as __half move through references: those are the user's accesses.
  constexpr int64_t kLargestOperand = 16;
  const auto *symbol = dyn_cast<CXXOperatorCallExpr>(&call.site);
  const auto touch = [&](const Expr *operand, const LaneValue &address, bool isFirst) {
    if (!isLibrary || !operand->isGLValue() ||
        sizeOf(operand->getType(), context_) > kLargestOperand)
      return;
    const bool assigned = isFirst && symbol && symbol->isAssignmentOp();
    if (!assigned || symbol->getOperator() != OO_Equal)
      record(AccessKind::Load, address, operand->getType(), operand);
    if (assigned)
      record(AccessKind::Store, address, operand->getType(), operand);
  };
  for (size_t index = call.expressions.size(); index-- > 0;)
    touch(call.expressions[index], call.arguments[index], index == 0 && !call.selfExpression);
  if (call.selfExpression)
    touch(call.selfExpression, call.self, true);
  forgetArguments(call);
}

} // namespace cuperf
