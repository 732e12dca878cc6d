#pragma once

#include "Agent/Toolbox.h"

#include <iosfwd>

namespace cuperf::agent {

/// Serves the toolbox over the Model Context Protocol, one message a line, until `in` ends. With a
/// `patchFolder`, each diff is also written there whole.
void serveMcp(const Terms &terms, const std::string &version, const std::string &patchFolder,
              std::istream &in, std::ostream &out, const Log &log);

} // namespace cuperf::agent
