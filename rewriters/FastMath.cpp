#include "Core/MathFunctions.h"
#include "IR/Query.h"
#include "Transform/Expressions.h"
#include "rewriters/Copy/Specialisation.h"

#include <cmath>

namespace cuperf::ir {
namespace {

bool isSquare(const Ref &node) {
  return node->is(Kind::Intrinsic) && slowMathFunction(node->identity) == "pow" &&
         isLiteral(node->operand(1), 2) && isArithmetic(node->operand(0));
}

bool hasReciprocal(const Ref &divisor) {
  return divisor->is(Kind::Literal) && std::isnormal(1 / parseReal(divisor->identity).value_or(0));
}

/// The parameter that turns its replacement on and off; empty if it has none.
std::string_view groupOf(const Ref &node) {
  if (!node->source || !node->type->isFloat())
    return {};
  if (node->is(Kind::Binary, "/") ||
      (node->is(Kind::Store, "/=") && isArithmetic(node->operand(0))))
    return (isSingle(node) && isSingle(node->operand(1))) ||
                   (node->is(Kind::Binary) && hasReciprocal(bare(node->operand(1))))
               ? "divide"
               : "";
  if (isSquare(node))
    return "pow";
  if (!node->is(Kind::Intrinsic) || !isSingle(node) || !llvm::all_of(node->operands, isSingle))
    return {};
  const std::string_view name = slowMathFunction(node->identity);
  return isOneOf(name, {"exp", "exp10", "log", "log2", "log10"}) ? "exp"
         : isOneOf(name, {"sin", "cos", "tan"})                  ? "sin"
         : isOneOf(name, {"pow", "sqrt"})                        ? name
                                                                 : "";
}

Ref intrinsic(const std::string &name, const Refs &arguments) {
  return libraryCall(Kind::Intrinsic, name, floatType(), arguments);
}

Ref quotient(const Ref &dividend, const Ref &divisor) {
  return intrinsic("__fdividef", {convert(dividend, floatType()), divisor});
}

class Approximation {
public:
  Ref of(const Ref &old, const Ref &node) {
    const Ref &first = node->operand(0);
    const Ref &second = node->operand(1);
    if (node->is(Kind::Store))
      return assign(first, quotient(first, second))->operand(0);
    if (node->is(Kind::Binary) && !isSingle(node))
      return binary("*", first, binary("/", 1, second));
    if (node->is(Kind::Binary))
      return roots_.contains(second) ? binary("*", first, roots_.at(second))
                                     : quotient(first, second);
    if (isSquare(old))
      return binary("*", convert(first, node->type), convert(first, node->type));
    const std::string_view name = slowMathFunction(node->identity);
    if (name == "pow")
      return power().call(node->operands);
    if (name != "sqrt")
      return intrinsic(concat("__", name, "f"), node->operands);
    // Unlike `x * rsqrtf(x)`, this holds for 0 and infinity.
    const Ref reciprocal = intrinsic("rsqrtf", node->operands);
    return roots_.emplace(quotient(1, reciprocal), reciprocal).first->first;
  }

  Code prologue;

private:
  /// `__powf` gives NaN for a negative base, and for the likes of 0 to the power of 0.
  const Closure &power() {
    if (!power_.variable) {
      const Var base = newVariable("base", floatType());
      const Var exponent = newVariable("exponent", floatType());
      Code code;
      const Ref fast = code.let("fast", intrinsic("__powf", {base, exponent}), floatType());
      code.add(returning(select(equal(fast, fast), fast, intrinsic("powf", {base, exponent})),
                         floatType()));
      power_ = prologue.function("fastPow", {base, exponent}, code.block(), floatType());
    }
    return power_;
  }

  Closure power_;
  /// The square roots that were made, each with its reciprocal.
  std::map<Ref, Ref> roots_;
};

std::string refine(Specialisation &copy, const RewriteContext &own, SpecialisedKernel &kernel) {
  const auto isChosen = [&](const Ref &node) {
    const std::string_view group = groupOf(node);
    return !group.empty() && own.parameter(group) != 0;
  };
  if (!own.allows(SafetyLevel::Approximate) && &own.rewriter() != &copy.context.rewriter())
    copy.launch.mismatch("it needs --allow approximate");
  const Ref body = exposing(kernel.body, isChosen);
  const Refs nodes = findOpen(body, isChosen);
  if (nodes.empty())
    copy.launch.mismatch("the kernel has no division or function with a faster form");
  Approximation approximation;
  const Ref changed = replaceNested(
      body, nodes, [&](const Ref &old, const Ref &node) { return approximation.of(old, node); });
  kernel.body = withPrologue(changed, approximation.prologue);
  copy.attempt.approximated = {whereIs(nodes.front()),
                               quote(nodes.front()) + " would be less accurate"};
  return concat("approximate ", counted(nodes.size(), "operation"));
}

void run(RewriteContext &context) {
  if (context.isRequested() || context.allows(SafetyLevel::Approximate))
    refineAlone(context, "approximate",
                "The hardware's approximations take a few instructions each.");
}

const Registered<Rewriter> rewriter{{
    "fast-math",
    "cuda-slow-math",
    "Uses the hardware's approximate division, roots and transcendental functions.",
    R"(In single precision, `/` becomes `__fdividef`, `sqrtf` is computed from `rsqrtf`, and `expf`,
`logf`, `sinf`, `powf` and related functions become `__expf` and so on. In either precision,
`pow(x, 2)` becomes a product. Division of a double by a literal becomes multiplication by its
reciprocal. Unlike `--use_fast_math`, it affects one kernel only, and leaves `powf` of a
negative base alone.

It needs `--allow approximate`. The errors are those that the CUDA Programming Guide lists for
the intrinsics: a few units in the last place for small arguments, and more for large ones,
above all for `__sinf` and `__cosf` outside -π to π. `__fdividef` gives 0 for a divisor above
2^126.

[`optimize`](../optimize.md) tries turning off each kind of operation, keeps those that are
faster and within `--tolerance`, and reports the error. It can be
[combined](../rewrites.md#combining-rewrites) with other rewrites.)",
    R"(// cuda-rewrite --allow approximate
static __global__ void sigmoid(float *x) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  x[i] = 1 / (1 + expf(-x[i]));
}

void run(float *x, int blocks) { sigmoid<<<blocks, 256>>>(x); })",
    55,
    nullptr,
    run,
    {{"divide", "0 keeps divisions accurate", {0, 1}},
     {"sqrt", "0 keeps square roots accurate", {0, 1}},
     {"exp", "0 keeps exponentials and logarithms accurate", {0, 1}},
     {"sin", "0 keeps sines, cosines and tangents accurate", {0, 1}},
     {"pow", "0 keeps powers accurate", {0, 1}}},
    [](const KernelModel &model) {
      return model.launch.isSeen() && model.countOf(SlowOperation::Kind::Function) > 0;
    },
    Rewriter::AddsKernel,
    refine,
}};

} // namespace
} // namespace cuperf::ir
