#include "Exec/Coverage/Definitions.h"

#include "Exec/Coverage/Functions.h"
#include "Exec/Coverage/Outline.h"

#include <algorithm>

namespace cuperf {
namespace {

struct Definition {
  std::string_view name;
  const RevisedText *text = nullptr;
  size_t begin = 0, end = 0;
  /// Of a local one, the end of its block.
  std::optional<size_t> scopeEnd;
  bool isFunction = false;
  /// A member as it was, of a class whose layout may have changed.
  bool hasMoved = false;

  /// Rules out some other things of the same name.
  bool mayBeMeantAt(std::string_view code, size_t at) const {
    const std::string_view before = trim(code.substr(0, at)),
                           after = trim(code.substr(at + name.size()));
    if (before.ends_with('.') && isOneOf(wordBefore(before, before.size() - 1),
                                         {"threadIdx", "blockIdx", "blockDim", "gridDim"}))
      return false;
    if (hasMoved)
      return before.ends_with('.') || before.ends_with("->");
    return !isFunction || after.starts_with('(') || after.starts_with('<') ||
           after.starts_with('>') || before.ends_with('&') || before.ends_with('<');
  }
};

class DefinitionFinder {
public:
  DefinitionFinder(const RevisedText &text, std::vector<Definition> &found)
      : text_(text), code_(text.withoutDirectives()), found_(found) {}

  void run() {
    for (const RevisedText::Macro &macro : text_.macros()) {
      add(macro.name, text_.offsetOf(macro.line), endOfDirective(macro.line));
      if (text_.isNewLine(macro.line))
        changedMacros_.push_back(macro.name);
    }
    findDeclarations();
    const std::vector<DeviceFunction> known = deviceFunctionsIn(text_);
    for (const DeviceFunction &function : known)
      if (!function.isKernel)
        addFunction(function.name, function.head, function.body);
    for (const Outline::Range body : Outline(code_).functionBodies()) {
      const size_t begin = code_.find_last_of(";{}", body.begin - 1) + 1;
      const std::string_view head =
          std::string_view(text_.code()).substr(begin, body.begin - begin);
      if (std::ranges::count(known, body.begin, &DeviceFunction::body) == 0 &&
          hasWord(head, {"__device__", "constexpr"}))
        addFunction(functionNameIn(head), code_.find_first_not_of(" \t\r\n", begin), body.begin);
    }
  }

  /// Changed parameters and result types. They take effect where they are used, and where their
  /// function is called.
  std::vector<Definition> parameters;
  bool hasChangedClass = false;

private:
  void add(std::string_view name, size_t begin, size_t end, std::optional<size_t> scopeEnd = {}) {
    if (!name.empty() && !text_.isGenerated(text_.lineAt(begin)))
      found_.push_back({name, &text_, begin, end, scopeEnd});
  }

  std::string_view nameBefore(size_t offset) const { return wordBefore(text_.code(), offset); }

  size_t endOfDirective(int line) const {
    const int last = text_.lastLineOf(line);
    return text_.offsetOf(last) + text_.line(last).size();
  }

  void addFunction(std::string_view name, size_t head, size_t body) {
    const size_t end = endOfBrackets(code_, body);
    if (name.empty() || text_.isGenerated(text_.lineAt(body)))
      return;
    // A constructor has no type ahead of its name, which stands for its class too.
    const size_t at = name.data() - text_.code().data(), open = code_.find('(', at);
    const bool isFunction =
        !wordBefore(code_, at).starts_with("__") && wordBefore(code_, at) != "explicit";
    found_.push_back({name, &text_, head, end, {}, isFunction});
    if (const size_t start = code_.find_last_of(";{}", at) + 1; text_.hasNewType(start, open))
      parameters.push_back({name, &text_, start, open, {}, isFunction});
    const size_t close = endOfBrackets(code_, open);
    if (!text_.hasNewType(open, close))
      return;
    parameters.push_back({name, &text_, open, close, {}, isFunction});
    for (size_t begin = open + 1, next = 0; begin < close; begin = next + 1) {
      next = std::min(code_.find(',', begin), close - 1);
      if (text_.hasNewType(begin, next))
        parameters.push_back({nameBefore(std::min(code_.find_first_of("=[", begin), next)), &text_,
                              begin, next, end});
    }
  }

