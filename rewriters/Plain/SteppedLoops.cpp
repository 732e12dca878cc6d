#include "Kernel/Facts/Uses.h"
#include "rewriters/Grid/Flow.h"
#include "rewriters/Plain/Restatement.h"

using namespace clang;

namespace cuperf::plain {
namespace {

/// A variable that each iteration moves on by the same amount.
struct Stepper {
  const VarDecl *variable;
  const Expr *step;
  /// Null for 1.
  const Expr *amount;
  bool descends;
  /// The body's statement with the step, or null in the header.
  const Stmt *statement = nullptr;
  /// Its first value, where the header gives it.
  const Expr *start = nullptr;
};

std::vector<const Expr *> commaPartsOf(const Expr *code) {
  const auto *pair = code ? dyn_cast<BinaryOperator>(code->IgnoreParens()) : nullptr;
  if (!pair || !pair->isCommaOp())
    return code ? std::vector{code->IgnoreParens()} : std::vector<const Expr *>();
  std::vector<const Expr *> parts = commaPartsOf(pair->getLHS());
  llvm::append_range(parts, commaPartsOf(pair->getRHS()));
  return parts;
}

std::optional<Stepper> stepperOf(const Expr &step) {
  const Expr *target = isa<CallExpr>(step) ? nullptr : targetOf(step);
  const VarDecl *variable = target ? variableOf(target) : nullptr;
  if (!variable)
    return std::nullopt;
  if (const auto *unary = dyn_cast<UnaryOperator>(&step))
    return Stepper{variable, &step, nullptr, unary->isDecrementOp()};
  const auto *update = cast<BinaryOperator>(&step);
  if (update->getOpcode() == BO_AddAssign || update->getOpcode() == BO_SubAssign)
    return Stepper{variable, &step, update->getRHS(), update->getOpcode() == BO_SubAssign};
  const auto *sum = dyn_cast<BinaryOperator>(update->getRHS()->IgnoreParenImpCasts());
  if (update->getOpcode() == BO_Assign && sum && sum->isAdditiveOp() &&
      variableOf(sum->getLHS()) == variable)
    return Stepper{variable, &step, sum->getRHS(), sum->getOpcode() == BO_Sub};
  return std::nullopt;
}

/// Writes the variables that step along with a loop as functions of a counter that goes up by one.
class LoopCounting {
public:
  LoopCounting(Restatement &restatement, const Stmt &loop)
      : restatement_(restatement), ast_(restatement.ast), loop_(loop),
        header_(dyn_cast<ForStmt>(&loop)),
        body_(header_ ? header_->getBody() : cast<WhileStmt>(loop).getBody()) {}

  void run() {
    const Expr *condition = header_ ? header_->getCond() : cast<WhileStmt>(loop_).getCond();
    test_ = condition ? dyn_cast<BinaryOperator>(condition->IgnoreParenImpCasts()) : nullptr;
    Restatement::need(test_ && (test_->isRelationalOp() || test_->getOpcode() == BO_NE) &&
                      loop_.getBeginLoc().isFileID());
    findSteppers();
    const auto found = llvm::find_if(steppers_, [&](const Stepper &each) {
      return each.variable == variableOf(test_->getLHS());
    });
    Restatement::need(found != steppers_.end());
    std::iter_swap(found, steppers_.begin());
    const Stepper &lead = steppers_.front();
    Restatement::need((steppers_.size() > 1 || lead.descends) &&
                      !lead.variable->getType()->isPointerType() &&
                      (!lead.amount || constantOf(lead.amount, ast_) == 1));
    readStarts();

    const bool keepsLead = lead.start && !lead.statement && !lead.descends;
    const std::string header = keepsLead ? keepCounter() : addCounter();
    std::string after;
    for (const Stepper &stepper : llvm::drop_begin(steppers_, keepsLead)) {
      replaceUses(stepper);
      if (isNeededLater(*stepper.variable))
        after += concat(" ", stepper.variable->getNameAsString(), " = ",
                        valueAfter(stepper, iterations()), ";");
    }
    restatement_.replace({loop_.getBeginLoc(), header_ ? header_->getRParenLoc()
                                                       : cast<WhileStmt>(loop_).getRParenLoc()},
                         header);
    if (!after.empty())
      restatement_.surround(loop_, "", after);
  }

private:
  bool isInvariant(const Expr &value) const {
    return !varyingPartOf(value, loop_, restatement_.index);
  }
  bool isInteger(const Expr &value) const {
    return value.IgnoreImpCasts()->getType()->isIntegerType();
  }

