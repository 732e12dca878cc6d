#include "Core/NvccWords.h"

#include "Core/Error.h"
#include "Core/Files.h"
#include "Core/ShellWords.h"

#include <algorithm>

namespace cuperf {
namespace {

bool holdsAnyOf(std::string_view text, std::string_view characters) {
  return std::ranges::any_of(text, [&](unsigned char c) {
    return (c < ' ' && c != '\t') || characters.find(c) != std::string_view::npos;
  });
}

std::string withoutAll(std::string text, std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts)
    for (size_t at = 0; (at = text.find(part, at)) != std::string::npos;)
      text.replace(at, part.size(), "_");
  return text;
}

/// nvcc escapes a macro's quotes, and itself resolves the backslash before a comma or a quote.
bool isSafeMacro(const std::string &text) {
  return !holdsAnyOf(withoutAll(text, {"\\,", "\\\""}), "$`\\");
}

/// An open quote would turn the quoting of all later words inside out.
bool isSafeBare(const std::string &text) {
  const std::string rest = withoutAll(text, {"\\$ORIGIN", "$ORIGIN", "\\,", "\\\""});
  return !holdsAnyOf(rest, "$`\\;&|<>()'") && std::ranges::count(text, '"') % 2 == 0 &&
         std::ranges::count(rest, '"') % 2 == 0;
}

enum class Quoting { Bare, Path, Macro, OptionsFile };

/// How nvcc passes on the value of an option, where that is a word of its own.
std::optional<Quoting> quotingAfter(std::string_view option) {
  if (isOneOf(option, {"-D", "--define-macro"}))
    return Quoting::Macro;
  if (isOneOf(option, {"-optf", "--options-file"}))
    return Quoting::OptionsFile;
  if (isOneOf(option, {"-I", "--include-path", "-L", "--library-path", "-o", "--output-file",
                       "-isystem", "--system-include", "-include", "--pre-include", "-ccbin"}))
    return Quoting::Path;
  if (option.starts_with("-X") || (option.starts_with("--") && option.ends_with("-options")) ||
      isOneOf(option, {"-l", "--library", "-e", "--entries", "-run-args", "--run-args"}))
    return Quoting::Bare;
  return std::nullopt;
}

void checkNvccWords(const Strings &arguments, const std::string &directory, int depth) {
  constexpr int kMaxDepth = 16;
  for (size_t index = 0; index < arguments.size(); ++index) {
    std::string word = arguments[index];
    const size_t equals = word.find('=');
    std::optional<Quoting> quoting = quotingAfter(word.substr(0, equals));
    if (quoting && equals == std::string::npos && isSafeBare(word) && index + 1 < arguments.size())
      word = arguments[++index];
    else if (quoting == Quoting::OptionsFile)
      word.erase(0, equals + 1);
    else if (!word.starts_with('-'))
      quoting = isFile(absolutePath(word, directory)) ? Quoting::Path : Quoting::Bare;
    else if (!quoting)
      quoting = isOneOf(word.substr(0, 2), {"-D", "-I", "-L"}) ? quotingAfter(word.substr(0, 2))
                                                               : Quoting::Bare;
    // nvcc passes on a source's real path too.
    if (const std::string real = canonicalPath(word, directory);
        quoting == Quoting::Path && isFile(real) && !isSafePathForNvcc(real))
      throw UserError("nvcc would pass '", real, "' to a shell; rename it");
    if (quoting == Quoting::Macro  ? !isSafeMacro(word)
        : quoting == Quoting::Bare ? !isSafeBare(word)
                                   : !isSafePathForNvcc(word))
      throw UserError("'", word, "' holds a character that nvcc would pass to a shell");
    if (quoting != Quoting::OptionsFile)
      continue;
    if (depth == kMaxDepth)
      throw UserError("options files are nested more than ", kMaxDepth, " deep at ", word);
    for (const std::string &file : split(word, ','))
      checkNvccWords(splitWords(readFile(absolutePath(file, directory))), directory, depth + 1);
  }
}

} // namespace

bool isSafePathForNvcc(std::string_view path) { return !holdsAnyOf(path, "$`\\\""); }

void requireSafeForNvcc(const Strings &arguments, const std::string &directory) {
  checkNvccWords(arguments, directory, 0);
}

} // namespace cuperf
