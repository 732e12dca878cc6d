// What neighbouring threads access side by side, and can so move in wide accesses.
#pragma once

#include "IR/Build.h"
#include "Transform/Operands.h"

namespace cuperf::ir {

/// One element for each thread, or one record of a few elements.
struct Stream {
  /// In their order in memory. One that no thread reads has no accesses, but is not the first.
  std::vector<Operand> fields;

  Type type() const { return fields.front().type(); }
  bool hasGaps() const;
  /// The elements in each of the packets that `records` records move in.
  int packetWidth(int records) const;

  struct Holder {
    std::string name;
    const Packet &packet;
    /// The first element of the thread's first record.
    Ref start;
    int records;
    /// It counts the records.
    Var item;
  };
  /// Adds the code that loads and stores a thread's packets, and has the accesses use those.
  void hold(const Holder &holder, Code &loads, Code &stores, Replacements &replacements) const;
};

/// Along the axis. Refuses unless all stores are among them, and no thread skips an element.
std::vector<Stream> streamsOf(Nest &nest, size_t axis);

} // namespace cuperf::ir
