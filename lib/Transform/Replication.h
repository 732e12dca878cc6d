#pragma once

#include "Analysis/Execution.h"
#include "Transform/Jam.h"

namespace cuperf::ir {

/// Which statements and variables of the code differ from replica to replica.
class Replication {
public:
  /// A bit for each dimension.
  using Mask = unsigned;

  /// Statements of one scope that are replicated together.
  struct Unit {
    enum Role {
      /// It runs in loops over the dimensions of its mask.
      Work,
      /// It can be computed again from the indexes, wherever it is needed.
      Definition,
      /// A loop, a branch or a block that all replicas go through together.
      Shared,
      /// A `__shared__` variable.
      Allocation,
    };
    Refs statements;
    Role role = Work;
    Mask mask = 0;
    /// Spare replicas must skip it.
    bool isGuarded = false;

    Ref code() const;
  };

  Replication(const Ref &body, const std::vector<Replicas> &dimensions, Algebra &algebra,
              const JamOptions &options);

  const std::vector<Unit> &unitsOf(const Ref &scope) const { return units_.at(scope.get()); }
  Mask maskOf(const Var &variable) const;
  /// Whether spare replicas may have another value for it than the one that they repeat.
  bool isTainted(const Var &variable) const { return tainted_.contains(variable); }
  /// Those that it declares, or may change.
  std::set<Var> variablesSetBy(const Ref &code) const;

private:
  void visit(const Ref &scope, const std::set<Var> &stable);
  std::vector<Unit> group(const Refs &statements, std::set<Var> &stable);
  bool isShared(const Ref &statement);
  bool isDefinition(const Ref &statement, const std::set<Var> &stable) const;
  Mask maskOf(const Ref &code) const;
  bool hasOwnEffect(const Ref &code) const;
  bool isRiskyBesidesMemory(const Ref &code) const;
  bool needsGuard(const Ref &code, Mask mask) const;
  bool misusesTaint(const Ref &code) const;
  void widen(const Var &variable, Mask mask);

  const Ref body_;
  const std::vector<Replicas> &dimensions_;
  Algebra &algebra_;
  const JamOptions &options_;
  Execution execution_;
  const Mask all_;
  Mask spare_ = 0;
  std::map<Var, Mask> masks_;
  std::set<Var> tainted_, outer_;
  std::map<const Node *, std::vector<Unit>> units_;
  bool hasChanged_ = true;
};

} // namespace cuperf::ir
