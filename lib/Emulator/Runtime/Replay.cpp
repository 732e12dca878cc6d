// The device on which cuda-bench replays captures.
#include "Emulator/Machine/Access.h"
#include "Emulator/Machine/Races.h"
#include "Emulator/Runtime/DirectMemory.h"
#include "Emulator/Runtime/Emulator.h"

#include <algorithm>

namespace cuperf::emulator {
namespace {

template <class Action> auto translatingFaults(Action action) {
  try {
    return action();
  } catch (const Fault &fault) {
    record::DeviceError error(summarise(fault.problem));
    error.unsupported = fault.problem.kind == "unsupported";
    throw record::DeviceError(error);
  }
}

constexpr uint64_t kWatchedThreads = 32768;

/// The grid's ends come first, as time may run out. Empty for all blocks.
std::vector<uint64_t> sampleOfBlocks(const Launch &launch, bool isCooperative, uint64_t threads) {
  const uint64_t count = launch.grid.count();
  // Some blocks cannot stand for all where blocks may wait for each other.
  if (count <= 3 || isCooperative)
    return {};
  std::vector<uint64_t> blocks{0, 1, count - 1};
  while (blocks.size() <
         std::min(count, threads / std::max<uint64_t>(launch.block.count(), kLanes)))
    blocks.push_back(blocks.size() - 1);
  return blocks;
}

using Doubt = record::Hazards::Doubt;

/// Nothing for a race that no correct program has.
std::optional<Doubt> doubtAbout(const Race &race) {
  if (race.isAcrossLaunches)
    return Doubt::AcrossLaunches;
  if (race.isCached)
    return Doubt::Cached;
  if (race.isWithinWarp)
    return Doubt::WithinWarp;
  if (race.isLostUpdate)
    return Doubt::LostUpdate;
  if (race.space != Space::Shared && !race.areBothWrites)
    return Doubt::LoadAndStore;
  return std::nullopt;
}

/// Nothing for a hazard that does harm only if it changes the results.
std::optional<Doubt> doubtAbout(const Problem &hazard) {
  if (hazard.kind == "misaligned")
    return Doubt::Alignment;
  if (hazard.kind == "out-of-bounds")
    return Doubt::OutOfBounds;
  if (hazard.kind == "unfinished-copy")
    return Doubt::UnfinishedCopy;
  return std::nullopt;
}

/// The others may come of what is missing here: a feature, some blocks, or the device's heap.
bool isOwnFault(const Problem &fault) {
  return fault.kind == "out-of-bounds"
             ? !fault.message.ends_with("in no memory of the device")
             : fault.kind == "misaligned" || fault.kind == "divergent-barrier" ||
                   fault.kind == "absent-lane";
}

using Tracer = std::function<void(const record::TracedRequest &)>;

/// The first few, as the launch may be cut short, and some more that are spread over the grid.
bool isAmongFew(const Block &block) {
  constexpr uint64_t kBlocks = 4;
  return block.index < kBlocks || block.index % (block.launch.grid.count() / kBlocks + 1) == 0;
}

void show(const Access &access, const Tracer &tracer) {
  const Instruction &instruction = access.instruction;
  const SourceLine &source = access.warp.program.sources[instruction.source];
  for (const Space space : {Space::Global, Space::Shared}) {
    record::TracedRequest request{&instruction,
                                  source.file,
                                  source.line,
                                  space == Space::Shared,
                                  verbOf(instruction.access),
                                  static_cast<int>(instruction.accessBytes)};
    for (const int lane : LanesOf{access.lanes})
      if (access.regionOf(lane).space == space) {
        request.lanes |= bitOf(lane);
        request.addresses[lane] = static_cast<int64_t>(access.addresses[lane] - windowOf(space));
      }
    if (request.lanes)
      tracer(request);
  }
}

class ReplayDevice : public DirectMemory<record::Device> {
public:
  explicit ReplayDevice(std::unique_ptr<Emulator> owned)
      : DirectMemory(owned->memory), emulator(std::move(owned)) {}

  record::Address allocate(size_t bytes) override {
    const Region *region = memory.allocate(std::max<size_t>(bytes, 1), Region::Device);
    if (!region)
      throw record::DeviceError(concat("out of memory for ", counted(bytes, "byte")));
    return region->begin;
  }

  void release(record::Address address) override {
    if (const Region *region = memory.find(address))
      memory.release(*region);
  }

  void copy(record::Address target, record::Address source, size_t bytes) override {
    if (bytes > 0)
      write(target, locate(source, bytes), bytes);
  }

  char *expose(record::Address address, size_t bytes) override {
    return reinterpret_cast<char *>(locate(address, bytes));
  }

  Module load(std::string_view image) override {
    return translatingFaults([&] { return emulator->load(image).release(); });
  }

  void unload(Module module) override {
    std::unique_ptr<emulator::Module>(static_cast<emulator::Module *>(module))->releaseVariables();
  }

  record::Address variable(Module module, const std::string &name) override {
    return find(module, name).address;
  }

  void launch(Module module, const record::Launch &request) override {
    translatingFaults([&] {
      Launch launch = prepareUnwatched(module, request);
      launch.timeLimitSeconds = secondsForLaunch;
      launch.instructions = instructions;
      if (tracer)
        launch.onAccess = [this](const Access &access) {
          if (instructions || isAmongFew(access.warp.block))
            show(access, tracer);
        };
      if (!emulator->run(launch, request.shape.cooperative))
        throw record::DeviceError("it would take too long to emulate");
    });
  }

