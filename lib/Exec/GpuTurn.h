#pragma once

#include "Exec/Backend.h"

#include <atomic>
#include <thread>
#include <utility>

namespace cuperf {

/// A claim on a GPU, which all of a user's commands on one machine honour: any number may run
/// programs on it together, but one that times has it alone. A thread holds one turn at most.
class GpuTurn {
public:
  enum class Use { Shared, Alone };

  /// Waits for the turn. Without a GPU, or a cache folder for the lock, it claims nothing.
  GpuTurn(const Backend &backend, Use use);
  GpuTurn(const std::string &lockFile, Use use);
  GpuTurn(const GpuTurn &) = delete;
  GpuTurn &operator=(const GpuTurn &) = delete;
  ~GpuTurn() { leave(); }

  bool isShared() const { return file_ >= 0 && use_ == Use::Shared; }
  /// A pair around work of the host alone, during which others may time.
  void leave();
  void resume();

private:
  const std::string lockFile_;
  const Use use_;
  int file_ = -1;
};

/// Holds a turn for a recorded program, but only while its recorder asks for one. The program may
/// not be able to reach the lock from its sandbox.
class TurnKeeper {
public:
  /// `directory` is the plan's. Where the recorder could not ask, the turn is held throughout.
  TurnKeeper(const Backend &backend, GpuTurn::Use use, const std::string &directory);
  TurnKeeper(const std::string &lockFile, GpuTurn::Use use, const std::string &directory);
  TurnKeeper(const TurnKeeper &) = delete;
  TurnKeeper &operator=(const TurnKeeper &) = delete;
  ~TurnKeeper();

  bool isWaiting() const { return isWaiting_; }

private:
  void serve(const std::string &lockFile, GpuTurn::Use use);

  int requests_ = -1, grants_ = -1;
  std::optional<GpuTurn> turn_;
  std::atomic<bool> isWaiting_ = false;
  std::thread server_;
};

} // namespace cuperf
