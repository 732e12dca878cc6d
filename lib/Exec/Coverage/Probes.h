#pragma once

#include "Exec/Coverage/PtxCode.h"
#include "Exec/Replay/Player.h"

namespace cuperf {

/// A piece of a kernel, and whether a replay has used it.
struct Site {
  enum class Kind {
    /// It counts only if its result was used, as compilers compute both sides of a short branch.
    Instruction,
    /// One of the two values between which an instruction that ran has chosen.
    Choice,
    /// That a comparison which ran has had both outcomes.
    Comparison
  };

  Kind kind = Kind::Instruction;
  emulator::SourceLine source;
  /// The operation and its constants, without its registers.
  std::string signature;
  bool ran = false;
  /// Of a comparison: the kernel's arguments alone decide it.
  bool isUniform = false;
  /// As in `st.global.f32`, and the constants that it computes with.
  std::string_view operation;
  std::vector<Operand> constants;
  /// Within a unit, the same for the copies of one instantiation of a function.
  std::pair<const emulator::Unit *, std::string_view> function;
};

/// Finds out which instructions of some kernels run, on any backend: their PTX is played with a
/// store added to each basic block and each choice.
class Probes {
public:
  /// The kernels' names are mangled.
  Probes(const Script &script, const Strings &kernels, record::Device &device, int arch,
         bool linksUnits);

  /// Whether the kernel has PTX that can be played.
  bool follows(const std::string &kernel) const { return kernels_.contains(kernel); }
  /// What runs adds up over the calls.
  void play(const Inputs &inputs, const std::set<size_t> &leftOut);
  /// With those of the functions that it calls. Before any play, none has run.
  std::vector<Site> sitesOf(const std::string &kernel);

private:
  struct Image {
    PtxCode code;
    /// By statement, its block's probe, and the first of a pair for its predicate.
    std::map<const Statement *, size_t> blocks, outcomes;
    size_t count = 0;
    /// For each unit.
    std::map<const emulator::Unit *, std::string> hits;
  };

  static std::string instrument(Image &image, const std::set<PtxCode::Routine> &routines);
  static void addSites(Image &image, PtxCode::Routine routine, std::vector<Site> &sites);

  std::map<uint32_t, Image> images_;
  std::multimap<std::string, uint32_t> kernels_;
  Player::Images texts_;
  const Script &script_;
  record::Device &device_;
  std::optional<Player> player_;
};

} // namespace cuperf
