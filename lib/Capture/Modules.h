#pragma once

#include "Record/Recorder.h"

#include <cuda.h>
#include <map>
#include <mutex>
#include <set>

namespace cuperf::capture {

/// Follows the program's device code, and tells the recorder of the images and variables in use.
class Modules {
public:
  struct Kernel {
    std::string name;
    CUmodule module = nullptr;
    uint32_t image = 0;
    /// The offset and size of each parameter.
    std::vector<std::pair<size_t, size_t>> parameters;
  };

  explicit Modules(record::Recorder &recorder) : recorder_(recorder) {}

  /// `owner` is a CUlibrary or a CUmodule. Code that is not `preserved` is copied.
  void loaded(const void *owner, const void *code, bool preserved);
  void loadedFromFile(const void *owner, const char *path);
  /// The machine code that the driver chose or compiled.
  void sawCubin(std::string_view cubin);
  void sawVariable(const std::string &name);
  void addLibrary(CUlibrary library) { libraries_.insert(libraries_.begin(), library); }
  void libraryHas(CUlibrary library, CUmodule module) { libraryOf_[module] = library; }
  void unloaded(const void *owner);
  /// The context is gone, and its modules with it.
  void reset();

  /// `handle` is a CUfunction or a CUkernel. Throws DeviceError.
  const Kernel &kernelAt(CUfunction handle);
  void announceVariables(CUmodule module);
  void announceVariables(CUlibrary library);
  /// For an address that nothing else explains.
  void announceAllVariables();

private:
  struct Used {
    uint32_t image = 0;
    /// How many of `variableNames_` have been looked for.
    size_t namesTried = 0;
  };

  Used *use(CUmodule module);
  std::vector<std::string> untriedNames(Used &used);

  record::Recorder &recorder_;
  std::map<const void *, std::string_view> code_;
  std::map<const void *, std::string> copies_;
  std::map<const void *, const void *> origins_;
  /// The newest first, as that is the likeliest to be wanted.
  std::vector<CUlibrary> libraries_;
  std::map<CUmodule, CUlibrary> libraryOf_;
  std::map<CUmodule, Used> used_;
  std::map<CUfunction, Kernel> kernels_;
  /// The driver cannot list a module's variables, so each module is asked for every name seen.
  std::vector<std::string> variableNames_;
  std::set<std::string> knownNames_;
  /// The driver reports cubins while it holds locks of its own, so these have theirs.
  std::mutex namesMutex_;
};

} // namespace cuperf::capture
