#pragma once

#include "Kernel/UnitIndex.h"

#include <functional>

namespace cuperf {

/// Runs a kernel's integer expressions for one thread at a time, exactly or not at all.
class IndexArithmetic {
public:
  /// A number that may be another in another build or launch: a macro, a named constant, a template
  /// argument or an argument of the kernel.
  struct Input {
    /// An expression for it that holds anywhere below its use.
    std::string text;
    /// Null for a constant.
    const clang::ParmVarDecl *parameter = nullptr;
    int64_t value = 0;
    /// It names a constant of the kernel's body.
    bool isLocal = false;
    /// Holds unless another configuration defines it with an operator outside parentheses.
    std::string operandTest;
  };
  struct Thread {
    Extent index{}, block{};
    std::vector<int64_t> inputs;
    llvm::SmallDenseMap<const clang::VarDecl *, int64_t> tracked = decltype(tracked)();
    /// There was an overflow, a division by zero, or a read of a variable that has no value.
    bool isUndefined = false;
  };
  using Formula = std::function<int64_t(Thread &)>;

  IndexArithmetic(const UnitIndex &index, const clang::FunctionDecl &kernel)
      : index_(index), kernel_(kernel) {}

  /// From now on, formulas take the variable's value from `Thread::tracked`, and may assign to it.
  void track(const clang::VarDecl &variable) { tracked_.insert(&variable); }
  /// For a parameter that never changes, and that the caller will test against threadIdx.x.
  void takeForThreadIndex(const clang::VarDecl *parameter) { threadParameter_ = parameter; }
  bool tracks(const clang::VarDecl &variable) const { return tracked_.contains(&variable); }

  /// Empty if the value rests on more than the thread's place in its block, constants, tracked
  /// variables and, if they are admitted or already inputs, the kernel's arguments.
  Formula compile(const clang::Expr &expression, bool admitsArguments = false);
  /// The part that the last failed compilation stopped at.
  const clang::Expr &obstacle() const { return *obstacle_; }
  const std::vector<Input> &inputs() const { return inputs_; }

private:
  Formula formulaOf(const clang::Expr &expression, int depth);
  Formula ofVariable(const clang::DeclRefExpr &name, int depth);
  Formula ofUnary(const clang::UnaryOperator &unary, int depth);
  Formula ofBinary(const clang::BinaryOperator &binary, int depth);
  Formula ofInput(const clang::Expr &written, const clang::ParmVarDecl *parameter);
  Formula fail(const clang::Expr &obstacle);

  const UnitIndex &index_;
  const clang::FunctionDecl &kernel_;
  llvm::DenseSet<const clang::VarDecl *> tracked_;
  std::vector<Input> inputs_;
  const clang::VarDecl *threadParameter_ = nullptr;
  const clang::Expr *obstacle_ = nullptr;
  bool admitsArguments_ = false;
  /// Above zero within the definition of a variable that is not tracked.
  int definitions_ = 0;
  int nodes_ = 0;
};

} // namespace cuperf
