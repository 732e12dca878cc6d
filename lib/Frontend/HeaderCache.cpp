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

std::string precompiledPath(size_t layer) { return HeaderPlan::pathOfLayer(layer) + ".pch"; }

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
  LeanGenerator(CompilerInstance &compiler, StringRef source, std::shared_ptr<PCHBuffer> buffer)
      : PCHGenerator(compiler.getPreprocessor(), compiler.getModuleCache(), concat(source, ".pch"),
                     "", std::move(buffer), compiler.getCodeGenOpts(), {},
                     /*AllowASTWithErrors=*/true, /*IncludeTimestamps=*/false),
        compiler_(compiler) {}

  bool shouldSkipFunctionBody(Decl *function) override { return bodies_.skips(*function); }

  void HandleTranslationUnit(ASTContext &context) override {
    // They serve only errors of execution space, and would make every parse load every function.
    compiler_.getSema().DeclsToCheckForDeferredDiags.clear();
    bodies_.finish();
    removeRejectedFunctions(*context.getTranslationUnitDecl());
    PCHGenerator::HandleTranslationUnit(context);
  }

private:
  CompilerInstance &compiler_;
  BodySkipper bodies_;
};

class PrecompileAction : public ASTFrontendAction {
public:
  explicit PrecompileAction(std::shared_ptr<PCHBuffer> buffer) : buffer_(std::move(buffer)) {}

private:
  TranslationUnitKind getTranslationUnitKind() override { return TU_Prefix; }
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &compiler,
                                                 StringRef file) override {
    return std::make_unique<LeanGenerator>(compiler, file, buffer_);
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
  const auto plan = [&] {
    headers.plan_ = planHeaders(withoutPrelude(invocation, request.toolkit), directory,
                                request.overlay, headers.limits_);
    return headers.obtainLayers(setting, invocation, directory);
  };
  bool isWhole = plan();
  // A library may need a header that the unit includes before it.
  if (!isWhole && headers.layers_.size() <= headers.plan_.shared.size()) {
    headers.limits_.keepsOrder = true;
    headers.confirm();
    headers.plannedWith_ = headers.limits_;
    isWhole = plan();
  }
  if (const auto obstacle = headers.layers_.back().obstacle;
      obstacle && !headers.hasOnlyPrelude()) {
    headers.limits_.ends.insert(*obstacle);
    headers.confirm();
  }
  return isWhole ? std::optional(std::move(headers)) : std::nullopt;
}

bool PrecompiledHeaders::obtainLayers(const std::string &setting,
                                      const CompilerInvocation &invocation,
                                      const std::string &directory) {
  Strings texts;
  for (const size_t step : plan_.shared)
    texts.push_back(plan_.steps[step].directive + "\n");
  texts.push_back(plan_.text());
  layers_.clear();
  for (const std::string &text : texts) {
    const std::string key =
        digestOf(serialize(setting, layers_.empty() ? std::string() : layers_.back().digest, text));
    Layer layer{std::make_shared<std::string>(text)};
    if (!load(key, layer))
      cache_->exclusively(key, [&] {
        // A crash must not carry the lock away with it.
        if (!load(key, layer) && survives([&] { build(key, text, invocation, directory); }))
          load(key, layer);
      });
    if (!layers_.emplace_back(std::move(layer)).bytes)
      return false;
  }
  return true;
}

bool PrecompiledHeaders::load(const std::string &key, Layer &layer) const {
  const auto record = cache_->load(key);
  if (!record)
    return false;
  std::optional<std::string> obstacle;
  ByteReader(record->bytes())(layer.inputsKey, layer.digest, obstacle);
  if (!FilesRead{.shared = {layer.inputsKey}}.areCurrent(*cache_))
    return false;
  layer.obstacle = obstacle;
  layer.bytes = obstacle ? nullptr : cache_->load(layer.digest);
  return obstacle || layer.bytes;
}

/// The next layer.
void PrecompiledHeaders::build(const std::string &key, const std::string &text,
                               const CompilerInvocation &invocation,
                               const std::string &directory) const {
  const std::string path = HeaderPlan::pathOfLayer(layers_.size());
  CompilerInvocation building(invocation);
  FrontendInputFile &input = building.getFrontendOpts().Inputs[0];
  input = FrontendInputFile(path, input.getKind());
  building.getPreprocessorOpts().Includes.resize(1);
  building.getPreprocessorOpts().WriteCommentListToPCH = false;
  building.getLangOpts().CompilingPCH = true;
  building.getLangOpts().PCHInstantiateTemplates = true;

  FilesRead inputs;
  FileSystemPointer files =
      withFile(parserFiles(directory, &inputs, FilesRead::Kind::Stamp), path, text);
  if (!layers_.empty())
    attach(building, files);
  const auto buffer = std::make_shared<PCHBuffer>();
  std::optional<std::string> obstacle;
  ClangSession session(building, files, std::make_unique<PrecompileAction>(buffer));
  if (!session.started)
    return;
  if (layers_.size() == plan_.shared.size())
    session.compiler.getPreprocessor().addPPCallbacks(
        watchPlannedMacros(session.compiler.getSourceManager(), plan_, obstacle));
  session.run();
  if (!obstacle && (!buffer->IsComplete || !session.collector.errors.empty()))
    obstacle = hasOnlyPrelude() ? "" : plan_.steps.front().directive;
  const std::string_view bytes(buffer->Data.data(), buffer->Data.size());
  // The layers above hold offsets into these very bytes.
  const std::string digest = digestOf(bytes);
  if (!obstacle)
    cache_->store(digest, bytes);
  cache_->store(key, serialize(inputs.share(*cache_), digest, obstacle));
}

Strings PrecompiledHeaders::inputsKeys() const {
  Strings keys;
  llvm::transform(layers_, std::back_inserter(keys), std::mem_fn(&Layer::inputsKey));
  return keys;
}

void PrecompiledHeaders::attach(CompilerInvocation &invocation, FileSystemPointer &files) const {
  PreprocessorOptions &options = invocation.getPreprocessorOpts();
  options.ImplicitPCHInclude = precompiledPath(layers_.size() - 1);
  options.DisablePCHOrModuleValidation = DisableValidationForModuleKind::PCH;
  options.AllowPCHWithCompilerErrors = true;
  // They are in the precompiled state, where a header may since have changed them.
  options.Macros.clear();
  for (const auto [number, layer] : llvm::enumerate(layers_))
    files = withFile(withFile(files, HeaderPlan::pathOfLayer(number), *layer.text),
                     precompiledPath(number), layer.bytes->bytes());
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
