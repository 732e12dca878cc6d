#pragma once

#include <string>
#include <vector>

namespace cuperf {

struct RawToken {
  /// With continued lines joined, and digraphs in their usual spelling.
  std::string text;
  unsigned line = 0;
  bool isWord = false;
  bool startsLine = false;
  bool isSpaced = false;
  size_t offset = 0;
};

/// The tokens of CUDA source, without its comments. Nothing is expanded, and no file is read.
std::vector<RawToken> rawTokensOf(const std::string &source);

} // namespace cuperf
