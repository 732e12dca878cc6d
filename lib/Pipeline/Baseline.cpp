#include "Pipeline/Baseline.h"

#include "Core/Error.h"
#include "Core/Json.h"
#include "Report/SourceLines.h"

#include <filesystem>
#include <numeric>

namespace cuperf {
namespace {

constexpr int kVersion = 1;

} // namespace

Baseline::Known Baseline::identify(const Finding &finding, SourceLines &sources) {
  std::string code(sources.lineAt(finding.where));
  code.erase(std::min(code.find("//"), code.size()));
  std::erase_if(code, [](char c) { return c == ' ' || c == '\t'; });
  return {finding.kernel, finding.check, printable(code)};
}

std::string Baseline::nameOf(const std::string &file) const {
  return printable(std::filesystem::path(file).lexically_relative(folder_).native());
}

Baseline Baseline::read(const std::string &path) {
  Baseline baseline(path);
  try {
    const Json json = Json::parse(readFile(path));
    if (const int version = json.at("baseline"); version != kVersion)
      throw UserError(path, " is a baseline of version ", version, "; this program reads version ",
                      kVersion);
    for (const auto &[name, entry] : json.at("files").items()) {
      File &file = baseline.files_[name];
      file.kernels = entry.at("kernels").get<std::set<std::string>>();
      for (const Json &known : entry.at("findings"))
        file.findings.insert({known.at("kernel"), known.at("check"), known.at("code")});
    }
  } catch (const Json::exception &) {
    throw UserError(path, " is not a baseline; `cuda-rewrite analyze --write-baseline` makes one");
  }
  return baseline;
}

void Baseline::write(const std::string &path, const Analysis &analysis) {
  Baseline baseline = isFile(path) && !readFile(path).empty() ? read(path) : Baseline(path);
  std::erase_if(baseline.files_, [&](const auto &file) {
    return !isFile(absolutePath(file.first, baseline.folder_));
  });
  std::map<std::string, File> fresh;
  for (const UnitReport &unit : analysis.units)
    if (unit.status == UnitStatus::Ok)
      baseline.files_.erase(baseline.nameOf(unit.file));
  for (const KernelReport &kernel : analysis.kernels)
    fresh[baseline.nameOf(kernel.model.where.file)].kernels.insert(kernel.model.name);
  SourceLines sources;
  // A minor finding is not new on the day that it passes the threshold.
  for (const std::vector<Finding> *findings : {&analysis.findings, &analysis.minor})
    for (const Finding &finding : *findings)
      fresh[baseline.nameOf(finding.where.file)].findings.insert(identify(finding, sources));
  fresh.merge(baseline.files_);

  Json files = Json::object();
  for (const auto &[name, file] : fresh) {
    Json findings = Json::array();
    for (const Known &known : file.findings)
      findings.push_back({{"kernel", known.kernel}, {"check", known.check}, {"code", known.code}});
    files[name] = {{"kernels", file.kernels}, {"findings", findings}};
  }
  writeFilesAtomically({{path, toText({{"baseline", kVersion}, {"files", files}})}});
}

std::vector<bool> Baseline::match(const std::vector<Finding> &findings) const {
  // Of several equal lines, the later ones are the new ones.
  std::vector<size_t> order(findings.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](size_t a, size_t b) { return findings[a].where < findings[b].where; });
  std::map<std::string, File> unmatched = files_;
  std::vector<bool> isKnown(findings.size());
  SourceLines sources;
  for (const size_t index : order) {
    std::multiset<Known> &known = unmatched[nameOf(findings[index].where.file)].findings;
    isKnown[index] = !known.extract(identify(findings[index], sources)).empty();
  }
  return isKnown;
}

bool Baseline::hasKernel(const std::string &file, const std::string &name) const {
  const auto found = files_.find(nameOf(file));
  return found != files_.end() && found->second.kernels.contains(name);
}

} // namespace cuperf