  bool isSteady(const Stepper &stepper) const {
    const VarDecl &variable = *stepper.variable;
    const QualType type = variable.getType();
    return variable.hasLocalStorage() && !type.isVolatileQualified() &&
           (type->isPointerType() || grid::isIndexType(type, ast_)) &&
           !restatement_.source.contains(body_->getSourceRange(), variable.getLocation()) &&
           llvm::count(grid::variablesChangedBy(body_), &variable) == (stepper.statement ? 1 : 0) &&
           (!stepper.amount || (isInteger(*stepper.amount) && isInvariant(*stepper.amount))) &&
           llvm::all_of(usesOf(variable, restatement_.index),
                        [](const Use &use) {
                          return use.kind == Use::Kind::Read || use.kind == Use::Kind::Write ||
                                 (use.kind == Use::Kind::Other &&
                                  isa_and_nonnull<UnaryOperator>(use.by));
                        }) &&
           !unseenUseOf(variable.getName(), restatement_.kernel, restatement_.source);
  }

  /// Other counts are results, and are better left as sums.
  bool leadsToMemory(const VarDecl &variable) const {
    bool leads = variable.getType()->isPointerType() || &variable == variableOf(test_->getLHS());
    forEach<ArraySubscriptExpr>(body_, [&](const ArraySubscriptExpr &element) {
      forEach<DeclRefExpr>(element.getIdx(),
                           [&](const DeclRefExpr &name) { leads |= name.getDecl() == &variable; });
    });
    return leads;
  }

  void findSteppers() {
    for (const Expr *part : commaPartsOf(header_ ? header_->getInc() : nullptr)) {
      const auto stepper = stepperOf(*part);
      Restatement::need(
          stepper && isSteady(*stepper) &&
          llvm::count(grid::variablesChangedBy(header_->getInc()), stepper->variable) == 1);
      steppers_.push_back(*stepper);
    }
    Restatement::need(grid::variablesChangedBy(test_).empty());
    if (grid::hasOwn<ContinueStmt>(body_))
      return;
    forEach<Expr>(body_, [&](const Expr &part) {
      auto stepper = stepperOf(part);
      const Stmt *statement = stepper ? restatement_.statementOf(part) : nullptr;
      if (!statement || (statement != body_ &&
                         (restatement_.parentOf(*statement) != body_ || !isa<CompoundStmt>(body_))))
        return;
      stepper->statement = statement;
      // Within one expression, the order of the step and another use is open.
      int uses = 0;
      forEach<DeclRefExpr>(
          statement, [&](const DeclRefExpr &name) { uses += name.getDecl() == stepper->variable; });
      if ((statement == &part || (isa<UnaryOperator>(part) && uses == 1 && isOnlyRead(part))) &&
          isSteady(*stepper) && leadsToMemory(*stepper->variable) &&
          llvm::none_of(steppers_,
                        [&](const Stepper &each) { return each.variable == stepper->variable; }))
        steppers_.push_back(*stepper);
    });
  }

  bool isOnlyRead(const Expr &step) const {
    return step.isPRValue() ||
           useOf(step, restatement_.kernel, restatement_.index).kind == Use::Kind::Read;
  }

  /// The header may set the steppers, and nothing else.
  void readStarts() {
    const auto note = [&](const VarDecl *variable, const Expr *value) {
      const auto stepper =
          llvm::find_if(steppers_, [&](const Stepper &each) { return each.variable == variable; });
      Restatement::need(stepper != steppers_.end() && !stepper->start && value &&
                        isInvariant(*value) && !isa<InitListExpr>(value) &&
                        (variable->getType()->isPointerType()
                             ? value->IgnoreImpCasts()->getType()->isPointerType() &&
                                   ast_.hasSameUnqualifiedType(
                                       value->IgnoreImpCasts()->getType()->getPointeeType(),
                                       variable->getType()->getPointeeType())
                             : isInteger(*value)));
      stepper->start = value;
    };
    const Stmt *first = header_ ? header_->getInit() : nullptr;
    if (const auto *declarations = dyn_cast_or_null<DeclStmt>(first))
      for (const Decl *declaration : declarations->decls()) {
        const auto *variable = dyn_cast<VarDecl>(declaration);
        note(variable, variable ? variable->getInit() : nullptr);
      }
    for (const Expr *part : commaPartsOf(dyn_cast_or_null<Expr>(first))) {
      const auto *assignment = dyn_cast<BinaryOperator>(part);
      Restatement::need(assignment && assignment->getOpcode() == BO_Assign);
      note(variableOf(assignment->getLHS()), assignment->getRHS());
    }
    // These texts move into the body.
    std::set<StringRef> inner;
    for (const NamedDecl *declaration : declarationsIn(restatement_.kernel))
      if (restatement_.source.contains(body_->getSourceRange(), declaration->getLocation()))
        inner.insert(simpleName(*declaration));
    for (const Stepper &stepper : steppers_) {
      Restatement::need(!inner.contains(stepper.variable->getName()));
      for (const Expr *moved : {stepper.start, stepper.amount})
        forEach<DeclRefExpr>(moved, [&](const DeclRefExpr &name) {
          Restatement::need(!inner.contains(simpleName(*name.getDecl())));
        });
    }
  }

