#include "Analysis/MergedLoads.h"
#include "Kernel/Facts/Computations.h"
#include "Kernel/Facts/Definitions.h"
#include "Kernel/Facts/Dependencies.h"
#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"
#include "Kernel/Library.h"
#include "rewriters/Branch/Likeness.h"

#include <clang/Lex/Lexer.h>

using namespace clang;

namespace cuperf {
namespace {

/// In source operations. Shorter arms are predicated, and lose little.
constexpr int kMinSaving = 8;
constexpr int kCallWork = 8;
constexpr int kLoopTrips = 4;
constexpr double kMinIdleShare = 0.25;

int workOf(const Stmt *code) {
  if (!code || coordinateOf(*code))
    return 0;
  int work = isa<CallExpr>(code)
                 ? kCallWork
                 : isMemoryAccess(*code) || isa<BinaryOperator, ConditionalOperator>(code);
  for (const Stmt *child : code->children())
    work += workOf(child);
  return repeats(*code) ? std::min(work * kLoopTrips, 1 << 20) : work;
}

class Merger {
public:
  Merger(RewriteContext &context, Attempt &attempt, const IfStmt &choice)
      : context_(context), attempt_(attempt), choice_(choice),
        first_(statementsOf(*choice.getThen())), second_(statementsOf(*choice.getElse())),
        likeness_(context), code_(indentationStepOf(context.kernel, context.source)) {}

  void run() {
    const size_t shorter = std::min(first_.size(), second_.size());
    while (leading_ < shorter && likeness_.add(*first_[leading_], *second_[leading_]))
      ++leading_;
    for (trailing_ = shorter - leading_; trailing_ > 0 && !tryTrailing();)
      --trailing_;
    int saving = 0;
    for (size_t index = 0; index < first_.size(); ++index)
      saving += index < leading_ || index >= first_.size() - trailing_ ? workOf(first_[index]) : 0;
    for (const auto &[own, other] : likeness_.operands)
      saving -= workOf(own) + 1;
    if (likeness_.operands.empty() && middleOf(first_).empty() && middleOf(second_).empty())
      throw Mismatch(context_.source.locate(choice_.getBeginLoc()),
                     "both sides of the branch are the same");
    if (saving < kMinSaving)
      throw Mismatch(context_.source.locate(choice_.getBeginLoc()),
                     "the two sides of the branch have too little in common");
    requireMovable();
    requireOneMeaning();
    requireDistinctNames();
    if (const ir::Kernel &kernel = context_.lowered();
        context_.program.restrictsArguments || findInnerPromise(kernel.body) ||
        std::ranges::any_of(kernel.parameters, &ir::Variable::isRestricted))
      requireNoMergedLoad(kernel);
    noteFusion();
    edit();
    attempt_.summary = concat("run what both sides of ", context_.quote(*choice_.getCond()),
                              " have in common once, for all lanes");
  }

private:
  bool tryTrailing() {
    Likeness trial = likeness_;
    for (size_t back = trailing_; back > 0; --back)
      for (const auto *arm : {&first_, &second_}) {
        const Stmt &statement = *(*arm)[arm->size() - back];
        if (usesMiddle(statement, *arm) ||
            (arm == &second_ && !trial.add(*first_[first_.size() - back], statement)))
          return false;
      }
    likeness_.operands = trial.operands;
    likeness_.names = trial.names;
    return true;
  }

  /// What stays in a branch of its own is out of scope below it.
  bool usesMiddle(const Stmt &statement, const std::vector<const Stmt *> &arm) const {
    bool uses = false;
    forEach<DeclRefExpr>(&statement, [&](const DeclRefExpr &name) {
      for (const Stmt *middle : middleOf(arm))
        uses |= context_.source.contains(middle->getSourceRange(), name.getDecl()->getLocation());
    });
    return uses;
  }

  llvm::ArrayRef<const Stmt *> middleOf(const std::vector<const Stmt *> &arm) const {
    return llvm::ArrayRef(arm).drop_front(leading_).drop_back(trailing_);
  }

