#include "Core/ScopedValue.h"
#include "IR/Query.h"
#include "Transform/Dependence.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

using Accesses = std::vector<const MemoryAccess *>;

constexpr std::string_view kSharedElement =
    " is used by several threads or iterations, whose order would change";

struct Dimension {
  Polynomial stride, size;
};

class Independence {
public:
  explicit Independence(Nest &nest) : nest_(nest), algebra_(nest.algebra), launch_(nest.launch) {
    if (nest.head)
      ahead_ = nest.execution.accessesIn(nest.head);
    for (const MemoryAccess &access : nest_.execution.accesses)
      byBuffer_[access.buffer].push_back(&access);
  }

  void run() {
    requireNoWaiting();
    checkAtomics();
    for (const auto &[buffer, accesses] : byBuffer_) {
      if (!buffer && nest_.needsProof && nest_.execution.isWritten(buffer))
        refuse(accesses.front()->site, accesses.front()->quoted(), " may access any memory");
      if (buffer && std::ranges::none_of(accesses, &MemoryAccess::isAtomic) &&
          std::ranges::any_of(accesses, &MemoryAccess::writes))
        nest_.needsProof ? prove(accesses) : findRace(accesses);
    }
  }

  void prove(Symbol buffer) { prove(byBuffer_.at(buffer)); }

  void checkAtomics() {
    for (const auto &[buffer, accesses] : byBuffer_)
      if (std::ranges::any_of(accesses, &MemoryAccess::isAtomic))
        checkAtomics(accesses);
  }

private:
  bool isAhead(const MemoryAccess *access) const { return std::ranges::count(ahead_, access) > 0; }

  bool isUnused(const MemoryAccess &access) const {
    return findReachable(nest_.code(), [&](const Ref &each) {
             return each->is(Kind::Evaluate) && each->operand(0) == access.node;
           }) != nullptr;
  }

  /// Threads of one block run at the same time, and so one may poll for another.
  void requireNoWaiting() const {
    for (const MemoryAccess &access : nest_.execution.accesses) {
      // A compare-and-swap that tries again with what it has found waits for nobody.
      const bool retries =
          access.node->identity.starts_with("atomicCAS") && !constantOf(access.node->operand(1));
      const bool listens = access.isAtomic() ? !retries && !isUnused(access)
                                             : access.reads && access.type->isVolatile;
      if (listens && !access.loops.empty() && !access.loops.back()->isRegular &&
          algebra_.isKnown(access.offset) &&
          !algebra_.dependsOn(access.offset, access.loops.back()->symbol))
        refuse(access.site, access.quoted(), " may wait for another thread");
    }
  }

  void checkAtomics(const Accesses &accesses) {
    for (const MemoryAccess *access : accesses) {
      const Ref &node = access->node;
      if (access->isAtomic() && node->identity.ends_with("_block"))
        refuse(access->site, access->quoted(),
               " is atomic only within a block, and the blocks would change");
      if (!access->isAtomic() || !isUnused(*access)) {
        if (nest_.needsProof)
          refuse(access->site, "the result of ", access->quoted(),
                 " depends on the order of the iterations");
        launch_.reorder({whereIs(access->site),
                         concat("the result of ", access->quoted(),
                                " depends on the order of the threads, which would change")});
      }
      if (!nest_.needsProof)
        continue;
      const std::string name = lowerCase(node->identity);
      if (node->identity != accesses.front()->node->identity ||
          !isSame(access->type, accesses.front()->type) ||
          std::ranges::none_of(std::array{"add", "sub", "min", "max", "and", "or"},
                               [&](const char *each) { return name.find(each) != name.npos; }))
        refuse(access->site, "the outcome of ", access->quoted(),
               " depends on the order of the iterations");
      if (!access->type->isInteger())
        launch_.reorder(regrouping(access->site));
    }
  }

  /// Threads certainly meet: on one element, on a neighbour's, or on a mirror image.
  void findRace(const Accesses &accesses) {
    for (const MemoryAccess *write : accesses)
      for (const MemoryAccess *other : accesses) {
        if (!write->writes || !write->conditions.empty() || !other->conditions.empty() ||
            !other->reads || !algebra_.isKnown(write->offset))
          continue;
        for (const Axis &axis : nest_.axes) {
          const auto stride = algebra_.strideOf(write->offset, axis.symbol);
          // In a grid-stride loop, the counter is what tells the threads apart.
          if (!stride || algebra_.isNonNegative(1 - axis.size()) ||
              std::ranges::any_of(write->loops, [&](const LoopFacts *loop) {
                return algebra_.dependsOn(write->offset, loop->symbol) &&
                       (algebra_.dependsOn(loop->begin, axis.symbol) ||
                        !algebra_.isKnown(loop->begin));
              }))
            continue;
          if (*stride == 0 && write->offset == other->offset)
            launch_.require(1 - axis.size(), write->site, concat(write->quoted(), kSharedElement));
          for (const int64_t steps : {-2, -1, 1, 2})
            if (*stride != 0 && other->offset == write->offset + *stride * steps &&
                !algebra_.isNonNegative(std::abs(steps) - axis.size()))
              refuse(other->site, other->quoted(), " may be another thread's ", write->quoted());
          if (nest_.axes.size() == 1 && *stride != 0 &&
              algebra_.strideOf(other->offset, axis.symbol) == 0 - *stride)
            refuse(other->site, other->quoted(), " may be another thread's ", write->quoted());
          if (nest_.axes.size() > 1 && !nest_.triangle && write->offset != other->offset &&
              mirrored(write->offset, nest_.axes[0], axis) == other->offset)
            refuse(other->site, other->quoted(), " may be another thread's ", write->quoted());
        }
      }
  }

