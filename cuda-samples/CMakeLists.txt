cmake_minimum_required(VERSION 3.25)
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 90)
endif()
project(cuda-samples LANGUAGES CUDA)

set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
add_compile_options(--Werror=all-warnings -Xcompiler=-Wall,-Wextra)

# One kernel each.
foreach(sample gemv_row_per_thread saxpy sgemm_naive transpose_tiled vector_add)
  add_executable(${sample} ${sample}.cu)
  target_include_directories(${sample} PRIVATE "${PROJECT_SOURCE_DIR}")
endforeach()

# Several kernels for one job.
add_executable(convolution convolution/main.cu)
add_executable(divergence divergence/main.cu)
add_executable(hgemm_ladder hgemm/main.cu)
add_executable(histogram histogram/main.cu)
add_executable(reduction_ladder reduction/main.cu)
add_executable(sgemm_ladder sgemm/main.cu)
add_executable(transpose_ladder transpose/main.cu)

add_library(gallery SHARED library/gallery.cu)
set_target_properties(gallery PROPERTIES CUDA_VISIBILITY_PRESET hidden)

find_library(CUBLAS_LIBRARY cublas HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES})
find_file(CUBLAS_HEADER cublas_v2.h HINTS ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
if(CUBLAS_LIBRARY AND CUBLAS_HEADER)
  foreach(ladder hgemm_ladder sgemm_ladder)
    target_compile_definitions(${ladder} PRIVATE WITH_CUBLAS)
    target_link_libraries(${ladder} PRIVATE "${CUBLAS_LIBRARY}")
  endforeach()
else()
  message(STATUS "No cuBLAS: its rung is left out")
endif()

find_path(CUTE_INCLUDE_DIR cute/tensor.hpp)
if(CUTE_INCLUDE_DIR)
  target_compile_definitions(sgemm_ladder PRIVATE WITH_CUTE)
  target_include_directories(sgemm_ladder SYSTEM PRIVATE "${CUTE_INCLUDE_DIR}")
else()
  message(STATUS "No CuTe: its rung is left out")
endif()

# Writes rewritten/FOLDER.cuh from FOLDER/naive.cuh, with the OPTIONS, for the targets that follow.
function(add_rewritten folder)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" OPTIONS "")
  set(input "${PROJECT_SOURCE_DIR}/${folder}/naive.cuh")
  set(output "${PROJECT_BINARY_DIR}/rewritten/${folder}.cuh")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" "-DCUDA_REWRITE=${CUDA_REWRITE}" "-DINPUT=${input}"
            "-DOUTPUT=${output}" "-DOPTIONS=${ARG_OPTIONS}" -P "${PROJECT_SOURCE_DIR}/rewrite.cmake"
    DEPENDS "${input}" "${CUDA_REWRITE}" rewrite.cmake
    VERBATIM)
  add_custom_target(rewrite_${folder} DEPENDS "${output}")
  foreach(target IN LISTS ARG_UNPARSED_ARGUMENTS)
    add_dependencies(${target} rewrite_${folder})
    target_include_directories(${target} PRIVATE "${PROJECT_BINARY_DIR}")
  endforeach()
endfunction()

find_program(CUDA_REWRITE cuda-rewrite HINTS "${PROJECT_SOURCE_DIR}/../build/bin")
if(CUDA_REWRITE)
  add_rewritten(convolution convolution gallery)
  add_rewritten(hgemm hgemm_ladder OPTIONS "--arch=sm_90 --only=tensor-cores --allow=reorder")
  add_rewritten(histogram histogram)
  add_rewritten(reduction reduction_ladder)
  add_rewritten(sgemm sgemm_ladder gallery)
  add_rewritten(transpose transpose_ladder)
else()
  message(STATUS "No cuda-rewrite: the rewritten rungs are left out")
endif()
