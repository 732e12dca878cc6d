#include "IR/Dump.h"

#include "Core/ScopedValue.h"
#include "IR/Build.h"
#include "IR/Query.h"

#include <algorithm>
#include <map>

namespace cuperf::ir {
namespace {

constexpr const char *kStorageNames[] = {"local",  "parameter", "shared", "dynamic shared",
                                         "global", "constant",  "launch", "template"};

class Dumper {
public:
  enum Naming { ByName, ByDeclaration, ByAddress };
  explicit Dumper(Naming naming, std::map<Var, int64_t> constants = {})
      : naming_(naming), values_(std::move(constants)) {}

  std::string statement(const Ref &code, const std::string &margin) {
    if (!code->isStatement())
      return expression(code);
    const std::string inner = margin + "  ";
    const auto nested = [&](const Ref &part) {
      return part ? statement(part, inner) : std::string();
    };
    const Node &node = *code;
    switch (node.kind) {
    case Kind::Block: {
      // A scope may declare a variable once more.
      const ScopedValue ownNumbers(numbers_, numbers_);
      const ScopedValue ownValues(values_, values_);
      return sequence(code, margin);
    }
    case Kind::Let:
      return margin + let(node, margin) + "\n";
    case Kind::Declaration:
      return naming_ == ByName ? concat(margin, "declaration ", node.name, "\n") : "";
    case Kind::If:
      return choice(code, margin);
    case Kind::Loop: {
      const ScopedValue ownNumbers(numbers_, numbers_);
      std::string text = sequence(node.operand(kLoopStart), margin);
      text += concat(margin, node.name == "do" ? "do while " : "while ",
                     expression(node.operand(kLoopCondition)));
      text += concat(" step ", expression(node.operand(kLoopStep)), " {\n");
      return concat(text, nested(node.operand(kLoopBody)), margin, "}\n");
    }
    case Kind::Switch: {
      const std::string value = expression(node.operand(0));
      return concat(margin, "switch ", value, " {\n", nested(node.operand(1)), margin, "}\n");
    }
    default:
      return concat(margin,
                    node.is(Kind::Case)       ? "case "
                    : node.is(Kind::Break)    ? "break"
                    : node.is(Kind::Continue) ? "continue"
                    : node.is(Kind::Return)   ? "return "
                                              : "",
                    expression(node.operand(0)), "\n");
    }
  }

  std::string declaration(const Var &variable) {
    if (naming_ != ByName)
      numbers_[variable] = declared_++;
    return concat(nameOf(variable), ": ", variable->isReference ? "&" : "", typeOf(variable->type));
  }

  std::vector<std::pair<std::string, const Function *>> callees;

private:
  std::string sequence(const Ref &code, const std::string &margin) {
    std::string text;
    for (const Ref &part : statementsOf(code))
      text += statement(part, margin);
    return text;
  }

  std::string choice(const Ref &code, const std::string &margin) {
    const Ref &otherwise = code->operand(kElse);
    // An instantiation does not have the arm that `if constexpr` discards.
    if (const auto known =
            naming_ == ByDeclaration ? fold(code->operand(kCondition)) : std::nullopt)
      return *known || otherwise ? statement(code->operand(*known ? kThen : kElse), margin) : "";
    std::string text = concat(margin, "if ", expression(code->operand(kCondition)), " {\n");
    text += statement(code->operand(kThen), margin + "  ");
    if (const std::string other = otherwise ? statement(otherwise, margin + "  ") : "";
        !other.empty())
      text += concat(margin, "} else {\n", other);
    return concat(text, margin, "}\n");
  }

