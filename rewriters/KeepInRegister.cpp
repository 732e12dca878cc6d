#include "Kernel/Facts/Aliasing.h"
#include "Kernel/Facts/Dependencies.h"
#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Ranges.h"
#include "Kernel/Facts/Uses.h"
#include "Kernel/Library.h"
#include "rewriters/RewriteContext.h"

#include <clang/AST/StmtCXX.h>
#include <clang/AST/TypeLoc.h>

using namespace clang;

namespace cuperf {
namespace {

bool isLoop(const Stmt &statement) {
  return isa<ForStmt, WhileStmt, DoStmt, CXXForRangeStmt>(statement);
}

/// Holds one accumulator in a local variable across one loop.
class Promotion {
public:
  Promotion(RewriteContext &context, Attempt &attempt, const Expr &accumulator, const Stmt &loop)
      : context_(context), index_(context.index), attempt_(attempt), accumulator_(accumulator),
        loop_(loop),
        statement_(isa<AttributedStmt>(context.parentOf(loop)) ? *context.parentOf(loop) : loop),
        name_(context.quote(accumulator)) {}

  void run() {
    requireOneVersion();
    if (const Stmt *varying = varyingAddressPart(accumulator_, loop_))
      context_.refuse(*varying, "the address of ", name_, " rests on ", context_.quote(*varying),
                      ", which is not fixed before the loop");
    findPointer();
    walk(&loop_, [&](const Stmt &statement) { return inspect(statement); });
    const std::string entryTest = isWrittenJustBefore() ? "" : requireWriteInEveryIteration();
    context_.requireOneMeaning();
    edit(entryTest);
  }

private:
  /// An #if just above the loop counts too: it may hold a header or a pragma for it.
  void requireOneVersion() const {
    const Stmt &parent = *context_.parentOf(statement_);
    SourceLocation from = parent.getBeginLoc();
    for (const Stmt *earlier : parent.children()) {
      if (earlier == &statement_)
        break;
      from = earlier ? earlier->getEndLoc() : from;
    }
    const auto above = context_.source.conditionalIn({from, loop_.getBeginLoc()});
    if (const auto variant =
            above ? above : variantCodeIn(statement_, context_.kernel, context_.source))
      throw Refusal(*variant,
                    "other builds compile other code at this loop, which was not checked");
  }

  /// The part of the address, as opposed to the value there, that may change during `scope`.
  const Stmt *varyingAddressPart(const Expr &written, const Stmt &scope) const {
    const Expr &lvalue = *written.IgnoreParens();
    if (const auto *member = dyn_cast<MemberExpr>(&lvalue); member && !member->isArrow())
      return varyingAddressPart(*member->getBase(), scope);
    if (const VarDecl *reference = isa<DeclRefExpr>(lvalue) ? variableOf(&lvalue) : nullptr)
      return reference->getType()->isReferenceType() &&
                     !context_.source.contains(scope.getSourceRange(), reference->getLocation())
                 ? nullptr
                 : &lvalue;
    if (!isa<ArraySubscriptExpr, UnaryOperator, MemberExpr>(lvalue) ||
        (!isMemoryAccess(lvalue) && !isa<ArraySubscriptExpr>(lvalue)))
      return &lvalue;
    for (const Stmt *child : lvalue.children()) {
      const Expr &part = *cast<Expr>(child);
      const bool isRow = part.IgnoreParenImpCasts()->getType()->isArrayType();
      if (const Stmt *varying = isRow ? varyingAddressPart(*part.IgnoreParenImpCasts(), scope)
                                      : varyingPartOf(part, scope, index_))
        return varying;
    }
    return nullptr;
  }

  void findPointer() {
    const Provenance provenance = provenanceOfLvalue(accumulator_, index_);
    if (provenance.lost || provenance.parameters.size() != 1 || !provenance.variables.empty() ||
        ownerOf(*provenance.parameters[0]) != &context_.kernel)
      context_.refuse(accumulator_, name_,
                      " is not reached through one pointer argument of the kernel");
    if (!accumulator_.getType()->isArithmeticType() || accumulator_.refersToBitField())
      context_.refuse(accumulator_, name_, " is not of an arithmetic type");
    pointer_ = provenance.parameters[0];
    if (const auto hidden = macroHiding(pointer_->getName(), context_.kernel, context_.source))
      throw Refusal(*hidden, "this macro may use `", pointer_->getNameAsString(),
                    "` in ways that were not checked");
  }

