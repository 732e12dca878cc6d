// Loaded into each process of a build, where it writes down the compilers' commands. It uses only
// the C library, as it must not bring a C++ runtime to other people's programs.
#include "Learn/Witnessed.h"

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <unistd.h>

using namespace cuperf::learn;

namespace {

void writeCommand(FILE *log, char **argv) {
  char path[PATH_MAX] = {};
  std::fprintf(log, "%s%c", ::getcwd(path, sizeof path) ? path : "", 0);
  bool isFirst = true;
  for (const char *name : {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CPATH"})
    if (const char *value = std::getenv(name); value && *value) {
      if (isFirst)
        std::fprintf(log, "env%c", 0);
      std::fprintf(log, "%s=%s%c", name, value, 0);
      isFirst = false;
    }
  // The build may have found its toolkit on a PATH of its own.
  const ssize_t length = ::readlink("/proc/self/exe", path, sizeof path - 1);
  path[length < 0 ? 0 : length] = '\0';
  if (std::strcmp(*argv, "nvcc") == 0 && std::string_view(path).ends_with("/nvcc")) {
    std::fprintf(log, "%s%c", path, 0);
    ++argv;
  }
  for (; *argv; ++argv)
    std::fprintf(log, "%s%c", *argv, 0);
}

/// glibc hands a library's constructors the program's arguments.
__attribute__((constructor)) void witness(int argc, char **argv) {
  const char *folder = std::getenv(kLogVariable);
  if (!folder || argc < 1)
    return;
  const char *slash = std::strrchr(argv[0], '/');
  const char *name = slash ? slash + 1 : argv[0];
  if (!isCompiler(name) && !isCompilerCache(name) && !isNinja(name))
    return;
  char path[PATH_MAX] = {};
  std::snprintf(path, sizeof path, "%s/XXXXXX", folder);
  if (FILE *log = ::fdopen(::mkstemp(path), "w")) {
    writeCommand(log, argv);
    std::fclose(log);
  }
  // What a compiler starts is a step of its own work.
  if (!isNinja(name))
    ::unsetenv(kLogVariable);
}

} // namespace
