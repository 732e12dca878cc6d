#include "Analysis/MergedLoads.h"
#include "Kernel/Facts/Aliasing.h"
#include "Kernel/Facts/Callers.h"
#include "Kernel/Facts/Definitions.h"
#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/PointerFlow.h"
#include "Kernel/Facts/Uses.h"
#include "Kernel/Library.h"
#include "rewriters/RewriteContext.h"

#include <clang/AST/TypeLoc.h>

using namespace clang;

namespace cuperf {
namespace {

bool synchronises(const Stmt &part, const SourceMap &source) {
  const FunctionDecl *callee = calleeOf(part);
  if (callee && isLibraryFunction(*callee, source))
    return llvm::is_contained({LibraryRole::Atomic, LibraryRole::BlockBarrier, LibraryRole::Fence,
                               LibraryRole::WarpLevel},
                              roleOf(*callee)) ||
           topNamespace(*callee) == "cuda";
  const auto *value = dyn_cast<Expr>(&part);
  return value && value->isGLValue() && value->getType().isVolatileQualified();
}

/// Which pointers of one instantiation can be restricted.
class Pointers {
public:
  explicit Pointers(const RewriteContext &context) : context_(context), kernel_(context.kernel) {
    forEachReachable(kernel_, context.source,
                     [&](const Stmt &part, const FunctionDecl &owner) { inspect(part, owner); });
    for (const ParmVarDecl *parameter : kernel_.parameters())
      if (parameter->getType()->isPointerType())
        flows_.emplace(parameter, flowOf(*parameter, context.index));
    forEach<Stmt>(kernel_.getBody(), [&](const Stmt &part) {
      bool waits = synchronises(part, context.source);
      if (const FunctionDecl *callee = calleeOf(part);
          callee && callee->isDefined() && !isLibraryFunction(*callee, context.source))
        forEachReachable(*callee->getDefinition(), context.source,
                         [&](const Stmt &inner, const FunctionDecl &) {
                           waits |= synchronises(inner, context.source);
                         });
      if (waits)
        synchronisations_.push_back(&part);
    });
  }

  const PointerFlow &flow(unsigned position) const {
    return flows_.at(kernel_.getParamDecl(position));
  }

  /// Throws unless the parameter can be restricted, perhaps on assumptions.
  void prove(unsigned position, Attempt &attempt) const {
    const ParmVarDecl &parameter = *kernel_.getParamDecl(position);
    const std::string name = parameter.getNameAsString();
    const PointerFlow &own = flow(position);
    if (own.escape)
      context_.refuse(*own.escape, "the address in `", name,
                      "` is passed to code that was not analysed");
    if (const Stmt *between = own.write ? synchronisationWithin(own) : nullptr)
      context_.refuse(*between, "threads may pass data through `", name,
                      "` here, which `__restrict__` would let the compiler ignore");
    std::vector<const VarDecl *> others(globals_.begin(), globals_.end());
    for (const ParmVarDecl *other : kernel_.parameters())
      if (const auto found = flows_.find(other); other != &parameter && found != flows_.end() &&
                                                 !found->second.accesses.empty() &&
                                                 (own.write || found->second.write))
        others.push_back(other);
    for (const VarDecl *other : others) {
      const auto overlap = findOverlap(parameter, *other, context_.index, context_.program);
      if (overlap && overlap->isSeen)
        throw Refusal(overlap->reason);
      Strings pair = {name, other->getNameAsString()};
      llvm::sort(pair);
      if (overlap)
        attempt.assume(concat(pair[0], " and ", pair[1], " do not overlap"), overlap->reason);
    }
  }

  /// The qualifier tells the compiler nothing unless something is written, and something else is
  /// used.
  bool hasAnythingToGain() const {
    const auto used =
        llvm::count_if(flows_, [](const auto &entry) { return !entry.second.accesses.empty(); });
    return used + globals_.size() > 1;
  }

private:
  /// All memory that the kernel touches must be reached through its parameters, or by name.
  void inspect(const Stmt &part, const FunctionDecl &owner) {
    if (&part == owner.getBody())
      if (const auto variant = variantCodeIn(part, owner, context_.source))
        throw Refusal(*variant, "other builds compile other code here, which was not checked");
    const auto *value = dyn_cast<Expr>(&part);
    const FunctionDecl *callee = calleeOf(part);
    // A library's views and iterators hold pointers of their own.
    const bool usesView = callee && !callee->isTrivial() &&
                          isLibraryFunction(*callee, context_.source) &&
                          roleOf(*callee) != LibraryRole::Pure &&
                          !isOneOf(topNamespace(*callee), {"", "cooperative_groups", "nvcuda"});
    if (usesView || isa<AsmStmt, CUDAKernelCallExpr>(part) ||
        (isa<CallExpr>(part) && (!callee || !(callee->isDefined() || callee->isTrivial() ||
                                              isLibraryFunction(*callee, context_.source)))))
      context_.refuse(part, "this code may touch any memory");
    const auto requireTraced = [](const Provenance &provenance) {
      if (provenance.lost)
        throw Refusal(provenance.lost->where, provenance.lost->text,
                      ", so it may point into any buffer");
    };
    const auto *member = dyn_cast<MemberExpr>(&part);
    const bool isOwnField = member && isa<CXXThisExpr>(member->getBase()->IgnoreParenImpCasts()) &&
                            !member->getMemberDecl()->getType()->isReferenceType();
    if (isMemoryAccess(part) && !isOwnField)
      requireTraced(provenanceOfLvalue(*value, context_.index));
    for (const Stmt *child : part.children()) {
      const auto *argument = callee ? dyn_cast<Expr>(child) : nullptr;
      if (argument && argument->getType()->isObjectPointerType() &&
          !isa<StringLiteral>(argument->IgnoreParenImpCasts()))
        requireTraced(provenanceOfPointer(*argument, context_.index));
    }
    if (const VarDecl *variable = isa<DeclRefExpr>(part) ? variableOf(value) : nullptr;
        variable && spaceOf(*variable) == Space::Global && !builtinOf(*variable) &&
        !context_.source.isLibrary(*variable))
      globals_.insert(variable);
  }

