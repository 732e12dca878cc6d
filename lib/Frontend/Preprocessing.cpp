#include "Frontend/Preprocessing.h"

#include "Core/Text.h"

#include <clang/Lex/MacroArgs.h>
#include <clang/Lex/Preprocessor.h>

using namespace clang;

namespace cuperf {
namespace {

class PreprocessingRecorder : public PPCallbacks {
public:
  PreprocessingRecorder(const Preprocessor &preprocessor, Preprocessing &record)
      : sources_(preprocessor.getSourceManager()), language_(preprocessor.getLangOpts()),
        record_(record) {}

  void SourceRangeSkipped(SourceRange range, SourceLocation) override {
    if (isOwn(range.getBegin()))
      record_.inactive.push_back(range);
  }

  void If(SourceLocation at, SourceRange, ConditionValueKind value) override {
    open(at, value == CVK_True);
  }
  void Ifdef(SourceLocation at, const Token &, const MacroDefinition &macro) override {
    open(at, static_cast<bool>(macro));
  }
  void Ifndef(SourceLocation at, const Token &, const MacroDefinition &macro) override {
    open(at, !macro);
  }
  void Elif(SourceLocation at, SourceRange, ConditionValueKind value, SourceLocation) override {
    addArm(at, value == CVK_True);
  }
  using PPCallbacks::Elifdef;
  void Elifdef(SourceLocation at, const Token &, const MacroDefinition &macro) override {
    addArm(at, static_cast<bool>(macro));
  }
  using PPCallbacks::Elifndef;
  void Elifndef(SourceLocation at, const Token &, const MacroDefinition &macro) override {
    addArm(at, !macro);
  }
  void Endif(SourceLocation at, SourceLocation) override {
    if (!isOwn(at) || open_.empty())
      return;
    open_.back().range.setEnd(at);
    record_.conditionals.push_back(open_.pop_back_val());
  }

  void MacroDefined(const Token &name, const MacroDirective *directive) override {
    if (isOwn(name.getLocation()))
      record_.macroLines.push_back(
          {name.getIdentifierInfo(), name.getLocation(), directive->getMacroInfo()});
  }
  void MacroUndefined(const Token &name, const MacroDefinition &, const MacroDirective *) override {
    if (isOwn(name.getLocation()))
      record_.macroLines.push_back({name.getIdentifierInfo(), name.getLocation(), nullptr});
  }

  void MacroExpands(const Token &name, const MacroDefinition &macro, SourceRange range,
                    const MacroArgs *arguments) override {
    const MacroInfo &definition = *macro.getMacroInfo();
    if (!isOwn(sources_.getExpansionLoc(range.getBegin())))
      return;
    // What a library's macros do among themselves is the library's business.
    const bool isLibrary = sources_.isInSystemHeader(definition.getDefinitionLoc()) &&
                           !sources_.isWrittenInCommandLineFile(definition.getDefinitionLoc());
    if (isLibrary && sources_.isInSystemHeader(sources_.getSpellingLoc(name.getLocation())))
      return;
    bool drops = false;
    for (const auto [position, parameter] : llvm::enumerate(definition.params()))
      drops |= arguments && position < arguments->getNumMacroArguments() &&
               arguments->getUnexpArgument(position)->isNot(tok::eof) &&
               llvm::none_of(
                   definition.tokens(),
                   [&](const Token &token) { return token.getIdentifierInfo() == parameter; });
    range = sources_.getExpansionRange(range).getAsRange();
    record_.macroUses.push_back({name.getIdentifierInfo(), &definition, range, drops});
    if (drops && !isLibrary)
      record_.dropped.push_back(range);
  }

private:
  bool isOwn(SourceLocation at) const {
    return at.isValid() && !sources_.isInSystemHeader(at) &&
           sources_.getFileEntryForID(sources_.getFileID(at));
  }

  /// The directive whose name is at that place, as an expression.
  std::string testAt(SourceLocation at) const {
    const auto [file, offset] = sources_.getDecomposedLoc(at);
    const StringRef text = sources_.getBufferData(file);
    Lexer lexer(sources_.getLocForStartOfFile(file), language_, text.begin(), text.begin() + offset,
                text.end());
    Token token;
    lexer.LexFromRawLexer(token);
    const std::string directive = Lexer::getSpelling(token, sources_, language_);
    std::string test;
    for (lexer.LexFromRawLexer(token); token.isNot(tok::eof) && !token.isAtStartOfLine();
         lexer.LexFromRawLexer(token))
      test += concat(token.hasLeadingSpace() && !test.empty() ? " " : "",
                     Lexer::getSpelling(token, sources_, language_));
    return directive.ends_with("def") ? concat(directive.ends_with("ndef") ? "!" : "", "defined(",
                                               test.substr(0, test.find(' ')), ")")
                                      : test;
  }

  void open(SourceLocation at, bool holds) {
    if (isOwn(at))
      open_.push_back({{at, at}, {testAt(at)}, holds});
  }
  void addArm(SourceLocation at, bool holds) {
    if (!isOwn(at) || open_.empty() || open_.back().holds)
      return;
    open_.back().tests.push_back(testAt(at));
    open_.back().holds = holds;
  }

  const SourceManager &sources_;
  const LangOptions &language_;
  Preprocessing &record_;
  llvm::SmallVector<Preprocessing::Conditional, 0> open_;
};

} // namespace

void recordPreprocessing(Preprocessor &preprocessor, Preprocessing &record) {
  preprocessor.addPPCallbacks(std::make_unique<PreprocessingRecorder>(preprocessor, record));
}

} // namespace cuperf
