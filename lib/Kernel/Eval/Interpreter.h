#pragma once

#include "Kernel/Eval/Counting.h"
#include "Kernel/Eval/Leaps.h"
#include "Kernel/Eval/Trace.h"
#include "Kernel/UnitIndex.h"
#include "Warp/Arithmetic.h"

#include <clang/AST/StmtCXX.h>
#include <unordered_set>

namespace cuperf {

/// Runs C++ on lane values, under a mask of active lanes.
///
/// Where a condition is in doubt both arms run and their effects are merged. Loops run a few
/// iterations, which then stand for the rest. An lvalue evaluates to its address, and so does an
/// rvalue of class type. Kernels and the host code that launches them share this machinery.
class Interpreter {
public:
  static constexpr size_t kMaxCallDepth = 24;
  /// What a loop that ends on loaded data counts for.
  static constexpr double kTripsOnData = 16;

  virtual ~Interpreter() = default;
  Interpreter(const Interpreter &) = delete;

  const UnitIndex &index() const { return index_; }
  const Trace &trace() const { return trace_; }
  const Memory &memory() const { return memory_; }
  const Symbols &symbols() const { return symbols_; }
  int64_t steps() const { return steps_; }

protected:
  using Values = std::vector<LaneValue>;
  using Action = llvm::function_ref<void()>;

  /// What holds for the code being run.
  struct Path {
    Mask active;
    /// The lanes that have not exited.
    Mask live;
    double weight = 1;
    /// The gravest doubt about which lanes are here.
    Doubt doubt = Doubt::None;
    /// Whether the symbols' samples lead here.
    bool typical = true;
    /// The innermost enclosing condition that depends on the thread, and whether it is in doubt.
    const clang::Expr *threadCondition = nullptr;
    bool lanesMayBeMissing = false;
    unsigned region = 0;
    /// Tells apart the arms of branches that are in doubt.
    unsigned arm = 0;
  };

  /// Lanes that left early while others go on; what the others then do is the work at stake.
  struct PendingExit {
    size_t branch;
    double workBefore;
    Mask left;
  };

  struct Frame {
    const clang::FunctionDecl *function = nullptr;
    bool isLibrary = false;
    /// In library code, the user's call that led here.
    const clang::Expr *userCall = nullptr;
    ObjectId firstObject = 0;
    llvm::DenseMap<const clang::ValueDecl *, LaneValue> addresses{0};
    LaneValue self;
    std::optional<Contents> result;
    /// How the earlier returns relate to a later one.
    Condition returned = Condition::holdsFor(0);
    Mask broke = 0;
    Mask continued = 0;
    std::map<const clang::LabelDecl *, Mask> waitingAt;
    std::vector<PendingExit> pendingExits;
  };

  /// A call, with its arguments evaluated. A method's object comes apart from them.
  struct Call {
    const clang::Expr &site;
    const clang::FunctionDecl *callee = nullptr;
    const clang::Expr *selfExpression = nullptr;
    LaneValue self;
    llvm::SmallVector<const clang::Expr *> expressions;
    Values arguments;
  };

  struct Tested {
    Condition condition;
    const clang::Expr *expression;
    uint16_t origins;
    NoteId assumption = 0;
    /// It reads the thread's index, and yet a whole block agrees on it.
    bool splitsNoBlock = false;
  };

  Interpreter(const UnitIndex &index, Mask lanes, int64_t stepBudget, Counting *counting);

  // What host and device code do differently.
  virtual std::optional<LaneValue> callIntrinsic(const Call &call) = 0;
  virtual bool shouldEnter(const clang::FunctionDecl &definition) = 0;
  /// Applies the effects of a call that is not entered.
  virtual void skipCall(const Call &call) = 0;
  virtual void launch(const clang::CUDAKernelCallExpr &launch) = 0;
  virtual void runAssembly(const clang::GCCAsmStmt &statement);
  /// Describes the target of a pointer that comes from outside.
  virtual Object outsideObject() = 0;
  /// Sets up a variable that no frame holds, and returns whether its initialiser should run.
  virtual bool describeGlobal(const clang::VarDecl &variable, Object &object) = 0;
  /// While counting: the number that a named integer, just loaded from `address`, is to be.
  virtual std::optional<int64_t> pin(const clang::ValueDecl &variable, const LaneValue &address,
                                     const LaneValue &value) = 0;

