#pragma once

#include "Edit/SourceEditor.h"
#include "Kernel/Facts/LaunchLoops.h"

namespace cuperf {

/// How a kernel's arguments change along a host loop of launches, whose steps one launch is to run.
struct Steps {
  struct Argument {
    unsigned position;
    /// What it grows by in each step. Nothing where only the launch can tell.
    std::optional<int64_t> stride;

    bool operator==(const Argument &) const = default;
  };
  std::vector<Argument> arguments;

  bool operator==(const Steps &) const = default;
};

Steps stepsOf(const LaunchLoop &loop);

/// For the host function: the steps that are left, and then the strides that it must be told.
Strings stepArguments(const LaunchLoop &loop, const SourceEditor &editor);

} // namespace cuperf
