#pragma once

#include "Exec/Coverage/PtxCode.h"
#include "Exec/Replay/Player.h"

namespace cuperf {

/// A kernel's stores to global memory. Spoiling some shows whether anything depends on them.
class Stores {
public:
  /// A file as the build knew it, and a line.
  using Line = std::pair<std::string_view, int>;
  using Lines = std::set<Line>;

  Stores(const Script &script, int arch, bool linksUnits)
      : script_(script), arch_(arch), linksUnits_(linksUnits) {}

  /// Empty without PTX that can be played.
  Lines of(const std::string &kernel);
  /// The stores that alone carry the line's results. Empty if they may also go another way, as
  /// through a branch.
  Lines fedBy(const std::string &kernel, Line line);
  /// The device code, with these stores made to write `byte`s; if `array` is given, only those into
  /// it.
  Player::Images spoiled(const std::string &kernel, const Lines &lines, uint8_t byte,
                         std::string_view array = {});
  /// The parameters that point to what the line stores into, as far as they are known.
  std::set<std::string_view> arraysOf(const std::string &kernel, Line line);

private:
  /// The kernel and what it calls, each with its image.
  const std::vector<std::pair<uint32_t, PtxCode::Routine>> &routinesOf(const std::string &kernel);

  const Script &script_;
  int arch_;
  bool linksUnits_;
  std::map<uint32_t, PtxCode> images_;
  std::map<std::string, std::vector<std::pair<uint32_t, PtxCode::Routine>>> routines_;
};

} // namespace cuperf
