#pragma once

#include "Core/Toolkit.h"
#include "Frontend/CompileUnit.h"

#include <span>

namespace cuperf {

/// Where the embedded headers appear to be.
constexpr std::string_view kEmbeddedRoot = "/cuda-rewrite";
constexpr const char *kPrelude = "nvcc_prelude.h";

struct EmbeddedHeader {
  std::string_view name;
  std::string_view text;
};
std::span<const EmbeddedHeader> embeddedHeaders();
/// That of `kGeneratedHeader`. A parse finds it among those until a diff has added the file.
std::string_view generatedHeaderText();

/// The arguments that make Clang read the unit as its own compiler does for one target.
Strings clangArguments(const CompileUnit &unit, Arch arch, const std::optional<Toolkit> &toolkit,
                       std::string_view headerRoot = kEmbeddedRoot);

/// Whether nvcc accepts what this Clang error objects to, and Clang's AST is whole in spite of it.
bool isAcceptedByNvcc(unsigned diagnostic);

struct Insertion {
  size_t offset;
  std::string_view text;
};
/// The `typename` or `template` that nvcc does without, if that is what an error at `at` is about.
std::optional<Insertion> missingKeyword(unsigned diagnostic, std::string_view source, size_t at);

/// Closes up launches spelled `<< <` and `>> >`, moving no other byte. False if there is none.
bool joinSpacedChevrons(std::string &source);

} // namespace cuperf