  /// Checks one part of the loop, and returns whether to look inside it.
  bool inspect(const Stmt &statement) {
    if (isa<ReturnStmt, GotoStmt, IndirectGotoStmt, LabelStmt>(statement))
      context_.refuse(statement, "the loop can be left or entered here, past the final store");
    if (isa<AsmStmt, LambdaExpr, CXXNewExpr, CXXDeleteExpr>(statement))
      context_.refuse(statement, "this code may touch ", name_);
    if (isa<BreakStmt, ContinueStmt>(statement) && !firstJump_)
      firstJump_ = &statement;
    const auto *value = dyn_cast<Expr>(&statement);
    if (!value || isa<ParenExpr, ImplicitCastExpr>(value))
      return true;
    if (coordinateOf(statement))
      return false;
    if (value->isGLValue() && value->getType().isVolatileQualified())
      context_.refuse(statement, "a volatile access may be a signal to another thread");
    if (value->isGLValue() && isAccumulator(*value)) {
      noteOccurrence(*value);
      return false;
    }
    if (value->isPRValue() && value->getType().isDestructedType())
      context_.refuse(statement, "the destructor of this object may touch ", name_);
    if (isOtherFieldOfSameElement(*value))
      return false;
    if (isa<CallExpr, CXXConstructExpr>(statement))
      inspectCall(*value);
    const VarDecl *variable = isa<DeclRefExpr>(value) ? variableOf(value) : nullptr;
    if (isMemoryAccess(statement) ||
        (variable && (variable->getType()->isReferenceType() ||
                      (spaceOf(*variable) == Space::Global && !builtinOf(*variable)))))
      requireDisjoint(*value, provenanceOfLvalue(*value, index_));
    return true;
  }

  /// Constants that are equal here may differ in another configuration.
  bool isAccumulator(const Expr &element) const {
    const auto tokensOf = [&](const Expr &code) {
      std::string text = context_.source.textOf(code.IgnoreParenImpCasts()->getSourceRange());
      llvm::erase_if(text, llvm::isSpace);
      return text;
    };
    return isSameExpression(element, accumulator_, index_.context()) &&
           (context_.dependencies().variations.empty() ||
            tokensOf(element) == tokensOf(accumulator_));
  }

  bool isOtherFieldOfSameElement(const Expr &access) const {
    const auto *own = dyn_cast<MemberExpr>(&accumulator_);
    const auto *other = dyn_cast<MemberExpr>(&access);
    const auto *field = other ? dyn_cast<FieldDecl>(other->getMemberDecl()) : nullptr;
    return own && field && field != own->getMemberDecl() && field->getType()->isArithmeticType() &&
           !field->getParent()->isUnion() &&
           isSameExpression(*own->getBase(), *other->getBase(), index_.context()) &&
           useOf(access, context_.kernel, index_).kind <= Use::Kind::Write;
  }

  /// Whether evaluating it once more, just ahead of the loop, changes nothing.
  bool isRepeatable(const Stmt *code) const {
    bool repeatable = true;
    forEach<Expr>(code, [&](const Expr &part) {
      const bool calls = isa<CallExpr, CXXConstructExpr>(part) &&
                         !(calleeOf(part) && isPure(*calleeOf(part), context_.source));
      repeatable &= !calls && !targetOf(part) && !isa<StmtExpr>(part);
    });
    return repeatable;
  }

  void noteOccurrence(const Expr &occurrence) {
    const Use use = useOf(occurrence, context_.kernel, index_);
    if (use.kind != Use::Kind::Read && use.kind != Use::Kind::Write)
      context_.refuse(occurrence, "the address of ", name_, " is taken");
    occurrences_.push_back(&occurrence);
    if (use.kind == Use::Kind::Write && !firstJump_ && runsInEveryIteration(*use.by))
      writtenInEveryIteration_ = true;
  }

  bool runsInEveryIteration(const Stmt &write) const {
    const Stmt *part = &write;
    while (isa<CompoundStmt, ExprWithCleanups>(context_.parentOf(*part)))
      part = context_.parentOf(*part);
    // A break in the body would skip the step of a `for`.
    const auto *counted = dyn_cast<ForStmt>(&loop_);
    return context_.parentOf(*part) == &loop_ && (!counted || part == counted->getBody());
  }

