#include "Frontend/HeaderCache.h"

#include "Core/Digest.h"
#include "Core/Installation.h"
#include "Core/Serialize.h"

#include <clang/Lex/Preprocessor.h>
#include <clang/Lex/PreprocessorOptions.h>
#include <clang/Sema/Sema.h>
#include <clang/Serialization/ASTWriter.h>

using namespace clang;

namespace cuperf {
namespace {

constexpr const char *kPlanPath = "/cuda-rewrite-headers/plan.cu";
constexpr const char *kPrecompiledPath = "/cuda-rewrite-headers/plan.pch";

/// A redeclaration that Clang rejected with a spurious error is hidden from lookup, but would be
/// found once it has been precompiled, and silently spoil each call that chose it.
void removeRejectedFunctions(DeclContext &scope) {
  for (Decl *declaration : llvm::to_vector(scope.noload_decls()))
    if (isa<NamespaceDecl, LinkageSpecDecl>(declaration))
      removeRejectedFunctions(*cast<DeclContext>(declaration));
    else if (declaration->isInvalidDecl() && declaration->getAsFunction())
      scope.removeDecl(declaration);
}

class LeanGenerator : public PCHGenerator {
public:
  LeanGenerator(CompilerInstance &compiler, std::shared_ptr<PCHBuffer> buffer)
      : PCHGenerator(compiler.getPreprocessor(), compiler.getModuleCache(), kPrecompiledPath, "",
                     std::move(buffer), compiler.getCodeGenOpts(), {},
                     /*AllowASTWithErrors=*/true, /*IncludeTimestamps=*/false),
        compiler_(compiler) {}

  bool shouldSkipFunctionBody(Decl *function) override { return isBodyIrrelevant(*function); }

  void HandleTranslationUnit(ASTContext &context) override {
    // They serve only errors of execution space, and would make every parse load every function.
    compiler_.getSema().DeclsToCheckForDeferredDiags.clear();
    removeRejectedFunctions(*context.getTranslationUnitDecl());
    PCHGenerator::HandleTranslationUnit(context);
  }

private:
  CompilerInstance &compiler_;
};

class PrecompileAction : public ASTFrontendAction {
public:
  explicit PrecompileAction(std::shared_ptr<PCHBuffer> buffer) : buffer_(std::move(buffer)) {}

private:
  TranslationUnitKind getTranslationUnitKind() override { return TU_Prefix; }
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &compiler, StringRef) override {
    return std::make_unique<LeanGenerator>(compiler, buffer_);
  }

  std::shared_ptr<PCHBuffer> buffer_;
};

/// All but the plan that decides what the headers come to. Units in other folders may share it.
std::string describeSetting(const CompilerInvocation &invocation, const Strings &flags,
                            const std::string &directory) {
  Strings parts = flags;
  for (const auto &entry : invocation.getHeaderSearchOpts().UserEntries)
    parts.push_back(absolutePath(entry.Path, directory));
  // -march=native means something else on each machine that shares the cache.
  return serialize(programIdentity(), parts, invocation.getTargetOpts().FeaturesAsWritten);
}

/// The user's files alone, with the two macros of the toolkit that they test most.
CompilerInvocation withoutPrelude(const CompilerInvocation &invocation,
                                  const std::optional<Toolkit> &toolkit) {
  CompilerInvocation bare(invocation);
  PreprocessorOptions &options = bare.getPreprocessorOpts();
  options.Includes.erase(options.Includes.begin());
  const Toolkit version = toolkit.value_or(Toolkit{.major = 13});
  for (const char *name : {"CUDART_VERSION", "CUDA_VERSION"})
    options.addMacroDef(concat(name, "=", (version.major * 1000) + (version.minor * 10)));
  return bare;
}

} // namespace

