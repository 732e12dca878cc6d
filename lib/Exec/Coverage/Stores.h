#pragma once

#include "Exec/Coverage/PtxCode.h"
#include "Exec/Replay/Player.h"

namespace cuperf {

/// A kernel's stores and asynchronous copies. Spoiling some shows whether anything depends on
/// them.
class Stores {
public:
  /// A file as the build knew it, and a line.
  using Line = std::pair<std::string_view, int>;
  /// By their positions in the kernel and what it calls.
  using Set = std::set<size_t>;

  Stores(const Script &script, int arch, bool linksUnits)
      : script_(script), arch_(arch), linksUnits_(linksUnits) {}

  /// Those to global memory. Empty without PTX that can be played.
  Set of(const std::string &kernel);
  /// What carries the line's results: its stores; or else its floating-point operations; or else
  /// the stores that its integers reach. Empty if those may also go another way, as to a branch.
  Set fedBy(const std::string &kernel, Line line);
  /// The line's own, by the parameter or shared array that they store into, where that is known.
  std::map<std::string_view, Set> byArray(const std::string &kernel, Line line);
  /// The device code, with these statements made to give `byte`s.
  Player::Images spoiled(const std::string &kernel, const Set &stores, uint8_t byte);

private:
  struct Part {
    uint32_t image;
    PtxCode::Routine routine;
    const std::vector<Statement> &body;
    /// The position of its first statement.
    size_t first;
    /// The moves and stores of values that are known to be constants.
    std::set<const Statement *> constants;

    /// A constant for shared or local memory, which nothing need depend on.
    bool isPadding(const Statement &store) const;
    size_t positionOf(const Statement &statement) const {
      return first + (&statement - body.data());
    }
  };

  Set numbersOf(const std::string &kernel, Line line);
  /// The kernel and what it calls.
  const std::vector<Part> &partsOf(const std::string &kernel);

  const Script &script_;
  int arch_;
  bool linksUnits_;
  std::map<uint32_t, PtxCode> images_;
  std::map<std::string, std::vector<Part>> parts_;
};

} // namespace cuperf
