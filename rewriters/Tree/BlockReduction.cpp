#include "rewriters/Tree/BlockReduction.h"

#include "Kernel/Facts/Aliasing.h"
#include "Kernel/Facts/Definitions.h"
#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"
#include "Kernel/Library.h"
#include "rewriters/Tree/TreeSurroundings.h"

using namespace clang;

namespace cuperf {

BlockReduction::BlockReduction(TreeScope &context, const Stmt &loop)
    : context_(context), source_(context.source), tree_(context, loop), step_(tree_),
      sizing_(tree_) {
  requireShape();
  splitBody();
  for (const Stmt *statement : before_)
    walk(statement, [&](const Stmt &part) { return inspect(part, true); });
  for (const Stmt *statement : after_)
    walk(statement, [&](const Stmt &part) { return inspect(part, false); });
  tree_.forEachInStep([&](const Stmt &part) {
    if (const auto *name = dyn_cast<DeclRefExpr>(&part); name && builtinOf(*name->getDecl()))
      inspect(part, true);
    return true;
  });
}

void BlockReduction::requireShape() const {
  const Extent &block = sizing_.blocks.back();
  if (block[1] * block[2] != 1 || tree_.worksOnRows || sizing_.shape.size != block[0])
    context_.refuse(tree_.loop, "the tree does not have one element for each thread of a row");
  if (!endsWithFirstThread(tree_, sizing_))
    context_.refuse(tree_.loop, "other threads than the first go on after the tree");
  if (const auto variant = variantCodeIn(*context_.kernel.getBody(), context_.kernel, source_))
    throw Refusal(*variant, "other builds compile other code here, which was not checked");
  if (const Stmt *exit = tree_.divergence.exitBefore(tree_.statement))
    context_.refuse(*exit, "only some threads of a block may return here");
  for (const IndexArithmetic::Input &input : tree_.arithmetic.inputs())
    if (input.isLocal)
      context_.refuse(tree_.loop, "a launch cannot test the value of `", input.text, "`");
  for (const ParmVarDecl *parameter : context_.kernel.parameters())
    if (const Stmt *change = changeOf(*parameter, *context_.kernel.getBody(), context_.index);
        change && !(parameter->getType()->getAsCXXRecordDecl() &&
                    parameter->getType()->getAsCXXRecordDecl()->isEmpty()))
      context_.refuse(*change, "each thread needs its own ", context_.quote(*change));
}

void BlockReduction::splitBody() {
  for (const TreeLoop::Array &array : tree_.arrays) {
    const Provenance origin = provenanceOfLvalue(*array.firstElement, context_.index);
    const VarDecl *name = variableOf(array.base);
    const VarDecl *storage = origin.variables.size() == 1 ? origin.variables[0] : nullptr;
    if (!name || origin.lost || !origin.parameters.empty() || !storage ||
        spaceOf(*storage) != Space::Shared ||
        (name != storage && changeOf(*name, *context_.kernel.getBody(), context_.index)) ||
        llvm::any_of(dropped_, [&](const VarDecl *other) {
          return other == storage || (other->hasExternalStorage() && storage->hasExternalStorage());
        }))
      context_.refuse(*array.base, context_.quote(*array.base),
                      " is not a shared array of its own");
    dropped_.insert(name);
    dropped_.insert(storage);
    hasStaticArray_ |= !storage->hasExternalStorage();
  }
  const auto statements = statementsOf(*context_.kernel.getBody());
  const auto place = llvm::find(statements, &tree_.statement);
  after_.assign(place + 1, statements.end());

  const auto isDropped = [&](const Decl *declaration) {
    const auto *variable = dyn_cast<VarDecl>(declaration);
    return dropped_.contains(variable) &&
           (spaceOf(*variable) || !variable->getInit() ||
            !variable->getInit()->HasSideEffects(context_.index.context()));
  };
  // The threads only read memory, and keep to their own elements, so no barrier orders anything.
  std::copy_if(statements.begin(), place, std::back_inserter(before_), [&](const Stmt *statement) {
    const auto *declarations = dyn_cast<DeclStmt>(statement);
    return declarations ? !llvm::all_of(declarations->decls(), isDropped)
                        : !isBlockBarrier(*statement, source_);
  });
}

bool BlockReduction::inspect(const Stmt &part, bool isBefore) {
  if (const auto *element = dyn_cast<ArraySubscriptExpr>(&part))
    for (size_t array = 0; array < tree_.arrays.size(); ++array)
      if (variableOf(element->getBase()) == variableOf(tree_.arrays[array].base)) {
        noteElement(*element, array, isBefore);
        return false;
      }
  if (isa<LambdaExpr, LabelStmt>(part) ||
      (isa<CXXDefaultArgExpr, CXXDefaultInitExpr>(part) &&
       !cast<Expr>(part).isEvaluatable(context_.index.context())))
    context_.refuse(part, "this code cannot be run for another thread");
  if (isBefore && repeats(part) && !hasFewTrips(part))
    context_.refuse(part, "a lane would run this loop once for each of its threads");
  if (const auto *declarations = dyn_cast<DeclStmt>(&part))
    for (const Decl *each : declarations->decls())
      if (const auto *variable = dyn_cast<VarDecl>(each);
          variable && (dropped_.contains(variable) || variable->getType().isDestructedType() ||
                       (!variable->hasLocalStorage() && !spaceOf(*variable) &&
                        !variable->getType().isConstQualified())))
        context_.refuse(part, "this declaration cannot be repeated for each thread");
  const auto *name = dyn_cast<DeclRefExpr>(&part);
  if (name && builtinOf(*name->getDecl()) && !name->hasQualifier()) {
    builtins_.insert(*builtinOf(*name->getDecl()));
    return false;
  }
  requireSolitary(part, context_.kernel, isBefore);
  if (const FunctionDecl *callee = calleeOf(part);
      callee && callee->isDefined() && !isLibraryFunction(*callee, source_))
    forEachReachable(
        *callee->getDefinition(), source_, [&](const Stmt &inner, const FunctionDecl &owner) {
          if (const auto variant =
                  &inner == owner.getBody() ? variantCodeIn(inner, owner, source_) : std::nullopt)
            throw Refusal(*variant, "other builds compile other code here, which was not checked");
          if (!owner.isTrivial())
            requireSolitary(inner, owner, isBefore);
        });
  multiplies_ |= isBefore && mayBeProduct(part, source_);
  return true;
}

bool BlockReduction::hasFewTrips(const Stmt &loop) const {
  const auto *counted = dyn_cast<ForStmt>(&loop);
  const auto *test = dyn_cast_or_null<BinaryOperator>(
      counted && counted->getCond() ? counted->getCond()->IgnoreParenImpCasts() : nullptr);
  const auto bound = test && test->getOpcode() == BO_LT
                         ? constantOf(test->getRHS(), context_.index.context())
                         : std::nullopt;
  return context_.isRequested() || (bound && *bound <= 8);
}

void BlockReduction::requireSolitary(const Stmt &part, const FunctionDecl &owner,
                                     bool isBefore) const {
  const VarDecl *variable = isa<DeclRefExpr>(part) ? variableOf(cast<Expr>(&part)) : nullptr;
  const FunctionDecl *callee = calleeOf(part);
  const bool isLibrary = callee && !callee->isTrivial() && isLibraryFunction(*callee, source_);
  const LibraryRole role = isLibrary ? roleOf(*callee) : LibraryRole::Pure;
  if (isa<AsmStmt, CUDAKernelCallExpr, CXXNewExpr, CXXDeleteExpr>(part) ||
      (isa<CallExpr>(part) &&
       (!callee || !(isLibrary || callee->isTrivial() || callee->isDefined()))) ||
      role == LibraryRole::BlockBarrier || role == LibraryRole::WarpLevel ||
      (role == LibraryRole::Other && simpleName(*callee) != "printf" &&
       !isValueOperator(*callee)) ||
      (variable && (builtinOf(*variable) || spaceOf(*variable) == Space::Shared ||
                    dropped_.contains(variable))))
    context_.refuse(part, context_.quote(part), " may depend on the block that really runs it");
  const Expr *target = targetOf(part);
  const VarDecl *written =
      target && !isMemoryAccess(*target->IgnoreParens()) ? rootVariableOf(target) : nullptr;
  bool isOwn = written && isThreadVariable(*written);
  forEach<Expr>(target, [&](const Expr &inner) { isOwn &= !isMemoryAccess(inner); });
  if (const auto *element =
          dyn_cast_or_null<ArraySubscriptExpr>(target ? baseObjectOf(*target) : nullptr))
    isOwn |= &owner == &context_.kernel && dropped_.contains(variableOf(element->getBase()));
  const auto *value = dyn_cast<Expr>(&part);
  if (isBefore &&
      ((target && !isOwn) || (isLibrary && role > LibraryRole::Load && !isValueOperator(*callee)) ||
       (value && isMemoryAccess(part) && value->getType().isVolatileQualified())))
    context_.refuse(part, context_.quote(part), " may write to memory ahead of the tree");
}

bool BlockReduction::isValueOperator(const FunctionDecl &function) {
  return topNamespace(function).empty() &&
         (function.isOverloadedOperator() || isa<CXXConversionDecl>(function));
}

const Expr *BlockReduction::baseObjectOf(const Expr &lvalue) {
  const auto *member = dyn_cast<MemberExpr>(lvalue.IgnoreParens());
  return member && !member->isArrow() ? baseObjectOf(*member->getBase()) : lvalue.IgnoreParens();
}

void BlockReduction::noteElement(const ArraySubscriptExpr &element, size_t array, bool isBefore) {
  const Use use = useOf(element, context_.kernel, context_.index);
  if (use.kind > Use::Kind::Write ||
      element.getIdx()->HasSideEffects(context_.index.context(), false) ||
      !holdsForThreads(tree_, sizing_, *element.getIdx(), [&](int64_t index, int64_t rank) {
        return isBefore ? index == rank : index == 0 || rank != 0;
      }))
    context_.refuse(element, context_.quote(element), " may be the element of another thread");
  elements_.push_back({&element, array, isBefore});
}

} // namespace cuperf
