#pragma once

#include "Exec/JournalFile.h"
#include "Optimize/Attempt.h"

namespace cuperf::optimize {

/// The screening's results: a line for the search, then one for each variant, on disk before the
/// next is judged.
class Journal {
public:
  /// Throws UserError where the file is there, and is something else.
  static void check(const std::string &path);

  /// Keeps the file's entries if they belong to the same `search` and `build`, and otherwise starts
  /// afresh. Throws UserError where the file is in use, or is no journal.
  Journal(const std::string &path, const std::string &search, const std::string &build, bool fresh);

  const Attempt *find(const KernelVariant &variant) const;
  void add(const KernelVariant &variant, const Attempt &attempt);

private:
  JournalFile file_;
  std::map<std::string, Attempt> attempts_;
};

} // namespace cuperf::optimize
