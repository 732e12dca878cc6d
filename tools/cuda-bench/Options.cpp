#include "Core/ShellWords.h"
#include "Gpus/Gpu.h"
#include "tools/cuda-bench/Commands.h"

namespace cuperf::bench {
namespace {

using Text = const std::string &;

uint64_t bytesOf(Text text) {
  const size_t end = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string unit = lowerCase(trim(text.substr(end)));
  const size_t power = unit.empty() ? 0 : std::string_view("bkmgt").find(unit[0]);
  if (power == std::string_view::npos ||
      (!unit.empty() && !isOneOf(unit.substr(1), {"", "b", "ib"})))
    throw UserError("'", text, "' is not a size such as 500MB");
  return realBetween(text.substr(0, end), 0,
                     static_cast<double>(uint64_t{1} << (60 - 10 * power))) *
         (uint64_t{1} << (10 * power));
}

} // namespace

Option textOption(std::string names, std::string valueName, std::string help, std::string &value) {
  return {std::move(names), std::move(valueName), std::move(help),
          [&value](Text text) { value = text; }};
}

Option flagOption(std::string names, std::string help, bool &value, bool given) {
  return {std::move(names), "", std::move(help), [&value, given](Text) { value = given; }};
}

double realBetween(Text text, double least, double most) {
  const auto value = parseReal(text);
  if (value && *value >= least && *value <= most)
    return *value;
  throw UserError("'", text, "' is not a number from ", formatNumber(least, 3),
                  most < 1e30 ? concat(" to ", most) : " up");
}

int64_t integerBetween(Text text, int64_t least, int64_t most) {
  const auto value = parseInteger(text);
  if (!value || *value < least || *value > most)
    throw UserError("'", text, "' is not a whole number from ", least,
                    most < INT64_MAX ? concat(" to ", most) : " up");
  return *value;
}

Options backendOptions(std::string &backend, std::string &cudaPath, double &timeout,
                       const Strings &names) {
  return {{"--backend", "NAME", "Where programs run (default: the GPU if there is one, else cpu)",
           [&](Text name) { backend = name; }, names},
          textOption("--cuda-path", "DIR", "The CUDA Toolkit's folder", cudaPath),
          {"--timeout", "SECONDS", concat("The limit for each run (default ", timeout, ")"),
           [&](Text text) { timeout = realBetween(text, 0.001, 1e8); }}};
}

Options planOptions(record::Plan &plan) {
  return {{"--max-size", "SIZE", "The limit for a capture, such as 500MB (default 4GB)",
           [&](Text text) { plan.maxBytes = bytesOf(text); }},
          flagOption("--until-freed",
                     "End the program once it has fetched a result and freed all its device memory",
                     plan.untilFreed)};
}

Options levelOptions(Checks &checks) {
  return {{"--level",
           "LEVEL",
           "exact: the same bits (default); reorder: sums may be regrouped",
           [&](Text level) { checks.reorder = level == "reorder"; },
           {"exact", "reorder"}},
          {"--tolerance", "T", "The relative difference allowed between floating-point numbers",
           [&](Text text) { checks.tolerance = realBetween(text, 0, 1e300); }},
          flagOption("--no-race-search", "Accept races that change no result", checks.findRaces,
                     false)};
}

Options candidateOptions(Checks &checks) {
  using Scope = Checks::Scope;
  return {
      {"--compare",
       "WHAT",
       "All device memory (default), what the host fetches, or the validation= line",
       [&](Text scope) {
         checks.scope = scope == "line"      ? Scope::Line
                        : scope == "outputs" ? Scope::Outputs
                                             : Scope::Buffers;
       },
       {"buffers", "outputs", "line"}},
      flagOption("--no-random", "Use only the program's own inputs", checks.randomInputs, false),
      {"--ignore-output",
       "REGEX",
       "Lines that the program prints or writes, and files, that may differ",
       [&](Text pattern) { checks.ignoredOutput.push_back(pattern); },
       {},
       Option::Count::Repeated},
      {"--seed", "N", "The seed of what is random",
       [&](Text text) { checks.seed = integerBetween(text, 0, INT64_MAX); }},
      {"--sanitize",
       "TOOL,...",
       "Also run the candidate under these tools of compute-sanitizer",
       [&](Text tool) { checks.sanitizers.push_back(tool); },
       {"memcheck", "racecheck", "initcheck", "synccheck"},
       Option::Count::CommaList}};
}

Options timingOptions(TimingOptions &timing) {
  return {{"--runs,--repeat", "N", "Timed runs of each program (default: until the noise is low)",
           [&](Text text) { timing.runs = integerBetween(text, 1, 10000); }},
          {"--max-time", "SECONDS", "When timing stops despite noise (default 3)",
           [&](Text text) { timing.seconds = realBetween(text, 0, 1e6); }},
          {"--cache",
           "STATE",
           concat("L2 at each launch: cold, or warm as the program leaves it (default ",
                  timing.cold ? "cold" : "warm", ")"),
           [&](Text cache) { timing.cold = cache == "cold"; },
           {"cold", "warm"}},
          {"--timer",
           "WHOSE",
           "GPU events in replays (default), or the program's elapsed_ms",
           [&](Text timer) { timing.ownTimers = timer == "program"; },
           {"replay", "program"}}};
}

Options programOptions(ComparisonRequest &request) {
  return {{"--args", "TEXT", "The program's arguments, in one string",
           [&](Text line) { request.programArguments = splitWords(line); }},
          {"--arch", "ARCH", "Build for this target, such as sm_90 (default: the GPU's)",
           [&](Text name) { request.arch = parseArch(name); }},
          {.names = "--gpu",
           .valueName = "NAME",
           .help = "Build for this GPU, such as H100",
           .set = [&](Text name) { request.arch = Arch{findGpu(name).arch}; },
           .excludes = {"--arch"}}};
}

} // namespace cuperf::bench