  /// Whether the value may become an operand of a sum without being rounded first.
  bool mayReachSum(const Expr &value) const {
    const Stmt *user = context_.parentOf(value);
    if (isa<ParenExpr, CastExpr, UnaryOperator, ConditionalOperator>(user))
      return mayReachSum(*cast<Expr>(user));
    const auto *binary = dyn_cast<BinaryOperator>(user);
    const bool isFinalStore = binary && binary->getOpcode() == BO_Assign &&
                              isMemoryAccess(*binary->getLHS()) &&
                              (user == first_.back() || user == second_.back());
    const bool isConsumed = binary ? binary->isMultiplicativeOp() || binary->isComparisonOp()
                                   : calleeOf(*user) &&
                                         isLibraryFunction(*calleeOf(*user), context_.source) &&
                                         mayBeProduct(*user, context_.source);
    return !isFinalStore && !isConsumed;
  }

  /// Which products the compiler fuses with their sums depends on what the arms share.
  void noteFusion() {
    bool adds = false;
    forEachReachable(context_.kernel, context_.source,
                     [&](const Stmt &part, const FunctionDecl &) { adds |= isRealSum(part); });
    for (const Stmt *arm : {choice_.getThen(), choice_.getElse()})
      forEach<Expr>(adds ? arm : nullptr, [&](const Expr &value) {
        const VarDecl *variable = isa<DeclRefExpr>(value) ? variableOf(&value) : nullptr;
        const Expr *origin = variable ? definitionAt(*variable, value, context_.index) : nullptr;
        const FunctionDecl *callee = calleeOf(value);
        const bool isOpaque = callee && !isLibraryFunction(*callee, context_.source);
        if (!attempt_.regrouped && (isOpaque || value.getType()->isRealFloatingType()) &&
            mayBeProduct(origin ? *origin->IgnoreParenImpCasts() : value, context_.source) &&
            (isOpaque || mayReachSum(value)))
          attempt_.regrouped = {context_.source.locate(value.getBeginLoc()),
                                concat("the products and sums at ", context_.quote(value),
                                       " would be regrouped, and round differently")};
      });
  }

  void requireOneMeaning() const {
    const auto dependenciesIn = [&](const Stmt &code) {
      return dependenciesOf(code, context_.kernel, context_.index);
    };
    const Dependencies all = dependenciesIn(choice_);
    if (const Variation *variation = all.find({Variation::Kind::Code, Variation::Kind::Assertion}))
      throw Refusal(variation->remark("which was not checked"));
    // Two operands that become the arms of one `?:` must have one type in every configuration.
    const auto typesIn = [&](const Stmt &operand) {
      std::set<std::string> names;
      const Dependencies used = dependenciesIn(operand);
      // A macro's value brings its own type.
      for (const Variation &variation : used.variations)
        if (variation.kind == Variation::Kind::Type || !used.macros.empty())
          names.insert(variation.name);
      return names;
    };
    for (const auto &[own, other] : likeness_.operands)
      if (!all.variations.empty() && typesIn(*own) != typesIn(*other))
        context_.refuse(*own, context_.quote(*own), " and ", context_.quote(*other),
                        " may differ in type in another configuration");
  }

  void requireMovable() const {
    if (const auto variant = variantCodeIn(choice_, context_.kernel, context_.source))
      throw Refusal(*variant,
                    "other builds compile other code in this branch, which was not checked");
    const auto isFixed = [&](const Stmt &part) {
      const FunctionDecl *callee = calleeOf(part);
      const auto *value = dyn_cast<Expr>(&part);
      return isa<AsmStmt, LabelStmt, GotoStmt, SwitchCase>(part) ||
             (isa<CallExpr>(part) && !callee) ||
             (value &&
              (value->getType().isVolatileQualified() || value->getType().isDestructedType())) ||
             (callee && !callee->isTrivial() &&
              (isLibraryFunction(*callee, context_.source) ? roleOf(*callee) >= LibraryRole::Atomic
                                                           : !callee->isDefined()));
    };
    for (const Stmt *arm : {choice_.getThen(), choice_.getElse()})
      forEach<Stmt>(arm, [&](const Stmt &part) {
        bool fixed = isFixed(part);
        if (const FunctionDecl *callee = calleeOf(part);
            callee && callee->isDefined() && !isLibraryFunction(*callee, context_.source))
          forEachReachable(*callee->getDefinition(), context_.source,
                           [&](const Stmt &inner, const FunctionDecl &) {
                             fixed |= isFixed(inner) && !isa<SwitchCase>(inner);
                           });
        const auto *declarations = dyn_cast<DeclStmt>(&part);
        if (fixed || (declarations && !llvm::all_of(declarations->decls(), llvm::IsaPred<VarDecl>)))
          context_.refuse(
              part, "this code may depend on where it is written, or on which lanes are active");
      });
  }

