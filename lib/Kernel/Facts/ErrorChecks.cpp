#include "Kernel/Facts/ErrorChecks.h"

#include "Kernel/Facts/Definitions.h"
#include "Kernel/Facts/Effects.h"

#include <set>

using namespace clang;

namespace cuperf {
namespace {

constexpr int kMaxCheckDepth = 3;

class CheckReader {
public:
  CheckReader(const SourceMap &source, bool isFatal)
      : source_(source), context_(source.context()), isFatal_(isFatal) {}

  bool isQuiet(const Stmt *statement, int depth) {
    if (!statement || isa<NullStmt>(statement))
      return true;
    if (const auto *block = dyn_cast<CompoundStmt>(statement))
      return llvm::all_of(block->body(), [&](const Stmt *each) { return isQuiet(each, depth); });
    if (const auto *once = dyn_cast<DoStmt>(statement))
      return constantOf(once->getCond(), context_) == 0 && isQuiet(once->getBody(), depth);
    if (const auto *choice = dyn_cast<IfStmt>(statement))
      return !choice->getElse() && !choice->getInit() && !choice->getConditionVariable() &&
             isFailure(*choice->getCond()) &&
             (!isFatal_ || (hasExit = exits(*choice->getThen(), depth)));
    if (const auto *declarations = dyn_cast<DeclStmt>(statement))
      return llvm::all_of(declarations->decls(), [&](const Decl *each) {
        const auto *variable = dyn_cast<VarDecl>(each);
        return variable && variable->hasLocalStorage() && variable->getInit() &&
               isStatus(*variable->getInit()) && statuses_.insert(variable).second;
      });
    const auto *expression = dyn_cast<Expr>(statement);
    return expression && ((isStatus(*expression) && !isFatal_) || isQuietCall(*expression, depth));
  }

  bool hasExit = false;

private:
  bool mayThrow(const FunctionDecl &function) const {
    bool throws = !function.hasBody();
    forEachReachable(function, source_, [&](const Stmt &part, const FunctionDecl &) {
      const FunctionDecl *callee = calleeOf(part);
      throws |=
          isa<CXXThrowExpr>(part) ||
          (isa<CallExpr>(part) && (!callee || (!callee->hasBody() && !source_.isLibrary(*callee))));
    });
    return throws;
  }

  /// Whether all paths through it end the process.
  bool exits(const Stmt &code, int depth) const {
    bool mayLeave = false;
    walk(&code, [&](const Stmt &part) {
      const FunctionDecl *callee = calleeOf(part);
      mayLeave |=
          isa<ReturnStmt, BreakStmt, ContinueStmt, GotoStmt, CXXThrowExpr>(part) ||
          (isa<CallExpr>(part) && (!callee || (!source_.isLibrary(*callee) && mayThrow(*callee))));
      return true;
    });
    return !mayLeave && llvm::any_of(statementsOf(code), [&](const Stmt *statement) {
      const auto *call = dyn_cast<CallExpr>(statement);
      const FunctionDecl *callee = call ? call->getDirectCallee() : nullptr;
      if (callee && source_.isLibrary(*callee))
        return isOneOf(std::string_view(simpleName(*callee)),
                       {"exit", "_Exit", "quick_exit", "abort", "terminate"});
      return callee && callee->hasBody() && depth < kMaxCheckDepth &&
             exits(*callee->getBody(), depth + 1);
    });
  }

  /// Its value is cudaSuccess unless something has failed.
  bool isStatus(const Expr &written) const {
    const auto *call = dyn_cast<CallExpr>(written.IgnoreParenCasts());
    if (!call)
      return statuses_.contains(variableOf(&written));
    const FunctionDecl *callee = call->getDirectCallee();
    return callee && source_.isLibrary(*callee) &&
           (!isFatal_ || simpleName(*callee).ends_with("LastError")) &&
           isOneOf(std::string_view(simpleName(*callee)),
                   {"cudaDeviceSynchronize", "cudaThreadSynchronize", "cudaStreamSynchronize",
                    "cudaGetLastError", "cudaPeekAtLastError"}) &&
           llvm::none_of(call->arguments(),
                         [&](const Expr *each) { return each->HasSideEffects(context_); });
  }

  bool isFailure(const Expr &test) const {
    const auto *comparison = dyn_cast<BinaryOperator>(test.IgnoreParenImpCasts());
    if (!comparison || comparison->getOpcode() != BO_NE)
      return isStatus(test);
    const auto isAgainstSuccess = [&](const Expr *status, const Expr *other) {
      return isStatus(*status) && constantOf(other, context_) == 0;
    };
    return isAgainstSuccess(comparison->getLHS(), comparison->getRHS()) ||
           isAgainstSuccess(comparison->getRHS(), comparison->getLHS());
  }

  bool isQuietCall(const Expr &written, int depth) {
    const auto *call = dyn_cast<CallExpr>(written.IgnoreParenCasts());
    const FunctionDecl *helper =
        call && call->getStmtClass() == Stmt::CallExprClass && call->getDirectCallee()
            ? call->getDirectCallee()->getDefinition()
            : nullptr;
    if (!helper || !helper->hasBody() || depth == kMaxCheckDepth ||
        helper->getNumParams() != call->getNumArgs())
      return false;
    CheckReader inside(source_, isFatal_);
    for (const auto [parameter, argument] : llvm::zip(helper->parameters(), call->arguments()))
      if (isStatus(*argument))
        inside.statuses_.insert(parameter);
      else if (argument->HasSideEffects(context_))
        return false;
    const bool isQuiet = inside.isQuiet(helper->getBody(), depth + 1);
    hasExit |= inside.hasExit;
    return isQuiet;
  }

  const SourceMap &source_;
  const ASTContext &context_;
  const bool isFatal_;
  std::set<const VarDecl *> statuses_;
};

} // namespace

const Stmt *firstBesidesChecks(llvm::ArrayRef<const Stmt *> statements, const SourceMap &source) {
  CheckReader reader(source, false);
  const auto *other =
      llvm::find_if(statements, [&](const Stmt *each) { return !reader.isQuiet(each, 0); });
  return other == statements.end() ? nullptr : *other;
}

bool isFatalCheck(const Stmt &statement, const SourceMap &source) {
  CheckReader reader(source, true);
  return reader.isQuiet(&statement, 0) && reader.hasExit;
}

} // namespace cuperf