  /// A barrier, fence or atomic that may run between two accesses.
  const Stmt *synchronisationWithin(const PointerFlow &flow) const {
    const SourceManager &sources = context_.source.sources();
    const auto mayPrecede = [&](const Stmt *first, const Stmt *second) {
      for (const Stmt *outer = first; outer; outer = context_.parentOf(*outer))
        if (isa<LambdaExpr>(outer) || (repeats(*outer) && isInside(*second, *outer)))
          return true;
      return !sources.isBeforeInTranslationUnit(
          sources.getExpansionRange(second->getEndLoc()).getEnd(),
          sources.getExpansionLoc(first->getBeginLoc()));
    };
    bool jumps = false;
    forEach<LabelStmt>(kernel_.getBody(), [&](const LabelStmt &) { jumps = true; });
    for (const Stmt *wait : synchronisations_)
      if (jumps || (llvm::any_of(flow.accesses,
                                 [&](const Stmt *access) { return mayPrecede(access, wait); }) &&
                    llvm::any_of(flow.accesses,
                                 [&](const Stmt *access) { return mayPrecede(wait, access); })))
        return wait;
    return nullptr;
  }

  const RewriteContext &context_;
  const FunctionDecl &kernel_;
  std::map<const ParmVarDecl *, PointerFlow> flows_;
  llvm::SetVector<const VarDecl *> globals_;
  std::vector<const Stmt *> synchronisations_;
};

bool isOpen(const ParmVarDecl &written) {
  const QualType type = written.getType();
  return written.getIdentifier() && written.getOriginalType()->isPointerType() &&
         !type.isRestrictQualified() && !type->isFunctionPointerType() &&
         !type->getPointeeType().isVolatileQualified();
}

/// `const` changes the kernel's type, so all of its declarations and uses must be in sight.
bool mayChangeType(const RewriteContext &context) {
  const FunctionDecl &kernel = context.kernel;
  const auto namesakes = kernel.getDeclContext()->getRedeclContext()->lookup(kernel.getDeclName());
  return context.parameter("const").value_or(1) == 1 && !kernel.isTemplated() &&
         !kernel.isFunctionTemplateSpecialization() && namesakes.isSingleResult() &&
         !callersOf(kernel, context.index, context.program).incomplete &&
         llvm::all_of(kernel.redecls(), [&](const FunctionDecl *declaration) {
           return context.source.sources().isWrittenInMainFile(declaration->getLocation());
         });
}

bool canTakeConst(const ParmVarDecl &parameter, const RewriteContext &context) {
  const QualType element = parameter.getType()->getPointeeType();
  return !element.isConstQualified() && !element->isPointerType() &&
         !unseenUseOf(parameter.getName(), context.kernel, context.source) &&
         llvm::all_of(context.kernel.redecls(), [&](const FunctionDecl *declaration) {
           const ParmVarDecl &each = *declaration->getParamDecl(parameter.getFunctionScopeIndex());
           return each.getTypeSourceInfo() &&
                  each.getTypeSourceInfo()
                      ->getTypeLoc()
                      .getUnqualifiedLoc()
                      .getAs<PointerTypeLoc>() &&
                  SourceEditor(context.source).isEditable(each.getBeginLoc());
         });
}

void qualify(const RewriteContext &context, Attempt &attempt, unsigned position, bool addsConst) {
  const FunctionDecl &written = writtenForm(context.kernel);
  for (const FunctionDecl *declaration : written.redecls()) {
    const ParmVarDecl &parameter = *declaration->getParamDecl(position);
    if (addsConst)
      attempt.editor.wrap(parameter.getBeginLoc(), "const ", "");
    const bool isOwnText = context.source.sources().isWrittenInSameFile(parameter.getLocation(),
                                                                        written.getLocation());
    if (declaration != written.getDefinition() && (!isOwnText || !isOpen(parameter)))
      continue;
    attempt.editor.wrap(parameter.getLocation(), "__restrict__ ", "");
  }
}

/// Restricts what it can, and throws the first obstacle if that is nothing.
void restrictPointers(RewriteContext &context, Attempt &attempt) {
  const FunctionDecl &written = writtenForm(context.kernel);
  const std::deque<RewriteContext> instantiations = context.instantiations();
  const std::vector<Pointers> all(instantiations.begin(), instantiations.end());
  if (llvm::any_of(written.parameters(),
                   [](const ParmVarDecl *parameter) { return parameter->isParameterPack(); }))
    throw Refusal(context.models.front().where, "the kernel has a parameter pack");
  for (const RewriteContext &instantiation : instantiations)
    for (const KernelModel &model : instantiation.models)
      for (const Access &access : model.accesses)
        if (access.accumulatesIn)
          instantiation.requireNoRaceOn(access.where);
  context.requireOneMeaning();
  std::optional<Remark> obstacle;
  Strings names;
  for (const ParmVarDecl *parameter : written.parameters()) {
    const unsigned position = parameter->getFunctionScopeIndex();
    if (!isOpen(*parameter) || llvm::all_of(all, [&](const Pointers &each) {
          return each.flow(position).accesses.empty() || !each.hasAnythingToGain();
        }))
      continue;
    Attempt trial{SourceEditor(context.source)};
    try {
      for (const Pointers &each : all)
        each.prove(position, trial);
    } catch (const Refusal &refusal) {
      obstacle = obstacle.value_or(refusal.reason);
      continue;
    }
    if (!trial.assumptions.empty() && !context.allows(SafetyLevel::Assume)) {
      const auto &[condition, doubt] = trial.assumptions.front();
      obstacle = obstacle.value_or(Remark{
          doubt.where,
          concat(doubt.text, "; --allow assume rewrites it anyway, assuming that ", condition)});
      continue;
    }
    for (const auto &[condition, doubt] : trial.assumptions)
      attempt.assume(condition, doubt);
    qualify(context, attempt, position,
            mayChangeType(context) && all.front().flow(position).onlyLoads &&
                canTakeConst(*parameter, context));
    names.push_back(concat("`", parameter->getNameAsString(), "`"));
  }
  if (names.empty())
    throw Refusal(obstacle.value_or(
        Remark{context.models.front().where, "no parameter has anything to gain from it"}));
  for (const RewriteContext &instantiation : instantiations)
    requireNoMergedLoad(instantiation.lowered());
  const Stmt &first = *cast<CompoundStmt>(written.getBody())->body_front();
  attempt.editor.insertLines(
      first,
      attempt.comments(
          "With __restrict__, no launch may pass a buffer that is written to as two arguments."));
  attempt.summary = concat("declare ", join(names, ", "), " as __restrict__");
}

bool isCandidate(const Access &access) { return access.accumulatesIn && access.mayBeAliased; }

void run(RewriteContext &context) {
  const Location &kernel = context.models.front().where;
  std::optional<Location> finding;
  for (const RewriteContext &instantiation : context.instantiations())
    for (const KernelModel &model : instantiation.models)
      if (const auto access = llvm::find_if(model.accesses, isCandidate);
          access != model.accesses.end())
        finding = access->where;
  if (context.program.restrictsArguments || (!finding && !context.isRequested()) ||
      llvm::none_of(writtenForm(context.kernel).parameters(),
                    [](const ParmVarDecl *parameter) { return isOpen(*parameter); }))
    return;
  context.attempt(kernel, finding.value_or(kernel), [&](Attempt &attempt) {
    try {
      restrictPointers(context, attempt);
    } catch (const Refusal &refusal) {
      // Unasked, it is the second choice after keep-in-register, which has told what is in the way.
      throw Mismatch(refusal.reason);
    }
  });
}

const Registered<Rewriter> rewriter{{
    "restrict",
    "cuda-global-accumulator",
    "Declares pointer parameters `__restrict__` and `const`, if the launches prove that they do "
    "not alias.",
    R"(The compiler can then keep values in registers across stores, and load through the read-only
cache. A parameter qualifies if, in every launch, it shares its allocation with no parameter
that is written. One that is itself written must share it with no parameter at all. Read-only
buffers may alias each other. If not all launches are known, the rewrite needs `--allow assume`.
`const` is added if the kernel only loads elements through the pointer, is not a template, and
has all its declarations and launches in one file.

It skips a parameter whose address is stored or passed to a library, and a written one with a
barrier, a fence or an atomic between its accesses. It refuses kernels with inline assembly, an
`#if`, an accumulator that threads race on, or a pointer that comes from memory, a struct or a
library's view.

By default it is proposed only for an accumulator in global memory that `keep-in-register` could
not fix. `--only restrict` tries it on any kernel.)",
    R"(// cuda-rewrite --only restrict
static __global__ void positives(float *values, float *sums, int count) {
  for (int k = 0; k < count; ++k)
    if (values[k] > 0)
      sums[threadIdx.x] += values[k];
}

void run(int count) {
  float *values, *sums;
  cudaMalloc(&values, count * sizeof(float));
  cudaMalloc(&sums, 32 * sizeof(float));
  positives<<<1, 32>>>(values, sums, count);
})",
    40,
    isCandidate,
    run,
    {{"const", "Whether to add `const` as well.", {0, 1}}},
}};

} // namespace
} // namespace cuperf
