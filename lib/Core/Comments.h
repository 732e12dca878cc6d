// Source text without what a compiler ignores, for the programs that do not link Clang.
#pragma once

#include <string>
#include <string_view>

namespace cuperf {

/// Puts blanks in their place, so that offsets and lines stay as they are.
std::string withoutComments(std::string_view text, bool keepsLiterals);
std::string withoutBlanks(std::string_view text);

} // namespace cuperf
