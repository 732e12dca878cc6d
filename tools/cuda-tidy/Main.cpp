#include "Core/Cache.h"
#include "Frontend/CompileDatabase.h"
#include "tools/common/TidyCheck.h"
#include "tools/cuda-tidy/CudaPass.h"
#include "tools/programs/Programs.h"
#include "tools/relinked/Relinked.h"

#include <clang-tidy/ClangTidy.h>
#include <clang-tidy/tool/ClangTidyMain.h>
#include <clang/Tooling/Tooling.h>
#include <llvm/Support/CommandLine.h>

using namespace clang;
using tidy::ClangTidyOptions;
using Errors = std::vector<tidy::ClangTidyError>;

namespace cuperf {
namespace {

constexpr const char *kHelp = R"(
cuda-tidy is clang-tidy with the cuda-* checks, which are on by default. It reads nvcc's commands:

  cuda-tidy -p build kernel.cu
  cuda-tidy --fix kernel.cu -- -arch=sm_90 -Iinclude
  run-clang-tidy -clang-tidy-binary cuda-tidy -p build
)";

/// What followed `--`, where clang-tidy would have taken nvcc's flags for Clang's.
Strings fixedFlags;
tidy::ClangTidyOptionsProvider *optionsProvider = nullptr;

/// What was wrong with the .clang-tidy files that have been read.
std::vector<Remark> configProblems;
std::set<std::string> configErrors;

/// In place of clang-tidy's own reader, which passes over a whole file for any flaw in it.
llvm::ErrorOr<ClangTidyOptions> readConfigFile(llvm::MemoryBufferRef file) {
  try {
    return parseTidyFile(file.getBuffer(), file.getBufferIdentifier().str(), configProblems);
  } catch (const std::exception &error) {
    configErrors.insert(error.what());
    return ClangTidyOptions();
  }
}

struct ConfigReaders : tidy::FileOptionsBaseProvider {
  /// clang-tidy's main function makes only providers of this kind.
  static void replaceIn(tidy::ClangTidyOptionsProvider &provider) {
    static_cast<FileOptionsBaseProvider &>(provider).*&ConfigReaders::ConfigHandlers = {
        {".clang-tidy", readConfigFile}};
  }
};

/// The defaults, the .clang-tidy files and the command line, which has the last word.
ClangTidyOptions mergedOptions(StringRef file, bool forCudaChecks) {
  ClangTidyOptions defaults, fromFiles, fromCommandLine;
  unsigned priority = 0;
  for (const auto &[options, source] : optionsProvider->getRawOptions(file))
    (source == tidy::ClangTidyOptionsProvider::OptionsSourceTypeDefaultBinary ? defaults
     : source.starts_with("command-line option")                              ? fromCommandLine
                                                                              : fromFiles)
        .mergeWith(options, ++priority);
  if (forCudaChecks && isForOtherChecks(fromFiles))
    fromFiles.HeaderFilterRegex = fromFiles.ExcludeHeaderFilterRegex = std::nullopt;
  enableByDefault(fromFiles);
  return defaults.merge(fromFiles, 0).merge(fromCommandLine, 0);
}

CompileUnit unitWithFixedFlags(tooling::CompileCommand command) {
  if (!command.CommandLine.empty())
    command.CommandLine.insert(command.CommandLine.begin() + 1, fixedFlags.begin(),
                               fixedFlags.end());
  return unitOf(command);
}

/// The build's commands, as Clang understands them.
class TranslatedDatabase : public tooling::CompilationDatabase {
public:
  TranslatedDatabase(const tooling::CompilationDatabase &database, const Request &request)
      : database_(database), request_(request) {}

