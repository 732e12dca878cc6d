cuperf_library(CommandLine FOLDER common USES Core HEADERS checks/Check.h)

file(GLOB commands CONFIGURE_DEPENDS cuda-rewrite/*.cpp)
add_executable(cuda-rewrite ${commands} programs/Main.cpp
  cuda-tidy/Main.cpp cuda-tidy/CudaPass.cpp cuda-clangd/Main.cpp cuda-clangd/Commands.cpp
  cuda-clangd/Transport.cpp
  "${PROJECT_BINARY_DIR}/generated/OtherTargets.cpp")
cuperf_compile_apart(cuda-tidy/*.cpp)
cuperf_compile_apart(cuda-clangd/*.cpp)
cuperf_compile_apart(cuda-rewrite/*Command.cpp)
target_link_libraries(cuda-rewrite PRIVATE
  Agent CommandLine Http Learn Variants Pipeline Optimize Exec Relinked Checks Rewriters ClangLibraries
  CLI11::CLI11)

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

cuperf_wrap(cuda-rewrite GET_OPTIONS _ZN5clang4tidy24ClangTidyOptionsProvider10getOptionsEN4llvm9StringRefE)
string(CONCAT run_clang_tidy
  _ZN5clang4tidy12runClangTidyERNS0_16ClangTidyContextERKNS_7tooling19CompilationDatabaseEN4llvm8Array
  RefINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEEENS7_18IntrusiveRefCntPtrINS7_3vfs17Overlay
  FileSystemEEEbbNS7_9StringRefEb)
cuperf_wrap(cuda-rewrite RUN_CLANG_TIDY ${run_clang_tidy})

# Nothing refers to clangd's refactorings, which register themselves.
target_link_options(cuda-rewrite PRIVATE
  "LINKER:--whole-archive,${llvm_libdir}/libclangDaemonTweaks.a,--no-whole-archive")
cuperf_wrap(cuda-rewrite MANGLE_COMMAND
  _ZNK5clang6clangd14CommandManglerclERNS_7tooling14CompileCommandEN4llvm9StringRefE)
cuperf_wrap(cuda-rewrite NEW_TRANSPORT
  _ZN5clang6clangd16newJSONTransportEP8_IO_FILERN4llvm11raw_ostreamEPS4_bNS0_15JSONStreamStyleE)
cuperf_wrap(cuda-rewrite IS_FAST_CHECK _ZN5clang6clangd15isFastTidyCheckEN4llvm9StringRefE)
cuperf_wrap(cuda-rewrite PARSE_CONFIG
  _ZN5clang4tidy27parseConfigurationWithDiagsEN4llvm15MemoryBufferRefENS1_12function_refIFvRKNS1_12SMDiagnosticEEEE)
cuperf_wrap(cuda-rewrite TIDY_OPTIONS_FOR
  _ZN5clang6clangd21getTidyOptionsForFileEN4llvm12function_refIFvRNS_4tidy16ClangTidyOptionsENS1_9StringRefEEEES6_)

# LLVM's programs start every assembler, though only Microsoft's inline assembly needs one. These
# definitions keep 25 MB of them out.
execute_process(COMMAND "${LLVM_CONFIG}" --targets-built OUTPUT_VARIABLE targets COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[A-Za-z0-9]+" targets "${targets}")
list(REMOVE_ITEM targets X86)
list(TRANSFORM targets REPLACE ".+"
  "void LLVMInitialize\\0TargetMC() {}\nvoid LLVMInitialize\\0AsmParser() {}\n")
list(JOIN targets "" definitions)
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/generated/OtherTargets.cpp"
  CONTENT "// NOLINTBEGIN\nextern \"C\" {\n${definitions}}\n// NOLINTEND\n")

foreach(program cuda-tidy cuda-clangd)
  add_executable(${program} programs/Alias.cpp)
  target_compile_definitions(${program} PRIVATE "CUPERF_NAME=\"${program}\"")
endforeach()

add_dependencies(programs cuda-rewrite cuda-tidy cuda-clangd CudaTidy)
