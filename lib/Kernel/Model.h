#pragma once

#include "Core/Finding.h"
#include "Core/PtxasReport.h"
#include "Forecast/BlockWork.h"
#include "Gpus/Gpu.h"
#include "Warp/Extent.h"
#include "Warp/MemoryCost.h"
#include "Warp/Occupancy.h"

#include <algorithm>
#include <optional>

// What the warp model concluded about a kernel. Plain data: checks and reports need no AST.
namespace cuperf {

enum class Space { Global, Shared, Constant, Local };
enum class AccessKind { Load, Store, Atomic };

constexpr const char *nameOf(Space space) {
  constexpr const char *kNames[] = {"global", "shared", "constant", "local"};
  return kNames[static_cast<int>(space)];
}
constexpr const char *nameOf(AccessKind kind) {
  constexpr const char *kNames[] = {"load", "store", "atomic"};
  return kNames[static_cast<int>(kind)];
}

/// A number that host code hands over.
struct HostValue {
  int64_t value = 0;
  /// Assumed: it may vary, and `value` is its default or one that it takes.
  Certainty certainty = Certainty::Unknown;

  bool isExact() const { return certainty == Certainty::Exact; }
  bool operator==(const HostValue &) const = default;
};

/// A scalar argument, or one member of a struct or closure that is an argument.
struct ArgumentPart {
  /// A constant times other arguments, as a stride in bytes is. No factor means none.
  struct Product {
    int64_t factor = 0;
    std::vector<unsigned> parameters;

    bool operator==(const Product &) const = default;
  };

  unsigned parameter = 0;
  int64_t offset = 0;
  int bytes = 0;
  /// For a pointer, `value` is its distance from the start of its buffer.
  bool isPointer = false;
  HostValue value;
  Product product;

  bool operator==(const ArgumentPart &) const = default;
};

/// A launch, or a call of a host function, as far as the host code shows it.
struct HostCall {
  /// Empty for a kernel of which no launch was seen.
  Location where;
  std::array<HostValue, 3> grid;
  std::array<HostValue, 3> block;
  HostValue dynamicSharedBytes;
  std::vector<ArgumentPart> arguments;
  bool isLaunch = false;

  bool operator==(const HostCall &) const = default;
};

/// The launch that a model was evaluated for.
struct Launch {
  HostCall call;
  Extent block{1, 1, 1};
  /// Where the block shape came from, if not from the launch itself.
  std::string blockAssumption;

  bool isSeen() const { return !call.where.file.empty(); }
  bool isBlockExact() const { return blockAssumption.empty(); }
  std::optional<int64_t> blockCount() const {
    const auto &[x, y, z] = call.grid;
    return x.isExact() && y.isExact() && z.isExact() ? std::optional(x.value * y.value * z.value)
                                                     : std::nullopt;
  }
};

enum class AccessPattern { Other, SwappedAxes, Transpose, RowPerThread, ArrayOfStructs, Gather };

struct WeightedRequest {
  WarpRequest request;
  double weight = 0;
};

/// One load or store in the source. Figures are means over the requests of a block's warps.
struct Access {
  Location where;
  /// The access as written.
  std::string text;
  /// The variable that it goes through, and where that is declared.
  std::string array;
  Location declaration;
  /// For local memory: the size of the array.
  int64_t arrayBytes = 0;
  /// That variable is the kernel's parameter.
  bool isInParameter = false;
  Space space = Space::Global;
  AccessKind kind = AccessKind::Load;
  int bytes = 0;

  Certainty certainty = Certainty::Exact;
  /// The assumption, or why the figures are unknown.
  std::string caveat;
  /// They are unknown for want of a stride's value.
  bool needsSize = false;
  /// Sectors for global and local memory, wavefronts for shared, addresses for constant.
  double cost = 0;
  double ideal = 0;
  /// The cost without what comes of misalignment alone, or of serving wide accesses in parts.
  double alignedCost = 0;
  /// Requests per warp, estimated where a loop's length is not known.
  double executions = 0;