  void inspectCall(const Expr &call) {
    const FunctionDecl *callee = calleeOf(call);
    const LibraryRole role = callee && isLibraryFunction(*callee, context_.source)
                                 ? roleOf(*callee)
                                 : LibraryRole::Other;
    if (role == LibraryRole::Load || role == LibraryRole::Store)
      requireDisjoint(call, provenanceOfPointer(*cast<CallExpr>(call).getArg(0), index_));
    else if (role != LibraryRole::Other && role != LibraryRole::Pure)
      context_.refuse(call, context_.quote(call), " lets other threads see ", name_,
                      " between iterations");
    else if (!callee || !isPure(*callee, context_.source))
      context_.refuse(call, context_.quote(call), " may touch ", name_);
  }

  void requireDisjoint(const Expr &access, const Provenance &provenance) {
    if (provenance.lost)
      throw Refusal(provenance.lost->where, provenance.lost->text, ", so it may point to ", name_);
    if (provenance.parameters.contains(pointer_))
      context_.refuse(access, context_.quote(access), " is in the same buffer as ", name_,
                      ", and may be the same element");
    std::vector<const VarDecl *> others(provenance.parameters.begin(), provenance.parameters.end());
    llvm::copy_if(provenance.variables, std::back_inserter(others),
                  [](const VarDecl *variable) { return spaceOf(*variable) == Space::Global; });
    for (const VarDecl *other : others) {
      const auto overlap = findOverlap(*pointer_, *other, index_, context_.program);
      if (overlap && overlap->isSeen)
        throw Refusal(overlap->reason);
      if (overlap)
        attempt_.assume(concat(pointer_->getNameAsString(), " and ", other->getNameAsString(),
                               " do not overlap"),
                        overlap->reason);
    }
  }

  /// If the thread has just written the element, loading and storing it once more is harmless.
  bool isWrittenJustBefore() const {
    const auto *block = dyn_cast<CompoundStmt>(context_.parentOf(statement_));
    if (!block)
      return false;
    for (const Stmt *const *earlier = llvm::find(block->body(), &statement_);
         earlier != block->body_begin();) {
      const Stmt &previous = **--earlier;
      const auto *expression = dyn_cast<Expr>(&previous);
      const Expr *target = expression ? targetOf(*expression->IgnoreImplicit()) : nullptr;
      bool calls = false;
      forEach<CallExpr>(&previous, [&](const CallExpr &call) {
        calls |= !calleeOf(call) || !isPure(*calleeOf(call), context_.source);
      });
      if (!isa<Expr, DeclStmt>(previous) || calls || varyingAddressPart(accumulator_, previous))
        return false;
      if (target && isAccumulator(*target))
        return !context_.source.conditionalIn({previous.getBeginLoc(), loop_.getBeginLoc()});
    }
    return false;
  }

  /// A loop that does not run must not touch the element. Returns the test of whether it runs, or
  /// nothing if it always does.
  std::string requireWriteInEveryIteration() const {
    if (!writtenInEveryIteration_)
      context_.refuse(firstJump_ ? *firstJump_ : accumulator_, "an iteration may skip ", name_,
                      ", whose address may then be invalid or another thread's");
    if (isa<DoStmt>(loop_))
      return {};
    const auto *counted = dyn_cast<ForStmt>(&loop_);
    const Expr *condition = counted                 ? counted->getCond()
                            : isa<WhileStmt>(loop_) ? cast<WhileStmt>(loop_).getCond()
                                                    : nullptr;
    const bool declaresVariable = counted
                                      ? counted->getConditionVariable() != nullptr
                                      : condition && cast<WhileStmt>(loop_).getConditionVariable();
    if (!condition || declaresVariable || !isRepeatable(condition))
      context_.refuse(loop_, "whether the loop runs at all cannot be tested ahead of it");
    if (!counted || !counted->getInit())
      return attempt_.editor.copy(condition->getSourceRange());
    return firstTestOf(*counted);
  }

