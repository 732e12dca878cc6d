#include "Transform/FoldTree.h"

#include "Analysis/Liveness.h"
#include "IR/Dump.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"
#include "Transform/Simplify.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

constexpr int kLanesOfWarp = 32;
using ForArray = std::function<Ref(size_t array)>;

/// What both ways share: the elements that a lane holds, and the loops that combine them.
struct Registers {
  const ReductionTree &tree;
  ReductionTree::Operations operations;
  Refs held;
  const Var gap = newVariable("gap", intType());

  std::string nameFor(size_t array, const char *alone, const char *suffix) const {
    return tree.arrays.size() == 1 ? alone : tree.arrays[array].name + suffix;
  }

  void declare(Code &code, const Ref &count, bool areZeroed) {
    for (const ReductionTree::Array &array : tree.arrays) {
      const Type type = arrayOf(array.type, valueOf(count));
      held.push_back(code.variable(nameFor(held.size(), "held", "Held"), type,
                                   areZeroed ? zeroOf(type) : nullptr));
    }
  }

  Ref forEachArray(const ForArray &statement) const {
    Refs statements;
    for (size_t array = 0; array < tree.arrays.size(); ++array)
      statements.push_back(statement(array));
    return block(statements);
  }

  Ref combine(const ForArray &left, const ForArray &right, const Ref &position,
              const Ref &distance) const {
    Refs operands;
    for (size_t array = 0; array < tree.arrays.size(); ++array)
      operands.insert(operands.end(), {left(array), right(array)});
    return operations.combine(operands, position, distance);
  }

  Ref doublingLoop(const Ref &first, const Ref &end, const Ref &body) const {
    return withOperand(forLoop(gap, first, end, 1, body), kLoopStep,
                       assign(gap, 2, "*=")->operand(0));
  }

  /// The levels of a tree of `count`, in its own order.
  Ref levels(const Ref &count, const Ref &body) const {
    return tree.ascends ? doublingLoop(1, count, body) : halvingLoop(gap, count / 2, 1, body);
  }

  /// Unless these loops are unrolled, the elements are not in registers.
  Ref withinLane(const Var &part, const Ref &count, const Ref &test, const Ref &position,
                 const Ref &distance) const {
    const Ref step =
        ifThen(test, combine([&](size_t array) { return held[array][part]; },
                             [&](size_t array) { return held[array][part + Ref(gap)]; }, position,
                             distance));
    return withUnroll(
        levels(count, withUnroll(tree.ascends ? forLoop(part, 0, count, 2 * Ref(gap), step)
                                              : forLoop(part, 0, gap, 1, step),
                                 "")),
        "");
  }

  Ref acrossLanes(const Ref &part, const Ref &lanes, const Ref &source, const Ref &test,
                  const Ref &position, const Ref &distance) const {
    Code level;
    Refs passed;
    for (size_t array = 0; array < held.size(); ++array)
      passed.push_back(level.let(nameFor(array, "passed", "Passed"),
                                 operations.shuffle(array, held[array][part], source),
                                 tree.arrays[array].type));
    level.add(
        ifThen(test, combine([&](size_t array) { return held[array][part]; },
                             [&](size_t array) { return passed[array]; }, position, distance)));
    return levels(lanes, level.block());
  }
};

/// What the arrays must be like, where their declarations do not show it.
Refs testsOfArrays(const ReductionTree &tree) {
  Refs tests;
  for (auto array = tree.arrays.begin(); array != tree.arrays.end(); ++array) {
    const Ref &base = array->base;
    if (!array->isWhole) {
      if (const Ref &test = tree.outsideCondition; !base->type->isArray() || !base->type->extent)
        refuse(test ? test : base, test ? quote(test) : "the step",
               " may keep the tree from elements that ", quote(base), " does not have");
      const auto bytes = [](const Ref &place) {
        return make(
            {.kind = Kind::Opaque, .type = sizeType(), .name = "sizeof", .operands = {place}});
      };
      tests.push_back(atLeast(bytes(base) / bytes(base[0]), tree.size));
    }
    for (auto other = tree.arrays.begin(); other != array; ++other) {
      if (tree.areApart(*other, array->first))
        continue;
      if (tree.worksOnRows)
        refuse(base, "the rows of ", quote(base), " and ", quote(other->base), " may overlap");
      const auto precedes = [&](const Ref &one, const Ref &next) {
        const Type address = pointerTo(withConst(voidType()));
        return atMost(convert(one + tree.size, address), convert(next, address));
      };
      tests.push_back(binary("||", precedes(other->base, base), precedes(base, other->base)));
    }
  }
  return tests;
}

