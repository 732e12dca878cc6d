#include "Frontend/SourceMap.h"

#include "Core/Files.h"
#include "Frontend/Dialect.h"

#include <clang/Basic/SourceManager.h>
#include <clang/Lex/Lexer.h>
#include <llvm/Support/Regex.h>

using namespace clang;

namespace cuperf {
namespace {

/// The directive's name and what follows it, or nothing for a line that is no directive.
std::string_view directiveOf(std::string_view line) {
  line = trim(line);
  return line.starts_with('#') ? trim(line.substr(1)) : std::string_view();
}

/// The line at `at`, with the lines that backslashes join to it.
std::string_view logicalLineAround(std::string_view text, size_t at) {
  const auto isContinued = [&](size_t newline) {
    return text.substr(0, newline).ends_with('\\') || text.substr(0, newline).ends_with("\\\r");
  };
  size_t start = text.rfind('\n', at) + 1;
  while (start > 1 && isContinued(start - 1))
    start = text.rfind('\n', start - 2) + 1;
  size_t end = text.find('\n', at);
  while (end != std::string_view::npos && isContinued(end))
    end = text.find('\n', end + 1);
  return text.substr(start, end - start);
}

} // namespace

std::string canonicalPathOf(const SourceManager &sources, FileID file) {
  const auto entry = sources.getFileEntryRefForID(file);
  if (!entry)
    return {};
  llvm::SmallString<256> path = entry->getName();
  sources.getFileManager().makeAbsolutePath(path);
  return canonicalPath(std::string(path));
}

SourceLocation sourceLocationOf(const SourceManager &sources, FileID file, const Location &where) {
  const std::string_view text = sources.getBufferData(file);
  const size_t mark = where.line == 1 ? text.size() - withoutByteOrderMark(text).size() : 0;
  return sources.translateLineCol(file, where.line, where.column + mark);
}

std::vector<FileID> userFilesOf(const SourceManager &sources) {
  std::vector<FileID> files;
  for (unsigned index = 0; index < sources.local_sloc_entry_size(); ++index) {
    const SrcMgr::SLocEntry &entry = sources.getLocalSLocEntry(index);
    if (!entry.isFile() || SrcMgr::isSystem(entry.getFile().getFileCharacteristic()))
      continue;
    const FileID file = sources.getFileID(SourceLocation::getFromRawEncoding(entry.getOffset()));
    if (file.isValid() && sources.getFileEntryForID(file))
      files.push_back(file);
  }
  return files;
}

const std::vector<FileID> &SourceMap::userFiles() const {
  if (userFiles_.empty())
    userFiles_ = userFilesOf(sources());
  return userFiles_;
}

const std::vector<GeneratedRegion> &SourceMap::generatedRegionsOf(FileID file) const {
  const auto [entry, isNew] = regions_.try_emplace(file);
  if (isNew && !isLibrary(sources().getLocForStartOfFile(file)))
    entry->second = generatedRegionsIn(contentsOf(file));
  return entry->second;
}

const std::string &SourceMap::pathOf(FileID file) const {
  const auto [entry, isNew] = paths_.try_emplace(file);
  if (isNew)
    entry->second = canonicalPathOf(sources(), file);
  return entry->second;
}

Location SourceMap::locate(SourceLocation location) const {
  if (location.isInvalid())
    return {};
  const auto [file, offset] = sources().getDecomposedLoc(sources().getFileLoc(location));
  Location where{pathOf(file), sources().getLineNumber(file, offset),
                 sources().getColumnNumber(file, offset)};
  if (where.line == 1)
    where.column -= std::min<unsigned>(
        where.column - 1, contentsOf(file).size() - withoutByteOrderMark(contentsOf(file)).size());
  return where;
}

bool SourceMap::isLibrary(SourceLocation location) const {
  return location.isInvalid() || sources().isInSystemHeader(sources().getFileLoc(location));
}

bool SourceMap::isLibrary(const Decl &declaration) const {
  return isLibrary(declaration.getLocation());
}

bool SourceMap::isPlatform(SourceLocation location) const {
  if (location.isInvalid() || !isLibrary(location))
    return location.isInvalid();
  const auto pathAt = [&](SourceLocation place) -> StringRef {
    return pathOf(sources().getFileID(sources().getFileLoc(place)));
  };
  if (!toolkitFolder_) {
    const auto runtime =
        context_.getTranslationUnitDecl()->lookup(&context_.Idents.get("cudaDeviceProp"));
    toolkitFolder_ =
        runtime.empty() ? "" : parentPath(pathAt((*runtime.begin())->getLocation()).str());
  }
  const auto [known, isNew] =
      isOfPlatform_.try_emplace(sources().getFileID(sources().getFileLoc(location)));
  if (!isNew)
    return known->second;
  const StringRef path = pathAt(location);
  // A distribution keeps the toolkit's headers among those of every other package.
  static const llvm::Regex kOfToolkit(
      "^/(cuda|cu(Complex|blas|fft|rand|solver|sparse)|cub/|thrust/|nv/|crt/|mma\\.h|sm_[0-9]|"
      "cooperative_groups|(builtin|channel|common|device|driver|host|library|math|surface|texture|"
      "vector)_[a-z_]*\\.h)");
  static const llvm::Regex kOfCompiler("/c\\+\\+/v?[0-9]|/clang/([0-9.]+/)?include/|/cccl/");
  return known->second = path.empty() || path.starts_with(kEmbeddedRoot) ||
                         kOfCompiler.match(path) ||
                         (!toolkitFolder_->empty() && path.starts_with(*toolkitFolder_) &&
                          kOfToolkit.match(path.substr(toolkitFolder_->size())));
}

CharSourceRange SourceMap::charactersOf(SourceRange range) const {
  const CharSourceRange characters = Lexer::makeFileCharRange(CharSourceRange::getTokenRange(range),
                                                              sources(), context_.getLangOpts());
  return characters.isValid() ? characters
                              : Lexer::getAsCharRange(sources().getExpansionRange(range), sources(),
                                                      context_.getLangOpts());
}

std::string SourceMap::textOf(SourceRange range) const {
  return Lexer::getSourceText(charactersOf(range), sources(), context_.getLangOpts()).str();
}

Location SourceMap::locateEnd(SourceRange range) const {
  return locate(charactersOf(range).getEnd());
}

bool SourceMap::contains(SourceRange range, SourceLocation location) const {
  const CharSourceRange expanded = sources().getExpansionRange(range);
  const auto [file, offset] = sources().getDecomposedExpansionLoc(location);
  const auto [firstFile, first] = sources().getDecomposedLoc(expanded.getBegin());
  return file == firstFile && first <= offset &&
         offset <= sources().getFileOffset(expanded.getEnd());
}

bool SourceMap::hasErrorIn(SourceRange range) const {
  return llvm::any_of(errors_, [&](SourceLocation error) { return contains(range, error); });
}

std::optional<Location> SourceMap::conditionalIn(SourceRange range) const {
  const CharSourceRange expanded = sources().getExpansionRange(range);
  const std::string_view text = Lexer::getSourceText(expanded, sources(), context_.getLangOpts());
  for (const std::string_view line : splitLines(text))
    if (const std::string_view directive = directiveOf(line); directive.starts_with("if") ||
                                                              directive.starts_with("el") ||
                                                              directive.starts_with("endif"))
      return locate(expanded.getBegin().getLocWithOffset(line.data() - text.data()));
  return std::nullopt;
}

std::optional<Location> SourceMap::inactiveUseOf(std::string_view name, SourceRange within) const {
  for (const SourceRange range :
       llvm::concat<const SourceRange>(preprocessing_.inactive, preprocessing_.dropped)) {
    if (within.isValid() && !contains(within, range.getBegin()))
      continue;
    const std::string_view text = Lexer::getSourceText(CharSourceRange::getCharRange(range),
                                                       sources(), context_.getLangOpts());
    if (const size_t at = findWord(text, name); at != std::string_view::npos)
      return locate(range.getBegin().getLocWithOffset(at));
  }
  return std::nullopt;
}

std::vector<SourceMap::MacroDefinition> SourceMap::macrosUsing(std::string_view name) const {
  std::vector<MacroDefinition> found;
  for (const FileID file : userFiles()) {
    const std::string_view text = contentsOf(file);
    for (size_t at = findWord(text, name); at != std::string_view::npos;
         at = findWord(text, name, at + 1)) {
      const std::string_view directive = directiveOf(logicalLineAround(text, at));
      if (!directive.starts_with("define"))
        continue;
      const std::string_view definition = trim(directive.substr(6));
      const SourceLocation where = sources().getComposedLoc(file, at);
      found.push_back({definition.substr(0, definition.find_first_of("( \t")), definition,
                       locate(where),
                       llvm::none_of(preprocessing_.inactive,
                                     [&](SourceRange range) { return contains(range, where); })});
    }
  }
  return found;
}

} // namespace cuperf