  /// A variable of the first arm comes to be in scope for code of the second.
  void requireDistinctNames() const {
    const auto requireFree = [&](const NamedDecl &named, const Stmt &where) {
      for (const auto &[other, own] : likeness_.names)
        if (own->getDeclName() == named.getDeclName() && !likeness_.names.contains(&named))
          context_.refuse(where, "`", own->getNameAsString(),
                          "` is not the same variable on both sides of the branch");
    };
    forEach<Stmt>(choice_.getElse(), [&](const Stmt &part) {
      if (const auto *name = dyn_cast<DeclRefExpr>(&part))
        requireFree(*name->getDecl(), part);
      if (const auto *declarations = dyn_cast<DeclStmt>(&part))
        for (const Decl *declaration : declarations->decls())
          requireFree(*cast<NamedDecl>(declaration), part);
    });
    // In a type, a variable can be neither renamed nor selected.
    for (const auto &[other, own] : likeness_.names)
      for (const VarDecl *variable : {cast<VarDecl>(other), own})
        if (const auto unseen = unseenUseOf(variable->getName(), context_.kernel, context_.source))
          throw Refusal(*unseen, "this use of `", variable->getNameAsString(),
                        "` could not be renamed");
  }

  /// The comments between the previous statement of the arm and this one, or the end of the arm.
  void addCommentsBefore(const std::vector<const Stmt *> &arm, size_t index) {
    const SourceManager &sources = context_.source.sources();
    const bool isFirst = &arm == &first_;
    const SourceLocation from = index > 0 ? arm[index - 1]->getEndLoc()
                                : isFirst ? choice_.getCond()->getEndLoc()
                                          : choice_.getElseLoc();
    const SourceLocation to = index < arm.size() ? arm[index]->getBeginLoc()
                              : isFirst          ? choice_.getElseLoc()
                                                 : choice_.getEndLoc();
    for (auto token = Lexer::findNextToken(sources.getExpansionRange(from).getEnd(), sources,
                                           context_.index.context().getLangOpts(), true);
         token && token->getLocation() < sources.getExpansionLoc(to);
         token = Lexer::findNextToken(token->getLocation(), sources,
                                      context_.index.context().getLangOpts(), true))
      if (token->is(tok::comment))
        for (const std::string_view line :
             splitLines({sources.getCharacterData(token->getLocation()), token->getLength()}))
          if (!llvm::is_contained(commentsHere_, trim(line)) || trim(line).starts_with('*'))
            code_.add(commentsHere_.emplace_back(trim(line)));
  }

  void addCommon(size_t own, size_t other, const Substitutions &selections) {
    commentsHere_.clear();
    addCommentsBefore(first_, own);
    addCommentsBefore(second_, other);
    code_.addAll(excerptOf(*first_[own], *first_[own], selections, context_.source));
  }

  void addMiddle(const std::vector<const Stmt *> &arm) {
    for (size_t index = leading_; index < arm.size() - trailing_; ++index) {
      commentsHere_.clear();
      addCommentsBefore(arm, index);
      code_.addAll(
          excerptOf(*arm[index], *arm[index], likeness_.renamingsIn(*arm[index]), context_.source));
    }
  }

