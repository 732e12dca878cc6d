#include "Kernel/Facts/Directives.h"

#include "Core/Files.h"
#include "Frontend/RawTokens.h"

#include <clang/Lex/MacroInfo.h>

using namespace clang;

namespace cuperf {
namespace {

Strings namesIn(const Strings &tests) {
  Strings names;
  for (const RawToken &token : rawTokensOf(join(tests, " ")))
    if (token.isWord && token.text != "defined")
      names.push_back(token.text);
  return names;
}

/// Whether every compilation of CUDA takes the same arm.
bool isSettled(const Preprocessing::Conditional &conditional) {
  const auto isGiven = [](const std::string &name) {
    return isOneOf(name, {"__CUDACC__", "__NVCC__", "__cplusplus"});
  };
  const std::string &last = conditional.tests.back();
  const Strings names = namesIn({last});
  const bool followsFromCuda = conditional.holds && llvm::is_contained(names, "__CUDACC__") &&
                               last.find_first_of("&!<>=?") == std::string::npos;
  return llvm::all_of(llvm::drop_end(conditional.tests, followsFromCuda), [&](const auto &test) {
    return test.find_first_of("<>=") == std::string::npos && llvm::all_of(namesIn({test}), isGiven);
  });
}

bool covers(SourceRange range, SourceLocation place) {
  return range.getBegin() <= place && place <= range.getEnd();
}

std::string inParentheses(const std::string &test) {
  const bool isAtom = test.find_first_of(" |&?<>=+-*/%^,") == std::string::npos;
  return isAtom ? test : concat("(", test, ")");
}

std::string negated(const std::string &test) {
  const std::string operand = inParentheses(test);
  return operand.starts_with("!defined") ? operand.substr(1) : "!" + operand;
}

} // namespace

Directives::Directives(const SourceMap &source)
    : source_(source), uses_(source.preprocessing().macroUses) {
  const Preprocessing &record = source.preprocessing();
  for (const auto &[name, where, definition] : record.macroLines)
    lines_[name->getName().str()].push_back(definition ? lineOf(*definition)
                                                       : MacroLine{where, true, true});
  for (const Conditional &conditional : record.conditionals)
    if (!isIncludeGuard(conditional) && !isSettled(conditional))
      open_.push_back(&conditional);
  for (const SourceRange range : record.inactive)
    if (llvm::any_of(open_, [&](const Conditional *conditional) {
          return covers(range, conditional->range.getBegin()) ||
                 covers(range, conditional->range.getEnd());
        }))
      readInactive(Lexer::getSourceText(CharSourceRange::getCharRange(range), source.sources(),
                                        source.context().getLangOpts())
                       .str(),
                   range.getBegin(), false);
  llvm::stable_sort(
      uses_, [](const auto &a, const auto &b) { return a.range.getBegin() < b.range.getBegin(); });
}

/// It tests a macro that it then defines, and nothing of its file follows it.
bool Directives::isIncludeGuard(const Conditional &conditional) const {
  const Strings names = namesIn(conditional.tests);
  if (names.size() != 1 || !conditional.tests.front().starts_with('!'))
    return false;
  const SourceManager &sources = source_.sources();
  const auto [file, end] = sources.getDecomposedLoc(conditional.range.getEnd());
  const std::string_view text = source_.contentsOf(file);
  const size_t begin = sources.getFileOffset(conditional.range.getBegin());
  const auto opening =
      rawTokensOf(std::string(text.substr(begin, std::min<size_t>(end - begin, 4096))));
  const auto second =
      llvm::find_if(opening, [](const RawToken &token) { return token.text == "#"; });
  if (opening.end() - second < 4 || second[1].text != "define" || second[2].text != names.front())
    return false;
  // `#define SIZE 4` alone is a default.
  const bool definesFlag =
      second[3].startsLine || (second[3].text == "1" && opening.end() - second > 5);
  const auto rest = rawTokensOf(std::string(text.substr(end)));
  return definesFlag && llvm::none_of(llvm::drop_begin(rest), std::mem_fn(&RawToken::startsLine));
}

void Directives::readInactiveHeader(const std::string &name, SourceLocation place) {
  const SourceManager &sources = source_.sources();
  FileManager &files = sources.getFileManager();
  // The search path is gone by now, but it has led to the other headers.
  for (const FileID known : source_.userFiles())
    if (const auto header =
            files.getOptionalFileRef(concat(parentPath(source_.pathOf(known)), "/", name));
        header && sources.translateFile(*header).isInvalid() &&
        inactiveHeaders_.emplace(canonicalPath(header->getName().str()), place).second)
      if (const auto text = files.getBufferForFile(*header))
        readInactive((*text)->getBuffer().str(), place, true);
}

void Directives::readInactive(const std::string &code, SourceLocation start, bool isIncluded) {
  const std::vector<RawToken> tokens = rawTokensOf(code);
  const auto placeOf = [&](const RawToken &token) {
    return isIncluded ? start : start.getLocWithOffset(static_cast<int>(token.offset));
  };
  // For each open bracket, whether it hides declarations from the code outside.
  std::vector<bool> hides;
  bool opensNamespace = false;
  bool isInitializer = false;
  for (size_t at = 0; at < tokens.size(); ++at) {
    const std::string &text = tokens[at].text;
    const std::string_view next = at + 1 < tokens.size() ? tokens[at + 1].text : std::string_view();
    if (text == "#" && tokens[at].startsLine) {
      size_t end = at + 1;
      while (end < tokens.size() && !tokens[end].startsLine)
        ++end;
      if (end - at > 2 && isOneOf(next, {"define", "undef"})) {
        MacroLine line{placeOf(tokens[at + 2]), false, next == "undef"};
        size_t part = at + 3;
        line.isFunctionLike = part < end && tokens[part].text == "(" && !tokens[part].isSpaced;
        for (; line.isFunctionLike && part < end && tokens[part - 1].text != ")"; ++part)
          if (tokens[part].isWord)
            line.parameters.push_back(tokens[part].text);
        for (; part < end; ++part) {
          line.tokens.push_back(tokens[part].text);
          if (!llvm::is_contained(line.parameters, tokens[part].text))
            inInactiveMacros_.insert(tokens[part].text);
        }
        // It may specialise what it names.
        if (llvm::is_contained(line.tokens, "template"))
          for (const std::string &word : line.tokens)
            inactiveDeclarations_[word].push_back(line.where);
        lines_[tokens[at + 2].text].push_back(std::move(line));
      }
      if (const std::string name = end - at > 2 ? tokens[at + 2].text : "";
          next == "include" && name.starts_with('"'))
        readInactiveHeader(name.substr(1, name.size() - 2), placeOf(tokens[at]));
      at = end - 1;
    } else if (isOneOf(text, {"{", "(", "["})) {
      hides.push_back(text != "{" || !std::exchange(opensNamespace, false));
    } else if (isOneOf(text, {"}", ")", "]"})) {
      hides.resize(hides.size() - !hides.empty());
    } else if (!llvm::is_contained(hides, true)) {
      const bool isDirective = text == "using" && next == "namespace" && at + 2 < tokens.size() &&
                               tokens[at + 2].text != "std";
      if (isDirective || (tokens[at].isWord && !isInitializer &&
                          isOneOf(next, {"(", "<", ";", "=", "[", "{", ",", ":", "}"})))
        inactiveDeclarations_[isDirective ? "namespace" : text].push_back(placeOf(tokens[at]));
      opensNamespace = (opensNamespace || isOneOf(text, {"namespace", "enum"}) ||
                        (text.starts_with('"') && next == "{")) &&
                       text != ";";
      isInitializer = (isInitializer || text == "=") && !isOneOf(text, {";", ",", ">"});
    }
  }
}

Directives::MacroLine Directives::lineOf(const MacroInfo &definition) const {
  MacroLine line{definition.getDefinitionLoc(), true, false, definition.isFunctionLike()};
  for (const IdentifierInfo *parameter : definition.params())
    line.parameters.emplace_back(parameter->getName());
  for (const Token &token : definition.tokens()) {
    line.tokens.push_back(
        Lexer::getSpelling(token, source_.sources(), source_.context().getLangOpts()));
    line.text +=
        concat(token.hasLeadingSpace() && !line.text.empty() ? " " : "", line.tokens.back());
  }
  return line;
}

llvm::ArrayRef<Directives::MacroLine> Directives::linesOf(const std::string &macro) const {
  const auto found = lines_.find(macro);
  return found == lines_.end() ? llvm::ArrayRef<MacroLine>() : llvm::ArrayRef(found->second);
}

llvm::ArrayRef<SourceLocation> Directives::inactiveDeclarationsOf(const std::string &name) const {
  const auto found = inactiveDeclarations_.find(name);
  return found == inactiveDeclarations_.end() ? llvm::ArrayRef<SourceLocation>()
                                              : llvm::ArrayRef(found->second);
}

llvm::ArrayRef<Preprocessing::MacroUse> Directives::usesIn(SourceRange range) const {
  range = source_.sources().getExpansionRange(range).getAsRange();
  const auto first = llvm::partition_point(
      uses_, [&](const auto &use) { return use.range.getBegin() < range.getBegin(); });
  const auto end = llvm::partition_point(
      uses_, [&](const auto &use) { return use.range.getBegin() <= range.getEnd(); });
  return llvm::ArrayRef(uses_).slice(first - uses_.begin(), std::max(first, end) - first);
}

std::vector<const Directives::Conditional *> Directives::around(SourceLocation place) const {
  const SourceManager &sources = source_.sources();
  std::vector<const Conditional *> found;
  for (place = sources.getExpansionLoc(place); place.isValid();
       place = sources.getIncludeLoc(sources.getFileID(place)))
    llvm::copy_if(open_, std::back_inserter(found),
                  [&](const Conditional *each) { return covers(each->range, place); });
  return found;
}

std::vector<const Directives::Conditional *> Directives::within(SourceRange range) const {
  range = source_.sources().getExpansionRange(range).getAsRange();
  std::vector<const Conditional *> found;
  llvm::copy_if(open_, std::back_inserter(found), [&](const Conditional *each) {
    return covers(range, each->range.getBegin()) || covers(range, each->range.getEnd());
  });
  return found;
}

std::set<std::string> Directives::closureOf(const Strings &names) const {
  std::set<std::string> closure;
  for (Strings pending = names; !pending.empty();) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (closure.insert(name).second)
      for (const MacroLine &line : linesOf(name))
        llvm::append_range(pending, line.tokens);
  }
  return closure;
}

