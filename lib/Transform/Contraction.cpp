#include "Transform/Contraction.h"

#include "Analysis/Liveness.h"
#include "IR/Build.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"
#include "Transform/Simplify.h"

#include <algorithm>
#include <ranges>

namespace cuperf::ir {
namespace {

std::optional<Precision> precisionOf(const Type &type) {
  if (isOneOf(type->name, {"struct __half", "struct c10::Half", "struct __nv_fp8_e4m3",
                           "struct __nv_fp8_e5m2"}))
    return Precision::Half;
  if (isOneOf(type->name, {"struct __nv_bfloat16", "struct c10::BFloat16"}))
    return Precision::Bfloat16;
  if (type->isInteger() && type->bytes == 1)
    return type->isSigned ? Precision::Int8 : Precision::Uint8;
  return std::nullopt;
}

/// Whether it is a conversion of its operand that loses nothing.
bool widens(const Ref &node) {
  const Ref &inner = node->operand(0);
  if (!inner || node->operands.size() != 1)
    return false;
  const Type &from = inner->type, &to = node->type;
  const bool converts = node->is(Kind::Convert) ||
                        (node->is(Kind::Intrinsic) &&
                         isOneOf(node->identity, {"__half2float", "__bfloat162float"})) ||
                        (node->is(Kind::Call) && node->syntax == Syntax::Method &&
                         from->name.starts_with("struct c10::") && node->name == "operator float");
  if (!converts || !to->isArithmetic())
    return false;
  return from->isInteger()
             ? (to->isInteger() ? holdsAllOf(to, from) : from->bytes == 1)
             : to->isFloat() && to->bytes >= from->bytes && (from->isFloat() || precisionOf(from));
}

bool isPowerOfTwo(const Ref &number) {
  constexpr int kLargestShift = 30;
  return std::ranges::any_of(std::views::iota(0, kLargestShift),
                             [&](int shift) { return isLiteral(number, int64_t{1} << shift); });
}

bool isShortProduct(const Ref &node) {
  return node->is(Kind::Intrinsic) && node->operands.size() == 2 && node->type->isRecord() &&
         precisionOf(node->type) && isOneOf(node->identity, {"__hmul", "operator*"});
}

class Reader {
public:
  Reader(const Nest &nest, const LoopFacts &loop)
      : nest_(nest), body_(loop.node->operand(kLoopBody)) {
    found_.loop = &loop;
    found_.definitions = std::make_shared<const Definitions>(nest.code(), nest.execution, true,
                                                             std::set<Var>{loop.counter});
  }

  Contraction run() {
    findUpdate();
    Refs varying;
    for (const Ref &factor : factorsOf(termOf(found_.update->operand(0))))
      (isInvariant(factor) ? found_.scales : varying).push_back(factor);
    divide(varying);
    for (const Ref &guard : found_.guards)
      assign(guard);
    for (Contraction::Factor &factor : found_.factors)
      describe(factor);
    return found_;
  }

private:
  [[noreturn]] void mismatch(const Ref &where, std::string_view reason) const {
    throw Mismatch(whereIs(where), reason);
  }

