#include "Kernel/Facts/Aliasing.h"
#include "Kernel/Facts/Callers.h"
#include "Kernel/Facts/Configuration.h"
#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"
#include "Kernel/KernelEvaluation.h"
#include "Kernel/Library.h"
#include "rewriters/RewriteContext.h"

#include <clang/AST/Attr.h>

using namespace clang;

namespace cuperf {
namespace {

constexpr const char *kWhy =
    "Lanes run along the contiguous dimension, so that a warp's accesses coalesce.";

/// Renumbers the threads within each block. Every block keeps its set of indexes, so this changes
/// only which threads share a warp.
class AxisSwap {
public:
  AxisSwap(RewriteContext &context, Attempt &attempt)
      : context_(context), source_(context.source), attempt_(attempt) {}

  void run() {
    const auto [before, after] = requireGainInEveryLaunch();
    forEachReachable(context_.kernel, source_,
                     [&](const Stmt &statement, const FunctionDecl &owner) {
                       requireIndifferenceToWarps(statement, owner);
                     });
    scanSharedAccesses(context_.kernel.getBody());
    collectCoordinates();
    context_.requireOneMeaning();
    const auto *body = dyn_cast<CompoundStmt>(context_.kernel.getBody());
    if (!body || body->body_empty())
      context_.refuse(*context_.kernel.getBody(), "the kernel's body is not a plain block");
    const bool withLaunches = swapLaunches();
    attempt_.editor.insertLines(*body->body_front(),
                                withLaunches ? swapAxisNames() : renumberInKernel());
    attempt_.summary =
        concat(withLaunches ? "exchange the block's x and y in the kernel and its launches"
                            : "renumber the threads of each block",
               ": ", formatNumber(before, 0), " -> ", formatNumber(after, 0),
               " sectors and wavefronts per warp, predicted");
  }

private:
  std::pair<double, double> requireGainInEveryLaunch() const {
    std::pair<double, double> first;
    for (const auto [model, swapped] :
         llvm::reverse(llvm::zip_equal(context_.models, context_.costAlongY))) {
      const Location &where = model.launch.isSeen() ? model.launch.call.where : model.where;
      if (const auto axis = model.ignoredThreadAxis())
        throw Refusal(where, "the kernel ignores threadIdx.", "xyz"[*axis],
                      ", so its threads race, and the outcome would change");
      first = {memoryCostOf(model), swapped.value_or(0)};
      if (!swapped) {
        const auto other =
            evaluateKernel(context_.index, context_.kernel, model.launch, LaneOrder::AlongY);
        first.second = other ? memoryCostOf(*other) : first.first;
      }
      if (first.second > first.first)
        throw Refusal(where, "this launch would get slower");
    }
    return first;
  }

  void requireIndifferenceToWarps(const Stmt &statement, const FunctionDecl &owner) const {
    if (const auto variant =
            &statement == owner.getBody() ? variantCodeIn(statement, owner, source_) : std::nullopt)
      throw Refusal(*variant, "other builds compile other code here, which was not checked");
    if (isa<AsmStmt>(statement))
      context_.refuse(statement, "inline assembly may depend on which threads share a warp");
    if (const auto *value = dyn_cast<Expr>(&statement);
        value && value->isGLValue() && value->getType().isVolatileQualified())
      context_.refuse(statement,
                      "a volatile access may rely on the lanes of a warp running in lockstep");
    if (const VarDecl *variable =
            isa<DeclRefExpr>(statement) ? variableOf(cast<Expr>(&statement)) : nullptr) {
      if (simpleName(*variable) == "warpSize")
        context_.refuse(statement, "it uses warpSize, so warp membership may matter");
      const auto builtin = builtinOf(*variable);
      if (&owner != &context_.kernel &&
          (builtin == Builtin::ThreadIdx || builtin == Builtin::BlockDim ||
           spaceOf(*variable) == Space::Shared))
        context_.refuse(statement, context_.quote(statement),
                        " is used in a function that other kernels may call");
    }
    if (isa<CallExpr, CXXConstructExpr>(statement))
      requireIndifferentCall(cast<Expr>(statement), owner);
  }

