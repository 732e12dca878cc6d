// Accesses that a rewrite makes elsewhere, or serves from a copy.
#pragma once

#include "IR/Rewrite.h"
#include "Transform/Definitions.h"
#include "Transform/Nest.h"

namespace cuperf::ir {

/// Accesses of one element.
struct Operand {
  /// The first is one that the fewest conditions guard.
  std::vector<const MemoryAccess *> accesses;

  const MemoryAccess &access() const { return *accesses.front(); }
  bool isCertain() const { return access().conditions.empty(); }
  /// As a variable has it.
  Type type() const { return withConst(access().type, false); }
  /// They all use that place instead.
  void replaceWith(const Ref &copy, Replacements &replacements) const;
};

/// Whether it is a load or a store at a known address, in whose place a copy could stand.
bool isReplaceable(const Nest &nest, const MemoryAccess &access);

/// The loads that `isWanted` accepts and that are replaceable, from buffers that the kernel does
/// not write; or, with `within`, that this loop does not.
std::vector<Operand> operandsOf(const Nest &nest,
                                const std::function<bool(const MemoryAccess &)> &isWanted,
                                const LoopFacts *within = nullptr);

/// A name for something that belongs to the access's buffer: `aTile`.
std::string nameFor(const Nest &nest, const MemoryAccess &access, std::string_view suffix);

/// Makes an access of the nest's body again, for other values of the axes and counters.
class Addressing {
public:
  explicit Addressing(Nest &nest);

  /// Throws Refusal.
  Ref placeOf(const MemoryAccess &access) const;
  /// The same in terms of the variables that are in scope.
  Ref placeOf(const MemoryAccess &access, const std::function<bool(const Var &)> &isInScope) const;
  /// The code, where the conditions of the access hold.
  Ref guarded(const MemoryAccess &access, Ref code) const;
  /// The code in a scope with those values, and with the user's variables that follow from them.
  Ref at(const Positions &positions, const Ref &code) const {
    return Nest::at(positions, loading_.around(code));
  }

private:
  Nest &nest_;
  const Definitions loading_, computing_;
};

/// The widest access.
constexpr int64_t kPacketBytes = 16;

/// A struct of `width` elements that is aligned to its size, and so moves in one access.
struct Packet {
  Packet(const std::string &name, const Type &element, const Ref &width);

  Ref itemOf(const Ref &packet, const Ref &item) const;

  Type type;
  Ref declaration;
};

/// Gives a generated type a name that is free.
using TypeNamer = std::function<std::string(const std::string &wish)>;

} // namespace cuperf::ir
