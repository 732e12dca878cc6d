#include "Core/ShellWords.h"

#include "Core/Error.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <utility>

namespace cuperf {
namespace {

class Splitter {
public:
  Splitter(std::string_view text, bool shell) : text_(text), shell_(shell) {}

  std::vector<Strings> split() {
    while (at_ < text_.size())
      step(text_[at_++]);
    endWord();
    return commands_;
  }

private:
  void step(char c) {
    if (c == '\\' && at_ < text_.size()) {
      if (text_[at_++] != '\n')
        word() += text_[at_ - 1];
    } else if (c == '\'') {
      word() += takeUntil('\'');
    } else if (c == '"') {
      readDoubleQuoted();
    } else if (shell_ && c == '#' && !word_) {
      at_ = std::min(text_.find('\n', at_), text_.size());
    } else if (shell_ && (c == '>' || c == '<')) {
      startRedirection();
    } else if (shell_ && (c == ';' || c == '&' || c == '|' || c == '\n' || isParenthesis(c))) {
      endWord();
      if (!commands_.back().empty())
        commands_.emplace_back();
    } else if (c == ' ' || c == '\t' || c == '\r' || c == '\n') {
      endWord();
    } else if (const auto expansion = expand(c)) {
      for (const char part : *expansion)
        part == ' ' ? endWord() : word().push_back(part);
    } else {
      word() += c;
    }
  }

  /// Databases often leave the parentheses of -DF(x)=y unquoted; those stay in their word.
  bool isParenthesis(char c) {
    if (c == '(' && word_)
      ++openParentheses_;
    else if (c == ')' && openParentheses_ > 0)
      --openParentheses_;
    else
      return c == '(' || c == ')';
    return false;
  }

  void readDoubleQuoted() {
    for (word(); at_ < text_.size();) {
      const char c = text_[at_++];
      if (c == '"')
        return;
      if (c == '\\' && at_ < text_.size() &&
          std::string_view("\"\\$`").find(text_[at_]) != std::string_view::npos)
        word() += text_[at_++];
      else
        word() += expand(c).value_or(std::string(1, c));
    }
    throw UserError("unclosed \" in a command");
  }

  std::optional<std::string> expand(char c) {
    if (!shell_ || (c != '$' && c != '`') || at_ == text_.size())
      return std::nullopt;
    if (c == '`' || text_[at_] == '(') {
      const Strings words = splitWords(takeUntil(c == '`' ? '`' : ')').substr(c == '`' ? 0 : 1));
      return words == Strings{"pwd"}                  ? "."
             : words.size() == 2 && words[0] == "cat" ? "@" + words[1]
                                                      : "";
    }
    std::string name;
    if (text_[at_] == '{')
      name = takeUntil('}').substr(1);
    else
      while (at_ < text_.size() && isIdentifierChar(text_[at_]))
        name += text_[at_++];
    if (name.empty())
      return std::nullopt;
    const char *value = name == "PWD" ? "." : std::getenv(name.c_str());
    return value ? value : "";
  }

  void startRedirection() {
    if (word_ && parseInteger(*word_))
      word_.reset();
    endWord();
    while (at_ < text_.size() && (text_[at_] == '>' || text_[at_] == '&'))
      ++at_;
    dropNextWord_ = true;
  }

  std::string_view takeUntil(char end) {
    const size_t close = text_.find(end, at_);
    if (close == std::string_view::npos)
      throw UserError("missing ", end, " in a command");
    const std::string_view inside = text_.substr(at_, close - at_);
    at_ = close + 1;
    return inside;
  }

  std::string &word() { return word_ ? *word_ : word_.emplace(); }

  void endWord() {
    if (word_ && !std::exchange(dropNextWord_, false))
      commands_.back().push_back(*word_);
    word_.reset();
  }

  std::string_view text_;
  bool shell_;
  size_t at_ = 0;
  int openParentheses_ = 0;
  bool dropNextWord_ = false;
  std::optional<std::string> word_;
  std::vector<Strings> commands_{1};
};

} // namespace

std::vector<Strings> splitShellCommands(std::string_view line) {
  std::vector<Strings> commands = Splitter(line, true).split();
  std::erase(commands, Strings{});
  return commands;
}

Strings splitWords(std::string_view text) { return Splitter(text, false).split().front(); }

bool isPlainPath(std::string_view path) {
  return std::ranges::all_of(path, [](unsigned char c) {
    return c > 127 || std::isalnum(c) || std::string_view("/._-+@").find(c) != std::string::npos;
  });
}

std::string shellLine(const Strings &words) {
  Strings quoted;
  for (const std::string &word : words) {
    std::string text;
    bool isPlain = !word.empty();
    for (const char c : word) {
      isPlain &= c != '$' && (isIdentifierChar(c) ||
                              std::string_view("-./=,:+").find(c) != std::string_view::npos);
      text += c == '\'' ? R"('\'')" : std::string(1, c);
    }
    quoted.push_back(isPlain ? word : concat("'", text, "'"));
  }
  return join(quoted, " ");
}

} // namespace cuperf
