// A kernel whose threads work alone, as a nest of parallel loops around a body.
#pragma once

#include "Analysis/Execution.h"
#include "Transform/Launch.h"

namespace cuperf::ir {

/// One of the parallel loops that the launch puts around the kernel's body.
struct Axis {
  /// The user's own variable, where one holds it. No code of the nest declares it.
  Var variable;
  Symbol symbol;
  /// It runs from the largest of `lower` and 0 to just below the smallest of `upper`.
  Polynomials lower, upper;
  /// The launch must end at or before each of these.
  Polynomials presumed;
  /// Those two ends, as the launcher computes them.
  Polynomial begin, end;
  /// It counts a host loop's steps; and a thread must run its own in their order.
  bool isStep = false, isOrdered = false;
  /// The component of `threadIdx` or `blockIdx` that it still is.
  std::optional<std::pair<Builtin, int>> coordinate;

  bool is(Builtin index) const { return coordinate && coordinate->first == index; }
  Polynomial position() const { return Polynomial::of(symbol); }
  Polynomial size() const { return end - begin; }
};

/// Only threads with `high >= low + gap` work.
struct Triangle {
  size_t high, low;
  int64_t gap;
};

struct NestOptions {
  /// The iterations of a grid-stride loop, or of one down a block's tile, count as threads.
  bool liftsStrideLoops = true;
  /// So do those of an outer loop, where the launch has one axis.
  bool liftsOuterLoop = false;
  /// An axis that the kernel divides, as in `row = i / n`, counts as two or more.
  bool splitsFlatAxis = true;
  /// Helpers that use memory are inlined where they can be, so that their accesses can be replaced.
  bool exposesAccesses = true;
  /// A variable that the body does not declare counts the steps of a host loop, along a last axis.
  Var step;
  Polynomial steps;
};

/// The values that some axes, or other variables, are to have.
using Positions = std::vector<std::pair<Var, Ref>>;

/// How many values of an axis one block of the new kernel takes.
struct Share {
  size_t axis;
  int64_t perBlock;
};

/// Whether the threads of a block or a warp work together, so that there is no nest.
bool cooperates(const Ref &body);

/// The guards that bound the loops are part of the axes, and the body no longer depends on how
/// threads are grouped into blocks.
class Nest {
public:
  /// `body` is canonical. Adds to the launch what must hold for the nest to describe it.
  Nest(Launch &launch, const Ref &body, const NestOptions &options);

  /// After a change of `head` or `body`. What pointed into the execution is then invalid.
  void analyse();
  /// The same, and sets `body` first.
  void setBody(const Ref &code);
  /// The loop among the body's own statements that declares the counter.
  const LoopFacts &loopOf(const Var &counter) const;
  /// All of its code, for one value of each axis.
  Ref code() const;

  bool dependsOn(const Polynomial &value, size_t axis) const {
    return algebra.dependsOn(value, axes[axis].symbol);
  }
  /// Whether each step of the symbol moves the access on by one element.
  bool hasUnitStride(const MemoryAccess &access, Symbol symbol) const;
  /// The axis along which the stores, or else the loads, are contiguous.
  size_t contiguousAxis() const;
  /// For the kernel, as an `int`.
  Ref inKernel(const Polynomial &value) const { return algebra.formOf(value); }
  Ref endOf(size_t axis) const { return inKernel(axes[axis].end); }
  /// Whether values of axes, none below its beginning, are one of the original's threads. Null if
  /// so.
  Ref isInside(const Positions &positions) const;
  /// Declares the variables, and then runs the code.
  static Ref at(const Positions &positions, const Ref &code);

  /// Takes from the first axis the values for which only `head` runs, so that a thread may load
  /// what any value's body does. The analyses go on covering the whole axis.
  void trimToBody();

  /// The new grid: the shares in the order x, y, z, and then the other axes.
  Refs gridOf(const std::vector<Share> &shares);
  /// The axes that `gridOf` puts after the shared ones, from blockIdx.
  Positions othersThan(const std::vector<size_t> &shared) const;
  /// The first value of an axis in this block.
  Ref firstOf(size_t axis, int blockAxis, const Ref &perBlock) const;
  void preferSize(size_t axis, int64_t least) { launch.prefer(axes[axis].size() - least); }

  Launch &launch;
  Algebra &algebra;
  /// The one that threadIdx.x ran along comes first.
  std::vector<Axis> axes;
  std::optional<Triangle> triangle;
  /// Declarations that are the same in all threads, for the top of the new kernel.
  Refs preamble;
  /// What came before a lifted outer loop, and runs once for each value of the first axis; or null.
  Ref head;
  Ref body;
  Execution execution;
  /// Some axis was a loop, or a barrier is gone: not even a kernel free of races is sure to have
  /// independent threads.
  bool needsProof = false;
  /// Some axis was a loop with the stride of the block or the grid.
  bool hasLiftedLoop = false;
};

} // namespace cuperf::ir
