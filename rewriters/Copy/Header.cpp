#include "rewriters/Copy/Header.h"

#include "Core/Files.h"
#include "Frontend/Dialect.h"
#include "Frontend/RawTokens.h"
#include "Kernel/Facts/Directives.h"

using namespace clang;

namespace cuperf {
namespace {

/// The start of the line after the unconditional `#include` lines that the file begins with.
size_t placeForInclude(std::string_view text) {
  const std::vector<RawToken> tokens = rawTokensOf(std::string(text));
  size_t place = text.size() - withoutByteOrderMark(text).size();
  int depth = 0;
  for (size_t at = 0, next = 0; at + 2 < tokens.size() && tokens[at].text == "#"; at = next) {
    for (next = at + 1; next < tokens.size() && !tokens[next].startsLine;)
      ++next;
    const std::string &directive = tokens[at + 1].text;
    const bool opensGuard = at == 0 && directive == "ifndef" && next + 2 < tokens.size() &&
                            tokens[next + 1].text == "define" &&
                            tokens[next + 2].text == tokens[at + 2].text &&
                            tokens.back().text == "endif";
    depth += (directive.starts_with("if") && !opensGuard) - (directive == "endif");
    if (depth < 0 || (depth == 0 && directive.starts_with("el")))
      return text.size() - withoutByteOrderMark(text).size();
    const size_t end = text.find('\n', tokens[next - 1].offset);
    const std::string_view rest =
        text.substr(tokens[next - 1].offset, end - tokens[next - 1].offset);
    if (depth == 0 && isOneOf(directive, {"include", "pragma"}) && end != text.npos &&
        rest.find("/*") == rest.npos && rest.find('\\') == rest.npos)
      place = end + 1;
  }
  return place;
}

void requireNoMacroIn(std::string_view header, SourceLocation place,
                      const RewriteContext &context) {
  const SourceManager &sources = context.source.sources();
  for (const RawToken &token : rawTokensOf(std::string(header)))
    for (const Directives::MacroLine &line : context.index.directives().linesOf(token.text))
      if (!line.undefines && !context.source.isLibrary(line.where) &&
          !token.text.starts_with("CUDA_REWRITE_") && !token.text.starts_with("__") &&
          sources.isBeforeInTranslationUnit(line.where, place))
        throw Refusal(context.source.locate(line.where), kGeneratedHeader, " needs `", token.text,
                      "`, which this macro would replace");
}

} // namespace

void includeGeneratedHeader(Specialisation &owner) {
  const SourceMap &source = owner.context.source;
  const SourceManager &sources = source.sources();
  const FileID file = sources.getFileID(owner.written.getLocation());
  const std::string_view text = source.contentsOf(file);
  const std::string folder = parentPath(source.pathOf(file));
  if (const auto entry = sources.getFileEntryRefForID(file);
      entry && entry->getDir() != sources.getFileManager().getOptionalDirectoryRef(folder))
    throw Refusal(owner.original.where, "the file is reached through a link, so ", kGeneratedHeader,
                  " would not be found beside it");
  for (const DeclContext *scope = owner.written.getLexicalDeclContext();
       !scope->isTranslationUnit(); scope = scope->getLexicalParent())
    if (sources.getFileID(sources.getExpansionLoc(cast<Decl>(scope)->getBeginLoc())) != file)
      throw Refusal(owner.original.where,
                    "the file is included inside a namespace or `extern`, where ", kGeneratedHeader,
                    " cannot be");
  owner.attempt.header = concat(folder, "/", kGeneratedHeader);
  const std::string name = concat("\"", kGeneratedHeader, "\"");
  for (const RawToken &token : rawTokensOf(std::string(text)))
    if (token.text == name && token.offset < sources.getFileOffset(owner.written.getLocation()))
      return;
  const size_t place = placeForInclude(text);
  requireNoMacroIn(generatedHeaderText(), sources.getComposedLoc(file, place), owner.context);
  owner.attempt.editor.insertLine(file, place, "#include " + name);
}

} // namespace cuperf
