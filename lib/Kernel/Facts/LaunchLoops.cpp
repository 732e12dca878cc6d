#include "Kernel/Facts/LaunchLoops.h"

#include "Frontend/RawTokens.h"
#include "Kernel/Facts/Dependencies.h"
#include "Kernel/Facts/Directives.h"
#include "Kernel/Facts/ErrorChecks.h"
#include "Kernel/Facts/HostValues.h"
#include "Kernel/Facts/Uses.h"

using namespace clang;

namespace cuperf {
namespace {

using Stride = LaunchLoop::Stride;

class LaunchLoopReader {
public:
  /// With a `call` of the function that launches, the loop is the one around that.
  LaunchLoopReader(const UnitIndex::Reference &launch, const UnitIndex::Reference *call,
                   const UnitIndex &index)
      : launcher_(*launch.user), user_(call ? *call->user : launcher_), index_(index),
        context_(index.context()), found_{cast<CUDAKernelCallExpr>(launch.call)} {
    if (call)
      found_.helperCall = *call;
  }

  std::variant<LaunchLoop, Remark> run() {
    const CallExpr &call = found_.helperCall ? *found_.helperCall->call : *found_.launch;
    const Stmt *statement = statementOf(call, user_);
    const auto *block = dyn_cast_or_null<CompoundStmt>(parentOf(*statement));
    const Stmt *body = block ? block : statement;
    const auto *loop = dyn_cast_or_null<ForStmt>(parentOf(*body));
    if (!loop || loop->getBody() != body || call.getBeginLoc().isMacroID())
      return obstacle(call, "the launch is not a statement of a `for` loop's body");
    std::vector<const Stmt *> others;
    if (block)
      readBlock(*block, *statement, others);
    if (found_.helperCall) {
      const Stmt *launch = statementOf(*found_.launch, launcher_);
      const auto *own = dyn_cast<CompoundStmt>(launcher_.getBody());
      if (!own || index_.parentOf(*launch, launcher_) != own ||
          call.getNumArgs() != launcher_.getNumParams())
        return obstacle(*found_.launch, "the launch is not a statement of its function's body");
      readBlock(*own, *launch, others);
      for (const auto [parameter, argument] : llvm::zip(launcher_.parameters(), call.arguments()))
        found_.values[parameter] = argument;
    }
    if (const Stmt *other = firstBesidesChecks(others, index_.source()))
      return obstacle(*other, "the loop does this as well as launch the kernel");
    if (const Stmt *declaration = block ? hidingDeclarationIn(*block, *loop) : nullptr)
      return obstacle(*declaration, "this hides a name that the loop also uses");
    if (!readHeader(*loop))
      return obstacle(*loop, "the loop does not count by one to a fixed end");
    if (const Expr *stream = varyingStreamIn(others))
      return obstacle(*stream, "the loop waits for another stream in each step");
    // OpenMP's loops must leave their counters alone, and Clang may not have been told of them.
    if (index_.source().conditionalIn(loop->getSourceRange()) || hasPragma(user_, index_.source()))
      return obstacle(*loop, "a preprocessor directive may change what the loop does");
    if (mayCallOtherCode(*loop, user_, index_))
      return obstacle(*loop, "with other types, the functions that the loop calls may do more");
    if (const auto variation = otherMeaningOf(*loop))
      return variation->remark("which was not checked");
    for (const Expr *part : found_.launch->getConfig()->arguments())
      if (!isFixed(*part))
        return obstacle(*part, "the launch's shape or stream may change from step to step");
    for (const Expr *argument : found_.launch->arguments())
      if (const auto stride = strideOf(*argument))
        found_.strides.push_back(*stride);
      else
        return obstacle(*argument, "this argument does not change by the same amount in each step");
    // Such a loop is there to time the kernel.
    if (llvm::all_of(found_.strides, [](const Stride &each) { return each.factor == 0; }))
      return obstacle(*found_.launch, "each step has the same arguments");
    return found_;
  }

private:
  const Stmt *parentOf(const Stmt &statement) const { return index_.parentOf(statement, user_); }
  const Stmt *statementOf(const CallExpr &call, const FunctionDecl &function) const {
    const Stmt *statement = &call;
    while (isa_and_nonnull<FullExpr>(index_.parentOf(*statement, function)))
      statement = index_.parentOf(*statement, function);
    return statement;
  }
  /// Notes the variables that only name a value, and collects the statements other than those.
  void readBlock(const CompoundStmt &block, const Stmt &launch, std::vector<const Stmt *> &others) {
    for (const Stmt *each : block.body())
      if (namesValues(*each, block, index_)) {
        for (const Decl *variable : cast<DeclStmt>(each)->decls())
          found_.values[variable] = cast<VarDecl>(variable)->getInit();
      } else if (each != &launch) {
        others.push_back(each);
      }
  }
  /// The loop's end and the strides are written again at the launch.
  const Stmt *hidingDeclarationIn(const CompoundStmt &block, const ForStmt &loop) const {
    for (const Stmt *statement : block.body())
      if (const auto *group = dyn_cast<DeclStmt>(statement))
        for (const Decl *declaration : group->decls()) {
          const auto *named = dyn_cast<VarDecl>(declaration);
          if (!named)
            return group;
          Strings earlier;
          for (const RawToken &token :
               rawTokensOf(index_.source().textOf({loop.getBeginLoc(), named->getLocation()})))
            earlier.push_back(token.text);
          if (named->getLocation().isFileID() && !earlier.empty())
            earlier.pop_back();
          if (index_.directives().closureOf(earlier).contains(named->getNameAsString()))
            return group;
        }
    return nullptr;
  }
  bool followsCounter(const Stmt &code) const {
    bool follows = false;
    forEach<DeclRefExpr>(&code, [&](const DeclRefExpr &name) {
      const Expr *value = found_.values.lookup(name.getDecl());
      // In `int n = n;` the name has no value to follow.
      follows |= name.getDecl() == found_.counter ||
                 (value && (isInside(name, *value) || followsCounter(*value)));
    });
    return follows;
  }
  Remark obstacle(const Stmt &where, const char *reason) const {
    return {index_.source().locate(where.getBeginLoc()), reason};
  }
  /// A macro or a helper that only checks for errors here may do more in another configuration.
  std::optional<Variation> otherMeaningOf(const ForStmt &loop) const {
    const Dependencies dependencies = dependenciesOf(loop, user_, index_);
    const Variation *variation = dependencies.find(
        {Variation::Kind::Code, Variation::Kind::Assertion, Variation::Kind::Directive});
    return variation ? std::optional(*variation) : std::nullopt;
  }

