#include "Pipeline/ProgramViews.h"

#include <algorithm>

namespace cuperf {
namespace {

std::string bareNameOf(const KernelModel &kernel) {
  return kernel.name.substr(kernel.name.rfind(':') + 1);
}

} // namespace

std::set<size_t> ProgramViews::otherUnitsLaunching(const KernelModel &kernel, size_t self) {
  const std::string name = bareNameOf(kernel);
  const auto &members = survey_.project.members;
  std::set<size_t> launching;
  for (size_t index = 0; index < members.size(); ++index)
    if (const Survey::Unit &other = survey_.units[index];
        other.undefinedNames.contains(name) && other.run.report.status == UnitStatus::Ok &&
        !other.run.differsFromText)
      launching.insert(index);
  // They may be linked with another definition too, which would lack the second kernel.
  for (size_t index = 0; index < members.size() && !launching.empty(); ++index) {
    const Survey::Unit &other = survey_.units[index];
    const std::string &file = members[index].unit.file;
    const bool isKnown = other.wasRun && other.run.report.status == UnitStatus::Ok;
    if (file != members[self].unit.file &&
        (isKnown ? other.definedNames.contains(name)
                 : findWord(textOf(file), name) != std::string::npos))
      return {};
  }
  return launching;
}

ProgramView ProgramViews::from(size_t self) {
  const CompileUnit &own = survey_.project.members[self].unit;
  ProgramView view{survey_.project.hasDatabase, {}, {}, false, own.restrictsArguments};
  Strings unparsed;
  for (size_t index = 0; index < survey_.units.size(); ++index) {
    const Survey::Unit &other = survey_.units[index];
    const std::string &file = survey_.project.members[index].unit.file;
    if (file == own.file)
      continue;
    if (const Project::Member &member = survey_.project.members[index];
        member.isHostCode() && !member.isSelected) {
      unparsed.push_back(file);
      continue;
    }
    view.calledElsewhere.insert(other.undefinedNames.begin(), other.undefinedNames.end());
    view.includedElsewhere |= other.run.userFiles.contains(own.file);
    if (!other.wasRun || other.run.report.status != UnitStatus::Ok) {
      view.coversBuild = false;
      view.includedElsewhere |= textOf(file).find(fileName(own.file) + '"') != std::string::npos;
    }
  }
  for (const std::string &name : survey_.units[self].definedNames)
    if (std::any_of(unparsed.begin(), unparsed.end(), [&](const std::string &file) {
          return findWord(textOf(file), name) != std::string::npos;
        }))
      view.mentionedElsewhere.insert(name);
  for (const KernelModel &model : survey_.units[self].models)
    if (!otherUnitsLaunching(model, self).empty())
      view.launchedElsewhere.insert(bareNameOf(model));
  for (const Survey::Unit &other : survey_.units)
    if (!view.launchedElsewhere.empty() && &other != &survey_.units[self])
      view.definedElsewhere.insert(other.definedNames.begin(), other.definedNames.end());
  return view;
}

const std::string &ProgramViews::textOf(const std::string &unparsedFile) {
  const auto [entry, isNew] = unparsedText_.try_emplace(unparsedFile);
  if (isNew && isFile(unparsedFile))
    entry->second = readFile(unparsedFile);
  return entry->second;
}

} // namespace cuperf
