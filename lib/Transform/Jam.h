// Unroll-and-jam: one thread does the work of several, or one block that of several blocks.
#pragma once

#include "Analysis/Algebra.h"

#include <functional>

namespace cuperf::ir {

/// The threads or blocks that one stands for, along one axis.
struct Replicas {
  /// It counts them, up to `count`.
  Var counter;
  Ref count;
  /// The variable that the code knows one by, and its value for the counter.
  Var index;
  Ref value;
  /// Those from here on are spare, and must have no effect. Null if none is.
  Ref end;
};

struct JamOptions {
  /// Whether the replicas are to share a loop that counts alike in all of them. They always share
  /// one with a barrier, where they can.
  std::function<bool(const Ref &loop)> sharesLoop;
  /// What else, in terms of the indexes, makes a replica spare unless it holds.
  Ref isReal;
  /// No buffer that the code reads is one that it writes under another name.
  bool areBuffersSeparate = false;
  /// A spare replica repeats one of the same thread, and so reads what that has just read.
  bool repeatsOwn = false;
};

/// The code for all replicas. Each statement runs once for each value of the indexes that it
/// depends on, and a variable that outlives a loop over replicas, or is shared, becomes an array.
/// A spare replica repeats the last real one as far as that is harmless, so that tests stay out of
/// the shared loops. Threads must not wait for one another, other than at barriers that all reach.
Ref jam(const Ref &body, const std::vector<Replicas> &dimensions, Algebra &algebra,
        const JamOptions &options);

/// Only threads that pass the condition run the statements, and what came `earlier`. What they
/// declare for `later` is declared for all, and is to be renamed as this adds to `names`.
Ref underCondition(const Ref &condition, const Ref &earlier, const Refs &statements,
                   const Ref &later, std::map<Var, Var> &names);

/// The bytes of the `__shared__` variables that the code and its callees declare or use.
int64_t sharedBytesOf(const Ref &code);

} // namespace cuperf::ir
