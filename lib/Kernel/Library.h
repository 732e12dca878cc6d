#pragma once

#include "Frontend/SourceMap.h"

namespace cuperf {

/// What a function of the toolkit or the standard library does, as far as analyses care.
enum class LibraryRole {
  /// A function of its arguments alone.
  Pure,
  /// Takes the address as its first argument.
  Load,
  Store,
  Atomic,
  BlockBarrier,
  Fence,
  /// Its meaning depends on which threads share a warp.
  WarpLevel,
  Other,
};

/// Of the toolkit or the standard libraries. Other system headers hold code like the user's.
bool isLibraryFunction(const clang::FunctionDecl &function, const SourceMap &source);
/// For library functions only: a user's function means what its body says, whatever its name.
LibraryRole roleOf(const clang::FunctionDecl &function);
/// Whether the order of two such atomics on one address leaves no trace there, rounding aside.
bool commutesWithItself(const clang::FunctionDecl &atomic);

} // namespace cuperf
