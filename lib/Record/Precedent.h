#pragma once

#include "Record/Event.h"

#include <deque>
#include <fstream>

namespace cuperf::record {

/// The uploads and downloads of the run that a dry run repeats, from `kPrecedentFile`.
class Precedent {
public:
  explicit Precedent(const std::string &directory);

  /// The data of the next such copy, if it had this size.
  std::optional<Blob> next(bool isDownload, size_t bytes);
  /// What the download that was last asked for fetched; empty if that was not stored.
  std::string fetched();

private:
  std::deque<Blob> uploads_, downloads_;
  std::optional<Blob> latest_;
  std::ifstream data_;
};

} // namespace cuperf::record
