#pragma once

#include "Kernel/Eval/Interpreter.h"

namespace cuperf {

/// Runs host code, as a warp of one lane, and notes what reaches each launch.
class HostInterpreter final : public Interpreter {
public:
  static constexpr int64_t kStepBudget = 2000000;

  struct Observed {
    const clang::FunctionDecl *callee;
    const clang::Expr *site;
    /// Tells apart the chains of calls that lead to the site.
    uint64_t callPath;
    HostCall call;
  };

  /// A launch, a copy or an allocation, in the order in which a run meets them.
  struct Step {
    const clang::FunctionDecl *callee;
    const clang::Expr *site;
    HostCall call;
    /// What each argument points into, or 0.
    std::vector<ObjectId> buffers;
    /// The innermost loop around it, or null.
    const clang::Stmt *loop = nullptr;
    /// Within a function that a rewrite added to choose a kernel: the kernel that it stands for.
    const clang::FunctionDecl *original = nullptr;
    /// Of a copy.
    HostValue bytes;
    /// Some size is the default of one that the program may be given.
    bool usesDefaults = false;
    Trace::HostEvent times;
    /// The first of a run, which need not follow the step before it.
    bool startsRun = false;
    /// No run from a caller reached it.
    bool isGuess = false;
    /// Nor did one from a callback.
    bool isBypassed = false;
    /// Equal for integers and pointers that are equal, whichever buffers they point into.
    std::vector<uint64_t> offsets;
    /// These change when the host writes to the buffers.
    std::vector<uint64_t> versions;
    /// Steps with different ones may not both be taken.
    unsigned arm = 0;
    /// Which run of its loop it is in, and how many turns that takes, where that is known.
    int loopRun = -1;
    std::optional<double> turns;
    /// In a loop: the calls that lead to it, the outermost first.
    llvm::SmallVector<const clang::Expr *> calls;
  };

  /// `leading` holds the functions worth entering whatever their size.
  HostInterpreter(const UnitIndex &index, const llvm::DenseSet<const clang::Decl *> &leading,
                  Counting *counting = nullptr)
      : Interpreter(index, 1, kStepBudget, counting), leading_(leading) {}
  void run(const clang::FunctionDecl &root, const std::vector<ArgumentPart> &arguments);
  const std::vector<Observed> &observed() const { return observed_; }
  std::vector<Step> hostSteps() const;

private:
  std::optional<LaneValue> callIntrinsic(const Call &call) override;
  bool shouldEnter(const clang::FunctionDecl &definition) override;
  void skipCall(const Call &call) override;
  void launch(const clang::CUDAKernelCallExpr &launch) override;
  Object outsideObject() override { return {}; }
  bool describeGlobal(const clang::VarDecl &variable, Object &object) override;
  std::optional<int64_t> pin(const clang::ValueDecl &variable, const LaneValue &address,
                             const LaneValue &value) override;

  void launchThroughRuntime(const Call &call);
  /// The kernels that a value may point to; if that is lost, those of the type that are ever
  /// pointed to.
  std::vector<const clang::FunctionDecl *> kernelsAt(const LaneValue &pointer,
                                                     clang::QualType type);
  HostValue describe(const LaneValue &value) const;
  std::array<HostValue, 3> describeExtent(const LaneValue &address);
  void describeArguments(const clang::FunctionDecl &callee, const Values &arguments,
                         HostCall &call);
  ArgumentPart::Product productOf(const LaneValue &value, const Values &arguments) const;
  void observe(const clang::FunctionDecl &callee, const clang::Expr &site, HostCall call,
               const Values &arguments);
  void addStep(Step step, const Values &arguments);
  /// Notes a copy or an allocation. While counting, it also answers a query of the device.
  std::optional<LaneValue> callRuntime(const Call &call);

  const llvm::DenseSet<const clang::Decl *> &leading_;
  std::vector<Observed> observed_;
  /// One for each of the trace's host events.
  std::vector<Step> hostSteps_;
  std::set<std::pair<ObjectId, int64_t>> pinned_;
  /// The first object of the latest call that chose between a kernel and its second.
  ObjectId lastChoice_ = 0;
  bool usesDefaults_ = false;
  bool capturesGraph_ = false;
  /// The latest kernel pointer was lost, so its launch may belong to other kernels.
  bool calleeIsGuessed_ = false;
  std::vector<const clang::VarDecl *> changingGlobals_;
  llvm::DenseMap<const clang::FunctionDecl *, bool> isSmall_;
};

} // namespace cuperf