  void edit() {
    const SourceMap &source = context_.source;
    const std::string flag = attempt_.editor.freshName("isFirstCase", context_.kernel);
    Substitutions selections;
    for (const auto &[own, other] : likeness_.operands)
      selections.emplace_back(own, concat("(", flag, " ? ", excerptOf(*own, {}, source), " : ",
                                          excerptOf(*other, likeness_.renamingsIn(*other), source),
                                          ")"));
    const auto *comma = dyn_cast<BinaryOperator>(choice_.getCond()->IgnoreImplicit());
    const std::string condition = excerptOf(*choice_.getCond(), {}, source);
    code_.nest("{", [&] {
      code_.addAll(attempt_.comments("The code common to both branches runs without divergence; "
                                     "each lane selects its operands."));
      code_.add("const bool ", flag, " = ",
                comma && comma->isCommaOp() ? "(" + condition + ")" : condition, ";");
      for (size_t index = 0; index < leading_; ++index)
        addCommon(index, index, selections);
      const bool hasFirst = !middleOf(first_).empty();
      const bool hasSecond = !middleOf(second_).empty();
      if (hasFirst)
        code_.nest(concat("if (", flag, ") {"), [&] { addMiddle(first_); });
      if (hasSecond)
        code_.nest(hasFirst ? "} else {" : concat("if (!", flag, ") {"),
                   [&] { addMiddle(second_); });
      if (hasFirst || hasSecond)
        code_.add("}");
      for (size_t back = trailing_; back > 0; --back)
        addCommon(first_.size() - back, second_.size() - back, selections);
      commentsHere_.clear();
      addCommentsBefore(first_, first_.size());
      addCommentsBefore(second_, second_.size());
    });
    code_.add("}");
    replaceStatement(attempt_.editor, choice_, code_.lines(), source);
  }

  RewriteContext &context_;
  Attempt &attempt_;
  const IfStmt &choice_;
  std::vector<const Stmt *> first_, second_;
  Likeness likeness_;
  /// How many statements at the start and at the end of the arms are merged.
  size_t leading_ = 0, trailing_ = 0;
  IndentedLines code_;
  Strings commentsHere_;
};

bool diverges(const Branch &branch) {
  return branch.kind == Branch::Kind::If && !branch.isGuard && !branch.dependsOnData &&
         branch.idleShare >= kMinIdleShare && branch.longestArm > kMinSaving;
}

void run(RewriteContext &context) {
  std::set<Location> splits;
  for (const RewriteContext &instantiation : context.instantiations())
    for (const KernelModel &model : instantiation.models)
      for (const Branch &branch : model.branches)
        if (context.isRequested() || diverges(branch))
          splits.insert(branch.where);
  forEach<IfStmt>(context.kernel.getBody(), [&](const IfStmt &choice) {
    if (!choice.getElse() || choice.getInit() || choice.getConditionVariable() ||
        choice.isConsteval() ||
        std::min(workOf(choice.getThen()), workOf(choice.getElse())) < kMinSaving)
      return;
    if (const Location where = context.source.locate(choice.getCond()->getBeginLoc());
        splits.contains(where))
      context.attempt(where, where,
                      [&](Attempt &attempt) { Merger(context, attempt, choice).run(); });
  });
}

const Registered<Rewriter> rewriter{{
    "merge-branches",
    "cuda-divergent-branch",
    "Runs the code that both sides of a divergent branch have in common once, for all lanes.",
    R"(Statements at the start and the end of the `if` and the `else` are merged if they differ only in
their operands or in the names of their local variables. Each lane selects its own operands, and
does not evaluate the other side's. The code in between stays a branch. If a floating-point
product may feed a sum, the compiler may form an FMA in one version and not in the other, so the
rewrite then needs `--allow reorder`.

It refuses if either side has a barrier, a warp-level operation, an atomic, a volatile access,
output, a label or an `#if`, or if a name refers to different variables on the two sides. A
branch on loaded data may not diverge at all, so it is merged only with `--only merge-branches`.)",
    R"(__global__ void alternate(float *x, float even, float odd) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i % 2 == 0)
    x[i] = sinf(x[i] * even) * expf(x[i]);
  else
    x[i] = sinf(x[i] * odd) * expf(x[i]);
})",
    22,
    nullptr,
    run,
    {},
    [](const KernelModel &model) { return llvm::any_of(model.branches, diverges); },
}};

} // namespace
} // namespace cuperf
