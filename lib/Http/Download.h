#pragma once

#include "Core/Files.h"
#include "Core/Text.h"

namespace cuperf {

/// Local copies of sources that were named by URL, which last as long as this does. Reports show
/// them by their URLs.
class Downloads {
public:
  /// Replaces each http or https URL among `files`. Throws UserError, also past the limits on size
  /// and time.
  explicit Downloads(Strings &files);

  bool isEmpty() const { return !scratch_; }

private:
  std::optional<ScratchDirectory> scratch_;
};

} // namespace cuperf
