// The device on which cuda-bench replays captures.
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

/// The grid's ends come first, as time may run out.
std::vector<uint64_t> sampleOfBlocks(const Launch &launch) {
  constexpr uint64_t kThreads = 32768;
  const uint64_t count = launch.grid.count();
  std::vector<uint64_t> blocks{0, 1, count - 1};
  while (blocks.size() <
         std::min(count, kThreads / std::max<uint64_t>(launch.block.count(), kLanes)))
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
      Launch launch = prepare(module, request);
      // Replays are repeated many times, and findHazards looks at them once.
      launch.options.checksShared = launch.options.checksGlobal = false;
      launch.undefinedByte = undefinedByte;
      if (isReversed)
        launch.options.schedule = Settings::Reverse;
      emulator->run(launch, request.shape.cooperative);
    });
  }

  record::Hazards findHazards(const std::vector<std::pair<Module, record::Launch>> &requests,
                              double seconds) override {
    record::Hazards hazards;
    GlobalHistory history;
    std::deque<Launch> launches;
    try {
      for (const auto &[module, request] : requests) {
        Launch &launch = launches.emplace_back(prepare(module, request));
        launch.options.checksShared = launch.options.checksGlobal = true;
        launch.timeLimitSeconds = seconds;
        launch.history = &history;
        // Some blocks cannot stand for all where blocks may wait for each other.
        if (launch.grid.count() > 3 && !request.shape.cooperative)
          launch.chosenBlocks = sampleOfBlocks(launch);
        launch.onHazard = [&](const Problem &problem, const Race *race) {
          if (problem.kind == "misaligned")
            hazards.doubts.try_emplace(Doubt::Alignment, summarise(problem));
          // A later launch is run on what it has already changed, so only its overlap counts.
          if (!race || (launches.size() > 1 && !race->isAcrossLaunches))
            return;
          if (const auto kind = doubtAbout(*race))
            hazards.doubts.try_emplace(*kind, summarise(problem));
          else
            throw Fault(problem);
        };
        emulator->run(launch, request.shape.cooperative);
      }
    } catch (const Fault &fault) {
      if (fault.problem.kind == "race")
        hazards.race = summarise(fault.problem);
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

  std::unique_ptr<Emulator> emulator;
  uint8_t undefinedByte = 0xff;
  bool isReversed = false;
};

} // namespace

extern "C" [[gnu::visibility("default")]] record::Device *cuperfOpenDevice() {
  return translatingFaults([] { return new ReplayDevice(std::make_unique<Emulator>()); });
}

} // namespace cuperf::emulator
