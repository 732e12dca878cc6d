#include "Kernel/Summary/AccessSummary.h"

#include "Kernel/Facts/Uses.h"
#include "Kernel/Summary/Neighbours.h"
#include "Kernel/Summary/Spacing.h"

#include <cmath>

using namespace clang;

namespace cuperf {
namespace {

using Event = Trace::MemoryEvent;

constexpr size_t kMaxRequestsKept = 256;
/// Fields further apart than this do not stay in the cache long enough to count as used together.
constexpr int64_t kLargestSoftenedStride = 128;

struct Price {
  double cost = 0, ideal = 0, aligned = 0;
};

bool isContiguousOverLanes(const WarpRequest &request) {
  const int first = firstLane(request.active);
  bool contiguous = true;
  forEachLane(request.active, [&](int lane) {
    contiguous &= request.offsets[lane] - request.offsets[first] == (lane - first) * request.bytes;
  });
  return contiguous;
}

Price priceOf(const PlacedRequest &placed, Space space) {
  WarpRequest request = placed.request;
  if (space == Space::Shared) {
    const double cost = wavefrontCount(request);
    const double ideal = idealWavefrontCount(request);
    return {cost, ideal,
            cost * ideal / std::max<double>(ideal, conflictFreeWavefrontCount(request))};
  }
  if (space == Space::Constant) {
    const double cost = distinctAddressCount(request);
    return {cost, 1, cost};
  }
  if (space == Space::Local) {
    // Local memory interleaves the lanes' arrays word by word.
    request.bytes = std::min(request.bytes, kBankBytes);
    for (int lane = 0; lane < kWarpSize; ++lane)
      request.offsets[lane] =
          (floorDivide(request.offsets[lane], kBankBytes) * kWarpSize + lane) * kBankBytes;
    const double words = std::max(1, placed.request.bytes / kBankBytes);
    return {words * sectorCount(request), words * idealSectorCount(request),
            words * sectorCount(request)};
  }
  // Gaps left by lanes that are switched off are the branch's doing, not the address's.
  const bool followsLanes = isContiguousOverLanes(request);
  Price price;
  const int64_t step = std::max<int64_t>(placed.blockAlignment, request.bytes);
  const double share = static_cast<double>(step) / kSectorBytes;
  for (int64_t shift = 0; shift < kSectorBytes; shift += step) {
    price.cost += share * sectorCount(request);
    price.ideal += share * idealSectorCount(request);
    price.aligned +=
        share * (followsLanes ? idealSectorCount(request) : alignedSectorCount(request));
    for (int64_t &offset : request.offsets)
      offset += step;
  }
  return price;
}

/// The size of the struct that the lvalue is, or is a member of; 0 for anything else.
int64_t structSizeOf(const Expr &site, const ASTContext &context) {
  QualType type = site.getType();
  for (const Expr *part = site.IgnoreParenImpCasts();;) {
    if (const auto *member = dyn_cast<MemberExpr>(part)) {
      if (member->isArrow())
        return sizeOf(member->getBase()->getType()->getPointeeType(), context);
      part = member->getBase()->IgnoreParenImpCasts();
      type = part->getType();
    } else if (const auto *element = dyn_cast<ArraySubscriptExpr>(part);
               element && element->getBase()->IgnoreParenImpCasts()->getType()->isArrayType() &&
               isa<MemberExpr>(element->getBase()->IgnoreParenImpCasts())) {
      part = element->getBase()->IgnoreParenImpCasts();
    } else {
      return type->isRecordType() ? sizeOf(type, context) : 0;
    }
  }
}

/// The expression, or what the variable that it names was set to once and for all.
const Expr *definitionOf(const Expr &expression, const UnitIndex &index) {
  const VarDecl *variable = variableOf(expression.IgnoreParenCasts());
  const bool isFixed = variable && variable->isLocalVarDecl() && variable->getInit() &&
                       ownerOf(*variable) &&
                       !changeOf(*variable, *ownerOf(*variable)->getBody(), index);
  return (isFixed ? variable->getInit() : &expression)->IgnoreParenCasts();
}

/// How many elements `&array[index]` or `array + index` can point to; 0 for any number.
int64_t choicesOf(const Expr &address, const UnitIndex &index) {
  const Expr *pointer = definitionOf(address, index);
  const auto *unary = dyn_cast<UnaryOperator>(pointer);
  const auto *element =
      unary ? dyn_cast<ArraySubscriptExpr>(unary->getSubExpr()->IgnoreParens()) : nullptr;
  const auto *sum = dyn_cast<BinaryOperator>(pointer);
  if ((!element && !sum) || !variableOf(element ? element->getBase() : sum->getLHS()))
    return 0;
  const Expr *offset = definitionOf(*(element ? element->getIdx() : sum->getRHS()), index);
  if (const auto *binary = dyn_cast<BinaryOperator>(offset);
      binary && (binary->getOpcode() == BO_And || binary->getOpcode() == BO_Rem))
    if (const auto limit = constantOf(binary->getRHS(), index.context());
        limit && *limit > 0 && *limit < INT32_MAX)
      return *limit + (binary->getOpcode() == BO_And);
  return sizeOf(offset->getType(), index.context()) == 1 ? UINT8_MAX + 1 : 0;
}

int64_t firstStep(const WarpRequest &request) {
  const int first = firstLane(request.active);
  const Mask others = request.active & ~laneBit(first);
  return others ? std::abs(request.offsets[firstLane(others)] - request.offsets[first]) : 0;
}

void keepRequest(std::vector<WeightedRequest> &kept, const WarpRequest &request, double weight) {
  const auto same =
      llvm::find_if(kept, [&](const WeightedRequest &other) { return other.request == request; });
  if (same != kept.end())
    same->weight += weight;
  else if (kept.size() < kMaxRequestsKept)
    kept.push_back({request, weight});
}

} // namespace

/// Adds one warp's events to the sites.
class AccessSummary::WarpPass {
public:
  WarpPass(AccessSummary &summary, const WarpInterpreter &warp)
      : summary_(summary), warp_(warp), trace_(warp.trace()) {
    for (const Event &event : trace_.accesses)
      if (event.space == Space::Global && event.loop >= 0)
        addressesOfLoop_[event.loop].emplace(event.address.hash(event.active), event.address.base);
  }