  /// "neighbouring threads are `n` floats apart"; empty where they are adjacent.
  std::string spacing;
  AccessPattern pattern = AccessPattern::Other;
  /// The bytes in between are used by accesses close by, so the cache saves most of the traffic.
  bool neighboursUsedTogether = false;
  /// The loop that updates this one address in every iteration.
  std::optional<Location> accumulatesIn;
  /// No __restrict__ tells the compiler that the rest of that loop leaves the address alone.
  bool mayBeAliased = false;
  /// The store writes back to where the thread loaded from.
  bool updatesInPlace = false;
  /// For writes: how many lanes of a request meet on one address, and whether all blocks do.
  double lanesOnOneAddress = 0;
  bool sameAddressInAllBlocks = false;
  bool isInteger = false;
  /// In most requests, most lanes take part and each follows its neighbour.
  bool isContiguous = false;
  /// It is a member of a struct, or an element of one.
  bool isMember = false;
  /// Whether it runs depends on each thread's data.
  bool dependsOnData = false;
  bool isInLoop = false;
  /// Just past its text.
  Location end;
  /// The innermost loop around it.
  Location loop;
  /// For an atomic: the toolkit's function.
  std::string atomic;
  /// A loop tries it again on the same address.
  bool isRetried = false;
  /// Where each thread's data choose the address: how many it can be, if that is few.
  int64_t choices = 0;
  /// What it adds to the work of a block.
  Tally tally;
  /// For shared memory: the distinct requests, so that other layouts can be priced. For global
  /// memory: the most wasteful one.
  std::vector<WeightedRequest> requests;

  double waste() const { return certainty == Certainty::Unknown ? 0 : (cost - ideal) * executions; }
};

/// A branch or loop at which the lanes of a warp part.
struct Branch {
  enum class Kind { If, Switch, Loop, EarlyExit };
  Location where;
  std::string condition;
  /// What it compares with a constant, where it picks one case of many.
  std::string selector;
  Kind kind = Kind::If;
  /// Lane-instructions lost, as a share of all that the construct issues.
  double idleShare = 0;
  /// Instructions a warp issues each time it diverges here, and in the longer arm alone.
  double work = 0;
  double longestArm = 0;
  /// Divergent executions per warp.
  double executions = 0;
  /// Each split leaves one run of lanes, or one lane, on its own: a bound, or an elected leader.
  bool isGuard = true;
  /// The working lanes thin out from one iteration to the next.
  bool thinsOut = false;
  /// Each lane goes by its own data, so the figures are for an even split.
  bool dependsOnData = false;
};

/// A __syncthreads() that only part of a block reaches.
struct DivergentBarrier {
  Location where;
  Location condition;
  std::string conditionText;
  Certainty certainty = Certainty::Exact;
};

/// Single-precision code that computes in double precision.
struct DoublePromotion {
  Location where;
  /// The literal or call that widens it.
  std::string cause;
  int operations = 0;
  double executions = 0;
  Tally tally;
};

struct SharedArray {
  std::string name;
  Location where;
  int64_t bytes = 0;
};

enum class KernelShape { Other, Elementwise, Reduction, MatrixProduct, Transpose, Stencil };

constexpr const char *nameOf(KernelShape shape) {
  constexpr const char *kNames[] = {"other",          "elementwise", "reduction",
                                    "matrix product", "transpose",   "stencil"};
  return kNames[static_cast<int>(shape)];
}

/// A rewrite may add a specialised kernel, and keep the original for what that one cannot do.
enum class KernelRole { Ordinary, Specialised, Fallback };

/// The specialised kernel and the launcher that a rewrite added for a kernel.
struct KernelCopy {
  Location where;
  std::string launcher;
  /// It was made from other code than the kernel now has or uses.
  bool isStale = false;
};

/// A division by what is no constant, or a call of a math function.
struct SlowOperation {
  enum class Kind { IntegerDivision, Division, Function };
  enum class Sharing { Thread, Block, Grid };
  Kind kind = Kind::Function;
  Location where;
  /// As written, and its divisor or exponent.
  std::string text, operand;
  /// "exp" for `expf`.
  std::string function;
  int bits = 32;
  /// The value of that operand, where the compiler knows it.
  std::optional<double> constant;
  /// The threads for which it gives the same result.
  Sharing sharedBy = Sharing::Thread;
  std::optional<Location> loop;
  /// That loop changes none of it, so the compiler moves it out; or just not that operand.
  bool isHoisted = false, hasFixedOperand = false;
  Tally tally;
};

/// The launch before this one, where it writes what this kernel reads and the two could be one.
struct Producer {
  std::string kernel;
  /// Its launch, and this kernel's.
  Location site, nextSite;
  /// This kernel's parameter.
  std::string buffer;
};

/// What the host code does around a launch.
struct HostContext {
  std::vector<RepeatedCall> repeatedCalls;
  std::vector<RepeatedLaunch> repeatedLaunches;
  std::vector<Producer> producers;
};

struct KernelModel {
  std::string name;
  /// The name with its template arguments.
  std::string instantiation;
  /// The name that ptxas knows it by.
  std::string mangledName;
  Location where;
  Arch arch;
  /// The newest target that the build names. A program may never launch the kernel on another.
  bool isMainTarget = false;
  bool hasFastMath = false;
  /// The GPU to fill, where one was named or the architecture suggests one.
  const Gpu *gpu = nullptr;
  bool isGpuNamed = false;
  Launch launch;

