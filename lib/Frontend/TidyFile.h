#pragma once

#include "Core/Finding.h"

namespace cuperf {

/// clang-tidy drops a whole .clang-tidy for one key that it does not know, or that has no value.
/// This is the text without such keys, each of the others on the line where it was. Unknown keys
/// are added to `problems`. Throws UserError for bad YAML, and for a key that looks misspelt.
std::string usableTidyText(std::string_view text, const std::string &path,
                           std::vector<Remark> &problems);

} // namespace cuperf
