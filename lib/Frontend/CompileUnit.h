#pragma once

#include "Core/Gpu.h"
#include "Core/Text.h"

#include <map>

namespace cuperf {

/// One source file, and what its compile command says about how to read it.
struct CompileUnit {
  enum class Dialect { Nvcc, Clang, HostOnly };

  /// Canonical path.
  std::string file;
  /// The path as the command has it; quoted includes are looked up beside this one.
  std::string spelledFile;
  std::string directory;
  std::string compiler;
  Dialect dialect = Dialect::Nvcc;
  /// Include paths, macros and language options, in Clang's spelling.
  Strings parserFlags;
  /// Options that change register use, in nvcc's spelling.
  Strings codegenFlags;
  /// The virtual ones, which set __CUDA_ARCH__, in ascending order; empty where the command names
  /// none. They may be newer than `knownArchitectures`.
  std::vector<Arch> architectures;
  /// The newest known GPU that each is assembled for, where `code=` names another than its own.
  std::map<Arch, Arch> assembledFor;
  /// nvcc's --restrict: no kernel argument aliases another.
  bool restrictsArguments = false;
  /// Why the command cannot be used. Such a unit fails, and the others go on.
  std::string error;

  /// The known architecture whose limits hold for a target's code, or else come nearest.
  Arch hardwareOf(Arch target) const;
  bool operator==(const CompileUnit &) const = default;
};

bool isKnown(Arch arch);

/// Reads the arguments of nvcc or of clang, without the program's name, into `unit`.
/// Throws UserError for a name that is no architecture, or an unreadable options file.
void applyCompilerArguments(const Strings &arguments, CompileUnit &unit);

/// What nvcc's flags make of arithmetic in `float`.
enum class Precision {
  Full,
  /// Divisions or square roots are approximate.
  FastDivision,
  FastMath
};
Precision precisionOf(const CompileUnit &unit);

} // namespace cuperf
