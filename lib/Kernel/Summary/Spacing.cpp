#include "Kernel/Summary/Spacing.h"

#include "Core/Text.h"

#include <numeric>

namespace cuperf {
namespace {

std::string quoted(const std::string &name) {
  return name.empty() ? "a run-time stride" : "`" + name + "`";
}

/// Whether a run-time stride looks less like the length of a row than like a step that is usually
/// 1: the innermost stride of a tensor view, or the stride of a convolution.
bool mayBeUnitStride(const Trace::MemoryEvent &event, const LaneValue::Term &stride,
                     const Interpreter &warp, bool comesFromCaller) {
  const Symbols &symbols = warp.symbols();
  const std::vector<uint32_t> &own = symbols[stride.monomial].factors;
  // Row-major indexing gives itself away by the column, which no stride multiplies.
  bool hasColumn = !event.address.constant.isZero();
  bool hasOtherStrides = false;
  bool hasOtherIndexes = false;
  for (const LaneValue::Term &term : event.address.terms) {
    const Symbols::Product &product = symbols[term.monomial];
    // Another stride is known to be the innermost.
    if (product.isLikely && product.sample == 1)
      return false;
    const bool isBare = product.factors.size() == 1 && product.counts;
    hasColumn |= isBare && term.monomial != stride.monomial;
    hasOtherIndexes |= product.counts && !std::ranges::includes(product.factors, own);
    hasOtherStrides |=
        !isBare && std::find_first_of(own.begin(), own.end(), product.factors.begin(),
                                      product.factors.end()) == own.end();
  }
  // A coordinate is tested against the image's edge; an offset is not.
  const bool isCoordinate = llvm::any_of(warp.trace().testedStrides, [&](Monomial tested) {
    return std::includes(own.begin(), own.end(), symbols[tested].factors.begin(),
                         symbols[tested].factors.end());
  });
  const bool isInBytes = !stride.coefficient.isMultipleOf(event.bytes, event.active);
  // The increment of a BLAS routine, which a wrapper passes on.
  const bool isIncrement = comesFromCaller && own.size() == 1 && !hasColumn && !hasOtherIndexes &&
                           !warp.trace().bounds.contains(stride.monomial);
  return isIncrement || (isInBytes && !hasColumn) ||
         (hasOtherStrides && (isCoordinate || !hasColumn));
}

std::pair<std::string, int64_t> unitOf(const Trace::MemoryEvent &event, int64_t distance) {
  const clang::QualType type = event.site->getType().getCanonicalType().getUnqualifiedType();
  if (!type->isArithmeticType() || distance % event.bytes != 0 || event.bytes == 1)
    return {"bytes", 1};
  const std::string name = type.getAsString();
  return {isOneOf(name, {"float", "double", "int", "short"}) ? name + "s" : "elements",
          event.bytes};
}

std::string describeDistance(const Trace::MemoryEvent &event, int from, int to,
                             const Symbols &symbols) {
  const LaneValue distance = permute(event.address, to) - permute(event.address, from);
  if (distance.terms.empty()) {
    const auto [unit, size] = unitOf(event, distance.constant[0]);
    const int64_t count = std::abs(distance.constant[0]) / size;
    if (event.address.strideName && event.address.strideValue == count)
      return concat("`", symbols.text(event.address.strideName), "` ", unit, " apart (", count,
                    " here)");
    return concat(count, " ", unit, " apart");
  }
  const LaneValue::Term &term = distance.terms.back();
  const auto [unit, size] = unitOf(event, term.coefficient[0]);
  const int64_t count = std::abs(term.coefficient[0]) / size;
  const std::string name = symbols.nameOf(term.monomial);
  if (name.empty())
    return "a run-time distance apart";
  const bool more = distance.terms.size() > 1 || !distance.constant.isZero();
  return concat(more ? "about `" : "`", count == 1 ? "" : concat(count, " * "), name, "` ", unit,
                " apart");
}

} // namespace

PlacedRequest place(const Trace::MemoryEvent &event, const Interpreter &warp, bool isLaunchSeen) {
  const Symbols &symbols = warp.symbols();
  const LaneValue &address = event.address;
  PlacedRequest placed{{{}, event.active, event.bytes, event.kind == AccessKind::Load},
                       kSectorBytes,
                       symbols.text(address.assumption)};
  if (!address.isKnown(event.active)) {
    placed.unknownReason =
        "the address is not known: " +
        (address.reason ? symbols.text(address.reason) : "it differs between threads");
    return placed;
  }
  forEachLane(event.active,
              [&](int lane) { placed.request.offsets[lane] = address.constant[lane]; });
  int64_t farApart = Symbol::kSampleSize;
  for (const LaneValue::Term &term : address.terms) {
    const Symbols::Product &product = symbols[term.monomial];
    const int64_t first = term.coefficient[firstLane(event.active)];
    int64_t value = product.sample;
    if (term.coefficient.isUniform(event.active)) {
      if (product.isIndex)
        placed.blockAlignment = std::gcd(placed.blockAlignment, first % kSectorBytes);
      else if (first % (event.space == Space::Global ? kSectorBytes : kBankBytes) != 0 &&
               placed.assumption.empty() && !address.isUniform(event.active))
        placed.assumption = "the first lane's address is aligned";
      // Only a stated default says anything about alignment.
      value = product.isLikely || (product.isIndex && event.space != Space::Global) ? value : 0;
    } else if (const std::string name = quoted(symbols.nameOf(term.monomial)); product.isLikely) {
      placed.assumption = concat(name, " is ", value);
    } else if (event.space == Space::Shared) {
      placed.unknownReason = concat("the cost depends on the value of ", name);
    } else {
      placed.assumption = concat(name, " is ", ceilDivide(kSectorBytes, event.bytes), " or more");
      if (mayBeUnitStride(event, term, warp, isLaunchSeen))
        placed.doubtfulStride = name;
      value = farApart;
      farApart = wrappingMultiply(farApart, 65) % (int64_t{1} << 40);
    }
    forEachLane(event.active, [&](int lane) {
      placed.request.offsets[lane] = wrappingAdd(placed.request.offsets[lane],
                                                 wrappingMultiply(term.coefficient[lane], value));
    });
  }
  // Keeps sums of offsets from overflowing, whatever the source computes.
  for (int64_t &offset : placed.request.offsets)
    offset %= int64_t{1} << 56;
  return placed;
}

std::string describeSpacing(const Trace::MemoryEvent &event, const WarpRequest &request,
                            const Symbols &symbols) {
  int previous = -1;
  int run = 0;
  std::string text;
  forEachLane(event.active, [&](int lane) {
    if (!text.empty())
      return;
    if (previous >= 0 &&
        std::abs(request.offsets[lane] - request.offsets[previous]) > request.bytes) {
      const std::string distance =
          describeDistance(event, run == 1 ? previous : firstLane(event.active), lane, symbols);
      text = run == 1 ? "neighbouring threads are " + distance
                      : concat("groups of ", run, " threads are ", distance);
    }
    previous = lane;
    ++run;
  });
  return text;
}

} // namespace cuperf
