#include "Kernel/Facts/Uses.h"
#include "rewriters/Grid/Flow.h"
#include "rewriters/Plain/Restatement.h"

using namespace clang;

namespace cuperf::plain {
namespace {

/// `for (int counter = 0; counter < end; ++counter)`
struct Level {
  const ForStmt *loop;
  const VarDecl *counter;
  const Expr *end;
};

/// Whether the launch can compute it, and so test that an `int` can count the whole nest.
bool followsFromArguments(const Expr &value, const Restatement &restatement) {
  bool follows = true;
  forEach<Expr>(&value, [&](const Expr &part) {
    follows &= !isMemoryAccess(part) && !isa<CallExpr>(part) && !coordinateOf(part);
    const VarDecl *variable = isa<DeclRefExpr>(part) ? variableOf(&part) : nullptr;
    if (variable && variable->hasLocalStorage() && !isa<ParmVarDecl>(variable))
      follows = follows && variable->hasInit() && !isInside(part, *variable->getInit()) &&
                !changeOf(*variable, *restatement.kernel.getBody(), restatement.index) &&
                followsFromArguments(*variable->getInit(), restatement);
  });
  return follows;
}

std::optional<Level> levelOf(const Stmt *statement, const Stmt &outermost,
                             const Restatement &restatement) {
  const auto *loop = dyn_cast_or_null<ForStmt>(statement);
  const auto *first = loop ? dyn_cast_or_null<DeclStmt>(loop->getInit()) : nullptr;
  const auto *counter =
      first && first->isSingleDecl() ? dyn_cast<VarDecl>(first->getSingleDecl()) : nullptr;
  if (!counter || !loop->getBeginLoc().isFileID())
    return std::nullopt;
  const auto *start = dyn_cast_or_null<IntegerLiteral>(counter->getInit());
  const auto *test = dyn_cast_or_null<BinaryOperator>(loop->getCond());
  const auto *step = dyn_cast_or_null<UnaryOperator>(loop->getInc());
  const auto isInt = [&](QualType type) {
    return restatement.ast.hasSameUnqualifiedType(type, restatement.ast.IntTy);
  };
  if (!start || start->getValue() != 0 || !isInt(counter->getType()) || !test ||
      test->getOpcode() != BO_LT || variableOf(test->getLHS()) != counter ||
      !isInt(test->getRHS()->IgnoreImpCasts()->getType()) ||
      varyingPartOf(*test->getRHS(), outermost, restatement.index) ||
      !followsFromArguments(*test->getRHS(), restatement) || !step || !step->isIncrementOp() ||
      variableOf(step->getSubExpr()) != counter ||
      changeOf(*counter, *loop->getBody(), restatement.index))
    return std::nullopt;
  return Level{loop, counter, test->getRHS()};
}

/// Whether it declares only constants, which each turn of the innermost loop may compute again.
bool isRepeatable(const Stmt *statement, const Stmt &outermost, const Restatement &restatement) {
  const auto *declarations = dyn_cast<DeclStmt>(statement);
  bool isArithmetic = declarations != nullptr;
  forEach<Expr>(declarations, [&](const Expr &part) {
    const VarDecl *variable = isa<DeclRefExpr>(part) ? variableOf(&part) : nullptr;
    isArithmetic &= !isMemoryAccess(part) && !targetOf(part) && !isa<CallExpr>(part);
    if (variable &&
        !restatement.source.contains(outermost.getSourceRange(), variable->getLocation()))
      isArithmetic &= !varyingPartOf(part, outermost, restatement.index);
  });
  return isArithmetic && llvm::all_of(declarations->decls(), [&](const Decl *declaration) {
           const auto *variable = dyn_cast<VarDecl>(declaration);
           return variable && variable->hasInit() && variable->getType()->isScalarType() &&
                  !changeOf(*variable, outermost, restatement.index);
         });
}

std::vector<Level> levelsFrom(const ForStmt &outermost, const Restatement &restatement) {
  std::vector<Level> levels;
  for (const Stmt *next = &outermost; const auto level = levelOf(next, outermost, restatement);) {
    levels.push_back(*level);
    next = level->loop->getBody();
    if (const auto *block = dyn_cast<CompoundStmt>(next);
        block && !block->body_empty() &&
        llvm::all_of(llvm::drop_end(block->body()),
                     [&](const Stmt *each) { return isRepeatable(each, outermost, restatement); }))
      next = block->body_back();
  }
  return levels;
}

void collapse(const std::vector<Level> &levels, Restatement &restatement) {
  const ForStmt &outermost = *levels.front().loop;
  // The counters are all declared at the top now, where they must hide nothing.
  for (const Level &level : levels)
    forEach<Stmt>(&outermost, [&](const Stmt &part) {
      const auto *name = dyn_cast<DeclRefExpr>(&part);
      Restatement::need(!name || name->getDecl() == level.counter ||
                        simpleName(*name->getDecl()) != level.counter->getName());
    });
  Restatement::need(!grid::hasOwn<BreakStmt>(levels.back().loop->getBody()));

  const std::string turn = restatement.freshName("turn");
  Strings ends;
  Strings tests;
  for (const Level &level : levels) {
    ends.push_back(restatement.operand(*level.end));
    if (const std::string test = ends.back() + " > 0";
        ends.size() > 1 && !llvm::is_contained(tests, test))
      tests.push_back(test);
  }
  // Subtracting, unlike `%`, lets the counters cancel where an index puts them together again.
  std::string rest = turn;
  std::string declarations;
  for (const auto [depth, level] : llvm::enumerate(levels)) {
    const std::string name = level.counter->getNameAsString();
    const std::string weight =
        grid::asOperand(join(Strings(ends.begin() + depth + 1, ends.end()), " * "));
    declarations +=
        concat("const int ", name, " = ",
               weight.empty() ? rest : concat(grid::asOperand(rest), " / ", weight), "; ");
    rest += concat(" - ", name, " * ", weight);
    restatement.replace({level.loop->getBeginLoc(), level.loop->getRParenLoc()},
                        depth > 0
                            ? ""
                            : concat("for (int ", turn, " = 0; ", turn, " < (", join(tests, " && "),
                                     " ? (long long)", join(ends, " * "), " : 0); ++", turn, ")"));
  }
  restatement.surround(*outermost.getBody(), declarations, "");
}

} // namespace

void collapseNests(Restatement &restatement) {
  walk(restatement.kernel.getBody(), [&](const Stmt &statement) {
    const auto *loop = dyn_cast<ForStmt>(&statement);
    const std::vector<Level> levels = loop ? levelsFrom(*loop, restatement) : std::vector<Level>();
    if (levels.size() > 1)
      restatement.attempt([&] { collapse(levels, restatement); });
    return levels.size() < 2;
  });
}

} // namespace cuperf::plain
