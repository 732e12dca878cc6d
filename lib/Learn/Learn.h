#pragma once

#include "Core/Json.h"
#include "Core/Process.h"

namespace cuperf {

struct LearnedBuild {
  ProcessResult build;
  /// Entries of compile_commands.json, in the order of their files.
  Json entries = Json::array();
  /// Folders of headers that the commands name, and that went away with the build.
  Strings vanishedFolders;
};

/// Runs a build on the user's terminal, and finds its compile commands: those that it starts, and
/// those of the ninja files that it reads. Ctrl-C ends the build alone. Throws UserError.
LearnedBuild learnBuild(const Strings &command);

/// `entries`, and those of `earlier` for other files that still exist. An incremental build shows
/// only what it compiles again.
Json mergeEntries(const Json &entries, const Json &earlier);

} // namespace cuperf