  void markMoved(const std::vector<size_t> &members, bool hasNewHead) {
    const auto isNew = [&](size_t member) {
      return text_.hasNewPart(found_[member].begin, found_[member].end);
    };
    for (const size_t member : members)
      for (const std::string_view macro : changedMacros_)
        hasChangedClass |= hasWord(
            std::string_view(code_).substr(
                found_[member].begin, code_.find(';', found_[member].begin) - found_[member].begin),
            {macro});
    if (!hasNewHead && std::ranges::none_of(members, isNew))
      return;
    hasChangedClass |= !members.empty();
    for (const size_t member : members)
      found_[member].hasMoved = !isNew(member);
  }

  void findDeclarations() {
    struct Block {
      /// Known within a function.
      std::optional<size_t> end;
      bool isClass = false;
      /// A new class's members are only used by new code, or through a changed type.
      bool isNew = false;
      /// Of its members, in `found_`.
      std::vector<size_t> members;
    };
    std::vector<Block> blocks(1);
    for (size_t begin = 0, at = 0; (at = code_.find_first_of(";{}", at)) != std::string::npos;) {
      const std::string_view head = trim(std::string_view(code_).substr(begin, at - begin));
      const bool isClass = hasWord(head, {"struct", "class", "union"});
      const bool isAligned = isClass && hasWord(head, {"__align__", "alignas"});
      const bool isCall = std::ranges::count(head, ')') > int{isAligned};
      if (code_[at] == '{' &&
          (head.ends_with('=') || hasWord(head, {"enum"}) ||
           (!isCall && !isClass && !head.empty() && head.back() != ']' &&
            (blocks.back().isClass || hasWord(head, {"const", "constexpr"}))))) {
        at = endOfBrackets(code_, at);
        continue;
      }
      Block &block = blocks.back();
      if (code_[at] == ';' && !head.empty()) {
        const size_t start = head.data() - code_.data(), known = found_.size();
        addDeclared(start, at, block.end,
                    block.isClass && !(block.isNew && text_.hasNewPart(start, at)));
        for (size_t member = known; block.isClass && !isCall && member < found_.size(); ++member)
          block.members.push_back(member);
      } else if (code_[at] == '{' && (block.end || isCall || head.empty())) {
        blocks.push_back({endOfBrackets(code_, at)});
      } else if (code_[at] == '{') {
        blocks.push_back(
            {.isClass = isClass, .isNew = text_.isNew(head.data() - code_.data(), at)});
      } else if (code_[at] == '}' && blocks.size() > 1) {
        markMoved(block.members, block.isNew);
        blocks.pop_back();
      }
      begin = ++at;
    }
  }

  /// `const float value = loaded[part]` has no instruction either. But it is no constant: the value
  /// comes from assignments to the array, which have their own.
  bool copiesVariable(std::string_view statement, size_t begin) const {
    const size_t equals = statement.find('='), open = statement.find('[');
    if (equals == statement.npos || open == statement.npos || open < equals)
      return false;
    const std::string_view source = trim(statement.substr(equals + 1));
    return std::ranges::all_of(
               source, [](char c) { return isIdentifierChar(c) || c == '[' || c == ']'; }) &&
           std::ranges::count(source, '[') == 1 &&
           code_.rfind(concat(" ", source, " = "), begin) != std::string::npos;
  }

