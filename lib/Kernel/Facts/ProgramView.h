#pragma once

#include <set>
#include <string>

namespace cuperf {

/// What is known of the program beyond one translation unit.
struct ProgramView {
  /// Every unit of the build was read.
  bool coversBuild = false;
  /// Functions that other CUDA units use without defining them.
  std::set<std::string> calledElsewhere;
  /// Identifiers in the build's other sources, which were not parsed.
  std::set<std::string> mentionedElsewhere;
  /// Another unit includes the main file of this one.
  bool includedElsewhere = false;
  /// nvcc's --restrict.
  bool restrictsArguments = false;
  /// Kernels that this unit alone defines, and that other units, which can be edited, launch.
  std::set<std::string> launchedElsewhere;
  /// Where there are such kernels: the functions that other units define.
  std::set<std::string> definedElsewhere;
};

} // namespace cuperf
