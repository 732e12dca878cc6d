#pragma once

#include "Core/Text.h"

#include <set>

namespace cuperf {

bool isSourceOrHeader(const std::string &file);
/// Whether the file is a source, a build file, a script or a program's settings.
bool mayMentionPaths(const std::string &file);
/// The words of a command line or script that may be paths, as they are spelled.
std::set<std::string> pathsInScript(std::string_view text);
/// The same for a file: in a source, only its strings count.
std::set<std::string> pathsInFile(const std::string &file, std::string_view text);

/// Whether a canonical path belongs to the system or to an installed compiler, which builds only
/// read, and which do not work from a partial copy.
bool isInstalled(const std::string &path);
std::string homeFolder();
/// The root, home and temporary folders, which hold much that is no part of any project.
bool isCommonFolder(const std::string &path);
std::string withoutLastSlash(const std::string &path);
bool isWithinAny(std::string path, const std::set<std::string> &folders);
/// The path itself, or its nearest ancestor that exists.
std::string existingPartOf(std::string path);

} // namespace cuperf