  /// The loop's condition with the counter's first value in the counter's place.
  std::string firstTestOf(const ForStmt &loop) const {
    const auto *test = dyn_cast<BinaryOperator>(loop.getCond()->IgnoreParenImpCasts());
    const bool counterOnLeft =
        test && variableOf(test->getLHS()) && initialValueOf(*variableOf(test->getLHS()), loop);
    const VarDecl *counter = test && test->isComparisonOp()
                                 ? variableOf(counterOnLeft ? test->getLHS() : test->getRHS())
                                 : nullptr;
    const Expr *start =
        counter && counter->getType()->isIntegerType() ? initialValueOf(*counter, loop) : nullptr;
    const Expr *bound = start ? (counterOnLeft ? test->getRHS() : test->getLHS()) : nullptr;
    const bool declares = isa<DeclStmt>(loop.getInit());
    bool usesHeader = false;
    for (const Expr *part : {start, bound})
      forEach<DeclRefExpr>(part, [&](const DeclRefExpr &name) {
        usesHeader |=
            (part == bound && name.getDecl() == counter) ||
            context_.source.contains(loop.getSourceRange(), name.getDecl()->getLocation());
      });
    if (!start || usesHeader || !isRepeatable(declares ? loop.getInit() : start) ||
        (!declares && changeOf(*counter, *bound, index_)))
      context_.refuse(loop, "whether the loop runs at all cannot be tested ahead of it");

    const ASTContext &ast = index_.context();
    const auto first = constantOf(start, ast);
    const auto limit = constantOf(bound, ast);
    const BinaryOperatorKind relation =
        counterOnLeft ? test->getOpcode() : BinaryOperator::reverseComparisonOp(test->getOpcode());
    if (first && limit && context_.dependencies().variations.empty() &&
        (test->getLHS()->getType()->isSignedIntegerType() || (*first >= 0 && *limit >= 0)) &&
        (relation == BO_LT || relation == BO_LE
             ? *first < *limit
             : (relation == BO_GT || relation == BO_GE) && *first > *limit))
      return {};
    const Expr &written = *start->IgnoreImpCasts();
    std::string value = attempt_.editor.copy(written.getSourceRange());
    const bool keepsValue = ast.hasSameUnqualifiedType(written.getType(), counter->getType()) ||
                            (isa<IntegerLiteral>(written) && first < 128 &&
                             bound->IgnoreImpCasts()->getType()->isSignedIntegerType() ==
                                 counter->getType()->isSignedIntegerType());
    if (!keepsValue)
      value =
          concat("static_cast<",
                 attempt_.editor.copy(counter->getTypeSourceInfo()->getTypeLoc().getSourceRange()),
                 ">(", value, ")");
    else if (!isa<IntegerLiteral, DeclRefExpr, MemberExpr, ParenExpr, PseudoObjectExpr,
                  ArraySubscriptExpr>(written))
      value = "(" + value + ")";
    const std::string other = attempt_.editor.copy(bound->getSourceRange());
    return concat(counterOnLeft ? value : other, " ", test->getOpcodeStr().str(), " ",
                  counterOnLeft ? other : value);
  }

  bool isTemplate() const { return &writtenForm(context_.kernel) != &context_.kernel; }

  /// The type as the parameter spells it, so that it follows the same macro or template argument.
  std::string typeName() const {
    const ParmVarDecl &written =
        *writtenForm(context_.kernel)
             .getParamDecl(std::min(pointer_->getFunctionScopeIndex(),
                                    writtenForm(context_.kernel).getNumParams() - 1));
    const auto pointer =
        written.getTypeSourceInfo()
            ? written.getTypeSourceInfo()->getTypeLoc().getUnqualifiedLoc().getAs<PointerTypeLoc>()
            : PointerTypeLoc();
    bool isCast = false;
    forEach<ExplicitCastExpr>(&accumulator_, [&](const ExplicitCastExpr &conversion) {
      isCast |= conversion.getType()->isPointerType();
    });
    if (!pointer || isCast || rootVariableOf(&accumulator_) != pointer_ ||
        !index_.context().hasSameType(pointer_->getType()->getPointeeType(),
                                      accumulator_.getType()) ||
        !attempt_.editor.isEditable(pointer.getPointeeLoc().getSourceRange()))
      return "auto";
    return attempt_.editor.copy(pointer.getPointeeLoc().getSourceRange());
  }

