#pragma once

#include "Kernel/Facts/ProgramView.h"
#include "Kernel/UnitIndex.h"

namespace cuperf {

struct Callers {
  std::vector<UnitIndex::Reference> calls;
  /// Why `calls` may not be all of them.
  std::optional<Remark> incomplete;
};

/// The calls or launches of a function, and whether there can be others.
Callers callersOf(const clang::FunctionDecl &definition, const UnitIndex &index,
                  const ProgramView &program);

/// The unit has `main` and needs nothing but libraries, so that it is the whole program.
bool isWholeProgram(const UnitIndex &index);

/// The overloads and explicit specialisations that a call by the same name may choose.
std::vector<const clang::FunctionDecl *> rivalsOf(const clang::FunctionDecl &function);

} // namespace cuperf
