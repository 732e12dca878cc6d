#include "Transform/Arguments.h"

#include "Core/MathFunctions.h"
#include "IR/Build.h"
#include "IR/Query.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

bool isOperation(const Ref &node, std::initializer_list<std::string_view> names) {
  return (node->is(Kind::Binary) && isOneOf(node->name, names)) ||
         (node->is(Kind::Store) && node->operand(1) && isOneOf(node->name.substr(0, 1), names));
}

bool readsMemory(const Ref &node) {
  const Var holder = node->is(Kind::Load) ? holderOf(node->operand(0)) : nullptr;
  return node->is(Kind::Load) && (!holder || !holder->isPrivate());
}

class ArgumentFinder {
public:
  explicit ArgumentFinder(const Kernel &kernel) : kernel_(kernel) {
    findReachable(kernel.body, [&](const Ref &node) {
      if (node->is(Kind::Let) && node->operand(0))
        values_[node->variable].push_back(node->operand(0));
      if (const Var holder = node->is(Kind::Store) ? holderOf(node->operand(0)) : nullptr)
        values_[holder].push_back(node->operand(1));
      for (size_t position = 0; node->callee && position < node->operands.size(); ++position)
        values_[node->callee->parameters[position]].push_back(node->operands[position]);
      return false;
    });
  }

  std::map<std::string, ScalarArgument> run() {
    findReachable(kernel_.body, [&](const Ref &node) {
      if (isOperation(node, {"/", "%"}))
        markOperand(node->operand(1));
      if (node->is(Kind::Intrinsic) && slowMathFunction(node->identity) == "pow")
        for (const Ref &operand : node->operands)
          markOperand(operand);
      // The compiler can then work out what every thread would.
      if ((node->is(Kind::Binary, "/") ||
           (node->is(Kind::Intrinsic) && !slowMathFunction(node->identity).empty())) &&
          node->type->isFloat())
        markOperand(node);
      if (node->is(Kind::Switch) ||
          ((node->is(Kind::If) || node->is(Kind::Select)) && isFixed(node->operand(0))))
        mark(node->operand(0), false);
      if (node->is(Kind::Loop))
        markLoop(node);
      return false;
    });
    return found_;
  }

private:
  void markLoop(const Ref &loop) {
    for (const size_t part : {kLoopStart, kLoopCondition, kLoopStep})
      mark(loop->operand(part), false);
    findReachable(loop->operand(kLoopBody), [&](const Ref &node) {
      if (node->is(Kind::Element) && node->operand(1))
        mark(node->operand(1), false);
      if (isOperation(node, {"+", "-"}) && node->type->isPointer())
        mark(node->operand(1), false);
      return false;
    });
  }

  /// A float helps only where it makes the whole operand a constant.
  void markOperand(const Ref &operand) {
    if (!operand->type->isFloat() || isFixed(operand))
      mark(operand, operand->type->isFloat());
  }

  bool isFixed(const Ref &value, int depth = 0) const {
    constexpr int kDeepest = 8;
    return depth < kDeepest &&
           !findNode(
               value,
               [&](const Ref &node) {
                 const auto own =
                     node->is(Kind::Variable) ? values_.find(node->variable) : values_.end();
                 return readsMemory(node) || node->kind >= Kind::Call ||
                        (node->is(Kind::Coordinate) && builtinOf(*node) <= Builtin::BlockIdx) ||
                        (own != values_.end() &&
                         (own->second.size() > 1 || !isFixed(own->second.front(), depth + 1)));
               });
  }

  void mark(const Ref &value, bool takesFloats) {
    walk(value, [&](const Ref &node) {
      if (const auto named = argumentAt(node); named && (takesFloats || !node->type->isFloat()))
        found_.insert(*named);
      if (node->is(Kind::Variable) && marked_.emplace(node->variable, takesFloats).second)
        if (const auto own = values_.find(node->variable); own != values_.end())
          for (const Ref &each : own->second)
            mark(each, takesFloats);
      return !readsMemory(node);
    });
  }

  std::optional<std::pair<std::string, ScalarArgument>> argumentAt(const Ref &node) const {
    if (node->is(Kind::Coordinate) && builtinOf(*node) >= Builtin::BlockDim)
      return {{concat(nameOf(builtinOf(*node)), ".", "xyz"[axisOf(*node)]), {node}}};
    if (!node->isPlace() || !node->type->isArithmetic() || node->type->isVolatile ||
        node->type->spelling.empty())
      return std::nullopt;
    std::string path;
    int64_t offset = 0;
    Ref whole = node;
    for (; !whole->is(Kind::Variable); whole = whole->operand(0))
      if (whole->is(Kind::Member) && !whole->isHidden && !whole->isBitField) {
        path.insert(0, whole->name.empty() ? "" : "." + whole->name);
        offset += whole->value;
      } else if (const auto index = whole->is(Kind::Element) && whole->operand(0)->type->isArray()
                                        ? constantOf(whole->operand(1))
                                        : std::nullopt) {
        path.insert(0, concat("[", *index, "]"));
        offset += *index * whole->type->bytes;
      } else {
        return std::nullopt;
      }
    const auto parameter = std::ranges::find(kernel_.parameters, whole->variable);
    // A whole parameter gets a variable in its place, but a member is only read from one.
    if (parameter == kernel_.parameters.end() ||
        (whole != node &&
         (mayChange(kernel_.body, *parameter) || isAddressTaken(kernel_.body, *parameter))))
      return std::nullopt;
    return {{(*parameter)->name + path,
             {node, static_cast<size_t>(parameter - kernel_.parameters.begin()), offset}}};
  }

  const Kernel &kernel_;
  /// All that a variable may be given, in the kernel and its helpers.
  std::map<Var, Refs> values_;
  std::set<std::pair<Var, bool>> marked_;
  std::map<std::string, ScalarArgument> found_;
};

} // namespace

std::map<std::string, ScalarArgument> argumentsWorthKnowing(const Kernel &kernel) {
  return ArgumentFinder(kernel).run();
}

} // namespace cuperf::ir
