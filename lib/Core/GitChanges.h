#pragma once

#include "Core/Finding.h"

#include <map>
#include <set>

namespace cuperf {

/// The top of the work tree that holds `folder`, or nothing. It does not run git.
std::string workTreeOf(const std::string &folder);

/// The lines that the work tree around the working directory has added or changed.
class GitChanges {
public:
  /// Compares with the commit where HEAD left `revision`. Throws UserError if git cannot.
  explicit GitChanges(const std::string &revision);

  bool contains(const Location &where) const;

private:
  void readDiff(std::string_view diff, const std::string &root);
  void countLinesAsCompiler();

  /// For each file, the first line and the number of lines of each change.
  std::map<std::string, std::map<unsigned, unsigned>> ranges_;
  std::set<std::string> untracked_;
};

} // namespace cuperf
