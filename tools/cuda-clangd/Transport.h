#pragma once

#include "Report/Annotations.h"

namespace cuperf {

/// What later requests for the file's hints, hovers and lenses get, in addition to clangd's own.
void annotate(const std::string &canonicalFile, std::string text, Annotations annotations);

} // namespace cuperf
