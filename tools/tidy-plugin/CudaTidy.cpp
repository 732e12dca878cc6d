#include "Core/FixIt.h"
#include "Frontend/SourceMap.h"
#include "rewriters/Rewriter.h"
#include "tools/common/TidyCheck.h"

#include <clang/Basic/TargetInfo.h>
#include <clang/Lex/Preprocessor.h>

using namespace clang;

namespace cuperf {
namespace {

/// One translation unit's model, built on first use and shared by all of the checks.
class SharedUnit {
public:
  explicit SharedUnit(Preprocessor &preprocessor) : preprocessor_(&preprocessor) {
    recordPreprocessing(preprocessor, preprocessing_);
  }

  const UnitModel &model(ASTContext &context) {
    if (!model_) {
      source_.emplace(context, preprocessing_);
      model_.emplace(*source_, ModelOptions{targetOf(context)});
      for (const FileID file : source_->userFiles())
        files_.emplace(source_->pathOf(file), file);
    }
    return *model_;
  }

  /// Exact rewrites of the main file. Other includers of a header are not seen here.
  const std::vector<Proposal> &fixes() {
    if (!fixes_) {
      fixes_ = preprocessor_->getDiagnostics().hasUncompilableErrorOccurred()
                   ? std::vector<Proposal>()
                   : agreeOn(proposeRewrites(*model_, {}, {}));
      llvm::erase_if(*fixes_, [&](const Proposal &proposal) {
        // Nothing here could parse a new kernel, to see that it means what it should.
        return proposal.refusal || proposal.copy ||
               proposal.kernelLocation.file != source_->pathOf(source_->sources().getMainFileID());
      });
    }
    return *fixes_;
  }

  SourceLocation startOf(const std::string &path) const {
    return source_->sources().getLocForStartOfFile(files_.at(path));
  }

  SourceLocation locationOf(const Location &where) const {
    const auto file = files_.find(where.file);
    return file == files_.end() ? SourceLocation()
                                : sourceLocationOf(source_->sources(), file->second, where);
  }

private:
  /// The host pass does not know the GPU, and gets nvcc's default.
  static Arch targetOf(const ASTContext &context) {
    for (const ArchLimits &limits : knownArchitectures())
      if (StringRef(context.getTargetInfo().getTargetOpts().CPU).rtrim("af") ==
          Arch{limits.number}.name())
        return {limits.number};
    return {};
  }

  Preprocessor *preprocessor_;
  Preprocessing preprocessing_;
  std::optional<SourceMap> source_;
  std::optional<UnitModel> model_;
  std::optional<std::vector<Proposal>> fixes_;
  std::map<std::string, FileID> files_;
};

/// Runs one of the project's checks on clang-tidy's own AST.
class TidyAdapter : public TidyCheck {
public:
  using TidyCheck::TidyCheck;

  void registerPPCallbacks(const SourceManager &, Preprocessor *preprocessor,
                           Preprocessor *) override {
    unit_ = sharedBy<SharedUnit>(*preprocessor);
  }
  void registerMatchers(ast_matchers::MatchFinder *finder) override {
    finder->addMatcher(ast_matchers::translationUnitDecl(), this);
  }

  void check(const ast_matchers::MatchFinder::MatchResult &result) override {
    // No exception may pass into clang-tidy, which is built without them.
    try {
      std::vector<Finding> findings;
      for (const UnitModel::Kernel &kernel : unit_->model(*result.Context).kernels())
        for (const KernelModel &model : kernel.models)
          llvm::append_range(findings, runChecks(model, settings_));
      rankFindings(findings);
      for (const Finding &finding : findings)
        if (finding.check == check_.name && !finding.isMinor)
          report(finding);
    } catch (const std::exception &error) {
      diag("the analysis failed: %0", DiagnosticIDs::Error) << error.what();
    }
  }

private:
  void report(const Finding &finding) {
    std::vector<FixItHint> hints;
    for (const Proposal &fix : unit_->fixes())
      if ((fix.finding == finding.where || llvm::is_contained(finding.related, fix.finding)) &&
          Registered<Rewriter>::find(fix.rewrite)->check == check_.name)
        for (const TextEdit &edit : withoutAdjacentEdits(fix.edits))
          hints.push_back(hintOf(edit, unit_->startOf(edit.file)));
    diag(unit_->locationOf(finding.where), "%0", levelOf(finding)) << finding.message << hints;
    for (const Remark &note : finding.notes)
      diag(unit_->locationOf(note.where), "%0", DiagnosticIDs::Note) << note.text;
  }

  std::shared_ptr<SharedUnit> unit_;
};

const TidyRegistration<TidyAdapter> registration;

} // namespace
} // namespace cuperf