  std::vector<Access> accesses;
  std::vector<Branch> branches;
  std::vector<DivergentBarrier> divergentBarriers;
  std::vector<DoublePromotion> doublePromotions;
  std::vector<SharedArray> sharedArrays;
  KernelShape shape = KernelShape::Other;
  KernelRole role = KernelRole::Ordinary;
  std::optional<KernelCopy> copy;
  /// A capture was given, and does not launch it.
  bool isAbsentFromCapture = false;
  /// Some host loop only launches it, with arguments that step.
  bool hasLaunchLoop = false;
  /// Some launch of it is followed at once by another of the same shape.
  bool leadsLaunchChain = false;
  /// Each thread copies a constant array to local memory.
  bool hasLocalTable = false;
  std::vector<SlowOperation> slowOperations;
  HostContext host;

  /// Which axes of threadIdx and blockIdx it reads.
  std::array<bool, 3> readsThreadAxis{};
  std::array<bool, 3> readsBlockAxis{};
  /// It calls code that the model did not enter, which may read any index.
  bool hasUnseenCode = false;
  bool exceededBudget = false;
  /// Estimated instructions per warp.
  double work = 0;
  /// What one block asks of the hardware, and its slowest warp's work over the mean.
  Tally tally;
  double imbalance = 1;
  /// The most turns of a loop that a thread runs alone, and whether that is only a stand-in.
  double longestLoop = 0;
  bool isLongestLoopGuessed = false;
  /// The size of the per-thread arrays, which take registers or local memory.
  int64_t threadArrayBytes = 0;

  /// From __launch_bounds__; 0 where there is none.
  int64_t maxThreadsPerBlock = 0;
  int64_t minBlocksPerSm = 0;
  /// The kernel may be passed to cudaFuncSetAttribute, to raise its limit on shared memory.
  bool mayRaiseSharedLimit = false;
  std::optional<Resources> resources;

  /// A change of a kernel that has a copy would make that stale.
  bool takesRewrites() const { return role == KernelRole::Ordinary && !copy; }
  int64_t staticSharedBytes() const {
    int64_t bytes = 0;
    for (const SharedArray &array : sharedArrays)
      bytes += array.bytes;
    return resources ? resources->sharedBytes : bytes;
  }
  BlockResources resourcesPerBlock() const {
    const HostValue &dynamic = launch.call.dynamicSharedBytes;
    return {volumeOf(launch.block), staticSharedBytes() + (dynamic.isExact() ? dynamic.value : 0),
            resources ? resources->registers : 0};
  }
  Occupancy occupancy() const { return computeOccupancy(limitsOf(arch), resourcesPerBlock()); }
  BlockWork blockWork() const {
    return {tally, imbalance, resourcesPerBlock(), &targetGpu(gpu, arch)};
  }
  int64_t warpsPerBlock() const { return ceilDivide(volumeOf(launch.block), kWarpSize); }
  int64_t countOf(SlowOperation::Kind kind, bool onlyInLoops = false) const {
    return std::ranges::count_if(slowOperations, [&](const SlowOperation &operation) {
      return operation.kind == kind && (operation.loop || !onlyInLoops);
    });
  }
  /// An axis along which the block has several threads that the kernel cannot tell apart.
  std::optional<size_t> ignoredThreadAxis() const {
    for (size_t axis = 0; axis < 3 && !hasUnseenCode && !exceededBudget; ++axis)
      if (launch.call.block[axis].isExact() && launch.block[axis] > 1 && !readsThreadAxis[axis])
        return axis;
    return std::nullopt;
  }
};

} // namespace cuperf
