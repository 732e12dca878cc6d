#include "Tune/ProgramCache.h"

#include "Exec/CacheFolder.h"

#include <algorithm>
#include <filesystem>
#include <unistd.h>

namespace fs = std::filesystem;

namespace cuperf::tune {
namespace {

constexpr const char *kPrograms = "programs-1";
constexpr uintmax_t kMaxBytes = uintmax_t{2} << 30;

} // namespace

Program buildCached(Builder &builder, const Variant &variant, const Command &asRun) {
  const auto digest = builder.digestOf(variant);
  if (!digest)
    return builder.build(variant);
  const std::string cached = concat(cacheFolder(kPrograms), "/", *digest);
  // A copy, as another search may prune the cache at any time.
  const auto scratch = std::make_shared<ScratchDirectory>();
  const std::string copy =
      concat(scratch->path(), "/", fs::path(asRun.arguments[0]).stem().string());
  std::error_code error;
  if (fs::copy_file(cached, copy, error)) {
    fs::last_write_time(cached, fs::file_time_type::clock::now(), error);
    Program program{asRun, {ProcessResult::End::Exited}, scratch};
    program.command.arguments[0] = copy;
    return program;
  }
  Program program = builder.build(variant);
  const std::string staged = concat(cached, ".", ::getpid(), fileName(scratch->path()));
  if (program.isBuilt() && fs::copy_file(program.command.arguments[0], staged, error))
    fs::rename(staged, cached, error);
  return program;
}

void pruneProgramCache() {
  std::vector<std::tuple<fs::file_time_type, uintmax_t, fs::path>> files;
  std::error_code error;
  for (const fs::directory_entry &entry : fs::directory_iterator(cacheFolder(kPrograms), error))
    if (const uintmax_t size = entry.file_size(error); !error)
      files.emplace_back(entry.last_write_time(error), size, entry.path());
  std::sort(files.begin(), files.end(), std::greater());
  uintmax_t total = 0;
  for (const auto &[time, size, path] : files)
    if (total += size; total > kMaxBytes)
      fs::remove(path, error);
}

} // namespace cuperf::tune
