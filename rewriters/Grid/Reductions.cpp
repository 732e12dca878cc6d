#include "rewriters/Grid/Reductions.h"

#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"
#include "Kernel/Library.h"

using namespace clang;

namespace cuperf::grid {
namespace {

class ReductionReader {
public:
  ReductionReader(llvm::function_ref<bool(const Expr &)> isIt, const RewriteContext &context)
      : isIt_(isIt), context_(context), ast_(context.index.context()) {}

  Reduction run(const Stmt &code) {
    walk(&code, [&](const Stmt &statement) {
      const auto *expression = dyn_cast<Expr>(&statement);
      if (!isa_and_nonnull<Expr, DeclStmt>(context_.parentOf(statement)))
        if (auto found =
                expression ? update(*expression->IgnoreImplicit()) : guardedUpdate(statement)) {
          if (result_.update && result_.combine != found->combine)
            context_.refuse(statement, "this and ", context_.quote(*result_.update),
                            " do not commute");
          found->update = &statement;
          result_ = *found;
        }
      if (expression && isIt_(*expression) && !explained_.contains(expression))
        context_.refuse(statement, "each iteration needs the ", context_.quote(statement),
                        " of the one before, in a way that is not a sum, a maximum by fmax, or an "
                        "operation on integers that can be regrouped");
      return true;
    });
    return result_;
  }

private:
  /// Accounts for one use.
  bool take(const Expr &operand) {
    const Expr *plain = operand.IgnoreParenImpCasts();
    return isIt_(*plain) && explained_.insert(plain).second;
  }

  std::optional<Reduction> arithmetic(BinaryOperatorKind opcode, QualType type,
                                      QualType working) const {
    const bool isFloating = type->isRealFloatingType();
    const bool isBitwise = opcode == BO_And || opcode == BO_Or || opcode == BO_Xor;
    // An integer that is cut from a float, or a bool from an integer, loses something at every
    // step.
    if (!isFloating && (!type->isIntegerType() || !working->isIntegerType() ||
                        (type->isBooleanType() && opcode != BO_Or)))
      return std::nullopt;
    if (opcode == BO_Add || opcode == BO_Sub)
      return Reduction{"${a} + ${b}", "0", isFloating};
    // Partial products of floats may overflow where the whole does not.
    if (opcode == BO_Mul && !isFloating)
      return Reduction{"${a} * ${b}", "1"};
    if (isBitwise)
      return Reduction{concat("${a} ", BinaryOperator::getOpcodeStr(opcode).str(), " ${b}"),
                       opcode == BO_Xor ? "0" : ""};
    return std::nullopt;
  }

  /// Takes the variable from a chain such as `a + s - b`, where it must not be subtracted.
  bool takeFromChain(const Expr &chain, BinaryOperatorKind opcode, QualType type) {
    const auto *link = dyn_cast<BinaryOperator>(chain.IgnoreParenImpCasts());
    if (!link)
      return take(chain);
    const bool subtracts = link->getOpcode() == BO_Sub;
    return (subtracts ? BO_Add : link->getOpcode()) == opcode &&
           arithmetic(opcode, type, link->getType()) &&
           (takeFromChain(*link->getLHS(), opcode, type) ||
            (!subtracts && takeFromChain(*link->getRHS(), opcode, type)));
  }

  bool hasType(const Expr &value, QualType type) const {
    return ast_.hasSameUnqualifiedType(value.IgnoreParenImpCasts()->getType(), type);
  }

  std::optional<Reduction> called(const CallExpr &call, QualType type) {
    const FunctionDecl *callee = calleeOf(call);
    if (!callee || !isLibraryFunction(*callee, context_.source) ||
        !ast_.hasSameUnqualifiedType(call.getType(), type))
      return std::nullopt;
    const StringRef name = simpleName(*callee);
    if (isOneOf(name, {"fma", "fmaf", "__fmaf_rn", "__fma_rn"}) && take(*call.getArg(2)))
      return arithmetic(BO_Add, type, type);
    // std::max compares, and so treats NaN unlike fmax does.
    if (isOneOf(name, {"max", "min", "fmax", "fmin", "fmaxf", "fminf"}) && call.getNumArgs() == 2 &&
        (name.starts_with("f") || topNamespace(*callee).empty() || type->isIntegerType()) &&
        (take(*call.getArg(0)) || take(*call.getArg(1))))
      return Reduction{type->isIntegerType() ? concat("${b} ", name.contains("max") ? ">" : "<",
                                                      " ${a} ? ${b} : ${a}")
                                             : concat("$", name.str(), "(${a}, ${b})")};
    return std::nullopt;
  }