  void findUpdate() {
    const Ref &loop = found_.loop->node;
    std::vector<Var> carried = freeVariablesOf(loop);
    std::erase_if(carried, [&](const Var &each) { return !mayChange(loop, each); });
    if (carried.size() != 1 || carried[0]->storage != Storage::Local || carried[0]->isReference)
      mismatch(loop, "the loop does not keep one running sum and nothing else");
    const Var &sum = found_.sum = carried.front();
    if (sum->type->isFloat() ? sum->type->bytes != 4
                             : !sum->type->isInteger() || sum->type->bytes < 4)
      mismatch(loop, "tensor cores need a sum in `float` or `int`");
    walk(body_, [&](const Ref &node) {
      if (node->is(Kind::Evaluate) && isUpdateOf(node, sum) && !found_.update) {
        found_.update = node;
        return false;
      }
      const bool setsOwn = node->is(Kind::Store) && variableOf(node->operand(0)) &&
                           !variableOf(node->operand(0))->isReference;
      const bool isCall = node->kind >= Kind::Intrinsic && node->kind <= Kind::Opaque;
      if (node->variable == sum || (node->is(Kind::Store) && !setsOwn) ||
          (isCall && !isPure(node)) || (node->kind > Kind::If) ||
          (node->is(Kind::Load) && node->operand(0)->type->isVolatile))
        mismatch(node, "the loop does more than sum products");
      return true;
    });
    if (!found_.update || isAddressTaken(nest_.body, sum))
      mismatch(loop, "the loop does more than sum products");
    const Refs path = pathTo(body_, found_.update);
    for (size_t depth = 0; depth + 1 < path.size(); ++depth)
      if (path[depth]->is(Kind::If)) {
        if (!statementsOf(path[depth]->operand(kElse)).empty())
          mismatch(path[depth], "the loop does more than sum products");
        found_.guards.push_back(path[depth]);
      }
  }

  /// What the store adds to the sum.
  Ref termOf(const Ref &store) {
    const Var &sum = found_.sum;
    const Ref value = store->operand(1) ? bare(store->operand(1)) : nullptr;
    Ref term;
    if (isOneOf(store->name, {"+=", "-="})) {
      term = store->operand(1);
      found_.subtracts = store->name == "-=";
    } else if (store->name == "=" && value->is(Kind::Binary) && isOneOf(value->name, {"+", "-"})) {
      found_.subtracts = value->name == "-";
      term = variableOf(value->operand(0)) == sum                        ? value->operand(1)
             : variableOf(value->operand(1)) == sum && !found_.subtracts ? value->operand(0)
                                                                         : nullptr;
    } else if (store->name == "=" && value->is(Kind::Intrinsic) &&
               isOneOf(value->identity, {"fma", "fmaf", "std::fma", "__fmaf_rn"}) &&
               variableOf(value->operand(2)) == sum) {
      term = binary("*", value->operand(0), value->operand(1));
    }
    if (!term || uses(term, sum) || !isPure(term) ||
        (sum->type->isInteger() && !term->type->isInteger()))
      mismatch(store, "the loop does not add a product to its sum");
    return term;
  }

  /// Looks through the loop's own names for values.
  Ref resolved(Ref value) const {
    for (;;) {
      const Var variable = value->is(Kind::Load) && value->operand(0)->is(Kind::Variable)
                               ? variableOf(value)
                               : nullptr;
      const Ref let = variable && found_.definitions->defines(variable) && !variable->isReference
                          ? findNode(body_,
                                     [&](const Ref &node) {
                                       return node->is(Kind::Let) && node->variable == variable;
                                     })
                          : nullptr;
      if (!let)
        return value;
      value = let->operand(0);
    }
  }

  Ref narrowest(const Ref &value) const {
    const Ref plain = resolved(value);
    // An `int` that was a byte fits a float too.
    const bool isSmall = plain->is(Kind::Convert) && plain->type->isFloat() &&
                         plain->operand(0)->type->isInteger() &&
                         narrowest(plain->operand(0))->type->bytes == 1;
    return widens(plain) || isSmall ? narrowest(valueOf(plain->operand(0))) : plain;
  }

