#include "Exec/Judge/Judge.h"

#include "Exec/Judge/Hearing.h"

namespace cuperf {

Judge::Judge(const Backend &backend, Announce announce)
    : backend_(backend), announce_(std::move(announce)) {}
Judge::~Judge() = default;

std::shared_ptr<GpuTurn> Judge::begin(const Step &step, GpuTurn::Use use) {
  announce_({.blame = step.blame, .name = step.name, .waits = true});
  const auto start = std::chrono::steady_clock::now();
  auto turn = std::make_shared<GpuTurn>(backend_, use);
  waited_ += std::chrono::steady_clock::now() - start;
  turn_ = turn;
  announce_(step_ = step);
  return turn;
}

void Judge::onHost(const std::function<void()> &work) {
  const auto turn = turn_.lock();
  if (!turn || !turn->isShared())
    return work();
  const auto resume = [&] {
    announce_({.blame = step_.blame, .name = step_.name, .waits = true});
    const auto start = std::chrono::steady_clock::now();
    turn->resume();
    waited_ += std::chrono::steady_clock::now() - start;
    announce_(step_);
  };
  device_->synchronize();
  turn->leave();
  try {
    work();
  } catch (...) {
    resume();
    throw;
  }
  resume();
}

Ruling Judge::rule(const Case &given) {
  const Step reading{Step::Blame::Baseline, "while its capture was read"};
  announce_(reading);
  if (!device_) {
    const auto turn = begin(reading);
    device_ = backend_.openDevice();
  }
  if (!inspector_ && given.checks.findRaces && !cpuBackend().absence())
    inspector_ = cpuBackend().openDevice();
  if (!reference_ || !reference_->serves(given)) {
    reference_.reset();
    reference_ = std::make_unique<Reference>(given, *device_);
  }
  Ruling ruling;
  try {
    ruling = Hearing(*this, given, reference_->needsContents && !given.timing.screens).run();
  } catch (const Hearing::NeedsContents &) {
    reference_->needsContents |= !given.timing.screens;
    ruling = Hearing(*this, given, true).run();
  }
  if (given.checks.findRaces && !inspector_)
    ruling.comparison.notes.emplace_back(
        "no search for races was made, as the CPU backend is not installed");
  return ruling;
}

} // namespace cuperf
