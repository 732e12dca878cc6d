#include "tools/cuda-clangd/Commands.h"

#include "Core/Cache.h"
#include "Core/FilesRead.h"
#include "Frontend/CompileDatabase.h"
#include "Pipeline/DatabaseSearch.h"
#include "Pipeline/Torch.h"
#include "tools/relinked/Relinked.h"

#include <mutex>

using clang::tooling::CompileCommand;

namespace cuperf {
namespace {

using Units = std::shared_ptr<const std::vector<CompileUnit>>;

std::mutex mutex;
std::string databaseFolder;
std::map<std::string, Request> requests;

/// clangd does not say which database a command came from. Builds keep it above their commands.
std::string findDatabase(const CompileCommand &command, const std::string &file) {
  if (!databaseFolder.empty())
    return databaseFolder;
  if (command.Heuristic != "clangd fallback")
    for (std::string folder = canonicalPath(command.Directory); folder != parentPath(folder);
         folder = parentPath(folder))
      if (isFile(folder + "/compile_commands.json"))
        return folder;
  return searchForDatabase(parentPath(file));
}

/// Null where there is none. It is read again when it changes.
Units unitsOfDatabase(const std::string &folder) {
  static std::map<std::string, std::pair<FilesRead::State, Units>> known;
  const std::string path = folder + "/compile_commands.json";
  if (folder.empty() || !isFile(path))
    return nullptr;
  const std::lock_guard lock(mutex);
  if (const FilesRead::State stamp = stampOf(path); known[path].first != stamp)
    known[path] = {stamp, std::make_shared<std::vector<CompileUnit>>(readCompileDatabase(path))};
  return known[path].second;
}

std::optional<Request> describe(const CompileCommand &command, const std::string &file) {
  CompileUnit own = unitOf(command);
  const bool isListed = command.Heuristic.empty();
  if (!hasCudaExtension(file) && (isListed ? own.dialect == CompileUnit::Dialect::HostOnly
                                           : !hasCudaExtension(command.Heuristic)))
    return std::nullopt;
  Request request{.units = unitsOfDatabase(findDatabase(command, file)),
                  .unitsCoverBuild = true,
                  .files = {file},
                  .jobs = 1,
                  .ptxas = PtxasUse::Never,
                  .cache = Cache::ofUser()};
  if (!request.units || (isListed && llvm::none_of(*request.units, [&](const CompileUnit &unit) {
                           return unit.file == own.file;
                         }))) {
    if (!isListed)
      llvm::append_range(own.parserFlags, guessIncludeFlags(own.file));
    addTorchFlags(own);
    request.units = std::make_shared<std::vector<CompileUnit>>(1, own);
    request.unitsCoverBuild = false;
  }
  return request;
}

/// The words of `after` that `before` lacks.
Strings addedWords(Strings after, const Strings &before) {
  for (const std::string &word : before)
    if (const auto same = llvm::find(after, word); same != after.end())
      after.erase(same);
  return after;
}

} // namespace

void setDatabaseFolder(const std::string &folder) { databaseFolder = absolutePath(folder); }

std::optional<Request> requestFor(const std::string &canonicalFile) {
  const std::lock_guard lock(mutex);
  const auto found = requests.find(canonicalFile);
  return found == requests.end() ? std::nullopt : std::optional(found->second);
}

/// clangd's CommandMangler, which sees every command before Clang does, and applies `.clangd`.
using MangleCommand = void(const void *mangler, CompileCommand &, llvm::StringRef file);
MangleCommand realMangleCommand asm("__real_" MANGLE_COMMAND);
MangleCommand mangleCommand asm("__wrap_" MANGLE_COMMAND);

void mangleCommand(const void *mangler, CompileCommand &command, llvm::StringRef file) {
  std::optional<Request> request;
  // No exception may pass into clangd, which is built without them.
  try {
    request = describe(command, file.str());
    translate(command, request ? unitFor(file.str(), *request) : unitOf(command));
  } catch (const std::exception &error) {
    llvm::errs() << concat("cuda-clangd: ", file, ": ", printable(error.what()), "\n");
  }
  const Strings translated = command.CommandLine;
  realMangleCommand(mangler, command, file);
  const std::lock_guard lock(mutex);
  const std::string canonical = canonicalPath(file.str(), "/");
  requests.erase(canonical);
  if (request) {
    request->extraFlags = addedWords(command.CommandLine, translated);
    requests.emplace(canonical, std::move(*request));
  }
}

} // namespace cuperf
