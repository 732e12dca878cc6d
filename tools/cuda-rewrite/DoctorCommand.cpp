#include "Core/Cache.h"
#include "Core/Device.h"
#include "Core/Installation.h"
#include "Core/Json.h"
#include "Core/Process.h"
#include "Core/Sandbox.h"
#include "Core/Toolkit.h"
#include "Frontend/CompileDatabase.h"
#include "Pipeline/Analyze.h"
#include "Pipeline/DatabaseSearch.h"
#include "Pipeline/Torch.h"
#include "tools/cuda-rewrite/ProjectCommand.h"

namespace cuperf {
namespace {

struct Item {
  std::string topic;
  std::string found;
  /// What to do about a gap; empty where there is none.
  std::string advice;
  /// Nothing can be analysed until it is mended.
  bool isFatal = false;
};

Item examineToolkit(const std::optional<Toolkit> &toolkit) {
  if (!toolkit)
    return {
        "toolkit", "none; ordinary kernels are analysed with built-in declarations",
        "For Thrust, CUB, the libraries and cuda-bench, install the CUDA Toolkit, then put nvcc "
        "on PATH or pass --cuda-path."};
  constexpr int kOldest = 12;
  if (toolkit->major < kOldest)
    return {"toolkit", concat("CUDA ", toolkit->major, ".", toolkit->minor, " in ", toolkit->root),
            "Toolkits 12.0 to 13.x are supported. Install one, or pass --cuda-path none."};
  return {"toolkit", concat("CUDA ", toolkit->major, ".", toolkit->minor, " in ", toolkit->root),
          toolkit->nvcc.empty() ? "It has no bin/nvcc, which register counts and cuda-bench need. "
                                  "Install the toolkit's compiler."
                                : ""};
}

/// Tries the real thing, which needs Clang's headers, the C++ library's and the toolkit's.
Item examineParser(const std::string &cudaPath) {
  const ScratchDirectory scratch;
  const Analysis analysis =
      analyze(Request{.files = {scratch.write(
                          "trial.cu", "__global__ void trial(float *a) { a[threadIdx.x] = 0; }")},
                      .cudaPath = cudaPath});
  if (analysis.isComplete())
    return {"parser", "a trial kernel was analysed"};
  return {"parser", "a trial kernel failed: " + analysis.units[0].errors.at(0).text,
          isDirectory(installedPath("clang/include"))
              ? "Install the headers of the C++ library, which come with g++."
              : concat("Install again: ", installedPath("clang/include"), " is missing."),
          true};
}

Item examineSandbox() {
  if (Sandbox::available() == Sandbox::Kind::None)
    return {"sandbox", "none; trial builds and runs are confined only by their copy",
            "To make your own files read-only for them, allow user namespaces or Landlock."};
  return {"sandbox", concat(Sandbox::available() == Sandbox::Kind::View ? "view" : "landlock",
                            "; your own files are read-only for trial builds and runs")};
}

Item examineGpu() {
  if (const auto &device = installedDevice()) {
    const auto obstacle = whyDriverIsTooOld(device->driverVersion);
    return {"gpu",
            concat(device->name, ", ", device->arch.name(), obstacle ? "; " + *obstacle : ""),
            obstacle ? "Update the driver, or validate with --backend cpu." : ""};
  }
  return {"gpu", "none; analysis and rewriting need none",
          "To time kernels, run cuda-bench on a machine with an NVIDIA GPU and its driver."};
}

Item examineProgram(const std::string &name, const Strings &folders, const std::string &advice) {
  for (const std::string &folder : folders)
    if (isFile(absolutePath(name, folder)))
      return {name, absolutePath(name, folder)};
  const auto path = findProgram(name);
  return {name, path.value_or("not found"), path ? "" : advice};
}

Item examineDatabase(const std::string &named) {
  const std::string folder = named.empty() ? searchForDatabase(canonicalPath(".")) : named;
  const std::string advice = "Configure CMake with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON, or run any "
                             "other build as `cuda-rewrite learn -- make -B`. Or name files, with "
                             "nvcc's flags after --.";
  if (folder.empty())
    return {"database", "none found from here", advice};
  try {
    size_t units = 0;
    Strings problems;
    for (const CompileUnit &unit : readCompileDatabase(folder)) {
      if (unit.dialect == CompileUnit::Dialect::HostOnly)
        continue;
      ++units;
      if (!unit.error.empty() || !isFile(unit.file))
        problems.push_back(
            concat(displayPath(unit.file), ": ", unit.error.empty() ? "no such file" : unit.error));
    }
    const std::string found =
        concat(counted(units, "CUDA unit"), " in ", displayPath(canonicalPath(folder)));
    if (!problems.empty())
      return {"database", concat(found, ", ", problems.size(), " unusable, such as ", problems[0]),
              "Run the build's configuration again."};
    return {"database", found, units ? "" : "Turn on CUDA in the build's configuration."};
  } catch (const UserError &error) {
    return {"database", error.what(), advice};
  }
}

Item examineTorch() {
  const auto &torch = activeTorch();
  if (!torch)
    return {"torch", "none in python3; only PyTorch extensions need it"};
  return {"torch", concat(torch->version, " in ", torch->folder),
          isFile(torch->folder + "/include/c10/cuda/impl/cuda_cmake_macros.h")
              ? ""
              : "This build of PyTorch lacks CUDA's headers. Install one for CUDA."};
}

Item examineCache() {
  if (const Cache *cache = Cache::ofUser())
    return {"cache", concat(cache->usedBytes() >> 20, " of ", cache->limitBytes() >> 20, " MiB in ",
                            parentPath(cache->folder()))};
  return {"cache", "off, or its folder cannot be written",
          "For fast repeated runs, set CUDA_REWRITE_CACHE to a folder that you can write."};
}

class DoctorCommand : public ReportingCommand {
public:
  DoctorCommand() : ReportingCommand({"text", "json"}) {
    add({"-p", &database_, "The folder that holds compile_commands.json (default: search)", "DIR"});
    add({"--cuda-path", &cudaPath_, "The CUDA Toolkit's folder, or none", "DIR"});
  }

