#pragma once

#include "Edit/SourceEditor.h"
#include "rewriters/Grid/Flow.h"

#include <llvm/ADT/MapVector.h>

namespace cuperf::grid {

/// The symbolic interpreter behind followThread.
class Follower {
public:
  Follower(const clang::FunctionDecl &kernel, const UnitIndex &index, const FlowSettings &settings,
           Algebra &algebra)
      : kernel_(kernel), index_(index), ast_(index.context()), settings_(settings),
        algebra_(algebra) {}

  Flow run();

private:
  using Variables = llvm::MapVector<const clang::VarDecl *, Value>;
  enum Jump : unsigned { Continues = 1, Breaks = 2, Returns = 4 };

  /// What an lvalue names: a variable, or an element of a buffer, or else a temporary.
  struct Place {
    const clang::VarDecl *variable = nullptr;
    std::optional<size_t> buffer;
    Polynomial index;
    const clang::Expr *node = nullptr;
    /// The members and subscripts that pick a part of it, and the values of those subscripts.
    std::string path;
    std::vector<Polynomial> selectors;
  };

  // Statements: Flow.cpp. They return the jumps that may leave them.
  unsigned execute(const clang::Stmt *statement);
  unsigned executeBlock(const clang::CompoundStmt &block);

  void declare(const clang::Decl &declaration);

  /// Runs each arm under its condition, merges what they assign, and returns the test's value.
  Value branch(const clang::Expr &test, const clang::Stmt &owner,
               llvm::function_ref<void(bool)> arm);
  Value select(const Value &test, const Value &whenTrue, const Value &whenFalse);

  // Loops: FlowLoops.cpp.
  unsigned executeLoop(const clang::Stmt &statement);
  void forget(const clang::Stmt &code);
  /// Sets the loop's expressions, and returns the one variable that its increment changes.
  const clang::VarDecl *readHeader(Loop &loop) const;
  void recogniseCounting(const Variables &before, Loop &loop);

  // Expressions: FlowExpressions.cpp.
  Value evaluate(const clang::Expr &expression);
  Value compute(const clang::Expr &expression);
  std::optional<Value> constant(const clang::Expr &expression);
  bool meansTheSameAfterKernel(const clang::Expr &constant, const std::string &macro) const;
  bool mayChange(const Value &value, clang::QualType from, clang::QualType to) const;
  void presumeUnchanged(const Polynomial &number, clang::QualType from, clang::QualType to);
  bool mayHaveWrapped(const Polynomial &number) const;
  Value convert(Value value, clang::QualType from, clang::QualType to);
  Value unary(const clang::UnaryOperator &operation);
  Value binary(const clang::BinaryOperator &operation);
  bool mayBeDecidedByType(const Value &value, const Value &limit, clang::QualType operands) const;
  Value combine(const clang::Expr &node, clang::BinaryOperatorKind opcode, const Value &left,
                const Value &right, clang::QualType operands, clang::QualType result);
  Value call(const clang::Expr &call, const clang::FunctionDecl *callee);
  std::optional<Value> inlined(const clang::FunctionDecl &callee,
                               const std::vector<Value> &arguments);
  Value opaque(const std::string &operation, const std::vector<Value> &operands,
               const std::string &text = {});

  // Memory: FlowMemory.cpp.
  Place locate(const clang::Expr &lvalue);
  Place through(const clang::Expr &pointer, const clang::Expr &node);
  Place targetOfAtomic(const clang::Expr &pointer, const clang::Expr &call);
  /// A pointer stays in its buffer through a cast to bytes and back, and is lost by any other.
  void recast(Value &pointer, clang::QualType target) const;
  Value movedByBytes(const Value &pointer, const Polynomial &bytes);
  Value addressOf(const clang::Expr &lvalue);
  Value read(const Place &place, clang::QualType type);
  void write(const Place &place, const Value &value, bool alsoReads);
  Touch &touch(const Place &place);
  Value argument(const clang::VarDecl &parameter, const std::string &text, clang::QualType type);
  size_t bufferOf(const clang::VarDecl &variable, const std::string &name, clang::QualType target);
  std::string nameOfGlobal(const clang::VarDecl &variable) const;
  int64_t elementsIn(clang::QualType type) const;

  void presume(const std::string &condition) {
    if (!llvm::is_contained(flow_.conditions, condition))
      flow_.conditions.push_back(condition);
  }

  /// "`code` reason".
  [[noreturn]] void refuse(const clang::Stmt &code, std::string_view reason) const {
    throw Refusal(index_.source().locate(code.getBeginLoc()), "`",
                  index_.source().textOf(code.getSourceRange()), "` ", reason);
  }

  const clang::FunctionDecl &kernel_;
  const UnitIndex &index_;
  const clang::ASTContext &ast_;
  const FlowSettings &settings_;
  Algebra &algebra_;
  Flow flow_;
  /// Counters that may start below zero.
  std::set<Symbol> signedCounters_;
  Variables variables_;
  std::vector<const clang::Stmt *> loops_;
  std::vector<Condition> conditions_;
  int callDepth_ = 0;
};

} // namespace cuperf::grid
