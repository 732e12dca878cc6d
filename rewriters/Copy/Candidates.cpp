#include "rewriters/Copy/Candidates.h"

#include "Transform/SerialLoop.h"

namespace cuperf {

std::optional<Location> findingIn(const RewriteContext &context, bool (*isOfKind)(const Access &)) {
  const Access *worst = nullptr;
  for (const KernelModel &model : context.models)
    for (const Access &access : model.accesses)
      if (mayBeGridKernel(model) && isOfKind(access) && (!worst || access.waste() > worst->waste()))
        worst = &access;
  return worst ? std::optional(worst->where) : std::nullopt;
}

std::optional<Location> findingIn(const RewriteContext &context, KernelShape shape) {
  const KernelModel &model = context.models.front();
  return model.shape == shape && mayBeGridKernel(model) ? std::optional(model.where) : std::nullopt;
}

bool mayBeGridKernel(const KernelModel &model) {
  // Each thread may be able to compute a shared scalar for itself.
  constexpr int64_t kScalarBytes = 8;
  const auto isScalar = [](const SharedArray &array) {
    return array.bytes > 0 && array.bytes <= kScalarBytes;
  };
  return model.launch.isSeen() && llvm::all_of(model.sharedArrays, isScalar) &&
         (!model.sharedArrays.empty() || llvm::none_of(model.accesses, [](const Access &access) {
           return access.space == Space::Shared;
         }));
}

bool loopsOverMemory(const KernelModel &model) {
  return mayBeGridKernel(model) && llvm::any_of(model.accesses, [](const Access &access) {
           return access.space == Space::Global && access.kind == AccessKind::Load &&
                  access.isInLoop;
         });
}

bool walksARow(const Access &access) { return access.pattern == AccessPattern::RowPerThread; }

void requireFewThreads(RewriteContext &context, int64_t most) {
  constexpr int64_t kFarMore = 8;
  context.needsFewThreads = true;
  if (!context.isRequested() && llvm::all_of(context.models, [&](const KernelModel &model) {
        return threadsOf(model) > kFarMore * most;
      }))
    throw Mismatch(context.models.front().where, "the launch already has enough threads");
}

bool isTiledProduct(const KernelModel &model) {
  const auto loads = [&](Space space) {
    return llvm::count_if(model.accesses, [&](const Access &access) {
      return access.space == space && access.kind == AccessKind::Load && access.isInLoop;
    });
  };
  // A thread with arrays has several outputs already, and no registers to spare.
  return model.launch.isSeen() && model.threadArrayBytes == 0 && model.launch.block[1] > 1 &&
         model.sharedArrays.size() >= 2 && loads(Space::Shared) >= 2 && loads(Space::Global) >= 2;
}

int largestBlockOf(const RewriteContext &context) {
  int64_t threads = 1;
  for (const RewriteContext &instance : context.instantiations())
    for (const KernelModel &model : instance.models)
      threads = std::max(threads, model.launch.isBlockExact()    ? volumeOf(model.launch.block)
                                  : model.maxThreadsPerBlock > 0 ? model.maxThreadsPerBlock
                                                                 : ArchLimits::kMaxThreadsPerBlock);
  return static_cast<int>(std::min<int64_t>(threads, ArchLimits::kMaxThreadsPerBlock));
}

std::optional<int64_t> threadsOf(const KernelModel &model) {
  int64_t threads = volumeOf(model.launch.block);
  for (const HostValue &blocks : model.launch.call.grid)
    if (blocks.certainty == Certainty::Unknown ||
        __builtin_mul_overflow(threads, blocks.value, &threads))
      return std::nullopt;
  return threads;
}

std::optional<int64_t> threadsOf(const RewriteContext &context) {
  int64_t most = 0;
  for (const RewriteContext &instance : context.instantiations())
    for (const RecordedLaunch *launch : instance.recordedLaunches())
      most = std::max(most, volumeOf(launch->grid) * volumeOf(launch->block));
  if (most > 0)
    return most;
  for (const RewriteContext &instance : context.instantiations())
    for (const KernelModel &model : instance.models) {
      const auto threads = threadsOf(model);
      if (!threads)
        return std::nullopt;
      most = std::max(most, *threads);
    }
  return most;
}

std::optional<int> thinBlockFor(const RewriteContext &context) {
  const auto threads = threadsOf(context);
  if (!threads || *threads > ir::kSmallGrid)
    return std::nullopt;
  const bool diverges = llvm::any_of(context.models.front().branches, [](const Branch &branch) {
    return branch.dependsOnData && !branch.isGuard;
  });
  return diverges && *threads <= ir::kSmallGrid / 4 ? 4 : kWarpSize;
}

} // namespace cuperf
