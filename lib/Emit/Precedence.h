#pragma once

namespace cuperf::emit {

enum Precedence {
  kComma,
  kAssignment,
  kLogicalOr,
  kLogicalAnd,
  kBitOr,
  kBitXor,
  kBitAnd,
  kEquality,
  kRelation,
  kShift,
  kSum,
  kProduct,
  kPrefix,
  kPostfix,
};

} // namespace cuperf::emit
