#pragma once

#include "Transform/Nest.h"

#include <functional>

namespace cuperf::ir {

/// Recovers a nest. It starts with an axis for each of the six indexes, and fuses, splits, bounds
/// and adds axes for as long as one of those steps applies.
class Flattening {
public:
  Flattening(Nest &nest, const NestOptions &options)
      : nest_(nest), launch_(nest.launch), algebra_(nest.algebra), axes_(nest.axes),
        options_(options) {}

  void run();

private:
  // Flattening.cpp
  void requireLoneThreads() const;
  void bindCoordinates();
  void adoptNames();
  void close(size_t axis);
  void closeAll();
  void hoistPreamble();
  Axis newAxis(const std::string &name, const Polynomial &size);
  void setBody(const Ref &body) { nest_.setBody(body); }
  /// The top-level statement after which nothing runs, if no statement before it has an effect.
  Ref lastStatement(bool mayFollowEffects = false) const;
  bool hasEffects(const Ref &code) const;

  // Axes.cpp
  bool fuse(bool mayFixSize);
  bool tryToFuse(size_t low, size_t high, const Polynomial &pitch);
  bool splitFoldedBlock();
  bool splitFlatAxis();
  void split(size_t axis, const Polynomial &radix, const Polynomial &whole);
  /// Each expression for which `change` gives a value is written as that. Without `needs` to add
  /// to, only those that are right in any case.
  Ref withValues(const std::function<std::optional<Polynomial>(const Ref &)> &change,
                 Polynomials *needs = nullptr) const;

  // Guards.cpp
  bool absorbGuard();
  bool absorbAssertion();
  bool presumeGuard();
  bool absorb(const Ref &test, bool holds, bool isPresumed);

  // Lifting.cpp
  bool liftStrideLoop();
  bool liftTileLoop();
  bool liftOuterLoop();
  const LoopFacts *liftableLoop(const Ref &statement) const;

  Nest &nest_;
  Launch &launch_;
  Algebra &algebra_;
  std::vector<Axis> &axes_;
  const NestOptions &options_;
};

/// Where one thread of a block computes a shared scalar for all, and that is all that the barriers
/// are for, each thread computes it for itself. Otherwise null.
Ref withPrivateScalars(const Ref &body, Algebra &algebra);

} // namespace cuperf::ir
