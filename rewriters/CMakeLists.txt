# Objects, not an archive: nothing refers to a rewriter, which registers itself.
cuperf_library(Rewriters OBJECT CLANG USES Kernel Edit Lower Transform Emit)
cuperf_compile_apart(*.cpp)
