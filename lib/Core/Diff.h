#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cuperf {

/// A run of lines replaced by another. Lines count from 0 and ends are exclusive.
struct LineChange {
  size_t oldBegin, oldEnd, newBegin, newEnd;
};

/// The changes, in order. Of two copies of a passage, the first is the one that was kept.
std::vector<LineChange> changedLines(std::string_view before, std::string_view after);

/// The line (from 1) of the old text that line `line` of the new text came from.
unsigned originalLine(const std::vector<LineChange> &changes, unsigned line);

/// A diff in git's format with a/ and b/ prefixes; empty where the texts are equal. If there is
/// no text before, it adds the file.
std::string unifiedDiff(const std::string &path, std::string_view before, std::string_view after);

} // namespace cuperf
