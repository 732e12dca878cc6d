#pragma once

#include "Emit/Naming.h"
#include "Transform/Launch.h"
#include "rewriters/Copy/Launches.h"

namespace cuperf {

/// One try at a specialised kernel. It goes after the original, with a launcher that chooses
/// between the two, and the unit's launches become calls of that. The original stays as it is, so
/// launches that are not seen go on working. If nothing needs the original, it is replaced.
class Specialisation : private ir::Callers {
public:
  /// With `steps`, the launcher also takes `launch.parameters`, of which the first is the number of
  /// a host loop's steps, and returns how many it ran beyond the first. With a `fusion`, it
  /// stands for a chain of launches, and the context has that fusion's facts.
  Specialisation(RewriteContext &context, Attempt &attempt, std::optional<Steps> steps = {},
                 std::optional<Fusion> fusion = {});

  /// Refines the kernel, and writes it, its launcher and the redirected launches.
  void finish(ir::SpecialisedKernel kernel, std::string summary);
  /// Whether threads work together in it that did not in the original.
  bool addsCooperation(const ir::SpecialisedKernel &kernel) const;
  bool isFused() const { return originals.kernels.size() > 1; }
  /// The original that the new code goes after.
  const clang::FunctionDecl &lastWritten() const;
  /// Whether the word means something in or around the kernel.
  bool isTaken(const std::string &word) const;
  /// For a generated type.
  std::string freshName(const std::string &wish);
  /// For a generated function: the kernel's name with a word ahead of it or after it.
  std::string nameBeside(const std::string &before, const std::string &after,
                         const std::set<std::string> &taken = {}) const;
  /// One of CUDA's own, which neither a name nor a macro of the user's must hide.
  std::string nameOfFunction(const std::string &name) const;
  /// The user's macros must not reach the words that the rewrite brought in.
  void requireOwnWords(const std::string &code) const;

  RewriteContext &context;
  Attempt &attempt;
  const clang::FunctionDecl &written;
  /// The kernels that the launcher stands for, as they are written; `written` is the first.
  const Fusion originals;
  const ir::Kernel &original;
  ir::Launch launch;
  /// The original's, canonical.
  const ir::Ref body;
  emit::Naming names;

private:
  void refine(ir::SpecialisedKernel &kernel);
  void dropUnreachable(ir::SpecialisedKernel &kernel);
  std::optional<Overlap> findOverlap(const ir::Var &parameter, const ir::Var &other) override;
  std::map<int64_t, Location> sizesOf(ir::Builtin size, int axis) const override;

  const std::optional<Steps> steps_;
  mutable std::set<std::string> words_;
  /// The digests of what the new kernel relies on in the host code.
  std::set<std::string> reliedOn_;
};

/// Runs one try. Unless the rewrite was asked for, its refusal is told only with a `finding`: the
/// place where the analysis sees what the rewrite is for.
void attemptCopy(RewriteContext &context, const std::optional<Location> &finding,
                 llvm::function_ref<void(Attempt &)> rewrite);
void specialise(RewriteContext &context, const std::optional<Location> &finding,
                llvm::function_ref<void(Specialisation &)> rewrite,
                const std::optional<Steps> &steps = {});
/// The same; and if the kernel is not of the rewrite's kind, once more with a constant for each
/// stride that the host code shows to be one element.
void specialiseOnStrides(RewriteContext &context, const std::optional<Location> &finding,
                         llvm::function_ref<void(Specialisation &, const ir::Ref &body)> rewrite);
/// For a refinement where no mapping applies: a copy that is launched as the original is.
void refineAlone(RewriteContext &context, const std::string &suffix, const std::string &why,
                 const std::optional<Location> &finding = {});

} // namespace cuperf
