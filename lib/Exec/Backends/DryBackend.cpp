#include "Exec/Backend.h"

namespace cuperf {
namespace {

class DryBackend final : public Backend {
public:
  std::string name() const override { return "dry"; }
  std::optional<std::string> absence() const override { return cpuBackend().absence(); }
  std::string gpu() const override { return {}; }
  std::optional<Arch> arch() const override { return cudaBackend().arch(); }
  Strings compilerFlags() const override { return cudaBackend().compilerFlags(); }
  Strings linkerFlags() const override { return cpuBackend().linkerFlags(); }

  void prepare(Command &command, bool recorded, const std::string &cudaPath) const override {
    cpuBackend().prepare(command, recorded, cudaPath);
    command.environment["CUPERF_CPU_GPU"] = cudaBackend().gpu();
  }
  std::unique_ptr<record::Device> openDevice() const override { return cudaBackend().openDevice(); }
};

} // namespace

const Backend &dryBackendFor(const Backend &backend) {
  static const DryBackend dry;
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): backends live as long as the program.
  return &backend == &cudaBackend() ? dry : backend;
}

} // namespace cuperf
