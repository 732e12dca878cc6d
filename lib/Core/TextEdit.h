#pragma once

#include "Core/Finding.h"
#include "Core/GeneratedCode.h"

#include <map>
#include <optional>
#include <string_view>

namespace cuperf {

struct TextEdit {
  /// Canonical path.
  std::string file;
  size_t offset = 0;
  size_t length = 0;
  std::string text;

  auto operator<=>(const TextEdit &) const = default;
};

/// Edits that apply together or not at all. Insertions at one offset keep their order.
using EditSet = std::vector<TextEdit>;

bool overlap(const EditSet &first, const EditSet &second);
/// `contents` with those of the edits that belong to `file`.
std::string applyEdits(const std::string &file, std::string_view contents, const EditSet &edits);

/// What a rewrite promises; see docs/rewrites.md.
enum class SafetyLevel { Exact, Reorder, Approximate, Assume };

constexpr const char *nameOf(SafetyLevel level) {
  constexpr const char *kNames[] = {"exact", "reorder", "approximate", "assume"};
  return kNames[static_cast<int>(level)];
}

/// The host function of a second kernel, and what tells the kernel that it stands for from others.
struct ExportedLauncher {
  std::string key, name;
};

/// What the edits that add a specialised kernel leave open until all its instantiations agree.
struct OpenCopy {
  GeneratedRegion region;
  /// For each configuration that was checked, a constant expression that holds in it.
  Strings tests;
};

/// A kernel that was written from the IR, and the canonical form that each instance is to have.
struct MeantKernel {
  std::string name;
  Strings forms;
};

/// What a rewriter makes of one opportunity: edits, or the reason for none.
struct Proposal {
  std::string rewrite;
  std::string kernel;
  Location kernelLocation;
  /// The array, access or kernel to be improved.
  Location subject;
  /// The place of the finding that the edits answer.
  Location finding;
  SafetyLevel level = SafetyLevel::Exact;
  std::string summary;
  EditSet edits;
  std::optional<Remark> refusal;
  /// Those of `edits` that redirect launches, which differ between units and instantiations.
  EditSet launchEdits;
  /// Set where other units are to redirect their launches too.
  std::optional<ExportedLauncher> exported;
  std::optional<OpenCopy> copy;
  MeantKernel meant;
  /// What it assumes, and what its launcher tests, each as a sentence.
  Strings preconditions;
  /// The refusal only says why a kernel with a finding got no rewrite at all.
  bool isExplanation = false;
  /// The further rewrites that went into the same specialised kernel.
  Strings refinements;
  /// The other kernels that went into it, by their places.
  std::map<Location, std::string> followers;
  /// Where the generated header must be, if the edits need it.
  std::string header;
};

} // namespace cuperf
