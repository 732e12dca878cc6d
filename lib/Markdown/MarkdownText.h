#pragma once

#include "Core/Text.h"

namespace cuperf::markdown {

/// One line in which nothing is markup, a link or a mention, in a table or outside one.
std::string plain(std::string_view text);
/// In a fence longer than any run of backticks within.
std::string fenced(std::string text, std::string_view language);
std::string row(const Strings &cells);
/// A table's first two lines, after a blank one.
std::string tableHead(const Strings &headings);

} // namespace cuperf::markdown
