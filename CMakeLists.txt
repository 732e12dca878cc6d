cmake_minimum_required(VERSION 3.25)
# pip has no tools/dev to choose the compiler, whose archives GNU ld links slowly.
if(SKBUILD)
  set(CMAKE_C_COMPILER clang-22 CACHE FILEPATH "")
  set(CMAKE_CXX_COMPILER clang++-22 CACHE FILEPATH "")
  set(CMAKE_EXE_LINKER_FLAGS -fuse-ld=lld-22 CACHE STRING "")
endif()
project(cuda-rewrite VERSION 0.1.0 LANGUAGES C CXX)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(BuildSettings)
include(Dependencies)

# Everything that users run.
add_custom_target(programs)

add_subdirectory(lib)
add_subdirectory(checks)
add_subdirectory(rewriters)
add_subdirectory(tools)

cuperf_optimise_for_size(Agent Optimize Parity Report Variants cuda-bench cuda-rewrite)
if(CUPERF_SANITIZE)
  cuperf_sanitize(IR Analysis Transform Emit)
endif()

include(Packaging)

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(test)
endif()
