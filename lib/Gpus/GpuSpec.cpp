#include "Gpus/GpuSpec.h"

#include "Core/Device.h"
#include "Core/Error.h"
#include "Core/Files.h"
#include "Core/Json.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace cuperf {
namespace {

constexpr int kVersion = 1;
constexpr std::pair<std::string_view, std::string_view> kData[] = {
#include "EmbeddedGpus.inc"
};

std::string userFile() {
  for (const auto &[variable, rest] : {std::pair{"CUDA_REWRITE_GPUS", ""},
                                       {"XDG_CONFIG_HOME", "/cuda-rewrite/gpus.json"},
                                       {"HOME", "/.config/cuda-rewrite/gpus.json"}})
    if (const char *value = std::getenv(variable); value && *value)
      return !*rest || isFile(concat(value, rest)) ? concat(value, rest) : "";
  return {};
}

void readEntry(const Json &entry, GpuSpec &spec) {
  constexpr double kLargest = 1e6;
  const auto optional = [&](const char *field) -> std::optional<double> {
    if (!entry.contains(field))
      return std::nullopt;
    if (!entry[field].is_number() || entry[field] <= 0 || entry[field] > kLargest)
      throw UserError("'", field, "' of ", spec.name, " must be a number above 0, up to a million");
    return entry[field].get<double>();
  };
  const auto required = [&](const char *field) {
    if (!optional(field))
      throw UserError(spec.name, " needs '", field, "'");
    return *optional(field);
  };
  spec.name = entry.at("name");
  spec.gpu = {spec.name, parseArch(entry.at("arch").get<std::string>()).number,
              static_cast<int>(std::ceil(required("sms")))};
  spec.variant = entry.value("variant", "");
  spec.bandwidthGbPerSecond = required("bandwidth_gb_s");
  spec.fp32Teraflops = required("fp32_tflops");
  spec.fp64Teraflops = optional("fp64_tflops");
  spec.tensorTeraflops = optional("tensor_fp16_tflops");
  spec.boostMegahertz = optional("boost_mhz");
  spec.memoryGb = optional("memory_gb");
  spec.l2Mb = optional("l2_mb");
  spec.sources = entry.value("sources", Strings());
}

void readEntries(std::string_view text, const std::string &file, std::deque<GpuSpec> &specs) {
  try {
    const Json json = Json::parse(text);
    if (json.at("version") != kVersion)
      throw UserError("only version ", kVersion, " can be read");
    for (const Json &entry : json.at("gpus")) {
      readEntry(entry, specs.emplace_back());
      specs.back().isBuiltIn = file.empty();
    }
  } catch (const std::exception &error) {
    const std::string_view why = error.what();
    throw UserError(file, " is not a list of GPUs: ",
                    why.starts_with('[') ? why.substr(why.find("] ") + 2) : why);
  }
}

/// A name without the maker's and the board's words; `exact` keeps the size of the memory.
std::string keyOf(std::string_view name, bool exact) {
  std::string words = lowerCase(name);
  std::replace_if(words.begin(), words.end(), [](char c) { return c == '-' || c == '_'; }, ' ');
  std::string key;
  for (const std::string &word : split(words, ' '))
    if (!word.starts_with("sxm") && !word.starts_with("hbm") && (exact || !word.ends_with("gb")))
      key += word;
  for (const std::string_view noise : {"nvidia", "geforce", "tesla", "rtx"})
    if (const size_t at = key.find(noise); at != std::string::npos)
      key.erase(at, noise.size());
  return key;
}

size_t editDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j)
      diagonal =
          std::exchange(row[j + 1], std::min({row[j] + 1, row[j + 1] + 1, diagonal + (c != b[j])}));
  }
  return row.back();
}

} // namespace

const std::deque<GpuSpec> &knownGpus() {
  static const auto specs = [] {
    auto all = std::make_unique<std::deque<GpuSpec>>();
    if (const std::string file = userFile(); !file.empty())
      readEntries(readFile(file), file, *all);
    readEntries(kData[0].second, "", *all);
    return all;
  }();
  return *specs;
}

