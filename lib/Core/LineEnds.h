#pragma once

#include <string>
#include <string_view>

// To a compiler, a CR with no LF after it ends a line too. To git and patch it does not.
namespace cuperf {

bool hasLoneCarriageReturn(std::string_view text);

/// With an LF for each lone CR, so that its lines are the compiler's and no byte moves.
std::string withLineFeeds(std::string_view text);

/// Undoes `withLineFeeds(original)` in a text that was edited since. Lines that were kept get their
/// own ends back, and new ones end as the line before them.
std::string withLineEndsOf(std::string_view original, std::string_view edited);

} // namespace cuperf
