#pragma once

#include "Core/Json.h"

namespace cuperf {

/// Whether the text begins as a journal of this format does, as far as it goes.
bool isJournal(std::string_view text, std::string_view format);

/// Lines of JSON that one search appends, each on disk before the next. Its functions throw
/// UserError.
class JournalFile {
public:
  /// Creates the file if need be, and keeps other searches from opening it.
  explicit JournalFile(std::string path);
  ~JournalFile();
  JournalFile(const JournalFile &) = delete;
  JournalFile &operator=(const JournalFile &) = delete;

  void append(const Json &entry) const;
  /// Writes only from the first byte that differs.
  void replace(const std::vector<Json> &entries) const;

private:
  void write(std::string_view lines) const;
  [[noreturn]] void fail() const;

  std::string path_;
  int file_;
};

} // namespace cuperf
