#include "Analysis/MergedLoads.h"

#include "IR/Query.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

using Buffer = std::optional<Symbol>;

/// Separate tests may be complementary too.
bool mayRunApart(const MemoryAccess &one, const MemoryAccess &other) {
  const auto [ours, theirs] = std::ranges::mismatch(one.conditions, other.conditions);
  return ours != one.conditions.end() && theirs != other.conditions.end();
}

/// Whether the compiler may make one store of the two, with a choice of values.
bool mayBecomeOne(const MemoryAccess &one, const MemoryAccess &other) {
  return mayRunApart(one, other) ||
         (one.buffer == other.buffer &&
          (one.conditions != other.conditions ||
           (one.loops != other.loops && one.offset == other.offset && !one.reads && !other.reads)));
}

/// Then no load of the buffer can follow the store, or be moved past it.
bool isOnlyStoredLast(const Execution &execution, Buffer buffer) {
  return buffer && std::ranges::none_of(execution.accesses, [&](const MemoryAccess &each) {
           return each.writes && (!each.buffer || each.buffer == buffer) &&
                  (&each != &execution.accesses.back() || !each.loops.empty());
         });
}

/// Follows the values that are loaded from one buffer. What it cannot follow counts as a choice.
class Flow {
public:
  Flow(const Ref &code, const Execution &execution, Buffer buffer) : execution_(execution) {
    addLoadsOf(buffer);
    findReachable(code, [&](const Ref &node) {
      nodes_.push_back(node);
      return false;
    });
    for (size_t known = 0; known != holders_.size() + loads_.size();) {
      known = holders_.size() + loads_.size();
      for (const Ref &node : nodes_)
        spread(node);
      // The compiler forwards a stored value to a later load.
      for (const MemoryAccess &store : execution.accesses)
        if (store.writes && carries(store.node))
          addLoadsOf(store.buffer);
    }
  }

  /// Whether one of them may meet another value where two paths join. A branch on it counts, as
  /// the compiler turns short ones into arithmetic.
  bool reachesChoice() const {
    return std::ranges::any_of(nodes_, [&](const Ref &node) { return isChoice(node); }) ||
           std::ranges::any_of(
               holders_, [&](const Var &each) { return execution_.changed.contains(each); }) ||
           std::ranges::any_of(execution_.accesses, [&](const MemoryAccess &store) {
             return store.writes && carries(store.node) &&
                    std::ranges::any_of(execution_.accesses, [&](const MemoryAccess &other) {
                      return other.writes && mayBecomeOne(store, other);
                    });
           });
  }

private:
  void addLoadsOf(Buffer buffer) {
    for (const MemoryAccess &access : execution_.accesses)
      if (access.reads && !access.isAtomic() && access.buffer == buffer)
        loads_.insert(access.node.get());
  }

  bool carries(const Ref &code) const {
    return code && findReachable(code, [&](const Ref &node) {
             return loads_.contains(node.get()) ||
                    (node->is(Kind::Variable) && holders_.contains(node->variable));
           });
  }

  void spread(const Ref &node) {
    if (node->is(Kind::Let) && carries(node->operand(0)))
      holders_.insert(node->variable);
    for (size_t position = 0; node->callee && position < node->operands.size(); ++position)
      if (carries(node->operands[position]))
        holders_.insert(node->callee->parameters[position]);
  }

  bool isChoice(const Ref &node) const {
    switch (node->kind) {
    case Kind::If:
      return carries(node->operand(kCondition));
    case Kind::Loop:
      return carries(node->operand(kLoopCondition));
    case Kind::Binary:
      return (node->name == "||" || node->name == "&&") && carries(node);
    case Kind::Call:
    case Kind::Lambda:
      return findAll(node->callee ? node->callee->body : node->operand(0), Kind::Return).size() >
                 1 &&
             carries(node);
    case Kind::Switch:
    case Kind::Select:
    case Kind::Invoke:
    case Kind::Opaque:
      return carries(node);
    case Kind::Store:
      // Into one of the thread's variables, perhaps through a pointer or a reference.
      return carries(node) &&
             std::ranges::count(execution_.accesses, node, &MemoryAccess::node) == 0;
    default:
      return false;
    }
  }

  const Execution &execution_;
  std::set<const Node *> loads_;
  Refs nodes_;
  /// The variables that may hold such a value, or one that is computed from it.
  std::set<Var> holders_;
};

} // namespace

const MemoryAccess *findMergedLoad(const Ref &code, const Execution &execution,
                                   const Algebra &algebra, bool repeats) {
  std::map<Buffer, bool> isChosen;
  const auto isChosenLoad = [&](const MemoryAccess &load) {
    // A load that may be of shared memory is a generic one, which is never read-only.
    const Var variable = load.buffer ? algebra[*load.buffer].variable : nullptr;
    if (!load.reads || load.isAtomic() || (variable && variable->isShared()))
      return false;
    if (!isChosen.contains(load.buffer))
      isChosen[load.buffer] = Flow(code, execution, load.buffer).reachesChoice();
    return isChosen[load.buffer];
  };
  for (const MemoryAccess &written : execution.accesses) {
    if (!execution.isWritten(written.buffer) ||
        (!repeats && isOnlyStoredLast(execution, written.buffer)))
      continue;
    // The source has made the choice, among pointers.
    if (written.reads && !written.isAtomic() &&
        std::ranges::any_of(execution.accesses, [&](const MemoryAccess &other) {
          return other.node == written.node && other.site == written.site &&
                 (!other.buffer || other.buffer != written.buffer);
        }))
      return &written;
    if (!isChosenLoad(written))
      continue;
    // Written buffers count too, as the compiler may find their stores dead. It splits structs.
    for (const MemoryAccess &other : execution.accesses)
      if (other.buffer != written.buffer &&
          (other.type->bytes == written.type->bytes || !other.type->isScalar() ||
           !written.type->isScalar()) &&
          isChosenLoad(other))
        return &written;
  }
  return nullptr;
}

void requireNoMergedLoad(const Kernel &kernel) {
  Algebra algebra;
  const Execution execution = execute(kernel.body, algebra);
  if (const MemoryAccess *load = findMergedLoad(kernel.body, execution, algebra, false))
    refuse(load->site, "nvcc may merge ", load->quoted(),
           " with a load of another buffer, and with `__restrict__` would treat it as read-only");
}

Ref findInnerPromise(const Ref &code) {
  return findReachable(code, [](const Ref &node) {
    return (node->is(Kind::Let) && node->variable->isRestricted) ||
           std::ranges::any_of(node->callee ? node->callee->parameters : node->parameters,
                               &Variable::isRestricted);
  });
}

} // namespace cuperf::ir
