# Turns a program's driver calls into the recorder's terms. It needs CUPTI's headers to build, and
# finds CUPTI itself and the driver at run time.
find_program(NVCC nvcc)
set(toolkit_hints "$ENV{CUDA_PATH}" "$ENV{CUDA_HOME}" /usr/local/cuda)
if(NVCC)
  file(REAL_PATH "${NVCC}" nvcc_path)
  cmake_path(GET nvcc_path PARENT_PATH nvcc_folder)
  list(PREPEND toolkit_hints "${nvcc_folder}/..")
endif()
find_path(CUPTI_INCLUDE_DIR cupti.h HINTS ${toolkit_hints} PATH_SUFFIXES include extras/CUPTI/include)
find_path(CUDA_DRIVER_INCLUDE_DIR cuda.h HINTS ${toolkit_hints} PATH_SUFFIXES include)
if(NOT CUPTI_INCLUDE_DIR OR NOT CUDA_DRIVER_INCLUDE_DIR)
  message(WARNING "No cupti.h: cuda-bench will not be able to capture programs on a GPU")
  return()
endif()

cuperf_library(Capture FOLDER . USES Record ${CMAKE_DL_LIBS})
target_include_directories(Capture SYSTEM PRIVATE "${CUPTI_INCLUDE_DIR}" "${CUDA_DRIVER_INCLUDE_DIR}")
