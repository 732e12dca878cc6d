#include "rewriters/Grid/Names.h"

#include <clang/AST/Decl.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringExtras.h>
#include <set>

namespace cuperf::grid {
namespace {

size_t endOfWord(std::string_view text, size_t from) {
  while (from < text.size() && isIdentifierChar(text[from]))
    ++from;
  return from;
}

/// As a name of its own: not as a member, and not in a comment.
bool hasWord(std::string_view code, std::string_view word) {
  for (size_t at = 0; at < code.size();) {
    const std::string_view rest = code.substr(at);
    // After a quotation mark, the slashes may be part of a string.
    if ((rest.starts_with("//") || rest.starts_with("/*")) &&
        code.find('"', code.rfind('\n', at) + 1) > at) {
      at = code.find(rest[1] == '/' ? "\n" : "*/", at + 2);
      continue;
    }
    const size_t end = endOfWord(code, at);
    const std::string_view before = code.substr(0, at);
    if (code.substr(at, end - at) == word && !before.ends_with('.') &&
        (!before.ends_with("->") || before.ends_with("-->")))
      return true;
    at = std::max(end, at + 1);
  }
  return false;
}

bool hasParameter(const SourceMap::MacroDefinition &macro, std::string_view name) {
  const std::string_view rest =
      macro.text.substr(findWord(macro.text, macro.name) + macro.name.size());
  return rest.starts_with('(') && hasWord(rest.substr(0, rest.find(')')), name);
}

} // namespace

const std::string &Names::operator()(const std::string &wanted) {
  const auto [entry, isNew] = given_.try_emplace(wanted);
  // CUDA's own, which neither a name nor a macro of the user's must hide.
  if (isNew && isOneOf(wanted, {"min", "max", "fmin", "fmax", "fminf", "fmaxf"}))
    entry->second = source_.context().Idents.get(wanted).hadMacroDefinition() ||
                            !source_.macrosUsing(wanted).empty()
                        ? concat("(::", wanted, ")")
                        : "::" + wanted;
  else if (isNew)
    entry->second = editor_.freshName(wanted, kernel_);
  return entry->second;
}

std::string Names::beside(const std::string &before, const std::string &after,
                          const std::set<std::string> &taken) const {
  const std::string own = kernel_.getNameAsString();
  const bool isCamelCase = own != lowerCase(own) && own.find('_') == std::string::npos;
  std::string base;
  for (std::string word : {before, own, after}) {
    if (word.empty())
      continue;
    if (isCamelCase && (!base.empty() || llvm::isUpper(own.front())))
      word.front() = llvm::toUpper(word.front());
    base += concat(base.empty() || isCamelCase ? "" : "_", word);
  }
  for (int attempt = 1;; ++attempt) {
    std::string name = attempt == 1 ? base : concat(base, attempt);
    // The files that include a header do not all know the same names, but must all choose alike.
    if (!taken.contains(name) && llvm::none_of(source_.userFiles(), [&](clang::FileID file) {
          return hasWord(source_.contentsOf(file), name);
        }))
      return name;
  }
}

std::string Names::fill(std::string_view pattern, const Arguments &arguments) {
  std::string text;
  for (size_t at = 0; at < pattern.size();) {
    if (pattern[at] != '$') {
      text += pattern[at++];
    } else if (pattern[at + 1] == '{') {
      const size_t end = pattern.find('}', at);
      const std::string &argument = arguments.at(std::string(pattern.substr(at + 2, end - at - 2)));
      at = end + 1;
      // An empty argument on a line of its own leaves no blank line.
      if (argument.empty() && trim(text.substr(text.rfind('\n') + 1)).empty() &&
          pattern.substr(at).starts_with('\n'))
        ++at;
      text += argument.ends_with('\n') ? trim(argument) : std::string_view(argument);
    } else {
      const size_t end = endOfWord(pattern, at + 1);
      text += (*this)(std::string(pattern.substr(at + 1, end - at - 1)));
      at = end;
    }
  }
  return text;
}

bool Names::isUsed(const std::string &name, std::string_view code) {
  if (hasWord(code, name))
    return true;
  if (!macrosUsing_.contains(name)) {
    llvm::SetVector<std::string, Strings, std::set<std::string>> users;
    users.insert(name);
    for (size_t next = 0; next < users.size(); ++next)
      for (const std::string used = users[next]; const auto &macro : source_.macrosUsing(used))
        if (!hasParameter(macro, used))
          users.insert(std::string(macro.name));
    macrosUsing_[name] = users.takeVector();
  }
  return llvm::any_of(macrosUsing_[name],
                      [&](const std::string &macro) { return hasWord(code, macro); });
}

std::string derivedName(std::string_view base, std::string_view suffix) {
  return concat(base.substr(base.find_last_of(".:") + 1), suffix);
}

} // namespace cuperf::grid
