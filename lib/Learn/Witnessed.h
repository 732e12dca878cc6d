#pragma once

#include <string_view>

// What the library that `learn` loads into a build has in common with the reader of its log. Each
// file of the log is one process: its working directory, then its command, each word ended by a 0.
namespace cuperf::learn {

/// Names the log's folder.
constexpr const char *kLogVariable = "CUDA_REWRITE_LEARN";

/// By a program's name, without its folder: g++-12 and aarch64-linux-gnu-gcc count.
constexpr bool isCompiler(std::string_view name) {
  const size_t version = name.find_last_not_of("0123456789.");
  if (version != std::string_view::npos && name[version] == '-')
    name.remove_suffix(name.size() - version);
  name.remove_prefix(name.rfind('-') + 1);
  for (const std::string_view known :
       {"nvcc", "hipcc", "cc", "c++", "gcc", "g++", "clang", "clang++", "nvc", "nvc++"})
    if (name == known)
      return true;
  return false;
}

/// On a hit they start no compiler.
constexpr bool isCompilerCache(std::string_view name) {
  return name == "ccache" || name == "sccache";
}

constexpr bool isNinja(std::string_view name) { return name == "ninja" || name == "ninja-build"; }

} // namespace cuperf::learn