  void edit(const std::string &entryTest) {
    SourceEditor &editor = attempt_.editor;
    const std::string element = editor.copy(accumulator_.getSourceRange());
    const std::string local =
        editor.freshName(pointer_->getNameAsString() + "Value", context_.kernel);
    for (const Expr *occurrence : occurrences_)
      editor.replace(occurrence->getSourceRange(), local);
    Strings before =
        attempt_.comments("Kept in a register: nothing else in the loop can touch this element.");
    Strings after = {concat(element, " = ", local, ";")};
    if (entryTest.empty()) {
      before.push_back(concat(typeName(), " ", local, " = ", element, ";"));
    } else {
      if (typeName() == "auto" &&
          (isTemplate() || sizeOf(accumulator_.getType(), index_.context()) < 4))
        context_.refuse(accumulator_, "the type of ", name_, " cannot be named here");
      const std::string runs = editor.freshName("loopRuns", context_.kernel);
      before.push_back(concat("const bool ", runs, " = ", entryTest, ";"));
      // Validation would want to see both operands of a `?:` chosen.
      if (typeName() != "auto")
        before.insert(before.end(), {concat(typeName(), " ", local, "{};"),
                                     concat("if (", runs, ") ", local, " = ", element, ";")});
      else
        before.push_back(concat(typeName(), " ", local, " = ", runs, " ? ", element, " : 0;"));
      after.front() = concat("if (", runs, ") ", after.front());
    }
    const Stmt &parent = *context_.parentOf(statement_);
    // No jump may cross the new declaration.
    bool hasTarget = false;
    walk(&parent, [&](const Stmt &part) {
      hasTarget |= isa<SwitchCase, LabelStmt>(part);
      return &part != &statement_;
    });
    if (hasTarget) {
      before.insert(before.begin(), "{");
      after.emplace_back("}");
    }
    if (isa<CompoundStmt, SwitchCase, LabelStmt>(parent))
      editor.insertLines(statement_, before, after);
    else
      editor.insertLinesInBlock(statement_, parent, before, after);
    attempt_.summary = concat("hold ", name_, " in a register across its loop");
  }

  RewriteContext &context_;
  const UnitIndex &index_;
  Attempt &attempt_;
  const Expr &accumulator_;
  const Stmt &loop_;
  /// The loop together with its #pragma.
  const Stmt &statement_;
  std::string name_;
  const ParmVarDecl *pointer_ = nullptr;
  std::vector<const Expr *> occurrences_;
  const Stmt *firstJump_ = nullptr;
  bool writtenInEveryIteration_ = false;
};

void promote(RewriteContext &context, Attempt &attempt, const Location &store) {
  context.requireNoRaceOn(store);
  const Expr *accumulator = nullptr;
  forEach<Expr>(context.kernel.getBody(), [&](const Expr &expression) {
    if (const Expr *target = targetOf(expression);
        target && context.source.locate(target->getBeginLoc()) == store)
      accumulator = target->IgnoreParens();
  });
  std::vector<const Stmt *> loops;
  for (const Stmt *outer = accumulator; outer && !isa<LambdaExpr>(outer);
       outer = context.parentOf(*outer))
    if (isLoop(*outer))
      loops.push_back(outer);
  if (loops.empty())
    throw Refusal(store, "the update and its loop are not both written in the kernel itself");
  // The outermost loop that allows it saves the most; only the innermost's refusal is worth
  // telling.
  for (const Stmt *loop : llvm::reverse(llvm::drop_begin(loops))) {
    try {
      Attempt trial{SourceEditor(context.source)};
      Promotion(context, trial, *accumulator, *loop).run();
      if (trial.assumptions.empty())
        return Promotion(context, attempt, *accumulator, *loop).run();
    } catch (const Refusal &) {
      continue;
    }
  }
  Promotion(context, attempt, *accumulator, *loops.front()).run();
}

bool isCandidate(const Access &access) { return access.accumulatesIn.has_value(); }

void run(RewriteContext &context) {
  std::set<Location> stores;
  for (const KernelModel &model : context.models)
    for (const Access &access : model.accesses)
      if (isCandidate(access))
        stores.insert(access.where);
  for (const Location &store : stores)
    context.attempt(store, store, [&](Attempt &attempt) { promote(context, attempt, store); });
}

const Registered<Rewriter> rewriter{{
    "keep-in-register",
    "cuda-global-accumulator",
    "Holds a global accumulator in a local variable across its loop.",
    R"(It loads the element before the loop and stores it after, with the same operations in the same
order in between. A loop that runs zero times still accesses no memory.

No other pointer in the loop may alias the element. That is proven by `__restrict__`, or by
tracing the arguments of all launches to separate allocations. Without a proof, the rewrite
needs `--allow assume`. If a launch may pass the same buffer twice, it is refused.

It also refuses if the loop has a barrier, a fence, an atomic, a volatile access, a `return`, a
call that may access memory, or an access to another element of the same buffer; if an iteration
may skip the update; or if threads race on the element.)",
    R"(__global__ void columnSums(const float *__restrict__ matrix, float *sums, int rows, int columns) {
  int column = blockIdx.x * blockDim.x + threadIdx.x;
  for (int row = 0; row < rows; ++row)
    sums[column] += matrix[row * columns + column];
})",
    13,
    isCandidate,
    run,
}};

} // namespace
} // namespace cuperf
