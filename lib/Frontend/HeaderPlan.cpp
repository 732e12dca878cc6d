#include "Frontend/HeaderPlan.h"

#include "Core/Files.h"
#include "Frontend/Dialect.h"

#include <clang/Frontend/FrontendActions.h>
#include <clang/Lex/HeaderSearch.h>
#include <clang/Lex/Preprocessor.h>

using namespace clang;

namespace cuperf {
namespace {

using Step = HeaderPlan::Step;

constexpr size_t kMaxSharedLayers = 3;
constexpr std::string_view kLayerFolder = "/cuda-rewrite-headers/";

/// The compiler's and the toolkit's own headers are many, and each is soon read.
bool isThirdParty(const std::string &folder) {
  return !isWithin(folder, std::string(kEmbeddedRoot)) && !isWithin(folder, resourceDirectory()) &&
         !isWithin(folder, "/usr/local/include") && folder.find("/c++/") == std::string::npos &&
         !isFile(folder + "/cuda_runtime_api.h") && !isFile(folder + "/../cuda_runtime_api.h");
}

/// Reports the steps that the user's files take.
class StepWatcher : public PPCallbacks {
public:
  explicit StepWatcher(Preprocessor &preprocessor)
      : preprocessor(preprocessor), sources(preprocessor.getSourceManager()) {}

  void InclusionDirective(SourceLocation hash, const Token &, StringRef name, bool, CharSourceRange,
                          OptionalFileEntryRef file, StringRef, StringRef, const Module *, bool,
                          SrcMgr::CharacteristicKind kind) override {
    if (file && SrcMgr::isSystem(kind))
      included(*file);
    if (file && SrcMgr::isSystem(kind) && isWritten(hash))
      take({concat("#include <", name, ">")}, nullptr);
  }

  void MacroDefined(const Token &name, const MacroDirective *directive) override {
    if (!isWritten(name.getLocation()))
      return;
    const MacroInfo &macro = *directive->getMacroInfo();
    std::string text = concat("#define ", name.getIdentifierInfo()->getName());
    if (macro.isFunctionLike()) {
      Strings parameters;
      for (const IdentifierInfo *parameter : macro.params())
        parameters.emplace_back(parameter->isStr("__VA_ARGS__") ? "" : parameter->getName());
      text += concat("(", join(parameters, ","), macro.isVariadic() ? "...)" : ")");
    }
    for (const Token &token : macro.tokens())
      text += (token.hasLeadingSpace() || &token == macro.tokens_begin() ? " " : "") +
              preprocessor.getSpelling(token);
    take({text, name.getIdentifierInfo()->getName().str()}, name.getIdentifierInfo());
  }

  void MacroUndefined(const Token &name, const MacroDefinition &, const MacroDirective *) override {
    if (const IdentifierInfo *macro = name.getIdentifierInfo(); isWritten(name.getLocation()))
      take({concat("#undef ", macro->getName()), macro->getName().str()}, macro);
  }

protected:
  virtual void take(Step step, const IdentifierInfo *macro) = 0;
  virtual void included(FileEntryRef) {}

  /// In one of the user's files, and not on the command line.
  bool isWritten(SourceLocation location) const {
    location = sources.getExpansionLoc(location);
    return !sources.isInSystemHeader(location) &&
           sources.getFileEntryForID(sources.getFileID(location));
  }

  Preprocessor &preprocessor;
  SourceManager &sources;
};

class Planner : public StepWatcher {
public:
  Planner(Preprocessor &preprocessor, const PlanLimits &limits, HeaderPlan &plan)
      : StepWatcher(preprocessor), limits_(limits), plan_(plan), mayShare_(!limits.keepsOrder) {
    for (const auto &entry : preprocessor.getHeaderSearchInfo().getHeaderSearchOpts().UserEntries)
      if (entry.Group == frontend::System && isThirdParty(entry.Path))
        libraries_.push_back(entry.Path);
  }

  bool hasSeenCode = false;

private:
  void included(FileEntryRef file) override {
    isLibrary_ = llvm::any_of(libraries_, [&](const std::string &folder) {
      return file.getName().starts_with(folder + "/");
    });
    sources.overrideFileContents(file, llvm::MemoryBuffer::getMemBuffer(""));
  }

  void Ifndef(SourceLocation, const Token &name, const MacroDefinition &) override {
    guard_ = name.getIdentifierInfo();
  }
  void Defined(const Token &name, const MacroDefinition &, SourceRange) override {
    guard_ = name.getIdentifierInfo();
  }

