#include "Pipeline/Ptxas.h"

#include "Core/Process.h"
#include "Core/Symbol.h"
#include "Pipeline/UnitRun.h"

#include <filesystem>
#include <utility>

namespace cuperf {
namespace {

/// Thread arrays from this size on take enough registers to limit occupancy.
constexpr int64_t kLargeArrayBytes = 128;
constexpr double kUnrequestedSeconds = 20;
constexpr double kRequestedSeconds = 1800;

bool registersMayMatter(const std::vector<KernelModel> &models, const CompileUnit &unit) {
  const auto capsRegisters = [](const std::string &flag) {
    return flag.find("maxrregcount") != std::string::npos;
  };
  return std::any_of(unit.codegenFlags.begin(), unit.codegenFlags.end(), capsRegisters) ||
         std::any_of(models.begin(), models.end(), [](const KernelModel &model) {
           return model.threadArrayBytes >= kLargeArrayBytes || model.minBlocksPerSm > 1;
         });
}

/// nvcc pastes these into a shell line, and ptxas has options that name files to write.
bool isPlainOption(std::string_view flag) {
  return std::ranges::all_of(flag, [](unsigned char c) {
    return std::isalnum(c) || std::string_view("-_=,.+ ").find(c) != std::string_view::npos;
  });
}

/// The unit's macros and folders, as a response file of the host compiler.
std::string preprocessorOptions(const CompileUnit &unit, Strings options) {
  const Strings &flags = unit.parserFlags;
  for (size_t i = 0; i < flags.size(); ++i) {
    const std::string &flag = flags[i];
    if (flag.starts_with("-m"))
      options.push_back(flag);
    const bool isMacro = isOneOf(flag, {"-D", "-U"});
    if (i + 1 == flags.size() ||
        (!isMacro && !isOneOf(flag, {"-I", "-isystem", "-iquote", "-idirafter"})))
      continue;
    const std::string &value = flags[++i];
    if (!isMacro)
      options.push_back(flag + absolutePath(value, unit.directory));
    // A word that starts with @ would name more options.
    else if (!value.starts_with("__CUDACC_") && isIdentifierChar(value[0]))
      options.push_back(flag + value);
  }
  std::string text;
  for (const std::string &option : options) {
    for (const char c : option)
      text += {'\\', c};
    text += '\n';
  }
  return text;
}

/// nvcc hands names and macros to a shell, so it is given none of the user's. It compiles a file
/// that includes theirs, and the host compiler reads the rest from a file.
Command nvccCommand(const std::string &nvcc, const CompileUnit &unit, Arch arch,
                    const ScratchDirectory &scratch) {
  std::string source;
  Strings options;
  const auto include = [&](std::string path) {
    if (path.find_first_of("\"\r\n") != std::string::npos) {
      const std::string link = concat(scratch.path(), "/link-", options.size());
      std::error_code ignored;
      std::filesystem::create_symlink(path, link, ignored);
      options.push_back("-iquote" + parentPath(std::exchange(path, link)));
    }
    source += concat("#include \"", path, "\"\n");
  };
  std::string target = "-arch=" + arch.name();
  for (const auto &[compiled, assembled] : unit.assembledFor)
    if (assembled == arch)
      target = concat("-gencode=arch=compute", compiled.name().substr(2), ",code=", arch.name());
  Command command{{nvcc, "-cubin", "-w", "-Xptxas=-v", target, "-o", "unit.cubin",
                   "-Xcompiler=@options", "unit.cu"},
                  scratch.path()};
  const Strings &flags = unit.parserFlags;
  for (size_t i = 0; i < flags.size(); ++i) {
    if (flags[i].starts_with("-std=") && isPlainOption(flags[i]))
      command.arguments.push_back("-std=c++" + flags[i].substr(flags[i].size() - 2));
    if (flags[i] == "-include" && i + 1 < flags.size()) {
      const std::string beside = absolutePath(flags[++i], unit.directory);
      include(isFile(beside) ? beside : flags[i]);
    }
  }
  include(absolutePath(unit.spelledFile, unit.directory));
  command.arguments.insert(command.arguments.end(), unit.codegenFlags.begin(),
                           unit.codegenFlags.end());
  scratch.write("unit.cu", source);
  scratch.write("options", preprocessorOptions(unit, options));
  return command;
}

} // namespace

std::optional<std::string> addResources(std::vector<KernelModel> &models, const CompileUnit &unit,
                                        const Request &request) {
  const bool requested = request.ptxas == PtxasUse::Always;
  if (models.empty() || request.ptxas == PtxasUse::Never ||
      (!requested && !registersMayMatter(models, unit)))
    return std::nullopt;
  auto toolkit = toolkitOf(unit, request);
  if (toolkit && toolkit->nvcc.empty())
    toolkit = findToolkit(request.cudaPath);
  if (!toolkit || toolkit->nvcc.empty() || unit.dialect != CompileUnit::Dialect::Nvcc)
    return requested ? std::optional("they need nvcc, as the unit's compiler") : std::nullopt;
  if (const auto odd = std::ranges::find_if_not(unit.codegenFlags, isPlainOption);
      odd != unit.codegenFlags.end())
    return concat("nvcc would pass '", *odd, "' to a shell");
  const ScratchDirectory scratch;
  Command command = nvccCommand(toolkit->nvcc, unit, models.front().arch, scratch);
  command.timeLimitSeconds = requested ? kRequestedSeconds : kUnrequestedSeconds;
  const ProcessResult result = runProcess(command);
  if (!result.succeeded())
    return "nvcc " + result.describeEnd();
  const auto kernels = parsePtxasReport(result.output);
  for (KernelModel &model : models)
    if (const auto found = kernels.find(readableSymbol(model.mangledName)); found != kernels.end())
      model.resources = found->second;
  return std::nullopt;
}

} // namespace cuperf
