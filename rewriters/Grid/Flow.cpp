#include "Kernel/Facts/Effects.h"

#include "Kernel/Library.h"
#include "rewriters/Grid/Follower.h"

using namespace clang;

namespace cuperf::grid {
namespace {

bool isOnlyAJump(const Stmt *statement) {
  if (const auto *block = dyn_cast<CompoundStmt>(statement); block && block->size() == 1)
    return isOnlyAJump(block->body_front());
  const auto *exit = dyn_cast<ReturnStmt>(statement);
  return (exit && !exit->getRetValue()) || isa<BreakStmt, ContinueStmt>(statement);
}

} // namespace

const VarDecl *storageOf(const Expr *lvalue) {
  lvalue = lvalue->IgnoreParenImpCasts();
  if (const auto *member = dyn_cast<MemberExpr>(lvalue))
    return member->isArrow() ? nullptr : storageOf(member->getBase());
  if (const auto *element = dyn_cast<ArraySubscriptExpr>(lvalue))
    return element->getBase()->IgnoreParenImpCasts()->getType()->isArrayType()
               ? storageOf(element->getBase())
               : nullptr;
  return variableOf(lvalue);
}

std::vector<const VarDecl *> variablesChangedBy(const Stmt *code) {
  std::vector<const VarDecl *> changed;
  forEach<Expr>(code, [&](const Expr &expression) {
    const Expr *target = targetOf(expression);
    if (const VarDecl *variable = target ? storageOf(target) : nullptr;
        variable && variable->hasLocalStorage())
      changed.push_back(variable);
  });
  return changed;
}

bool callsForCoordinates(const Stmt &code, const SourceMap &source) {
  const FunctionDecl *callee = calleeOf(code);
  bool reads = false;
  if (callee && callee->getDefinition() && !isLibraryFunction(*callee, source))
    forEachReachable(*callee->getDefinition(), source, [&](const Stmt &part, const FunctionDecl &) {
      const auto *name = dyn_cast<DeclRefExpr>(&part);
      reads |= name && (builtinOf(*name->getDecl()) || simpleName(*name->getDecl()) == "warpSize");
    });
  return reads;
}

std::string asWhole(const Expr &code, const std::string &text) {
  const Expr *written = code.IgnoreUnlessSpelledInSource();
  const auto *call = dyn_cast<CXXOperatorCallExpr>(written);
  const bool isLoose =
      isa<BinaryOperator, AbstractConditionalOperator, UnaryOperator, CStyleCastExpr>(written) ||
      (call && call->getOperator() != OO_Call && call->getOperator() != OO_Subscript);
  return isLoose && written->getBeginLoc().isMacroID() && !isa<ParenExpr>(code.IgnoreImplicit()) &&
                 asOperand(text) == text
             ? concat("(", text, ")")
             : text;
}

std::string plainName(QualType type) {
  return type->isBooleanType() ? "bool"
                               : type.getCanonicalType().getUnqualifiedType().getAsString();
}

bool isIndexType(QualType type, const ASTContext &context) {
  return type->isIntegerType() && !type->isEnumeralType() && context.getTypeSize(type) >= 32;
}

const Stmt *bare(const Stmt *statement) {
  const auto *attributed = dyn_cast_or_null<AttributedStmt>(statement);
  return attributed ? bare(attributed->getSubStmt()) : statement;
}

Flow followThread(const FunctionDecl &kernel, const UnitIndex &index, const FlowSettings &settings,
                  Algebra &algebra) {
  return Follower(kernel, index, settings, algebra).run();
}

Flow Follower::run() {
  for (const ParmVarDecl *parameter : kernel_.parameters()) {
    const auto fixed = settings_.fixedParameters.find(parameter);
    variables_[parameter] =
        fixed == settings_.fixedParameters.end()
            ? argument(*parameter, parameter->getNameAsString(), parameter->getType())
            : Value{fixed->second, {}, parameter->getNameAsString()};
  }
  for (const auto &[parameter, offset] : settings_.steppedParameters)
    variables_[parameter] = {variables_[parameter].number + offset, variables_[parameter].buffer};
  execute(kernel_.getBody());
  return std::move(flow_);
}

unsigned Follower::execute(const Stmt *statement) {
  statement = bare(statement);
  if (!statement || isa<NullStmt>(statement))
    return 0;
  if (const auto *block = dyn_cast<CompoundStmt>(statement))
    return executeBlock(*block);
  if (isa<ForStmt, WhileStmt, DoStmt>(statement))
    return executeLoop(*statement);
  if (isOnlyAJump(statement))
    return isa<ReturnStmt>(statement) ? Returns : isa<BreakStmt>(statement) ? Breaks : Continues;
  unsigned jumps = 0;
  if (const auto *expression = dyn_cast<Expr>(statement))
    evaluate(*expression);
  else if (const auto *declarations = dyn_cast<DeclStmt>(statement))
    for (const Decl *declaration : declarations->decls())
      declare(*declaration);
  else if (const auto *choice = dyn_cast<IfStmt>(statement);
           choice && !choice->getInit() && !choice->getConditionVariable())
    branch(*choice->getCond(), *choice,
           [&](bool holds) { jumps |= execute(holds ? choice->getThen() : choice->getElse()); });
  else
    throw Refusal(index_.source().locate(statement->getBeginLoc()),
                  "the analysis does not follow this kind of statement");
  return jumps;
}

unsigned Follower::executeBlock(const CompoundStmt &block) {
  const size_t outerConditions = conditions_.size();
  unsigned jumps = 0;
  for (const Stmt *statement : block.body())
    if (const unsigned leaving = execute(statement)) {
      jumps |= leaving;
      const auto *guard = dyn_cast<IfStmt>(statement);
      const bool isPlain = guard && !guard->getElse() && isOnlyAJump(guard->getThen());
      conditions_.push_back({isPlain ? guard->getCond() : nullptr, false, statement});
    }
  conditions_.resize(outerConditions);
  return jumps;
}

void Follower::declare(const Decl &declaration) {
  if (isa<TypedefNameDecl, StaticAssertDecl>(declaration))
    return;
  const auto *variable = dyn_cast<VarDecl>(&declaration);
  const Location where = index_.source().locate(declaration.getLocation());
  if (variable && spaceOf(*variable) == Space::Shared)
    throw Refusal(where, "the kernel's threads work together through shared memory");
  if (!variable || isa<DecompositionDecl>(variable) || variable->getType()->isReferenceType() ||
      variable->getType().isDestructedType() ||
      (!variable->hasLocalStorage() && !variable->getType().isConstQualified()))
    throw Refusal(where, "the analysis does not follow this kind of declaration");
  variables_[variable] =
      variable->getInit() ? evaluate(*variable->getInit()) : Value{algebra_.unknown()};
}

Value Follower::select(const Value &test, const Value &whenTrue, const Value &whenFalse) {
  if (whenTrue.number == whenFalse.number && whenTrue.buffer == whenFalse.buffer)
    return whenTrue;
  const bool isOnHost = !test.text.empty() && !whenTrue.text.empty() && !whenFalse.text.empty();
  Value chosen = opaque("?", {test, whenTrue, whenFalse},
                        isOnHost && !whenTrue.buffer
                            ? concat(asOperand(test.text), " ? ", asOperand(whenTrue.text), " : ",
                                     asOperand(whenFalse.text))
                            : "");
  if (whenTrue.buffer == whenFalse.buffer && !whenTrue.isBytes && !whenFalse.isBytes)
    chosen.buffer = whenTrue.buffer;
  return chosen;
}

Value Follower::branch(const Expr &test, const Stmt &owner, llvm::function_ref<void(bool)> arm) {
  Value outcome = evaluate(test);
  Variables other = variables_;
  for (const bool holds : {true, false}) {
    conditions_.push_back({&test, holds, &owner});
    arm(holds);
    conditions_.pop_back();
    std::swap(variables_, other);
  }
  for (auto &[variable, value] : variables_)
    if (const auto alternative = other.find(variable); alternative != other.end())
      value = select(outcome, value, alternative->second);
  return outcome;
}

} // namespace cuperf::grid