  Refs factorsOf(const Ref &value) {
    const Ref plain = narrowest(value);
    // A division by a power of two is exactly a scale.
    if (const Ref divisor = plain->is(Kind::Binary, "/") ? bare(plain->operand(1)) : nullptr;
        divisor && plain->type->isFloat() && isPowerOfTwo(divisor)) {
      Refs factors = factorsOf(plain->operand(0));
      factors.push_back(binary("/", 1, plain->operand(1)));
      return factors;
    }
    const bool isConverted = plain->is(Kind::Convert) && plain->type->bytes >= 4 &&
                             plain->operand(0)->type->isInteger() &&
                             (plain->type->isFloat() || plain->type->isSigned ||
                              (plain->type->isInteger() && isSame(plain->type, found_.sum->type)));
    const Ref product = isConverted ? narrowest(plain->operand(0)) : plain;
    if (!product->is(Kind::Binary, "*") && !isShortProduct(product))
      return {value};
    Refs factors = factorsOf(product->operand(0));
    std::ranges::copy(factorsOf(product->operand(1)), std::back_inserter(factors));
    // Other integer products may wrap around before they are widened.
    const bool isOfBytes =
        factors.size() == 2 && std::ranges::all_of(factors, [&](const Ref &each) {
          return narrowest(each)->type->bytes == 1;
        });
    if (product->type->isInteger() && !(isOfBytes && product->type->isSigned) &&
        (product != resolved(value) || product->type->bytes != found_.sum->type->bytes ||
         found_.sum->type->isFloat()))
      return {value};
    if (isShortProduct(product))
      found_.shortProduct = product;
    return factors;
  }

  bool isInvariant(const Ref &factor) const {
    const Ref value = resolved(factor);
    const std::vector<Var> outer = freeVariablesOf(found_.loop->node);
    return value->type->isArithmetic() && (found_.guards.empty() || isArithmetic(value)) &&
           std::ranges::all_of(freeVariablesOf(value), [&](const Var &each) {
             return std::ranges::count(outer, each) > 0;
           });
  }

  std::set<size_t> axesOf(const Ref &value) const {
    const std::vector<Var> inputs = freeVariablesOf(found_.slice(value, {}));
    std::set<size_t> axes;
    for (const Var &input : inputs) {
      const auto axis = std::ranges::find(nest_.axes, input, &Axis::variable);
      if (axis != nest_.axes.end())
        axes.insert(axis - nest_.axes.begin());
      else if (input->storage == Storage::Local && input != found_.loop->counter)
        refuse(value, "`", input->name, "` cannot be computed again by another thread");
    }
    return axes;
  }

  /// Each factor goes to the columns if it varies along them, and else to the rows.
  void divide(const Refs &factors) {
    size_t columns = nest_.contiguousAxis();
    const auto count = [&](size_t axis) {
      return std::ranges::count_if(factors,
                                   [&](const Ref &each) { return axesOf(each).contains(axis); });
    };
    for (size_t axis = 0; axis < nest_.axes.size(); ++axis)
      if (count(columns) == 0 || count(columns) == std::ssize(factors))
        columns = axis;
    std::array<std::set<size_t>, 2> used;
    for (const Ref &factor : factors) {
      const bool isRight = axesOf(factor).contains(columns);
      Ref &value = found_.factors[isRight].value;
      value = !value ? narrowest(factor) : binary("*", asNumber(value), asNumber(factor));
      used[isRight].merge(axesOf(factor));
    }
    for (size_t axis = 0; axis < nest_.axes.size(); ++axis)
      (used[0].contains(axis) == used[1].contains(axis)
           ? found_.batch
           : found_.factors[used[1].contains(axis)].axes)
          .push_back(axis);
    if (found_.factors[0].axes.empty() || found_.factors[1].axes.empty())
      mismatch(found_.update,
               "the term is not a product of a value that rows share and one that columns share");
    for (Ref &scale : found_.scales)
      scale = resolved(scale);
  }

  Ref asNumber(const Ref &value) const {
    if (value->type->isArithmetic())
      return value;
    // As it was converted before.
    const Ref wide = findNode(body_, [&](const Ref &node) {
      return widens(node) && resolved(valueOf(node->operand(0))) == value;
    });
    return wide ? withOperand(wide, 0, value) : convert(value, floatType());
  }

