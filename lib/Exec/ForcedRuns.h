#pragma once

#include "Exec/Candidate.h"
#include "Exec/Recording.h"

#include <future>

namespace cuperf {

/// A second build of a candidate, whose generated launchers take the variant that they are told to,
/// and a run of that for each variant.
class ForcedRuns {
public:
  using Record = std::function<Recording(const Command &)>;

  /// With `isEager`, variants 1 to `most` start at once, side by side. Others run when asked for.
  ForcedRuns(const Candidate &source, int most, bool isEager, const Record &record);

  const Program &program() const { return program_; }
  /// The original, which is 0, comes last, as it has seldom changed.
  std::vector<int> variants() const;
  /// Once for each variant, if the program was built.
  Recording take(int variant) { return runs_.at(variant).get(); }

private:
  const Program program_;
  std::vector<std::future<Recording>> runs_;
};

} // namespace cuperf
