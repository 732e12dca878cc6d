#pragma once

#include "rewriters/Grid/Flow.h"
#include "rewriters/Grid/Steps.h"

namespace cuperf::grid {

/// One of the parallel loops that the launch puts around the kernel's body.
struct Axis {
  Symbol symbol;
  /// The user's variable that holds it, if there is one, and the name that it goes by.
  const clang::VarDecl *variable = nullptr;
  std::string name;
  /// It runs from the largest of `lower` and 0 to just below the smallest of `upper`.
  std::vector<Polynomial> lower, upper;
  /// The bounds of guards around a part of the body. The launch must end at or before each.
  std::vector<Polynomial> presumed;
  /// Those two ends, as the launching code computes them.
  Polynomial begin, end;
  /// It counts a host loop's steps, and a thread must run its own in their order.
  bool isOrdered = false;

  Polynomial size() const { return end - begin; }
};

/// Only threads with `high >= low + gap` work.
struct Triangle {
  size_t high, low;
  int64_t gap;
};

/// A statement of the body, or the declaration of one of its variables.
struct Step {
  const clang::Stmt *statement;
  const clang::VarDecl *variable = nullptr;
};

/// A name that can be declared again anywhere: a type, a counter that each loop sets, or a
/// variable that is a function of the axes and of memory that the kernel does not write.
struct Definition {
  const clang::NamedDecl *name;
  const clang::DeclStmt *declaration;
  /// The one statement that gives it its value, where its declaration does not.
  const clang::Expr *assignment = nullptr;
  /// For the counter of a lifted loop, its value.
  std::optional<Polynomial> lifted;
  bool isUniform = false;
  /// For an argument that a host loop steps, its value in the current step.
  std::string stepped;
};

struct NestOptions {
  /// The iterations of a grid-stride loop count as threads.
  bool liftsStrideLoops = true;
  /// So do those of an outer loop, where the launch has one axis.
  bool liftsOuterLoop = false;
  /// An axis that the kernel divides, as in `row = i / n`, counts as two or more.
  bool splitsFlatAxis = true;
  std::map<const clang::VarDecl *, int64_t> fixedParameters;
  /// The steps of a host loop count as threads too, along the last axis.
  std::optional<Steps> steps;
};

/// A kernel as a nest of parallel loops around a body. The guards that bound the loops are part of
/// the axes, and the body no longer depends on how threads are grouped into blocks.
struct Nest {
  Algebra algebra;
  Flow flow;
  /// The one that threadIdx.x runs along comes first.
  std::vector<Axis> axes;
  std::optional<Triangle> triangle;
  /// The axis that was divided into `digits` axes from `splitAt` on. The first upper bound of each
  /// but the last is its radix.
  std::optional<Axis> flat;
  size_t splitAt = 0, digits = 0;
  /// Some axis was a loop, so that not even a kernel free of races has independent threads.
  bool hasLiftedLoop = false;

  std::vector<Definition> definitions;
  /// What comes before a lifted outer loop, and runs once for each value of the first axis.
  std::vector<Step> head;
  std::vector<Step> body;
  /// What the uses of threadIdx and its kin become.
  std::map<const clang::Stmt *, std::string> coordinates;

  /// What must hold of a launch for all this to describe it.
  Strings conditions;
  std::vector<Polynomial> nonNegative;

  llvm::ArrayRef<Axis> digitAxes() const { return llvm::ArrayRef(axes).slice(splitAt, digits); }
  bool dependsOn(const Polynomial &value, size_t axis) const {
    return algebra.dependsOn(value, axes[axis].symbol);
  }
  bool hasUnitStride(const Touch &touch, Symbol symbol) const {
    return algebra.strideOf(touch.index, symbol) == Polynomial(1);
  }
  /// The loop that the step is, or null.
  const Loop *loopOf(const Step &step) const;
  std::vector<const Touch *> touchesIn(llvm::ArrayRef<Step> steps) const;
};

/// The number that the axes make as digits, the lowest first; and the product of their radices.
Polynomial numberOf(llvm::ArrayRef<Axis> digits);
Polynomial radixOf(llvm::ArrayRef<Axis> digits);

/// Throws Refusal.
Nest recoverNest(const clang::FunctionDecl &kernel, const UnitIndex &index, Names &names,
                 const NestOptions &options);

/// Fills `coordinates`. Returns a use of the thread's position that is not a use of an axis.
const clang::Expr *replaceCoordinates(Nest &nest, const clang::FunctionDecl &kernel,
                                      const UnitIndex &index, const FlowSettings &settings);

/// Makes what it can of a guard part of the axes. Returns whether that was all of it.
bool absorbGuard(Nest &nest, const clang::Expr &test, bool holds);

/// The same for a guard that is only upper bounds, which are presumed. All of it, or nothing.
bool presumeGuard(Nest &nest, const clang::Expr &test);

/// A `break`, `continue` or `return` that leaves the code, or null.
const clang::Stmt *jumpOutOf(const clang::Stmt *code);

} // namespace cuperf::grid
