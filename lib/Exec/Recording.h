#pragma once

#include "Core/Files.h"
#include "Exec/Backend.h"
#include "Exec/Capture/Capture.h"

namespace cuperf {

/// One run of a program, under the recorder.
struct Recording {
  /// Empty for a capture that was made earlier.
  Command command;
  ProcessResult result;
  std::string folder;
  Capture capture;
  std::shared_ptr<ScratchDirectory> scratch;
  /// The files that it wrote, by the user's paths.
  FileContents written;
  /// It was ended after the last download that matters, so its host has not had its say.
  bool isBrief = false;
  bool isDry = false;

  bool canRunAgain() const { return !command.arguments.empty(); }
  bool wasCut() const { return capture.count(record::Event::Kind::Ended) > 0; }
};

/// Whether it has `validation=` lines.
bool printsLines(const Recording &recording);
bool launches(const Recording &recording);
/// Why the run cannot serve at all, to follow "the baseline".
std::optional<std::string> breakdownOf(const Recording &recording);
/// For a recording of no process; to follow "the program".
std::string whyNothingWasSeen(const Recording &recording, const Backend &backend);
/// The programs and libraries of a run, even of one in which the recorder saw nothing.
std::set<std::string> programsOf(const Recording &recording);
/// Takes those that the run reached from `Marks::launches`.
void eraseReached(std::map<std::string, std::string> &launches, const Recording &run);
/// The same kernels in the same shapes.
bool launchAlike(const Capture &one, const Capture &other);

/// How a run differs from a plain one. See `record::Plan`.
struct Disturbance {
  bool dawdles = false;
  bool withholds = false;
  std::string omitted;
  /// By the number of a download, what the host gets in its place.
  std::map<size_t, std::string_view> substitutes;
  bool skipsRepeats = false;
  uint64_t lastDownload = 0;
  bool isDry = false;
  /// New memory of the host's holds no zeros, where that can be chosen.
  bool dirties = false;
};

} // namespace cuperf