  void trace(const Tracer &wanted, double seconds) override {
    tracer = wanted;
    secondsForLaunch = seconds;
  }

  void meter(const Tracer &wanted, uint64_t *counter) override {
    tracer = wanted;
    instructions = counter;
  }

  record::Progress launchSample(Module module, const record::Launch &request, uint64_t threads,
                                double seconds) override {
    return translatingFaults([&] {
      Launch launch = prepareUnwatched(module, request);
      launch.timeLimitSeconds = seconds;
      launch.chosenBlocks = sampleOfBlocks(launch, request.shape.cooperative, threads);
      std::ranges::sort(launch.chosenBlocks);
      if (!emulator->run(launch, request.shape.cooperative))
        return record::Progress::Unfinished;
      return launch.chosenBlocks.empty() || launch.chosenBlocks.size() == launch.grid.count()
                 ? record::Progress::AllBlocks
                 : record::Progress::SomeBlocks;
    });
  }

  record::Hazards findHazards(const std::vector<std::pair<Module, record::Launch>> &requests,
                              const std::map<record::Address, size_t> &guards,
                              double seconds) override {
    record::Hazards hazards;
    GlobalHistory history;
    for (const auto &[address, bytes] : guards)
      history.shadows[address].guardBytes = bytes;
    std::deque<Launch> launches;
    try {
      for (const auto &[module, request] : requests) {
        Launch &launch = launches.emplace_back(prepare(module, request));
        launch.options.checksShared = launch.options.checksGlobal = true;
        launch.timeLimitSeconds = seconds;
        launch.history = &history;
        launch.chosenBlocks = sampleOfBlocks(launch, request.shape.cooperative, kWatchedThreads);
        hazards.mayVary |= launch.program.mayReadUnset ||
                           std::ranges::any_of(launch.program.code, [](const Instruction &own) {
                             return own.isStrong || own.access == AccessKind::Atomic;
                           });
        launch.onHazard = [&](const Problem &problem, const Race *race) {
          hazards.mayVary = true;
          // A later launch is run on what it has already changed, so only its overlap counts.
          if (launches.size() > 1 && !(race && race->isAcrossLaunches))
            return;
          if (const auto kind = race ? doubtAbout(*race) : doubtAbout(problem))
            hazards.doubts.try_emplace(*kind, summarise(problem));
          else if (race)
            throw Fault(problem);
        };
        if (!emulator->run(launch, request.shape.cooperative))
          hazards.interruption = concat("it stops after ", seconds, " s");
      }
    } catch (const Fault &fault) {
      const Problem &problem = fault.problem;
      if (problem.kind == "race")
        hazards.race = summarise(problem);
      else if (launches.size() <= 1)
        hazards.interruption = problem.message;
      if (launches.size() == 1 && isOwnFault(problem))
        hazards.doubts.try_emplace(problem.kind == "out-of-bounds" ? Doubt::OutOfBounds
                                                                   : Doubt::Fault,
                                   summarise(problem));
    }
    return hazards;
  }

  void setUndefinedByte(uint8_t byte) override { undefinedByte = byte; }
  void setReversed(bool reversed) override { isReversed = reversed; }

private:
  static const emulator::Module::Definition &find(Module module, const std::string &name) {
    const auto *definition = static_cast<emulator::Module *>(module)->find(name);
    if (!definition)
      throw record::DeviceError(concat("the device code has no '", demangle(name), "'"));
    return *definition;
  }

  Launch prepare(Module module, const record::Launch &request) {
    const auto &kernel = find(module, request.kernel);
    if (!kernel.function || !kernel.function->isKernel)
      throw record::DeviceError(concat("'", demangle(request.kernel), "' is not a kernel"));
    const Program &program = static_cast<emulator::Module *>(module)->program(kernel);
    if (!std::ranges::equal(request.arguments, program.parameters, {}, &std::string::size,
                            &Extent::bytes))
      throw record::DeviceError(
          concat("the arguments do not fit the parameters of ", program.name));
    if (const auto reason = emulator->whyInvalid(program, request.shape))
      throw record::DeviceError(concat("cannot launch ", program.name, ": ", *reason));
    std::vector<const void *> arguments;
    arguments.reserve(request.arguments.size());
    for (const std::string &argument : request.arguments)
      arguments.push_back(argument.data());
    return emulator->prepare(program, request.shape, arguments.data());
  }

  /// Replays are repeated many times, and findHazards looks at them once.
  Launch prepareUnwatched(Module module, const record::Launch &request) {
    Launch launch = prepare(module, request);
    launch.options.checksShared = launch.options.checksGlobal = false;
    launch.undefinedByte = undefinedByte;
    if (isReversed)
      launch.options.schedule = Settings::Reverse;
    return launch;
  }

  std::unique_ptr<Emulator> emulator;
  uint8_t undefinedByte = 0xff;
  bool isReversed = false;
  Tracer tracer;
  uint64_t *instructions = nullptr;
  double secondsForLaunch = INFINITY;
};

} // namespace

extern "C" [[gnu::visibility("default")]] record::Device *cuperfOpenDevice() {
  return translatingFaults([] { return new ReplayDevice(std::make_unique<Emulator>()); });
}

} // namespace cuperf::emulator
