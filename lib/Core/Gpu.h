#pragma once

#include <compare>
#include <span>
#include <string>
#include <string_view>

namespace cuperf {

/// A compilation target such as sm_90a.
struct Arch {
  int number = 75;
  /// 'a' for architecture-specific features, 'f' for a family's, or 0.
  char suffix = 0;

  std::string name() const;
  auto operator<=>(const Arch &) const = default;
};

/// Takes sm_90, compute_90a, lto_90 or 90. Throws UserError for an architecture that is not known.
Arch parseArch(std::string_view text);

/// The limits of one streaming multiprocessor, and of the blocks on it.
struct ArchLimits {
  int number;
  int maxThreadsPerSm;
  int maxBlocksPerSm;
  int sharedKibPerSm;
  /// With the opt-in of cudaFuncSetAttribute.
  int sharedKibPerBlock;

  static constexpr int kMaxThreadsPerBlock = 1024;
  static constexpr int kMaxBlockDepth = 64;
  static constexpr int kMaxGridHeight = 65535;
  static constexpr int kRegistersPerSm = 65536;
  static constexpr int kDefaultSharedBytes = 48 * 1024;
};

std::span<const ArchLimits> knownArchitectures();
const ArchLimits &limitsOf(Arch arch);

} // namespace cuperf
