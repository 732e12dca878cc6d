#pragma once

#include "Exec/Replay/Player.h"

namespace cuperf {

/// The instructions and memory requests that each kernel's launches make in an emulated replay,
/// priced in cycles of one multiprocessor. Kernels go by their short names.
std::map<std::string, double> countWork(Player &player, const Inputs &inputs,
                                        record::Device &device);

} // namespace cuperf
