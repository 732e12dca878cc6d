#include "Transform/Convergence.h"

#include "IR/Build.h"
#include "IR/Query.h"
#include "Transform/Dependence.h"

#include <algorithm>
#include <bit>

namespace cuperf::ir {
namespace {

constexpr int kWarp = 32;

struct Meetings {
  /// Where the code makes the threads meet; or null.
  std::function<Ref(const Ref &code)> findIn;
  /// Whether the value is the same in all of them.
  std::function<bool(const Polynomial &)> isCommon;
  const Execution &execution;

  /// `next` is a meeting that follows the code. After a tail, nothing runs.
  void check(const Ref &code, const Ref &next, bool isTail) const {
    const Refs statements = statementsOf(code);
    for (auto each = statements.begin(); each != statements.end(); ++each) {
      const Ref &statement = *each;
      const bool isLast = isTail && each + 1 == statements.end();
      const Ref exit = returnIn(statement);
      if (!isLast && (!exit || exit == statement))
        continue;
      const Ref following = findIn(scope(Refs(each + 1, statements.end())));
      const Ref later = following ? following : next;
      const Ref within = findIn(statement);
      if (!within && !later)
        continue;
      if (statement->is(Kind::Block)) {
        check(statement, later, isLast);
      } else if (statement->is(Kind::If)) {
        const Ref &test = statement->operand(kCondition);
        const Number *number = execution.numberOf(test);
        // What the test itself calls, all threads reach.
        const Ref skipped =
            findIn(block({statement->operand(kThen), statement->operand(kElse), later}));
        if (skipped && !(number && isCommon(number->value)))
          refuse(statement, "some threads may exit at ", quote(test), ", while others go on to ",
                 quote(skipped));
        for (const size_t arm : {kThen, kElse})
          check(statement->operand(arm), later, isLast);
      } else if (exit && exit != statement) {
        refuse(exit, "some threads may exit here, while others go on to ",
               quote(within ? within : later));
      }
    }
  }
};

/// The size of the aligned group of lanes that the node waits for. It is 0 if the program works out
/// which lanes are there.
int lanesAt(const Ref &node, const Execution &execution, const Algebra &algebra) {
  if (!(node->effects & kWarpCollective) || node->identity == "__activemask")
    return 0;
  const Number *mask = node->is(Kind::Collective) ? execution.numberOf(node->operand(0)) : nullptr;
  if (mask && !algebra.isUniform(mask->value))
    return 0;
  const auto bits = mask ? algebra.valueOf(mask->value) : std::nullopt;
  return bits ? std::bit_ceil<unsigned>(std::bit_width(static_cast<uint32_t>(*bits))) : kWarp;
}

/// Tells what is the same in each aligned group of lanes, where the block's width is whole groups.
struct LaneGroups {
  Algebra &algebra;
  int64_t lanes;

  bool isCommon(const Polynomial &value) const {
    return algebra.isKnown(value) && !algebra.has(value, Meaning::Kind::Counter) &&
           std::ranges::all_of(value.symbols(), [&](Symbol each) { return isCommon(each); });
  }

private:
  Polynomial thread() const { return algebra.of(Builtin::ThreadIdx, 0); }

  bool isCommon(Symbol symbol) const {
    if (!algebra.dependsOn(Polynomial::of(symbol), *thread().symbol()))
      return true;
    const Meaning meaning = algebra[symbol];
    const Polynomials &operands = meaning.operands;
    const std::string operation = meaning.operation.substr(0, meaning.operation.find(" wrapping"));
    if (operands.size() == 2 &&
        ((operation == "/" && isAligned(operands[0] - thread()) && isAligned(operands[1])) ||
         (operation == ">>" && isAligned(operands[0] - thread()) &&
          algebra.valueOf(operands[1]) >= std::countr_zero<uint64_t>(lanes)) ||
         (isOneOf(operation, {"<", ">="}) && isAligned(operands[0] - thread() - operands[1])) ||
         (isOneOf(operation, {"<=", ">"}) && isAligned(operands[0] - thread() - operands[1] - 1))))
      return true;
    return !operands.empty() &&
           std::ranges::all_of(operands, [&](const Polynomial &each) { return isCommon(each); });
  }

  /// Common, and a multiple of the group's size.
  bool isAligned(const Polynomial &value) const {
    const Symbol width = *algebra.of(Builtin::BlockDim, 0).symbol();
    return isCommon(value) && std::ranges::all_of(value.terms(), [&](const auto &term) {
             return term.second % lanes == 0 || std::ranges::any_of(term.first, [&](Symbol symbol) {
                      return symbol == width || algebra[symbol].value.value_or(1) % lanes == 0;
                    });
           });
  }
};

bool isSameInBlock(const Polynomial &value, const Algebra &algebra) {
  return algebra.isKnown(value) && std::ranges::none_of(algebra.leavesOf(value), [&](Symbol leaf) {
           const Ref &form = algebra[leaf].form;
           return algebra[leaf].kind == Meaning::Kind::Counter ||
                  (form && form->is(Kind::Coordinate) && builtinOf(*form) == Builtin::ThreadIdx);
         });
}

} // namespace

void requireAllAtBarriers(const Ref &body, const Execution &execution, Launch &launch) {
  Meetings{[](const Ref &code) { return findEffect(code, kBlockBarrier); },
           [&](const Polynomial &value) { return isSameInBlock(value, launch.algebra); }, execution}
      .check(body, nullptr, true);
}

void requireAllAtCollectives(const Ref &body, const Execution &execution, Launch &launch) {
  Algebra &algebra = launch.algebra;
  for (int lanes = kWarp; lanes > 1; lanes /= 2) {
    const auto findIn = [&](const Ref &code) {
      return findReachable(
          code, [&](const Ref &node) { return lanesAt(node, execution, algebra) == lanes; });
    };
    const auto isCommon = [&](const Polynomial &value) {
      if (isSameInBlock(value, algebra))
        return true;
      launch.require(isMultiple(launch, launch.extentOf(Builtin::BlockDim, 0), lanes));
      // A named constant may have another value in another configuration.
      for (const Symbol leaf : algebra.leavesOf(value))
        if (const auto number = algebra[leaf].value; number && *number % lanes == 0)
          launch.require(isMultiple(launch, Polynomial::of(leaf), lanes));
      return LaneGroups{algebra, lanes}.isCommon(value);
    };
    Meetings{findIn, isCommon, execution}.check(body, nullptr, true);
  }
}

} // namespace cuperf::ir
