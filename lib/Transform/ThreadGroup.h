#pragma once

#include "IR/Build.h"
#include "Transform/SerialLoop.h"
#include "Transform/SharedLoop.h"

#include <functional>

namespace cuperf::ir {

/// Gives the work of one thread to a group of threads. They share the iterations of its long loops,
/// all repeat what lies between those, and the first does the rest.
class ThreadGroup {
public:
  struct Shape {
    /// How many threads it has, and this one's number.
    Ref size, rank;
    /// The group's value of the axis, which may be past the end.
    Ref position;
    /// Adds the statements that leave every thread with the combination of all threads' values.
    std::function<void(const Var &, const Reduction &, Code &)> combine;
    /// It orders the threads' accesses to memory. May be null.
    Ref barrier;
    /// Groups past the end still take part in both.
    bool hasSpares;
    int unroll;
  };

  /// Refuses unless the loops can be shared.
  ThreadGroup(Nest &nest, const SerialLoop &serial, int shortestLoop);

  void addTo(Code &code, const Shape &shape) const;
  /// The bytes of all that is combined.
  int64_t reducedBytes() const { return reducedBytes_; }

private:
  /// Up to the last shared loop.
  Refs together() const;
  const LoopFacts *sharedLoopOf(const Ref &statement) const;
  std::set<Symbol> requireOwnIterations();
  void requireRepeatable(const Ref &statement) const;

  Nest &nest_;
  const size_t axis_;
  /// By their counters.
  std::set<Var> shared_, running_;
  std::map<Var, Carried> carried_;
  int64_t reducedBytes_ = 0;
};

} // namespace cuperf::ir
