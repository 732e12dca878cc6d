#include "Exec/LibraryWork.h"

#include "Record/Plan.h"

#include <algorithm>

namespace cuperf {
namespace {

Strings linesOf(const Recording &run, bool ofData) {
  const std::string file = concat(run.folder, "/", record::kLibraryWorkFile);
  Strings lines = isFile(file) ? split(readFile(file), '\n') : Strings();
  std::erase_if(lines,
                [&](const std::string &line) { return line.starts_with("data ") != ofData; });
  return lines;
}

} // namespace

std::optional<std::string> doubtAboutLibraries(const Recording &baseline,
                                               const Recording &candidate, bool hasHostChanged) {
  const Strings work = linesOf(baseline, false);
  if (work != linesOf(candidate, false))
    return "the use of streams, or of PyTorch's own kernels, copies and fills, has changed, and "
           "those are neither replayed nor timed";
  if (!hasHostChanged)
    return std::nullopt;
  if (linesOf(baseline, true) != linesOf(candidate, true))
    return "host code has changed, and PyTorch gets other tensors or other bits; validate the "
           "kernels' part of the patch alone";
  if (std::ranges::any_of(work, [](const std::string &line) { return !line.starts_with("0 "); }))
    return "host code has changed, and the order of its streams with PyTorch's is not followed";
  return std::nullopt;
}

} // namespace cuperf