  void requireIndifferentCall(const Expr &call, const FunctionDecl &owner) const {
    const FunctionDecl *callee = calleeOf(call);
    if (callee && (callee->isTrivial() || callee->isImplicit()))
      return;
    const bool isLibrary = callee && isLibraryFunction(*callee, source_);
    if (!isLibrary && (!callee || !callee->isDefined() || isa<CUDAKernelCallExpr>(call)))
      context_.refuse(call, "the code that ", context_.quote(call), " runs cannot be seen");
    if (!isLibrary)
      return;
    const LibraryRole role = roleOf(*callee);
    if (role == LibraryRole::WarpLevel ||
        (role == LibraryRole::Other && !isOneOf(topNamespace(*callee), {"", "std"})))
      context_.refuse(call, context_.quote(call), " may depend on which threads share a warp");
    const bool commutes = call.getType()->isIntegerType() && commutesWithItself(*callee);
    if (role == LibraryRole::Atomic && (!commutes || isa_and_nonnull<Expr, DeclStmt, ReturnStmt>(
                                                         context_.index.parentOf(call, owner))))
      context_.refuse(call, "the outcome of ", context_.quote(call),
                      " depends on the order of the lanes");
  }

  const VarDecl *sharedTargetOf(const Provenance &provenance) const {
    const auto *found = llvm::find_if(provenance.variables, [](const VarDecl *variable) {
      return spaceOf(*variable) == Space::Shared;
    });
    return found == provenance.variables.end() ? nullptr : *found;
  }

  /// Without a barrier, only a warp's lockstep lets one thread read what another has written.
  void scanSharedAccesses(const Stmt *code) {
    walk(code, [&](const Stmt &statement) {
      if (&statement != code && isa<ForStmt, WhileStmt, DoStmt, CXXForRangeStmt>(statement) &&
          loopDepth_ < kMaxRepeatedDepth) {
        // Twice, so that the end of one iteration meets the start of the next.
        ++loopDepth_;
        scanSharedAccesses(&statement);
        scanSharedAccesses(&statement);
        --loopDepth_;
        return false;
      }
      const FunctionDecl *callee = calleeOf(statement);
      const bool isLibrary = callee && isLibraryFunction(*callee, source_);
      if (isLibrary && roleOf(*callee) == LibraryRole::BlockBarrier)
        sinceBarrier_.clear();
      if (const auto *call = dyn_cast<CallExpr>(&statement);
          call && !isLibrary && !(callee && callee->isTrivial()))
        for (const Expr *argument : call->arguments())
          if ((argument->isGLValue() &&
               sharedTargetOf(provenanceOfLvalue(*argument, context_.index))) ||
              (argument->getType()->isPointerType() &&
               sharedTargetOf(provenanceOfPointer(*argument, context_.index))))
            context_.refuse(*argument, "shared memory is handed to a function, where lanes may "
                                       "exchange data without a barrier");
      if (isMemoryAccess(statement) ||
          (isa<DeclRefExpr>(statement) && cast<Expr>(statement).getType()->isScalarType()))
        noteSharedAccess(cast<Expr>(statement));
      return true;
    });
  }

  void noteSharedAccess(const Expr &access) {
    const VarDecl *array = sharedTargetOf(provenanceOfLvalue(access, context_.index));
    if (!array)
      return;
    const bool writes = useOf(access, context_.kernel, context_.index).kind == Use::Kind::Write;
    for (const auto &[otherArray, other, otherWrites] : sinceBarrier_)
      if (otherArray == array && writes != otherWrites &&
          (isa<DeclRefExpr>(access) || !isSameExpression(*other, access, context_.index.context())))
        context_.refuse(access, "no barrier separates ", context_.quote(access), " from ",
                        context_.quote(*other), ", so the lanes of a warp may be exchanging data");
    sinceBarrier_.emplace_back(array, &access, writes);
  }

  void collectCoordinates() {
    for (const char *name : {"threadIdx", "blockDim"})
      if (const auto unseen = unseenUseOf(name, context_.kernel, source_))
        throw Refusal(*unseen, "this use of ", name, " is not part of the code that was analysed");
    walk(context_.kernel.getBody(), [&](const Stmt &statement) {
      const auto coordinate = coordinateOf(statement);
      const VarDecl *whole =
          isa<DeclRefExpr>(statement) ? variableOf(cast<Expr>(&statement)) : nullptr;
      const bool moves =
          coordinate && coordinate->axis < 2 &&
          (coordinate->builtin == Builtin::ThreadIdx || coordinate->builtin == Builtin::BlockDim);
      if (moves &&
          !source_.contains(context_.kernel.getBody()->getSourceRange(), statement.getBeginLoc()))
        context_.refuse(statement, context_.quote(statement),
                        " is a default that other kernels may use");
      if (moves)
        coordinates_.emplace_back(&statement, *coordinate);
      else if (whole &&
               (builtinOf(*whole) == Builtin::ThreadIdx || builtinOf(*whole) == Builtin::BlockDim))
        context_.refuse(statement, context_.quote(statement), " is used as a whole");
      return !coordinate;
    });
  }

