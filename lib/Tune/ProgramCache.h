#pragma once

#include "Exec/Build/Builder.h"

namespace cuperf::tune {

/// Builds the variant, unless a program was once built from the same contents with the same flags.
Program buildCached(Builder &builder, const Variant &variant, const Command &asRun);
/// Removes the programs that were used longest ago, down to the cache's limit.
void pruneProgramCache();

} // namespace cuperf::tune
