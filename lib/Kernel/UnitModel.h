#pragma once

#include "Frontend/CompileUnit.h"
#include "Kernel/HostCalls.h"

#include <memory>
#include <set>

namespace cuperf {

class SourceMap;

/// Each by its file and its name.
using KernelNames = std::set<std::pair<std::string, std::string>>;

struct ModelOptions {
  Arch arch;
  bool isMainTarget = false;
  const Gpu *gpu = nullptr;
  /// The block shape for kernels whose launches do not give one.
  std::optional<Extent> fallbackBlock;
  /// What other units pass to this one's kernels and launchers.
  CallsByName incoming;
  bool followOutgoing = false;
  /// Leaves the costs out for kernels that take no rewrites.
  bool isForRewrites = false;
  Precision precision = Precision::Full;
  /// Their costs are left out too.
  KernelNames settled;
};

/// The models of all kernels in the user's files of one translation unit.
class UnitModel {
public:
  struct Kernel {
    const clang::FunctionDecl *declaration;
    /// One for each distinct launch.
    std::vector<KernelModel> models;
    /// For each of those, the memory cost if lanes ran along y instead, where that was tried.
    std::vector<std::optional<double>> costAlongY;
  };

  UnitModel(const SourceMap &source, const ModelOptions &options);
  ~UnitModel();

  const UnitIndex &index() const { return *index_; }
  const std::vector<Kernel> &kernels() const { return kernels_; }
  /// The models of all kernels, for these launches in place of those that the source shows.
  std::vector<KernelModel> modelsFor(const CallsByKernel &launches) const;
  const HostCalls &hostCalls() const { return hostCalls_; }
  /// Kernels that have no model: because of errors, or because they are never instantiated.
  const std::vector<Remark> &brokenKernels() const { return broken_; }
  const std::vector<Remark> &unusedTemplates() const { return unused_; }
  /// The plain names of the functions that it offers to other units, and that it needs from them.
  std::set<std::string> definedNames() const;
  std::set<std::string> undefinedNames() const;

private:
  /// Nothing where it has errors.
  std::optional<Kernel> modelKernel(const clang::FunctionDecl &declaration,
                                    const std::vector<HostCall> &calls) const;
  void addHostContexts(std::vector<Kernel> &kernels) const;

  ModelOptions options_;
  std::unique_ptr<UnitIndex> index_;
  HostCalls hostCalls_;
  std::vector<Kernel> kernels_;
  std::vector<Remark> broken_, unused_;
};

} // namespace cuperf