  /// The launches of all instantiations, if those are certainly all and each is this kernel's
  /// alone.
  std::optional<std::vector<const CUDAKernelCallExpr *>> ownLaunches() const {
    const FunctionDecl *written = &writtenForm(context_.kernel);
    std::vector<const CUDAKernelCallExpr *> launches;
    for (const FunctionDecl *instance : context_.index.kernels()) {
      if (&writtenForm(*instance) != written)
        continue;
      const Callers callers = callersOf(*instance, context_.index, context_.program);
      if (callers.incomplete ||
          llvm::any_of(instance->specific_attrs<AnnotateAttr>(), [](const AnnotateAttr *note) {
            return note->getAnnotation() == "block_size";
          }))
        return std::nullopt;
      for (const UnitIndex::Reference &reference : callers.calls)
        launches.push_back(dyn_cast<CUDAKernelCallExpr>(reference.call));
    }
    for (const CUDAKernelCallExpr *launch : launches) {
      if (!launch ||
          !source_.sources().isInMainFile(source_.sources().getExpansionLoc(launch->getBeginLoc())))
        return std::nullopt;
      for (const UnitIndex::LaunchSite &site : context_.index.launchSites())
        if (site.call->getBeginLoc() == launch->getBeginLoc() &&
            !llvm::is_contained(launches, site.call))
          return std::nullopt;
    }
    return launches;
  }

  /// `dim3(x, y)` or `dim3(x, y, z)` under the copies and temporaries around it.
  static const CXXConstructExpr *writtenShape(const Expr *shape) {
    const auto *construction =
        dyn_cast<CXXConstructExpr>(shape->IgnoreUnlessSpelledInSource()->IgnoreParenCasts());
    return construction && construction->getNumArgs() == 3 &&
                   !isa<CXXDefaultArgExpr>(construction->getArg(1))
               ? construction
               : nullptr;
  }

  bool swapBlockArgument(const Expr &block, SourceEditor &editor) const {
    const VarDecl *variable = variableOf(block.IgnoreUnlessSpelledInSource());
    const bool isFixed = variable && variable->getInit() && !isa<ParmVarDecl>(variable) &&
                         !source_.inactiveUseOf(variable->getName()) &&
                         (variable->getType().isConstQualified() ||
                          (variable->isLocalVarDecl() &&
                           !changeOf(*variable, *ownerOf(*variable)->getBody(), context_.index)));
    const CXXConstructExpr *shape = writtenShape(isFixed ? variable->getInit() : &block);
    if (Configuration(context_.index).codeMacroIn(block.getSourceRange()) ||
        (shape && Configuration(context_.index).codeMacroIn(shape->getSourceRange())) ||
        source_.conditionalIn(block.getSourceRange()) ||
        (shape && source_.conditionalIn(shape->getSourceRange())))
      return false;
    if (shape && llvm::any_of(shape->arguments(), [&](const Expr *size) {
          return size->HasSideEffects(context_.index.context());
        }))
      return false;
    const auto textOf = [&](int axis) {
      return editor.copy(shape->getArg(axis)->getSourceRange());
    };
    if (shape && textOf(0) == textOf(1))
      return true;
    if (variable && variable->getType()->getAsCXXRecordDecl() &&
        simpleName(*variable->getType()->getAsCXXRecordDecl()) == "dim3") {
      const std::string name = editor.copy(block.getSourceRange());
      const bool isFlat = shape && isa<CXXDefaultArgExpr>(shape->getArg(2));
      editor.replace(block.getSourceRange(), concat("dim3(", name, ".y, ", name, ".x",
                                                    isFlat ? "" : concat(", ", name, ".z"), ")"));
      return true;
    }
    for (int axis = 0; shape && !variable && axis < 2; ++axis)
      editor.replace(shape->getArg(axis)->getSourceRange(), textOf(1 - axis));
    return shape && !variable;
  }

