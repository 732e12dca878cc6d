#include "Kernel/Facts/Aliasing.h"
#include "Kernel/Facts/Copies.h"
#include "rewriters/Grid/GridRewrite.h"

using namespace clang;

namespace cuperf::grid {
namespace {

/// Whether it is an unsigned char, such as the bin of a histogram of bytes.
bool isByte(const Meaning &meaning, const Flow &flow) {
  return meaning.kind == Meaning::Kind::Function &&
         (meaning.operation.ends_with(" to unsigned char") ||
          llvm::any_of(flow.buffers, [&](const Buffer &buffer) {
            return meaning.operation == "load " + buffer.name &&
                   buffer.element->isSpecificBuiltinType(BuiltinType::UChar);
          }));
}

} // namespace

/// The first index and the one after the last, given that all of `needs` are at least zero.
std::optional<GridRewrite::Range> GridRewrite::rangeOf(const Touch &touch,
                                                       std::vector<Polynomial> &needs) {
  Algebra &algebra = nest.algebra;
  std::vector<std::tuple<Symbol, Polynomial, Polynomial>> variables;
  for (const Symbol symbol : touch.index.symbols())
    if (isByte(algebra[symbol], nest.flow))
      variables.emplace_back(symbol, 0, UCHAR_MAX);
    else if (algebra[symbol]
                 .isUnsigned) // A huge one wraps around, and stands for a negative offset.
      needs.push_back((1 << 30) - Polynomial::of(symbol));
  for (const Stmt *statement : llvm::reverse(touch.loops))
    if (const Loop &loop = nest.flow.loops.at(statement); loop.counter)
      variables.emplace_back(loop.symbol, loop.begin, loop.end - 1);
  for (const Axis &axis : nest.axes)
    variables.emplace_back(axis.symbol, axis.begin, axis.end - 1);
  Range range{touch.index, touch.index + 1};
  for (const auto &[symbol, first, last] : variables)
    for (Polynomial *end : {&range.first, &range.second}) {
      const auto stride = algebra.strideOf(*end, symbol);
      if (!stride || !algebra.isOnHost(*stride))
        return std::nullopt;
      const bool descends = stride->positivePart() == 0;
      needs.push_back(descends ? 0 - *stride : *stride);
      *end = algebra.substitute(*end, symbol, descends == (end == &range.first) ? last : first);
    }
  return algebra.isOnHost(range.first) && algebra.isOnHost(range.second) ? std::optional(range)
                                                                         : std::nullopt;
}

std::optional<std::vector<GridRewrite::Range>>
GridRewrite::rangesOf(size_t buffer, std::vector<Polynomial> &needs) {
  constexpr size_t kMaxRanges = 2;
  if (nest.flow.buffers[buffer].hasRows || !isa<ParmVarDecl>(nest.flow.buffers[buffer].variable))
    return std::nullopt;
  std::vector<Range> ranges;
  for (const Touch &touch : nest.flow.touches) {
    if (touch.buffer != buffer)
      continue;
    const auto range = rangeOf(touch, needs);
    if (!range)
      return std::nullopt;
    if (!llvm::is_contained(ranges, *range))
      ranges.push_back(*range);
  }
  if (ranges.size() <= kMaxRanges)
    return ranges;
  // A stencil's taps: the smallest and the largest coefficient of each term bound them all.
  Range hull = ranges.front();
  for (const auto &[first, end] : ranges) {
    for (const Polynomial &gap : {first - ranges.front().first, end - ranges.front().second})
      for (const Symbol symbol : gap.symbols())
        needs.push_back(Polynomial::of(symbol));
    hull = {hull.first - (hull.first - first).positivePart(),
            hull.second + (end - hull.second).positivePart()};
  }
  return std::vector{hull};
}

bool GridRewrite::testApart(size_t written, size_t other) {
  std::vector<Polynomial> needs;
  const auto first = rangesOf(written, needs);
  const auto second = rangesOf(other, needs);
  if (!first || !second)
    return false;
  for (const Polynomial &need : needs)
    require(need);
  dispatch_->compute(names.fill(
      "const auto $apart = [](const void *$first, const void *$firstEnd, const void *$second, "
      "const void *$secondEnd) { return $firstEnd <= $second || $secondEnd <= $first; };"));
  const auto ends = [&](size_t buffer, const Range &range) {
    Strings pointers;
    for (const Polynomial &offset : {range.first, range.second})
      pointers.push_back(
          concat(nest.flow.buffers[buffer].name,
                 offset == 0 ? "" : " + " + asOperand(nest.algebra.print(offset, true))));
    return join(pointers, ", ");
  };
  for (const Range &one : *first)
    for (const Range &another : *second)
      require(concat(names("apart"), "(", ends(written, one), ", ", ends(other, another), ")"));
  return true;
}

bool GridRewrite::readsComeFirst() const {
  const auto &touches = nest.flow.touches;
  const auto firstWrite = llvm::find_if(touches, std::mem_fn(&Touch::writes));
  return !nest.hasLiftedLoop && std::all_of(firstWrite, touches.end(), [](const Touch &touch) {
    return touch.writes && (touch.isAtomic || !touch.reads) && touch.loops.empty();
  });
}

void GridRewrite::separateBuffers(bool ordersItself, const std::set<size_t> &passedOn) {
  const std::vector<Buffer> &buffers = nest.flow.buffers;
  const auto isUsed = [&](size_t buffer) {
    return spaceOf(*buffers[buffer].variable) != Space::Constant &&
           llvm::any_of(nest.flow.touches,
                        [&](const Touch &touch) { return touch.buffer == buffer; });
  };
  std::vector<std::tuple<size_t, size_t, Overlap>> doubts;
  for (size_t first = 0; first < buffers.size(); ++first)
    for (size_t second = first + 1; second < buffers.size(); ++second) {
      if (!isUsed(first) || !isUsed(second) ||
          (!nest.flow.isWritten(first) && !nest.flow.isWritten(second)))
        continue;
      const VarDecl *one = buffers[first].variable;
      const VarDecl *other = buffers[second].variable;
      if (!isa<ParmVarDecl>(one))
        std::swap(one, other);
      if (!isa<ParmVarDecl>(one))
        continue;
      const size_t earlier = doubts.size();
      // Each instantiation must come to the same text.
      for (const RewriteContext &instance : context.instantiations()) {
        const auto in = [&](const VarDecl *variable) {
          const auto *parameter = dyn_cast<ParmVarDecl>(variable);
          return parameter ? instance.kernel.getParamDecl(parameter->getFunctionScopeIndex())
                           : variable;
        };
        const auto overlap = buffers[first].isMember || buffers[second].isMember
                                 ? Overlap{false,
                                           {context.models.front().where,
                                            "the pointers in a struct were not traced"}}
                             : options_.steps
                                 ? findOverlapAcrossLaunches(*cast<ParmVarDecl>(in(one)), in(other),
                                                             context.index, context.program)
                                 : findOverlap(*cast<ParmVarDecl>(in(one)), *in(other),
                                               context.index, context.program);
        if (overlap) {
          doubts.emplace_back(first, second, *overlap);
          break;
        }
      }
      const bool isPromised = !options_.steps && arePromisedApart(*cast<ParmVarDecl>(one), *other,
                                                                  context.index, context.program);
      if (doubts.size() == earlier && !isPromised)
        dispatch_->relyOn(digestOfApart(
            cast<ParmVarDecl>(one)->getFunctionScopeIndex(),
            cast<ParmVarDecl>(isa<ParmVarDecl>(other) ? other : one)->getFunctionScopeIndex()));
    }
  const bool isTestable = llvm::all_of(doubts, [&](const auto &doubt) {
    std::vector<Polynomial> needs;
    return rangesOf(std::get<0>(doubt), needs) && rangesOf(std::get<1>(doubt), needs);
  });
  // A range is too wide where conditions keep a thread from its ends.
  const bool isTight =
      llvm::all_of(nest.flow.touches, [](const Touch &touch) { return touch.conditions.empty(); });
  const bool isSeen =
      llvm::any_of(doubts, [](const auto &doubt) { return std::get<2>(doubt).isSeen; });
  if (!doubts.empty() && ordersItself && !isSeen && !(isTestable && isTight))
    return;
  for (const auto &[first, second, overlap] : doubts) {
    if (testApart(first, second))
      continue;
    if (overlap.isSeen)
      throw Refusal(overlap.reason);
    attempt.assume(concat(buffers[first].name, " and ", buffers[second].name, " do not overlap"),
                   overlap.reason);
  }
  for (const auto [position, buffer] : llvm::enumerate(buffers))
    if (!buffer.isMember && !passedOn.contains(position))
      dispatch_->restrict(*buffer.variable);
}

} // namespace cuperf::grid
