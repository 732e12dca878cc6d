#pragma once

#include "Core/Files.h"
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
};

} // namespace cuperf
