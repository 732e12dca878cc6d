#include "Analysis/Execution.h"
#include "IR/Query.h"
#include "Transform/Expressions.h"
#include "rewriters/Copy/Candidates.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf::ir {
namespace {

/// About what a division of 32 bits takes beyond its replacement.
constexpr int kInstructionsSaved = 16;

/// The type in which the node divides integers; or null.
Type divisionTypeOf(const Ref &node) {
  const bool divides = (node->is(Kind::Binary) && isOneOf(node->name, {"/", "%"})) ||
                       (node->is(Kind::Store) && isOneOf(node->name, {"/=", "%="}) &&
                        node->operand(0)->is(Kind::Variable) && isPure(node->operand(0)));
  return divides && node->source && node->operand(1)->type->isInteger() &&
                 node->type->isInteger() && !constantOf(node->operand(1)) &&
                 isPure(node->operand(1))
             ? node->operand(1)->type
             : nullptr;
}

/// The method is Granlund and Montgomery's (PLDI 1994, section 4).
class Divisions {
public:
  Divisions(ir::Launch &launch, const Ref &body) : launch_(launch), body_(body) {
    const Execution execution = execute(body, launch.algebra);
    const auto isOnHost = [&](const Polynomial &value) { return launch.algebra.isOnHost(value); };
    nodes_ = findOpen(body, [&](const Ref &node) {
      const Number *divisor = divisionTypeOf(node) ? execution.numberOf(node->operand(1)) : nullptr;
      if (!divisor || !isOnHost(divisor->value) || launch.algebra.valueOf(divisor->value) ||
          !llvm::all_of(divisor->needs, isOnHost))
        return false;
      divisors_[node.get()] = *divisor;
      return true;
    });
  }

  size_t count() const { return nodes_.size(); }
  /// In divisions of 32 bits.
  size_t weight() const {
    return count() +
           llvm::count_if(nodes_, [](const Ref &each) { return divisionTypeOf(each)->bytes > 4; });
  }

  Ref replaced() {
    Polynomials needs;
    for (const Ref &node : nodes_) {
      const Number &divisor = divisors_.at(node.get());
      addAll(needs, divisor.needs);
      addAll(needs, {divisor.value, INT_MAX - divisor.value});
    }
    if (!launch_.tryToRequire(needs))
      launch_.mismatch("a divisor is not between 0 and 2^31");
    prologue_.comment(
        "Division by a multiply and a shift, with magic numbers that the launcher computes.");
    const Ref body = replaceNested(body_, nodes_, [&](const Ref &old, const Ref &node) {
      const Type type = divisionTypeOf(old);
      const Ref result =
          functionFor(integerType(type->bytes, type->isSigned), node->name.starts_with('%'))
              .call({node->operand(0), node->operand(1), inverseOf(divisors_.at(old.get()).value)});
      // `long` and `long long` choose among overloads.
      const Ref typed = type->spelling == result->type->spelling || type->bytes < 8
                            ? result
                            : make({.kind = Kind::Convert, .type = type, .operands = {result}});
      return node->is(Kind::Store) ? assign(node->operand(0), typed)->operand(0) : typed;
    });
    return withPrologue(body, prologue_);
  }

private:
  /// The shift in the upper half, and the multiplier, less 2^32, in the lower.
  Var inverseOf(const Polynomial &value) {
    if (!invert_.variable) {
      const Var divisor = newVariable("divisor", sizeType());
      Code code, outer;
      const Ref shift = code.variable("shift", sizeType(), 0);
      const Ref power = binary("<<", constant(1, sizeType()), shift);
      code.add(
          whileLoop(allOf({less(shift, 32), less(power, divisor)}), assign(shift, nullptr, "++")));
      const Ref multiplier =
          convert(binary("<<", power - divisor, 32) / divisor + 1, unsignedType());
      code.add(
          returning(select(equal(divisor, 0), 0, binary("|", binary("<<", shift, 32), multiplier)),
                    sizeType()));
      invert_ = outer.function("inverseOf", {divisor}, code.block(), sizeType());
      launch_.statements.push_back(outer.statements().front());
    }
    Var &inverse = inverses_[value];
    if (!inverse) {
      const auto symbol = value.symbol();
      const Var named = symbol ? launch_.algebra[*symbol].variable : nullptr;
      inverse = newVariable(named ? nameAfter(named->name, "inverse") : "inverse",
                            withConst(sizeType()), Storage::Launch);
      launch_.statements.push_back(declare(inverse, invert_.call({launch_.narrowOnHost(value)})));
    }
    return inverse;
  }

