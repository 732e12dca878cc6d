#include "Exec/GpuTurn.h"

#include "Core/Error.h"
#include "Core/Files.h"
#include "Exec/CacheFolder.h"
#include "Record/Hash.h"
#include "Record/TurnRequests.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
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

int openPipe(const std::string &path) {
  return ::mkfifo(path.c_str(), 0600) == 0 ? ::open(path.c_str(), O_RDWR | O_CLOEXEC) : -1;
}

constexpr char kProgramEnded = 'e';

} // namespace

GpuTurn::GpuTurn(const Backend &backend, Use use)
    : GpuTurn(backend.gpu().empty() ? "" : lockFileOfGpu(), use) {}

GpuTurn::GpuTurn(const std::string &lockFile, Use use) : lockFile_(lockFile), use_(use) {
  resume();
}

void GpuTurn::resume() {
  if (lockFile_.empty())
    return;
  // Whoever waits holds the door, or those who share could keep the GPU among themselves for ever.
  const int door = openLocked(lockFile_ + ".door", LOCK_EX);
  file_ = openLocked(lockFile_, use_ == Use::Alone ? LOCK_EX : LOCK_SH);
  closeLocked(door);
}

void GpuTurn::leave() {
  if (file_ >= 0)
    closeLocked(std::exchange(file_, -1));
}

TurnKeeper::TurnKeeper(const Backend &backend, GpuTurn::Use use, const std::string &directory)
    : TurnKeeper(backend.gpu().empty() ? "" : lockFileOfGpu(), use,
                 findInstalled("lib/libCudaCapture.so") ? directory : "") {}

TurnKeeper::TurnKeeper(const std::string &lockFile, GpuTurn::Use use,
                       const std::string &directory) {
  if (!lockFile.empty() && !directory.empty()) {
    grants_ = openPipe(directory + record::kGrantsPipe);
    requests_ = openPipe(directory + record::kRequestsPipe);
  }
  if (grants_ >= 0 && requests_ >= 0)
    server_ = std::thread([this, lockFile, use] { serve(lockFile, use); });
  else
    turn_.emplace(lockFile, use);
}

TurnKeeper::~TurnKeeper() {
  if (server_.joinable()) {
    std::ignore = ::write(requests_, &kProgramEnded, 1);
    server_.join();
  }
  for (const int pipe : {requests_, grants_})
    if (pipe >= 0)
      ::close(pipe);
}

/// A program's processes share one turn.
void TurnKeeper::serve(const std::string &lockFile, GpuTurn::Use use) {
  size_t users = 0;
  for (char request = 0; request != kProgramEnded;) {
    if (::read(requests_, &request, 1) != 1)
      continue;
    if (request == record::kWantsGpu) {
      isWaiting_ = true;
      if (users++ == 0)
        turn_.emplace(lockFile, use);
      isWaiting_ = false;
      std::ignore = ::write(grants_, &request, 1);
    } else if (request == record::kLeavesGpu && --users == 0) {
      turn_.reset();
    }
  }
}

} // namespace cuperf