  void take(Step step, const IdentifierInfo *macro) override {
    // Macros that configure a library stand at the top of a file. Any others show up as limits.
    const bool mayConfigure = !hasSeenCode && macro != guard_;
    if (macro && !mayConfigure && !limits_.macros.contains(step.macro))
      return;
    hasEnded_ |= limits_.ends.contains(step.directive);
    if (hasEnded_ || limits_.omitted.contains(step.directive) ||
        step.directive.find('\n') != std::string::npos ||
        (!macro && !includes_.insert(step.directive).second))
      return;
    // A macro may configure all that follows it.
    mayShare_ &= !macro && plan_.shared.size() < kMaxSharedLayers;
    if (mayShare_ && isLibrary_)
      plan_.shared.push_back(plan_.steps.size());
    pending_.push_back(std::move(step));
    if (!macro)
      llvm::append_range(plan_.steps, std::exchange(pending_, {}));
  }

  const PlanLimits &limits_;
  HeaderPlan &plan_;
  std::vector<Step> pending_;
  std::set<std::string> includes_;
  Strings libraries_;
  const IdentifierInfo *guard_ = nullptr;
  bool mayShare_;
  bool hasEnded_ = false, isLibrary_ = false;
};

class Verifier : public StepWatcher {
public:
  Verifier(Preprocessor &preprocessor, const HeaderPlan &plan, PlanLimits &limits)
      : StepWatcher(preprocessor), steps_(plan.steps), shared_(plan.shared), limits_(limits),
        plannedMacros_(limits.macros) {}

private:
  /// From here on, the parse has seen exactly what it would have seen without the plan.
  bool hasCaughtUp() const { return next_ == steps_.size(); }

  void endPlanAt(size_t step) {
    limits_.ends.insert(steps_[step].directive);
    next_ = steps_.size();
  }

  void take(Step step, const IdentifierInfo *macro) override {
    if (hasCaughtUp() || (!macro && passed_.contains(step.directive)))
      return;
    for (size_t index = next_; index < steps_.size(); ++index)
      if (steps_[index].directive == step.directive) {
        omitUpTo(index);
        passed_.insert(steps_[next_++].directive);
        return;
      }
    // The headers know this name, so some that have not seen the macro perhaps should have.
    if (macro && macro->isFromAST() && plannedMacros_.contains(step.macro))
      endPlanAt(next_);
    else if (macro && macro->isFromAST())
      limits_.macros.insert(step.macro);
  }

  void omitUpTo(size_t step) {
    for (; next_ < step; ++next_)
      limits_.omitted.insert(steps_[next_].directive);
  }

  /// The user's code must not see a macro before the #include that brings it.
  void consult(const Token &name, const MacroDefinition &definition) {
    const MacroInfo *macro = definition.getMacroInfo();
    if (hasCaughtUp() || !macro || macro->getDefinitionLoc().isInvalid() ||
        !sources.isLoadedSourceLocation(macro->getDefinitionLoc()) ||
        !isWritten(name.getLocation()))
      return;
    SourceLocation root = macro->getDefinitionLoc();
    // A layer counts as included by the one above it.
    while (!sources.getFilename(root).starts_with(kLayerFolder) &&
           sources.isLoadedSourceLocation(sources.getIncludeLoc(sources.getFileID(root))))
      root = sources.getIncludeLoc(sources.getFileID(root));
    // What the command line and the prelude define has its root in no file.
    if (!sources.getFileEntryForID(sources.getFileID(root)))
      return;
    for (const auto [layer, step] : llvm::enumerate(shared_))
      if (sources.getFilename(root) == HeaderPlan::pathOfLayer(layer)) {
        limits_.keepsOrder |= step >= next_;
        return;
      }
    if (const size_t step = sources.getSpellingLineNumber(root) - 2;
        step >= next_ && step < steps_.size())
      endPlanAt(step);
  }

  void MacroExpands(const Token &name, const MacroDefinition &macro, SourceRange,
                    const MacroArgs *) override {
    consult(name, macro);
  }
  void Defined(const Token &name, const MacroDefinition &macro, SourceRange) override {
    consult(name, macro);
  }
  void Ifdef(SourceLocation, const Token &name, const MacroDefinition &macro) override {
    consult(name, macro);
  }
  void Ifndef(SourceLocation, const Token &name, const MacroDefinition &macro) override {
    consult(name, macro);
  }
  void Elifdef(SourceLocation, const Token &name, const MacroDefinition &macro) override {
    consult(name, macro);
  }
  void Elifndef(SourceLocation, const Token &name, const MacroDefinition &macro) override {
    consult(name, macro);
  }