  const Expr *varyingStreamIn(llvm::ArrayRef<const Stmt *> checks) const {
    const Expr *varying = nullptr;
    for (const Stmt *check : checks)
      forEach<Expr>(check, [&](const Expr &part) {
        if (const CXXRecordDecl *record = part.getType()->getPointeeCXXRecordDecl();
            record && simpleName(*record) == "CUstream_st" && followsCounter(part))
          varying = &part;
      });
    return varying;
  }

  bool isWholeNumber(QualType type) const {
    return type->isIntegerType() && !type->isEnumeralType() && context_.getTypeSize(type) >= 32;
  }

  bool readHeader(const ForStmt &loop) {
    const Expr *step = loop.getInc() ? loop.getInc()->IgnoreParens() : nullptr;
    const auto *test =
        dyn_cast_or_null<BinaryOperator>(loop.getCond() ? loop.getCond()->IgnoreParens() : nullptr);
    const VarDecl *counter = step && targetOf(*step) ? variableOf(targetOf(*step)) : nullptr;
    if (!counter || !counter->hasLocalStorage() || !isWholeNumber(counter->getType()) ||
        counter->getType().isVolatileQualified() || !test || !test->isRelationalOp())
      return false;
    found_.counter = counter;
    if (const auto *unary = dyn_cast<UnaryOperator>(step))
      found_.descends = unary->isDecrementOp();
    else if (const auto *update = dyn_cast<CompoundAssignOperator>(step);
             update && llvm::is_contained({BO_AddAssign, BO_SubAssign}, update->getOpcode()) &&
             settledConstantOf(update->getRHS(), user_, index_) == 1 &&
             constantOf(update->getRHS(), context_) &&
             update->getComputationResultType()->isIntegerType())
      found_.descends = update->getOpcode() == BO_SubAssign;
    else
      return false;
    const bool isOnLeft = variableOf(test->getLHS()) == counter;
    const BinaryOperatorKind relation =
        isOnLeft ? test->getOpcode() : BinaryOperator::reverseComparisonOp(test->getOpcode());
    found_.bound = isOnLeft ? test->getRHS() : test->getLHS();
    found_.includesBound = relation == BO_LE || relation == BO_GE;
    return (isOnLeft || variableOf(test->getRHS()) == counter) &&
           found_.descends == (relation == BO_GT || relation == BO_GE) &&
           isWholeNumber(found_.bound->getType()) && isFixed(*found_.bound);
  }

  /// Whether it has no effect, and the same value in each step.
  bool isFixed(const Stmt &code) const {
    return !followsCounter(code) && isPlainValue(code, index_.source());
  }

