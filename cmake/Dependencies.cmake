find_package(Threads REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_path(DTL_HEADERS dtl/dtl.hpp REQUIRED)
# Only its header: the library is loaded on demand.
find_path(CURL_HEADERS curl/curl.h REQUIRED)

# llvm-config, because LLVM's CMake package insists on the archives of every optional component.
find_program(LLVM_CONFIG NAMES llvm-config-22 llvm-config REQUIRED)
foreach(query version includedir libdir bindir)
  execute_process(COMMAND "${LLVM_CONFIG}" --${query} OUTPUT_VARIABLE llvm_${query}
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
if(NOT llvm_version MATCHES "^22\\.")
  message(FATAL_ERROR "LLVM 22 is required, but ${LLVM_CONFIG} is ${llvm_version}")
endif()
find_library(CLANG_LIBRARY clang-cpp PATHS "${llvm_libdir}" NO_DEFAULT_PATH REQUIRED)
find_library(LLVM_LIBRARY LLVM PATHS "${llvm_libdir}" NO_DEFAULT_PATH REQUIRED)

# Programs link Clang statically, so that they start fast and users need no LLVM.
file(GLOB clang_archives "${llvm_libdir}/libclang*.a" "${llvm_libdir}/libLLVM*.a")
list(FILTER clang_archives EXCLUDE REGEX "/libclangd(Remote|Monitoring)[^/]*$")
find_library(ZLIB_ARCHIVE NAMES libz.a z REQUIRED)
find_library(ZSTD_ARCHIVE NAMES libzstd.a zstd REQUIRED)
add_library(ClangArchives INTERFACE)
target_link_libraries(ClangArchives INTERFACE -Wl,--start-group ${clang_archives} -Wl,--end-group
                      "${ZLIB_ARCHIVE}" "${ZSTD_ARCHIVE}" Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(ClangArchives INTERFACE -no-pie -Wl,--gc-sections -static-libstdc++ -static-libgcc
                    -Wl,--undefined=_ZN4llvm14CreateZ3SolverEv) # Frontend/WithoutZ3.cpp

# The plugin must share the libraries of the clang-tidy that loads it.
add_library(ClangLibraries INTERFACE)
target_include_directories(ClangLibraries SYSTEM INTERFACE "${llvm_includedir}")
set(is_program "$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>")
target_link_libraries(ClangLibraries INTERFACE "$<${is_program}:ClangArchives>"
  "$<$<NOT:${is_program}>:${CLANG_LIBRARY}>" "$<$<NOT:${is_program}>:${LLVM_LIBRARY}>")

# The build tree has the layout of an installation.
set(private_dir "lib/cuda-rewrite")
file(REAL_PATH "${llvm_libdir}/clang/22/include" clang_headers)
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/${private_dir}/clang")
file(CREATE_LINK "${clang_headers}" "${PROJECT_BINARY_DIR}/${private_dir}/clang/include" SYMBOLIC)
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/lib/Frontend/headers"
     "${PROJECT_BINARY_DIR}/${private_dir}/nvcc" SYMBOLIC)

file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/generated/Empty.cpp" CONTENT "")
add_library(ClangPrecompiled OBJECT "${PROJECT_BINARY_DIR}/generated/Empty.cpp")
target_link_libraries(ClangPrecompiled PRIVATE ClangLibraries)
target_precompile_headers(ClangPrecompiled PRIVATE
  <clang/AST/ASTContext.h> <clang/AST/Attr.h> <clang/AST/DeclTemplate.h> <clang/AST/ExprCXX.h>
  <clang/AST/RecordLayout.h> <clang/AST/StmtCXX.h> <clang/Basic/SourceManager.h>
  <clang/Lex/Lexer.h> <filesystem> <functional> <map> <set> <sstream> <unordered_map>)