  /// `candidate` replaces the variable where the comparison of the two is `holds`.
  std::optional<Reduction> extremum(const Expr &test, bool holds, const Expr &candidate,
                                    QualType type) {
    const auto *comparison = dyn_cast<BinaryOperator>(test.IgnoreParenImpCasts());
    // Among floats, the order decides which of two zeros is picked, and what a NaN does.
    if (!comparison || !comparison->isRelationalOp() || !hasType(candidate, type) ||
        !type->isIntegerType() || candidate.HasSideEffects(ast_, false))
      return std::nullopt;
    for (const bool isLeft : {true, false})
      if (isSameExpression(isLeft ? *comparison->getLHS() : *comparison->getRHS(), candidate,
                           ast_) &&
          take(isLeft ? *comparison->getRHS() : *comparison->getLHS())) {
        const bool isGreater = comparison->getOpcode() == BO_GT || comparison->getOpcode() == BO_GE;

        return Reduction{
            concat("${b} ", (isGreater == isLeft) == holds ? ">" : "<", " ${a} ? ${b} : ${a}")};
      }
    return std::nullopt;
  }

  std::optional<Reduction> update(const Expr &statement) {
    const Expr *target = isa<CallExpr>(statement) ? nullptr : targetOf(statement);
    if (!target || !isIt_(*target->IgnoreParens()))
      return std::nullopt;
    const QualType type = target->getType();
    std::optional<Reduction> found;
    if (isa<UnaryOperator>(statement)) {
      found = arithmetic(BO_Add, type, type);
    } else if (const auto *compound = dyn_cast<CompoundAssignOperator>(&statement)) {
      found = arithmetic(BinaryOperator::getOpForCompoundAssignment(compound->getOpcode()), type,
                         compound->getComputationResultType());
    } else {
      const Expr *value = cast<BinaryOperator>(statement).getRHS()->IgnoreParenImpCasts();
      if (const auto *chain = dyn_cast<BinaryOperator>(value)) {
        const BinaryOperatorKind opcode =
            chain->getOpcode() == BO_Sub ? BO_Add : chain->getOpcode();
        found = takeFromChain(*chain, opcode, type) ? arithmetic(opcode, type, chain->getType())
                                                    : std::nullopt;
      } else if (const auto *call = dyn_cast<CallExpr>(value)) {
        found = called(*call, type);
      } else if (const auto *choice = dyn_cast<ConditionalOperator>(value)) {
        const bool holds = take(*choice->getFalseExpr());
        if (holds || take(*choice->getTrueExpr()))
          found = extremum(*choice->getCond(), holds,
                           holds ? *choice->getTrueExpr() : *choice->getFalseExpr(), type);
      }
    }
    return found && take(*target) ? found : std::nullopt;
  }

  /// `if (x > best) best = x;`
  std::optional<Reduction> guardedUpdate(const Stmt &statement) {
    const auto *choice = dyn_cast<IfStmt>(&statement);
    const Stmt *arm = choice && !choice->getElse() ? choice->getThen() : nullptr;
    if (const auto *block = dyn_cast_or_null<CompoundStmt>(arm); block && block->size() == 1)
      arm = block->body_front();
    const auto *assignment = dyn_cast_or_null<BinaryOperator>(arm);
    if (!assignment || assignment->getOpcode() != BO_Assign ||
        !isIt_(*assignment->getLHS()->IgnoreParens()))
      return std::nullopt;
    auto found = extremum(*choice->getCond(), true, *assignment->getRHS(), assignment->getType());
    return found && take(*assignment->getLHS()) ? found : std::nullopt;
  }

  llvm::function_ref<bool(const Expr &)> isIt_;
  const RewriteContext &context_;
  const ASTContext &ast_;
  std::set<const Expr *> explained_;
  Reduction result_;
};

} // namespace

Reduction requireReduction(const Stmt &code, llvm::function_ref<bool(const Expr &)> isIt,
                           const RewriteContext &context) {
  return ReductionReader(isIt, context).run(code);
}

void requireCommutingAtomic(const Expr &call, const RewriteContext &context, Attempt &attempt) {
  const StringRef name = simpleName(*calleeOf(call));
  bool commutes = commutesWithItself(*calleeOf(call));
  forEach<CallExpr>(context.kernel.getBody(), [&](const CallExpr &other) {
    const FunctionDecl *callee = calleeOf(other);
    if (callee && simpleName(*callee).starts_with("atomic") && simpleName(*callee) != name) {
      const VarDecl *root = rootVariableOf(other.getArg(0));
      commutes &= isa_and_nonnull<ParmVarDecl>(root) &&
                  root != rootVariableOf(cast<CallExpr>(call).getArg(0));
    }
  });
  if (!commutes)
    context.refuse(call, "the outcome of ", context.quote(call),
                   " depends on the order of the iterations");
  if (!call.getType()->isIntegerType() && !attempt.regrouped)
    attempt.regrouped = Remark{context.source.locate(call.getBeginLoc()), context.quote(call)};
}

} // namespace cuperf::grid
