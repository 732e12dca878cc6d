#include "Exec/ForcedRuns.h"

#include "Core/GeneratedCode.h"

namespace cuperf {

ForcedRuns::ForcedRuns(const Candidate &source, int most, bool isEager, const Record &record)
    : program_(source.buildForced()) {
  for (int variant = 0; program_.isBuilt() && variant <= most; ++variant) {
    Command command = program_.command;
    command.environment[kForcedVariantVariable] = concat(variant);
    runs_.push_back(std::async(isEager && variant > 0 ? std::launch::async : std::launch::deferred,
                               record, command));
  }
}

std::vector<int> ForcedRuns::variants() const {
  std::vector<int> variants;
  for (int tried = 1; tried <= std::ssize(runs_); ++tried)
    variants.push_back(tried % static_cast<int>(runs_.size()));
  return variants;
}

} // namespace cuperf
