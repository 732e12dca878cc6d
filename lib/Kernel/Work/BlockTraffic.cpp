#include "Kernel/Work/BlockTraffic.h"

#include "Kernel/Summary/Neighbours.h"

using namespace clang;

namespace cuperf {
namespace {

// Fitted to an H200; see docs/roofline.md.
constexpr int kLineBytes = 128;
constexpr double kLeastPasses = 1.3;
constexpr double kLinesPerPass = 2;
/// L2 takes a line's worth of a store in the time of this many sectors, however little it holds.
constexpr double kSectorsPerWrittenLine = 2.9;
/// The loads that a warp issues before it waits: in a loop of run-time length, and elsewhere.
constexpr double kLoadsInFlightInLoop = 8;
constexpr double kLoadsInFlight = 24;
/// Of the time that L2 takes for a floating-point one.
constexpr double kIntegerAtomicShare = 0.43;
// For addresses that data choose.
constexpr double kLanesPerGatheredSector = 2;
constexpr double kRandomBankPasses = 3.5;

int lineCount(const WarpRequest &request) {
  int lines = 0;
  std::array<int64_t, kWarpSize> seen{};
  forEachLane(request.active, [&](int lane) {
    const int64_t line = floorDivide(request.offsets[lane], kLineBytes);
    if (std::find(seen.begin(), seen.begin() + lines, line) == seen.begin() + lines)
      seen[lines++] = line;
  });
  return lines;
}

} // namespace

class BlockTraffic::Pass {
public:
  Pass(BlockTraffic &block, const WarpInterpreter &warp) : block_(block), warp_(warp) {}

  Warp run() {
    tally_ = warp_.trace().tally;
    fuse(Tally::SingleAdds, Tally::SingleMultiplies);
    tally_[Tally::DoubleInstructions] -= fuse(Tally::DoubleAdds, Tally::DoubleMultiplies);
    const std::vector<Neighbourhood> neighbours = findNeighbours(warp_);
    for (const auto [event, near] : llvm::zip(warp_.trace().accesses, neighbours))
      if (event.weight > 0 && !isInRegister(event)) {
        const Tally before = tally_;
        add(event, near.joinedBytes);
        Tally &site = result_.sites[{event.site, event.kind, event.space}];
        site.add(tally_ - before);
        site[Tally::FarWaits] = site[Tally::NearWaits] = 0;
      }
    closeBatch();
    return std::move(result_);
  }

private:
  using Event = Trace::MemoryEvent;

  /// Loads with nothing between them that they must wait for.
  struct Batch {
    /// How often it runs, and the rounds that its global and its other loads take.
    double times = 0, globalRounds = 0, otherRounds = 0;
    double misses = 0;
    bool dependsOnData = false;
  };

  double fuse(Tally::Item adds, Tally::Item multiplies) {
    const double pairs = std::min(tally_[adds], tally_[multiplies]);
    if (pairs > 0)
      tally_[Tally::LaneInstructions] *= 1 - pairs / tally_[Tally::Instructions];
    tally_[Tally::Instructions] -= pairs;
    return pairs;
  }

  /// Buffers that a store to one of them may change, as far as the compiler knows.
  ObjectId aliasClassOf(const Event &event) const {
    return event.space != Space::Global || warp_.memory()[event.address.base].isRestricted
               ? event.address.base
               : 0;
  }

  /// The compiler does not load again what it has loaded or stored, unless that may have changed.
  bool isInRegister(const Event &event) {
    const ObjectId aliases = aliasClassOf(event);
    const bool isLoad = event.kind == AccessKind::Load;
    if (!event.address.isKnown(event.active) || event.kind == AccessKind::Atomic ||
        event.site->getType().isVolatileQualified()) {
      storesTo_[aliases] += !isLoad;
      return false;
    }
    const uint64_t place = mixHash(mixHash(event.address.hash(event.active), event.active),
                                   mixHash(event.phase, event.bytes));
    if (!isLoad && aliases && std::exchange(lastStoreTo_[aliases], place) == place)
      return true;
    storesTo_[aliases] += !isLoad;
    return !held_.insert(mixHash(place, storesTo_[aliases])).second && isLoad;
  }