  int run() override {
    const std::vector<Item> items = examine();
    std::string text;
    Json list = Json::array();
    bool isUsable = true;
    for (const Item &item : items) {
      const char *status = item.isFatal ? "broken" : item.advice.empty() ? "ok" : "gap";
      const auto padded = [](std::string cell, size_t width) {
        return cell.append(width - std::min(width - 1, cell.size()), ' ');
      };
      text += concat(padded(status, 8), padded(item.topic, 14), printable(item.found), "\n",
                     item.advice.empty() ? "" : padded("", 22) + item.advice + "\n");
      list.push_back({{"topic", item.topic},
                      {"status", status},
                      {"found", item.found},
                      {"advice", item.advice}});
      isUsable &= !item.isFatal;
    }
    emit(format == "json" ? toText({{"schema", kJsonSchema}, {"items", list}}) : text);
    return isUsable ? ExitDone : ExitFindings;
  }

private:
  std::vector<Item> examine() const {
    const auto toolkit = findToolkit(cudaPath_);
    const Strings inToolkit = toolkit ? Strings{toolkit->root + "/bin"} : Strings();
    const Strings beside = {parentPath(programPath())};
    return {
        examineParser(cudaPath_),
        examineToolkit(toolkit),
        examineDatabase(database_),
        examineTorch(),
        examineGpu(),
        examineProgram("ncu", inToolkit, "For hardware counters, install Nsight Compute."),
        examineProgram("nsys", inToolkit, "For timelines, install Nsight Systems."),
        examineProgram("git", {}, "For --diff-base, install git."),
        examineProgram("cuda-bench", beside, "For validation and timing, install it again."),
        examineProgram("cuda-tidy", beside, "For tools that drive clang-tidy, install it again."),
        examineProgram("cuda-clangd", beside, "For editors, install it again."),
        examineCache(),
        examineSandbox(),
    };
  }

  std::string database_, cudaPath_;
};

const Registered<Subcommand> command{{
    "doctor",
    "Say what is installed and found, and what to do about each gap",
    "cuda-rewrite doctor",
    create<DoctorCommand>,
}};

} // namespace
} // namespace cuperf
