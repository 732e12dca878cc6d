#include "IR/Build.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"
#include "Transform/BatchLoads.h"
#include "Transform/Canonicalise.h"
#include "Transform/Convergence.h"
#include "Transform/Inline.h"
#include "Transform/Jam.h"
#include "Transform/Remap.h"
#include "Transform/Simplify.h"

#include <algorithm>
#include <ranges>

namespace cuperf::ir {
namespace {

constexpr int kWarp = 32;

/// Blocks that one block stands for no longer run at the same time.
void requireSeparateBlocks(const Ref &body, const Execution &execution, const Algebra &algebra,
                           Launch &launch) {
  if (const Ref node = findEffect(body, kTiedToBlock))
    refuse(node, quote(node), " may depend on the block index");
  for (const MemoryAccess &access : execution.accesses) {
    const Var variable = access.buffer ? algebra[*access.buffer].variable : nullptr;
    const auto discards = [&](const Ref &each) {
      return each->is(Kind::Evaluate) && each->operand(0) == access.node;
    };
    const bool listens = access.isAtomic() ? !findReachable(body, discards)
                                           : access.reads && access.type->isVolatile;
    if (!listens || (variable && variable->isShared()))
      continue;
    if (std::ranges::any_of(access.loops, [](const LoopFacts *loop) { return !loop->isRegular; }))
      refuse(access.site, access.quoted(), " may wait for another block");
    launch.reorder(
        {whereIs(access.site), concat("the result of ", access.quoted(),
                                      " depends on the order of the blocks, which would change")});
  }
  for (const auto &loop : execution.loops)
    if (const Ref node = loop->isRegular ? nullptr : findEffect(loop->node, kFence))
      refuse(node, quote(node), " may wait for another block");
}

/// With the helpers that have barriers or shared memory inlined, and such memory at the top.
Ref withCooperationExposed(const Ref &body) {
  Ref exposed = canonicalise(inlineCalls(body, [](const Ref &call) {
    return call->callee && findReachable(call->callee->body, [](const Ref &node) {
             return node->is(Kind::Barrier) || (node->is(Kind::Let) && node->variable->isShared());
           });
  }));
  Refs hoisted;
  const Refs top = statementsOf(exposed);
  exposed = rewrite(exposed, [&](const Ref &node) -> Ref {
    if (!node->is(Kind::Let) || !node->variable->isShared() || std::ranges::count(top, node) > 0 ||
        !freeVariablesOf(node).empty())
      return nullptr;
    hoisted.push_back(node);
    return block({});
  });
  std::ranges::copy(statementsOf(exposed), std::back_inserter(hoisted));
  return scope(hoisted);
}

/// Shared memory of which the code cannot be given a copy for each replica; or null.
Ref findFixedSharedMemory(const Ref &body) {
  const Refs top = statementsOf(body);
  return findReachable(body, [&](const Ref &node) {
    if (!node->is(Kind::Variable) || !node->variable->isShared())
      return (node->effects & kHasShared) != 0;
    return node->variable->storage == Storage::DynamicShared || node->variable->alignment != 0 ||
           innermost(node->variable->type)->spelling.empty() ||
           std::ranges::none_of(top, [&](const Ref &let) {
             return let->is(Kind::Let) && let->variable == node->variable;
           });
  });
}

std::vector<int> usedAxes(const Ref &body, Builtin builtin) {
  std::set<int> axes;
  for (const Ref &node : findAll(body, Kind::Coordinate))
    if (builtinOf(*node) == builtin)
      axes.insert(axisOf(*node));
  return {axes.begin(), axes.end()};
}

Ref withCoordinates(const Ref &body, const std::map<int64_t, Ref> &values) {
  return rewrite(body, [&](const Ref &node) {
    const auto found = node->is(Kind::Coordinate) ? values.find(node->value) : values.end();
    return found == values.end() ? nullptr : convert(found->second, unsignedType());
  });
}

/// Whether blocks along both axes load what their neighbours along the other do, as in a product.
bool sharesAlongBoth(const Execution &execution, Algebra &algebra) {
  std::set<std::pair<bool, bool>> kinds;
  for (const MemoryAccess &access : execution.accesses)
    if (!access.writes && !access.loops.empty())
      kinds.emplace(algebra.dependsOn(access.offset, *algebra.of(Builtin::BlockIdx, 0).symbol()),
                    algebra.dependsOn(access.offset, *algebra.of(Builtin::BlockIdx, 1).symbol()));
  return kinds.contains({true, false}) && kinds.contains({false, true});
}

/// The code for one block after another.
Ref inTurn(Ref code, const std::vector<Replicas> &dimensions, const std::string &unroll) {
  for (const Replicas &each : std::views::reverse(dimensions)) {
    Refs statements = {declare(each.index, each.value),
                       ifThen(atLeast(each.index, each.end), jump(Kind::Break))};
    std::ranges::copy(statementsOf(code), std::back_inserter(statements));
    code = withUnroll(forLoop(each.counter, 0, each.count, 1, scope(statements)), unroll);
  }
  return code;
}

/// As the body of a loop, where `return` would end the later iterations too.
Ref asIteration(const Ref &code) {
  const Ref continuing = rewrite(code, [](const Ref &node) -> Ref {
    if (node->is(Kind::Return) && !node->operand(0))
      return withComment(jump(Kind::Continue), node->comment);
    return node->is(Kind::Loop) || !node->isStatement() ? node : nullptr;
  });
  return returnIn(continuing) ? block({withOwnReturns(code)}) : continuing;
}

/// Whether the kernel's own text can run once for each block: it leaves its parameters alone, and
/// no helper reads the block's place.
bool canRepeatAsWritten(Launch &launch) {
  const Kernel &kernel = launch.kernel;
  const std::set<Var> changed = execute(kernel.body, launch.algebra).changed;
  const auto isPlace = [](const Ref &node) {
    return node->is(Kind::Coordinate) &&
           (builtinOf(*node) == Builtin::BlockIdx || builtinOf(*node) == Builtin::GridDim);
  };
  return std::ranges::none_of(kernel.parameters,
                              [&](const Var &each) { return changed.contains(each); }) &&
         !findNode(kernel.body, [&](const Ref &node) {
           return node->callee && findReachable(node->callee->body, isPlace);
         });
}

/// `written` does what `canonical` does, and is taken unless fewer loads can be batched. It may be
/// null.
void addInTurn(const Ref &canonical, const Ref &written, const std::vector<Replicas> &dimensions,
               Algebra &algebra, Code &code, SpecialisedKernel &kernel) {
  const Replicas &parts = dimensions.front();
  const bool isAlone = !cooperates(canonical);
  const auto batched = [&](const Ref &body) {
    algebra.of(parts.index, Meaning::Kind::Index);
    return isAlone && dimensions.size() == 1 ? batchLoads(body, parts.counter, parts.count, algebra)
                                             : BatchedLoads{.rest = body};
  };
  BatchedLoads batch = batched(canonical);
  const BatchedLoads other = written ? batched(written) : BatchedLoads();
  const bool keepsText = written && other.arrays.size() >= batch.arrays.size();
  if (keepsText)
    batch = other;
  if (batch.loads) {
    code.comment("The loads of all merged blocks are in flight at once.");
    code.addAll(scope(batch.arrays));
    code.add(inTurn(asIteration(batch.loads), dimensions, ""));
  }
  const Ref work = asIteration(batch.rest);
  Refs statements = statementsOf(work);
  // The part before must be done with the shared memory.
  if (!isAlone)
    statements.insert(statements.begin(), barrier());
  code.add(inTurn(scope(statements), dimensions, batch.loads ? "" : "1"));
  // It cannot stay as written if a variable has served only a load, or a statement is now several.
  if (keepsText && work->original && !findNode(work, [&](const Ref &node) {
        return node->is(Kind::Let) ? uses(written, node->variable) && !uses(work, node->variable)
                                   : node->is(Kind::Block) &&
                                         (!node->source || node->source->text.empty() ||
                                          !node->source->text.starts_with('{')) &&
                                         contains(node, Kind::Continue);
      }))
    kernel.writtenPart = work;
}

} // namespace

void mergeBlocks(Launch &launch, const Ref &original, int threads, int outputs,
                 SpecialisedKernel &kernel) {
  Algebra &algebra = launch.algebra;
  const Ref body = withCooperationExposed(original);
  std::vector<int> axes = usedAxes(body, Builtin::BlockIdx);
  if (axes.empty())
    launch.mismatch("the kernel reads no block index");
  const Execution execution = execute(body, algebra);
  requireSeparateBlocks(body, execution, algebra, launch);
  requireAllAtBarriers(body, execution, launch);
  requireAllAtCollectives(body, execution, launch);
  const bool isSquare = outputs >= 4 && axes.size() > 1 && sharesAlongBoth(execution, algebra);
  axes = isSquare ? std::vector{1, 0} : std::vector{axes.front()};
  const Ref fixed = findFixedSharedMemory(body);
  const bool isDynamic =
      findReachable(body, [](const Ref &node) {
        return node->variable && node->variable->storage == Storage::DynamicShared;
      }) != nullptr;
  if (const Ref hidden = isDynamic ? findEffect(body, kHasShared) : nullptr)
    refuse(hidden, "the shared memory of ", quote(hidden), " cannot be counted");

  Code code;
  std::vector<Replicas> dimensions;
  std::map<int64_t, Ref> values;
  Refs grid = launch.sizesOf(Builtin::GridDim);
  for (const int axis : axes) {
    const char letter = "XYZ"[axis];
    const int count = !isSquare ? outputs : outputs == 16 || (outputs == 8 && axis == 1) ? 4 : 2;
    const Ref blocks = code.constant(isSquare ? concat("kBlocks", letter) : "kBlocks", count);
    const Var counter = newVariable(!isSquare ? "part" : axis == 0 ? "across" : "down", intType());
    const Var index = newVariable(concat("block", letter), withConst(unsignedType()));
    const Ref size = launch.sizeOf(Builtin::GridDim, axis);
    dimensions.push_back({counter, blocks, index, blockIndex(axis) * blocks + counter, size});
    values[blockIndex(axis)->value] = index;
    values[coordinate(Builtin::GridDim, axis)->value] = size;
    grid[axis] = divideUp(size, count);
  }
  const Ref own = withCoordinates(body, values);
  const Ref jammed =
      fixed || (!cooperates(body) && !isSquare)
          ? nullptr
          : jam(own, dimensions, algebra,
                {.sharesLoop =
                     [&](const Ref &loop) { return isSquare && contains(loop, Kind::Element); },
                 .repeatsOwn = true});
  if (jammed && sharedBytesOf(jammed) <= kMaxSharedBytes)
    code.addAll(jammed);
  else
    addInTurn(own,
              canRepeatAsWritten(launch) ? withCoordinates(launch.kernel.body, values) : nullptr,
              dimensions, algebra, code, kernel);
  launch.keepsSharedBytes = isDynamic;
  launch.sharedBytes = isDynamic ? kMaxSharedBytes - sharedBytesOf(code.block()) : 0;
  kernel.body = code.block();
  kernel.launchBounds = {threads};
  kernel.keepsBlock = true;
  kernel.variants = {{.grid = grid, .block = launch.sizesOf(Builtin::BlockDim)}};
}

int packBlocks(Launch &launch, const Ref &original, int threads, SpecialisedKernel &kernel) {
  Algebra &algebra = launch.algebra;
  const Ref body = withCooperationExposed(original);
  const Execution execution = execute(body, algebra);
  requireSeparateBlocks(body, execution, algebra, launch);
  requireAllAtBarriers(body, execution, launch);
  if (const Ref fixed = findFixedSharedMemory(body))
    refuse(fixed, "the warps of a block cannot each have a copy of ", quote(fixed));
  const auto isPlainBarrier = [](const Ref &node) {
    return node->is(Kind::Barrier) && node->type->isVoid();
  };
  if (const Ref node = findNode(body, [&](const Ref &each) {
        const unsigned effects = each->effects | (each->callee ? effectsOf(each->callee->body) : 0);
        return !isPlainBarrier(each) &&
               ((effects & kBlockBarrier) ||
                findReachable(each->is(Kind::Opaque) || each->callee ? each : nullptr,
                              [](const Ref &inner) {
                                return inner->is(Kind::Opaque) && (inner->effects & kTiedToThread);
                              }));
      }))
    refuse(node, quote(node), " depends on the size of the block");
  const int warps = static_cast<int>(std::min<int64_t>(
      threads / kWarp, kMaxSharedBytes / std::max<int64_t>(sharedBytesOf(body), 1)));
  if (warps < 2)
    launch.mismatch("two blocks' shared memory would not fit in one");
  launch.requireEqual(launch.extentOf(Builtin::BlockDim, 0), kWarp);
  launch.requireEqual(launch.extentOf(Builtin::BlockDim, 1), 1);
  launch.requireEqual(launch.extentOf(Builtin::BlockDim, 2), 1);

  Code code;
  const Ref count = code.constant("kWarps", warps);
  const Ref size = launch.sizeOf(Builtin::GridDim, 0);
  const Ref index = code.let("blockX", blockIndex() * count + threadIndex(1), unsignedType());
  code.add(ifThen(atLeast(index, size), jump(Kind::Return)));
  Ref own = withCoordinates(body, {{blockIndex()->value, index},
                                   {coordinate(Builtin::GridDim, 0)->value, size},
                                   {threadIndex(1)->value, 0},
                                   {coordinate(Builtin::BlockDim, 1)->value, 1}});
  own = rewrite(own, [&](const Ref &node) {
    return isPlainBarrier(node) ? warpBarrier()->operand(0) : nullptr;
  });
  Bindings places;
  for (const Ref &statement : statementsOf(own))
    if (statement->is(Kind::Let) && statement->variable->isShared()) {
      const Var array =
          withType(statement->variable, arrayOf(statement->variable->type, valueOf(count)));
      code.add(withComment(declare(array), statement->comment));
      places[statement->variable] = Ref(array)[threadIndex(1)];
    } else {
      code.add(substitute(statement, places));
    }
  Refs grid = launch.sizesOf(Builtin::GridDim);
  grid[0] = divideUp(size, warps);
  kernel.body = code.block();
  kernel.launchBounds = {warps * kWarp};
  kernel.variants = {{.grid = grid, .block = {kWarp, warps}}};
  return warps * kWarp;
}

} // namespace cuperf::ir
