set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The clang-tidy plugin is a shared object made of the same libraries as the programs.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

# Designated initialisers leave fields at their defaults on purpose.
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # Keeps libstdc++ 12 from warning about its own std::stable_sort.
  add_compile_options(-U__DEPRECATED)
  # Lets ccache reuse objects that were built with the precompiled header.
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
endif()

# Most of a small file's time, in the compiler and in clang-tidy, goes to the headers, so files are
# compiled in batches. -DCMAKE_UNITY_BUILD=OFF makes edits cheaper, and a first build dearer.
option(CMAKE_UNITY_BUILD "Compile sources in batches" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)

# For code that mostly reads options and writes reports. It compiles in two thirds of the time.
function(cuperf_optimise_for_size)
  foreach(target ${ARGN})
    target_compile_options(${target} PRIVATE "$<$<CONFIG:Release>:-Oz>")
  endforeach()
endfunction()

# Only for libraries without Clang's headers, whose allocators differ under AddressSanitizer.
option(CUPERF_SANITIZE "Build the IR's libraries with assertions and sanitizers" OFF)
function(cuperf_sanitize)
  set(flags -fsanitize=address,undefined -fno-sanitize-recover=all)
  foreach(target ${ARGN})
    target_compile_options(${target} PRIVATE ${flags} -g1 -UNDEBUG -D_GLIBCXX_ASSERTIONS)
    target_link_options(${target} INTERFACE ${flags})
  endforeach()
endfunction()

# For files that register themselves, and so all use the same private names.
function(cuperf_compile_apart pattern)
  file(GLOB sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/${pattern}")
  set_source_files_properties(${sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# Fails the build if the library includes a header that is not its own, one of those that it uses,
# or one of the further headers.
function(cuperf_check_includes name folder uses headers)
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE allowed)
  string(REGEX REPLACE "^lib/|/$" "" allowed "${allowed}")
  list(APPEND allowed ${headers})
  foreach(used ${uses})
    if(TARGET ${used})
      get_property(inherited TARGET ${used} PROPERTY CUPERF_INCLUDES)
      list(APPEND allowed ${inherited})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES allowed)
  set_property(TARGET ${name} PROPERTY CUPERF_INCLUDES ${allowed})
  file(GLOB_RECURSE files CONFIGURE_DEPENDS "${folder}/*.h" "${folder}/*.cpp")
  set(script "${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake")
  add_custom_command(OUTPUT ${name}.includes DEPENDS ${files} "${script}" VERBATIM
    COMMAND ${CMAKE_COMMAND} -DLIBRARY=${name} "-DFOLDER=${folder}" "-DALLOWED=${allowed}" -P "${script}"
    COMMAND ${CMAKE_COMMAND} -E touch ${name}.includes)
  add_custom_target(${name}Includes ALL DEPENDS ${name}.includes)
  add_dependencies(programs ${name}Includes)
endfunction()

# cuperf_library(NAME [OBJECT] [CLANG] [USES targets...] [HEADERS headers...]) builds every source
# under a folder. CLANG marks code that includes Clang's headers, which all share one precompiled
# header. HEADERS are those of libraries that it does not link, or that the programs link for it.
function(cuperf_library name)
  cmake_parse_arguments(ARG "OBJECT;CLANG" "FOLDER" "USES;HEADERS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/${ARG_FOLDER}/*.cpp")
  if(ARG_OBJECT)
    add_library(${name} OBJECT ${sources})
  else()
    add_library(${name} STATIC ${sources})
  endif()
  target_include_directories(${name} PUBLIC "${PROJECT_SOURCE_DIR}/lib" "${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name} PUBLIC ${ARG_USES})
  get_filename_component(folder "${CMAKE_CURRENT_SOURCE_DIR}/${ARG_FOLDER}" ABSOLUTE)
  cuperf_check_includes(${name} "${folder}" "${ARG_USES}" "${ARG_HEADERS}")
  if(ARG_CLANG)
    target_link_libraries(${name} PRIVATE ClangLibraries)
    target_precompile_headers(${name} REUSE_FROM ClangPrecompiled)
  endif()
endfunction()