  // Counting.cpp
  void countInstructions(double instructions);
  void countReal(clang::BinaryOperatorKind kind, clang::QualType type, double instructions);
  void countOperation(clang::BinaryOperatorKind kind, const LaneValue &a, const LaneValue &b,
                      clang::QualType type);
  void countCall(const Call &call);
  /// `before` is the tally from before it was counted.
  void noteSlowOperation(const clang::Expr &site, SlowOperation operation,
                         llvm::ArrayRef<LaneValue> operands, const Tally &before);
  /// Counts a branch, and returns which way it goes if it checks that data lie within a bound.
  std::optional<bool> countBranch(const Tested &tested);

  // Expressions.cpp
  LaneValue evaluate(const clang::Expr *expression);
  Tested test(const clang::Expr *expression);
  LaneValue convert(const LaneValue &value, clang::QualType from, clang::QualType to);
  Arithmetic arithmetic() { return {symbols_, path_.active}; }
  IntType intTypeOf(clang::QualType type) const;

  // Storage.cpp
  LaneValue newObject(const clang::ValueDecl *declaration = nullptr);
  LaneValue addressOf(const clang::ValueDecl &declaration);
  LaneValue addressOfField(const LaneValue &record, const clang::FieldDecl &field);
  /// `site` is the lvalue, for the trace; without it the access goes unrecorded.
  LaneValue load(const LaneValue &address, clang::QualType type, const clang::Expr *site = nullptr);
  void store(const LaneValue &address, const LaneValue &value, clang::QualType type,
             const clang::Expr *site = nullptr);
  void record(AccessKind kind, const LaneValue &address, clang::QualType type,
              const clang::Expr *site);
  /// Forgets what is known of an object, and of the objects that it points to.
  void forget(ObjectId object, bool uniform);
  /// Forgets one member, and keeps the rest of the object around it.
  void forgetPart(const LaneValue &address, clang::QualType type);
  /// Any value of the type: the same in all lanes if `uniform`, and the same for the same `key`.
  LaneValue anyValue(clang::QualType type, bool uniform, uint64_t key = 0);
  LaneValue unknown(const char *reason) { return LaneValue::ofUnknown(symbols_.note(reason)); }
  /// The parameters of a function that is entered from outside.
  Values outsideArguments(const clang::FunctionDecl &function,
                          const std::vector<ArgumentPart> &known);

  // Calls.cpp
  LaneValue enter(const clang::FunctionDecl &definition, const Call &call);
  Call evaluateCall(const clang::CallExpr &expression);
  /// Forgets what a callee could write through its arguments.
  void forgetArguments(const Call &call);
  bool isUniform(const Call &call);

  // Statements.cpp
  void execute(const clang::Stmt *statement);
  void exitLanes();

  Frame &frame() { return frames_.back(); }
  /// Where the user wrote the code being run, or the call that led into a library.
  const clang::Expr *userSite(const clang::Expr *site) {
    return frame().isLibrary ? frame().userCall : site;
  }
  void addWork(double instructions) { trace_.work += instructions * path_.weight; }
  bool isOverBudget() const { return steps_ > stepBudget_; }
  void startRegion() { path_.region = ++regionCount_; }

  const UnitIndex &index_;
  clang::ASTContext &context_;
  /// Null unless work is counted.
  Counting *counting_;
  bool isDeviceCode_ = false;
  /// In device code: blockDim.x, and the first lane's place in the block.
  int64_t blockWidth_ = 0, firstThread_ = 0;
  Symbols symbols_;
  Memory memory_;
  Trace trace_;
  Path path_;
  std::deque<Frame> frames_;
  /// The loops being run, innermost last: an index into the trace's loops, and the iteration.
  std::vector<std::pair<int, int>> loops_;
  LaneValue operate(clang::BinaryOperatorKind kind, const LaneValue &a, clang::QualType aType,
                    const LaneValue &b, clang::QualType bType);

private:
  class Loop;

  // Expressions.cpp
  LaneValue evaluateOther(const clang::Expr &expression);
  LaneValue evaluateName(const clang::ValueDecl &declaration);
  LaneValue evaluateMember(const clang::MemberExpr &member);
  LaneValue evaluateCast(const clang::CastExpr &cast);
  LaneValue evaluateUnary(const clang::UnaryOperator &unary);
  LaneValue evaluateBinary(const clang::BinaryOperator &binary);
  LaneValue evaluateAssignment(const clang::BinaryOperator &assignment);
  LaneValue evaluateLogical(const clang::BinaryOperator &logical);
  LaneValue evaluateConditional(const clang::AbstractConditionalOperator &conditional, bool loaded);
  LaneValue loadFrom(const clang::Expr *lvalue);
  std::optional<int64_t> folded(const clang::Expr &expression);

