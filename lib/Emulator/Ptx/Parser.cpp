#include "Core/Text.h"
#include "Emulator/Ptx/Lexer.h"
#include "Emulator/Ptx/Syntax.h"

#include <bit>
#include <charconv>

namespace cuperf::emulator {
namespace {

Operand parseNumber(Lexer &lexer) {
  std::string_view digits = lexer.peek();
  Operand number;
  int base = digits.size() > 1 && digits[0] == '0' ? 8 : 10;
  const char prefix = base == 8 ? static_cast<char>(digits[1] | 0x20) : '\0';
  if (prefix == 'x' || prefix == 'f' || prefix == 'd' || prefix == 'b') {
    base = prefix == 'b' ? 2 : 16;
    number.kind = prefix == 'f'   ? Operand::Float32
                  : prefix == 'd' ? Operand::Float64
                                  : Operand::Integer;
    digits.remove_prefix(2);
  } else if (digits.find_first_of(".eE") != std::string_view::npos) {
    std::string text(lexer.take());
    if (text.ends_with('e') || text.ends_with('E')) {
      text += lexer.take();
      text += lexer.take();
    }
    const auto real = parseReal(text);
    if (!real)
      lexer.reject();
    return {.kind = Operand::Float64, .value = std::bit_cast<uint64_t>(*real)};
  }
  if (digits.ends_with('U'))
    digits.remove_suffix(1);
  const char *end = digits.data() + digits.size();
  const auto parsed = std::from_chars(std::to_address(digits.begin()), end, number.value, base);
  if (parsed.ec != std::errc() || parsed.ptr != end)
    lexer.reject();
  lexer.take();
  return number;
}

uint64_t parseCount(Lexer &lexer) { return parseNumber(lexer).value; }

Operand parseOperand(Lexer &lexer);

std::vector<Operand> parseOperands(Lexer &lexer, std::string_view close) {
  std::vector<Operand> operands;
  if (lexer.accept(close))
    return operands;
  do
    operands.push_back(parseOperand(lexer));
  while (lexer.accept(","));
  lexer.expect(close);
  return operands;
}

Operand parseTerm(Lexer &lexer) {
  if (lexer.accept("["))
    return {.kind = Operand::Address, .items = parseOperands(lexer, "]")};
  if (lexer.accept("{"))
    return {.kind = Operand::List, .items = parseOperands(lexer, "}")};
  if (lexer.accept("("))
    return {.kind = Operand::List, .items = parseOperands(lexer, ")")};
  if (lexer.accept("!")) {
    Operand term = parseTerm(lexer);
    term.isNegated = true;
    return term;
  }
  if (lexer.accept("~"))
    return {.value = ~parseCount(lexer)};
  if (lexer.accept("-")) {
    Operand number = parseNumber(lexer);
    if (number.kind == Operand::Integer)
      number.value = -number.value;
    else
      number.value ^= uint64_t{1} << (number.kind == Operand::Float32 ? 31 : 63);
    return number;
  }
  if (lexer.atEnd())
    lexer.reject();
  Operand term = lexer.atNumber() ? parseNumber(lexer) : Operand{Operand::Name, lexer.take()};
  if ((term.kind == Operand::Integer || term.name == "generic") && lexer.accept("(")) {
    const uint64_t byteMask = term.value;
    term = parseOperand(lexer);
    term.byteMask = byteMask;
    lexer.expect(")");
  }
  return term;
}

Operand parseProduct(Lexer &lexer) {
  Operand operand = parseTerm(lexer);
  while (operand.kind == Operand::Integer && lexer.accept("*"))
    operand.value *= parseCount(lexer);
  return operand;
}

Operand parseOperand(Lexer &lexer) {
  Operand operand = parseProduct(lexer);
  while (lexer.accept("+") || lexer.peek() == "-") {
    const Operand offset = parseProduct(lexer);
    if (offset.kind != Operand::Integer)
      lexer.reject();
    operand.value += offset.value;
  }
  if (lexer.accept("|"))
    return {.kind = Operand::List, .items = {operand, parseTerm(lexer)}};
  return operand;
}

void flatten(Operand operand, std::vector<Operand> &values) {
  if (operand.kind != Operand::List) {
    values.push_back(std::move(operand));
    return;
  }
  for (Operand &item : operand.items)
    flatten(std::move(item), values);
}

bool atDeclaration(const Lexer &lexer) {
  return lexer.peek().starts_with('.') && parseSpace(lexer.peek().substr(1));
}

/// Everything before the name.
Variable parseQualifiers(Lexer &lexer) {
  Variable variable{.space = *parseSpace(lexer.take().substr(1)), .alignment = 0};
  bool isPointer = false;
  while (lexer.peek().starts_with('.')) {
    const std::string_view word = lexer.take().substr(1);
    if (word == "align") {
      const uint64_t alignment = parseCount(lexer);
      variable.alignment = isPointer ? variable.alignment : alignment;
    } else if (word == "attribute") {
      lexer.expect("(");
      variable.isManaged = lexer.peek() == ".managed";
      lexer.skipPast(")");
    } else if (word == "v2" || word == "v4") {
      variable.vectorWidth = word[1] - '0';
    } else if (const auto type = parseType(word)) {
      variable.type = *type;
    } else if (word == "ptr") {
      isPointer = true;
    } else if (!isPointer) {
      lexer.reject();
    }
  }
  variable.bytes = variable.type.bytes * variable.vectorWidth;
  variable.alignment = std::max(variable.alignment, variable.bytes);
  return variable;
}

Variable parseDeclarator(Lexer &lexer, Variable variable) {
  variable.name = lexer.take();
  variable.isRange = lexer.accept("<");
  if (variable.isRange)
    lexer.skipPast(">");
  while (lexer.accept("[")) {
    variable.bytes *= lexer.atNumber() ? parseCount(lexer) : 0;
    lexer.expect("]");
  }
  if (lexer.accept("="))
    flatten(parseOperand(lexer), variable.initialiser);
  variable.bytes = std::max(variable.bytes, variable.initialiser.size() * variable.type.bytes);
  return variable;
}

std::vector<Variable> parseDeclaration(Lexer &lexer) {
  const Variable qualifiers = parseQualifiers(lexer);
  std::vector<Variable> variables;
  do
    variables.push_back(parseDeclarator(lexer, qualifiers));
  while (lexer.accept(","));
  lexer.expect(";");
  return variables;
}

std::vector<Variable> parseParameters(Lexer &lexer) {
  std::vector<Variable> parameters;
  if (!lexer.accept("("))
    return parameters;
  while (atDeclaration(lexer)) {
    parameters.push_back(parseDeclarator(lexer, parseQualifiers(lexer)));
    lexer.accept(",");
  }
  lexer.expect(")");
  return parameters;
}

Function parseFunction(Lexer &lexer) {
  Function function{.isKernel = lexer.take() == ".entry"};
  function.results = parseParameters(lexer);
  function.name = lexer.take();
  function.parameters = parseParameters(lexer);
  while (lexer.peek().starts_with('.')) {
    if (lexer.accept(".pragma")) {
      lexer.skipPast(";");
      continue;
    }
    std::vector<uint64_t> &values = function.directives[lexer.take().substr(1)];
    for (; lexer.atNumber(); lexer.accept(","))
      values.push_back(parseCount(lexer));
  }
  if (!lexer.accept(";"))
    function.body = lexer.takeBraces();
  return function;
}

std::string unquote(std::string_view quoted) {
  std::string text;
  for (size_t at = 1; at + 1 < quoted.size(); ++at) {
    unsigned octal = 0;
    const char *digits = quoted.data() + at + 1;
    if (quoted[at] != '\\') {
      text += quoted[at];
    } else if (at + 4 < quoted.size() &&
               std::from_chars(digits, digits + 3, octal, 8).ptr == digits + 3) {
      text += static_cast<char>(octal);
      at += 3;
    } else {
      text += quoted[++at];
    }
  }
  return text;
}

/// Follows `.loc` directives, and their chains of inlining.
class LineTracker {
public:
  explicit LineTracker(const Unit &unit) : unit(unit) {}

