#pragma once

#include "Core/Text.h"

namespace cuperf {

/// Splits a POSIX shell line into its simple commands, without running anything. Quotes, escapes
/// and $VARIABLE are resolved; $(pwd) becomes `.` and $(cat FILE) `@FILE`; other substitutions and
/// redirections are dropped. Throws UserError for an unclosed quote.
std::vector<Strings> splitShellCommands(std::string_view line);

/// Splits at white space, honouring quotes and escapes, as in a compiler's options file.
Strings splitWords(std::string_view text);

/// Whether a path needs no quotes, in a shell line or in a makefile.
bool isPlainPath(std::string_view path);

/// A shell line that gives exactly these words.
std::string shellLine(const Strings &words);

} // namespace cuperf
