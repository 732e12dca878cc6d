#include "Frontend/TidyConfig.h"

#include "Core/Error.h"
#include "Core/Files.h"
#include "Frontend/TidyFile.h"

#include <clang-tidy/ClangTidyOptions.h>
#include <clang-tidy/GlobList.h>
#include <filesystem>
#include <llvm/Support/SourceMgr.h>

using clang::tidy::ClangTidyOptions;
using clang::tidy::GlobList;

namespace cuperf {
namespace {

std::optional<ClangTidyOptions> parseFile(const std::string &path, std::vector<Remark> &problems) {
  const std::string text = isFile(path) ? readFile(path) : "";
  return text.empty() ? std::nullopt : std::optional(parseTidyFile(text, path, problems));
}

/// The nearest file, on top of those that it inherits.
ClangTidyOptions optionsIn(const std::string &folder, std::vector<Remark> &problems) {
  const auto own = parseFile(absolutePath(".clang-tidy", folder), problems);
  const bool inherits = !own || own->InheritParentConfig.value_or(false);
  ClangTidyOptions options = inherits && parentPath(folder) != folder
                                 ? optionsIn(parentPath(folder), problems)
                                 : ClangTidyOptions();
  return own ? options.merge(*own, 0) : options;
}

bool mentionsCuda(const std::optional<std::string> &globs) {
  return globs && globs->find("cuda") != std::string::npos;
}

} // namespace

ClangTidyOptions parseTidyFile(std::string_view text, const std::string &path,
                               std::vector<Remark> &problems) {
  const std::string name = displayPath(canonicalPath(path));
  std::string error;
  const auto options = clang::tidy::parseConfigurationWithDiags(
      {usableTidyText(text, path, problems), path}, [&](const llvm::SMDiagnostic &diagnostic) {
        if (error.empty() && diagnostic.getKind() == llvm::SourceMgr::DK_Error)
          error = concat(":", diagnostic.getLineNo(), ": ", diagnostic.getMessage());
      });
  if (!options)
    throw UserError(name, error.empty() ? ": " + options.getError().message() : error);
  // A pattern that is not valid matches nothing, which would hide the findings in all headers.
  for (const auto &pattern : {options->HeaderFilterRegex, options->ExcludeHeaderFilterRegex})
    if (!pattern.value_or("").empty() && !llvm::Regex(*pattern).isValid(error))
      throw UserError(name, ": '", *pattern, "' is no regular expression: ", error);
  return *options;
}

bool TidyConfig::enables(std::string_view check) const { return GlobList(checks).contains(check); }

bool TidyConfig::treatsAsError(std::string_view check) const {
  return !warningsAsErrors.empty() && GlobList(warningsAsErrors).contains(check);
}

bool TidyConfig::showsHeader(const std::string &path) const {
  const auto matches = [&](const std::string &pattern) {
    return !pattern.empty() && llvm::Regex(pattern).match(path);
  };
  return matches(headerFilter) && !matches(excludeHeaderFilter);
}

bool isForOtherChecks(const ClangTidyOptions &options) {
  if (!options.Checks || mentionsCuda(options.Checks) || mentionsCuda(options.WarningsAsErrors))
    return false;
  bool enablesOthers = false;
  const GlobList globs(*options.Checks);
  for (const auto &glob : globs.getItems())
    if (glob.Text == "*")
      enablesOthers = false;
    else if (!glob.Text.empty())
      enablesOthers |= glob.IsPositive;
  return enablesOthers && !globs.contains("cuda-");
}

void enableByDefault(ClangTidyOptions &options) {
  if (!isForOtherChecks(options)) {
    options.Checks = options.Checks.value_or("").empty() ? "cuda-*" : "cuda-*," + *options.Checks;
    return;
  }
  options.Checks = *options.Checks + ",cuda-*";
  if (!options.WarningsAsErrors.value_or("").empty())
    *options.WarningsAsErrors += ",-cuda-*";
}

TidyConfig configOf(const ClangTidyOptions &options) {
  TidyConfig config{options.Checks.value_or(""), options.WarningsAsErrors.value_or(""),
                    options.HeaderFilterRegex.value_or(".*"),
                    options.ExcludeHeaderFilterRegex.value_or("")};
  for (const auto &[name, value] : options.CheckOptions)
    if (name.starts_with("cuda-"))
      config.options[name.str()] = value.Value;
  return config;
}

TidyConfig readTidyConfig(const std::string &file, const std::string &moreChecks) {
  std::vector<Remark> problems;
  ClangTidyOptions options =
      optionsIn(std::filesystem::path(file).lexically_normal().parent_path(), problems);
  if (isForOtherChecks(options))
    options.HeaderFilterRegex = options.ExcludeHeaderFilterRegex = std::nullopt;
  enableByDefault(options);
  if (!moreChecks.empty())
    *options.Checks += "," + moreChecks;
  TidyConfig config = configOf(options);
  config.problems = std::move(problems);
  return config;
}

} // namespace cuperf