  static Polynomial mirrored(const Polynomial &offset, const Axis &one, const Axis &other) {
    return offset + (offset.factorOf(one.symbol) - offset.factorOf(other.symbol)) *
                        (other.position() - one.position());
  }

  void prove(const Accesses &accesses) {
    const MemoryAccess &write = **std::ranges::find_if(accesses, &MemoryAccess::writes);
    for (const MemoryAccess *access : accesses)
      if (!algebra_.isKnown(access->offset) || !access->index() ||
          access->type->bytes != write.type->bytes || !launch_.tryToRequire(access->needs))
        refuse(access->site, "several threads may access ", access->quoted(),
               ", whose address is not a linear function of their indexes");
    if (isMirrored(accesses))
      return;
    std::set<int64_t> offsets, lags;
    const MemoryAccess *stranger = nullptr;
    for (const MemoryAccess *access : accesses)
      if (const auto distance = distanceOf(shapeOf(*access), shapeOf(write))) {
        offsets.insert(distance->first);
        lags.insert(distance->second);
      } else {
        stranger = access;
      }
    if (!stranger)
      requireOwnElements(accesses, write, *offsets.rbegin() - *offsets.begin(),
                         *lags.rbegin() - *lags.begin());
    else if (!requireOwnRows(accesses) && !requireOwnColumns(accesses, write))
      refuse(stranger->site, stranger->quoted(), " may be another thread's ", write.quoted());
  }

  /// How far an index is past the other: in elements, and in the steps of a host loop.
  std::optional<std::pair<int64_t, int64_t>> distanceOf(const Polynomial &index,
                                                        const Polynomial &other) const {
    const bool hasSteps = !nest_.axes.empty() && nest_.axes.back().isStep;
    const Polynomial stride =
        hasSteps ? algebra_.strideOf(other, nest_.axes.back().symbol).value_or(0) : 0;
    std::optional<std::pair<int64_t, int64_t>> nearest;
    for (const int64_t steps : {0, -1, 1, -2, 2, -3, 3, -4, 4})
      if (const auto rest = (index - other - stride * steps).number();
          rest && (!nearest || std::abs(*rest) < std::abs(nearest->first)))
        nearest = {*rest, steps};
    return nearest;
  }

  /// Loops over the same range count as one.
  Polynomial shapeOf(const MemoryAccess &access) {
    Polynomial shape = *access.index();
    for (size_t depth = access.loops.size(); depth-- > 0;)
      if (const Symbol symbol = access.loops[depth]->symbol; access.loops[depth]->counter) {
        const Polynomials range = {*algebra_[symbol].least, *algebra_[symbol].most};
        shape = algebra_.substitute(
            shape, symbol,
            algebra_.apply({.operation = concat("loop ", depth), .operands = range}));
      }
    return shape;
  }

  /// Each thread of a triangle may use both (i, j) and (j, i), and what comes ahead of it (i, i).
  bool isMirrored(const Accesses &accesses) {
    if (!nest_.triangle || nest_.triangle->gap < 0 || nest_.axes.size() != 2 ||
        isAhead(accesses.back()))
      return false;
    const Polynomial first = nest_.axes[0].position();
    const Polynomial second = nest_.axes[1].position();
    const Polynomial sample = *accesses.back()->index();
    const Polynomial pitch =
        sample.factorOf(nest_.axes[0].symbol) + sample.factorOf(nest_.axes[1].symbol) - 1;
    if (!algebra_.isOnHost(pitch) ||
        !std::ranges::all_of(accesses, [&](const MemoryAccess *access) {
          const Polynomial index = *access->index();
          return isAhead(access)
                     ? nest_.triangle->gap > 0 && index == first * pitch + first
                     : index == first * pitch + second || index == second * pitch + first;
        }))
      return false;
    for (const Axis &axis : nest_.axes)
      launch_.require(pitch - axis.end);
    return true;
  }

