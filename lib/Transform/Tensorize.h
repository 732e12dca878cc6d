#pragma once

#include "IR/Build.h"
#include "Transform/Contraction.h"

namespace cuperf::ir {

/// Has tensor cores compute the sums, through the generated header. The nest's threads must be
/// independent, and its buffers separate.
class Tensorize {
public:
  /// Requires what it needs of the launch. Throws Refusal.
  Tensorize(Nest &nest, const Contraction &sum);

  /// The operand that would be cut to TF32's 11 bits; or null.
  Ref roundedOperand() const;
  /// Fills in the body, bounds and variants. `width` limits the tile's.
  void write(SpecialisedKernel &kernel, std::optional<int> width,
             const std::function<std::string(const Var &)> &nameOf);

private:
  using Factor = Contraction::Factor;

  Polynomial sizeOf(const std::vector<size_t> &axes) const;
  Positions positionsOf(const std::vector<size_t> &axes, Ref index) const;
  bool isElement(const Factor &factor) const;
  bool isLoaded(const Factor &factor) const { return isElement(factor) && factor.guards.empty(); }
  bool isInGlobalMemory(const Factor &factor) const;
  bool isAlwaysAddressable(const Factor &factor) const;
  bool isAlongIndex(const Factor &factor) const;
  /// For a factor that can be copied: whether it has one stride along its other dimension.
  bool isStrided(const Factor &factor) const;
  /// The tests for the factor to be copied 16 bytes at a time; or none.
  Refs alignmentOf(const Factor &factor);
  void requireReadable(const Factor &factor, const Factor &other);
  Ref testOfEnds(const Factor &other);
  Closure functionOf(const Factor &factor, const std::string &name, const Ref &body,
                     const Type &result, Code &code) const;
  Closure sourceOf(const Factor &factor, const std::string &name, Code &code) const;
  Closure epilogue(Code &code) const;

  Nest &nest_;
  const Contraction &sum_;
  /// What the tensor cores take; for integers, each factor has its own.
  Precision format_;
};

} // namespace cuperf::ir