  std::string let(const Node &node, const std::string &margin) {
    const Variable &variable = *node.variable;
    margin_ = margin;
    const std::string value = node.operand(0) ? " = " + operand(node, 0) : "";
    if (const auto known = fold(node.operand(0));
        known && variable.type->isConst && !variable.isReference)
      values_[node.variable] = *known;
    else
      values_.erase(node.variable);
    const std::string kind = variable.storage == Storage::Local
                                 ? "let"
                                 : kStorageNames[static_cast<int>(variable.storage)];
    const std::string text =
        concat(kind, " ", declaration(node.variable), variable.isStatic ? " static" : "",
               variable.alignment ? concat(" align ", variable.alignment) : "", value);
    // The emitter leaves out the constants that no text names.
    if (naming_ == ByDeclaration && values_.contains(node.variable)) {
      --declared_;
      return kDropped;
    }
    return text;
  }

  /// Through the constants declared so far.
  std::optional<int64_t> fold(const Ref &code) const {
    if (!code || !code->type->isInteger())
      return std::nullopt;
    if (code->is(Kind::Variable)) {
      const auto found = values_.find(code->variable);
      return found == values_.end() ? std::nullopt : std::optional(found->second);
    }
    if (code->operands.empty() || code->kind > Kind::Load)
      return constantOf(code);
    Refs operands;
    for (const Ref &operand : code->operands)
      if (const auto value = fold(operand))
        operands.push_back(constant(*value, operand->type));
      else
        return std::nullopt;
    return constantOf(withOperands(code, operands));
  }

  std::string typeOf(const Type &type) const {
    if (type->isArray())
      return concat("[", type->extent ? concat(fold(type->extent).value_or(-1)) : "", "]",
                    typeOf(type->element));
    return concat(type->isVolatile ? "volatile " : "",
                  type->isPointer() ? "*" + typeOf(type->element) : type->name);
  }

  std::string nameOf(const Var &variable) const {
    if (const auto found = numbers_.find(variable); found != numbers_.end())
      return concat("%", found->second);
    return naming_ == ByAddress         ? concat(reinterpret_cast<uintptr_t>(variable.get()))
           : variable->identity.empty() ? variable->name
                                        : variable->identity;
  }

  std::string operand(const Node &node, size_t position) {
    // A load is not written, so only this tells whether a reference is bound to a copy.
    const Ref &part = node.operand(position);
    Ref whole = part;
    while (whole->is(Kind::Member) ||
           (whole->is(Kind::Element) && whole->operand(0)->type->isArray()))
      whole = whole->operand(0);
    const bool isCopy = bindsCopy(node, position) || (whole != part && whole->is(Kind::Load));
    const bool isBound = node.is(Kind::Invoke) && position > 0 && part->isPlace();
    return concat(isCopy ? "copy " : isBound ? "place " : "", expression(part));
  }

  std::string list(const Node &node) {
    Strings texts;
    for (size_t position = 0; position < node.operands.size(); ++position)
      texts.push_back(operand(node, position));
    return concat("(", join(texts, ", "), ")");
  }

  std::string call(const Node &node) {
    if (node.callee && std::ranges::none_of(callees, [&](const auto &known) {
          return known.second == node.callee.get();
        }))
      callees.emplace_back(node.identity, node.callee.get());
    const char *kind = node.is(Kind::Call)         ? "call "
                       : node.is(Kind::Invoke)     ? "invoke "
                       : node.is(Kind::Atomic)     ? "atomic "
                       : node.is(Kind::Barrier)    ? "barrier "
                       : node.is(Kind::Collective) ? "collective "
                       : node.is(Kind::Opaque)     ? "opaque "
                                                   : "";
    return concat(kind, naming_ == ByName && !node.name.empty() ? node.name : node.identity,
                  list(node), ":", typeOf(node.type));
  }

  std::string closure(const Node &node) {
    const ScopedValue ownNumbers(numbers_, numbers_);
    Strings parameters;
    for (const Var &parameter : node.parameters)
      parameters.push_back(declaration(parameter));
    const std::string margin = margin_;
    return concat("lambda(", join(parameters, ", "), ") {\n",
                  statement(node.operand(0), margin + "  "), margin, "}");
  }

