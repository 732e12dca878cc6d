#pragma once

// cuda-rewrite, cuda-tidy and cuda-clangd are one executable, so that Clang is there once.
namespace cuperf {

int rewriteMain(int argc, char **argv);
int tidyMain(int argc, char **argv);
int clangdMain(int argc, char **argv);

/// clangd holds clang-tidy's code too, and must not get cuda-tidy's changes to it.
bool isTidy();

} // namespace cuperf
