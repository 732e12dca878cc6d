# Script: fails if a file of FOLDER includes a header of the project outside ALLOWED, a list of
# folders and headers.
file(GLOB_RECURSE files "${FOLDER}/*.h" "${FOLDER}/*.cpp")
list(JOIN ALLOWED "|" allowed)
foreach(file ${files})
  file(STRINGS "${file}" includes REGEX "^#include \"[A-Za-z]+/")
  list(FILTER includes EXCLUDE REGEX "\"(${allowed})[/\"]")
  foreach(include ${includes})
    message(SEND_ERROR "${file}: ${include} is not of a library that ${LIBRARY} uses")
  endforeach()
endforeach()
