#include "Kernel/KernelEvaluation.h"

#include "Kernel/Summary/AccessSummary.h"
#include "Kernel/Summary/ControlSummary.h"
#include "Kernel/Summary/Operations.h"
#include "Kernel/Summary/Precision.h"
#include "Kernel/Summary/Shape.h"

using namespace clang;

namespace cuperf {
namespace {

/// Further warps of the block run only until this many steps have been spent on it.
constexpr int64_t kStepsPerBlock = 60000;

/// The first warp, the last, then ever finer samples of those between.
std::vector<int> warpOrder(int warps) {
  std::vector<int> order = {0};
  if (warps > 1)
    order.push_back(warps - 1);
  for (int step = kWarpSize; step > 1; step /= 2)
    for (int warp = step / 2; warp < warps - 1; warp += step)
      order.push_back(warp);
  return order;
}

bool hasErrors(const FunctionDecl &function, const SourceMap &source) {
  return function.isInvalidDecl() || !function.getBody() ||
         source.hasErrorIn(function.getSourceRange());
}

void addArrays(const llvm::SetVector<const VarDecl *> &arrays, const SourceMap &source,
               KernelModel &model) {
  for (const VarDecl *array : arrays) {
    const int64_t bytes = sizeOf(array->getType(), source.context());
    if (spaceOf(*array) == Space::Shared)
      model.sharedArrays.push_back({array->getNameAsString(), source.locate(array->getLocation()),
                                    array->hasExternalStorage() ? 0 : bytes});
    else if (array->getType()->isArrayType())
      model.threadArrayBytes += bytes;
  }
}

void addTraffic(const std::vector<BlockTraffic::Warp> &priced, AccessSummary &accesses,
                KernelModel &model) {
  const auto warps = static_cast<double>(model.warpsPerBlock());
  double most = 0;
  // The first warp is like no other: it finds the cache empty, and often has tasks of its own.
  for (const BlockTraffic::Warp &warp : priced) {
    const double times = priced.size() == 1       ? warps
                         : &warp == priced.data() ? 1
                                                  : (warps - 1) / (priced.size() - 1);
    model.tally.add(warp.tally, times);
    accesses.add(warp, times);
    most = std::max(most, warp.tally[Tally::Instructions]);
  }
  if (most > 0)
    model.imbalance = most * warps / model.tally[Tally::Instructions];
}

/// What a thread writes to local memory reaches L2 in the end: all of a parameter that is copied
/// there, and as much of an array as is used.
void addLocalWrites(KernelModel &model) {
  std::set<Location> arrays;
  for (Access &access : model.accesses)
    if (access.space == Space::Local && arrays.insert(access.declaration).second) {
      const auto whole = static_cast<double>(access.arrayBytes);
      const double bytes =
          access.isInParameter ? whole : std::min(whole, access.executions * access.bytes);
      Tally writes;
      writes[Tally::L2Sectors] = bytes * volumeOf(model.launch.block) / kSectorBytes;
      writes[Tally::GlobalPasses] = bytes / kBankBytes * model.warpsPerBlock();
      access.tally.add(writes);
      model.tally.add(writes);
    }
}

/// The conversions there and back are as slow as special functions, or as doubles where those are
/// slower still.
void addConversions(DoublePromotion &promotion, KernelModel &model) {
  const double times = promotion.executions * model.warpsPerBlock();
  for (const Tally::Item item :
       {Tally::Instructions, Tally::SpecialInstructions, Tally::DoubleInstructions})
    promotion.tally[item] = 2 * times;
  model.tally.add(promotion.tally);
  promotion.tally[Tally::DoubleInstructions] += times * promotion.operations;
}

} // namespace

std::optional<KernelModel> evaluateKernel(const UnitIndex &index, const FunctionDecl &kernel,
                                          const Launch &launch, LaneOrder order) {
  const SourceMap &source = index.source();
  if (hasErrors(kernel, source))
    return std::nullopt;
  KernelModel model{.launch = launch};
  AccessSummary accesses(source);
  ControlSummary control(source);
  llvm::SetVector<const VarDecl *> arrays;
  llvm::MapVector<const Expr *, double> narrowings;
  OperationSummary operations(index);
  BlockTraffic traffic;
  std::vector<BlockTraffic::Warp> priced;
  int warps = 0;
  int64_t steps = 0;
  for (const int number :
       warpOrder(static_cast<int>(ceilDivide(volumeOf(launch.block), kWarpSize)))) {
    if (steps > kStepsPerBlock)
      break;
    WarpInterpreter warp(index, launch, number, order);
    warp.run(kernel);
    const Trace &trace = warp.trace();
    if (trace.metErrors || llvm::any_of(trace.functions, [&](const FunctionDecl *function) {
          return hasErrors(*function, source);
        }))
      return std::nullopt;
    if (const std::vector<ArgumentPart> likely =
            warps == 0 ? warp.likelySteps() : std::vector<ArgumentPart>();
        !likely.empty()) {
      Launch guessed = launch;
      llvm::append_range(guessed.call.arguments, likely);
      std::optional<KernelModel> better = evaluateKernel(index, kernel, guessed, order);
      if (better)
        better->launch = launch;
      return better;
    }
    if (model.shape == KernelShape::Other && warps < 3)
      model.shape = recogniseShape(warp);
    ++warps;
    steps += warp.steps();
    accesses.add(warp);
    control.add(trace);
    operations.add(trace);
    priced.push_back(traffic.add(warp));
    for (const Trace::LoopRun &loop : trace.loops)
      if (loop.sampledTurns > model.longestLoop) {
        model.longestLoop = loop.sampledTurns;
        model.isLongestLoopGuessed = !loop.turns;
      }
    arrays.insert_range(trace.arrays);
    for (const Trace::NarrowingEvent &event : trace.narrowings)
      narrowings[event.site] += event.weight;
    for (int axis = 0; axis < 3; ++axis) {
      model.readsThreadAxis[axis] |= (trace.indexesRead & (FromThreadX << axis)) != 0;
      model.readsBlockAxis[axis] |= (trace.indexesRead & (FromBlockX << axis)) != 0;
    }
    model.hasUnseenCode |= trace.hasUnseenCode;
    model.exceededBudget |= trace.exceededBudget;
    model.work += trace.work;
  }
  model.work /= warps;
  addTraffic(priced, accesses, model);
  model.slowOperations = operations.finish(1.0 * model.warpsPerBlock() / warps);
  model.accesses = accesses.finish(warps, launch);
  addLocalWrites(model);
  model.branches = control.branches();
  model.divergentBarriers = control.divergentBarriers();
  for (const auto &[site, weight] : narrowings)
    if (auto promotion = findPromotion(*site, source)) {
      promotion->executions = weight / warps;
      addConversions(*promotion, model);
      model.doublePromotions.push_back(*promotion);
    }
  addArrays(arrays, source, model);
  return model;
}

double memoryCostOf(const KernelModel &model) {
  double total = 0;
  for (const Access &access : model.accesses)
    if (access.certainty != Certainty::Unknown)
      total += access.cost * access.executions;
  return total;
}

} // namespace cuperf
