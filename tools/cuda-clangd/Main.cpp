#include "Core/Parallel.h"
#include "Frontend/SourceMap.h"
#include "Frontend/TidyFile.h"
#include "Pipeline/Analyze.h"
#include "Pipeline/FixIts.h"
#include "tools/common/TidyCheck.h"
#include "tools/cuda-clangd/Commands.h"
#include "tools/cuda-clangd/Transport.h"
#include "tools/programs/Programs.h"

#include <clang/Lex/Preprocessor.h>

using namespace clang;

// clangd's headers are not packaged, so the little that is needed of them is declared here.
namespace clang::clangd {

int clangdMain(int argc, char **argv);

class SymbolIndex {
public:
  virtual ~SymbolIndex() = 0;
};

namespace remote {
/// In place of the client for remote indexes, which would need gRPC.
std::unique_ptr<SymbolIndex> getClient(StringRef, StringRef) {
  llvm::errs() << "cuda-clangd cannot use a remote index\n";
  return nullptr;
}
} // namespace remote

} // namespace clang::clangd

namespace cuperf {
namespace {

/// Every unit that includes a header is parsed before a fix in it is offered.
constexpr size_t kMaxUnitsForHeaderFixes = 16;

/// One version of a buffer, analysed on first use and shared by all of the checks. clangd's own
/// AST will not do: it lacks the bodies of the functions in headers.
class Buffer {
public:
  explicit Buffer(const Preprocessor &preprocessor) : sources_(preprocessor.getSourceManager()) {}

  const std::vector<Finding> &findings(const tidy::ClangTidyOptions &options) {
    if (!analysis_) {
      analysis_.emplace();
      // On a stack that is deep enough.
      parallelFor(1, 1, [&](size_t) { analyse(configOf(options)); });
    }
    return analysis_->findings;
  }

  /// Invalid outside the buffer.
  SourceLocation locationOf(const Location &where) const {
    return where.file == path_ ? sourceLocationOf(sources_, sources_.getMainFileID(), where)
                               : SourceLocation();
  }
  SourceLocation start() const { return sources_.getLocForStartOfFile(sources_.getMainFileID()); }

private:
  void analyse(const TidyConfig &config) {
    path_ = canonicalPathOf(sources_, sources_.getMainFileID());
    annotate(path_, {}, {});
    std::optional<Request> request = requestFor(path_);
    if (!request)
      return;
    // clangd only logs that it cannot use a .clang-tidy, while this throws.
    std::ignore = readTidyConfig(path_, "");
    request->unsaved[path_] = sources_.getBufferData(sources_.getMainFileID());
    request->tidyConfig = [&config](const std::string &) { return config; };
    analysis_ = analyze(*request);
    const auto cudaUnits = llvm::count_if(*request->units, [](const CompileUnit &unit) {
      return unit.dialect != CompileUnit::Dialect::HostOnly;
    });
    if (analysis_->isComplete() && (analysis_->units.front().file == path_ ||
                                    std::cmp_less_equal(cudaUnits, kMaxUnitsForHeaderFixes)))
      addFixIts(*analysis_, *request, path_);
    annotate(path_, request->unsaved[path_], annotationsOf(*analysis_, path_));
  }

  const SourceManager &sources_;
  std::string path_;
  std::optional<Analysis> analysis_;
};

class BufferCheck : public TidyCheck {
public:
  BufferCheck(const Check &check, tidy::ClangTidyContext *context)
      : TidyCheck(check, context), context_(*context) {}

  void registerPPCallbacks(const SourceManager &, Preprocessor *preprocessor,
                           Preprocessor *) override {
    buffer_ = sharedBy<Buffer>(*preprocessor);
  }
  void registerMatchers(ast_matchers::MatchFinder *finder) override {
    finder->addMatcher(ast_matchers::translationUnitDecl(), this);
  }