  void LexedFileChanged(FileID file, LexedFileChangeReason, SrcMgr::CharacteristicKind, FileID,
                        SourceLocation) override {
    entered_.insert(sources.getFileEntryForID(file));
  }

  /// A header of the user's that a later system header includes would pass for part of that.
  void FileSkipped(const FileEntryRef &file, const Token &,
                   SrcMgr::CharacteristicKind kind) override {
    if (!hasCaughtUp() && !SrcMgr::isSystem(kind) && !entered_.contains(&file.getFileEntry()))
      endPlanAt(next_);
  }

  void EndOfMainFile() override { omitUpTo(steps_.size()); }

  const std::vector<Step> &steps_;
  const std::vector<size_t> &shared_;
  PlanLimits &limits_;
  const std::set<std::string> plannedMacros_;
  size_t next_ = 0;
  std::set<std::string> passed_;
  std::set<const FileEntry *> entered_;
};

class PlannedMacroWatcher : public PPCallbacks {
public:
  PlannedMacroWatcher(const SourceManager &sources, const HeaderPlan &plan,
                      std::optional<std::string> &obstacle)
      : sources_(sources), obstacle_(obstacle), isPastPrelude_(!plan.shared.empty()) {
    for (const Step &step : plan.steps)
      directives_.try_emplace(step.macro, step.directive);
  }

private:
  void MacroDefined(const Token &name, const MacroDirective *) override { note(name); }
  void MacroUndefined(const Token &name, const MacroDefinition &, const MacroDirective *) override {
    note(name);
  }

  void LexedFileChanged(FileID file, LexedFileChangeReason reason, SrcMgr::CharacteristicKind,
                        FileID, SourceLocation) override {
    isPastPrelude_ |= file == sources_.getMainFileID() && reason == LexedFileChangeReason::ExitFile;
  }

  void note(const Token &name) {
    const auto planned = directives_.find(name.getIdentifierInfo()->getName());
    if (planned != directives_.end() && isPastPrelude_ && !obstacle_ &&
        !sources_.isWrittenInMainFile(name.getLocation()))
      obstacle_ = planned->second;
  }

  const SourceManager &sources_;
  std::optional<std::string> &obstacle_;
  bool isPastPrelude_;
  llvm::StringMap<std::string> directives_;
};

} // namespace

std::string HeaderPlan::pathOfLayer(size_t layer) { return concat(kLayerFolder, layer, ".cu"); }

std::string HeaderPlan::text() const {
  std::string save, body, restore;
  for (const Step &step : steps) {
    body += step.directive + "\n";
    if (step.macro.empty())
      continue;
    save += concat(R"(_Pragma("push_macro(\")", step.macro, R"x(\")") )x");
    restore += concat("#pragma pop_macro(\"", step.macro, "\")\n");
  }
  return concat(save, "\n", body, restore);
}

HeaderPlan planHeaders(const CompilerInvocation &invocation, const std::string &directory,
                       const std::map<std::string, std::string> &overlay,
                       const PlanLimits &limits) {
  HeaderPlan plan;
  ClangSession session(invocation, parserFiles(directory), std::make_unique<PreprocessOnlyAction>(),
                       overlay);
  if (!session.started)
    return plan;
  Preprocessor &preprocessor = session.compiler.getPreprocessor();
  auto owned = std::make_unique<Planner>(preprocessor, limits, plan);
  Planner &planner = *owned;
  preprocessor.addPPCallbacks(std::move(owned));
  session.lex([&](const Token &) { planner.hasSeenCode = true; });
  return plan;
}

std::unique_ptr<PPCallbacks> verifyPlan(Preprocessor &preprocessor, const HeaderPlan &plan,
                                        PlanLimits &limits) {
  return std::make_unique<Verifier>(preprocessor, plan, limits);
}

std::unique_ptr<PPCallbacks> watchPlannedMacros(const SourceManager &sources,
                                                const HeaderPlan &plan,
                                                std::optional<std::string> &obstacle) {
  return std::make_unique<PlannedMacroWatcher>(sources, plan, obstacle);
}

} // namespace cuperf
