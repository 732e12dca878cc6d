#include "Tune/ProgramCache.h"

#include "Core/Cache.h"
#include "Exec/CacheFolder.h"

#include <filesystem>

namespace fs = std::filesystem;

namespace cuperf::tune {

Program buildCached(Builder &builder, const Variant &variant,
                    const std::optional<std::string> &digest, const std::string &source,
                    bool fresh) {
  constexpr uint64_t kMaxBytes = uint64_t{2} << 30;
  if (!digest)
    return builder.build(variant);
  const Cache cache(cacheFolder("programs-1"), kMaxBytes);
  if (const auto entry = fresh ? nullptr : cache.load(*digest)) {
    const auto scratch = std::make_shared<ScratchDirectory>();
    const std::string file = scratch->write(fs::path(source).stem(), std::string(entry->bytes()));
    fs::permissions(file, fs::perms::owner_all);
    return {builder.commandFor(file), {ProcessResult::End::Exited}, scratch};
  }
  Program program = builder.build(variant);
  // A file may have been edited during the build.
  if (program.isBuilt() && fs::file_size(program.command.arguments[0]) <= kMaxFileBytes &&
      builder.digestOf(variant) == digest)
    cache.store(*digest, readFile(program.command.arguments[0]));
  return program;
}

} // namespace cuperf::tune
