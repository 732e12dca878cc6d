#include "Analysis/CasLoops.h"
#include "IR/Query.h"
#include "Transform/Expressions.h"
#include "Transform/Reductions.h"
#include "rewriters/Copy/Candidates.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf::ir {
namespace {

/// With fewer lanes on an address, the shuffles cost about what they save.
constexpr double kManyLanes = 8;

/// How the operands of a statement's atomic combine; empty if it is no such statement.
std::string combinationOf(const Ref &statement) {
  const Ref &atomic = statement->operand(0);
  if (statement->is(Kind::Evaluate) && atomic->is(Kind::Call) && atomic->syntax == Syntax::Function)
    return operationOfCasLoop(*atomic->callee);
  if (!statement->is(Kind::Evaluate) || !atomic->is(Kind::Atomic) || !atomic->source ||
      !atomic->type->isArithmetic() || atomic->type->bytes < 4 || atomic->type->spelling.empty())
    return "";
  return atomic->identity == "atomicAdd"   ? "+"
         : atomic->identity == "atomicMin" ? "min"
         : atomic->identity == "atomicMax" ? "max"
                                           : "";
}

/// A helper with a compare-and-swap loop need not return anything.
Type typeOf(const Ref &atomic) {
  return withConst(atomic->callee ? atomic->operand(1)->type : atomic->type, false);
}

bool regroups(const Ref &statement) {
  return Reduction{combinationOf(statement)}.regroups(typeOf(statement->operand(0)));
}

/// Each run of active lanes with one address is a list, which is summed by pointer jumping.
Closure addCombiner(Code &prologue, const Ref &statement) {
  const Ref &atomic = statement->operand(0);
  const Type type = typeOf(atomic);
  const Var address = newVariable("address", atomic->callee ? atomic->callee->parameters[0]->type
                                                            : pointerTo(type));
  const Var value = newVariable("value", type);
  Code code, round;
  const Ref active = code.let(
      "active", libraryCall(Kind::Collective, "__activemask", unsignedType(), {}), unsignedType());
  const auto from = [&](const Ref &lane, const Ref &own) {
    return libraryCall(Kind::Collective, "__shfl_sync", own->type, {active, own, lane});
  };
  const auto vote = [&](const char *name, const Type &result, const Ref &test) {
    return libraryCall(Kind::Collective, name, result, {active, convert(test, intType())});
  };
  const Ref lane = code.let("lane", threadRank() % kWarpSize);
  const Ref above = convert(binary(">>", binary(">>", active, lane), 1), intType());
  const Ref next = code.variable("next", intType(),
                                 lane + libraryCall(Kind::Intrinsic, "__ffs", intType(), {above}));
  const Ref key = convert(address, sizeType());
  code.add(ifThen(binary("!=", from(next, key), key), assign(next, lane)));
  const Ref isLinked = binary("!=", next, lane);
  code.comment(
      "The addition carries each linked lane's bit past inactive lanes to the next active one.");
  const Ref followers = code.let("followers",
                                 binary("<<", vote("__ballot_sync", unsignedType(), isLinked), 1) +
                                     unary("~", active),
                                 unsignedType());
  const Ref other = round.let("other", from(next, valueOf(value)), type);
  const Ref after = round.let("after", from(next, valueOf(next)));
  round.add(ifThen(isLinked,
                   scope({assign(value, Reduction{combinationOf(statement)}.combine(value, other)),
                          assign(next, select(equal(after, next), lane, after))})));
  code.add(whileLoop(vote("__any_sync", intType(), isLinked), round.block()));
  code.add(ifThen(equal(binary("&", binary(">>", followers, lane), 1), 0),
                  evaluate(atomic->callee ? withOperands(atomic, {valueOf(address), valueOf(value)})
                                          : libraryCall(Kind::Atomic, atomic->identity, type,
                                                        {address, value}))));
  // What a lane does next must not overtake the update that another made for it.
  code.add(evaluate(libraryCall(Kind::Collective, "__syncwarp", voidType(), {active})));
  return prologue.function(atomic->callee ? "updateInWarp" : atomic->identity + "InWarp",
                           {address, value}, code.block());
}

/// nvcc sums integers for one address by itself.
bool isCrowded(const Access &access) {
  return access.kind == AccessKind::Atomic && access.space == Space::Global &&
         (!access.isInteger || access.text.starts_with("atomicCAS")) &&
         access.certainty != Certainty::Unknown && access.lanesOnOneAddress >= kManyLanes;
}

std::string refine(Specialisation &copy, const RewriteContext &own, SpecialisedKernel &kernel) {
  const bool mayRegroup =
      own.allows(SafetyLevel::Reorder) || &own.rewriter() == &copy.context.rewriter();
  const auto isChosen = [&](const Ref &statement) {
    if (combinationOf(statement).empty() || (regroups(statement) && !mayRegroup))
      return false;
    const auto &helper = statement->operand(0)->callee;
    const Location where =
        whereIs(helper ? findAll(helper->body, Kind::Atomic).front() : statement);
    return llvm::any_of(
        own.instantiations().front().models.front().accesses, [&](const Access &access) {
          const bool mayMeet =
              access.kind == AccessKind::Atomic &&
              (access.lanesOnOneAddress > 1 || access.certainty != Certainty::Exact);
          return access.where.file == where.file && access.where.line == where.line &&
                 (own.isRequested() ? mayMeet : isCrowded(access));
        });
  };
  const Ref body = exposing(kernel.body, isChosen);
  const Refs statements = findOpen(body, isChosen);
  if (statements.empty())
    copy.launch.mismatch("the kernel has no atomic add, min or max with an unused result whose "
                         "lanes share an address");
  Code prologue;
  std::map<std::pair<std::string, std::string>, Closure> combiners;
  prologue.comment("Adjacent lanes with the same address combine their values into one atomic.");
  const Ref changed = replaceNested(body, statements, [&](const Ref &, const Ref &statement) {
    const Ref &atomic = statement->operand(0);
    Closure &combiner = combiners[{atomic->identity, atomic->type->spelling}];
    if (!combiner.variable)
      combiner = addCombiner(prologue, statement);
    if (regroups(statement))
      copy.launch.reorder(regrouping(atomic));
    return withComment(combiner(atomic->operands), statement->comment);
  });
  kernel.body = withPrologue(changed, prologue);
  return concat("combine ", counted(statements.size(), "atomic"), " within each warp");
}

void run(RewriteContext &context) {
  refineAlone(context, "combined",
              "Warp-aggregated atomics: lanes that would contend for an address issue one atomic.",
              findingIn(context, isCrowded));
}

const Registered<Rewriter> rewriter{{
    "combine-atomics",
    "cuda-atomic-contention",
    "Combines the atomics of neighbouring lanes that update one address.",
    R"(The lanes that reach an atomic together find the groups of adjacent lanes with the same address.
Each group combines its values with shuffles, and its first lane issues the atomic. This works
under any condition, in any loop and next to barriers, for a single address and for sorted keys.

It handles `atomicAdd`, `atomicMin` and `atomicMax` whose results are unused, and device
functions that implement a float sum, `fminf` or `fmaxf` with the usual `do … atomicCAS … while`
loop. Floating-point sums need `--allow reorder`.

It is proposed if eight or more lanes update one float and
[`aggregate-atomics`](aggregate-atomics.md) does not apply. It can be
[combined](../rewrites.md#combining-rewrites) with other rewrites.)",
    R"(// cuda-rewrite --allow reorder
static __global__ void scatter(const int *targets, const float *weights, float *sums, int n) {
  float weight = weights[blockIdx.x * blockDim.x + threadIdx.x];
  for (int k = 0; k < n; ++k)
    if (weight > k)
      atomicAdd(&sums[targets[k]], weight);
}

void run(const int *targets, const float *weights, float *sums, int blocks, int n) {
  scatter<<<blocks, 256>>>(targets, weights, sums, n);
})",
    51,
    nullptr,
    run,
    {},
    [](const KernelModel &model) {
      return model.launch.isSeen() && llvm::any_of(model.accesses, isCrowded);
    },
    Rewriter::AddsKernel,
    refine,
}};

} // namespace
} // namespace cuperf::ir
