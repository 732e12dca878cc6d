#include "Kernel/Facts/Uses.h"
#include "rewriters/Copy/BlockSize.h"

using namespace clang;

namespace cuperf {
namespace {

/// The largest block that the model saw, for launches whose syntax does not tell.
BlockSize largestSeen(const std::deque<RewriteContext> &instantiations, const Remark &doubt,
                      Attempt &attempt) {
  BlockSize size;
  for (const RewriteContext &context : instantiations)
    for (const KernelModel &model : context.models) {
      if (!model.launch.isBlockExact())
        throw Refusal(model.launch.isSeen() ? model.launch.call.where : model.where,
                      "the size of the block is not known");
      size.threads = std::max(size.threads, volumeOf(model.launch.block));
    }
  attempt.assume(concat("no launch has more than ", size.threads, " threads in a block"), doubt);
  return size;
}

void addBounds(RewriteContext &context, Attempt &attempt) {
  const auto known = blockSizeOf(context);
  const BlockSize size =
      std::holds_alternative<BlockSize>(known)
          ? std::get<BlockSize>(known)
          : largestSeen(context.instantiations(), std::get<Remark>(known), attempt);
  const std::optional<int> blocks = context.parameter("min-blocks");
  const KernelModel &model = context.models.front();
  if (blocks && *blocks * roundUp(size.threads, kWarpSize) > limitsOf(model.arch).maxThreadsPerSm)
    throw Refusal(model.where, *blocks, " blocks of ", size.threads,
                  " threads do not fit on a multiprocessor of ", model.arch.name());
  const std::string bounds =
      concat("__launch_bounds__(", size.text(), blocks ? concat(", ", *blocks) : "", ")");
  const FunctionDecl &written = writtenForm(context.kernel);
  const SourceLocation name =
      written.getQualifierLoc() ? written.getQualifierLoc().getBeginLoc() : written.getLocation();
  attempt.editor.wrap(name, bounds + " ", "");
  const auto *body = dyn_cast<CompoundStmt>(written.getBody());
  if (body && !body->body_empty())
    attempt.editor.insertLines(
        *body->body_front(),
        attempt.comments(
            "The launch bounds fit the registers to the block; no larger one can run."));
  attempt.summary = "declare " + bounds;
}

void run(RewriteContext &context) {
  if (context.isRequested() && !limitsRegisters(context))
    context.attempt(context.models.front().where, context.models.front().where,
                    [&](Attempt &attempt) { addBounds(context, attempt); });
}

const Registered<Rewriter> rewriter{{
    "launch-bounds",
    "",
    "Declares the largest block that the kernel is launched with, and how many blocks should fit "
    "at once.",
    R"(With `__launch_bounds__`, ptxas uses no more registers than a block of that size can have. With
`min-blocks`, it leaves room for that many blocks on an SM, and spills if it must. Only a
measurement shows whether that helps, so the rewrite needs `--only launch-bounds`.

The bound is written with the macros, constants or template parameters that the launches use, so
it follows them when they change. A launch with a larger block fails. So if not all launches are
known, or their sizes cannot be named at the kernel, the bound is the largest block seen, and
the rewrite needs `--allow assume`. It refuses if a block's size is not known at all.)",
    R"(// cuda-rewrite --only launch-bounds
constexpr int kThreads = 256;

static __global__ void clear(float *x) { x[blockIdx.x * blockDim.x + threadIdx.x] = 0; }

void run(float *x, int blocks) { clear<<<blocks, kThreads>>>(x); })",
    42,
    nullptr,
    run,
    {{"min-blocks",
      "The blocks that must fit on a multiprocessor; by default, left to ptxas.",
      {1, 2, 3, 4, 6, 8}}},
}};

} // namespace
} // namespace cuperf