  void addDeclared(size_t begin, size_t end, std::optional<size_t> scopeEnd, bool isMember) {
    const std::string_view statement = std::string_view(code_).substr(begin, end - begin);
    const bool isEnum = hasWord(statement, {"enum"});
    if (hasWord(statement, {"typedef"}))
      add(nameBefore(end), begin, end, scopeEnd);
    if (!scopeEnd && !isEnum && !isMember && !hasWord(statement, {"const", "constexpr", "using"}))
      return;
    if (scopeEnd && copiesVariable(statement, begin))
      return;
    // Without a value, only its type says anything.
    if (const size_t last = std::min(code_.find('[', begin), end);
        statement.find_first_of("=({.+-") == statement.npos &&
        nameBefore(last).data() > &text_.code()[begin] &&
        !hasWord(statement,
                 {"return", "else", "goto", "case", "using", "struct", "class", "typedef"}))
      for (size_t at = begin; at <= end; ++at)
        if (at == end || code_[at] == '[' || code_[at] == ',')
          add(nameBefore(at), begin, last, scopeEnd);
    for (size_t at = begin; at < end;) {
      if (code_[at] == '(' || (code_[at] == '{' && !isEnum)) {
        if (hasWord(statement, {"dim3"})
                ? nameBefore(at) != "dim3"
                : code_[at] == '{' && statement.find('=') == statement.npos)
          add(nameBefore(at), begin, end, scopeEnd);
        at = endOfBrackets(code_, at);
        continue;
      }
      const bool assigns = code_[at] == '=' && code_[at + 1] != '=';
      const bool isArray = assigns && trim(statement.substr(0, at - begin)).ends_with(']');
      const std::string_view name = assigns || (isEnum && (code_[at] == ',' || code_[at] == '}'))
                                        ? nameBefore(isArray ? code_.find('[', begin) : at)
                                        : std::string_view();
      // An assignment starts with its name, and a declaration with a type.
      if (!name.empty() && name.data() != &text_.code()[begin] && (name[0] < '0' || name[0] > '9'))
        add(name, begin, end, scopeEnd);
      ++at;
    }
  }

  const RevisedText &text_;
  std::string code_;
  std::vector<Definition> &found_;
  std::vector<std::string_view> changedMacros_;
};

} // namespace

bool movesMembers(const std::vector<Revision> &revisions) {
  return std::ranges::any_of(revisions, [](const Revision &revision) {
    const auto hasChangedClass = [](const RevisedText &text) {
      std::vector<Definition> found;
      DefinitionFinder finder(text, found);
      finder.run();
      return finder.hasChangedClass;
    };
    return hasChangedClass({revision.after, revision.before}) ||
           hasChangedClass({revision.before, revision.after});
  });
}

Uses usesOfChangedDefinitions(const std::vector<RevisedText> &texts, const HasCode &hasCode) {
  std::vector<Definition> open;
  for (const RevisedText &text : texts) {
    std::vector<Definition> own;
    DefinitionFinder finder(text, own);
    finder.run();
    std::ranges::copy_if(own, std::back_inserter(open), [&](const Definition &definition) {
      return !hasCode(text, text.lineAt(definition.begin), text.lineAt(definition.end - 1));
    });
    std::ranges::copy(finder.parameters, std::back_inserter(open));
  }
  Uses uses;
  const auto spread = [&](const Definition &definition) {
    const std::set<size_t> &changed = uses[definition.text];
    if (definition.name.empty() ||
        (!definition.hasMoved &&
         (!definition.text->hasNewPart(definition.begin, definition.end) ||
          definition.text->changesOnlyQualifiers(definition.begin, definition.end)) &&
         changed.lower_bound(definition.begin) == changed.lower_bound(definition.end)))
      return false;
    for (const RevisedText &text : texts) {
      const bool isOwn = &text == definition.text;
      const std::string_view code =
          std::string_view(text.code()).substr(0, definition.scopeEnd.value_or(std::string::npos));
      for (size_t at = definition.scopeEnd ? definition.end : 0;
           (isOwn || !definition.scopeEnd) &&
           (at = findWord(code, definition.name, at)) != std::string_view::npos;
           ++at)
        if ((!isOwn || at < definition.begin || at >= definition.end) &&
            definition.mayBeMeantAt(code, at))
          uses[&text].insert(at);
    }
    return true;
  };
  while (std::erase_if(open, spread) > 0) {
  }
  return uses;
}

} // namespace cuperf
