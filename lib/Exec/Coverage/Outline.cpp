#include "Exec/Coverage/Outline.h"

#include "Exec/Coverage/Revision.h"

#include <algorithm>

namespace cuperf {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kBlanks = " \t\r\n\\";

bool isControl(std::string_view word) {
  return isOneOf(word, {"if", "for", "while", "switch", "do"});
}

int nestingOf(char c) {
  return (c == '(' || c == '[' || c == '{') - (c == ')' || c == ']' || c == '}');
}

bool isScope(std::string_view code, size_t at) {
  return code[at] == ':' && (code.substr(at).starts_with("::") || (at > 0 && code[at - 1] == ':'));
}

bool assigns(std::string_view code, size_t at) {
  const std::string_view before = code.substr(0, at);
  return code[at] == '=' && !code.substr(at).starts_with("==") &&
         (before.ends_with("<<") || before.ends_with(">>") ||
          before.find_last_of("=!<>") + 1 != before.size());
}

} // namespace

size_t Outline::skipBlanks(size_t at) const {
  at = std::min(code_.find_first_not_of(kBlanks, at), code_.size());
  return code_.substr(at).starts_with("[[") ? skipBlanks(find("", at + 1, code_.size()) + 1) : at;
}

std::string_view Outline::wordAt(size_t at) const {
  const std::string_view rest = code_.substr(std::min(at, code_.size()));
  return {rest.begin(), std::ranges::find_if_not(rest, isIdentifierChar)};
}

size_t Outline::find(std::string_view characters, size_t at, size_t end) const {
  for (int depth = 0; at < end; ++at) {
    if (depth == 0 && characters.find(code_[at]) != kNowhere && !isScope(code_, at))
      return at;
    depth += nestingOf(code_[at]);
    if (depth < 0)
      return at;
  }
  return end;
}

bool Outline::opensFunction(size_t brace) const {
  const size_t start = code_.substr(0, brace).find_last_of(";{}") + 1;
  const std::string_view head = code_.substr(start, brace - start);
  const size_t close = head.find_last_of(")]");
  // A constructor's last initialiser may end in a brace.
  if (close == kNowhere)
    return start > 0 && code_[start - 1] == '}' && trim(head).empty();
  if (hasWord(head, {"struct", "union", "class"}) &&
      isOneOf(wordBefore(head, std::min(head.rfind('('), close)), {"__align__", "alignas"}))
    return false;
  const size_t next = skipBlanks(start + close + 1);
  return next == brace || code_.substr(next).starts_with("->") || code_[next] == '&' ||
         isOneOf(wordAt(next), {"const", "volatile", "noexcept", "mutable", "override", "final",
                                "requires", "__device__", "__host__"});
}

std::vector<Outline::Range> Outline::functionBodies() const {
  std::vector<Range> found;
  for (size_t at = 0; (at = code_.find('{', at)) != kNowhere;)
    at = opensFunction(at) ? found.emplace_back(at, endOfBrackets(code_, at)).end : at + 1;
  return found;
}

void Outline::addFunction(Range body) {
  bodies.push_back(body);
  addBlock(body);
}

std::vector<Outline::Range> Outline::choicesOutsideFunctions() const {
  std::vector<Range> found, functions = functionBodies();
  functions.push_back({code_.size(), code_.size()});
  size_t begin = 0;
  for (const Range body : functions) {
    for (size_t end = 0; begin < body.begin; begin = end + 1) {
      end = std::min(code_.find(';', begin), body.begin);
      if (code_.substr(begin, end - begin).find('?') != kNowhere)
        found.push_back({skipBlanks(begin), end});
    }
    begin = body.end;
  }
  return found;
}

void Outline::addBlock(Range block) {
  for (size_t at = block.begin + 1; at + 1 < block.end;)
    at = addStatement(at, block.end - 1, Position::InBlock);
}

void Outline::addMacroBody(Range body) {
  for (size_t at = body.begin; at < body.end;)
    at = addStatement(at, body.end, Position::Unknown);
}