  void check(const ast_matchers::MatchFinder::MatchResult &) override {
    // No exception may pass into clangd, which is built without them.
    try {
      for (const Finding &finding : buffer_->findings(context_.getOptions()))
        if (finding.check == check_.name && buffer_->locationOf(finding.where).isValid())
          report(finding);
    } catch (const std::exception &error) {
      diag(buffer_->start(), "the CUDA checks could not run: %0") << error.what();
    }
  }

private:
  void report(const Finding &finding) {
    const SourceLocation where = buffer_->locationOf(finding.where);
    diag(where, "%0", levelOf(finding)) << finding.message;
    for (const Remark &note : finding.notes)
      if (const SourceLocation place = buffer_->locationOf(note.where); place.isValid())
        diag(place, "%0", DiagnosticIDs::Note) << note.text;
      else
        diag(where, "%0:%1: %2", DiagnosticIDs::Note)
            << fileName(note.where.file) << note.where.line << note.text;
    if (!finding.fix || !isUtf8(finding.fix->edits))
      return;
    // A note's text becomes the title of the quick-fix.
    const DiagnosticBuilder fix = diag(where, "%0: %1", DiagnosticIDs::Note);
    fix << finding.fix->rewrite << finding.fix->summary;
    for (const TextEdit &edit : finding.fix->edits)
      fix << hintOf(edit, buffer_->start());
  }

  tidy::ClangTidyContext &context_;
  std::shared_ptr<Buffer> buffer_;
};

} // namespace

/// clangd runs only the checks on its own list of fast ones.
using IsFastCheck = std::optional<bool>(StringRef);
IsFastCheck realIsFastCheck asm("__real_" IS_FAST_CHECK);
IsFastCheck isFastCheck asm("__wrap_" IS_FAST_CHECK);
std::optional<bool> isFastCheck(StringRef name) {
  return Registered<Check>::find(name) ? true : realIsFastCheck(name);
}

using ParseConfig = llvm::ErrorOr<tidy::ClangTidyOptions>(llvm::MemoryBufferRef,
                                                          tidy::DiagCallback);
ParseConfig realParseConfig asm("__real_" PARSE_CONFIG);
ParseConfig parseConfig asm("__wrap_" PARSE_CONFIG);
llvm::ErrorOr<tidy::ClangTidyOptions> parseConfig(llvm::MemoryBufferRef file,
                                                  tidy::DiagCallback onError) {
  std::string text;
  if (isTidy())
    return realParseConfig(file, onError);
  try {
    std::vector<Remark> ignored;
    text = usableTidyText(file.getBuffer(), file.getBufferIdentifier().str(), ignored);
  } catch (const std::exception &) {
    text = file.getBuffer();
  }
  return realParseConfig({text, file.getBufferIdentifier()}, onError);
}

using TidyProvider = llvm::function_ref<void(tidy::ClangTidyOptions &, StringRef)>;
using TidyOptionsFor = tidy::ClangTidyOptions(TidyProvider, StringRef);
TidyOptionsFor realTidyOptionsFor asm("__real_" TIDY_OPTIONS_FOR);
TidyOptionsFor tidyOptionsFor asm("__wrap_" TIDY_OPTIONS_FOR);
tidy::ClangTidyOptions tidyOptionsFor(TidyProvider provider, StringRef file) {
  tidy::ClangTidyOptions options = realTidyOptionsFor(provider, file);
  // With --clang-tidy=false there is no provider.
  if (provider)
    enableByDefault(options);
  return options;
}

int clangdMain(int argc, char **argv) {
  static const TidyRegistration<BufferCheck> registration;
  for (int index = 1; index < argc; ++index) {
    const auto [name, value] = StringRef(argv[index]).ltrim('-').split('=');
    if (name == "compile-commands-dir" && (!value.empty() || index + 1 < argc))
      setDatabaseFolder(value.empty() ? argv[index + 1] : value.str());
    if (name == "version")
      llvm::outs() << "cuda-clangd " CUPERF_VERSION "\n";
  }
  return clangd::clangdMain(argc, argv);
}

} // namespace cuperf
