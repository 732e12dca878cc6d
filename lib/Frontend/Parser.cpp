#include "Frontend/Parser.h"

#include "Frontend/Dialect.h"
#include "Frontend/HeaderCache.h"
#include "Frontend/SourceMap.h"

#include <clang/Basic/DiagnosticSema.h>
#include <clang/Frontend/FrontendActions.h>
#include <clang/Lex/Preprocessor.h>
#include <llvm/Support/CrashRecoveryContext.h>

using namespace clang;

namespace cuperf {
namespace {

/// Ways to bend Clang toward nvcc that cost accuracy or a second parse, and so wait for an error.
struct Leniency {
  FileContents repairedFiles;
  bool insertedKeywords = false;
  bool sharedWithConstructors = false;
  bool templatesOnlyWhereUsed = false;

  bool operator==(const Leniency &) const = default;
};

class ParseAction : public ASTFrontendAction {
  struct Consumer : ASTConsumer {
    bool shouldSkipFunctionBody(Decl *function) override { return bodies.skips(*function); }
    void HandleTranslationUnit(ASTContext &) override { bodies.finish(); }
    BodySkipper bodies;
  };

  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &, StringRef) override {
    return std::make_unique<Consumer>();
  }
};

Strings flagsFor(const ParseRequest &request, const Leniency &leniency) {
  Strings flags = clangArguments(request.unit, request.arch, request.toolkit);
  if (leniency.sharedWithConstructors)
    flags.emplace_back("-D__CUDA_REWRITE_PLAIN_SHARED__");
  if (leniency.templatesOnlyWhereUsed)
    flags.emplace_back("-fdelayed-template-parsing");
  return flags;
}

std::shared_ptr<CompilerInvocation> invocationFor(const CompileUnit &unit, Strings flags,
                                                  ErrorCollector &collector) {
  flags.push_back(unit.spelledFile);
  return invocationOf(flags, unit.directory, collector);
}

class ClangUnit : public ParsedUnit {
public:
  /// With no cache, all headers are parsed.
  ClangUnit(const ParseRequest &request, const Leniency &leniency, const Cache *cache) {
    differsFromText = leniency.templatesOnlyWhereUsed || leniency.insertedKeywords;
    const Strings flags = flagsFor(request, leniency);
    ErrorCollector driver;
    if (const auto invocation = invocationFor(request.unit, flags, driver)) {
      if (cache)
        headers_ = PrecompiledHeaders::obtain(*invocation, flags, request, *cache);
      FileContents replaced = leniency.repairedFiles;
      replaced.insert(request.overlay.begin(), request.overlay.end());
      run(*invocation, request, replaced);
    }
    for (const ErrorCollector::Error &error : (session_ ? session_->collector : driver).errors)
      errors.push_back({placeOf(error, request.unit), error.text});
    for (const std::string &key : request.seen &&headers_ ? headers_->inputsKeys() : Strings())
      request.seen->shared.insert(key);
    if (request.seen && !map_)
      request.seen->spoil();
  }

  /// False where precompiled headers made a difference.
  bool isFaithful() const { return !headers_ || (map_ && headers_->confirm()); }
  bool readHeadersEarly() const { return headers_ && !headers_->hasOnlyPrelude(); }

  const SourceMap *sourceMap() const override { return map_ ? &*map_ : nullptr; }

  /// Adds the remedies that this parse's errors call for; false if there is none.
  bool suggestRepairs(Leniency &leniency) const {
    const Leniency before = leniency;
    std::map<FileID, std::map<size_t, std::string_view, std::greater<>>> keywords;
    for (const ErrorCollector::Error &error : session_->collector.errors) {
      leniency.sharedWithConstructors |= error.id == diag::err_shared_var_init;
      if (map_->isLibrary(error.places.front()))
        continue;
      const auto [file, offset] = map_->sources().getDecomposedSpellingLoc(error.places.front());
      if (const auto keyword = missingKeyword(error.id, map_->contentsOf(file), offset))
        keywords[file][keyword->offset] = keyword->text;
    }
    for (const FileID file : map_->userFiles()) {
      std::string text(map_->contentsOf(file));
      for (const auto &[offset, keyword] : keywords[file])
        text.insert(offset, keyword);
      leniency.insertedKeywords |= !keywords[file].empty();
      if (joinSpacedChevrons(text) || !keywords[file].empty())
        leniency.repairedFiles[map_->pathOf(file)] = text;
    }
    return leniency != before;
  }

private:
  void run(CompilerInvocation &invocation, const ParseRequest &request,
           const FileContents &replaced) {
    FileSystemPointer files = parserFiles(request.unit.directory, request.seen);
    if (headers_)
      headers_->attach(invocation, files);
    session_.emplace(invocation, files, std::make_unique<ParseAction>(), replaced);
    if (!session_->started)
      return;
    CompilerInstance &compiler = session_->compiler;
    Preprocessing preprocessing;
    recordPreprocessing(compiler.getPreprocessor(), preprocessing);
    if (headers_)
      headers_->watch(compiler.getPreprocessor());
    session_->run();
    if (headers_) {
      hidePrecompiledDeclarations(compiler.getASTContext());
      // Loads the macros' names, which a fresh name must avoid.
      std::ignore = compiler.getPreprocessor().macro_begin();
    }
    std::vector<SourceLocation> errorPlaces;
    errorPlaces.reserve(session_->collector.errors.size());
    for (const ErrorCollector::Error &error : session_->collector.errors)
      errorPlaces.push_back(error.places.front());
    map_.emplace(compiler.getASTContext(), std::move(preprocessing), std::move(errorPlaces));
    noteUserFiles();
  }

