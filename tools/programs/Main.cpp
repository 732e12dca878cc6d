#include "Core/Files.h"
#include "tools/programs/Programs.h"

#include <cerrno>

bool cuperf::isTidy() { return fileName(program_invocation_name) == "cuda-tidy"; }

// Only a lack of memory, or a mistake in the options' own set-up, throws here.
// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int argc, char **argv) {
  using namespace cuperf;
  return isTidy()                                             ? tidyMain(argc, argv)
         : fileName(program_invocation_name) == "cuda-clangd" ? clangdMain(argc, argv)
                                                              : rewriteMain(argc, argv);
}
