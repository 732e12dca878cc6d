#include "Transform/Fuse.h"

#include "IR/Build.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"
#include "Transform/Definitions.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

/// The compiler would fuse a product that one kernel stores with a sum of the next, and round once.
class Rounding {
public:
  explicit Rounding(const Nest &nest)
      : nest_(nest), definitions_(nest.body, nest.execution, true) {}

  /// The store with its products rounded by themselves; null if it may hold others.
  Ref ofStore(const MemoryAccess &access) const {
    const Ref &store = access.node;
    if (!store->is(Kind::Store) || !access.isDirect() || !isPure(access.place()) ||
        !access.type->isFloat())
      return nullptr;
    if (store->name == "*=" || store->name == "=") {
      const Ref value =
          rounded(store->name == "="
                      ? store->operand(1)
                      : convert(binary("*", access.place(), store->operand(1)), access.type));
      return !value                       ? nullptr
             : value == store->operand(1) ? store
                                          : assign(access.place(), value)->operand(0);
    }
    return store->name == "/=" ? nullptr : store;
  }

private:
  Ref rounded(const Ref &value) const {
    if (value->is(Kind::Binary, "*") &&
        (isSame(value->type, floatType()) || isSame(value->type, doubleType()))) {
      Refs factors = value->operands;
      // A factor of one would vanish, and leave the other bare.
      for (const size_t side : {0, 1})
        if (mayBeConstant(value->operand(side), 1))
          factors[1 - side] = rounded(factors[1 - side]);
      return factors[0] && factors[1]
                 ? libraryCall(Kind::Intrinsic, value->type->bytes == 4 ? "__fmul_rn" : "__dmul_rn",
                               value->type, factors)
                 : nullptr;
    }
    if (value->is(Kind::Select)) {
      const Ref then = rounded(value->operand(1)), otherwise = rounded(value->operand(2));
      return then && otherwise ? withOperands(value, {value->operand(0), then, otherwise})
                               : nullptr;
    }
    return isNoProduct(value) ? value : nullptr;
  }

  /// Whether the compiler may find it to be that number, or its negative.
  bool mayBeConstant(const Ref &value, int64_t number) const {
    const Ref whole = definitions_.expanded(
        value, [](const Var &each) { return each->storage != Storage::Local; });
    if (const Ref size = whole->is(Kind::Unary, "-") ? whole->operand(0) : whole;
        bare(size)->is(Kind::Literal) || bare(size)->is(Kind::Constant))
      return isLiteral(size, number);
    return !findNode(whole, [](const Ref &node) {
      return node->is(Kind::Element) ||
             (node->is(Kind::Variable) &&
              (node->variable->storage == Storage::Parameter || !node->type->isConst));
    });
  }

  bool isNoProduct(const Ref &value) const {
    if (const Var held = value->is(Kind::Load) ? holderOf(value->operand(0)) : nullptr;
        held && held->storage == Storage::Local) {
      const Ref expanded =
          definitions_.expanded(value, [&](const Var &other) { return other != held; });
      return expanded != value && isNoProduct(expanded);
    }
    if (value->is(Kind::Load))
      return std::ranges::none_of(nest_.execution.accessesIn(value), [&](const MemoryAccess *each) {
        return nest_.execution.isWritten(each->buffer);
      });
    if (value->is(Kind::Convert))
      return value->operand(0)->type->isInteger() || isNoProduct(value->operand(0));
    if (value->is(Kind::Binary, "+") || value->is(Kind::Binary, "-"))
      return !mayBeConstant(value->operand(0), 0) && !mayBeConstant(value->operand(1), 0);
    return value->is(Kind::Literal) ||
           (value->is(Kind::Intrinsic) &&
            isOneOf(value->identity, {"fmaxf", "fminf", "fmax", "fmin", "max", "min", "fmaf", "fma",
                                      "__fmul_rn", "__dmul_rn"}));
  }

  const Nest &nest_;
  const Definitions definitions_;
};

bool mayAdd(const Ref &node) {
  // `count += x` adds in the type of `x`.
  const Type &type = node->is(Kind::Store) && node->type->isInteger() && node->operand(1)
                         ? node->operand(1)->type
                         : node->type;
  if (type->isInteger() || type->isPointer() || type->isVoid())
    return node->is(Kind::Opaque);
  return node->is(Kind::Intrinsic)
             ? !isOneOf(node->identity,
                        {"fmaxf", "fminf", "fmax", "fmin", "max", "min", "fabsf", "fabs"})
             : node->is(Kind::Opaque) || ((node->is(Kind::Binary) || node->is(Kind::Store)) &&
                                          node->name.find_first_of("+-") != std::string::npos);
}

Ref withRoundedProducts(const Nest &nest, const Nest &next) {
  if (!findReachable(next.code(), mayAdd))
    return nest.body;
  const Rounding rounding(nest);
  Replacements replacements;
  for (const MemoryAccess &access : nest.execution.accesses) {
    const bool isWholeNumber =
        access.type->isInteger() && !findNode(access.node, [](const Ref &node) {
          return node->identity.find("_as_") != std::string::npos;
        });
    if (!access.writes || access.isAtomic() || isWholeNumber ||
        std::ranges::none_of(next.execution.accesses, [&](const MemoryAccess &other) {
          return other.reads && other.buffer == access.buffer;
        }))
      continue;
    if (const Ref store = rounding.ofStore(access))
      replacements[access.node.get()] = store;
    else
      nest.launch.reorder(
          {whereIs(access.site),
           access.quoted() + " may store a product that the compiler would fuse with an add of the "
                             "next kernel into an FMA, which rounds differently"});
  }
  return replace(nest.body, replacements);
}

} // namespace

void fuse(Nest &nest, const Nest &next) {
  const auto areAlike = [](const Axis &one, const Axis &other) {
    return one.begin == other.begin && one.end == other.end;
  };
  if (nest.triangle || next.triangle || !std::ranges::equal(nest.axes, next.axes, areAlike))
    nest.launch.mismatch("the next kernel does not have the same active threads");
  Bindings indexes;
  for (size_t axis = 0; axis < nest.axes.size(); ++axis)
    indexes[next.axes[axis].variable] = nest.axes[axis].variable;
  for (const Nest *each : {&std::as_const(nest), &next})
    for (const MemoryAccess &access : each->execution.accesses)
      if (!access.buffer)
        refuse(access.site, access.quoted(), " may access any memory");
  Refs later = next.preamble;
  std::ranges::copy(statementsOf(next.body), std::back_inserter(later));
  nest.needsProof = true;
  nest.setBody(block({withOwnReturns(withRoundedProducts(nest, next)),
                      withOwnReturns(substitute(scope(later), indexes))}));
  for (const MemoryAccess &access : nest.execution.accesses)
    if (access.node->is(Kind::Load, "__ldg") && nest.execution.isWritten(access.buffer))
      refuse(access.site, access.quoted(),
             " is read through the read-only cache, which would miss the fused kernel's stores");
}

} // namespace cuperf::ir