  std::string expression(const Ref &code) {
    if (!code)
      return "";
    const Node &node = *code;
    if (const auto value =
            naming_ == ByName && !node.is(Kind::Constant) ? std::nullopt : fold(code))
      return concat(*value, isSame(node.type, intType()) ? "" : ":" + typeOf(node.type));
    switch (node.kind) {
    case Kind::Literal:
      return node.identity;
    case Kind::Coordinate:
      return concat(ir::nameOf(builtinOf(node)), ".", "xyz"[axisOf(node)]);
    case Kind::Variable:
      return nameOf(node.variable);
    case Kind::Load:
      return expression(node.operand(0));
    case Kind::Convert:
      return conversion(node);
    case Kind::Binary:
    case Kind::Store: {
      const std::string left = expression(node.operand(0));
      return concat("(", left, " ", node.name, " ", expression(node.operand(1)), ")");
    }
    case Kind::Element: {
      const std::string base = expression(node.operand(0));
      return concat(base, "[", node.operand(1) ? expression(node.operand(1)) : "0", "]");
    }
    case Kind::Member:
      return concat(expression(node.operand(0)), ".", node.name);
    case Kind::Unary:
      return node.name + list(node);
    case Kind::Select:
      return "select" + list(node);
    case Kind::AddressOf:
      return "&" + list(node);
    case Kind::Aggregate:
      return typeOf(node.type) + list(node);
    case Kind::Lambda:
      return closure(node);
    default:
      return node.isStatement() ? statement(code, "") : call(node);
    }
  }

  /// Steps between integers that `convert` would merge count as one.
  std::string conversion(const Node &node) {
    const Ref &inner = node.operand(0);
    if (inner->type->isArray() || isSame(inner->type, node.type))
      return expression(inner);
    if (const Ref merged = inner->is(Kind::Convert) ? convert(inner, node.type) : nullptr;
        merged && (!merged->is(Kind::Convert) || merged->operand(0) != inner))
      return expression(merged);
    return typeOf(node.type) + list(node);
  }

public:
  static constexpr const char *kDropped = "constant";

private:
  const Naming naming_;
  std::map<Var, int> numbers_;
  std::map<Var, int64_t> values_;
  int declared_ = 0;
  std::string margin_;
};

} // namespace

std::string dump(const Kernel &kernel) {
  Dumper dumper(Dumper::ByName);
  const auto function = [&](const std::string &heading, const std::vector<Var> &parameters,
                            const Ref &body) {
    Strings declarations;
    for (const Var &parameter : parameters)
      declarations.push_back(dumper.declaration(parameter));
    return concat(heading, "(", join(declarations, ", "), ") {\n", dumper.statement(body, "  "),
                  "}\n");
  };
  std::string text = function("kernel " + kernel.name, kernel.parameters, kernel.body);
  for (size_t next = 0; next < dumper.callees.size(); ++next) {
    const auto [name, callee] = dumper.callees[next];
    text += function("function " + name, callee->parameters, callee->body);
  }
  return text;
}

std::string dump(const Ref &code) { return Dumper(Dumper::ByName).statement(code, ""); }

std::string canonicalFormOf(const Ref &code, const std::vector<Var> &parameters,
                            const std::map<Var, int64_t> &constants) {
  Dumper dumper(Dumper::ByDeclaration, constants);
  std::string kept;
  for (const Var &parameter : parameters)
    kept += dumper.declaration(parameter) + "\n";
  const std::string text = dumper.statement(code, "");
  for (const std::string_view line : splitLines(text))
    if (trim(line) != Dumper::kDropped)
      kept += concat(trim(line), "\n");
  return kept;
}

bool isSameCode(const Ref &a, const Ref &b) {
  return a == b ||
         (a && b &&
          Dumper(Dumper::ByAddress).statement(a, "") == Dumper(Dumper::ByAddress).statement(b, ""));
}

} // namespace cuperf::ir
