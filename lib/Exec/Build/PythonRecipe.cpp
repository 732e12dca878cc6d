#include "Exec/Build/Recipe.h"

namespace cuperf {
namespace {

class PythonRecipe final : public Recipe {
public:
  explicit PythonRecipe(BuildOptions options) : options_(std::move(options)) {
    roots = {canonicalPath(".")};
    // The user's objects were built with other flags.
    leftOut = {canonicalPath("build")};
  }

  ProcessResult build(const Mirror &mirror, const Strings &flags) const override {
    requireSafeNames(mirror);
    // setuptools would not see a change to a header. Ninja then still compiles only what it must.
    return runProcess(mirror.confined({{"python3", "setup.py", "build_ext", "--inplace", "--force"},
                                       {},
                                       kExtensionSeconds,
                                       buildEnvironment(mirror, flags, options_)}));
  }

private:
  /// Each file of a PyTorch extension takes up to a minute.
  static constexpr double kExtensionSeconds = 3600;

  BuildOptions options_;
};

} // namespace

std::map<std::string, std::string> pythonEnvironment(const Mirror &mirror) {
  const std::string copy = mirror.pathOf(canonicalPath("."));
  const char *path = std::getenv("PYTHONPATH"), *testOptions = std::getenv("PYTEST_ADDOPTS");
  std::map<std::string, std::string> environment{
      // The copy's modules come before those that were installed from the project.
      {"PYTHONPATH", concat(copy, isDirectory("src") ? concat(":", copy, "/src") : "",
                            path ? ":" + mirror.redirected(path) : "")},
      {"TORCH_EXTENSIONS_DIR", copy + "/.cuda-bench-extensions"},
      // Each tensor is then an allocation, with its own type and guard zones.
      {"PYTORCH_NO_CUDA_MEMORY_CACHING", "1"},
      // These files would differ between copies.
      {"PYTHONDONTWRITEBYTECODE", "1"},
      {"PYTEST_ADDOPTS", concat(testOptions ? testOptions : "", " -p no:cacheprovider")}};
  // Coverage and the search for races read PTX.
  if (const char *targets = std::getenv("TORCH_CUDA_ARCH_LIST");
      targets && *targets && !std::string_view(targets).ends_with("+PTX"))
    environment["TORCH_CUDA_ARCH_LIST"] = concat(targets, "+PTX");
  return environment;
}

std::map<std::string, std::string> buildEnvironment(const Mirror &mirror, const Strings &flags,
                                                    const BuildOptions &options) {
  std::map<std::string, std::string> environment = nvccEnvironment(flags, options);
  environment.merge(pythonEnvironment(mirror));
  return environment;
}

std::unique_ptr<Recipe> pythonRecipe(const BuildOptions &options) {
  return std::make_unique<PythonRecipe>(options);
}

} // namespace cuperf
