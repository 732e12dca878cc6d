// The comments that mark what a rewrite added beside a kernel: a specialised copy, and its
// launcher.
#pragma once

#include "Core/Text.h"

namespace cuperf {

struct GeneratedRegion {
  /// Whole lines. Without its closing comment, the region is empty.
  size_t begin = 0, end = 0;
  std::string launcher;
  /// Empty where the region only declares the launcher.
  std::string kernel;
  /// The kernels whose launches followed that one's, and were fused with it.
  Strings followers;
  /// The options that make it again, each as one word.
  Strings options;
  /// Of each kernel's own text, and then of all that each checked configuration reads.
  Strings digests;

  bool isMadeFrom(std::string_view name) const;
};

/// The file with the code that generated kernels share, its namespace, and how it starts.
constexpr std::string_view kGeneratedHeader = "cuda_rewrite_mma.cuh";
constexpr std::string_view kGeneratedNamespace = "cuda_rewrite";
constexpr std::string_view kHeaderBegin = "// cuda-rewrite header:";

constexpr std::string_view kRegionEnd = "// cuda-rewrite end";
/// Starts the first comment of a kernel that was changed in place, and is not to be changed so
/// again.
constexpr std::string_view kChangedInPlace = "// cuda-rewrite:";

/// The comment that opens the region, without a final line break.
std::string openingOf(const GeneratedRegion &region);
std::vector<GeneratedRegion> generatedRegionsIn(std::string_view text);

/// Adds a digest of the code to its closing comment. Spacing and comments do not count.
std::string sealed(std::string code);
/// Whether the code is as it was generated.
bool isSealed(std::string_view code);

/// Starts the comment ahead of a launcher.
constexpr std::string_view kLauncherComment = "// Launches the kernel above";
/// The comment ahead of the declaration with which a launcher chooses by speed alone.
std::string variantsComment(size_t variants);
/// The most variants that a launcher in the text chooses among by speed; 0 if there is none.
int mostVariantsIn(std::string_view text);

/// 0 for the original kernel, and from 1 on a launcher's variants, or its last.
constexpr const char *kForcedVariantVariable = "CUDA_REWRITE_VARIANT";
/// The same lines, with launchers that obey that environment variable wherever it is legal. One
/// that has no choice to make can still be told to fall back.
std::string withVariantsForced(std::string_view text);

} // namespace cuperf
