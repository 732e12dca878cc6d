#include "Core/Error.h"
#include "Core/Json.h"
#include "Exec/Build/Recipe.h"

#include <filesystem>
#include <thread>

namespace cuperf {
namespace {

class CMakeRecipe final : public Recipe {
public:
  CMakeRecipe(std::string folder, std::string executable, BuildOptions options)
      : folder_(std::move(folder)), executable_(std::move(executable)),
        options_(std::move(options)) {
    const std::string cache = readFile(folder_ + "/CMakeCache.txt");
    for (const std::string_view line : splitLines(cache)) {
      const size_t colon = line.find(':');
      const size_t equals = line.find('=', colon);
      if (!line.starts_with('#') && !line.starts_with("//") && equals != std::string_view::npos)
        cache_[std::string(line.substr(0, colon))] = {
            std::string(line.substr(colon + 1, equals - colon - 1)),
            std::string(trim(line.substr(equals + 1)))};
    }
    source_ = canonicalPath(cache_["CMAKE_HOME_DIRECTORY"].value);
    if (!isFile(source_ + "/CMakeLists.txt"))
      throw UserError(folder_, "/CMakeCache.txt names ", source_,
                      " as its source, which has no CMakeLists.txt");
    cmake_ = isFile(cache_["CMAKE_COMMAND"].value) ? cache_["CMAKE_COMMAND"].value : "cmake";
    roots = {source_, folder_};
    if (folder_ != source_)
      leftOut = {folder_};
    // Outputs that the settings send elsewhere. CMake's own other paths are what it found to read.
    for (const auto &[name, entry] : cache_)
      if (name.find("_OUTPUT_") != std::string::npos ||
          (!name.starts_with("CMAKE_") && isOneOf(entry.type, {"UNINITIALIZED", "STRING"})) ||
          (Sandbox::available() == Sandbox::Kind::None && entry.type == "PATH"))
        mentions.merge(pathsInScript(entry.value));
  }

  ProcessResult build(const Mirror &mirror, const Strings &flags) const override {
    requireSafeNames(mirror);
    const std::string folder = mirror.pathOf(folder_);
    if (!isDirectory(folder + "/.cmake/api/v1/reply") || !isFile(folder + kMarker))
      if (ProcessResult result = configure(mirror, flags); !result.succeeded())
        return result;
    Command command{{cmake_, "--build", folder, "--parallel",
                     concat(std::max(1U, std::thread::hardware_concurrency()))},
                    {},
                    kCompileSeconds,
                    nvccEnvironment(flags, options_)};
    if (const auto target = targetOf(folder, mirror.pathOf(executable_)))
      command.arguments.insert(command.arguments.end(), {"--target", *target});
    return runProcess(mirror.confined(command));
  }

private:
  static constexpr const char *kMarker = "/.cmake/api/v1/query/client-cuda-bench/codemodel-v2";

  struct Entry {
    std::string type, value;
  };

  ProcessResult configure(const Mirror &mirror, const Strings &flags) const {
    std::map<std::string, Entry> settings = cache_;
    std::erase_if(settings, [](const auto &entry) {
      return isOneOf(entry.second.type, {"INTERNAL", "STATIC", ""});
    });
    const auto prepend = [&](const std::string &name, const Strings &words) {
      for (const std::string &word : words)
        settings[name] = {"STRING", concat("\"", word, "\" ", settings[name].value)};
    };
    for (const char *name : {"CMAKE_EXE_LINKER_FLAGS", "CMAKE_SHARED_LINKER_FLAGS"})
      prepend(name, options_.backend->linkerFlags());
    if (!options_.backend->linkerFlags().empty())
      settings["CMAKE_CUDA_RUNTIME_LIBRARY"] = {"STRING", "Shared"};
    // -real and native leave out the PTX, which the CPU backend and the search for races interpret.
    if (const auto entry = settings.find("CMAKE_CUDA_ARCHITECTURES"); entry != settings.end()) {
      std::string &targets = entry->second.value;
      for (size_t at = 0; (at = targets.find("-real")) != std::string::npos;)
        targets.erase(at, 5);
      if (targets == "native" && options_.backend->arch())
        targets = concat(options_.backend->arch()->number);
    }
    if (options_.arch)
      settings["CMAKE_CUDA_ARCHITECTURES"] = {"STRING", options_.arch->name().substr(3)};
    // Downloads that the user's build made are used where they are.
    for (const auto &[name, entry] : cache_)
      if (const std::string_view prefix = "FETCHCONTENT_SOURCE_DIR_";
          name.starts_with(prefix) && entry.value.empty())
        if (const std::string fetched =
                concat(folder_, "/_deps/", lowerCase(name.substr(prefix.size())), "-src");
            isDirectory(fetched))
          settings[name].value = fetched;

    mirror.clear(folder_ + "/CMakeCache.txt");
    writeFilesAtomically({{mirror.clear(folder_ + kMarker), ""}});
    Command command{{cmake_, "-S", mirror.pathOf(source_), "-B", mirror.pathOf(folder_), "-G",
                     cache_.at("CMAKE_GENERATOR").value, "--no-warn-unused-cli", "-Wno-dev"},
                    {},
                    kCompileSeconds,
                    nvccEnvironment(flags, options_)};
    for (const auto &[name, entry] : settings) {
      // Tools and fetched sources in the build folder are not in the copy.
      const bool isInput = isWithin(entry.value, folder_) &&
                           (isFile(entry.value) || name.starts_with("FETCHCONTENT_SOURCE_DIR_"));
      command.arguments.push_back(
          concat("-D", name, ":", entry.type, "=",
                 isInput ? mirror.originalOf(entry.value) : mirror.redirected(entry.value)));
    }
    ProcessResult result = runProcess(mirror.confined(command));
    if (!result.succeeded())
      mirror.clear(folder_ + kMarker);
    return result;
  }

  /// By CMake's file API.
  static std::optional<std::string> targetOf(const std::string &folder,
                                             const std::string &executable) {
    std::error_code absent;
    for (const auto &file :
         std::filesystem::directory_iterator(folder + "/.cmake/api/v1/reply", absent)) {
      if (!fileName(file.path()).starts_with("target-"))
        continue;
      const Json target = Json::parse(readFile(file.path()), nullptr, false);
      for (const Json &artifact :
           target.is_object() ? target.value("artifacts", Json::array()) : Json::array())
        if (canonicalPath(artifact.value("path", ""), folder) == executable)
          return target.value("name", "all");
    }
    return std::nullopt;
  }

  std::string folder_, executable_, source_, cmake_;
  BuildOptions options_;
  std::map<std::string, Entry> cache_;
};

} // namespace

std::unique_ptr<Recipe> cmakeRecipe(const std::string &buildFolder, const std::string &executable,
                                    const BuildOptions &options) {
  return std::make_unique<CMakeRecipe>(buildFolder, executable, options);
}

} // namespace cuperf