  void add(const Event &event, int joinedBytes) {
    WarpRequest request{{}, event.active, joinedBytes, event.kind == AccessKind::Load};
    const Coefficient offsets = event.address.sample(warp_.symbols());
    forEachLane(event.active, [&](int lane) {
      request.offsets[lane] =
          floorDivide(offsets[lane] % (int64_t{1} << 56), joinedBytes) * joinedBytes;
    });
    // Events that the compiler joins share one instruction.
    const double weight = event.weight * event.bytes / joinedBytes;
    const bool isKnown = event.address.isKnown(event.active);
    if (!isKnown)
      result_.guessedLines.insert(warp_.index().source().locate(event.site->getBeginLoc()).line);
    if (event.space == Space::Constant) {
      // One address is an operand of the instruction that uses it.
      const int passes = isKnown ? distinctAddressCount(request) : laneCount(event.active);
      return issue(event, passes > 1 ? weight * passes : 0);
    }
    issue(event, weight);
    if (event.phase != phase_ || (request.isLoad && mustWait(event)))
      closeBatch();
    phase_ = event.phase;
    bool misses = false;
    if (event.space == Space::Global)
      misses = isKnown ? addGlobal(event, request, weight) : addGathered(event, weight);
    else if (event.space == Space::Shared)
      addShared(event, request, weight);
    else
      tally_[Tally::GlobalPasses] += weight * kLeastPasses;
    if (!request.isLoad) {
      if (event.kind == AccessKind::Store)
        storedSinceLoad_.insert(aliasClassOf(event));
      return;
    }
    batch_.times = batch_.times > 0 ? std::min(batch_.times, event.weight) : event.weight;
    const bool isRolled = event.loop >= 0 && warp_.trace().loops[event.loop].hasRunTimeLength;
    (event.space == Space::Global ? batch_.globalRounds : batch_.otherRounds) +=
        weight / (isRolled ? kLoadsInFlightInLoop : kLoadsInFlight);
    batch_.misses += misses ? event.weight : 0;
    batch_.dependsOnData |= (event.address.origins & FromMemory) != 0;
  }

  void issue(const Event &event, double instructions) {
    tally_[Tally::Instructions] += instructions;
    tally_[Tally::LaneInstructions] += instructions * laneCount(event.active);
  }

  bool mustWait(const Event &load) const {
    return storedSinceLoad_.contains(aliasClassOf(load)) ||
           ((load.address.origins & FromMemory) && !batch_.dependsOnData);
  }

  void closeBatch() {
    const double waits = std::max(batch_.times, batch_.globalRounds + batch_.otherRounds);
    const double far = std::min(std::max(batch_.times, batch_.globalRounds), batch_.misses);
    tally_[Tally::FarWaits] += far;
    tally_[Tally::NearWaits] += waits - far;
    batch_ = {};
    storedSinceLoad_.clear();
  }

  void addShared(const Event &event, const WarpRequest &request, double weight) {
    if (!event.address.isKnown(event.active)) {
      tally_[Tally::SharedPasses] += weight * kRandomBankPasses;
      return;
    }
    const int passes = wavefrontCount(request);
    tally_[Tally::SharedPasses] +=
        weight *
        std::max(passes, event.kind == AccessKind::Atomic ? mostLanesOnOneAddress(request) : 0);
    tally_[Tally::WastedSharedPasses] += weight * (passes - conflictFreeWavefrontCount(request));
  }

  Buffer bufferOf(const Event &event) const {
    const int parameter = warp_.parameterFor(event.address.base);
    const ValueDecl *variable = warp_.memory()[event.address.base].declaration;
    const Expr *pointer = event.site->IgnoreParenImpCasts();
    if (const auto *element = dyn_cast<ArraySubscriptExpr>(pointer))
      pointer = element->getBase();
    return {parameter, parameter >= 0 ? ""
                       : variable     ? variable->getNameAsString()
                                      : warp_.index().source().textOf(pointer->getSourceRange())};
  }

  const Buffer &cachedBufferOf(const Event &event) {
    const auto known = buffers_.find(event.address.base);
    return known != buffers_.end() ? known->second : buffers_[event.address.base] = bufferOf(event);
  }

  /// What blocks share, they find in L2.
  void addDram(const Event &event, double bytes, double needed) {
    if (warp_.trace().indexesRead & FromBlock & ~event.address.origins)
      return;
    tally_[Tally::DramBytes] += event.weight * bytes;
    tally_[Tally::WastedDramBytes] += event.weight * (bytes - needed);
  }

  /// Returns whether the warp waits for memory beyond L1.
  bool addGathered(const Event &event, double weight) {
    const double lanes = laneCount(event.active);
    const double sectors = std::max(1.0, lanes / kLanesPerGatheredSector);
    tally_[Tally::GlobalPasses] += weight * std::max(kLeastPasses, sectors / kLinesPerPass);
    if (event.kind == AccessKind::Atomic) {
      tally_[Tally::ScatteredAtomics] += weight * lanes;
      return true;
    }
    const bool isLoad = event.kind == AccessKind::Load;
    addDram(event, lanes * event.bytes, lanes * event.bytes);
    tally_[Tally::L2Sectors] += weight * sectors * (isLoad ? 1 : kSectorsPerWrittenLine);
    Use &use = result_.buffers[cachedBufferOf(event)];
    (isLoad ? use.read : use.written) += event.weight * lanes * event.bytes;
    use.needed += isLoad ? event.weight * lanes * event.bytes : 0;
    return true;
  }

