#pragma once

#include "Exec/Capture/Capture.h"

#include <set>

namespace cuperf {

/// One kernel of a program, with all that it calls, as digests that no path or line number affects.
struct KernelCode {
  std::string symbol;
  /// The same in every build.
  std::string name;
  std::string instructions;
  /// The initial values of its variables and strings, all together; and of each named variable, in
  /// any order.
  std::string data;
  std::map<std::string, std::string> variables;
  /// The same, in their order.
  std::map<std::string, std::string> layouts;
  /// How often it has each inexact division, reciprocal and root of floats, such as
  /// `div.approx.f32`, and how many exact ones.
  std::map<std::string, int> approximations;
  int exactDivisions = 0;
  /// The places of what orders its accesses for other blocks, and whether it waits for those.
  std::set<std::string> fences;
  /// Those of them that order memory for the host too.
  std::set<std::string> systemFences;
  bool pollsMemory = false;
  /// It is written in one of the toolkit's headers.
  bool isLibrary = false;
  bool isEmpty = false;
  /// The user's lines that it has code for, by the file's path at build time.
  std::map<std::string, std::set<int>> lines;
  size_t launches = 0;
};

/// The kernels of the two programs.
struct DeviceCodes {
  std::vector<KernelCode> baseline, candidate;
  /// Otherwise only the modules that the programs loaded are known.
  bool isComplete = true;
};

/// Leaves out the libraries that both use, which may be vast.
DeviceCodes readDeviceCode(const Capture &baseline, const Capture &candidate, int arch);

/// The kernels of `ours` that `theirs` lacks, or has with other code or data.
std::vector<KernelCode> kernelsOnlyIn(const std::vector<KernelCode> &ours,
                                      const std::vector<KernelCode> &theirs);

/// One section of a program or library; empty where there is none.
std::string sectionOfFile(const std::string &path, const std::string &name);
bool holdsDeviceCode(const std::string &path);

} // namespace cuperf