size_t Outline::addStatement(size_t at, size_t end, Position position) {
  at = skipBlanks(at);
  if (at >= end)
    return end;
  const std::string_view word = wordAt(at);
  if (code_[at] == '{') {
    const Range block{at, std::min(endOfBrackets(code_, at), end)};
    addBlock(block);
    return block.end;
  }
  if (isControl(word))
    return addControl(at, end);
  // The branches of an `#if` may each have an `else` for one `if`.
  if (word == "else")
    return addStatement(at + word.size(), end, Position::Body);
  const size_t colon = find(":;", at, end);
  if (word.empty() || colon == end || code_[colon] != ':' ||
      (word != "case" && skipBlanks(at + word.size()) != colon))
    return addSimple(at, end, position);
  if (isOneOf(word, {"case", "default"}) && position == Position::InBlock)
    labels.push_back({at, colon + 1});
  return addStatement(colon + 1, end, position);
}

size_t Outline::addControl(size_t at, size_t end) {
  const std::string_view word = wordAt(at);
  if (word == "do") {
    const size_t tail = addStatement(at + word.size(), end, Position::Body);
    return addSimple(std::min(code_.find('(', tail), end), end, Position::Unknown);
  }
  const size_t open = std::min(code_.find('(', at), end), close = find("", open + 1, end);
  if (close >= end)
    return end;
  Branch branch{word == "if" ? Branch::Kind::If : Branch::Kind::Loop, {at, close + 1}};
  const size_t semicolon = find(";", open + 1, close);
  Range &condition = branch.condition;
  condition = semicolon < close ? Range{semicolon + 1, find(";", semicolon + 1, close)}
              : word == "for"   ? Range()
                                : Range{open + 1, close};
  for (size_t equals = condition.begin;
       (equals = find("={", equals, condition.end)) < condition.end; ++equals)
    if (code_[equals] == '{' || assigns(code_, equals))
      condition = {};
  if (skipBlanks(at + word.size()) != open || skipBlanks(condition.begin) >= condition.end)
    condition = {};
  addExpression({open + 1, close});
  branch.taken = {close + 1, addStatement(close + 1, end, Position::Body)};
  if (const size_t next = skipBlanks(branch.taken.end); word == "if" && wordAt(next) == "else")
    branch.other = {next, addStatement(next, end, Position::Body)};
  if (word != "switch")
    branches.push_back(branch);
  return std::max(branch.taken.end, branch.other.end);
}

bool Outline::startsBody(size_t at) const {
  const size_t next = skipBlanks(at + wordAt(at).size());
  return code_[at] == '{' || (!wordAt(at).empty() && next < code_.size() &&
                              (std::string_view("[(=+-/|^").find(code_[next]) != kNowhere ||
                               code_.substr(next).starts_with("*=")));
}

size_t Outline::addSimple(size_t at, size_t end, Position position) {
  const size_t last = find(";", at, end);
  // A macro may stand for a pragma or for the head of a loop.
  size_t next = skipBlanks(at + wordAt(at).size());
  const bool isCall = next < last && code_[next] == '(';
  if (isCall)
    next = skipBlanks(find("", next + 1, last) + 1);
  if (!wordAt(at).empty() && next < last &&
      (isControl(wordAt(next)) || (isCall && wordAt(at) != "decltype" && startsBody(next))))
    return addStatement(next, end, Position::Body);
  addExpression({at, last});
  if (position != Position::Unknown && last < end && last > at && code_[last] == ';')
    statements.push_back({{at, last + 1}, position == Position::Body});
  else if (position == Position::Body && last == end && last > at)
    // A macro's last statement gets its semicolon where it is used.
    statements.push_back({{at, last}, true});
  return std::min(last + 1, end);
}

void Outline::addExpression(Range expression) {
  for (size_t at = expression.begin; at < expression.end; ++at)
    if (code_[at] == '?') {
      addConditional(at, expression);
    } else if (isOneOf(code_.substr(at, 2), {"&&", "||"})) {
      addOperand(at++, expression);
    } else if (code_[at] == '{' && opensFunction(at)) {
      const Range body{at, std::min(endOfBrackets(code_, at), expression.end)};
      addFunction(body);
      at = body.end - 1;
    }
}