  /// A walk over the whole unit would otherwise load them all, only to skip them.
  static void hidePrecompiledDeclarations(ASTContext &context) {
    std::vector<Decl *> parsed;
    for (Decl *declaration : context.getTranslationUnitDecl()->noload_decls())
      if (!declaration->isFromASTFile())
        parsed.push_back(declaration);
    context.setTraversalScope(parsed);
  }

  void noteUserFiles() {
    for (const FileID file : map_->userFiles()) {
      userFiles.insert(map_->pathOf(file));
      for (const std::string_view test :
           {"__CUDA_ARCH", "__CUDA_HAS_ARCH", "NV_IF_", "NV_DISPATCH_TARGET"})
        testsArchitecture |= map_->contentsOf(file).find(test) != std::string_view::npos;
    }
  }

  /// The first of the error's places that the user wrote.
  Location placeOf(const ErrorCollector::Error &error, const CompileUnit &unit) const {
    if (!map_)
      return {unit.file};
    const auto written =
        llvm::find_if(error.places, [&](SourceLocation place) { return !map_->isLibrary(place); });
    const Location where =
        map_->locate(written == error.places.end() ? error.places.front() : *written);
    return where.file.empty() ? Location{unit.file} : where;
  }

  std::optional<PrecompiledHeaders> headers_;
  std::optional<ClangSession> session_;
  std::optional<SourceMap> map_;
};

/// A plan of the headers that fails leaves a better one, which gets a try of its own.
void parseInto(std::unique_ptr<ClangUnit> &parsed, const ParseRequest &request,
               const Leniency &leniency, const Cache *cache) {
  constexpr int kMaxPlans = 2;
  for (int plans = 0; plans == 0 || !parsed->isFaithful(); ++plans) {
    parsed.reset();
    parsed = std::make_unique<ClangUnit>(request, leniency, plans < kMaxPlans ? cache : nullptr);
  }
}

} // namespace

std::unique_ptr<ParsedUnit> parse(const ParseRequest &request) {
  Leniency leniency;
  const Cache *cache = request.cache;
  const bool toleratesErrors = request.isBeingEdited || request.onlyForConstants;
  std::unique_ptr<ClangUnit> parsed;
  parseInto(parsed, request, leniency, cache);
  // One repair can uncover the need for the next.
  constexpr int kMaxRepairs = 6;
  for (int repairs = 0; repairs < kMaxRepairs && !parsed->errors.empty() && parsed->sourceMap();
       ++repairs) {
    if (!parsed->suggestRepairs(leniency)) {
      // No error may come of the order in which the headers were read.
      if (!parsed->readHeadersEarly() || toleratesErrors)
        break;
      cache = nullptr;
    }
    parseInto(parsed, request, leniency, cache);
  }
  if (parsed->errors.empty() || !parsed->sourceMap() || toleratesErrors ||
      request.unit.dialect == CompileUnit::Dialect::Clang)
    return parsed;
  // nvcc checks little of a template until it is used.
  leniency.templatesOnlyWhereUsed = true;
  auto lenient = std::make_unique<ClangUnit>(request, leniency, nullptr);
  return lenient->errors.empty() ? std::move(lenient) : std::move(parsed);
}

Preprocessed preprocess(const ParseRequest &request) {
  Preprocessed result;
  ErrorCollector driver;
  const auto invocation = invocationFor(request.unit, flagsFor(request, {}), driver);
  if (!invocation)
    return result;
  ClangSession session(*invocation, parserFiles(request.unit.directory, request.seen),
                       std::make_unique<PreprocessOnlyAction>(), request.overlay);
  if (!session.started)
    return result;
  const SourceManager &sources = session.compiler.getSourceManager();
  session.lex([&](const Token &token) {
    result.fingerprint = llvm::hash_combine(result.fingerprint,
                                            session.compiler.getPreprocessor().getSpelling(token));
  });
  for (const FileID file : userFilesOf(sources))
    result.userFiles.insert(canonicalPathOf(sources, file));
  return result;
}

bool survives(const std::function<void()> &work) {
  static std::once_flag enabled;
  std::call_once(enabled, llvm::CrashRecoveryContext::Enable);
  // LLVM is built without exceptions, so none may pass through its frames.
  std::exception_ptr thrown;
  const bool survived = llvm::CrashRecoveryContext().RunSafely([&] {
    try {
      work();
    } catch (...) {
      thrown = std::current_exception();
    }
  });
  if (thrown)
    std::rethrow_exception(thrown);
  return survived;
}

} // namespace cuperf
