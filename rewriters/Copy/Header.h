#pragma once

#include "rewriters/Copy/Specialisation.h"

namespace cuperf {

/// Has the kernel's file include the generated header, unless it does already. Throws Refusal.
void includeGeneratedHeader(Specialisation &owner);

} // namespace cuperf
