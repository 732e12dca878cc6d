cuperf_library(CommandLine FOLDER common USES Core HEADERS checks/Check.h)

file(GLOB commands CONFIGURE_DEPENDS cuda-rewrite/*.cpp)
add_executable(cuda-rewrite ${commands})
cuperf_compile_apart(cuda-rewrite/*Command.cpp)
target_link_libraries(cuda-rewrite PRIVATE
  Agent CommandLine Http Learn Variants Pipeline Optimize Exec Checks Rewriters CLI11::CLI11)

target_compile_definitions(cuda-rewrite PRIVATE "CUPERF_VERSION=\"${PROJECT_VERSION}\"")

add_library(CudaLearn MODULE learn/Witness.cpp)
target_include_directories(CudaLearn PRIVATE "${PROJECT_SOURCE_DIR}/lib")
target_compile_options(CudaLearn PRIVATE -fno-exceptions)
target_link_options(CudaLearn PRIVATE LINKER:--as-needed)
add_dependencies(cuda-rewrite CudaLearn)

add_subdirectory(cuda-bench)

# clang-tidy itself supplies the symbols of its check API.
add_library(CudaTidy MODULE tidy-plugin/CudaTidy.cpp)
target_link_libraries(CudaTidy PRIVATE Checks Rewriters ClangLibraries)

# cuperf_wrap(TARGET MACRO SYMBOL) sends the calls that LLVM's archives make of SYMBOL to
# __wrap_SYMBOL, and gives the sources the symbol's name as MACRO.
function(cuperf_wrap target macro symbol)
  target_compile_definitions(${target} PRIVATE "${macro}=\"${symbol}\"")
  target_link_options(${target} PUBLIC "LINKER:--wrap=${symbol}")
endfunction()

cuperf_library(Relinked OBJECT FOLDER relinked CLANG USES Pipeline)
cuperf_wrap(Relinked CREATE_FROM_ARGS
  _ZN5clang18CompilerInvocation14CreateFromArgsERS0_N4llvm8ArrayRefIPKcEERNS_17DiagnosticsEngineES5_)

add_executable(cuda-tidy cuda-tidy/Main.cpp cuda-tidy/CudaPass.cpp)
cuperf_wrap(cuda-tidy GET_OPTIONS _ZN5clang4tidy24ClangTidyOptionsProvider10getOptionsEN4llvm9StringRefE)
string(CONCAT run_clang_tidy
  _ZN5clang4tidy12runClangTidyERNS0_16ClangTidyContextERKNS_7tooling19CompilationDatabaseEN4llvm8Array
  RefINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEEENS7_18IntrusiveRefCntPtrINS7_3vfs17Overlay
  FileSystemEEEbbNS7_9StringRefEb)
cuperf_wrap(cuda-tidy RUN_CLANG_TIDY ${run_clang_tidy})

# Nothing refers to clangd's refactorings, which register themselves.
add_executable(cuda-clangd cuda-clangd/Main.cpp cuda-clangd/Commands.cpp)
target_link_options(cuda-clangd PRIVATE
  "LINKER:--whole-archive,${llvm_libdir}/libclangDaemonTweaks.a,--no-whole-archive")
cuperf_wrap(cuda-clangd MANGLE_COMMAND
  _ZNK5clang6clangd14CommandManglerclERNS_7tooling14CompileCommandEN4llvm9StringRefE)
cuperf_wrap(cuda-clangd IS_FAST_CHECK _ZN5clang6clangd15isFastTidyCheckEN4llvm9StringRefE)
cuperf_wrap(cuda-clangd PARSE_CONFIG
  _ZN5clang4tidy27parseConfigurationWithDiagsEN4llvm15MemoryBufferRefENS1_12function_refIFvRKNS1_12SMDiagnosticEEEE)
cuperf_wrap(cuda-clangd TIDY_OPTIONS_FOR
  _ZN5clang6clangd21getTidyOptionsForFileEN4llvm12function_refIFvRNS_4tidy16ClangTidyOptionsENS1_9StringRefEEEES6_)

foreach(program cuda-tidy cuda-clangd)
  target_link_libraries(${program} PRIVATE Relinked Checks Rewriters ClangLibraries)
  target_compile_definitions(${program} PRIVATE "CUPERF_VERSION=\"${PROJECT_VERSION}\"")
endforeach()

add_dependencies(programs cuda-rewrite cuda-tidy cuda-clangd CudaTidy)
