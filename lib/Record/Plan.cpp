#include "Record/Plan.h"

#include "Core/Text.h"

#include <array>
#include <cstdlib>
#include <sys/stat.h>

namespace cuperf::record {

std::string Plan::toText() const {
  const Choice chosen = choice.value_or(Choice());
  return concat(maxBytes, " ", spareBytes, " ", untilFreed, " ", choice.has_value(), " ",
                chosen.skip, " ", chosen.count, " ", dawdles, " ", withholds, " ", skipsRepeats,
                " ", lastDownload, " ", isDry, " ", keepsOnlyOwnKernels, " ", dirties, " ",
                lastLaunch, " ", chosen.kernel.size(), " ", omitted.size(), " ", chosen.kernel,
                omitted, directory);
}

std::optional<Plan> Plan::fromEnvironment() {
  char *text = std::getenv(kPlanVariable);
  std::array<uint64_t, 16> numbers{};
  for (uint64_t &number : numbers) {
    if (!text)
      return std::nullopt;
    number = std::strtoull(text, &text, 10);
    text = *text == ' ' ? text + 1 : nullptr;
  }
  const auto [maxBytes, spareBytes, untilFreed, chooses, skip, count, dawdles, withholds,
              skipsRepeats, lastDownload, isDry, onlyOwn, dirties, lastLaunch, kernelLength,
              omittedLength] = numbers;
  const std::string rest = text ? text : "";
  if (rest.size() <= kernelLength + omittedLength)
    return std::nullopt;
  Plan plan{rest.substr(kernelLength + omittedLength),
            maxBytes,
            spareBytes,
            std::nullopt,
            untilFreed != 0,
            dawdles != 0,
            withholds != 0,
            rest.substr(kernelLength, omittedLength),
            skipsRepeats != 0,
            lastDownload,
            isDry != 0,
            onlyOwn != 0,
            dirties != 0,
            lastLaunch};
  if (chooses)
    plan.choice = {rest.substr(0, kernelLength), skip, count};
  return plan;
}

std::string processFolder(const std::string &directory, size_t process) {
  return concat(directory, "/process-", process);
}

std::string substituteFile(const std::string &directory, size_t download) {
  return concat(directory, "/download-", download);
}

std::string siteFile(const std::string &directory, const std::string &site) {
  return concat(directory, "/site-", site);
}

std::string describeObject(const std::string &path) {
  struct stat facts{};
  if (::stat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode))
    return {};
  return concat(facts.st_size, " ", facts.st_mtim.tv_sec, ".", facts.st_mtim.tv_nsec, " ", path);
}

} // namespace cuperf::record