const GpuSpec &specOf(const Gpu &gpu) {
  return *std::ranges::find(knownGpus(), gpu.name, &GpuSpec::name);
}

const Gpu &findGpu(std::string_view name) {
  if (name == "auto") {
    if (!installedDevice())
      throw UserError("auto: this machine has no GPU; name one, such as H100");
    name = installedDevice()->name;
  }
  for (const bool exact : {true, false})
    for (const GpuSpec &spec : knownGpus())
      if (keyOf(spec.name, true) == keyOf(name, exact))
        return spec.gpu;
  Strings nearest;
  for (const GpuSpec &spec : knownGpus())
    nearest.push_back(spec.name);
  std::ranges::stable_sort(nearest, {}, [&](const std::string &known) {
    return editDistance(keyOf(known, true), keyOf(name, false));
  });
  nearest.resize(3);
  throw UserError("unknown GPU '", name, "'; the nearest are ", join(nearest, ", "),
                  ". `cuda-rewrite gpu` lists them all, and says how to add one");
}

const Gpu *smallestGpuOf(Arch arch) {
  const Gpu *smallest = nullptr;
  for (const GpuSpec &spec : knownGpus())
    if (spec.isBuiltIn && spec.gpu.arch == arch.number &&
        (!smallest || spec.gpu.multiprocessors < smallest->multiprocessors))
      smallest = &spec.gpu;
  return smallest;
}

Strings tuningAdvice(const GpuSpec &spec) {
  constexpr int kFirstWithAsyncCopies = 80;
  const ArchLimits &limits = limitsOf({spec.gpu.arch});
  Strings advice = {
      concat("Below ", formatNumber(spec.ridgePoint(), 0),
             " single-precision operations a byte, memory is the limit: coalesce and reuse first."),
      concat("Filling it takes ", spec.gpu.multiprocessors * limits.maxThreadsPerSm,
             " threads, in blocks of at least ", limits.maxThreadsPerSm / limits.maxBlocksPerSm,
             ", with at most ", ArchLimits::kRegistersPerSm / limits.maxThreadsPerSm / 8 * 8,
             " registers each."),
      concat("A grid of fewer than ", spec.gpu.multiprocessors, " blocks leaves SMs idle.")};
  if (limits.maxThreadsPerSm % ArchLimits::kMaxThreadsPerBlock != 0)
    advice.push_back(concat("Blocks of 1024 threads cannot fill an SM, which holds ",
                            limits.maxThreadsPerSm, "; use 128, 256 or 512."));
  if (limits.sharedKibPerBlock * 1024 > ArchLimits::kDefaultSharedBytes)
    advice.push_back(concat("A block may have ", limits.sharedKibPerBlock,
                            " KiB of shared memory; above 48 KiB it must be dynamic, and asked for "
                            "with cudaFuncSetAttribute."));
  if (spec.fp64Teraflops && spec.fp32Teraflops > 4 * *spec.fp64Teraflops)
    advice.push_back(concat("Double precision is ",
                            formatNumber(spec.fp32Teraflops / *spec.fp64Teraflops, 0),
                            " times slower: write 0.5f, not 0.5."));
  if (spec.tensorTeraflops)
    advice.push_back(concat("Tensor cores multiply half-precision matrices at ",
                            *spec.tensorTeraflops / spec.fp32Teraflops,
                            " times the single-precision rate; cuBLAS and CUTLASS use them."));
  if (spec.gpu.arch >= kFirstWithAsyncCopies)
    advice.emplace_back("cuda::memcpy_async fills shared memory while the threads compute.");
  if (spec.l2Mb)
    advice.push_back(
        concat("Data of under ", *spec.l2Mb,
               " MB stays in L2, so a benchmark of that size does not measure memory."));
  return advice;
}

} // namespace cuperf