void Outline::addOperand(size_t operation, Range within) {
  const size_t begin = operation + 2, first = skipBlanks(begin);
  // A reference's `&&` mostly clings to its type or to its name. A fold takes no more operands.
  if (first >= within.end || operation == 0 ||
      (first > begin) != (kBlanks.find(code_[operation - 1]) != kNowhere) ||
      isOneOf(wordBefore(code_, operation), {"auto", "operator"}) ||
      (wordAt(first).empty() && std::string_view("(!*-~").find(code_[first]) == kNowhere) ||
      assigns(code_, std::min(skipBlanks(first + wordAt(first).size()), within.end - 1)) ||
      code_.substr(within.begin, within.end - within.begin).find("...") != kNowhere)
    return;
  size_t end = first;
  while ((end = find("&|?:,;", end, within.end)) < within.end &&
         (code_[end] == '&' || code_[end] == '|') && code_[end + 1] != code_[end])
    ++end;
  const bool isAnd = code_[operation] == '&';
  if (std::ranges::none_of(operands,
                           [&](const Operand &left) { return left.text.end == operation; })) {
    const size_t start = skipBlanks(startOfOperand(operation, within));
    operands.push_back(
        {{wordAt(start) == "return" ? start + wordAt(start).size() : start, operation},
         isAnd,
         true});
  }
  operands.push_back({{begin, end}, isAnd});
}

size_t Outline::startOfOperand(size_t end, Range within) const {
  size_t begin = end;
  for (int depth = 0; begin > within.begin; --begin) {
    const size_t at = begin - 1;
    depth -= nestingOf(code_[at]);
    if (depth < 0 || (depth == 0 && (assigns(code_, at) ||
                                     (std::string_view(",;?:").find(code_[at]) != kNowhere &&
                                      !isScope(code_, at)))))
      break;
  }
  return begin;
}

void Outline::addConditional(size_t question, Range within) {
  const size_t begin = startOfOperand(question, within);
  size_t colon = question;
  for (int open = 1; open > 0; open += code_[colon] == '?' ? 1 : -1) {
    colon = find("?:", colon + 1, within.end);
    if (colon == within.end || nestingOf(code_[colon]) != 0)
      return;
  }
  // A comma between a template's arguments does not end it.
  size_t last = find(",;", colon, within.end);
  for (const size_t end = find(";", colon, within.end); last < end && code_[last] == ',';
       last = find(",;", last + 1, within.end))
    if (const std::string_view text = code_.substr(colon, last - colon);
        std::ranges::count(text, '<') <= std::ranges::count(text, '>'))
      break;
  // GNU's `a ?: b` has the value of its condition.
  if (skipBlanks(question + 1) < colon)
    branches.push_back({Branch::Kind::Conditional,
                        {begin, question + 1},
                        {begin, question},
                        {question, colon + 1},
                        {colon, std::min(last + 1, code_.size())}});
}

std::vector<Outline::Range> Outline::alternativesOf(Range condition) const {
  std::vector<Range> alternatives{condition};
  for (size_t at = condition.begin; (at = find("|?", at, condition.end)) < condition.end; ++at)
    if (code_[at] == '?')
      return {condition};
    else if (code_.substr(at).starts_with("||")) {
      alternatives.back().end = at++;
      alternatives.push_back({at + 1, condition.end});
    }
  return alternatives;
}

std::vector<Outline::Range> Outline::nestedAlternativesOf(Range condition) const {
  std::vector<Range> all;
  for (size_t at = condition.begin; (at = find("(", at, condition.end)) < condition.end;) {
    const Range group{at + 1, find(",", at + 1, condition.end)};
    const std::string_view before = trim(code_.substr(condition.begin, at - condition.begin));
    if (const std::vector<Range> own = alternativesOf(group);
        own.size() > 1 &&
        (before.empty() || before.ends_with("&&") || before.ends_with("__builtin_expect")))
      all.insert(all.end(), own.begin(), own.end());
    at = find("", group.end, condition.end) + 1;
  }
  return all;
}

} // namespace cuperf
