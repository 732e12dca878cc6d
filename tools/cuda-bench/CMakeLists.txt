# No LLVM and no C++ runtime library: it must start on any machine that has a GPU.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(cuda-bench ${sources})
target_link_libraries(cuda-bench PRIVATE CommandLine Exec Gpus Optimize Tune CLI11::CLI11)
# The unwinder stays shared, as the CPU backend's library throws into this program.
target_link_options(cuda-bench PRIVATE -static-libstdc++)
target_compile_definitions(cuda-bench PRIVATE "CUPERF_VERSION=\"${PROJECT_VERSION}\"")
add_subdirectory(../../lib/Parity "${PROJECT_BINARY_DIR}/lib/Parity")
target_link_libraries(cuda-bench PRIVATE Parity $<TARGET_NAME_IF_EXISTS:Rtl>)
add_dependencies(programs cuda-bench)
add_subdirectory(../capture "${PROJECT_BINARY_DIR}/tools/capture")
if(TARGET CpuRuntime)
  add_dependencies(cuda-bench CpuRuntime)
endif()
