#include "rewriters/Plain/Words.h"

#include "rewriters/Plain/Restatement.h"

#include <clang/Lex/Lexer.h>

using namespace clang;

namespace cuperf::plain {
namespace {

struct Word {
  std::string_view text;
  bool isName, startsLine, isSpaced;
};

/// `code` must end in a null, as strings and Clang's buffers do.
std::vector<Word> wordsOf(std::string_view code, const LangOptions &language) {
  const char *begin = &*code.begin();
  Lexer lexer({}, language, begin, begin, begin + code.size());
  std::vector<Word> words;
  for (Token token; lexer.LexFromRawLexer(token), token.isNot(tok::eof);)
    words.push_back({{lexer.getBufferLocation() - token.getLength(), token.getLength()},
                     token.is(tok::raw_identifier),
                     token.isAtStartOfLine(),
                     token.hasLeadingSpace() || token.isAtStartOfLine()});
  return words;
}

size_t nextLine(const std::vector<Word> &words, size_t at) {
  do
    ++at;
  while (at < words.size() && !words[at].startsLine);
  return at;
}

bool spells(const std::vector<Word> &words, size_t at, llvm::ArrayRef<std::string_view> texts) {
  return at + texts.size() <= words.size() &&
         llvm::equal(llvm::ArrayRef(words).slice(at, texts.size()), texts,
                     [](const Word &word, std::string_view text) { return word.text == text; });
}

bool follows(const std::vector<Word> &words, size_t at,
             std::initializer_list<std::string_view> texts) {
  return at > 0 && llvm::is_contained(texts, words[at - 1].text);
}

} // namespace

std::string reworded(const std::string &code, const Renames &renames, const LangOptions &language) {
  const std::vector<Word> words = wordsOf(code, language);
  std::string line;
  for (size_t at = 0; at < words.size(); ++at) {
    const Word &word = words[at];
    if (word.text == "#") {
      Restatement::need(spells(words, at + 1, {"pragma", "unroll"}));
      at = nextLine(words, at) - 1;
      continue;
    }
    const auto renamed = word.isName && !follows(words, at, {".", "->", "::"})
                             ? renames.find(std::string(word.text))
                             : renames.end();
    line += concat(word.isSpaced && !line.empty() ? " " : "",
                   renamed == renames.end() ? word.text : renamed->second);
    if (word.text == "this") {
      Restatement::need(spells(words, ++at, {"->"}));
      line += ".";
    }
  }
  return line;
}

MacroLines::MacroLines(const SourceMap &source) : source_(source) {
  for (const FileID file : source.userFiles()) {
    const std::string_view contents = source.contentsOf(file);
    const std::vector<Word> words = wordsOf(contents, source.context().getLangOpts());
    const auto after = [&](std::string_view word) {
      return source.sources().getComposedLoc(file, word.end() - contents.begin());
    };
    for (size_t at = 0; at + 2 < words.size(); at = nextLine(words, at)) {
      if (spells(words, at, {"#", "pragma", "pop_macro", "("}) && at + 4 < words.size()) {
        const std::string_view quoted = words[at + 4].text;
        lines_.emplace(quoted.substr(1, quoted.size() - 2), Line{after(quoted)});
      }
      if (!spells(words, at, {"#", "define"}) && !spells(words, at, {"#", "undef"}))
        continue;
      const std::string_view name = words[at + 2].text;
      const std::string_view last = words[std::max(at + 2, nextLine(words, at) - 1)].text;
      lines_.emplace(name, Line{after(name), {name.end(), last.end()}});
    }
  }
}

std::set<std::string> MacroLines::namesIn(const std::string &code, const Renames &renames) const {
  std::set<std::string> names;
  std::vector<std::pair<const std::string *, Renames>> pending = {{&code, renames}};
  while (!pending.empty()) {
    auto [text, own] = std::move(pending.back());
    pending.pop_back();
    const std::vector<Word> words = wordsOf(*text, source_.context().getLangOpts());
    bool isParameter = text != &code && text->starts_with('(');
    for (size_t at = 0; at < words.size(); ++at) {
      const std::string name(words[at].text);
      isParameter &= name != ")";
      if (isParameter)
        own[name];
      // A member's name means the same anywhere, unless it is a macro.
      const bool isMember = follows(words, at, {".", "->"}) && !lines_.contains(name);
      if (text != &code && name.starts_with('#'))
        names.insert(name);
      if (!words[at].isName || isMember || own.contains(name) || !names.insert(name).second)
        continue;
      for (const auto &[macro, line] : llvm::make_range(lines_.equal_range(name)))
        pending.emplace_back(&line.rest, Renames());
    }
  }
  return names;
}

bool MacroLines::changesWithin(const std::string &name, SourceRange range) const {
  return llvm::any_of(llvm::make_range(lines_.equal_range(name)), [&](const auto &entry) {
    return source_.sources().isPointWithin(entry.second.where, range.getBegin(), range.getEnd());
  });
}

} // namespace cuperf::plain
