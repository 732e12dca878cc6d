#include "Exec/Profile/Tracing.h"

#include "Core/Symbol.h"
#include "Exec/Replay/Player.h"
#include "Exec/Replay/Requests.h"

#include <chrono>

namespace cuperf {
namespace {

constexpr std::chrono::seconds kTracingTime{10};
constexpr int kTracedLaunches = 3;

void addRequest(const record::TracedRequest &traced, TracedAccess &access) {
  const WarpRequest request = requestOf(traced);
  ++access.requests;
  access.cost += traced.isShared ? wavefrontCount(request) : sectorCount(request);
  access.ideal += traced.isShared ? idealWavefrontCount(request) : idealSectorCount(request);
  access.lanesOnOneAddress += mostLanesOnOneAddress(request);
}

} // namespace

Traces traceCapture(const std::string &folder, const std::set<std::string> &kernels) {
  const Script script(readCapture(folder));
  if (const auto obstacle = script.capture.obstacle())
    return {{}, "the program " + *obstacle};
  std::map<std::string, int> launches;
  std::set<size_t> wanted;
  for (const size_t line : script.launches())
    if (const std::string &kernel = script.capture.steps[line].launch.kernel;
        ++launches[kernel] <= kTracedLaunches && kernels.contains(readableSymbol(kernel)))
      wanted.insert(line);
  if (wanted.empty())
    return {};

  Traces traces;
  std::map<std::tuple<const void *, bool, std::string_view>, size_t> places;
  const std::string *kernel = nullptr;
  const std::function tracer = [&](const record::TracedRequest &traced) {
    const auto [place, isNew] = places.try_emplace(
        {traced.instruction, traced.isShared, traced.kind}, traces.accesses.size());
    if (isNew)
      traces.accesses.push_back({*kernel, std::string(traced.file),
                                 static_cast<unsigned>(traced.line),
                                 traced.isShared ? "shared" : "global", std::string(traced.kind)});
    addRequest(traced, traces.accesses[place->second]);
  };
  const auto end = std::chrono::steady_clock::now() + kTracingTime;
  try {
    const std::unique_ptr<record::Device> device = cpuBackend().openDevice();
    Player(script, *device).playUntil(Inputs(script), [&](size_t line) {
      const std::chrono::duration<double> left = end - std::chrono::steady_clock::now();
      if (left.count() < 0)
        throw record::DeviceError("it would take too long to emulate");
      kernel = &script.capture.steps[line].launch.kernel;
      device->trace(wanted.contains(line) ? tracer : nullptr, left.count());
      return line > *wanted.rbegin();
    });
  } catch (const record::DeviceError &error) {
    traces.obstacle =
        concat("the replay stopped, as ", error.what(),
               "; `cuda-bench capture --kernel NAME --count 1` keeps just one launch");
  }
  if (!traces.accesses.empty() &&
      std::ranges::all_of(traces.accesses, [](const TracedAccess &each) { return each.line == 0; }))
    traces.obstacle = "the program was built without -lineinfo";
  return traces;
}

} // namespace cuperf