/// Threads that have returned are not counted, and could not do their share.
Ref guardOf(const ReductionTree &tree, bool countsThreads) {
  const auto [x, y, z] = tree.cases.front().block;
  const auto extent = [](int axis) { return coordinate(Builtin::BlockDim, axis); };
  Refs tests = tree.tests;
  if (tree.isFixed())
    tests.insert(tests.begin(), equal(extent(0), constant(x)));
  if (y * z == 1)
    tests.push_back(equal(extent(1) * extent(2), 1));
  else
    tests.insert(tests.end(), {equal(extent(1), constant(y)), equal(extent(2), constant(z))});
  std::ranges::copy(testsOfArrays(tree), std::back_inserter(tests));
  if (tree.site.threadParameter)
    tests.push_back(equal(tree.site.threadParameter, threadIndex()));
  const auto inAllThreads = [&, count = x * y * z](const Ref &test) {
    return equal(libraryCall(Kind::Barrier, "__syncthreads_count", intType(), {test}),
                 tree.isFixed() ? constant(count) : extent(0));
  };
  // The threads may not agree on a function's arguments, so they vote.
  return tree.site.isHelper ? inAllThreads(allOf(tests))
                            : allOf({allOf(tests), countsThreads ? inAllThreads(1) : nullptr});
}

/// The user's statements that follow the tree.
std::set<const Node *> nodesAfter(const ReductionTree &tree) {
  std::set<const Node *> nodes;
  for (const Refs &later : statementsAfter(tree.site.body, tree.loop))
    for (const Ref &statement : later)
      nodes.insert(statement.get());
  return nodes;
}

} // namespace

