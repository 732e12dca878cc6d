# The library that the driver loads into a program under capture.
if(NOT TARGET Capture)
  return()
endif()

add_library(CudaCapture MODULE Injection.cpp)
target_link_libraries(CudaCapture PRIVATE Capture)
# Its C++ runtime must not meet the program's.
target_link_options(CudaCapture PRIVATE -static-libstdc++ -static-libgcc
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
add_dependencies(cuda-bench CudaCapture)
