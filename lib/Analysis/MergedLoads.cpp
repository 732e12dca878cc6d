#include "Analysis/MergedLoads.h"

#include "IR/Query.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

using Loads = std::vector<const MemoryAccess *>;

bool areInOppositeArms(const MemoryAccess &one, const MemoryAccess &other) {
  return std::ranges::any_of(one.conditions, [&](const Condition &own) {
    return std::ranges::any_of(other.conditions, [&](const Condition &each) {
      return own.test == each.test && (!own.test || own.holds != each.holds);
    });
  });
}

/// Separate tests may be complementary too.
bool mayRunApart(const MemoryAccess &one, const MemoryAccess &other) {
  const auto [ours, theirs] = std::ranges::mismatch(one.conditions, other.conditions);
  return ours != one.conditions.end() && theirs != other.conditions.end();
}

class MergeFinder {
public:
  MergeFinder(const Ref &code, const Execution &execution, bool repeats)
      : execution_(execution), repeats_(repeats) {
    for (const MemoryAccess &access : execution.accesses)
      if (access.reads && !access.isAtomic())
        loads_.push_back(&access);
    findReachable(code, [&](const Ref &node) {
      const Var variable = node->is(Kind::Let)          ? node->variable
                           : node->is(Kind::Store, "=") ? holderOf(node->operand(0))
                                                        : nullptr;
      const Ref &value = node->operand(node->is(Kind::Store));
      if (variable && variable->isPrivate() && value && !uses(value, variable))
        values_[variable].push_back(value);
      for (size_t position = 0; node->callee && position < node->operands.size(); ++position)
        values_[node->callee->parameters[position]].push_back(node->operands[position]);
      if (node->is(Kind::Select))
        choices_.push_back({node->operand(1), node->operand(2)});
      return false;
    });
  }

  std::set<Symbol> run() {
    for (const MemoryAccess *one : loads_)
      for (const MemoryAccess *other : loads_)
        if (one->node == other->node || areInOppositeArms(*one, *other) ||
            (mayRunApart(*one, *other) && mayFollowStore(*other)))
          note(*one, *other);
    for (const auto &[variable, values] : values_)
      if (variable->storage == Storage::Local && values.size() > 1)
        choices_.push_back(values);
    for (const Refs &choice : choices_) {
      std::vector<Loads> sources;
      for (const Ref &value : choice)
        sources.push_back(sourcesOf(value));
      for (const Loads &some : sources)
        for (const Loads &others : sources)
          for (const MemoryAccess *one : &some == &others ? Loads() : some)
            for (const MemoryAccess *other : others)
              note(*one, *other);
    }
    return found_;
  }

private:
  void note(const MemoryAccess &one, const MemoryAccess &other) {
    if (one.buffer && one.type->bytes == other.type->bytes && !found_.contains(*one.buffer) &&
        !isStored(one) && isStored(other))
      found_.insert(*one.buffer);
  }

  bool isStored(const MemoryAccess &load) const {
    return std::ranges::any_of(execution_.accesses, [&](const MemoryAccess &each) {
      return each.writes && each.buffer == load.buffer;
    });
  }

  bool mayFollowStore(const MemoryAccess &load) const {
    return std::ranges::any_of(execution_.accesses, [&](const MemoryAccess &each) {
      return each.writes && each.buffer == load.buffer &&
             (repeats_ || &each < &load || (!load.loops.empty() && each.isIn(*load.loops.front())));
    });
  }

  /// The loads that the value is computed from, other than for an address.
  Loads sourcesOf(const Ref &value) const {
    Loads sources;
    std::set<Var> seen;
    Refs open = {value};
    while (!open.empty()) {
      const Ref next = open.back();
      open.pop_back();
      walk(next, [&](const Ref &node) {
        const size_t before = sources.size();
        std::ranges::copy_if(loads_, std::back_inserter(sources),
                             [&](const MemoryAccess *each) { return each->site == node; });
        if (const auto known =
                node->is(Kind::Variable) ? values_.find(node->variable) : values_.end();
            known != values_.end() && seen.insert(node->variable).second)
          open.insert(open.end(), known->second.begin(), known->second.end());
        return sources.size() == before || !node->is(Kind::Load);
      });
    }
    return sources;
  }

  const Execution &execution_;
  bool repeats_;
  Loads loads_;
  /// What a variable is set to, but for its updates.
  std::map<Var, Refs> values_;
  std::vector<Refs> choices_;
  std::set<Symbol> found_;
};

} // namespace

std::set<Symbol> buffersLoadedWithWritten(const Ref &code, const Execution &execution,
                                          bool repeats) {
  return MergeFinder(code, execution, repeats).run();
}

} // namespace cuperf::ir
