#pragma once

#include "Exec/Build/Builder.h"

namespace cuperf::tune {

/// Builds the variant, unless a program with its `digest` was built before and `fresh` is false.
Program buildCached(Builder &builder, const Variant &variant,
                    const std::optional<std::string> &digest, const std::string &source,
                    bool fresh);

} // namespace cuperf::tune