  // Operators.cpp
  /// Whether it is threadIdx.x plus a multiple of blockDim.x, and so has one sign in a block.
  bool isSameInBlock(const LaneValue &gap) const;
  /// `operate`, for an operator that the source has.
  LaneValue operateAt(const clang::BinaryOperator &site, const LaneValue &a, clang::QualType aType,
                      const LaneValue &b);
  LaneValue operateOnReals(clang::BinaryOperatorKind kind, const LaneValue &a, const LaneValue &b);
  LaneValue advance(const LaneValue &pointer, clang::QualType pointee, const LaneValue &count,
                    clang::QualType countType, bool backward = false);
  void nameStride(LaneValue &product, const clang::Expr &factor, const LaneValue &factorValue);
  void noteAccumulation(const clang::BinaryOperator &assignment, const LaneValue &operand);
  void noteNarrowing(const clang::Expr &site, clang::QualType computedIn);

  // Storage.cpp
  LaneValue addressOfGlobal(const clang::VarDecl &variable);
  LaneValue addressOfBase(LaneValue derived, const clang::CastExpr &cast);
  LaneValue readCell(ObjectId object, int64_t offset, clang::QualType type);
  LaneValue loadScalar(const LaneValue &address, clang::QualType type);
  void storeScalar(const LaneValue &address, const LaneValue &value, clang::QualType type);
  void copy(const LaneValue &to, const LaneValue &from, clang::QualType type);
  LaneValue merge(const Condition &condition, Mask lanes, const LaneValue &a, const LaneValue &b);
  Contents merge(const Condition &condition, Mask lanes, const Contents &a, const Contents &b);

  // Initialization.cpp
  void declare(const clang::VarDecl &variable);
  void initialize(const LaneValue &address, clang::QualType type, const clang::Expr *initializer);
  void initializeList(const LaneValue &address, const clang::Expr &list,
                      llvm::ArrayRef<clang::Expr *> items);
  void construct(const LaneValue &address, const clang::CXXConstructExpr &construction);
  void runMemberInitializers(const clang::CXXConstructorDecl &constructor);
  void zero(const LaneValue &address, clang::QualType type);
  LaneValue materialize(const clang::Expr &rvalue);

  // Calls.cpp
  LaneValue invoke(const Call &call);
  std::optional<LaneValue> callLibraryMath(const Call &call);
  void bindCaptures(const clang::CXXMethodDecl &callOperator);
  void executeReturn(const clang::ReturnStmt &statement);

  // Statements.cpp
  void executeIf(const clang::IfStmt &statement);
  void executeSwitch(const clang::SwitchStmt &statement);
  void executeSwitchInDoubt(const clang::SwitchStmt &statement, const LaneValue &selector,
                            llvm::ArrayRef<clang::Stmt *> body, size_t from);
  void executeSequence(llvm::ArrayRef<clang::Stmt *> statements);
  void branch(const Tested &tested, Action ifHolds, Action ifFails);
  void noteSplit(const Tested &tested, const Path &before, double workIfHolds, double workIfFails);
  void settleExits(size_t first);

  // Loops.cpp
  void executeLoop(const clang::Stmt &statement);

  int64_t steps_ = 0;
  int64_t stepBudget_;
  unsigned regionCount_ = 0;
  uint64_t generation_ = 0;
  /// The sample of left minus right in the latest comparison, from which loops get their length.
  std::optional<Coefficient> lastGap_;
  bool lastTestSplitsNoBlock_ = false;
  /// While counting: where a loop's condition leaves its gaps, and the indexes computed so far.
  Gaps *testedGaps_ = nullptr;
  /// Whether the latest comparison holds for data that are within its bound, if it has one.
  std::optional<bool> holdsInRange_;
  std::unordered_set<uint64_t> computed_;
  llvm::DenseMap<const clang::Decl *, LaneValue> globals_;
  std::unordered_map<uint64_t, ObjectId> outsideObjects_;
  llvm::DenseMap<const clang::Expr *, std::optional<int64_t>> folded_;
  llvm::DenseMap<const clang::Expr *, bool> accumulates_;
};

/// A class or an array, which the interpreter handles by address.
inline bool isAggregate(clang::QualType type) {
  return type->isRecordType() || type->isArrayType();
}

} // namespace cuperf
