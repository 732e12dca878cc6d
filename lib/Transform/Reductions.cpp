#include "Transform/Reductions.h"

#include "IR/Build.h"
#include "IR/Dump.h"
#include "IR/Query.h"

namespace cuperf::ir {
namespace {

/// Each function gives the operation, or nothing.
class ReductionReader {
public:
  explicit ReductionReader(const Var &variable) : variable_(variable), type_(variable->type) {}

  std::string ofStatement(const Ref &statement) const {
    if (statement->is(Kind::If)) {
      // `if (x > best) best = x;`
      const Refs arm = statementsOf(statement->operand(kThen));
      const Ref store =
          arm.size() == 1 && arm[0]->is(Kind::Evaluate) ? arm[0]->operand(0) : nullptr;
      return store && !statement->operand(kElse) && store->is(Kind::Store, "=") &&
                     isIt(store->operand(0))
                 ? extremum(statement->operand(kCondition), true, store->operand(1))
                 : "";
    }
    const Ref &store = statement->operand(0);
    if (!statement->is(Kind::Evaluate) || !store->is(Kind::Store) || !isIt(store->operand(0)))
      return {};
    const Ref &value = store->operand(1);
    if (!value)
      return arithmetic("+", type_);
    if (store->name != "=")
      return isFree(value) ? arithmetic(store->name.substr(0, store->name.size() - 1), value->type)
                           : "";
    const Ref plain = value->is(Kind::Convert) && value->isImplicit ? value->operand(0) : value;
    if (plain->is(Kind::Binary)) {
      const std::string operation = arithmetic(plain->name, plain->type);
      return isChain(plain, operation) ? operation : "";
    }
    if (plain->is(Kind::Select))
      for (const bool holds : {true, false})
        if (isIt(plain->operand(holds ? 2 : 1)))
          return extremum(plain->operand(0), holds, plain->operand(holds ? 1 : 2));
    return plain->is(Kind::Intrinsic) && isSame(plain->type, type_) ? called(plain) : "";
  }

private:
  bool isIt(const Ref &operand) const { return variableOf(operand) == variable_; }
  bool isFree(const Ref &operand) const { return !uses(operand, variable_); }

  std::string arithmetic(const std::string &operation, const Type &working) const {
    // An integer that is cut from a float, or a bool from an integer, loses something at every
    // step.
    if (!type_->isFloat() &&
        (!type_->isInteger() || !working->isInteger() || (type_->isBool() && operation != "|")))
      return {};
    // Partial products of floats may overflow where the whole does not.
    return isOneOf(operation, {"+", "-"})                                  ? "+"
           : !type_->isFloat() && isOneOf(operation, {"*", "&", "|", "^"}) ? operation
                                                                           : "";
  }

  /// As in `a + s - b`, where the variable must not be subtracted.
  bool isChain(const Ref &chain, const std::string &operation) const {
    const Ref link = bare(chain);
    if (!link->is(Kind::Binary))
      return isIt(link);
    const Ref &left = link->operand(0);
    const Ref &right = link->operand(1);
    return arithmetic(link->name, link->type) == operation &&
           ((isChain(left, operation) && isFree(right)) ||
            (link->name != "-" && isChain(right, operation) && isFree(left)));
  }

  std::string called(const Ref &call) const {
    const Refs &arguments = call->operands;
    if (isOneOf(call->identity, {"fma", "fmaf", "__fmaf_rn", "__fma_rn"}))
      return isIt(arguments[2]) && isFree(arguments[0]) && isFree(arguments[1]) ? "+" : "";
    const bool takesIt = arguments.size() == 2 && ((isIt(arguments[0]) && isFree(arguments[1])) ||
                                                   (isIt(arguments[1]) && isFree(arguments[0])));
    for (std::string name : {"min", "max"}) {
      // std::max compares, and so treats NaN unlike fmax does.
      if (takesIt && type_->isInteger() &&
          (call->identity == name || call->identity.starts_with(concat("std::", name, "<"))))
        return name;
      if (takesIt && type_->isFloat() &&
          isOneOf(call->identity, {name, "f" + name, concat("f", name, "f"), "std::f" + name}))
        return concat("f", name, type_->bytes == 4 ? "f" : "");
    }
    return {};
  }

  /// `candidate` replaces the variable where the comparison of the two is `holds`.
  std::string extremum(const Ref &test, bool holds, const Ref &candidate) const {
    // Among floats, the order decides which of two zeros is picked, and what a NaN does.
    if (!test->is(Kind::Binary) || !isOneOf(test->name, {"<", "<=", ">", ">="}) ||
        !type_->isInteger() || !isSame(bare(candidate)->type, type_) || !isPure(candidate) ||
        !isFree(candidate))
      return {};
    for (const size_t side : {0, 1})
      if (isSameCode(bare(test->operand(side)), bare(candidate)) && isIt(test->operand(1 - side)))
        return (test->name.starts_with('>') == (side == 0)) == holds ? "max" : "min";
    return {};
  }

  const Var &variable_;
  const Type &type_;
};

} // namespace

Ref Reduction::identity() const {
  return isOneOf(operation, {"+", "^"}) ? Ref(0) : operation == "*" ? Ref(1) : nullptr;
}

Ref Reduction::combine(const Ref &one, const Ref &other) const {
  if (operation.starts_with('f'))
    return libraryCall(Kind::Intrinsic, operation, one->type, {one, other});
  return operation == "min"   ? minimum(one, other)
         : operation == "max" ? maximum(one, other)
                              : binary(operation, one, other);
}

Reduction requireReduction(const Ref &code, const Var &variable) {
  Reduction reduction;
  walk(code, [&](const Ref &node) {
    if (node->is(Kind::Variable) && node->variable == variable)
      refuse(node->source ? node : code, "each iteration needs the ",
             node->source ? quote(node) : "element",
             " of the one before, in a way that is not a sum, a maximum by fmax, or an operation "
             "on integers that can be regrouped");
    const std::string operation = node->is(Kind::If) || node->is(Kind::Evaluate)
                                      ? ReductionReader(variable).ofStatement(node)
                                      : "";
    if (operation.empty())
      return true;
    if (reduction.update && reduction.operation != operation)
      refuse(node, "this and ", quote(reduction.update), " do not commute");
    reduction = {operation, node};
    return false;
  });
  if (!reduction.update)
    refuse(code, "the loop changes `", variable->name, "` through an alias");
  return reduction;
}

} // namespace cuperf::ir
