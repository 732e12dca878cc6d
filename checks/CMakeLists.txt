# Objects, not an archive: nothing refers to a check, which registers itself.
cuperf_library(Checks OBJECT USES Warp Forecast HEADERS Kernel/Model.h)
cuperf_compile_apart(*.cpp)
