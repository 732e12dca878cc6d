#include "Analysis/MergedLoads.h"
#include "IR/Build.h"
#include "IR/Query.h"
#include "Transform/Dependence.h"

#include <algorithm>
#include <bit>
#include <ranges>

namespace cuperf::ir {
namespace {

/// More tests of overlap than this are not worth their lines, where only speed is at stake.
constexpr size_t kMaxOptionalTests = 4;

/// What the code may touch of a buffer: the first offset, and the one after the last.
struct Extent {
  Polynomial first, end;
  auto operator<=>(const Extent &) const = default;
};

struct Reach {
  std::vector<Extent> extents;
  /// They are right where these are at least zero.
  Polynomials needs;
};

std::optional<Reach> reachOf(Nest &nest, Symbol buffer) {
  constexpr size_t kMaxExtents = 2;
  Algebra &algebra = nest.algebra;
  Reach reach;
  for (const MemoryAccess &access : nest.execution.accesses) {
    if (access.buffer != buffer)
      continue;
    const auto first = algebra.extremeOf(access.offset, false, reach.needs);
    const auto last = algebra.extremeOf(access.offset, true, reach.needs);
    if (!first || !last || !algebra[buffer].isOnHost)
      return std::nullopt;
    for (const Polynomial &need : access.needs)
      if (const auto least =
              algebra.isNonNegative(need) ? 0 : algebra.extremeOf(need, false, reach.needs))
        reach.needs.push_back(*least);
      else
        return std::nullopt;
    if (const Extent extent{*first, *last + access.type->bytes};
        std::ranges::count(reach.extents, extent) == 0)
      reach.extents.push_back(extent);
  }
  if (std::ranges::any_of(reach.needs,
                          [&](const Polynomial &need) { return algebra.isNonNegative(-1 - need); }))
    return std::nullopt;
  if (reach.extents.size() <= kMaxExtents)
    return reach;
  // A stencil's taps: the smallest and the largest coefficient of each term bound them all.
  Extent hull = reach.extents.front();
  for (const auto &[first, end] : reach.extents) {
    for (const Polynomial &gap :
         {first - reach.extents.front().first, end - reach.extents.front().end})
      for (const Symbol symbol : gap.symbols())
        reach.needs.push_back(Polynomial::of(symbol));
    hull = {hull.first - (hull.first - first).positivePart(),
            hull.end + (end - hull.end).positivePart()};
  }
  reach.extents = {hull};
  return reach;
}

/// For the launcher: in elements where the offset is a whole number of them.
Ref addressAt(Launch &launch, Symbol buffer, const Polynomial &offset) {
  const Ref start = launch.algebra[buffer].form;
  const int64_t bytes = start->type->element->bytes;
  if (const Polynomial index = offset.quotientBy(bytes == 0 ? 1 : bytes); index * bytes == offset)
    return index == 0 ? start : start + launch.narrowOnHost(index);
  return convert(start, pointerTo(withConst(charType()))) + launch.onHost(offset);
}

/// The first address of an extent, and the one after the last.
using Range = std::pair<Ref, Ref>;

/// Empty where the launcher cannot compute them. With `takesWhole`, a tensor's own ends serve where
/// data choose the indexes.
std::vector<Range> rangesOf(Nest &nest, Symbol buffer, const std::optional<Reach> &reach,
                            bool takesWhole) {
  Launch &launch = nest.launch;
  std::vector<Range> ranges;
  const Var variable = nest.algebra[buffer].variable;
  if (reach && launch.tryToRequire(reach->needs)) {
    for (const auto &[first, end] : reach->extents)
      ranges.emplace_back(addressAt(launch, buffer, first), addressAt(launch, buffer, end));
  } else if (takesWhole && launch.kernel.spans.contains(variable)) {
    const auto &[data, span] = launch.kernel.spans.at(variable);
    ranges.emplace_back(data, data + launch.compute(variable->name + "Span", span));
  }
  return ranges;
}

std::string nameOf(const Algebra &algebra, Symbol buffer) {
  const Meaning &meaning = algebra[buffer];
  const Ref place = bare(meaning.form);
  return meaning.variable->name + (place && place->is(Kind::Member) ? "." + place->name : "");
}

struct Doubt {
  Symbol one, other;
  Callers::Overlap overlap;
};

std::vector<Doubt> doubtsAbout(Nest &nest, const std::set<Symbol> &buffers) {
  const auto isParameter = [&](Symbol buffer) {
    const Var &variable = nest.algebra[buffer].variable;
    return variable->storage == Storage::Parameter;
  };
  std::vector<Doubt> doubts;
  for (Symbol one : buffers)
    for (Symbol other : buffers) {
      const Var first = nest.algebra[one].variable;
      const Var second = nest.algebra[other].variable;
      if (one >= other || (!nest.execution.isWritten(one) && !nest.execution.isWritten(other)) ||
          (first->storage != Storage::Parameter && second->storage != Storage::Parameter))
        continue;
      const bool isTraced = first != second &&
                            (isParameter(one) || first->storage == Storage::Global) &&
                            (isParameter(other) || second->storage == Storage::Global);
      const auto overlap =
          !isTraced
              ? Callers::Overlap{false,
                                 {nest.launch.kernel.where,
                                  "the pointers in a struct could not be traced to allocations"}}
          : isParameter(one) ? nest.launch.callers.findOverlap(first, second)
                             : nest.launch.callers.findOverlap(second, first);
      if (overlap)
        doubts.push_back({one, other, *overlap});
    }
  return doubts;
}

} // namespace

bool readsComeFirst(const Nest &nest) {
  const auto &accesses = nest.execution.accesses;
  return !nest.needsProof && std::all_of(std::ranges::find_if(accesses, &MemoryAccess::writes),
                                         accesses.end(), [](const MemoryAccess &access) {
                                           return access.writes &&
                                                  (access.isAtomic() || !access.reads) &&
                                                  access.loops.empty();
                                         });
}

bool separateBuffers(Nest &nest, Separation need, const std::set<Symbol> &passedOn) {
  Launch &launch = nest.launch;
  if (nest.needsProof)
    need = Separation::Needed;
  launch.awaitsSeparation = false;
  std::set<Symbol> buffers;
  for (const MemoryAccess &access : nest.execution.accesses) {
    if (!access.buffer && nest.execution.isWritten(access.buffer)) {
      if (need == Separation::Needed)
        refuse(access.site, access.quoted(), " may access any memory");
      return false;
    }
    if (const Var variable = access.buffer ? nest.algebra[*access.buffer].variable : nullptr;
        variable && variable->storage != Storage::Constant && !variable->isShared())
      buffers.insert(*access.buffer);
  }
  const std::vector<Doubt> doubts = doubtsAbout(nest, buffers);
  std::map<Symbol, std::optional<Reach>> reaches;
  size_t tests = 0;
  bool isTestable = true;
  bool isSeen = false;
  for (const auto &[one, other, overlap] : doubts) {
    for (const Symbol buffer : {one, other})
      if (!reaches.contains(buffer))
        reaches[buffer] = reachOf(nest, buffer);
    isTestable &= reaches[one] && reaches[other];
    tests += isTestable ? reaches[one]->extents.size() * reaches[other]->extents.size() : 0;
    isSeen |= overlap.isSeen;
  }
  // An extent is too wide where conditions keep a thread from its ends.
  const bool isTight = std::ranges::all_of(
      nest.execution.accesses, [](const MemoryAccess &each) { return each.conditions.empty(); });
  if (!doubts.empty() &&
      (need == Separation::Wanted
           ? isSeen || !isTestable || !isTight || tests > kMaxOptionalTests
           : need == Separation::Expected && !isSeen && !(isTestable && isTight)))
    return false;
  std::map<Symbol, std::vector<Range>> ranges;
  for (const auto &[one, other, overlap] : doubts) {
    const auto isBounded = [&](Symbol buffer) {
      if (!ranges.contains(buffer))
        ranges[buffer] = rangesOf(nest, buffer, reaches[buffer], need == Separation::Needed);
      return !ranges[buffer].empty();
    };
    const auto mayBeBounded = [&](Symbol buffer) {
      return reaches[buffer] || launch.kernel.spans.contains(nest.algebra[buffer].variable);
    };
    if (!mayBeBounded(one) || !mayBeBounded(other) || !isBounded(one) || !isBounded(other)) {
      if (need != Separation::Needed && !overlap.isSeen)
        return false;
      if (overlap.isSeen)
        throw Refusal(overlap.reason);
      launch.assume(concat(nameOf(nest.algebra, one), " and ", nameOf(nest.algebra, other),
                           " do not overlap"),
                    overlap.reason);
      continue;
    }
    for (const auto &[first, end] : ranges[one])
      for (const auto &[otherFirst, otherEnd] : ranges[other])
        launch.require(
            libraryCall(Kind::Intrinsic, kApart, boolType(), {first, end, otherFirst, otherEnd}));
  }
  if (findMergedLoad(nest.code(), nest.execution, nest.algebra,
                     std::ranges::any_of(nest.axes, &Axis::isStep))) {
    // The store may have been another launch's, which a read-only load does see.
    launch.dropsRestrict = nest.needsProof;
    if (const Ref promise = nest.needsProof ? findInnerPromise(nest.code()) : nullptr)
      refuse(promise, "through `__restrict__`, ", quote(promise), " might miss an earlier store");
    launch.restricted.clear();
    return true;
  }
  for (const Symbol buffer : buffers)
    if (const Var &variable = nest.algebra[buffer].variable;
        variable->storage == Storage::Parameter && variable->type->isPointer() &&
        !passedOn.contains(buffer))
      launch.restricted.insert(variable);
  return true;
}

void completeProof(Nest &nest) {
  if (!nest.needsProof)
    return;
  separateBuffers(nest, Separation::Needed);
  nest.launch.restricted.clear();
}

Ref isMultiple(Launch &launch, const Polynomial &value, int64_t factor) {
  return equal(launch.narrowOnHost(value) % constant(factor), 0);
}

Refs alignmentOf(Nest &nest, const MemoryAccess &access, Symbol along, int64_t width) {
  Algebra &algebra = nest.algebra;
  Launch &launch = nest.launch;
  if (!access.buffer || !algebra[*access.buffer].isOnHost ||
      !std::has_single_bit<uint64_t>(access.type->bytes))
    return {};
  std::vector<std::pair<Symbol, Polynomial>> begins;
  begins.reserve(access.loops.size() + nest.axes.size());
  for (const LoopFacts *loop : std::views::reverse(access.loops))
    begins.emplace_back(loop->symbol, loop->begin);
  for (const Axis &axis : nest.axes)
    begins.emplace_back(axis.symbol, axis.begin);
  const Ref start = algebra[*access.buffer].form;
  const bool isOfElements = isSame(start->type->element, access.type) && access.index();
  const int64_t unit = isOfElements ? access.type->bytes : 1;
  const int64_t multiple = width * access.type->bytes / unit;
  Refs tests;
  Polynomial first = access.offset.quotientBy(unit);
  for (const auto &[symbol, begin] : begins) {
    const auto stride = algebra.strideOf(first, symbol);
    if (!stride || !algebra.isOnHost(*stride) || (*stride != 0 && !algebra.isOnHost(begin)) ||
        (symbol != along && algebra.valueOf(*stride).value_or(0) % multiple != 0))
      return {};
    if (symbol != along && stride->quotientBy(multiple) * multiple != *stride)
      tests.push_back(isMultiple(launch, *stride, multiple));
    first = algebra.substitute(first, symbol, begin);
  }
  if (!algebra.isOnHost(first) || first.number().value_or(0) % multiple != 0 ||
      !launch.tryToRequire(access.needs))
    return {};
  tests.push_back(equal(convert(addressAt(launch, *access.buffer, first * unit), sizeType()) %
                            (constant(width) * bytesOf(access.type)),
                        0));
  return tests;
}

} // namespace cuperf::ir