  const Closure &functionFor(const Type &type, bool isRemainder) {
    if (const auto known = functions_.find({type->name, isRemainder}); known != functions_.end())
      return known->second;
    const Var value = newVariable("value", type);
    const Var divisor = newVariable("divisor", type);
    const Var inverse = newVariable("inverse", sizeType());
    const auto narrow = [&](const Ref &number) {
      return functionFor(unsignedType(), false).call({number, divisor, inverse});
    };
    const auto negative = [](const Ref &number) {
      return binary("-", constant(0, unsignedType()), convert(number, unsignedType()));
    };
    Ref result;
    if (isRemainder)
      result = value - functionFor(type, false).call({value, divisor, inverse}) * divisor;
    else if (type->bytes > 4)
      result =
          select(equal(binary(">>", value, 32), 0), convert(narrow(value), type), value / divisor);
    else if (type->isSigned)
      result = select(less(value, 0), negative(narrow(negative(value))), narrow(value));
    else
      result = binary(">>",
                      convert(libraryCall(Kind::Intrinsic, "__umulhi", unsignedType(),
                                          {value, convert(inverse, unsignedType())}),
                              sizeType()) +
                          value,
                      convert(binary(">>", inverse, 32), unsignedType()));
    const char *kind = type->bytes > 4  ? type->isSigned ? "Long" : "Size"
                       : type->isSigned ? "Int"
                                        : "Unsigned";
    return functions_[{type->name, isRemainder}] =
               prologue_.function(concat(isRemainder ? "remainder" : "divide", kind),
                                  {value, divisor, inverse}, returning(result, type), type);
  }

  ir::Launch &launch_;
  const Ref body_;
  Refs nodes_;
  std::map<const Node *, Number> divisors_;
  Closure invert_;
  std::map<Polynomial, Var> inverses_;
  std::map<std::pair<std::string, bool>, Closure> functions_;
  Code prologue_;
};

bool isPromising(const KernelModel &model) {
  constexpr int64_t kManyThreads = int64_t{1} << 18;
  return model.launch.isSeen() && model.countOf(SlowOperation::Kind::IntegerDivision) >= 2 &&
         threadsOf(model).value_or(kManyThreads) >= kManyThreads;
}

std::string refine(Specialisation &copy, const RewriteContext &own, SpecialisedKernel &kernel) {
  Divisions written(copy.launch, kernel.body);
  Divisions inlined(copy.launch, exposing(kernel.body, [](const Ref &node) {
                      return divisionTypeOf(node) != nullptr;
                    }));
  Divisions &divisions = inlined.count() > written.count() ? inlined : written;
  if (divisions.count() == 0)
    copy.launch.mismatch(
        "the kernel has no integer division whose divisor the launcher can compute");
  if (!own.isRequested() &&
      (divisions.weight() < 4 || divisions.weight() * kInstructionsSaved < own.models.front().work))
    copy.launch.mismatch("the divisions are a small part of the work");
  kernel.body = divisions.replaced();
  return concat("replace ", counted(divisions.count(), "division"), " with multiplications");
}

void run(RewriteContext &context) {
  refineAlone(context, "fastdiv", "Each integer division is replaced by a multiply and a shift.");
}

const Registered<Rewriter> rewriter{{
    "fast-division",
    "cuda-integer-division",
    "Replaces integer division by a kernel argument with a multiply and a shift.",
    R"(A GPU has no instruction for integer `/` or `%`. Each takes about twenty instructions, and many
more in 64 bits. If the divisor can be computed from the kernel's arguments, the launcher
precomputes a magic number and a shift that give the same quotient for every dividend, including
negative ones. A 64-bit dividend takes the fast path when it fits in 32 bits. A launch whose
divisor is negative, or 2^31 or more, runs the original.

It is proposed if four or more such divisions are a large part of a kernel's work. It can be
[combined](../rewrites.md#combining-rewrites) with other rewrites.)",
    R"(static __global__ void addPlanes(float *image, const float *plane, int width, int height, int depth) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int x = i % width, y = i / width % height, z = i / (width * height) % depth;
  image[i] += plane[(z & 1) * width + (x ^ y) % width];
}

void run(float *image, const float *plane, int blocks, int width, int height, int depth) {
  addPlanes<<<blocks, 256>>>(image, plane, width, height, depth);
})",
    54,
    nullptr,
    run,
    {},
    isPromising,
    Rewriter::AddsKernel,
    refine,
}};

} // namespace
} // namespace cuperf::ir