bool Directives::testsArchitecture(const Conditional &conditional) const {
  llvm::SetVector<const Conditional *> involved;
  involved.insert(&conditional);
  for (size_t next = 0; next < involved.size(); ++next) {
    const Conditional &each = *involved[next];
    for (const std::string &name : closureOf(namesIn(each.tests))) {
      if (name.starts_with("__CUDA_ARCH") || name.starts_with("__CUDA_HAS_ARCH"))
        return true;
      for (const MacroLine &line : linesOf(name))
        involved.insert_range(around(line.where));
    }
    // The conditionals in a left-out arm were not recorded.
    for (const SourceRange range : source_.preprocessing().inactive)
      if ((covers(range, each.range.getBegin()) || covers(range, each.range.getEnd())) &&
          source_.textOf(range).find("__CUDA_ARCH") != std::string::npos)
        return true;
  }
  return false;
}

bool Directives::changesBetween(const std::string &macro, SourceLocation one,
                                SourceLocation other) const {
  const SourceManager &sources = source_.sources();
  one = sources.getExpansionLoc(one);
  other = sources.getExpansionLoc(other);
  return llvm::any_of(closureOf({macro}), [&](const std::string &name) {
    return llvm::any_of(linesOf(name), [&](const MacroLine &line) {
      return sources.isBeforeInTranslationUnit(line.where, one) !=
             sources.isBeforeInTranslationUnit(line.where, other);
    });
  });
}

std::optional<Strings> Directives::outcomeAt(const Conditional &conditional,
                                             SourceLocation place) const {
  if (testsArchitecture(conditional) ||
      llvm::any_of(namesIn(conditional.tests), [&](const std::string &name) {
        return name.starts_with("__has_include") ||
               changesBetween(name, conditional.range.getBegin(), place);
      }))
    return std::nullopt;
  Strings tests;
  for (const std::string &test : conditional.tests)
    tests.push_back(conditional.holds && &test == &conditional.tests.back() ? inParentheses(test)
                                                                            : negated(test));
  return tests;
}

} // namespace cuperf
