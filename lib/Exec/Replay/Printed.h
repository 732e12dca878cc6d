#pragma once

#include "Core/Text.h"

#include <algorithm>
#include <cstdio>
#include <sys/mman.h>
#include <unistd.h>

namespace cuperf {

/// Collects what kernels print, which goes to this process's standard output.
class Printed {
public:
  Printed() {
    std::fflush(stdout);
    ::dup2(file_, STDOUT_FILENO);
  }
  ~Printed() {
    std::fflush(stdout);
    ::dup2(original_, STDOUT_FILENO);
    ::close(original_);
    ::close(file_);
  }
  Printed(const Printed &) = delete;
  Printed &operator=(const Printed &) = delete;

  /// Of the innermost one.
  static size_t size() {
    std::fflush(stdout);
    return std::max<off_t>(::lseek(STDOUT_FILENO, 0, SEEK_END), 0);
  }

  Strings sortedLines() const {
    std::string text(size(), '\0');
    text.resize(std::max<ssize_t>(::pread(file_, text.data(), text.size(), 0), 0));
    Strings lines = split(text, '\n');
    std::sort(lines.begin(), lines.end());
    return lines;
  }

private:
  int file_ = ::memfd_create("printed", MFD_CLOEXEC);
  int original_ = ::dup(STDOUT_FILENO);
};

} // namespace cuperf
