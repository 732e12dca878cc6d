#pragma once

#include "Exec/JournalFile.h"
#include "Exec/Verdict.h"
#include "Tune/Space.h"

#include <map>

namespace cuperf::tune {

/// What became of one variant.
struct Trial {
  Settings settings;
  /// A verdict's name, or "unvalidated" from the model.
  std::string verdict;
  std::string reason;
  std::string log;
  /// "measured" or "predicted"; empty where there is no figure.
  std::string source;
  /// Over the baseline of the same run.
  double speedup = 0;
  /// These are only measured.
  double milliseconds = 0;
  double baselineMilliseconds = 0;
  Interval interval;
  bool timesDiffer = false;
  /// A leader, measured afresh in turn with the baseline. It replaces the earlier trial.
  bool confirms = false;
  /// A digest of what it and its baseline were built from. Journals may lack it.
  std::string build;

  bool canWin() const { return verdict == "match" || verdict == "unvalidated"; }
};

/// The results of one search on one machine.
struct Findings {
  /// A digest of the sources, the space and the checks.
  std::string search;
  std::string backend;
  std::string gpu;
  /// "2/4", or empty.
  std::string shard;
  /// Of the whole space.
  size_t size = 0;
  std::vector<Trial> trials;
};

/// A file of findings: one line for the search, and one for each trial, on disk before the next
/// starts.
class Journal {
public:
  /// Whose file it is. What does not hold in the cache's is dropped; the user's is refused.
  enum class Owner { Cache, User };

  /// Reads what an earlier run left, unless `fresh`; damaged lines are dropped. Throws UserError
  /// where the file belongs to another search, is no journal, or is in use.
  Journal(std::string path, Owner owner, Findings heading, bool fresh);

  /// Drops the trials of other builds than `builds` gives. Throws UserError.
  void keepOnly(const std::map<Settings, std::string> &builds);
  void add(const Trial &trial);
  const Findings &findings() const { return findings_; }

private:
  void rewrite();
  [[noreturn]] void refuse() const;

  std::string path_;
  Owner owner_;
  JournalFile file_;
  Findings findings_;
};

/// A last line that was cut short is left out. Throws UserError.
Findings readJournal(const std::string &path);

} // namespace cuperf::tune
