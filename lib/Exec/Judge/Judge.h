#pragma once

#include "Exec/GpuTurn.h"
#include "Exec/Judge/Case.h"

#include <functional>

namespace cuperf {

/// Replays captures to compare and time them. It keeps what it has learnt of the last baseline.
/// A faulty kernel may throw DeviceError, hang or end the process, so it runs in a worker.
class Judge {
public:
  using Announce = std::function<void(const Step &)>;

  Judge(const Backend &backend, Announce announce);
  ~Judge();

  Ruling rule(const Case &given);

private:
  class Hearing;
  struct Reference;
  struct Trial;

  /// Announces a step that uses the device, once it is this judge's turn.
  [[nodiscard]] std::shared_ptr<GpuTurn> begin(const Step &step,
                                               GpuTurn::Use use = GpuTurn::Use::Shared);
  /// Within such a step: the work needs no GPU, so that others need not wait for it.
  void onHost(const std::function<void()> &work);

  const Backend &backend_;
  Announce announce_;
  Step step_;
  /// For its turns, in all.
  std::chrono::steady_clock::duration waited_{};
  std::weak_ptr<GpuTurn> turn_;
  std::unique_ptr<record::Device> device_;
  /// The CPU backend's, which can see races.
  std::unique_ptr<record::Device> inspector_;
  std::unique_ptr<Reference> reference_;
};

} // namespace cuperf
