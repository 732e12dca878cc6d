#pragma once

#include "Kernel/Model.h"

namespace cuperf {

/// Whether the buffer could stay in registers if the two kernels were one. A thread of an
/// elementwise kernel needs one element, so its work can go where that is made or used.
bool looksFusable(const Handover &handover, const KernelModel &first, const KernelModel &second,
                  const std::vector<Handover> &all);

} // namespace cuperf