  std::string as(QualType type, const std::string &operand, QualType from) const {
    return type->isPointerType() || ast_.hasSameUnqualifiedType(type, from)
               ? operand
               : concat("((", grid::plainName(type), ")", operand, ")");
  }

  std::string startOf(const Stepper &stepper) const {
    return stepper.start ? as(stepper.variable->getType(), restatement_.operand(*stepper.start),
                              stepper.start->IgnoreImpCasts()->getType())
                         : stepper.variable->getNameAsString();
  }
  static bool isZero(const Expr *value) {
    const auto *literal = value ? dyn_cast<IntegerLiteral>(value->IgnoreParenImpCasts()) : nullptr;
    return literal && literal->getValue() == 0;
  }

  std::string keepCounter() {
    const Stepper &lead = steppers_.front();
    const std::string name = lead.variable->getNameAsString();
    for (const Stepper &stepper : llvm::drop_begin(steppers_))
      forEach<DeclRefExpr>(test_, [&](const DeclRefExpr &used) {
        Restatement::need(used.getDecl() != stepper.variable);
      });
    turn_ = isZero(lead.start) ? name : concat("(", name, " - ", startOf(lead), ")");
    const bool declares = isa<DeclStmt>(header_->getInit());
    return concat("for (", declares ? grid::plainName(lead.variable->getType()) + " " : "", name,
                  " = ", restatement_.text(lead.start->getSourceRange()), "; ",
                  restatement_.text(test_->getSourceRange()), "; ++", name, ")");
  }

  std::string addCounter() {
    const VarDecl &lead = *steppers_.front().variable;
    turn_ = restatement_.freshName(lead.getNameAsString() + "Turn");
    return concat("for (", grid::plainName(lead.getType()), " ", turn_, " = 0; ", turn_, " < ",
                  distance(), "; ++", turn_, ")");
  }

  /// How often the loop runs; below zero if it starts beyond its end.
  std::string distance() const {
    const Stepper &lead = steppers_.front();
    const QualType type = lead.variable->getType();
    const Expr &end = *test_->getRHS();
    const BinaryOperatorKind opcode = test_->getOpcode();
    const bool isStrict = opcode == (lead.descends ? BO_GT : BO_LT);
    Restatement::need(isInvariant(end) && ast_.hasSameUnqualifiedType(type, end.getType()) &&
                      (isStrict || opcode == (lead.descends ? BO_GE : BO_LE)));
    const std::string first = startOf(lead);
    const std::string last = as(type, restatement_.operand(end), end.IgnoreImpCasts()->getType());
    const bool endsAtZero = isZero(lead.descends ? &end : lead.start);
    // An unsigned difference would wrap around.
    Restatement::need(type->isSignedIntegerType() || (endsAtZero && isStrict));
    if (endsAtZero && isStrict)
      return lead.descends ? first : last;
    // The end may be the type's last value, where a `break` is what stops the loop.
    const bool isNarrow = ast_.getTypeSize(type) < ast_.getTypeSize(ast_.LongLongTy);
    Restatement::need(isNarrow || (endsAtZero && !grid::hasOtherExit(body_)));
    return concat(isNarrow ? "((long long)" : "(", lead.descends ? first : last,
                  endsAtZero ? "" : concat(" - ", lead.descends ? last : first),
                  isStrict ? ")" : " + 1)");
  }

  std::string iterations() const {
    Restatement::need(!grid::hasOwn<BreakStmt>(body_));
    const Stepper &lead = steppers_.front();
    const auto first = lead.start ? constantOf(lead.start, ast_) : std::nullopt;
    const auto last = constantOf(test_->getRHS(), ast_);
    const std::string count = distance();
    // Each of the statements after the loop needs the lead's first value.
    Restatement::need(lead.start || !isNeededLater(*lead.variable));
    return first && last && (lead.descends ? *first > *last : *first < *last)
               ? count
               : concat("(", count, " > 0 ? ", count, " : 0)");
  }