  void parse(Lexer &lexer) {
    const SourceLine written = parsePlace(lexer);
    current = written;
    function = {};
    while (lexer.accept(",")) {
      if (!lexer.accept("inlined_at")) {
        lexer.expect("function_name");
        function = parseOperand(lexer).name;
        continue;
      }
      const SourceLine caller = parsePlace(lexer);
      if (isToolkitHeader(written.file))
        current = shown.try_emplace(caller, caller).first->second;
    }
    shown[written] = current;
  }

  SourceLine current;
  std::string_view function;

private:
  SourceLine parsePlace(Lexer &lexer) const {
    const auto file = unit.files.find(parseCount(lexer));
    const int line = static_cast<int>(parseCount(lexer));
    const int column = static_cast<int>(parseCount(lexer));
    return {file == unit.files.end() ? std::string_view() : file->second, line, column};
  }

  const Unit &unit;
  std::map<SourceLine, SourceLine> shown;
};

} // namespace

// nvcc names its own headers through its folder of programs, or under targets/, but for CCCL's.
bool isToolkitHeader(std::string_view file) {
  const auto holds = [file](std::string_view part) {
    return file.find(part) != std::string_view::npos;
  };
  return file.starts_with("/usr/include/") || holds("/include/cccl/") || holds("/include/cub/") ||
         holds("/include/thrust/") ||
         (holds("/include/") &&
          (holds("/bin/../") || holds("/bin/..//") || holds("-linux/include/")));
}

Unit::Unit(std::string ptx) : text(std::move(ptx)) {
  Lexer lexer(text);
  std::string_view linkage;
  while (!lexer.atEnd()) {
    if (isOneOf(lexer.peek(), {".visible", ".weak", ".extern", ".common"})) {
      linkage = lexer.take();
      continue;
    }
    const bool isVisible = !linkage.empty() && linkage != ".extern";
    if (isOneOf(lexer.peek(), {".entry", ".func"})) {
      Function function = parseFunction(lexer);
      function.isVisible = isVisible;
      if (!function.body.empty())
        functions[function.name] = function;
    } else if (atDeclaration(lexer)) {
      for (Variable &variable : parseDeclaration(lexer)) {
        variable.isVisible = isVisible;
        variable.isExternal = linkage == ".extern";
        variables.push_back(std::move(variable));
      }
    } else if (lexer.accept(".file")) {
      const uint64_t index = parseCount(lexer);
      files[index] = unquote(lexer.take());
      while (lexer.accept(","))
        lexer.take();
    } else if (lexer.accept(".version") || lexer.accept(".target") ||
               lexer.accept(".address_size")) {
      do
        isDebugBuild = lexer.take() == "debug" || isDebugBuild;
      while (lexer.accept(","));
    } else if (lexer.accept(".section")) {
      lexer.take();
      lexer.takeBraces();
    } else if (lexer.accept(".alias")) {
      const std::vector<Operand> names = parseOperands(lexer, ";");
      if (names.size() == 2 && functions.contains(names[1].name))
        functions[names[0].name] = functions[names[1].name];
    } else if (lexer.accept(".pragma")) {
      lexer.skipPast(";");
    } else {
      lexer.reject();
    }
    linkage = {};
  }
}

std::vector<Statement> Unit::parseBody(const Function &function) const {
  Lexer lexer(function.body);
  LineTracker lines(*this);
  std::vector<Statement> body;
  while (!lexer.atEnd()) {
    if (lexer.accept(".loc")) {
      lines.parse(lexer);
    } else if (lexer.accept(".pragma") || lexer.accept(".callprototype") ||
               lexer.accept(".calltargets")) {
      lexer.skipPast(";");
    } else if (lexer.accept(".branchtargets") && !body.empty()) {
      body.back().kind = Statement::BranchTargets;
      body.back().operands = parseOperands(lexer, ";");
    } else if (lexer.accept("{")) {
      body.push_back({.kind = Statement::OpenScope});
    } else if (lexer.accept("}")) {
      body.push_back({.kind = Statement::CloseScope});
    } else if (atDeclaration(lexer)) {
      for (Variable &variable : parseDeclaration(lexer))
        body.push_back({.kind = Statement::Declaration, .variable = std::move(variable)});
    } else if (!lexer.accept(";")) {
      Statement statement{.source = lines.current, .inlinedFrom = lines.function};
      if (lexer.accept("@"))
        statement.guard = parseTerm(lexer);
      statement.name = lexer.take();
      // Modifiers may stand apart from the opcode.
      while (lexer.peek().starts_with('.')) {
        const std::string_view more = lexer.take();
        statement.name = {statement.name.begin(), more.end()};
      }
      if (lexer.accept(":"))
        statement.kind = Statement::Label;
      else
        statement.operands = parseOperands(lexer, ";");
      body.push_back(std::move(statement));
    }
  }
  return body;
}

} // namespace cuperf::emulator
