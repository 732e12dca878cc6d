#pragma once

#include "Core/Finding.h"
#include "Core/Text.h"
#include "Forecast/Tally.h"
#include "Warp/Extent.h"

#include <map>
#include <set>

// How much work a program's launches are, whatever the GPU. Plain data.
namespace cuperf {

/// Equal launches that a capture holds.
struct RecordedLaunch {
  /// Mangled.
  std::string kernel;
  Extent grid{}, block{};
  int64_t sharedBytes = 0;
  /// The bytes of each parameter.
  Strings arguments;
  double count = 0;
};

/// What the user says of a problem's size, beyond the source.
struct Sizes {
  /// Integers, by the name of a variable, a parameter or a member.
  std::map<std::string, int64_t> values;
  /// For launches whose grid is not known.
  std::optional<Extent> grid;
  std::vector<RecordedLaunch> recorded;
};

/// One buffer in global memory, over a whole launch. All figures are bytes.
struct BufferTraffic {
  /// The kernel's parameter that points to it, or -1.
  int parameter = -1;
  /// From the lowest address to the highest; 0 where data choose all of them.
  double span = 0;
  /// The sum over blocks of what each reads and writes, once however often it does.
  double read = 0;
  double written = 0;
  /// Of `read`: what shares a sector with data that a block needs, and is never used by it.
  double unused = 0;
};

/// A launch, or launches that are alike.
struct Workload {
  /// The kernel as the user launches it.
  Location kernel;
  std::string instantiation;
  /// The kernel that runs, which differs where a rewrite has added one.
  std::string mangledName;
  /// Empty where no launch was seen.
  Location site;
  /// In one run of the program.
  double count = 1;
  bool isCountKnown = true;
  /// The innermost host loop around it.
  std::optional<Location> loop;

  Extent grid{}, block{};
  int64_t sharedBytes = 0;
  int registers = 0;
  /// The integer arguments that are known.
  std::vector<std::pair<std::string, int64_t>> arguments;

  /// The sizes that `--set` must give, or else why nothing could be counted.
  Strings missing;
  std::string obstacle;
  Strings assumptions;

  Tally total;
  /// The warp that a block waits for.
  Tally slowestWarp;
  std::vector<BufferTraffic> buffers;

  bool isCounted() const { return missing.empty() && obstacle.empty(); }
};

struct LaunchSite {
  Location where;
  std::string instantiation;
};

/// A copy or an allocation that a host loop repeats between launches.
struct RepeatedCall {
  Location where, loop;
  std::string function;
  bool isCopy = false;
  double count = 0;
  bool isCountKnown = true;
  std::optional<int64_t> bytes;
  /// Of that loop alone, where that is known.
  std::optional<double> turns;
  /// It uploads the same data each time, which nothing copies back.
  bool restoresInput = false;
  std::vector<LaunchSite> launches;
};

/// A launch in a host loop that does no other CUDA work, with arguments that change.
struct RepeatedLaunch {
  /// In the loop's own function, which may call another to launch.
  Location where;
  Location loop;
  LaunchSite site;
  std::optional<double> turns;
  bool stepsThroughBuffer = false;
};

/// A buffer that one launch is given, and the very next launch too.
struct Handover {
  struct End {
    Location site, kernel;
    std::string instantiation;
    int parameter = 0;
    std::string parameterName;
  };
  End first, second;
  double count = 0;
};

struct HostPatterns {
  std::vector<RepeatedCall> repeatedCalls;
  std::vector<RepeatedLaunch> repeatedLaunches;
  std::vector<Handover> handovers;
};

struct ProgramWork {
  std::vector<Workload> launches;
  HostPatterns patterns;
  /// Those of `Sizes::values` that something read.
  std::set<std::string> usedSizes;
  bool usedRecorded = false;
};

} // namespace cuperf
