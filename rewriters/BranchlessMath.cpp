#include "Core/MathFunctions.h"
#include "IR/Query.h"
#include "Transform/Expressions.h"
#include "Transform/Speculation.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf::ir {
namespace {

bool dividesFloats(const Ref &node) {
  return (node->is(Kind::Binary, "/") ||
          (node->is(Kind::Store, "/=") && node->operand(0)->is(Kind::Variable) &&
           isPure(node->operand(1)))) &&
         isSingle(node) && isSingle(node->operand(1));
}

bool takesRoot(const Ref &node) {
  return node->is(Kind::Intrinsic) && slowMathFunction(node->identity) == "sqrt" &&
         isSingle(node) && isSingle(node->operand(0));
}

bool hasSlowPath(const Ref &node) {
  return node->source && (dividesFloats(node) || takesRoot(node));
}

/// A divisor that the compiler finds to be 1 is dropped, and its dividend may then fuse with a sum.
bool isKnownOnlyAtRunTime(const Ref &value, const Ref &body, std::set<Var> seen = {}) {
  return findNode(value, [&](const Ref &node) {
           if (node->is(Kind::Element) || node->is(Kind::Coordinate))
             return !holderOf(node) || holderOf(node)->isShared();
           const Var variable = node->is(Kind::Variable) ? node->variable : nullptr;
           if (!variable || !variable->isPrivate() || variable->isReference ||
               !seen.insert(variable).second)
             return false;
           return !isAddressTaken(body, variable) && !findNode(body, [&](const Ref &other) {
             const Ref given =
                 other->is(Kind::Let) && other->variable == variable ? other->operand(0)
                 : other->is(Kind::Store, "=") && holderOf(other->operand(0)) == variable
                     ? other->operand(1)
                     : nullptr;
             return given && !isKnownOnlyAtRunTime(given, body, seen);
           });
         }) != nullptr;
}

/// The steps of the compiler's own fast paths, without their branches.
class FastPaths {
public:
  explicit FastPaths(bool takesZeros) : takesZeros_(takesZeros) {
    prologue.comment("These round correctly for operands from 2^-60 to 2^60, and note any other.");
    // In that range, no step overflows or loses bits.
    const Var least = prologue.constant("kLeastBits", binary("<<", 127 - 60, 23));
    range_ = prologue.constant("kBitsInRange", binary("<<", 2 * 60, 23));
    farthest_ = prologue.variable("farthest", unsignedType(), 0);
    const Var size = newVariable("size", floatType());
    const Ref bits = libraryCall(Kind::Intrinsic, "__float_as_uint", unsignedType(), {size});
    note_ = prologue.function("noteOperand", {size},
                              assign(farthest_, maximum(farthest_, bits - least)));
  }

  Ref of(const Ref &node) {
    if (takesRoot(node))
      return root().call(node->operands);
    const Ref quotient = divide().call(node->operands);
    return node->is(Kind::Store) ? assign(node->operand(0), quotient)->operand(0) : quotient;
  }
  Ref forget() const { return assign(farthest_, 0); }
  Ref wasOutOfRange() const { return atLeast(farthest_, range_); }

  Code prologue;

private:
  static Ref math(const std::string &name, const Refs &arguments) {
    Refs floats;
    for (const Ref &argument : arguments)
      floats.push_back(convert(argument, floatType()));
    return libraryCall(Kind::Intrinsic, name, floatType(), floats);
  }
  static Ref fused(const Ref &a, const Ref &b, const Ref &c) {
    return math("__fmaf_rn", {a, b, c});
  }
  static Ref product(const Ref &a, const Ref &b) { return math("__fmul_rn", {a, b}); }
  Ref unlessZero(const Ref &x, const Ref &atZero, const Ref &value) const {
    return takesZeros_ ? select(equal(x, 0), atZero, value) : value;
  }

  const Closure &divide() {
    if (!divide_.variable) {
      const Var x = newVariable("dividend", floatType()), d = newVariable("divisor", floatType());
      Code code;
      code.add(note_({unlessZero(x, 1, math("fabsf", {x}))}));
      code.add(note_({math("fabsf", {d})}));
      const Var r = code.variable("reciprocal", floatType());
      code.add(instruction("rcp.approx.ftz.f32", r, d));
      code.add(assign(r, fused(r, fused(unary("-", d), r, 1), r)));
      const Var q = code.let("quotient", product(x, r), floatType());
      code.add(returning(unlessZero(x, q, fused(r, fused(unary("-", d), q, x), q)), floatType()));
      divide_ = prologue.function("divide", {x, d}, code.block(), floatType());
    }
    return divide_;
  }