  void run() {
    const std::vector<Neighbourhood> neighbours = findNeighbours(warp_);
    for (const auto [event, near] : llvm::zip(trace_.accesses, neighbours))
      if (event.weight > 0)
        add(event, near, summary_.siteOf(event, warp_));
  }

private:
  void add(const Event &event, const Neighbourhood &near, Site &site) {
    Access &access = site.access;
    access.dependsOnData |= event.dependsOnData;
    access.isInLoop |= event.loop >= 0;
    followAddress(event, access);
    PlacedRequest placed = place(event, warp_, warp_.launchIsSeen());
    if (!placed.unknownReason.empty()) {
      site.unknownWeight += event.weight;
      site.unknownReason = placed.unknownReason;
      return;
    }
    if (site.knownWeight == 0 || placed.doubtfulStride.empty())
      site.doubtfulStride = placed.doubtfulStride;
    if (near.joinedBytes != event.bytes) {
      placed.request.bytes = near.joinedBytes;
      for (int64_t &offset : placed.request.offsets)
        offset = floorDivide(offset, near.joinedBytes) * near.joinedBytes;
    }
    const WarpRequest &request = placed.request;
    const Price price = priceOf(placed, event.space);
    // Events that the compiler joins share one request.
    const double weight = event.weight * event.bytes / near.joinedBytes;
    site.knownWeight += weight;
    if (2 * laneCount(request.active) >= kWarpSize && isContiguousOverLanes(request))
      site.contiguousWeight += weight;
    access.bytes = std::max(access.bytes, request.bytes);
    access.cost += weight * price.cost;
    access.ideal += weight * price.ideal;
    access.alignedCost += weight * price.aligned;
    if (event.dependsOnData && placed.assumption.empty())
      placed.assumption = "every lane passes the test on its data";
    if (access.caveat.empty())
      access.caveat = placed.assumption;
    if (event.kind != AccessKind::Load) {
      access.lanesOnOneAddress += weight * mostLanesOnOneAddress(request);
      access.sameAddressInAllBlocks =
          event.space == Space::Global && !(event.address.origins & FromBlock);
    }
    if (event.space == Space::Shared)
      keepRequest(access.requests, request, weight);
    if (price.cost / price.ideal <= site.worstRatio)
      return;
    site.worstRatio = price.cost / price.ideal;
    if (event.space == Space::Global && price.cost > price.ideal)
      access.requests = {{request, weight}};
    access.spacing = describeSpacing(event, request, warp_.symbols());
    const int64_t step = firstStep(request);
    const int64_t structSize = structSizeOf(*event.site, summary_.source_.context());
    if (structSize > request.bytes && step == structSize)
      access.pattern = AccessPattern::ArrayOfStructs;
    access.neighboursUsedTogether =
        near.sharesSector && (step <= kLargestSoftenedStride / 2 ||
                              (step == structSize && step <= kLargestSoftenedStride));
  }

