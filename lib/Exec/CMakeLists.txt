add_subdirectory(../Record "${PROJECT_BINARY_DIR}/lib/Record")
cuperf_library(Ptx FOLDER ../Emulator/Ptx USES Core ${CMAKE_DL_LIBS} HEADERS Emulator/Report.h)
cuperf_library(Exec FOLDER . USES Core Ptx Record Warp ${CMAKE_DL_LIBS} nlohmann_json::nlohmann_json)
add_subdirectory(../Tune "${PROJECT_BINARY_DIR}/lib/Tune")
