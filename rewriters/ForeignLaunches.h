#pragma once

#include "Core/TextEdit.h"
#include "Kernel/UnitModel.h"

namespace cuperf {

/// A unit's launches of a kernel that another unit defines.
struct ForeignLaunches {
  /// See launchKeyOf.
  std::string key;
  /// They declare the host function of a second kernel, whose name is left open, and call it.
  EditSet edits;

  EditSet editsFor(const std::string &launcher) const;
};

std::vector<ForeignLaunches> foreignLaunchesOf(const UnitModel &unit);

} // namespace cuperf