  /// Compares the address with what the thread loaded, and with the site's previous iteration.
  void followAddress(const Event &event, Access &access) {
    if (event.space != Space::Global ||
        (!event.address.isKnown(event.active) && !isFixedInLoop(event)))
      return;
    const uint64_t hash = event.address.hash(event.active);
    if (event.kind == AccessKind::Load)
      lastLoadOf_[hash] = &event;
    const Event *load =
        event.kind == AccessKind::Store && lastLoadOf_.contains(hash) ? lastLoadOf_[hash] : nullptr;
    access.updatesInPlace |= load != nullptr;
    const Event *previous = std::exchange(previousAt_[{event.site, event.kind}], &event);
    if (!previous || event.loop < 0 || previous->loop != event.loop ||
        previous->iteration + 1 != event.iteration)
      return;
    const LaneValue moved = event.address - previous->address;
    const auto distance = event.address.base != previous->address.base ? std::nullopt
                          : moved.isKnown(event.active) ? moved.asInteger(event.active)
                                                        : 0;
    if (distance && *distance != 0 && std::abs(*distance) < kSectorBytes &&
        access.pattern == AccessPattern::Other)
      access.pattern = AccessPattern::RowPerThread;
    const Trace::LoopRun &loop = trace_.loops[event.loop];
    const std::map<uint64_t, ObjectId> &addresses = addressesOfLoop_[event.loop];
    if (distance != 0 || !load || load->loop != event.loop || load->iteration != event.iteration ||
        addresses.size() == 1 || loop.hasBarrier || event.site->getType().isVolatileQualified())
      return;
    access.accumulatesIn = summary_.source_.locate(loop.site->getBeginLoc());
    const auto isRestricted = [&](ObjectId buffer) { return warp_.memory()[buffer].isRestricted; };
    access.mayBeAliased = llvm::any_of(addresses, [&](const auto &other) {
      return other.first != hash &&
             (other.second == event.address.base ||
              (!isRestricted(other.second) && !isRestricted(event.address.base)));
    });
  }

  /// An index that was loaded is not known, but it still stays put if the loop leaves it alone.
  bool isFixedInLoop(const Event &event) {
    const auto *element = dyn_cast<ArraySubscriptExpr>(event.site->IgnoreParens());
    if (event.loop < 0 || !element)
      return false;
    const Stmt &loop = *trace_.loops[event.loop].site;
    const auto [entry, isNew] = isFixedInLoop_.try_emplace(element);
    if (isNew)
      entry->second = isInside(*element, loop) &&
                      !varyingPartOf(*element->getBase(), loop, warp_.index()) &&
                      !varyingPartOf(*element->getIdx(), loop, warp_.index());
    return entry->second;
  }

