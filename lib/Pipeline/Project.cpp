#include "Pipeline/Project.h"

#include "Core/Error.h"
#include "Core/Parallel.h"
#include "Frontend/CompileDatabase.h"
#include "Pipeline/DatabaseSearch.h"
#include "Pipeline/KernelStrings.h"
#include "Pipeline/Torch.h"
#include "Pipeline/UnitRun.h"

#include <filesystem>

namespace cuperf {
namespace {

bool searchesForDatabase(const Request &request) {
  return request.database == "auto" && !isDirectory(request.database);
}

std::string findDatabase(const Request &request) {
  if (searchesForDatabase(request)) {
    const std::string start = canonicalPath(request.files.empty() ? "." : request.files[0]);
    std::string found = searchForDatabase(isDirectory(start) ? start : parentPath(start));
    if (found.empty() && request.files.empty())
      throw UserError("nothing to analyse: no compile_commands.json was found, and no file named; "
                      "`cuda-rewrite learn -- YOUR BUILD` writes one");
    return found;
  }
  if (!request.database.empty() || !request.files.empty())
    return request.database;
  for (const char *folder : {".", "build"})
    if (isFile(concat(folder, "/compile_commands.json")))
      return folder;
  throw UserError("nothing to analyse: name some .cu files, or a build folder with -p");
}

/// The named files, with each folder replaced by the .cu files below it.
Strings expandFolders(const Strings &paths) {
  namespace fs = std::filesystem;
  Strings files;
  for (const std::string &path : paths) {
    if (!isDirectory(path)) {
      files.push_back(path);
      continue;
    }
    std::set<std::string> found;
    for (fs::recursive_directory_iterator
             entry(path, fs::directory_options::skip_permission_denied),
         end;
         entry != end; ++entry) {
      const std::string name = entry->path().filename();
      if (name.starts_with('.') || name == "CMakeFiles")
        entry.disable_recursion_pending();
      else if (name.ends_with(".cu") && isFile(entry->path()))
        found.insert(entry->path());
    }
    if (found.empty())
      throw UserError("there is no .cu file in ", path);
    files.insert(files.end(), found.begin(), found.end());
  }
  return files;
}

void adjust(CompileUnit &unit, const Request &request) {
  // Paths among the extra flags are relative to where the user is, not to the unit's folder.
  CompileUnit extra = looseUnit(unit.file);
  applyCompilerArguments(request.extraFlags, extra);
  for (size_t i = 0; i < extra.parserFlags.size(); ++i) {
    const bool isPath =
        i > 0 && isOneOf(extra.parserFlags[i - 1], {"-I", "-isystem", "-iquote", "-include"});
    const std::string absolute = absolutePath(extra.parserFlags[i]);
    unit.parserFlags.push_back(isPath && std::filesystem::exists(absolute) ? absolute
                                                                           : extra.parserFlags[i]);
  }
  unit.codegenFlags.insert(unit.codegenFlags.end(), extra.codegenFlags.begin(),
                           extra.codegenFlags.end());
  unit.restrictsArguments |= extra.restrictsArguments;
  if (request.arch || !extra.architectures.empty()) {
    unit.architectures = request.arch ? std::vector{*request.arch} : extra.architectures;
    unit.assembledFor = request.arch ? std::map<Arch, Arch>() : extra.assembledFor;
  }
}

size_t sharedPrefix(const std::string &a, const std::string &b) {
  return std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin();
}

/// An editor cannot wait for every includer of a header, so it gets the likeliest alone.
std::vector<std::set<std::string>>
findOneIncluder(const Project &project, const std::string &header, const Request &request) {
  constexpr size_t kMaxTries = 8;
  std::set<std::tuple<bool, size_t, size_t>, std::greater<>> candidates;
  for (size_t index = 0; index < project.members.size(); ++index)
    if (const std::string &file = project.members[index].unit.file;
        !project.members[index].isHostCode() && isFile(file))
      candidates.emplace(readFile(file).find(fileName(header)) != std::string::npos,
                         sharedPrefix(header, file), index);
  std::vector<std::set<std::string>> included(project.members.size());
  for (size_t tries = 0; tries < kMaxTries && !candidates.empty(); ++tries) {
    const size_t index = std::get<2>(candidates.extract(candidates.begin()).value());
    if (filesIncludedBy(project.members[index].unit, request).contains(header)) {
      included[index] = {header};
      break;
    }
  }
  return included;
}

/// A file that no unit compiles or includes takes the flags of the unit nearest to it.
CompileUnit borrowFlags(const std::string &file, const Project &project, size_t databaseSize,
                        const Request &request) {
  CompileUnit unit = looseUnit(file);
  const CompileUnit *nearest = nullptr;
  for (size_t index = 0; index < databaseSize; ++index)
    if (const CompileUnit &other = project.members[index].unit;
        other.error.empty() && !project.members[index].isHostCode() &&
        (!nearest || sharedPrefix(unit.file, other.file) > sharedPrefix(unit.file, nearest->file)))
      nearest = &other;
  if (!nearest) {
    adjust(unit, request);
    for (const std::string &flag :
         searchesForDatabase(request) ? guessIncludeFlags(unit.file) : Strings())
      unit.parserFlags.push_back(flag);
    addTorchFlags(unit);
    return unit;
  }
  CompileUnit borrowed = *nearest;
  borrowed.file = unit.file;
  borrowed.spelledFile = unit.spelledFile;
  return borrowed;
}

Strings withoutHostCode(Strings files, const Project &project) {
  std::erase_if(files, [&](const std::string &file) {
    return !isOneOf(extensionOf(file), {".cu", ".cuh"}) &&
           std::ranges::none_of(project.members, [path = canonicalPath(file)](const auto &member) {
             return member.unit.file == path && !member.isHostCode();
           });
  });
  return files;
}

void select(Project &project, const Strings &files, const Request &request) {
  const size_t databaseSize = project.members.size();
  std::map<std::string, std::string> unmatched;
  for (const std::string &file : files)
    unmatched.emplace(canonicalPath(file), file);
  std::set<std::string> matched;
  for (Project::Member &member : project.members) {
    member.isSelected = unmatched.contains(member.unit.file);
    if (member.isSelected)
      matched.insert(member.unit.file);
  }

  std::set<std::string> headers;
  for (const auto &[canonical, spelled] : unmatched)
    if (!matched.contains(canonical) && isFile(canonical))
      headers.insert(canonical);
  const auto includers = headers.size() == 1 && !request.unsaved.empty()
                             ? findOneIncluder(project, *headers.begin(), request)
                             : findIncluders(project, headers, request);
  for (size_t index = 0; index < databaseSize; ++index) {
    project.members[index].headers = includers[index];
    matched.insert(includers[index].begin(), includers[index].end());
  }
  for (const std::string &file : files)
    if (matched.insert(canonicalPath(file)).second)
      project.members.push_back({borrowFlags(file, project, databaseSize, request), true});
}

} // namespace

std::vector<std::set<std::string>>
findIncluders(const Project &project, const std::set<std::string> &files, const Request &request) {
  std::vector<std::set<std::string>> included(project.members.size());
  parallelFor(files.empty() ? 0 : included.size(), request.jobs, [&](size_t index) {
    if (project.members[index].isHostCode())
      return;
    for (const std::string &file : filesIncludedBy(project.members[index].unit, request))
      if (files.contains(file))
        included[index].insert(file);
  });
  return included;
}

Project loadProject(const Request &request) {
  std::ignore = findToolkit(request.cudaPath);
  Project project;
  const std::string database = request.units ? "" : findDatabase(request);
  project.hasDatabase = !database.empty() || request.unitsCoverBuild;
  for (CompileUnit unit : request.units      ? *request.units
                          : database.empty() ? std::vector<CompileUnit>()
                                             : readCompileDatabase(database)) {
    const bool isCuda = unit.dialect != CompileUnit::Dialect::HostOnly;
    if (!isCuda && !isOneOf(extensionOf(unit.file), {".c", ".cc", ".cpp", ".cxx", ".C", ".cu"}))
      continue;
    adjust(unit, request);
    if (!project.hasDatabase && isCuda)
      addTorchFlags(unit);
    project.members.push_back({std::move(unit), isCuda});
  }
  if (!request.files.empty())
    select(project,
           request.skipsHostCode ? withoutHostCode(expandFolders(request.files), project)
                                 : expandFolders(request.files),
           request);
  for (Project::Member &member : project.members)
    member.reportsOnIncludes = request.unsaved.empty();
  if (std::none_of(project.members.begin(), project.members.end(),
                   std::mem_fn(&Project::Member::isWanted)) &&
      !request.skipsHostCode) {
    std::string skipped;
    for (const Project::Member &member : project.members)
      if (const std::string &file = member.unit.file; isFile(file))
        for (const Remark &kernel : kernelsInStrings(file, readFile(file)))
          skipped += concat("\n", displayPath(file), ":", kernel.where.line, ": ", kernel.text);
    throw UserError("the compilation database in ", database, " has no CUDA file", skipped);
  }
  return project;
}

} // namespace cuperf
