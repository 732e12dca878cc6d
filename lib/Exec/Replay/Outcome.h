#pragma once

#include "Exec/Replay/Script.h"
#include "Exec/Replay/Snapshot.h"

namespace cuperf {

/// Some device memory, with neutral addresses.
struct Observation {
  record::Place place;
  Snapshot::Ref contents;
  /// No kernel changed it.
  bool untouched = false;
};

/// All that one run of a program computed.
struct Outcome {
  const Script *script = nullptr;
  /// What the host fetched, in order. Copies of adjoining ranges count as one.
  std::vector<Observation> downloads;
  /// Each buffer as it was freed, by number. Only a replay has these and what follows.
  std::vector<Observation> buffers;
  bool isReplay = false;
  /// Writes to the guard zones.
  Strings strays;
  /// The lines that kernels printed, sorted.
  Strings printed;
  /// What each pinned launch was given, by its number.
  std::vector<Observation> given;
  /// Launches that were left out, as the same launch had just changed nothing.
  size_t skippedRepeats = 0;
  /// Some repeated launch was not left out.
  bool ranRepeats = false;
  /// It is the program's own run.
  bool isRecorded = false;
  /// Its downloads are the inputs' glimpses.
  bool isGlimpse = false;
};

/// `contentsOf` takes a download's line.
std::vector<Observation> joinDownloads(const Script &script,
                                       const std::function<Snapshot::Ref(size_t)> &contentsOf);
/// What the program itself fetched.
Outcome recordedOutcome(const Script &script);

} // namespace cuperf
