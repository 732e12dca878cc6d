// A loop that sums products of two operands, as a matrix product does.
#pragma once

#include "Transform/Definitions.h"
#include "Transform/Nest.h"

namespace cuperf::ir {

/// The narrowest type that holds all values of an operand.
enum class Precision { Uint8, Int8, Half, Bfloat16, Float };

struct Contraction {
  struct Factor {
    /// As it is computed where the sum is updated, without conversions that lose nothing.
    Ref value;
    Precision precision = Precision::Float;
    /// The axes that the other factor does not depend on, the fastest first.
    std::vector<size_t> axes;
    /// The `if` statements around the update that decide by this factor's indexes alone.
    Refs guards;
    /// Its load; or the first of those that it is computed from.
    const MemoryAccess *access = nullptr;

    bool isInteger() const { return precision <= Precision::Int8; }
  };

  /// The iteration's code as far as `result` needs it, which is returned in place of the update.
  /// Of the guards, only those stay, and `otherwise` is returned where one fails.
  Ref slice(const Ref &result, const Refs &kept, const Ref &otherwise = nullptr) const;

  const LoopFacts *loop = nullptr;
  Var sum;
  Ref update;
  /// All `if` statements around it.
  Refs guards;
  /// The first has the rows, and the second the columns.
  std::array<Factor, 2> factors;
  /// The factors that are the same in all iterations.
  Refs scales;
  bool subtracts = false;
  /// A product that is rounded to 16 bits before it is added; or null.
  Ref shortProduct;
  /// The axes that both depend on, or neither.
  std::vector<size_t> batch;
  std::shared_ptr<const Definitions> definitions;
};

/// For one of the nest's own loops, which must update its sum in a variable. Throws Refusal.
Contraction readContraction(const Nest &nest, const LoopFacts &loop);

} // namespace cuperf::ir
