#pragma once

#include "Core/Text.h"

namespace cuperf {

// nvcc runs each of its steps through a shell. It puts paths and macros between double quotes, and
// pastes other values as they are.

/// Whether a path stays one word between double quotes.
bool isSafePathForNvcc(std::string_view path);

/// Throws UserError for an argument, also in an options file, that the shell would act on. Paths
/// are taken from `directory`.
void requireSafeForNvcc(const Strings &arguments, const std::string &directory);

} // namespace cuperf
