#include "Transform/Fuse.h"

#include "IR/Build.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

bool mayEndInProduct(const Ref &value, const Ref &body, std::set<Var> &seen) {
  if (value->is(Kind::Select))
    return mayEndInProduct(value->operand(1), body, seen) ||
           mayEndInProduct(value->operand(2), body, seen);
  if (value->is(Kind::Unary))
    return mayEndInProduct(value->operand(0), body, seen);
  if (value->callee)
    return findNode(value->callee->body, [&](const Ref &node) {
             return node->is(Kind::Return) && node->operand(0) &&
                    mayEndInProduct(node->operand(0), value->callee->body, seen);
           }) != nullptr;
  if (const Var held = value->is(Kind::Load) ? holderOf(value->operand(0)) : nullptr)
    return seen.insert(held).second && findNode(body, [&](const Ref &node) {
             if (node->is(Kind::Let))
               return node->variable == held && node->operand(0) &&
                      mayEndInProduct(node->operand(0), body, seen);
             return node->is(Kind::Store) && holderOf(node->operand(0)) == held &&
                    (node->name == "*=" ||
                     (node->name == "=" && mayEndInProduct(node->operand(1), body, seen)));
           });
  return value->is(Kind::Binary, "*");
}

/// The compiler would fuse a product that was stored with a sum of the next kernel, and round once.
Ref withRoundedProducts(const Nest &nest, const Nest &next) {
  Replacements replacements;
  for (const MemoryAccess &access : nest.execution.accesses) {
    const Ref &store = access.node;
    const auto isReadBack = [&](const MemoryAccess &other) {
      return other.reads &&
             nest.algebra[*other.buffer].variable == nest.algebra[*access.buffer].variable;
    };
    std::set<Var> seen;
    if (!store->is(Kind::Store) || !access.type->isFloat() ||
        std::ranges::none_of(next.execution.accesses, isReadBack) ||
        (store->name != "*=" &&
         (store->name != "=" || !mayEndInProduct(store->operand(1), nest.body, seen))))
      continue;
    const Type type = access.type->bytes == 4 ? floatType() : doubleType();
    const Ref &value = store->operand(1);
    if (!access.isDirect() || !isPure(access.place()) || !isSame(access.type, type)) {
      nest.launch.reorder(
          {whereIs(access.site),
           access.quoted() + " may be fused with a later sum, and round differently"});
      continue;
    }
    // A product of doubles is rounded on its way into a float.
    if (value->type->bytes > type->bytes)
      continue;
    const Refs factors = store->name == "*="            ? Refs{valueOf(access.place()), value}
                         : value->is(Kind::Binary, "*") ? value->operands
                                                        : Refs{value, 1};
    const Ref product = libraryCall(Kind::Intrinsic, type->bytes == 4 ? "__fmul_rn" : "__dmul_rn",
                                    type, {convert(factors[0], type), convert(factors[1], type)});
    replacements[store.get()] = assign(access.place(), product)->operand(0);
  }
  return replace(nest.body, replacements);
}

} // namespace

void fuse(Nest &nest, const Nest &next) {
  const auto areAlike = [](const Axis &one, const Axis &other) {
    return one.begin == other.begin && one.end == other.end;
  };
  if (nest.triangle || next.triangle || !std::ranges::equal(nest.axes, next.axes, areAlike))
    nest.launch.mismatch("the next kernel does not have the same threads at work");
  Bindings indexes;
  for (size_t axis = 0; axis < nest.axes.size(); ++axis)
    indexes[next.axes[axis].variable] = nest.axes[axis].variable;
  for (const Nest *each : {&std::as_const(nest), &next})
    for (const MemoryAccess &access : each->execution.accesses)
      if (!access.buffer)
        refuse(access.site, access.quoted(), " may reach any memory");
  Refs later = next.preamble;
  std::ranges::copy(statementsOf(next.body), std::back_inserter(later));
  nest.needsProof = true;
  nest.setBody(block({withOwnReturns(withRoundedProducts(nest, next)),
                      withOwnReturns(substitute(scope(later), indexes))}));
  for (const MemoryAccess &access : nest.execution.accesses)
    if (access.node->is(Kind::Load, "__ldg") && nest.execution.isWritten(access.buffer))
      refuse(access.site, access.quoted(),
             " is read through a cache that would miss what the same launch stores");
}

} // namespace cuperf::ir
