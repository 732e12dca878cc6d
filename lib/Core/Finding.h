#pragma once

#include <compare>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace cuperf {

struct Location {
  /// Canonical path.
  std::string file;
  unsigned line = 0;
  /// In bytes, from 1, not counting a byte order mark.
  unsigned column = 0;

  auto operator<=>(const Location &) const = default;
};

/// Without the column, which a rewrite of the kernel's first line may move.
using KernelPlace = std::pair<std::string, unsigned>;
inline KernelPlace kernelPlace(const Location &where) { return {where.file, where.line}; }

/// A message about a place: a note on a finding, or a compile error.
struct Remark {
  Location where;
  std::string text;

  auto operator<=>(const Remark &) const = default;
};

/// Ordered from the most to the least trustworthy.
enum class Certainty { Exact, Assumed, Unknown };

constexpr const char *nameOf(Certainty certainty) {
  return certainty == Certainty::Exact     ? "exact"
         : certainty == Certainty::Assumed ? "assumed"
                                           : "unknown";
}

struct FixIt;

struct Finding {
  std::string check;
  Location where;
  std::string message;
  std::string kernel;
  std::vector<Remark> notes;
  Certainty certainty = Certainty::Exact;
  /// Estimated waste per warp in instruction slots, loops included.
  double estimatedCost = 0;
  /// Kernels that share a launch site each get their own finding there.
  bool isAboutKernel = false;
  /// The configuration's WarningsAsErrors names its check.
  bool isError = false;
  /// Only where fix-its were asked for.
  std::shared_ptr<const FixIt> fix;
  /// The other places that have the same cause.
  std::vector<Location> related;
  /// What to do, which the notes also say; and the rewrite that may do it, with its level if that
  /// is not `exact`.
  std::string advice, rewrite, level;
  /// The share of the kernel's predicted time that a fix would save. None where it is not about
  /// speed.
  std::optional<double> saving;
  /// That is too little to show unless asked for.
  bool isMinor = false;
  bool isLaunched = false;
};

} // namespace cuperf
