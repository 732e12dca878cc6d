#pragma once

#include "Core/Text.h"

namespace cuperf {

/// Keeps a child from writing anywhere but in the scratch root and on devices. It guards against
/// accidents, and is no defence against a hostile program.
struct Sandbox {
  enum class Kind {
    /// The system offers no way.
    None,
    /// Landlock refuses the writes.
    Landlock,
    /// A mount namespace, in which all else is read-only and `mounts` apply.
    View,
  };
  /// The best that the system offers, or a lesser one that $CUDA_BENCH_SANDBOX names.
  static Kind available();

  struct Mount {
    std::string source, target;
  };

  /// An empty folder at which a view shows the real root folder, read-only. It comes first.
  std::string originals;
  /// Folders in the scratch root, and the paths at which a view shows them.
  std::vector<Mount> mounts;
  Kind kind = Kind::None;
  /// Real folders that a view shows writable, each at an empty folder in the scratch root.
  std::vector<Mount> openings;
  /// The user's files and folders that were too large to copy.
  Strings withheld;

  /// Notes for the log of a command that failed, where the sandbox may be the cause.
  std::string explain(std::string_view log) const;
  /// For a child of one thread, before its exec. Sets errno where it fails.
  bool enter() const;
};

} // namespace cuperf
