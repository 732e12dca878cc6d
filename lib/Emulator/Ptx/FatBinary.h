#pragma once

#include <string>
#include <vector>

namespace cuperf::emulator {

/// PTX or machine code, as nvcc embeds it in a program.
struct EmbeddedCode {
  /// Its entry in the fat binary, header included.
  std::string_view entry;
  int arch;

  /// Unpacks it, where it is compressed.
  std::string text() const;
};

/// The fat binaries behind the argument of __cudaRegisterFatBinary. There are several
/// after separate compilation.
std::vector<std::string_view> unwrap(const void *wrapper);

bool isFatBinary(std::string_view bytes);

/// Of each fat binary in `bytes`, the PTX for the newest architecture up to `arch`, or else for
/// the oldest.
std::vector<EmbeddedCode> findPtx(std::string_view bytes, int arch);
/// The same for machine code.
std::vector<EmbeddedCode> findCubins(std::string_view bytes, int arch);

} // namespace cuperf::emulator
