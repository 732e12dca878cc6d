# The CPU backend: a stand-in for the toolkit's libcudart, built against the toolkit's headers.
find_program(NVCC nvcc HINTS ENV CUDA_PATH ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(NVCC)
  file(REAL_PATH "${NVCC}" nvcc_path)
  cmake_path(GET nvcc_path PARENT_PATH nvcc_folder)
  find_path(CUDA_RUNTIME_HEADERS cuda_runtime_api.h HINTS "${nvcc_folder}/../include")
endif()
if(CUDA_RUNTIME_HEADERS)
  file(STRINGS "${CUDA_RUNTIME_HEADERS}/cuda_runtime_api.h" version REGEX "^#define +CUDART_VERSION")
  string(REGEX MATCH "[0-9]+" version "${version}")
  math(EXPR cuda_major "${version} / 1000")
endif()
if(cuda_major LESS 12)
  message(FATAL_ERROR "${CUDA_RUNTIME_HEADERS} is of CUDA ${cuda_major}, and 12.0 to 13.x are supported. "
                      "Put a newer toolkit's nvcc first on PATH, and configure a new build folder.")
elseif(NOT cuda_major)
  message(WARNING "No CUDA Toolkit was found, so the CPU backend is left out")
  return()
endif()

include(CheckCXXSourceRuns)
check_cxx_source_runs([[int main() { return !__builtin_cpu_supports("avx2") ||
                                            !__builtin_cpu_supports("fma"); }]] HOST_HAS_AVX2)
option(CUPERF_AVX2 "Build the CPU backend for processors with AVX2 and FMA" "${HOST_HAS_AVX2}")

set(soname "libcudart.so.${cuda_major}")
set(folder "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/cuda-cpu")
include(Exports.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/Ptx/[^/]+$")
add_library(CpuRuntime SHARED ${sources} "${CMAKE_CURRENT_BINARY_DIR}/Missing.c")
set_target_properties(CpuRuntime PROPERTIES OUTPUT_NAME cudart SOVERSION ${cuda_major}
  LIBRARY_OUTPUT_DIRECTORY "${folder}"
  LINK_DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/Exports.map;${CMAKE_CURRENT_BINARY_DIR}/Aliases.rsp")
target_include_directories(CpuRuntime PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(CpuRuntime SYSTEM PRIVATE "${CUDA_RUNTIME_HEADERS}")
target_link_libraries(CpuRuntime PRIVATE Core Gpus Ptx Record ${CMAKE_DL_LIBS})
# Only PTX says what is fused. Registers are untyped bytes.
target_compile_options(CpuRuntime PRIVATE -ffp-contract=off -fno-math-errno -fno-strict-aliasing
  "$<$<BOOL:${CUPERF_AVX2}>:-march=x86-64-v3>" "$<$<CXX_COMPILER_ID:GNU>:-ftree-vectorize>")
target_link_options(CpuRuntime PRIVATE LINKER:-Bsymbolic LINKER:--no-undefined
  "LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/Exports.map"
  "@${CMAKE_CURRENT_BINARY_DIR}/Aliases.rsp")
set(common algorithm array chrono cmath deque functional map memory mutex optional random set span
           stdexcept string unordered_map vector)
list(TRANSFORM common REPLACE ".+" "$<$<COMPILE_LANGUAGE:CXX>:<\\0$<ANGLE-R>>")
target_precompile_headers(CpuRuntime PRIVATE ${common})
add_dependencies(programs CpuRuntime)

# A linker script, which gives builds that ask for the static runtime this one.
file(CONFIGURE OUTPUT "${folder}/libcudart_static.a" CONTENT "INPUT(${soname})\n")

install(TARGETS CpuRuntime LIBRARY DESTINATION lib/cuda-cpu)
install(FILES "${folder}/libcudart_static.a" DESTINATION lib/cuda-cpu)