  const Closure &root() {
    if (!root_.variable) {
      const Var x = newVariable("square", floatType());
      Code code;
      code.add(note_({unlessZero(x, 1, x)}));
      const Var r = code.variable("reciprocal", floatType());
      code.add(instruction("rsqrt.approx.ftz.f32", r, x));
      const Var s = code.let("root", product(x, r), floatType());
      const Ref half = product(r, binary("/", convert(1, floatType()), 2));
      code.add(returning(unlessZero(x, product(x, 2), fused(fused(unary("-", s), s, x), half, s)),
                         floatType()));
      root_ = prologue.function("squareRoot", {x}, code.block(), floatType());
    }
    return root_;
  }

  const bool takesZeros_;
  Var farthest_, range_;
  Closure note_, divide_, root_;
};

std::string refine(Specialisation &copy, const RewriteContext &own, SpecialisedKernel &kernel) {
  if (own.index.approximatesDivision())
    copy.launch.mismatch("the compiler's flags make divisions or roots approximate already");
  const Ref body = exposing(kernel.body, hasSlowPath);
  FastPaths paths(own.parameter("zeros") != 0);
  size_t count = 0;
  Ref obstacle;
  const Ref changed = rewrite(body, [&](const Ref &node) -> Ref {
    if (isSealed(node) || node->is(Kind::Lambda))
      return node;
    const Refs guesses = findOpen(node->is(Kind::Loop) ? node : nullptr, [&](const Ref &each) {
      return hasSlowPath(each) && (takesRoot(each) || isKnownOnlyAtRunTime(each->operand(1), body));
    });
    const auto rollback = guesses.empty() ? std::nullopt : rollbackOf(body, node, guesses);
    if (!rollback) {
      obstacle = guesses.empty() ? obstacle : node;
      return nullptr;
    }
    count += guesses.size();
    const Ref loop = withComment(node, "");
    Refs statements = rollback->save, again = rollback->restore;
    again.push_back(loop);
    statements.insert(
        statements.end(),
        {paths.forget(),
         duplicate(replaceNested(node, guesses,
                                 [&](const Ref &, const Ref &each) { return paths.of(each); })),
         withComment(ifThen(paths.wasOutOfRange(), scope(again)),
                     "// An operand was out of range, so the loop runs again as written.\n")});
    return scope(statements);
  });
  if (count == 0 && obstacle)
    refuse(obstacle, "the loop could not run a second time, as it changes more than a few "
                     "variables, or a quotient or root decides what it reads or how long it runs");
  if (count == 0)
    copy.launch.mismatch("no loop has a square root, or a division by a variable, in `float`");
  kernel.body = withPrologue(changed, paths.prologue);
  return concat("compute ", counted(count, "quotient"), " or root", count > 1 ? "s" : "",
                " without branches");
}

void run(RewriteContext &context) {
  refineAlone(context, "branchless",
              "Divisions and roots have no branches, so that a loop's iterations overlap.");
}

const Registered<Rewriter> rewriter{{
    "branchless-math",
    "",
    "Computes a loop's divisions and square roots without branches, and with the same bits.",
    R"(nvcc computes a `float` division or square root with a few instructions, and a branch to a slow
path for very large and very small operands. That branch keeps the iterations of a loop from
overlapping, and the reciprocal of a divisor that does not change from moving out of the loop.

The new loop has the same few instructions, and only notes whether an operand lay outside 2^-60
to 2^60. If one did, the thread restores its variables and runs the loop again as it was written.
So the loop may change only the thread's own variables, and no quotient or root may decide an
address or the number of iterations.

It needs `--only branchless-math`, as only a run shows how often a loop is repeated;
[`optimize`](../optimize.md) tries it. It is refused under `--use_fast_math`, `-prec-div=false`
and `-prec-sqrt=false`. It can be [combined](../rewrites.md#combining-rewrites) with other
rewrites.)",
    R"(// cuda-rewrite --only branchless-math
static __global__ void spread(const float *x, const float *centres, float *out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < n; ++k)
    sum += sqrtf(x[i] * centres[k]);
  out[i] = sum;
}

void run(const float *x, const float *centres, float *out, int n) {
  spread<<<n / 256, 256>>>(x, centres, out, n);
})",
    56,
    nullptr,
    run,
    {{"zeros", "0 saves two instructions, but repeats the loop for an operand of zero", {0, 1}}},
    nullptr,
    Rewriter::AddsKernel,
    refine,
}};

} // namespace
} // namespace cuperf::ir
