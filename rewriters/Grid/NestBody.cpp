#include "Kernel/Facts/Uses.h"
#include "rewriters/Grid/NestReader.h"

using namespace clang;

namespace cuperf::grid {
namespace {

bool isReturn(const Stmt *code) {
  const std::vector<const Stmt *> statements = statementsOf(code);
  return statements.size() == 1 && isa<ReturnStmt>(statements.front());
}

} // namespace

void NestReader::readBody() {
  follow();
  nest_.axes = axes_;
  nest_.flat = flat_;
  nest_.conditions = conditions_;
  nest_.triangle = triangle_;
  nest_.nonNegative = nonNegative_;
  nest_.definitions = stepped_;
  nest_.head.clear();
  nest_.body.clear();
  guards_.clear();
  hasJumped_ = false;
  flatten(kernel_.getBody());
}

bool NestReader::hasEffects() const {
  return hasJumped_ || !nest_.head.empty() ||
         llvm::any_of(nest_.touchesIn(nest_.body), [](const Touch *each) { return each->writes; });
}

/// `isTail` says that nothing runs after the code.
void NestReader::flatten(const Stmt *code, bool isTail) {
  std::vector<const Stmt *> statements = statementsOf(code);
  for (const auto &[loop, counter] : settings_.liftedLoops)
    llvm::erase(statements, nest_.flow.loops.at(loop).increment);
  while (isTail && !statements.empty() && isa<ReturnStmt, NullStmt>(statements.back()))
    statements.pop_back();
  for (const Stmt *statement : statements) {
    const bool isLast = isTail && statement == statements.back();
    const auto *guard = dyn_cast<IfStmt>(statement);
    const bool exits = guard && isReturn(guard->getThen());
    if (const auto *declarations = dyn_cast<DeclStmt>(statement)) {
      declare(*declarations);
    } else if (guard && (!guard->getElse() || (isLast && isReturn(guard->getElse()))) &&
               (exits || isLast) && !hasEffects() &&
               absorbGuard(nest_, *guard->getCond(), !exits)) {
      guards_.insert(guard);
      if (!exits)
        flatten(guard->getThen());
    } else if (guard && !isLast && hidesALoop(*guard) && presumeGuard(nest_, *guard->getCond())) {
      guards_.insert(guard);
      flatten(guard->getThen(), false);
    } else if (isLast && isa<CompoundStmt>(statement)) {
      flatten(statement);
    } else if (!isa<NullStmt>(statement) && !defines(*statement) && !(isLast && lift(*statement))) {
      nest_.body.push_back({statement});
      hasJumped_ |= jumpOutOf(statement) != nullptr;
    }
  }
}

/// Whether it is around a loop, and its statements could stand in the scope outside it.
bool NestReader::hidesALoop(const IfStmt &guard) const {
  bool hasLoop = false;
  for (const Stmt *statement : statementsOf(guard.getThen())) {
    hasLoop |= nest_.loopOf({statement}) != nullptr;
    if (const auto *declarations = dyn_cast<DeclStmt>(statement))
      for (const Decl *declaration : declarations->decls())
        if (const auto *named = dyn_cast<NamedDecl>(declaration); named && hasNamesake(*named))
          return false;
  }
  return hasLoop && !guard.getElse() && !jumpOutOf(&guard);
}

/// Whether it can be computed again from the definitions; and if so, whether it is uniform.
std::optional<bool> NestReader::uniformityOf(const Expr &value) const {
  const Value *known = nest_.flow.valueOf(value);
  if (hasJumped_ || !known || !nest_.algebra.isKnown(known->number))
    return std::nullopt;
  bool isRepeatable = variablesChangedBy(&value).empty();
  bool isUniform = true;
  for (const Touch *touch : nest_.touchesIn(Step{&value}))
    isRepeatable &= !nest_.flow.isWritten(touch->buffer) && !hasEffects();
  forEach<Expr>(&value, [&](const Expr &part) {
    const auto coordinate = coordinateOf(part);
    isUniform &= coordinate ? coordinate->builtin >= Builtin::BlockDim
                            : !callsForCoordinates(part, index_.source());
    const VarDecl *variable = isa<DeclRefExpr>(part) ? variableOf(&part) : nullptr;
    if (!variable || !ownerOf(*variable))
      return;
    const auto definition = llvm::find_if(
        nest_.definitions, [&](const Definition &each) { return each.name == variable; });
    const bool isDefined = definition != nest_.definitions.end();
    isRepeatable &=
        isDefined || (isa<ParmVarDecl>(variable) && !llvm::is_contained(changed_, variable));
    isUniform &= !isDefined || definition->isUniform;
  });
  return isRepeatable ? std::optional(isUniform) : std::nullopt;
}

/// Whether each of its uses is in a loop that counts with it.
bool NestReader::isOnlyACounter(const VarDecl &variable) const {
  return llvm::all_of(usesOf(variable, index_), [&](const Use &use) {
    return llvm::any_of(nest_.flow.loops, [&](const auto &entry) {
      const Loop &loop = entry.second;
      return loop.counter == &variable && isInside(*use.lvalue, *loop.statement) &&
             !isInside(*use.lvalue, *loop.start);
    });
  });
}

void NestReader::declare(const DeclStmt &statement) {
  for (const Decl *declaration : statement.decls()) {
    const auto *variable = dyn_cast<VarDecl>(declaration);
    if (const auto *type = dyn_cast<TypedefNameDecl>(declaration))
      nest_.definitions.push_back({.name = type, .declaration = &statement, .isUniform = true});
    if (!variable)
      continue;
    const auto isUniform = variable->getInit() && !llvm::is_contained(changed_, variable)
                               ? uniformityOf(*variable->getInit())
                               : std::nullopt;
    const Value *value = variable->getInit() ? nest_.flow.valueOf(*variable->getInit()) : nullptr;
    // Nothing uses a part of an axis once the axes are written out.
    if (!isUniform && value && nest_.algebra.has(value->number, Meaning::Kind::Position) &&
        nest_.algebra.isKnown(value->number) &&
        !variable->getInit()->HasSideEffects(index_.context(), false))
      continue;
    if (isUniform || (isOnlyACounter(*variable) &&
                      (!variable->getInit() || constantOf(variable->getInit(), index_.context()) ||
                       uniformityOf(*variable->getInit()))))
      nest_.definitions.push_back(
          {.name = variable, .declaration = &statement, .isUniform = isUniform.value_or(false)});
    else
      nest_.body.push_back({&statement, variable});
  }
}

/// Takes `i = ...;` for the initialiser of `i`, and `pointer += ...;` for that of an argument.
bool NestReader::defines(const Stmt &statement) {
  const auto *assignment = dyn_cast<BinaryOperator>(&statement);
  const VarDecl *variable =
      assignment && assignment->isAssignmentOp() ? variableOf(assignment->getLHS()) : nullptr;
  if (!variable || llvm::count(changed_, variable) != 1 ||
      usesOf(*variable, index_).front().lvalue != assignment->getLHS())
    return false;
  const auto declared =
      llvm::find_if(nest_.body, [&](const Step &step) { return step.variable == variable; });
  const bool isFirstValue =
      declared != nest_.body.end() && assignment->getOpcode() == BO_Assign &&
      (!variable->getInit() || constantOf(variable->getInit(), index_.context()));
  const bool isOffset = isa<ParmVarDecl>(variable) && assignment->getOpcode() == BO_AddAssign &&
                        llvm::none_of(nest_.flow.touches, std::mem_fn(&Touch::isAtomic));
  const auto isUniform =
      isFirstValue || isOffset ? uniformityOf(*assignment->getRHS()) : std::nullopt;
  if (!isUniform)
    return false;
  nest_.definitions.push_back(
      {.name = variable, .assignment = assignment, .isUniform = *isUniform});
  if (isFirstValue)
    nest_.body.erase(declared);
  return true;
}

} // namespace cuperf::grid
