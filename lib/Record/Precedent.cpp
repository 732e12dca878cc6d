#include "Record/Precedent.h"

#include "Record/Plan.h"

namespace cuperf::record {

Precedent::Precedent(const std::string &directory)
    : data_(directory + "/" + kBaseFile, std::ios::binary) {
  std::ifstream index(directory + "/" + kPrecedentFile);
  bool isDownload = false;
  for (Blob blob; index >> isDownload >> blob.offset >> blob.size >> blob.hash >> blob.isDigest;) {
    blob.isBorrowed = !blob.isDigest;
    (isDownload ? downloads_ : uploads_).push_back(blob);
  }
}

std::optional<Blob> Precedent::next(bool isDownload, size_t bytes) {
  std::deque<Blob> &blobs = isDownload ? downloads_ : uploads_;
  latest_.reset();
  if (!blobs.empty() && blobs.front().size == bytes)
    latest_ = blobs.front();
  if (!blobs.empty())
    blobs.pop_front();
  return latest_;
}

std::string Precedent::fetched() {
  std::string bytes(latest_ && !latest_->isDigest ? latest_->size : 0, '\0');
  data_.seekg(static_cast<std::streamoff>(latest_.value_or(Blob()).offset));
  data_.read(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  return bytes;
}

} // namespace cuperf::record