  std::vector<tooling::CompileCommand> getCompileCommands(StringRef file) const override {
    std::vector<tooling::CompileCommand> commands = database_.getCompileCommands(file);
    for (tooling::CompileCommand &command : commands)
      try {
        const bool borrows = !command.Heuristic.empty() && llvm::is_contained(request_.files, file);
        translate(command, borrows ? unitFor(file.str(), request_) : unitWithFixedFlags(command));
      } catch (const std::exception &error) {
        llvm::errs() << "cuda-tidy: " << printable(error.what()) << "\n";
      }
    return commands;
  }

private:
  const tooling::CompilationDatabase &database_;
  const Request &request_;
};

/// Its files are those of `inputs` that are CUDA.
Request requestFor(const tooling::CompilationDatabase &database, ArrayRef<std::string> inputs) {
  Request request;
  std::vector<CompileUnit> units;
  for (const tooling::CompileCommand &command : database.getAllCompileCommands())
    units.push_back(unitOf(command));
  request.unitsCoverBuild = !units.empty();
  for (const std::string &input : inputs) {
    const std::string file = tooling::getAbsolutePath(input);
    const auto commands = database.getCompileCommands(file);
    if (commands.empty())
      continue;
    const CompileUnit unit = unitWithFixedFlags(commands.front());
    if (!hasCudaExtension(file) &&
        (commands[0].Heuristic.empty() ? unit.dialect == CompileUnit::Dialect::HostOnly
                                       : !hasCudaExtension(commands[0].Heuristic)))
      continue;
    request.files.push_back(file);
    if (!request.unitsCoverBuild)
      units.push_back(unit);
  }
  request.units = std::make_shared<std::vector<CompileUnit>>(withoutRepeats(std::move(units)));
  request.cache = Cache::ofUser();
  request.tidyConfig = [](const std::string &file) {
    TidyConfig config = configOf(mergedOptions(file, true));
    config.problems = configProblems;
    return config;
  };
  return request;
}

/// IDEs hand over unsaved text through --vfsoverlay.
void readOverlay(llvm::vfs::OverlayFileSystem &files, Request &request) {
  if (std::next(files.overlays_begin()) == files.overlays_end())
    return;
  for (const std::string &file : request.files)
    if (const auto text = files.getBufferForFile(file))
      request.unsaved[canonicalPath(file)] = (*text)->getBuffer();
}

Errors checkCudaFiles(Request request, const tidy::ClangTidyContext &context, bool withErrors) {
  // Files with the same ExtraArgs go together, so that a header that they share is reported once.
  std::map<Strings, Strings> filesByFlags;
  for (const std::string &file : request.files) {
    const ClangTidyOptions options = mergedOptions(file, true);
    Strings flags = options.ExtraArgsBefore.value_or(Strings());
    llvm::append_range(flags, options.ExtraArgs.value_or(Strings()));
    filesByFlags[flags].push_back(file);
  }
  Errors errors;
  for (const auto &[flags, files] : filesByFlags) {
    request.extraFlags = flags;
    request.files = files;
    llvm::append_range(errors,
                       runCudaChecks(request, context.getGlobalOptions().LineFilter, withErrors));
  }
  return errors;
}

bool enablesOtherChecks(const std::string &file) {
  return llvm::any_of(tidy::getCheckNames(mergedOptions(file, false), false, false),
                      [](const std::string &name) { return !Registered<Check>::find(name); });
}

} // namespace

using GetOptions = ClangTidyOptions(tidy::ClangTidyOptionsProvider *, StringRef);
GetOptions realGetOptions asm("__real_" GET_OPTIONS);
GetOptions getOptions asm("__wrap_" GET_OPTIONS);
ClangTidyOptions getOptions(tidy::ClangTidyOptionsProvider *provider, StringRef file) {
  if (!isTidy())
    return realGetOptions(provider, file);
  if (!optionsProvider) {
    optionsProvider = provider;
    ConfigReaders::replaceIn(*provider);
  }
  // Others hold options that have been through here already.
  return provider == optionsProvider ? mergedOptions(file, false)
                                     : provider->getRawOptions(file).front().first;
}

using RunClangTidy = Errors(tidy::ClangTidyContext &, const tooling::CompilationDatabase &,
                            ArrayRef<std::string>, IntrusiveRefCntPtr<llvm::vfs::OverlayFileSystem>,
                            bool, bool, StringRef, bool);
RunClangTidy realRunClangTidy asm("__real_" RUN_CLANG_TIDY);
RunClangTidy runClangTidy asm("__wrap_" RUN_CLANG_TIDY);

Errors runClangTidy(tidy::ClangTidyContext &context, const tooling::CompilationDatabase &database,
                    ArrayRef<std::string> inputs,
                    IntrusiveRefCntPtr<llvm::vfs::OverlayFileSystem> files, bool applyAnyFix,
                    bool profile, StringRef profileFolder, bool quiet) {
  // No exception may pass into clang-tidy, which is built without them.
  try {
    Request request = requestFor(database, inputs);
    readOverlay(*files, request);
    // A CUDA file is parsed a second time only for checks that need it.
    const bool parsesAll = llvm::any_of(request.files, enablesOtherChecks);
    Strings parsed = inputs;
    std::erase_if(parsed, [&](const std::string &input) {
      return !parsesAll && llvm::is_contained(request.files, tooling::getAbsolutePath(input));
    });
    const Errors own = checkCudaFiles(request, context, !parsesAll);
    Errors errors = own;
    if (!parsed.empty())
      for (tidy::ClangTidyError &error :
           realRunClangTidy(context, TranslatedDatabase(database, request), parsed,
                            std::move(files), applyAnyFix, profile, profileFolder, quiet)) {
        dropFixesThatOverlap(error, own);
        errors.push_back(std::move(error));
      }
    for (const std::string &error : configErrors)
      errors.push_back(errorAbout({{}, error}));
    llvm::stable_sort(errors, [](const auto &a, const auto &b) {
      return std::tie(a.Message.FilePath, a.Message.FileOffset) <
             std::tie(b.Message.FilePath, b.Message.FileOffset);
    });
    return errors;
  } catch (const std::exception &error) {
    return {errorAbout({{}, error.what()})};
  }
}

int tidyMain(int argc, char **words) {
  static const TidyRegistration<TidyCheck> registration;
  static const llvm::cl::extrahelp help(kHelp);
  const char **argv = const_cast<const char **>(words);
  const char **dashes = std::find(argv + 1, argv + argc, std::string_view("--"));
  if (dashes != argv + argc && std::any_of(argv + 1, dashes, hasCudaExtension)) {
    fixedFlags.assign(dashes + 1, argv + argc);
    argc = static_cast<int>(dashes + 1 - argv);
  }
  llvm::cl::AddExtraVersionPrinter(
      [](llvm::raw_ostream &out) { out << "cuda-tidy " CUPERF_VERSION "\n"; });
  return tidy::clangTidyMain(argc, argv);
}

} // namespace cuperf
