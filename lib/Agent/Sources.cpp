#include "Agent/Sources.h"

#include "Core/Error.h"
#include "Exec/Build/Mirror.h"

#include <algorithm>
#include <filesystem>

namespace cuperf::agent {
namespace {

std::string rootOf(const Project &project) {
  std::string root;
  for (const Project::Member &member : project.members) {
    if (!member.isWanted())
      continue;
    // As spelled, so that a link does not bring in the folder of its target.
    const std::string folder =
        canonicalPath(parentPath(absolutePath(member.unit.spelledFile, member.unit.directory)));
    if (root.empty())
      root = folder;
    while (root != "/" && !isWithin(folder, root))
      root = parentPath(root);
  }
  const std::string here = canonicalPath(".");
  return here != "/" && isWithin(root, here) ? here : root;
}

bool isNamedAsSecret(const std::string &path) {
  constexpr std::string_view kWords[] = {"secret", "credential", "password", "apikey", "api_key"};
  return std::ranges::any_of(kWords, [name = lowerCase(path)](std::string_view word) {
    return name.find(word) != std::string::npos;
  });
}

bool hasSourceExtension(const std::string &file) {
  return isOneOf(lowerCase(extensionOf(file)),
                 {".cu", ".cuh", ".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx", ".inc",
                  ".inl", ".ipp", ".tpp"});
}

} // namespace

Sources::Sources(const Survey &survey, const std::string &root)
    : root_(root.empty() ? rootOf(survey.project) : canonicalPath(root)) {
  if (!isDirectory(root_))
    throw UserError("no such folder: ", displayPath(root_));
  const auto admit = [&](const std::string &file, bool isUnit) {
    if (!isWithin(file, root_) || !hasSourceExtension(file) || !isFile(file))
      return;
    const std::string below = file.substr(root_ == "/" ? 0 : root_.size());
    if (below.find("/.") == std::string::npos && (isUnit || !isNamedAsSecret(below)))
      files_.insert(file);
  };
  for (size_t index = 0; index < survey.units.size(); ++index) {
    const Project::Member &member = survey.project.members[index];
    if (member.isWanted() || survey.units[index].wasRun)
      for (const std::string &file : survey.units[index].run.userFiles)
        admit(file, member.isSelected && file == member.unit.file);
  }
}

std::string Sources::resolve(const std::string &path) const {
  // By name alone: following a link would tell the model something of what lies outside.
  for (const std::string &base : {canonicalPath("."), root_})
    if (std::string file = std::filesystem::path(absolutePath(path, base)).lexically_normal();
        contains(file))
      return file;
  throw UserError("that is not one of the project's sources, which read_source lists");
}

Analysis Sources::confined(Analysis analysis) const {
  const auto isOutside = [&](const auto &item) { return !contains(item.where.file); };
  std::erase_if(analysis.kernels,
                [&](const KernelReport &kernel) { return isOutside(kernel.model); });
  for (KernelReport &kernel : analysis.kernels)
    std::erase_if(kernel.model.accesses, isOutside);
  std::erase_if(analysis.findings, isOutside);
  std::erase_if(analysis.minor, isOutside);
  for (Finding &finding : analysis.findings)
    std::erase_if(finding.notes, isOutside);
  for (UnitReport &unit : analysis.units) {
    std::erase_if(unit.notes, isOutside);
    if (std::erase_if(unit.errors, isOutside) > 0)
      unit.errors.push_back({{unit.file}, "errors outside the project's sources are withheld"});
  }
  std::erase_if(analysis.units, [&](const UnitReport &unit) { return !contains(unit.file); });
  return analysis;
}

} // namespace cuperf::agent
