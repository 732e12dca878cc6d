#pragma once

#include "rewriters/Grid/Reductions.h"
#include "rewriters/Grid/SerialLoop.h"

namespace cuperf::grid {

/// Gives the work of one thread to `$kTeam` threads, numbered by `$member`. They share the
/// iterations of its long loops, all repeat what lies between those, and the first does the rest.
class Team {
public:
  /// The statements that leave every member with the combination of all members' `name`.
  using Combiner = llvm::function_ref<std::string(const std::string &name, const std::string &type,
                                                  const Reduction &)>;

  /// Calls `begin` on the rewrite, and refuses unless the loops can be shared.
  Team(GridRewrite &grid, const SerialLoop &serial, int shortestLoop);

  /// `position` is the team's value of the axis, which may be past the end. `barrier` orders the
  /// members' accesses to memory. With `hasSpares`, teams past the end still take part in both.
  std::string text(const std::string &position, Combiner combine, const std::string &barrier,
                   bool hasSpares);
  /// The bytes of all that is combined.
  int64_t reducedBytes() const { return reducedBytes_; }

private:
  struct Carried {
    std::string name, type;
    Reduction reduction;
  };
  void holdElements();
  void requireOwnIterations(const Touch &store);
  void requireRepeatable(const Step &step) const;
  void requireRoomPastEnd(const Loop &loop);
  void findCarried(const Loop &loop);
  bool isPrivate(const clang::VarDecl &variable) const;
  std::string firstTestOf(const Loop &loop, const std::string &start) const;
  std::string sharedLoop(const Step &step, Combiner combine, bool hasSpares);

  GridRewrite &grid_;
  const Nest &nest_;
  const RewriteContext &context_;
  size_t axis_;
  /// Up to the last shared loop, and after it.
  llvm::ArrayRef<Step> together_, tail_;
  std::vector<const Loop *> shared_, running_;
  std::vector<HeldElement> held_;
  Substitutions substitutions_;
  std::map<const Loop *, std::vector<Carried>> carried_;
  int64_t reducedBytes_ = 0;
};

} // namespace cuperf::grid