  /// Whether the operand may have wrapped around, which the wider type would then show.
  bool widensWrapped(const CastExpr &conversion) const {
    const Expr &operand = *conversion.getSubExpr();
    if (context_.getTypeSize(conversion.getType()) <= context_.getTypeSize(operand.getType()))
      return false;
    return mayWrap(operand);
  }
  bool mayWrap(const Expr &value) const {
    bool wraps = false;
    forEach<Expr>(&value, [&](const Expr &part) {
      const auto *cast = dyn_cast<CastExpr>(&part);
      const auto *name = dyn_cast<DeclRefExpr>(&part);
      const Expr *given = name ? found_.values.lookup(name->getDecl()) : nullptr;
      wraps |= !isFixed(part) &&
               (given  ? isInside(part, *given) || mayWrap(*given)
                : cast ? cast->getCastKind() == CK_IntegralCast
                       : isa<BinaryOperator>(part) && part.getType()->isUnsignedIntegerType());
    });
    return wraps;
  }

  std::optional<Stride> strideOf(const Expr &written) const {
    const Expr &value = *written.IgnoreParens();
    if (isFixed(value))
      return Stride{};
    if (!isWholeNumber(value.getType()) && !value.getType()->isPointerType())
      return std::nullopt;
    if (const auto *name = dyn_cast<DeclRefExpr>(&value)) {
      if (const Expr *given = found_.values.lookup(name->getDecl());
          given && !isInside(*name, *given))
        return strideOf(*given);
      return variableOf(&value) == found_.counter ? std::optional(Stride{found_.descends ? -1 : 1})
                                                  : std::nullopt;
    }
    if (const auto *cast = dyn_cast<CastExpr>(&value))
      return llvm::is_contained({CK_LValueToRValue, CK_NoOp, CK_IntegralCast},
                                cast->getCastKind()) &&
                     !widensWrapped(*cast)
                 ? strideOf(*cast->getSubExpr())
                 : std::nullopt;
    if (const auto *address = dyn_cast<UnaryOperator>(&value);
        address && address->getOpcode() == UO_AddrOf)
      if (const auto *element = dyn_cast<ArraySubscriptExpr>(address->getSubExpr()->IgnoreParens());
          element && isFixed(*element->getBase()))
        return strideOf(*element->getIdx());
    const auto *operation = dyn_cast<BinaryOperator>(&value);
    if (!operation || (!operation->isAdditiveOp() && operation->getOpcode() != BO_Mul))
      return std::nullopt;
    const bool variesOnLeft = isFixed(*operation->getRHS());
    const Expr &varying = *(variesOnLeft ? operation->getLHS() : operation->getRHS());
    const Expr &fixed = *(variesOnLeft ? operation->getRHS() : operation->getLHS());
    auto stride = isFixed(fixed) ? strideOf(varying) : std::nullopt;
    if (stride && operation->getOpcode() == BO_Mul)
      stride->terms.push_back(&fixed);
    else if (stride && operation->getOpcode() == BO_Sub && !variesOnLeft)
      stride->factor = -stride->factor;
    return stride;
  }

  const FunctionDecl &launcher_, &user_;
  const UnitIndex &index_;
  const ASTContext &context_;
  LaunchLoop found_;
};

} // namespace

std::variant<LaunchLoop, Remark> launchLoopOf(const UnitIndex::Reference &reference,
                                              const UnitIndex &index) {
  const auto *launch = dyn_cast_or_null<CUDAKernelCallExpr>(reference.call);
  if (!launch || !launch->getConfig() || !reference.user)
    return Remark{index.source().locate(reference.location), "this is no `<<<>>>` launch"};
  return LaunchLoopReader(reference, nullptr, index).run();
}

std::vector<LaunchLoop> loopsAroundHelperOf(const UnitIndex::Reference &reference,
                                            const UnitIndex &index) {
  std::vector<LaunchLoop> loops;
  const auto *launch = dyn_cast_or_null<CUDAKernelCallExpr>(reference.call);
  if (!launch || !launch->getConfig() || !reference.user)
    return loops;
  for (const UnitIndex::Reference &call : index.referencesTo(*reference.user))
    if (call.call && call.user && call.user != reference.user &&
        call.call->getStmtClass() == Stmt::CallExprClass)
      if (const auto found = LaunchLoopReader(reference, &call, index).run();
          const auto *loop = std::get_if<LaunchLoop>(&found))
        loops.push_back(*loop);
  return loops;
}

std::vector<const Expr *> LaunchLoop::partsOf(const Expr &value) const {
  std::vector<const Expr *> parts = {&value};
  for (size_t next = 0; next < parts.size(); ++next)
    forEach<DeclRefExpr>(parts[next], [&](const DeclRefExpr &name) {
      if (const Expr *given = values.lookup(name.getDecl());
          given && !llvm::is_contained(parts, given))
        parts.push_back(given);
    });
  return parts;
}

bool hasLaunchLoop(const FunctionDecl &kernel, const UnitIndex &index) {
  return llvm::any_of(index.referencesTo(kernel), [&](const UnitIndex::Reference &reference) {
    return std::holds_alternative<LaunchLoop>(launchLoopOf(reference, index)) ||
           !loopsAroundHelperOf(reference, index).empty();
  });
}

} // namespace cuperf
