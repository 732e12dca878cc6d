#pragma once

#include "rewriters/RewriteContext.h"

namespace cuperf {

/// Puts the statements of a host function in the place of a call that is a statement. They must
/// neither jump nor change a parameter. Throws Refusal.
void inlineHostCall(const UnitIndex::Reference &call, const clang::FunctionDecl &helper,
                    const RewriteContext &context, SourceEditor &editor);

} // namespace cuperf