Ref foldInOneWarp(ReductionTree &tree, int elementsPerLane) {
  const TreeSite &site = tree.site;
  const Ref exit = tree.uniformity->exitBefore(tree.loop);
  if (exit && site.isHelper)
    refuse(exit, "only some threads of a block may return here");
  // Code that may do anything may be an `exit` instruction.
  const bool countsThreads =
      exit || site.isHelper || site.hasOtherCode || findReachable(site.body, [](const Ref &node) {
        return node->effects & kAborts && node->effects & kBlockBarrier;
      });
  const bool ascends = tree.ascends;
  const bool endsAlone = tree.endsWithFirstThread();
  // It leaves every element as the loop does, and not only the first.
  const bool keepsAll = tree.needsPartialResults() || (tree.copyOfOwn && !endsAlone);
  // The tree may have fewer elements than one warp holds, or more.
  const bool mayBeNarrow =
      !tree.isFixed() || tree.largest < int64_t{elementsPerLane} * kLanesOfWarp;
  const bool mayBeWide = !tree.isFixed() || tree.largest > int64_t{elementsPerLane} * kLanesOfWarp;

  Code code;
  const auto name = [&](const char *wish, const Ref &value) -> Ref {
    return constantOf(value) ? code.constant(wish, value) : code.let(wish, value);
  };
  const Ref perLane = code.constant("kPerLane", elementsPerLane);
  const Ref perWarp = kLanesOfWarp * perLane;
  const Ref size = name("treeSize", tree.size);
  const Ref lanes = mayBeNarrow
                        ? name("lanes", select(less(size, perWarp), size / perLane, kLanesOfWarp))
                        : Ref(kLanesOfWarp);
  const Ref thread = code.let("thread", tree.rank());
  Registers registers{tree, tree.declareOperations(code, "__shfl_down_sync")};
  const Ref gap = registers.gap;
  const Var part = newVariable("part", intType());
  const auto element = [&](size_t array, const Ref &position) {
    const Ref place = tree.arrays[array].base[position];
    const Type &type = tree.arrays[array].type;
    return !place->type->isVolatile ? place
                                    : make({.kind = Kind::Opaque,
                                            .type = type,
                                            .name = concat("const_cast<", type->spelling, " &>"),
                                            .operands = {place},
                                            .givesPlace = true});
  };
  const auto combineInMemory = [&](const Ref &position) {
    return registers.combine([&](size_t array) { return element(array, position); },
                             [&](size_t array) { return element(array, position + gap); }, position,
                             gap);
  };
  const Ref first = ascends ? thread * perLane : thread;
  const Ref position = first + (ascends ? Ref(part) : part * lanes);
  const auto forParts = [&](const Ref &end, bool loads) {
    return forLoop(part, 0, end, 1, registers.forEachArray([&](size_t array) {
      const Ref own = registers.held[array][part];
      return withComment(loads ? assign(own, element(array, position))
                               : assign(element(array, position), own),
                         ascends ? "// NOLINTNEXTLINE(cuda-bank-conflict)\n" : "");
    }));
  };

  if (!countsThreads && !tree.followsBarrier())
    code.add(barrier());
  if (!ascends && mayBeWide)
    code.add(halvingLoop(registers.gap, size / 2, perWarp,
                         block({ifThen(less(thread, gap), combineInMemory(thread)), barrier()})));

  const bool hasManyWarps = ascends && mayBeWide;
  const Ref isHolder = less(thread, hasManyWarps ? size / perLane : lanes);
  const Ref holds = mayBeNarrow ? isHolder : nullptr;
  Code warp;
  registers.declare(warp, perLane, mayBeNarrow);
  warp.add(ifThen(
      holds, block({forParts(perLane, true), registers.withinLane(part, perLane, nullptr, position,
                                                                  ascends ? gap : gap * lanes)})));
  const Ref combines = !ascends ? less(thread, gap)
                                : allOf({equal(binary("&", thread, 2 * gap - 1), 0),
                                         mayBeNarrow ? less(first, size) : nullptr});
  warp.add(registers.acrossLanes(0, lanes, gap, tree.isHarmless && !keepsAll ? nullptr : combines,
                                 first, ascends ? gap * perLane : gap));
  warp.add(keepsAll ? ifThen(holds, forParts(ascends ? perLane : perLane / 2, false))
                    : ifThen(equal(hasManyWarps ? thread % kLanesOfWarp : thread, 0),
                             registers.forEachArray([&](size_t array) {
                               return assign(element(array, hasManyWarps ? first : Ref(0)),
                                             registers.held[array][0]);
                             })));
  const Ref isInFirstWarp = less(thread, kLanesOfWarp);
  code.add(ifThen(!hasManyWarps ? isInFirstWarp
                  : mayBeNarrow ? binary("||", isInFirstWarp, isHolder)
                                : isHolder,
                  warp.block()));
  if (hasManyWarps) {
    const Ref join = registers.doublingLoop(perWarp, size,
                                            forLoop(part, 0, size, 2 * gap, combineInMemory(part)));
    code.add(ifThen(tree.isFixed() ? nullptr : binary(">", size, perWarp),
                    block({barrier(), ifThen(equal(thread, 0), join)})));
  }
  // The barrier also keeps a product from being fused with the code that follows, and that code
  // from changing what the step of another row reads.
  if (keepsAll || !endsAlone || tree.product || tree.copyOfOwn ||
      (tree.worksOnRows && !tree.isHarmless))
    code.add(barrier());
  if (tree.copyOfOwn && endsAlone)
    code.add(ifThen(equal(thread, 0), assign(tree.copyOfOwn, element(0, 0))));
  else if (tree.copyOfOwn)
    code.add(block({assign(tree.copyOfOwn, element(0, thread)), barrier()}));
  return ifThen(guardOf(tree, countsThreads), code.block());
}

