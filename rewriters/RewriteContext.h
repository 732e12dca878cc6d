#pragma once

#include "Edit/SourceEditor.h"
#include "IR/Node.h"
#include "Kernel/Facts/Aliasing.h"
#include "rewriters/Rewriter.h"

#include <deque>

namespace cuperf {

/// One try at one rewrite. Throwing Refusal abandons it with all its edits.
struct Attempt {
  SourceEditor editor;
  std::string summary;
  /// What it rests on unproven, each with the place where the proof failed.
  std::vector<std::pair<std::string, Remark>> assumptions;

  /// The floating-point sum or product that it regroups, which lowers the level to `reorder`.
  std::optional<Remark> regrouped;
  /// The call that it makes less accurate, which lowers the level to `approximate`.
  std::optional<Remark> approximated;
  /// The rewrites besides its own that went into a copy, and the options that make them again.
  Strings refinements, options;
  std::map<Location, std::string> followers;
  /// See Proposal.
  EditSet launchEdits;
  std::string header;
  std::optional<ExportedLauncher> exported;
  std::optional<OpenCopy> copy;
  MeantKernel meant;
  /// What its launcher tests and chooses by, each as a sentence.
  Strings tests;

  /// Forgets all that a first way to do it has left.
  void reset();
  /// Lowers the level to `assume`.
  void assume(const std::string &condition, Remark obstacle);
  /// The comment that says why, followed by one for each assumption.
  Strings comments(const std::string &why) const;
};

/// What is worked out once for all rewriters, where one needs it.
struct FactsOfKernel {
  std::optional<Dependencies> dependencies;
  std::optional<ir::Kernel> lowered;
  /// What holds for all instantiations is kept with the first, by the question that it answers.
  std::map<std::string, std::optional<Overlap>> overlaps;
};
using KernelFacts = std::map<const clang::FunctionDecl *, FactsOfKernel>;

class RewriteContext {
public:
  RewriteContext(const Rewriter &rewriter, const UnitModel &unit, const UnitModel::Kernel &kernel,
                 const ProgramView &program, const RewritePolicy &policy, KernelProposals &opinion,
                 KernelFacts &facts)
      : index(unit.index()), source(index.source()), kernel(*kernel.declaration),
        models(kernel.models), costAlongY(kernel.costAlongY), program(program), rewriter_(rewriter),
        unit_(unit), policy_(policy), opinion_(opinion), facts_(facts) {}

  /// Runs `rewrite`, and records its edits or its refusal. `finding` is where the check reports.
  void attempt(const Location &subject, const Location &finding,
               llvm::function_ref<void(Attempt &)> rewrite);

  /// Whether the user asked for this rewrite. If not, it proposes only what is likely to pay, and
  /// gives refusals only there.
  bool isRequested() const { return policy_.requests(rewriter_); }
  bool keepsOriginals() const { return policy_.keepsOriginals; }
  const std::set<std::string> &unreachable() const { return policy_.unreachable; }
  bool allows(SafetyLevel level) const { return policy_.allowed.contains(level); }
  /// The value that one of the rewriter's parameters was set to.
  std::optional<int> parameter(std::string_view name) const;

  const std::map<std::string, std::string> &givenArguments() const { return policy_.arguments; }
  /// Those of this instantiation that a capture holds.
  std::vector<const RecordedLaunch *> recordedLaunches() const;
  /// `--only` and `--param`, to have the same rewrite made again.
  Strings options() const;

  const Rewriter &rewriter() const { return rewriter_; }
  /// Whether it was asked for, or the model shows what it is for.
  bool isWanted() const;
  /// It pays only for few threads, so `spread-loop` goes ahead of it where both are proposed.
  bool needsFewThreads = false;
  /// For the wanted refinements of this kernel, in their order.
  std::deque<RewriteContext> refinements() const;

  /// The contexts of all kernels of the unit that share this one's text, itself included.
  std::deque<RewriteContext> instantiations() const;

  /// That of another kernel of the unit, which has no errors.
  RewriteContext contextOf(const clang::FunctionDecl &other) const;
  /// This one, for a kernel of which `facts` tell something else than its text.
  RewriteContext with(KernelFacts &facts) const;

  /// The same as declarations.
  std::vector<const clang::FunctionDecl *> instances() const;
  const ir::Kernel &lowered() const;

  const Dependencies &dependencies() const;
  FactsOfKernel &commonFacts() const { return facts_[instances().front()]; }
  /// For rewrites that edit the kernel in place, and so have no original to fall back on.
  void requireOneMeaning(std::initializer_list<Variation::Kind> kinds = {
                             Variation::Kind::Code, Variation::Kind::Assertion}) const;

  /// Refuses if threads seem to share the running result that is stored there: how often they
  /// load it decides the outcome.
  void requireNoRaceOn(const Location &store) const;

  template <class... Parts>
  [[noreturn]] void refuse(const clang::Stmt &obstacle, const Parts &...reason) const {
    throw Refusal(source.locate(obstacle.getBeginLoc()), reason...);
  }
  /// "`a[i]`".
  std::string quote(const clang::Stmt &code) const {
    return "`" + source.textOf(code.getSourceRange()) + "`";
  }
  const clang::Stmt *parentOf(const clang::Stmt &statement) const {
    return index.parentOf(statement, kernel);
  }

  const UnitIndex &index;
  const SourceMap &source;
  const clang::FunctionDecl &kernel;
  const std::vector<KernelModel> &models;
  const std::vector<std::optional<double>> &costAlongY;
  const ProgramView &program;

private:
  const UnitModel::Kernel &find(const clang::FunctionDecl &declaration) const;

  const Rewriter &rewriter_;
  const UnitModel &unit_;
  const RewritePolicy &policy_;
  KernelProposals &opinion_;
  KernelFacts &facts_;
};

} // namespace cuperf
