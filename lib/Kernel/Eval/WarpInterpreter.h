#pragma once

#include "Kernel/Eval/Interpreter.h"

namespace cuperf {

Coefficient byLane(llvm::function_ref<int64_t(int)> valueOf);

/// Which of threadIdx.x and threadIdx.y changes fastest from lane to lane.
enum class LaneOrder { AlongX, AlongY };

/// Runs a kernel for one warp of one block, whose index stays a symbol.
class WarpInterpreter final : public Interpreter {
public:
  static constexpr int64_t kStepBudget = 120000;
  static constexpr int64_t kCountingBudget = 1000000;

  WarpInterpreter(const UnitIndex &index, const Launch &launch, int warp, LaneOrder order);
  /// Counts the work of a warp of one particular block, in a launch whose grid is exact.
  WarpInterpreter(const UnitIndex &index, const Launch &launch, const Extent &blockIndex, int warp,
                  Counting &counting);
  void run(const clang::FunctionDecl &kernel);
  const clang::FunctionDecl &kernel() const { return *kernel_; }
  bool launchIsSeen() const { return launch_.isSeen(); }
  /// The unknown arguments that were used as the stride of a convolution is, each with the value 1.
  std::vector<ArgumentPart> likelySteps() const;
  /// The parameter that points to the buffer, or -1.
  int parameterFor(ObjectId buffer) const;
  /// While counting: the integers from outside that it read, and that are not known.
  const std::set<std::string> &openSizes() const { return openSizes_; }

private:
  WarpInterpreter(const UnitIndex &index, const Launch &launch, int warp, LaneOrder order,
                  Counting *counting);

  std::optional<LaneValue> callIntrinsic(const Call &call) override;
  bool shouldEnter(const clang::FunctionDecl &definition) override;
  void skipCall(const Call &call) override;
  void launch(const clang::CUDAKernelCallExpr &) override {}
  void runAssembly(const clang::GCCAsmStmt &statement) override;
  Object outsideObject() override { return {Space::Global}; }
  bool describeGlobal(const clang::VarDecl &variable, Object &object) override;
  std::optional<int64_t> pin(const clang::ValueDecl &variable, const LaneValue &address,
                             const LaneValue &value) override;

  LaneValue coordinate(Builtin builtin, int axis);
  /// A PTX special register such as "tid.x" or "laneid".
  std::optional<LaneValue> specialRegister(llvm::StringRef name);
  std::optional<LaneValue> accessMemory(const Call &call);
  std::optional<LaneValue> exchange(const Call &call, llvm::StringRef name);
  std::optional<LaneValue> countBits(const Call &call, llvm::StringRef name);
  /// One instruction that moves so many bytes through the pointer `site`.
  /// False for a function of WMMA that is not modelled.
  bool callWmma(const Call &call, llvm::StringRef name);
  void noteTensorAssembly(const clang::GCCAsmStmt &statement, llvm::StringRef text);
  void countProduct(double multiplications, int64_t operandBytes);
  void recordBytes(AccessKind kind, const LaneValue &address, int64_t bytes,
                   const clang::Expr &site);
  void barrier(const clang::Expr *site);

  void assumeContiguous(const clang::ParmVarDecl &parameter, const LaneValue &accessor);
  void noteSkipped(const Call &call);

  const Launch &launch_;
  const clang::FunctionDecl *kernel_ = nullptr;
  Values arguments_;
  std::set<std::string> openSizes_;
  std::array<std::array<LaneValue, 3>, 4> coordinates_;
};

} // namespace cuperf
