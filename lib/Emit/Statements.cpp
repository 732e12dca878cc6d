#include "Emit/Printer.h"
#include "IR/Query.h"

#include <algorithm>
#include <ranges>

namespace cuperf::emit {

using namespace ir;

std::string Printer::statement(const Ref &code) {
  if (auto text = spliced(code))
    return *text;
  switch (code->kind) {
  case Kind::Block:
    return concat("{\n", contents(code), "}");
  case Kind::Evaluate:
    return operand(code, 0) + ";";
  case Kind::Let:
    return let(code) + ";";
  case Kind::If:
    return choice(code);
  case Kind::Loop:
    return loop(code);
  case Kind::Switch:
    return concat("switch (", operand(code, 0), ") ", braced(code->operand(1)));
  case Kind::Case:
    return code->operand(0) ? concat("case ", operand(code, 0), ":") : "default:";
  case Kind::Break:
    return "break;";
  case Kind::Continue:
    return "continue;";
  case Kind::Return:
    return code->operand(0) ? concat("return ", operand(code, 0), ";") : "return;";
  default:
    if (!code->variable)
      refuse(code, quote(code), " cannot be copied into a generated kernel");
    // A packet: a struct of one array, aligned to its size.
    return concat("struct alignas(sizeof(", declarator(code->variable->type, "", code), ")) ",
                  code->name, " { ", declaration(code->variable), "; };");
  }
}

std::string Printer::contents(const Ref &block) {
  const Refs statements = statementsOf(block);
  std::string text = !statements.empty() && statements.back()->is(Kind::Case) ? ";\n" : "";
  Refs kept;
  for (const Ref &code : statements | std::views::reverse) {
    // A type or a constant that has lost its uses would draw a warning.
    const bool isConstant = code->is(Kind::Let) && code->variable->value;
    const std::string name = isConstant                    ? names_(code->variable)
                             : code->is(Kind::Declaration) ? code->name
                                                           : "";
    if (!name.empty() && !block->isAsWritten && findWord(text, name) == std::string::npos &&
        std::ranges::none_of(
            kept, [&](const Ref &later) { return isConstant && uses(later, code->variable); }))
      continue;
    kept.push_back(code);
    text = concat(code->comment, statement(code), "\n", text);
  }
  return text.substr(std::min(text.find_first_not_of('\n'), text.size()));
}

std::string Printer::braced(const Ref &code) {
  if (const auto text = code->is(Kind::Block) ? spliced(code) : std::nullopt)
    return text->starts_with('{') ? *text : concat("{\n", *text, "\n}");
  return concat("{\n", contents(code), "}");
}

std::string Printer::body(const Ref &code) {
  const Refs statements = statementsOf(code);
  const Ref only = statements.size() == 1 ? statements.front() : nullptr;
  // A macro may stand for more than it seems to.
  const bool isSimple = only && only->comment.empty() &&
                        (only->is(Kind::Evaluate) || only->kind >= Kind::Break ||
                         (only->is(Kind::Loop) && !only->source && !contains(only, Kind::If) &&
                          !contains(only->operand(kLoopBody), Kind::Let))) &&
                        !(only->source && only->source->isMacro);
  return isSimple ? "\n" + statement(only) : " " + braced(code);
}

std::string Printer::let(const Ref &node) {
  const Variable &variable = *node->variable;
  const Ref &value = node->operand(0);
  std::string text =
      concat(variable.isMaybeUnused ? "[[maybe_unused]] " : "",
             variable.storage == Storage::DynamicShared ? "extern " : "",
             variable.isShared() ? "__shared__ " : "", variable.isStatic ? "static " : "",
             variable.isConstexpr ? "constexpr " : "",
             variable.alignment ? concat("__align__(", variable.alignment, ") ") : "");
  if (node->isImplicit && value)
    text += concat(variable.type->isConst && !variable.isConstexpr ? "const " : "", "auto ",
                   variable.isReference ? "&" : "", names_(node->variable));
  else
    text += declaration(node->variable);
  if (value && value->syntax == Syntax::Construction && value->isImplicit)
    return value->operands.empty() ? text : concat(text, "(", list(value, 0), ")");
  return value ? concat(text, " = ", operand(node, 0)) : text;
}

std::string Printer::choice(const Ref &node) {
  const std::string head =
      concat("if ", node->name.empty() ? "" : "constexpr ", "(", operand(node, kCondition), ")");
  const Refs otherwise = statementsOf(node->operand(kElse));
  if (otherwise.empty())
    return head + body(node->operand(kThen));
  const bool chains = otherwise.size() == 1 && otherwise.front()->is(Kind::If) &&
                      otherwise.front()->comment.empty();
  return concat(head, " ", braced(node->operand(kThen)), " else ",
                chains ? statement(otherwise.front()) : braced(node->operand(kElse)));
}

std::string Printer::loop(const Ref &node) {
  const std::string pragma =
      node->unroll ? concat("#pragma unroll", node->unroll->empty() ? "" : " ", *node->unroll, "\n")
                   : "";
  const auto part = [&](size_t position) {
    return node->operand(position) ? operand(node, position) : "";
  };
  const Ref &inner = node->operand(kLoopBody);
  if (node->name == "do")
    return concat(pragma, "do ", braced(inner), " while (", part(kLoopCondition), ");");
  const Refs start = statementsOf(node->operand(kLoopStart));
  if (start.empty() && !node->operand(kLoopStep) && node->operand(kLoopCondition))
    return concat(pragma, "while (", part(kLoopCondition), ")", body(inner));
  // Several declarations share a loop's head only if they share a plain type.
  const bool shareType = std::ranges::all_of(start, [&](const Ref &each) {
    return each->is(Kind::Let) && each->operand(0) && each->variable->type->isInteger() &&
           !each->variable->type->isConst && !each->isImplicit &&
           each->variable->type->spelling == start.front()->variable->type->spelling;
  });
  std::string head = start.size() == 1 ? statement(start.front()) : ";";
  if (start.size() > 1 && shareType) {
    head = let(start.front());
    for (const Ref &each : start | std::views::drop(1))
      head += concat(", ", names_(each->variable), " = ", operand(each, 0));
    head += ";";
  }
  std::string text = concat(pragma, "for (", head, " ", part(kLoopCondition), "; ", part(kLoopStep),
                            ")", body(inner));
  if (start.size() < 2 || shareType)
    return text;
  std::string ahead;
  for (const Ref &each : start)
    ahead += statement(each) + "\n";
  return concat("{\n", ahead, text, "\n}");
}

} // namespace cuperf::emit
