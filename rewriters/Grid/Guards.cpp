#include "rewriters/Grid/Nest.h"

using namespace clang;

namespace cuperf::grid {
namespace {

class GuardReader {
public:
  explicit GuardReader(Nest &nest) : nest_(nest), algebra_(nest.algebra) {}

  bool absorb(const Expr &written, bool holds) {
    const Expr &test = *written.IgnoreParenImpCasts();
    if (const auto *negation = dyn_cast<UnaryOperator>(&test);
        negation && negation->getOpcode() == UO_LNot)
      return absorb(*negation->getSubExpr(), !holds);
    const auto *operation = dyn_cast<BinaryOperator>(&test);
    if (operation && operation->getOpcode() == (holds ? BO_LAnd : BO_LOr)) {
      const bool first = absorb(*operation->getLHS(), holds);
      return absorb(*operation->getRHS(), holds) && first;
    }
    if (const Value *value = nest_.flow.valueOf(written); value && !value->text.empty()) {
      nest_.conditions.push_back(holds && operation && operation->isComparisonOp()
                                     ? value->text
                                     : concat(holds ? "" : "!", asOperand(value->text)));
      return true;
    }
    for (const Definition &definition : nest_.definitions)
      if (const VarDecl *flag = variableOf(&test);
          definition.name == flag && flag->getInit() && flag->getType()->isBooleanType())
        return absorb(*flag->getInit(), holds);
    return operation && operation->isComparisonOp() && absorbComparison(*operation, holds);
  }

private:
  bool absorbComparison(const BinaryOperator &comparison, bool holds) {
    const Value *left = nest_.flow.valueOf(*comparison.getLHS());
    const Value *right = nest_.flow.valueOf(*comparison.getRHS());
    const QualType type = comparison.getLHS()->getType();
    if (!left || !right || !type->isIntegerType())
      return false;
    // An unsigned side that went below zero compares as a huge number, as in `x - 1 < n`.
    const bool isUnsigned = type->isUnsignedIntegerType();
    for (const Polynomial &side : {left->number, right->number}) {
      Polynomial rest = side;
      for (const Axis &axis : nest_.axes)
        if (side.factorOf(axis.symbol) == 1)
          rest = rest - Polynomial::of(axis.symbol);
      if (const auto first = firstDigitOf(side))
        rest = side - numberOf(nest_.digitAxes().drop_front(*first));
      if (isUnsigned && (!algebra_.isOnHost(rest) || rest.number().value_or(0) < 0))
        return false;
      if (isUnsigned)
        nest_.nonNegative.push_back(rest);
      // Nor must a sum or a product wrap around at the top. One of ints cannot.
      const bool mayWrap = isUnsigned || llvm::any_of(rest.symbols(), [&](Symbol symbol) {
                             return algebra_[symbol].isUnsigned;
                           });
      if (mayWrap && !side.symbol() && !algebra_.valueOf(rest) && algebra_.isOnHost(rest))
        nest_.nonNegative.push_back((1 << 30) - rest);
    }
    const Polynomial difference = left->number - right->number;
    isWide_ = !type->isSpecificBuiltinType(BuiltinType::Int) &&
              !type->isSpecificBuiltinType(BuiltinType::UInt);
    switch (holds ? comparison.getOpcode()
                  : BinaryOperator::negateComparisonOp(comparison.getOpcode())) {
    case BO_LT:
      return atLeastZero(0 - difference - 1);
    case BO_LE:
      return atLeastZero(0 - difference);
    case BO_GT:
      return atLeastZero(difference - 1);
    case BO_GE:
      return atLeastZero(difference);
    case BO_EQ:
      return atLeastZero(difference) && atLeastZero(0 - difference);
    default:
      return false;
    }
  }

  /// Where the value is a flat index without its lowest digits, plus something uniform.
  std::optional<size_t> firstDigitOf(const Polynomial &value) const {
    for (size_t first = 0; first + 1 < nest_.digits; ++first)
      if (algebra_.isOnHost(value - numberOf(nest_.digitAxes().drop_front(first))))
        return first;
    return std::nullopt;
  }

  bool atLeastZero(const Polynomial &value) {
    if (const auto first = firstDigitOf(0 - value)) {
      const llvm::ArrayRef<Axis> digits = nest_.digitAxes();
      nest_.flat->upper.push_back((value + numberOf(digits.drop_front(*first)) + 1) *
                                  radixOf(digits.take_front(*first)));
      return true;
    }
    for (const auto [high, axis] : llvm::enumerate(nest_.axes)) {
      const Polynomial position = Polynomial::of(axis.symbol);
      if (algebra_.isOnHost(value - position)) {
        const Polynomial &first = axis.lower.emplace_back(position - value);
        // The launcher has no wider type for the `after + 1` of `i > after`.
        if (isWide_ && first.constantTerm() > 0 && !algebra_.valueOf(first))
          nest_.nonNegative.push_back((1 << 30) - (first - first.constantTerm()));
        return true;
      }
      if (algebra_.isOnHost(value + position)) {
        axis.upper.push_back(value + position + 1);
        return true;
      }
      for (const auto [low, other] : llvm::enumerate(nest_.axes))
        if (const auto gap = (position - Polynomial::of(other.symbol) - value).number();
            gap && !nest_.triangle && !nest_.flat) {
          nest_.triangle = {high, low, *gap};
          return true;
        }
    }
    return false;
  }

  Nest &nest_;
  Algebra &algebra_;
  /// Whether the comparison in hand is of 64 bits.
  bool isWide_ = false;
};

} // namespace

bool absorbGuard(Nest &nest, const Expr &test, bool holds) {
  return variablesChangedBy(&test).empty() && GuardReader(nest).absorb(test, holds);
}

bool presumeGuard(Nest &nest, const Expr &test) {
  Nest trial = nest;
  if (nest.flat || nest.triangle || !absorbGuard(trial, test, true) || trial.triangle ||
      trial.conditions != nest.conditions)
    return false;
  for (const auto [axis, bounded] : llvm::zip(nest.axes, trial.axes))
    if (axis.lower != bounded.lower)
      return false;
  for (const auto [axis, bounded] : llvm::zip(nest.axes, trial.axes))
    llvm::append_range(axis.presumed, llvm::drop_begin(bounded.upper, axis.upper.size()));
  nest.nonNegative = trial.nonNegative;
  return true;
}

} // namespace cuperf::grid