std::optional<PrecompiledHeaders> PrecompiledHeaders::obtain(const CompilerInvocation &invocation,
                                                             const Strings &flags,
                                                             const ParseRequest &request,
                                                             const Cache &cache) {
  const PreprocessorOptions &options = invocation.getPreprocessorOpts();
  if (options.Includes.empty() || !options.MacroIncludes.empty())
    return std::nullopt;
  const std::string &directory = request.unit.directory;
  const std::string setting = describeSetting(invocation, flags, directory);
  PrecompiledHeaders headers(cache);
  headers.limitsKey_ = digestOf(serialize(setting, request.unit.file));
  if (const auto stored = cache.load(headers.limitsKey_))
    ByteReader(stored->bytes())(headers.plannedWith_);
  headers.limits_ = headers.plannedWith_;
  headers.plan_ = planHeaders(withoutPrelude(invocation, request.toolkit), directory,
                              request.overlay, headers.limits_);
  headers.text_ = std::make_unique<std::string>(headers.plan_.text());

  const std::string key = digestOf(setting + *headers.text_);
  if (!headers.load(key))
    cache.exclusively(key, [&] {
      // A crash must not carry the lock away with it.
      if (!headers.load(key) && survives([&] { headers.build(key, invocation, directory); }))
        headers.load(key);
    });
  if (headers.obstacle_ && !headers.hasOnlyPrelude()) {
    headers.limits_.ends.insert(*headers.obstacle_);
    headers.confirm();
  }
  return headers.bytes_ ? std::optional(std::move(headers)) : std::nullopt;
}

bool PrecompiledHeaders::load(const std::string &key) {
  const auto record = cache_->load(key);
  if (!record)
    return false;
  std::optional<std::string> obstacle;
  ByteReader(record->bytes())(inputsKey_, obstacle);
  if (!FilesRead{.shared = {inputsKey_}}.areCurrent(*cache_))
    return false;
  obstacle_ = obstacle;
  bytes_ = obstacle_ ? nullptr : cache_->load(digestOf(key + inputsKey_));
  return obstacle_ || bytes_;
}

void PrecompiledHeaders::build(const std::string &key, const CompilerInvocation &invocation,
                               const std::string &directory) {
  CompilerInvocation building(invocation);
  FrontendInputFile &input = building.getFrontendOpts().Inputs[0];
  input = FrontendInputFile(kPlanPath, input.getKind());
  building.getPreprocessorOpts().Includes.resize(1);
  building.getPreprocessorOpts().WriteCommentListToPCH = false;
  building.getLangOpts().CompilingPCH = true;
  building.getLangOpts().PCHInstantiateTemplates = true;

  FilesRead inputs;
  const auto buffer = std::make_shared<PCHBuffer>();
  std::optional<std::string> obstacle;
  ClangSession session(
      building,
      withFile(parserFiles(directory, &inputs, FilesRead::Kind::Stamp), kPlanPath, *text_),
      std::make_unique<PrecompileAction>(buffer));
  if (!session.started)
    return;
  session.compiler.getPreprocessor().addPPCallbacks(
      watchPlannedMacros(session.compiler.getSourceManager(), plan_, obstacle));
  session.run();
  if (!obstacle && (!buffer->IsComplete || !session.collector.errors.empty()))
    obstacle = hasOnlyPrelude() ? "" : plan_.steps.front().directive;
  const std::string inputsKey = inputs.share(*cache_);
  if (!obstacle)
    cache_->store(digestOf(key + inputsKey), {buffer->Data.data(), buffer->Data.size()});
  cache_->store(key, serialize(inputsKey, obstacle));
}

void PrecompiledHeaders::attach(CompilerInvocation &invocation, FileSystemPointer &files) const {
  PreprocessorOptions &options = invocation.getPreprocessorOpts();
  options.ImplicitPCHInclude = kPrecompiledPath;
  options.DisablePCHOrModuleValidation = DisableValidationForModuleKind::PCH;
  options.AllowPCHWithCompilerErrors = true;
  // They are in the precompiled state, where a header may since have changed them.
  options.Macros.clear();
  files = withFile(withFile(files, kPlanPath, *text_), kPrecompiledPath, bytes_->bytes());
}

void PrecompiledHeaders::watch(Preprocessor &preprocessor) {
  preprocessor.addPPCallbacks(verifyPlan(preprocessor, plan_, limits_));
}

bool PrecompiledHeaders::confirm() const {
  if (limits_ != plannedWith_)
    cache_->store(limitsKey_, serialize(limits_));
  return limits_ == plannedWith_;
}

} // namespace cuperf