  bool isNeededLater(const VarDecl &variable) const {
    const SourceMap &source = restatement_.source;
    const Stmt *whole = &loop_;
    for (const Stmt *part = &loop_; part; part = restatement_.parentOf(*part))
      if (isa<ForStmt, WhileStmt, DoStmt>(part) && part != &loop_ &&
          !source.contains(isa<ForStmt>(part) ? cast<ForStmt>(part)->getBody()->getSourceRange()
                                              : part->getSourceRange(),
                           variable.getLocation()))
        whole = part;
    const bool isSetAgain = llvm::any_of(
        steppers_, [&](const Stepper &each) { return each.variable == &variable && each.start; });
    return (whole != &loop_ && !isSetAgain) ||
           llvm::any_of(usesOf(variable, restatement_.index), [&](const Use &use) {
             return !isInside(*use.lvalue, loop_) &&
                    !source.sources().isBeforeInTranslationUnit(use.lvalue->getBeginLoc(),
                                                                whole->getBeginLoc());
           });
  }

  /// Pointers move by 64 bits, as they did when they moved step by step.
  std::string offsetAfter(const Stepper &stepper, const std::string &turns) const {
    const QualType own = stepper.variable->getType();
    const QualType counter = steppers_.front().variable->getType();
    const bool isUnit = !stepper.amount && !stepper.descends;
    const std::string count = as(!own->isPointerType() ? own
                                 : isUnit              ? counter
                                                       : ast_.LongLongTy,
                                 turns, counter);
    return stepper.amount
               ? concat(count, " * ",
                        as(own->isPointerType() ? stepper.amount->IgnoreImpCasts()->getType() : own,
                           restatement_.operand(*stepper.amount),
                           stepper.amount->IgnoreImpCasts()->getType()))
               : count;
  }

  std::string valueAfter(const Stepper &stepper, const std::string &turns) const {
    return concat("(", startOf(stepper), stepper.descends ? " - " : " + ",
                  offsetAfter(stepper, turns), ")");
  }

  void replaceUses(const Stepper &stepper) {
    const SourceManager &sources = restatement_.source.sources();
    if (stepper.statement == stepper.step)
      restatement_.replaceStatement(*stepper.step, "");
    for (const Use &use : usesOf(*stepper.variable, restatement_.index)) {
      const bool isStep = isInside(*use.lvalue, *stepper.step);
      if (!isInside(*use.lvalue, *body_) || (isStep && stepper.statement == stepper.step))
        continue;
      const bool isPast =
          isStep ? cast<UnaryOperator>(stepper.step)->isPrefix()
                 : stepper.statement && sources.isBeforeInTranslationUnit(
                                            stepper.step->getBeginLoc(), use.lvalue->getBeginLoc());
      const std::string turns = isPast ? concat("(", turn_, " + 1)") : turn_;
      const Expr &old = isStep ? *stepper.step : *use.lvalue;
      const Stmt *user = restatement_.parentOf(old);
      user = isa<ImplicitCastExpr>(user) ? restatement_.parentOf(*user) : user;
      const auto *element = dyn_cast<UnaryOperator>(user);
      if (element && element->getOpcode() == UO_Deref && !stepper.descends &&
          element->getBeginLoc().isFileID() && old.getEndLoc().isFileID())
        restatement_.replace(element->getSourceRange(),
                             concat(" ", startOf(stepper), "[", offsetAfter(stepper, turns), "]"));
      else
        restatement_.replace(old.getSourceRange(), valueAfter(stepper, turns));
    }
  }

  Restatement &restatement_;
  ASTContext &ast_;
  const Stmt &loop_;
  const ForStmt *header_;
  const Stmt *body_;
  const BinaryOperator *test_ = nullptr;
  /// The one that the loop tests comes first.
  std::vector<Stepper> steppers_;
  /// How many iterations came before the current one.
  std::string turn_;
};

} // namespace

void countLoops(Restatement &restatement) {
  std::vector<const Stmt *> loops;
  forEach<Stmt>(restatement.kernel.getBody(), [&](const Stmt &statement) {
    if (isa<ForStmt, WhileStmt>(statement))
      loops.push_back(&statement);
  });
  // Inner loops first. One around a changed loop waits until the text has been parsed again.
  std::vector<const Stmt *> changed;
  for (const Stmt *loop : llvm::reverse(loops))
    if (llvm::none_of(changed, [&](const Stmt *inner) { return isInside(*inner, *loop); }) &&
        restatement.attempt([&] { LoopCounting(restatement, *loop).run(); }))
      changed.push_back(loop);
}

} // namespace cuperf::plain