  AccessSummary &summary_;
  const WarpInterpreter &warp_;
  const Trace &trace_;
  std::map<int, std::map<uint64_t, ObjectId>> addressesOfLoop_;
  std::map<const Expr *, bool> isFixedInLoop_;
  std::unordered_map<uint64_t, const Event *> lastLoadOf_;
  std::map<std::pair<const Expr *, AccessKind>, const Event *> previousAt_;
};

AccessSummary::Site &AccessSummary::siteOf(const Event &event, const WarpInterpreter &warp) {
  Site *&known = byExpression_[{event.site, event.kind, event.space}];
  if (known)
    return *known;
  const Location where = source_.locate(event.site->getBeginLoc());
  const auto [entry, isNew] = sites_.try_emplace({where, event.kind, event.space});
  known = &entry->second;
  if (!isNew)
    return *known;
  Access &access = known->access;
  access = {.where = where,
            .text = excerptOf(*event.site, source_),
            .space = event.space,
            .kind = event.kind,
            .bytes = event.bytes};
  access.isInteger = event.isInteger;
  access.end = source_.locateEnd(event.site->getSourceRange());
  access.isMember = structSizeOf(*event.site, source_.context()) >
                    sizeOf(event.site->getType(), source_.context());
  access.atomic = event.atomic.str();
  if (event.loop >= 0)
    access.loop = source_.locate(warp.trace().loops[event.loop].site->getBeginLoc());
  if (const auto *call = dyn_cast<CallExpr>(event.site);
      call && !event.atomic.empty() && call->getNumArgs() > 0) {
    const Expr &address = *call->getArg(0);
    const Stmt *loop = event.loop < 0 ? nullptr : warp.trace().loops[event.loop].site;
    access.isRetried = event.atomic.starts_with("atomicCAS") &&
                       isa_and_nonnull<DoStmt, WhileStmt>(loop) && isInside(address, *loop) &&
                       !varyingPartOf(address, *loop, warp.index());
    access.choices = event.address.isKnown(event.active) ? 0 : choicesOf(address, warp.index());
  }
  const ValueDecl *array = warp.memory()[event.address.base].declaration;
  const ValueDecl *parameter =
      warp.parameterFor(event.address.base) < 0
          ? nullptr
          : warp.kernel().getParamDecl(warp.parameterFor(event.address.base));
  if (const ValueDecl *named = array ? array : parameter ? parameter : rootVariableOf(event.site)) {
    access.array = named->getNameAsString();
    access.arrayBytes = sizeOf(named->getType(), source_.context());
    access.isInParameter = named == parameter;
    access.declaration = source_.locate(named->getLocation());
  }
  return *known;
}

void AccessSummary::add(const WarpInterpreter &warp) { WarpPass(*this, warp).run(); }

void AccessSummary::add(const BlockTraffic::Warp &traffic, double times) {
  for (const auto &[key, tally] : traffic.sites)
    byExpression_.at(key)->access.tally.add(tally, times);
}

std::vector<Access> AccessSummary::finish(int warps, const Launch &launch) {
  constexpr double kNegligibleShare = 0.1;
  std::vector<Access> accesses;
  for (auto &[key, site] : sites_) {
    Access &access = accesses.emplace_back(std::move(site.access));
    const double weight = site.knownWeight + site.unknownWeight;
    access.executions = weight / warps;
    access.isContiguous = 2 * site.contiguousWeight > weight;
    if (site.unknownWeight > kNegligibleShare * weight || !site.doubtfulStride.empty()) {
      access.certainty = Certainty::Unknown;
      access.caveat = site.doubtfulStride.empty()
                          ? site.unknownReason
                          : "the cost depends on the value of " + site.doubtfulStride;
      access.needsSize = access.caveat.starts_with("the cost depends");
      access.pattern = AccessPattern::Other;
      continue;
    }
    for (double *mean :
         {&access.cost, &access.ideal, &access.alignedCost, &access.lanesOnOneAddress})
      *mean = std::round(*mean / site.knownWeight * 100) / 100;
    for (WeightedRequest &kept : access.requests)
      kept.weight /= warps;
    if (site.unknownWeight > 0 && access.caveat.empty())
      access.caveat = "the few requests that are not known cost the same";
    if (!access.caveat.empty() || !launch.isBlockExact())
      access.certainty = Certainty::Assumed;
  }
  return accesses;
}

} // namespace cuperf
