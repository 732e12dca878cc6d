#include "Core/GitChanges.h"

#include "Core/Error.h"
#include "Core/Files.h"
#include "Core/LineEnds.h"
#include "Core/Process.h"

#include <filesystem>
#include <utility>

namespace cuperf {
namespace {

ProcessResult git(Strings arguments, const std::string &root) {
  arguments.insert(arguments.begin(), "git");
  return runProcess({std::move(arguments), root});
}

/// A name as git writes it: in C's quotes if it has odd bytes, and with a tab after any space.
std::string unquoted(std::string_view name) {
  name = name.substr(0, name.find_first_of("\t\n"));
  if (!name.starts_with('"'))
    return std::string(name);
  constexpr std::string_view kLetters = "abtnvfr";
  std::string plain;
  for (size_t at = 1; at + 1 < name.size(); ++at) {
    if (name[at] != '\\') {
      plain += name[at];
    } else if (const char next = name[++at]; next >= '0' && next <= '3') {
      plain += static_cast<char>(std::stoi(std::string(name.substr(at, 3)), nullptr, 8));
      at += 2;
    } else {
      const size_t letter = kLetters.find(next);
      plain += letter == std::string_view::npos ? next : static_cast<char>('\a' + letter);
    }
  }
  return plain;
}

} // namespace

std::string workTreeOf(const std::string &folder) {
  std::error_code ignored;
  if (std::filesystem::exists(absolutePath(".git", folder), ignored))
    return folder;
  return parentPath(folder) == folder ? "" : workTreeOf(parentPath(folder));
}

GitChanges::GitChanges(const std::string &revision) {
  const std::string root = workTreeOf(canonicalPath("."));
  if (root.empty())
    throw UserError("--diff-base ", revision, ": the working directory is in no git repository");
  const auto require = [&](const ProcessResult &result) {
    if (!result.succeeded())
      throw UserError("--diff-base ", revision, ": git ", result.describeEnd(), "\n",
                      trim(result.output));
    return result.output;
  };
  const auto lastLine = [](const std::string &output) {
    return std::string(trim(splitLines(output).back()));
  };
  const ProcessResult commit =
      git({"rev-parse", "--quiet", "--verify", "--end-of-options", revision + "^{commit}"}, root);
  if (commit.end == ProcessResult::End::Exited && commit.code == 1)
    throw UserError("--diff-base ", revision,
                    ": git knows no such commit; a shallow clone must fetch it first");
  std::string base = lastLine(require(commit));
  // A shallow clone may not reach the fork.
  if (const ProcessResult fork = git({"merge-base", base, "HEAD"}, root); fork.succeeded())
    base = lastLine(fork.output);

  const ScratchDirectory scratch;
  const std::string diff = scratch.path() + "/diff";
  require(git({"diff", "--unified=0", "--inter-hunk-context=0", "--find-renames", "--no-color",
               "--no-ext-diff", "--no-textconv", "--no-prefix", "--submodule=diff",
               "--output-indicator-new=>", "--output=" + diff, base, "--"},
              root));
  readDiff(readFile(diff), root);
  countLinesAsCompiler();
  for (const std::string &name :
       split(require(git({"ls-files", "-z", "--others", "--exclude-standard"}, root)), '\0'))
    untracked_.insert(absolutePath(name, root));
}

void GitChanges::readDiff(std::string_view diff, const std::string &root) {
  std::string file;
  for (const std::string_view line : splitLines(diff)) {
    if (line.starts_with("+++ "))
      file = absolutePath(unquoted(line.substr(4)), root);
    if (!line.starts_with("@@ "))
      continue;
    const std::string_view added = line.substr(line.find('+') + 1);
    const Strings numbers = split(added.substr(0, added.find(' ')), ',');
    if (const auto count = numbers.size() == 2 ? parseInteger(numbers[1]).value_or(0) : 1)
      ranges_[file][parseInteger(numbers.at(0)).value_or(0)] = count;
  }
}

/// git takes the lines that lone CRs part for one.
void GitChanges::countLinesAsCompiler() {
  for (auto &[file, ranges] : ranges_) {
    const std::string text =
        isFile(file) && std::filesystem::file_size(file) <= kMaxFileBytes ? readFile(file) : "";
    if (!hasLoneCarriageReturn(text))
      continue;
    std::vector<size_t> starts{0, 1};
    for (const std::string_view line : splitLines(text))
      starts.push_back(starts.back() + splitLines(withLineFeeds(line)).size());
    const auto startOf = [&](size_t line) { return starts[std::min(line, starts.size() - 1)]; };
    for (const auto &[first, count] : std::exchange(ranges, {}))
      ranges[startOf(first)] = startOf(first + count) - startOf(first);
  }
}

bool GitChanges::contains(const Location &where) const {
  const auto file = ranges_.find(where.file);
  if (file == ranges_.end())
    return untracked_.contains(where.file);
  const auto after = file->second.upper_bound(where.line);
  return after != file->second.begin() &&
         where.line < std::prev(after)->first + std::prev(after)->second;
}

} // namespace cuperf