Ref requireOneWarpSuffices(ReductionTree &tree) {
  const auto &shape = tree.cases.back().block;
  if (shape[1] * shape[2] != 1 || tree.worksOnRows || tree.largest != shape[0])
    refuse(tree.loop, "the tree does not have one element for each thread of a row");
  if (!tree.endsWithFirstThread())
    refuse(tree.loop, "threads other than the first have work after the reduction tree");
  for (const ReductionTree::Array &array : tree.arrays)
    if (const Var name = variableOf(array.base);
        !name || (name->isPrivate() && mayChange(tree.site.body, name)) || !array.storage ||
        !array.storage->isShared() || std::ranges::any_of(tree.arrays, [&](const auto &other) {
          return &other != &array && !tree.areApart(array, other.first);
        }))
      refuse(array.base, quote(array.base), " is not a shared array of its own");
  const std::set<const Node *> later = nodesAfter(tree);
  const Ref before = rewrite(tree.site.body, [&](const Ref &node) {
    return node == tree.loop || later.contains(node.get()) ? block({}) : nullptr;
  });
  // A block that skips the tree meets a later `return` before its first thread has had its turn.
  if (const Ref exit = returnIn(tree.site.body))
    refuse(exit, "only some threads of a block may return here");
  if (const Ref effect = findEffect(before, kObservable | kFence))
    refuse(effect, quote(effect), " would not run in the threads' order");
  Algebra algebra;
  for (const MemoryAccess &access : execute(before, algebra).accesses)
    if (const Var owner = access.buffer ? algebra[*access.buffer].variable : nullptr;
        (access.writes || access.type->isVolatile) && !(owner && owner->isShared()))
      refuse(access.site, quote(access.site), " may write to memory before the reduction tree");
  return before;
}

