// What can be told from the tree alone.
#pragma once

#include "Core/Refusal.h"
#include "IR/Node.h"

#include <functional>
#include <set>

namespace cuperf::ir {

/// Visits `root` and what is below it, parents first; `visit` returns whether to go further down.
/// It enters lambdas, mentions and the lengths of declared arrays, but no callee.
void walk(const Ref &root, const std::function<bool(const Ref &)> &visit);
/// The first such node, or null.
Ref findNode(const Ref &root, const std::function<bool(const Ref &)> &isWanted);
/// The same, and within callees.
Ref findReachable(const Ref &root, const std::function<bool(const Ref &)> &isWanted);
Refs findAll(const Ref &root, Kind kind);
bool contains(const Ref &root, const Ref &node);
bool contains(const Ref &root, Kind kind);
size_t sizeOf(const Ref &root);

/// An array's lengths, the outermost first.
Refs extentsOf(const Type &type);
/// A block's statements; or the one statement, or none.
Refs statementsOf(const Ref &code);
/// Without implicit conversions and loads.
Ref bare(const Ref &expression);
/// The variable that the expression names or loads, or null.
Var variableOf(const Ref &expression);
/// Whether a reference is bound to a copy of the operand, since that is a value.
bool bindsCopy(const Node &parent, size_t position);
/// The variable that holds the place itself, as `s` in `s.x[i]`; null if it lies behind a pointer.
Var holderOf(const Ref &place);
bool uses(const Ref &code, const Var &variable);
/// Those that it uses without declaring them, in the order of their first use.
std::vector<Var> freeVariablesOf(const Ref &code);
/// Whether it stores to the variable or a part of it, or hands out its address.
bool mayChange(const Ref &code, const Var &variable);
/// `x = ...;`, `x += ...;` or `++x;`
bool isUpdateOf(const Ref &statement, const Var &variable);
/// Whether it may come to change the variable by another name: a pointer, a reference, a lambda.
bool isAddressTaken(const Ref &code, const Var &variable);

/// Those of all that it may run.
unsigned effectsOf(const Ref &code);
/// The node in the code itself that has one of the effects, or calls what has.
Ref findEffect(const Ref &code, unsigned effects);
/// It changes nothing, and may be left out or repeated. It may read memory.
bool isPure(const Ref &expression);
/// Pure, and reads only private variables.
bool isArithmetic(const Ref &expression);
/// A `break`, `continue` or `return` that leaves the code, or null.
Ref jumpOutOf(const Ref &code);
Ref returnIn(const Ref &code);
/// Whether every path through it ends in a `return`.
bool alwaysReturns(const Ref &code);

std::optional<int64_t> constantOf(const Ref &expression);
/// Whether it is that number, of any arithmetic type, and written as one.
bool isLiteral(const Ref &expression, int64_t number);
/// `0`, `{}`, `{0, 0}` and the like.
bool isAllZero(const Ref &initialiser);
/// What an operator gives for two numbers of the type, unless that is undefined.
std::optional<int64_t> compute(std::string_view operation, int64_t left, int64_t right,
                               const Type &type);
bool isComparison(std::string_view operation);
/// The operands of a chain of `&&`; or, unless it `holds`, those of a chain of `||`, negated.
Refs conjunctsOf(const Ref &condition, bool holds = true);

/// The node's place in the source, or that of the first part that has one.
Location whereIs(const Ref &node);
/// "`a[i]`", as the user wrote it.
std::string quote(const Ref &node);
template <class... Parts> [[noreturn]] void refuse(const Ref &obstacle, const Parts &...reason) {
  throw Refusal(whereIs(obstacle), reason...);
}

} // namespace cuperf::ir
