// Starts cuda-rewrite under this program's own name. A link would do, but for the users who link to
// it in turn, as `clangd` or `clang-tidy`.
#include <climits>
#include <cstdio>
#include <cstring>
#include <unistd.h>

int main(int, char **argv) {
  char own[PATH_MAX] = {}, shared[2 * PATH_MAX] = {};
  if (::readlink("/proc/self/exe", own, sizeof own - 1) > 0) {
    const int folder = static_cast<int>(std::strrchr(own, '/') - own);
    std::snprintf(shared, sizeof shared, "%.*s/cuda-rewrite", folder, own);
    std::snprintf(own + folder, sizeof own - folder, "/%s", CUPERF_NAME);
    argv[0] = own;
    ::execv(shared, argv);
  }
  std::perror(CUPERF_NAME ": error: cannot start the cuda-rewrite beside it");
  return 2;
}
