include(EmbedFiles)

cuperf_library(Core FOLDER Core USES Threads::Threads)
target_include_directories(Core SYSTEM PRIVATE "${DTL_HEADERS}")
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # dtl 1.20 has an ill-formed member function, which nothing calls.
  set_source_files_properties(Core/Diff.cpp PROPERTIES
    COMPILE_OPTIONS "-fdelayed-template-parsing;-Wno-delayed-template-parsing-in-cxx20")
endif()
cuperf_library(Markdown FOLDER Markdown USES Core)
cuperf_library(Http FOLDER Http USES Core)
cuperf_library(Learn FOLDER Learn USES Core nlohmann_json::nlohmann_json)
cuperf_library(Gpus FOLDER Gpus USES Core)
cuperf_library(Warp FOLDER Warp USES Core)
cuperf_library(Forecast FOLDER Forecast USES Gpus Warp)
add_subdirectory(Exec)
cuperf_library(Optimize FOLDER Optimize USES Exec Markdown)
add_subdirectory(Emulator)
add_subdirectory(Capture)
cuperf_library(Frontend FOLDER Frontend CLANG USES Core nlohmann_json::nlohmann_json)
cuperf_library(Kernel FOLDER Kernel CLANG USES Warp Forecast Frontend)
cuperf_library(IR FOLDER IR USES Core)
cuperf_library(Lower FOLDER Lower CLANG USES IR Kernel)
cuperf_library(Emit FOLDER Emit USES IR)
cuperf_library(Analysis FOLDER Analysis USES IR)
cuperf_library(Transform FOLDER Transform USES Analysis)
cuperf_library(Edit FOLDER Edit CLANG USES Frontend)
cuperf_library(Report FOLDER Report USES Forecast Markdown nlohmann_json::nlohmann_json
  HEADERS Kernel/Model.h checks/Check.h)
cuperf_library(Pipeline FOLDER Pipeline USES Kernel Edit Lower Analysis Report
  HEADERS rewriters/Rewriter.h rewriters/ForeignLaunches.h)
cuperf_library(Variants FOLDER Variants USES Pipeline Optimize)
cuperf_library(Agent FOLDER Agent USES Pipeline Optimize Http)

cuperf_embed("${PROJECT_BINARY_DIR}/generated/EmbeddedHeaders.inc"
             "${CMAKE_CURRENT_SOURCE_DIR}/Frontend/headers")
target_include_directories(Frontend PRIVATE "${PROJECT_BINARY_DIR}/generated")

function(cuperf_embed_for source name folder)
  cuperf_embed("${PROJECT_BINARY_DIR}/generated/${name}" "${CMAKE_CURRENT_SOURCE_DIR}/${folder}")
  set_source_files_properties(${source} PROPERTIES INCLUDE_DIRECTORIES "${PROJECT_BINARY_DIR}/generated")
endfunction()
cuperf_embed_for(Gpus/GpuSpec.cpp EmbeddedGpus.inc Gpus/data)
cuperf_embed_for(Report/HtmlReport.cpp EmbeddedAssets.inc Report/assets)
