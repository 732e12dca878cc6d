#pragma once

#include "Core/Files.h"

namespace cuperf {

/// What the user asked to have written. One kind never replaces another.
enum class Output { Report, Fixes, Bundle, Profile, JobScript, Database };

/// Throws UserError unless `path` can be written with no loss: it is new, empty, a stream such as
/// /dev/stdout, or an earlier output of this kind that nobody has edited. Call it before the work.
void checkOutput(const std::string &path, Output kind);
/// Throws UserError where the path's folder is missing or read-only, or it is not a file's.
void checkWritable(const std::string &path);

/// Checks again, writes all the files or none, and marks them as ours.
void writeOutputs(const FileContents &files, Output kind);

} // namespace cuperf