  /// Edits every launch, or none.
  bool swapLaunches() {
    const auto launches = ownLaunches();
    if (!launches || llvm::any_of(coordinates_, [&](const auto &use) {
          return !attempt_.editor.isEditable(use.second.axisToken);
        }))
      return false;
    const auto swapAll = [&](SourceEditor &editor) {
      return llvm::all_of(*launches, [&](const CUDAKernelCallExpr *launch) {
        const CallExpr *configuration = launch->getConfig();
        return configuration && configuration->getNumArgs() >= 2 &&
               !configuration->getRParenLoc().isMacroID() &&
               swapBlockArgument(*configuration->getArg(1), editor);
      });
    };
    try {
      SourceEditor trial(source_);
      return swapAll(trial) && swapAll(attempt_.editor);
    } catch (const Refusal &) {
      return false;
    }
  }

  Strings swapAxisNames() {
    for (const auto &[use, coordinate] : coordinates_) {
      // As a macro's argument, the same `x` may also pick the axis of blockIdx.
      if (coordinate.axisToken.isMacroID() && !attempt_.editor.isEditable(use->getSourceRange()))
        context_.refuse(*use, "a macro chooses the axis");
      attempt_.editor.replace(coordinate.axisToken, coordinate.axis == 0 ? "y" : "x");
    }
    return attempt_.comments(kWhy);
  }

  /// Needs no change to any launch, and so suits kernels whose launches cannot all be edited.
  Strings renumberInKernel() {
    SourceEditor &editor = attempt_.editor;
    const std::string rank = editor.freshName("threadRank", context_.kernel);
    const std::string names[] = {editor.freshName("threadX", context_.kernel),
                                 editor.freshName("threadY", context_.kernel)};
    for (const auto &[use, coordinate] : coordinates_) {
      for (const Stmt *outer = use; outer; outer = context_.parentOf(*outer))
        if (isa<LambdaExpr>(outer) && coordinate.builtin == Builtin::ThreadIdx)
          context_.refuse(*use, "threadIdx is read inside a lambda");
      if (coordinate.builtin == Builtin::ThreadIdx)
        editor.replace(use->getSourceRange(), names[coordinate.axis]);
    }
    Strings lines = attempt_.comments(kWhy);
    lines.push_back(concat("const unsigned ", rank, " = threadIdx.y * blockDim.x + threadIdx.x;"));
    lines.push_back(concat("const unsigned ", names[0], " = ", rank, " / blockDim.y;"));
    lines.push_back(concat("const unsigned ", names[1], " = ", rank, " % blockDim.y;"));
    return lines;
  }

  static constexpr int kMaxRepeatedDepth = 6;

  RewriteContext &context_;
  const SourceMap &source_;
  Attempt &attempt_;
  std::vector<std::pair<const Stmt *, Coordinate>> coordinates_;
  std::vector<std::tuple<const VarDecl *, const Expr *, bool>> sinceBarrier_;
  int loopDepth_ = 0;
};

bool isCandidate(const Access &access) { return access.pattern == AccessPattern::SwappedAxes; }

void run(RewriteContext &context) {
  const Access *worst = nullptr;
  for (const KernelModel &model : context.models)
    for (const Access &access : model.accesses)
      if (isCandidate(access) && (!worst || access.waste() > worst->waste()))
        worst = &access;
  if (worst)
    context.attempt(context.models.front().where, worst->where,
                    [&](Attempt &attempt) { AxisSwap(context, attempt).run(); });
}

const Registered<Rewriter> rewriter{{
    "swap-axes",
    "cuda-uncoalesced-access",
    "Renumbers a block's threads, so that the lanes of a warp walk the contiguous dimension.",
    R"(Each block keeps exactly its set of indexes and the grid is unchanged, so partial blocks and the
grid's limits are not affected. It applies if the model predicts at least 20% fewer sectors and
wavefronts, and no launch gets worse.

If all launches are known, it swaps `x` and `y` of `threadIdx` and `blockDim` in the kernel, and
of the block in every launch. Otherwise it leaves the launches alone and computes the new
indexes at the top of the kernel, which is correct for any launch.

It refuses if it may matter which threads share a warp: with shuffles, votes, cooperative-groups
tiles, `warpSize`, `volatile`, inline assembly, shared data exchanged without a barrier, or
atomics whose order affects the result. It also refuses if a device function or a macro reads
`threadIdx`, or if the kernel has code under `#if`.)",
    R"(static __global__ void scale(float *image, int width) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  int column = blockIdx.y * blockDim.y + threadIdx.y;
  image[row * width + column] *= 2.0f;
}

void run(float *image) { scale<<<dim3(128, 32), dim3(8, 32)>>>(image, 1024); })",
    11,
    isCandidate,
    run,
}};

} // namespace
} // namespace cuperf
