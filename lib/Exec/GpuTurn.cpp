#include "Exec/GpuTurn.h"

#include "Core/Error.h"
#include "Exec/CacheFolder.h"
#include "Record/Hash.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace cuperf {
namespace {

std::string lockFileOfGpu() {
  const char *visible = std::getenv("CUDA_VISIBLE_DEVICES");
  const Strings devices = split(visible ? visible : "", ',');
  char host[256] = {};
  ::gethostname(host, sizeof host - 1);
  // Slurm numbers each job's GPUs from 0, and says which they really are.
  const char *granted = std::getenv("SLURM_JOB_GPUS");
  const std::string device = granted ? granted : devices.empty() ? "0" : devices[0];
  try {
    return concat(cacheFolder("locks"), "/", record::digestOf(concat(&host[0], " ", device)));
  } catch (const UserError &) {
    return {};
  }
}

int openLocked(const std::string &path, int how) {
  const int file = ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  while (::flock(file, how) != 0 && errno == EINTR) {
  }
  return file;
}

/// A child that another thread has just forked may hold a copy of the descriptor.
void closeLocked(int file) {
  ::flock(file, LOCK_UN);
  ::close(file);
}

} // namespace

GpuTurn::GpuTurn(const Backend &backend, Use use)
    : GpuTurn(backend.gpu().empty() ? "" : lockFileOfGpu(), use) {}

GpuTurn::GpuTurn(const std::string &lockFile, Use use) {
  if (lockFile.empty())
    return;
  // Whoever waits holds the door, or those who share could keep the GPU among themselves for ever.
  const int door = openLocked(lockFile + ".door", LOCK_EX);
  file_ = openLocked(lockFile, use == Use::Alone ? LOCK_EX : LOCK_SH);
  closeLocked(door);
}

GpuTurn::~GpuTurn() {
  if (file_ >= 0)
    closeLocked(file_);
}

} // namespace cuperf
