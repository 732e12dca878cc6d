#pragma once

#include "Core/TextEdit.h"
#include "Kernel/UnitIndex.h"

// A second kernel is a copy, so it may be made from a plainer text than the user's: one without
// references, helpers that take pointers, indexes that change their values, or loops right inside
// one another.
namespace cuperf::plain {

/// Edits inside the kernel's body that keep its meaning and its lines, and make it one step
/// plainer. They are for a copy in memory, never for the user's file.
EditSet plainerFormOf(const clang::FunctionDecl &kernel, const UnitIndex &index);

} // namespace cuperf::plain