  bool addGlobal(const Event &event, const WarpRequest &request, double weight) {
    const int lines = lineCount(request);
    const double passes =
        std::max<double>({kLeastPasses, 1.0 * wavefrontCount(request), lines / kLinesPerPass});
    const double idealPasses = std::max<double>(kLeastPasses, conflictFreeWavefrontCount(request));
    tally_[Tally::GlobalPasses] += weight * passes;
    tally_[Tally::WastedGlobalPasses] += weight * std::max(0.0, passes - idealPasses);

    const auto [fresh, isNewToWarp] = touch(event, request);
    Use &use = result_.buffers[cachedBufferOf(event)];
    if (request.isLoad) {
      use.read += event.weight * fresh * kSectorBytes;
      tally_[Tally::L2Sectors] += event.weight * fresh;
      return isNewToWarp;
    }
    // L1 passes every write on.
    use.written += event.weight * fresh * kSectorBytes;
    const double sectors = std::max<double>(sectorCount(request), kSectorsPerWrittenLine * lines);
    tally_[Tally::L2Sectors] += weight * sectors;
    if (fresh == 0 && event.loop >= 0 && event.kind == AccessKind::Store)
      tally_[Tally::RepeatedL2Sectors] += weight * sectors;
    tally_[Tally::WastedL2Sectors] +=
        weight * (sectors - std::max<double>(idealSectorCount(request), kSectorsPerWrittenLine));
    if (event.kind == AccessKind::Atomic && !(event.address.origins & FromBlock)) {
      // The compiler combines a warp's integers where it sees one address.
      const bool isCombined = event.isInteger && !(event.address.origins & FromThread);
      tally_[Tally::SerialAtomics] += weight * (isCombined ? 1 : mostLanesOnOneAddress(request)) *
                                      (event.isInteger ? kIntegerAtomicShare : 1);
    } else if (event.kind == AccessKind::Atomic && mostLanesOnOneAddress(request) > 1) {
      tally_[Tally::ScatteredAtomics] += weight * mostLanesOnOneAddress(request);
    }
    return false;
  }

  /// The sectors' worth that is new to the block, and whether any is new to the warp.
  std::pair<double, bool> touch(const Event &event, const WarpRequest &request) {
    const Buffer &buffer = cachedBufferOf(event);
    auto &sectors = block_.sectors_[buffer];
    Use &use = result_.buffers[buffer];
    double newSectors = 0;
    double newBytes = 0;
    bool isNewToWarp = false, fillsItsOwn = false;
    forEachLane(request.active, [&](int lane) {
      const int64_t offset = request.offsets[lane];
      if (event.address.terms.empty()) {
        use.lowest = std::min(use.lowest, offset);
        use.highest = std::max(use.highest, offset + request.bytes);
      }
      Sector &sector = sectors[floorDivide(offset, kSectorBytes)];
      uint32_t &touched = request.isLoad ? sector.readBytes : sector.writtenBytes;
      const uint32_t bytes = ((uint32_t{1} << request.bytes) - 1) << (offset & (kSectorBytes - 1));
      newSectors += !touched;
      sector.firstSite = touched ? sector.firstSite : event.site;
      fillsItsOwn |= sector.firstSite == event.site;
      newBytes += std::popcount(bytes & ~touched);
      touched |= bytes;
      isNewToWarp |=
          request.isLoad && std::exchange(sector.lastReader, block_.warps_) != block_.warps_;
    });
    use.needed += request.isLoad ? event.weight * newBytes : 0;
    // Samples of a loop may begin at any place in a sector. Where a site fills up
    // sectors that it has met before, its bytes are the better measure.
    if (newSectors == 0 && newBytes > 0 && fillsItsOwn)
      block_.fillers_.insert(event.site);
    const double fresh = event.loop >= 0 && block_.fillers_.contains(event.site)
                             ? newBytes / kSectorBytes
                             : newSectors;
    addDram(event, fresh * kSectorBytes, newBytes);
    return {fresh, isNewToWarp};
  }

  BlockTraffic &block_;
  const WarpInterpreter &warp_;
  Warp result_;
  Tally &tally_ = result_.tally;
  std::map<ObjectId, Buffer> buffers_;
  std::map<ObjectId, uint64_t> storesTo_, lastStoreTo_;
  std::unordered_set<uint64_t> held_;
  std::set<ObjectId> storedSinceLoad_;
  Batch batch_;
  unsigned phase_ = 0;
};

BlockTraffic::Warp BlockTraffic::add(const WarpInterpreter &warp) {
  ++warps_;
  return Pass(*this, warp).run();
}

} // namespace cuperf
