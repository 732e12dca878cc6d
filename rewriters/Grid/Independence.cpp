#include "rewriters/Grid/GridRewrite.h"
#include "rewriters/Grid/Reductions.h"

// The threads of a kernel without barriers and races may run in any order. So for real threads this
// only looks for signs of a race, whose outcome would change; for the iterations of a lifted loop,
// which did have an order, it needs proof.

using namespace clang;

namespace cuperf::grid {
namespace {

constexpr std::string_view kShared =
    " is used by several threads or iterations, whose order would change";

struct Dimension {
  Polynomial stride, size;
};

size_t degreeOf(const Polynomial &value) {
  size_t degree = 0;
  for (const auto &[monomial, coefficient] : value.terms())
    degree = std::max(degree, monomial.size());
  return degree;
}

bool isResultUsed(const Stmt &call, const RewriteContext &context) {
  const Stmt *parent = context.parentOf(call);
  const auto *cast = dyn_cast<CastExpr>(parent);
  if (isa<FullExpr, ParenExpr>(parent))
    return isResultUsed(*parent, context);
  // Conditions are converted to bool, and so count as expressions.
  return isa<Expr, DeclStmt>(parent) && (!cast || cast->getCastKind() != CK_ToVoid);
}

} // namespace

/// Each thread of a triangle may use both (i, j) and (j, i), and what comes ahead of it (i, i).
bool GridRewrite::isMirrored(const std::vector<const Touch *> &touches) {
  if (!nest.triangle || nest.triangle->gap < 0 || nest.axes.size() != 2)
    return false;
  const Polynomial first = Polynomial::of(nest.axes[0].symbol);
  const Polynomial second = Polynomial::of(nest.axes[1].symbol);
  const std::vector<const Touch *> ahead = nest.touchesIn(nest.head);
  const Polynomial &sample = touches.back()->index;
  const Polynomial pitch =
      sample.factorOf(nest.axes[0].symbol) + sample.factorOf(nest.axes[1].symbol) - 1;
  if (!nest.algebra.isOnHost(pitch) || !llvm::all_of(touches, [&](const Touch *touch) {
        return llvm::is_contained(ahead, touch)
                   ? nest.triangle->gap > 0 && touch->index == first * pitch + first
                   : touch->index == first * pitch + second ||
                         touch->index == second * pitch + first;
      }))
    return false;
  for (const Axis &axis : nest.axes)
    require(pitch - axis.end);
  return true;
}

/// How far an index is past the other: in elements, and in the steps of a host loop.
std::optional<std::pair<int64_t, int64_t>> GridRewrite::distanceOf(const Polynomial &index,
                                                                   const Polynomial &other) const {
  const Polynomial stride =
      options_.steps ? nest.algebra.strideOf(other, nest.axes.back().symbol).value_or(0) : 0;
  std::optional<std::pair<int64_t, int64_t>> nearest;
  for (const int64_t steps : {0, -1, 1, -2, 2, -3, 3, -4, 4})
    if (const auto rest = (index - other - stride * steps).number();
        rest && (!nearest || std::abs(*rest) < std::abs(nearest->first)))
      nearest = {*rest, steps};
  return nearest;
}

/// No two threads meet if each stride clears all that the smaller ones reach. The touches are up to
/// `span` elements and `lag` steps apart.
void GridRewrite::requireOwnElements(const std::vector<const Touch *> &touches, int64_t span,
                                     int64_t lag) {
  const Touch &touch = **llvm::find_if(touches, std::mem_fn(&Touch::writes));
  const Algebra &algebra = nest.algebra;
  const std::string reason = concat(context.quote(*touch.node), kShared);
  const bool needsProof = nest.hasLiftedLoop;
  std::vector<std::pair<Symbol, Polynomial>> variables;
  const std::vector<const Touch *> ahead = nest.touchesIn(nest.head);
  const bool isAhead =
      llvm::all_of(touches, [&](const Touch *each) { return llvm::is_contained(ahead, each); });
  if (!isAhead &&
      llvm::any_of(touches, [&](const Touch *each) { return llvm::is_contained(ahead, each); }))
    context.refuse(*touch.node, reason);
  for (const Axis &axis : llvm::ArrayRef(nest.axes).take_front(isAhead ? 1 : nest.axes.size()))
    variables.emplace_back(axis.symbol, axis.size());
  if (options_.steps) {
    const bool staysPut = !algebra.dependsOn(touch.index, nest.axes.back().symbol);
    nest.axes.back().isOrdered |= staysPut || lag > 0;
    variables.back().second = variables.back().second + lag;
    if (staysPut)
      variables.pop_back();
  }
  for (const Stmt *statement : needsProof ? touch.loops : std::vector<const Stmt *>())
    if (const Loop &loop = nest.flow.loops.at(statement);
        loop.counter && algebra.dependsOn(touch.index, loop.symbol))
      variables.emplace_back(loop.symbol, loop.end - loop.begin);

  std::vector<Dimension> dimensions = {{1, span + 1}};
  for (const auto &[symbol, size] : variables) {
    const auto stride = algebra.strideOf(touch.index, symbol);
    if (!stride || !algebra.isOnHost(*stride) || !algebra.isOnHost(size)) {
      if (needsProof || llvm::any_of(touches, std::mem_fn(&Touch::reads)))
        context.refuse(*touch.node, "threads may meet on ", context.quote(*touch.node),
                       ", whose address is not a linear function of their indexes");
      return;
    }
    if (*stride != 0)
      dimensions.push_back({stride->positivePart() == 0 ? 0 - *stride : *stride, size});
    else if (needsProof || touch.conditions.empty())
      require(1 - size, touch.node, reason);
  }
  llvm::stable_sort(dimensions, [&](const Dimension &a, const Dimension &b) {
    return std::pair(degreeOf(a.stride), algebra.valueOf(a.stride).value_or(0)) <
           std::pair(degreeOf(b.stride), algebra.valueOf(b.stride).value_or(0));
  });
  Polynomial reach = 0;
  for (const auto [position, dimension] : llvm::enumerate(dimensions)) {
    const bool isOrderInDoubt =
        position + 1 < dimensions.size() && !dimension.stride.number() &&
        degreeOf(dimensions[position + 1].stride) == degreeOf(dimension.stride);
    if (isOrderInDoubt && !needsProof)
      return;
    require(dimension.stride - reach - 1, touch.node, reason);
    reach = reach + dimension.stride * (dimension.size - 1);
  }
}

/// For touches of different shapes: each thread has a row, and all of them lie within it.
bool GridRewrite::requireOwnRows(const std::vector<const Touch *> &touches) {
  Algebra &algebra = nest.algebra;
  const auto pitch = nest.axes.size() == 1
                         ? algebra.strideOf(touches.front()->index, nest.axes.front().symbol)
                         : std::nullopt;
  if (!pitch || !algebra.isOnHost(*pitch) ||
      algebra.valueOf(*pitch).value_or(kWarpSize) < kWarpSize)
    return false;
  std::vector<Polynomial> needs;
  std::set<Range> columns;
  for (const Touch *touch : touches) {
    Touch inRow = *touch;
    inRow.index = touch->index - *pitch * Polynomial::of(nest.axes.front().symbol);
    const auto range =
        algebra.has(inRow.index, Meaning::Kind::Axis) ? std::nullopt : rangeOf(inRow, needs);
    if (!range)
      return false;
    columns.insert(*range);
  }
  for (const Range &one : columns)
    for (const Range &other : columns)
      needs.push_back(*pitch - (one.second - other.first));
  // A column that is a multiple of the pitch belongs to another row.
  if (llvm::any_of(needs,
                   [](const Polynomial &need) { return need != 0 && need.positivePart() == 0; }))
    return false;
  for (const Polynomial &need : needs)
    require(need);
  return true;
}

/// The same for a column: each index is the thread's, plus some multiple of one pitch.
bool GridRewrite::requireOwnColumns(const std::vector<const Touch *> &touches) {
  const Touch &store = **llvm::find_if(touches, std::mem_fn(&Touch::writes));
  if (nest.axes.size() != 1 || store.loops.empty() ||
      !nest.flow.loops.at(store.loops.front()).counter)
    return false;
  const Axis &axis = nest.axes.front();
  const Polynomial stride = store.index.factorOf(nest.flow.loops.at(store.loops.front()).symbol);
  const auto pitch = (stride.positivePart() == 0 ? 0 - stride : stride).symbol();
  if (!pitch || !nest.algebra.isOnHost(stride) || llvm::any_of(touches, [&](const Touch *touch) {
        return touch->index !=
               Polynomial::of(axis.symbol) + Polynomial::of(*pitch) * touch->index.factorOf(*pitch);
      }))
    return false;
  require(Polynomial::of(*pitch) - axis.size());
  return true;
}

void GridRewrite::requireIndependence() {
  for (size_t buffer = 0; buffer < nest.flow.buffers.size(); ++buffer) {
    std::vector<const Touch *> touches;
    for (const Touch &touch : nest.flow.touches)
      if (touch.buffer == buffer)
        touches.push_back(&touch);
    const auto atomic = llvm::find_if(touches, std::mem_fn(&Touch::isAtomic));
    if (atomic != touches.end()) {
      for (const Touch *touch : touches)
        if (!touch->isAtomic || isResultUsed(*touch->node, context))
          context.refuse(*touch->node, "what ", context.quote(*touch->node),
                         " gives depends on the order of the threads");
      for (const Touch *touch : touches)
        if (nest.hasLiftedLoop)
          requireCommutingAtomic(*touch->node, context, attempt);
      continue;
    }
    if (!nest.flow.isWritten(buffer) || isMirrored(touches))
      continue;

    // Loops that count alike count as one.
    const auto shapeOf = [&](const Touch *touch) {
      Polynomial shape = touch->index;
      for (const auto [depth, statement] : llvm::enumerate(touch->loops))
        if (const Loop &loop = nest.flow.loops.at(statement); loop.counter)
          shape = nest.algebra.substitute(
              shape, loop.symbol,
              nest.algebra.apply(concat("loop ", depth), {loop.begin, loop.end}));
      return shape;
    };
    std::set<int64_t> offsets;
    std::set<int64_t> lags;
    const Touch *stranger = nullptr;
    for (const Touch *touch : touches)
      if (const auto distance = distanceOf(shapeOf(touch), shapeOf(touches.front()))) {
        offsets.insert(distance->first);
        lags.insert(distance->second);
      } else {
        stranger = touch;
      }
    if (!stranger)
      requireOwnElements(touches, *offsets.rbegin() - *offsets.begin(),
                         *lags.rbegin() - *lags.begin());
    else if ((nest.hasLiftedLoop || llvm::any_of(touches, std::mem_fn(&Touch::reads))) &&
             !requireOwnRows(touches) && !requireOwnColumns(touches))
      context.refuse(*stranger->node, context.quote(*stranger->node), " may be another thread's ",
                     context.quote(*touches.front()->node));
  }
}

} // namespace cuperf::grid