  void assign(const Ref &guard) {
    const std::set<size_t> axes = axesOf(guard->operand(kCondition));
    const auto touches = [&](const Contraction::Factor &factor) {
      return std::ranges::any_of(factor.axes, [&](size_t axis) { return axes.contains(axis); });
    };
    if (touches(found_.factors[0]) && touches(found_.factors[1]))
      mismatch(guard, "whether a term counts depends on both its row and its column");
    for (const size_t side : {0, 1})
      if (!touches(found_.factors[1 - side]))
        found_.factors[side].guards.push_back(guard);
  }

  /// Nothing for a zero, which fits any.
  std::optional<Precision> precisionIn(const Ref &value, std::set<Var> &seen) const {
    const Ref plain = narrowest(value);
    if (const auto own = precisionOf(plain->type))
      return own;
    if (isLiteral(plain, 0))
      return std::nullopt;
    Refs sources;
    const Var variable = plain->is(Kind::Load) ? variableOf(plain) : nullptr;
    if (plain->is(Kind::Select))
      sources = {plain->operand(1), plain->operand(2)};
    else if (variable && seen.insert(variable).second && !isAddressTaken(body_, variable))
      walk(body_, [&](const Ref &node) {
        if (node->is(Kind::Let) && node->variable == variable && node->operand(0))
          sources.push_back(node->operand(0));
        if (node->is(Kind::Store) && variableOf(node->operand(0)) == variable)
          sources.push_back(node->name == "=" ? node->operand(1) : plain);
        return true;
      });
    std::optional<Precision> all = sources.empty() ? std::optional(Precision::Float) : std::nullopt;
    for (const Ref &source : sources)
      if (const auto own = precisionIn(valueOf(source), seen))
        all = !all || all == own ? own : Precision::Float;
    return all;
  }

  void describe(Contraction::Factor &factor) const {
    std::set<Var> seen;
    factor.precision = precisionIn(factor.value, seen).value_or(Precision::Float);
    if (factor.precision == Precision::Float && !factor.value->type->isFloat())
      mismatch(factor.value, "tensor cores multiply only integers of 8 bits");
    if (!factor.value->type->isArithmetic() && factor.precision == Precision::Float)
      mismatch(factor.value, "tensor cores do not know this type");
    const Ref code = found_.slice(factor.value, {});
    for (const MemoryAccess *access : nest_.execution.accessesIn(body_)) {
      if (nest_.execution.isWritten(access->buffer))
        refuse(access->site, "the kernel also writes to the memory of ", access->quoted());
      if (contains(code, access->site) &&
          nest_.algebra.dependsOn(access->offset, found_.loop->symbol) &&
          (!factor.access || access->node == factor.value))
        factor.access = access;
    }
    const auto store = std::ranges::find_if(nest_.execution.accesses, &MemoryAccess::writes);
    if (store != nest_.execution.accesses.end())
      std::ranges::stable_sort(factor.axes, {}, [&](size_t axis) {
        const Polynomial stride = store->offset.factorOf(nest_.axes[axis].symbol);
        return std::pair(stride.degree(), stride.largestCoefficient());
      });
  }

  const Nest &nest_;
  const Ref body_;
  Contraction found_;
};

} // namespace

Ref Contraction::slice(const Ref &result, const Refs &kept, const Ref &otherwise) const {
  const Rewriting visit = [&](const Ref &node) -> Ref {
    if (node == update)
      return returning(result, result->type);
    if (!contains(node, update))
      return node;
    if (node->is(Kind::If))
      return std::ranges::count(kept, node) > 0
                 ? ifThen(node->operand(kCondition), visit(node->operand(kThen)))
                 : visit(node->operand(kThen));
    Refs statements;
    for (const Ref &statement : node->operands) {
      statements.push_back(visit(statement));
      if (contains(statement, update))
        break;
    }
    return scope(statements);
  };
  const Ref code = simplify(scope({visit(loop->node->operand(kLoopBody)),
                                   kept.empty() ? block({}) : returning(otherwise, result->type)}));
  return simplify(definitions->around(code));
}

Contraction readContraction(const Nest &nest, const LoopFacts &loop) {
  return Reader(nest, loop).run();
}

} // namespace cuperf::ir