  /// No two threads meet if each stride clears all that the smaller ones reach. The accesses are up
  /// to `span` elements and `lag` steps apart.
  void requireOwnElements(const Accesses &accesses, const MemoryAccess &write, int64_t span,
                          int64_t lag) {
    const std::string reason = concat(write.quoted(), kSharedElement);
    const auto ahead = static_cast<size_t>(
        std::ranges::count_if(accesses, [&](const MemoryAccess *each) { return isAhead(each); }));
    if (ahead != 0 && ahead != accesses.size())
      refuse(write.site, reason);
    std::vector<std::pair<Symbol, Polynomial>> variables;
    variables.reserve(nest_.axes.size() + write.loops.size());
    for (size_t axis = 0; axis < (ahead ? 1 : nest_.axes.size()); ++axis)
      variables.emplace_back(nest_.axes[axis].symbol, nest_.axes[axis].size());
    const Polynomial index = *write.index();
    Polynomial rest = index;
    if (Axis *steps = nest_.axes.empty() ? nullptr : &nest_.axes.back(); steps && steps->isStep) {
      const bool staysPut = !algebra_.dependsOn(index, steps->symbol);
      steps->isOrdered |= staysPut || lag > 0;
      variables.back().second = variables.back().second + lag;
      if (staysPut)
        variables.pop_back();
    }
    for (const LoopFacts *loop : write.loops)
      if (const Meaning counter = algebra_[loop->symbol]; loop->counter &&
                                                          algebra_.dependsOn(index, loop->symbol) &&
                                                          algebra_.isOnHost(*counter.least))
        variables.emplace_back(loop->symbol, *counter.most + 1 - *counter.least);
    std::vector<Dimension> dimensions = {{1, span + 1}};
    for (const auto &[symbol, size] : variables) {
      const auto stride = algebra_.strideOf(index, symbol);
      if (!stride || !algebra_.isOnHost(*stride) || !algebra_.isOnHost(size))
        break;
      rest = rest - *stride * Polynomial::of(symbol);
      if (*stride != 0)
        dimensions.push_back({stride->positivePart() == 0 ? 0 - *stride : *stride, size});
      else
        launch_.require(1 - size, write.site, reason);
    }
    if (!algebra_.isUniform(rest))
      refuse(write.site, "several threads may access ", write.quoted(),
             ", whose address is not a linear function of their indexes");
    std::ranges::stable_sort(dimensions, {}, [&](const Dimension &each) {
      const auto value = algebra_.valueOf(each.stride);
      return std::pair(value ? 0 : each.stride.degree(), value.value_or(0));
    });
    Polynomial reach = 0;
    for (const Dimension &dimension : dimensions) {
      launch_.require(dimension.stride - reach - 1, write.site, reason);
      reach = reach + dimension.stride * (dimension.size - 1);
    }
  }

  /// For accesses of different shapes: each thread has a row, and all of them lie within it.
  bool requireOwnRows(const Accesses &accesses) {
    const auto pitch = nest_.axes.size() == 1
                           ? algebra_.strideOf(*accesses.front()->index(), nest_.axes[0].symbol)
                           : std::nullopt;
    if (!pitch || !algebra_.isOnHost(*pitch))
      return false;
    Polynomials needs;
    std::set<Polynomial> firsts, lasts;
    for (const MemoryAccess *access : accesses) {
      const Polynomial column = *access->index() - *pitch * nest_.axes[0].position();
      const auto first = algebra_.extremeOf(column, false, needs);
      const auto last = algebra_.extremeOf(column, true, needs);
      if (algebra_.has(column, Meaning::Kind::Index) || !first || !last)
        return false;
      firsts.insert(*first);
      lasts.insert(*last);
    }
    for (const Polynomial &first : firsts)
      for (const Polynomial &last : lasts)
        needs.push_back(*pitch - 1 - (last - first));
    // A column that is a multiple of the pitch belongs to another row.
    return std::ranges::none_of(needs,
                                [](const Polynomial &need) {
                                  return need != 0 && need.positivePart().degree() == 0 &&
                                         need.degree() > 0;
                                }) &&
           launch_.tryToRequire(needs);
  }

  /// The same for a column: each index is the thread's, plus some multiple of one pitch.
  bool requireOwnColumns(const Accesses &accesses, const MemoryAccess &write) {
    if (nest_.axes.size() != 1)
      return false;
    const Axis &axis = nest_.axes.front();
    for (const Symbol symbol : write.offset.symbols())
      if (const Polynomial pitch = Polynomial::of(symbol);
          algebra_.isOnHost(pitch) &&
          std::ranges::all_of(accesses, [&](const MemoryAccess *access) {
            return *access->index() == axis.position() + pitch * access->index()->factorOf(symbol);
          }))
        return launch_.tryToRequire({pitch - axis.size()});
    return false;
  }

  Nest &nest_;
  Algebra &algebra_;
  Launch &launch_;
  Accesses ahead_;
  std::map<std::optional<Symbol>, Accesses> byBuffer_;
};

} // namespace

void requireIndependence(Nest &nest) {
  Independence(nest).run();
  nest.launch.awaitsSeparation = nest.needsProof;
}

void requireCommutingAtomics(Nest &nest) {
  const ScopedValue asIterations(nest.needsProof, true);
  Independence(nest).checkAtomics();
}

void requireOwnElements(Nest &nest, Symbol buffer) { Independence(nest).prove(buffer); }

} // namespace cuperf::ir