Ref playBlockInOneWarp(ReductionTree &tree, const Ref &threads, const Launch &launch) {
  Code code;
  const Ref perLane = code.constant("kPerLane", divideUp(threads, kLanesOfWarp));
  const Ref lane = code.let("lane", threadIndex(), unsignedType());
  const Ref oldBlock =
      code.let("blockIndex", blockIndex() * coordinate(Builtin::BlockDim, 1) + threadIndex(1),
               unsignedType());
  code.add(ifThen(atLeast(oldBlock, launch.sizeOf(Builtin::GridDim, 0)), jump(Kind::Return)));
  Code fold;
  const Var part = newVariable("part", intType());
  fold.add(ifThen(binary(">", part, 0), jump(Kind::Continue)));
  Registers registers{tree, tree.declareOperations(fold, "__shfl_sync")};
  registers.declare(code, perLane, true);

  // The threads only read memory, and keep to their own elements, so no barrier orders anything.
  const std::set<const Node *> later = nodesAfter(tree);
  const Ref placeOfTree = jump(Kind::Continue);
  Ref product;
  const std::function<Ref(const Ref &, bool)> inRegisters = [&](const Ref &root, bool isAfter) {
    return rewrite(root, [&](const Ref &node) -> Ref {
      if (node == tree.loop || isPlainBarrier(node))
        return node == tree.loop ? placeOfTree : block({});
      if (node->isStatement() && node != root)
        return inRegisters(node, isAfter || later.contains(node.get()));
      if (!isAfter && !product && !node->isStatement())
        product = productIn(node);
      const size_t array = node->is(Kind::Element) ? tree.arrayOf(node) : SIZE_MAX;
      if (array >= tree.arrays.size())
        return nullptr;
      const Ref index = node->operand(1) ? node->operand(1) : Ref(0);
      if (!tree.holdsForThreads(index, node, [&](int64_t value, int64_t rank) {
            return value == rank || (isAfter && rank != 0);
          }))
        refuse(node, quote(node), " may be the element of another thread");
      return registers.held[array][isAfter ? Ref(0) : Ref(part)];
    });
  };
  const Ref rest = inRegisters(tree.site.body, false);
  for (const Ref &held : registers.held)
    if (isAddressTaken(rest, held->variable))
      refuse(tree.loop, "the address of an element is taken outside the tree");

  const Ref gap = registers.gap;
  const Var each = newVariable("each", intType());
  const Ref position = Ref(each) * kLanesOfWarp + lane;
  const auto settle = [&](const Ref &count) {
    const Ref moves = registers.forEachArray([&](size_t array) {
      const Ref own = registers.held[array][each];
      return own->type->isInteger() && !tree.site.hasOtherTypes
                 ? nullptr
                 : assign(own, registers.operations.shuffle(array, own, lane));
    });
    if (moves->operands.empty())
      return;
    fold.comment("Like the original's store to memory, this keeps a multiply and an add from "
                 "becoming an FMA.");
    fold.add(forLoop(each, 0, count, 1, moves));
  };
  const auto ifNeeded = [&](const Ref &test) { return tree.isHarmless ? nullptr : test; };
  if (product)
    settle(perLane);
  if (tree.ascends)
    fold.add(
        unrolledLoop(each, perLane,
                     registers.acrossLanes(each, kLanesOfWarp, lane + gap,
                                           ifNeeded(equal(lane % (2 * gap), 0)), position, gap)));
  fold.add(registers.withinLane(each, perLane, tree.ascends ? ifNeeded(equal(lane, 0)) : nullptr,
                                position, gap * kLanesOfWarp));
  if (!tree.ascends)
    fold.add(
        registers.acrossLanes(0, kLanesOfWarp, lane + gap, ifNeeded(less(lane, gap)), lane, gap));
  if (tree.product)
    settle(1);
  if (tree.copyOfOwn)
    fold.add(assign(tree.copyOfOwn, registers.held[0][0]));

  const Ref whole = simplify(rewrite(rest, [&](const Ref &node) -> Ref {
    Refs statements = statementsOf(node);
    const auto place = std::ranges::find(statements, placeOfTree);
    if (place == statements.end())
      return nullptr;
    statements.insert(statements.erase(place), fold.statements().begin(), fold.statements().end());
    return scope(statements);
  }));
  if (const Ref tie = findReachable(rest, [](const Ref &node) {
        return node->effects & (kTiedToThread | kTiedToBlock | kBlockBarrier | kHasShared);
      }))
    refuse(tie, quote(tie), " may depend on the block that really runs it");
  if (const Ref shared = findReachable(whole, [](const Ref &node) {
        return node->is(Kind::Variable) && node->variable->isShared();
      }))
    refuse(shared, quote(shared), " may depend on the block that really runs it");

  Code turn;
  turn.comment(
      "Each lane does the work of every 32nd thread. Threads 0 to 31 run last, and then reduce.");
  const Ref thread = turn.let("threadIndex", Ref(part) * kLanesOfWarp + lane, unsignedType());
  turn.addAll(rewrite(whole, [&](const Ref &node) -> Ref {
    if (!node->is(Kind::Coordinate))
      return nullptr;
    const int axis = axisOf(*node);
    switch (builtinOf(*node)) {
    case Builtin::ThreadIdx:
      return axis == 0 ? valueOf(thread) : constant(0, unsignedType());
    case Builtin::BlockIdx:
      return axis == 0 ? valueOf(oldBlock) : node;
    case Builtin::BlockDim:
      return convert(axis == 0 ? threads : Ref(1), unsignedType());
    default:
      return launch.sizeOf(Builtin::GridDim, axis);
    }
  }));
  code.add(make({.kind = Kind::Loop,
                 .name = "for",
                 .operands = {block({declare(part, perLane - 1)}), atLeast(part, 0),
                              assign(part, nullptr, "--")->operand(0), turn.block()},
                 .unroll = ""}));
  return code.block();
}

} // namespace cuperf::ir
