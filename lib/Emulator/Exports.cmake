# Writes, from the toolkit's headers, what makes the library export the whole runtime API. A
# function that the backend lacks still links, and names itself if it is called.

set(functions __cudaRegisterHostVar __cudaRegisterUnifiedTable)
if(cuda_major GREATER 12)
  # Programs from nvcc 12 link too.
  list(APPEND functions cudaLaunchCooperativeKernelMultiDevice cudaSetDoubleForDevice cudaSetDoubleForHost
       cudaSignalExternalSemaphoresAsync_v2 cudaWaitExternalSemaphoresAsync_v2 cudaStreamGetCaptureInfo_v2
       cudaStreamGetCaptureInfo_v3 cudaThreadGetLimit cudaThreadSetLimit cudaThreadSetCacheConfig)
endif()
file(GLOB headers "${CUDA_RUNTIME_HEADERS}/cuda_runtime_api.h" "${CUDA_RUNTIME_HEADERS}/cuda_*_interop.h")
foreach(header IN LISTS headers)
  file(READ "${header}" text)
  string(REGEX MATCHALL "CUDARTAPI +cuda[A-Za-z0-9_]+" names "${text}")
  list(TRANSFORM names REPLACE "CUDARTAPI +" "")
  list(APPEND functions ${names})
endforeach()

# The forms for per-thread default streams are the same functions.
file(READ "${CUDA_RUNTIME_HEADERS}/cuda_runtime_api.h" text)
string(REGEX MATCHALL "__CUDART_API_PT(DS|SZ)\\(cuda[A-Za-z0-9_]+" forms "${text}")
list(REMOVE_DUPLICATES forms)
set(aliases "-Wl,--defsym=__cudaLaunchKernel_ptsz=__cudaLaunchKernel\n")
foreach(form IN LISTS forms)
  string(REGEX MATCH "PT(..)\\((.*)" _ "${form}")
  string(TOLOWER "pt${CMAKE_MATCH_1}" suffix)
  string(APPEND aliases "-Wl,--defsym=${CMAKE_MATCH_2}_${suffix}=${CMAKE_MATCH_2}\n")
  list(APPEND functions ${CMAKE_MATCH_2})
endforeach()
list(REMOVE_DUPLICATES functions)
list(FILTER functions EXCLUDE REGEX "_pt(ds|sz)$")

# NVIDIA's libraries go to the driver by themselves, so they are stopped at their doors.
list(APPEND functions cublasCreate_v2 cublasLtCreate cudnnCreate cufftCreate cufftPlan1d cufftPlan2d
     cufftPlan3d cufftPlanMany curandCreateGenerator cusolverDnCreate cusolverSpCreate cusparseCreate)

set(stubs "void cuperfMissingFunction(const char *);\n")
foreach(name IN LISTS functions)
  string(APPEND stubs "__attribute__((weak, visibility(\"default\"))) void ${name}(void) "
                      "{ cuperfMissingFunction(\"${name}\"); }\n")
endforeach()

file(READ "${CUDA_RUNTIME_HEADERS}/driver_types.h" text)
string(REGEX MATCHALL "\n +cuda(Success|Error[A-Za-z0-9]+) +=" errors "${text}")
list(TRANSFORM errors REPLACE "\n +([A-Za-z0-9]+) +=" "{\\1, \"\\1\"},")
list(JOIN errors "\n" errors)

file(CONFIGURE OUTPUT Missing.c CONTENT "${stubs}")
file(CONFIGURE OUTPUT Aliases.rsp CONTENT "${aliases}")
file(CONFIGURE OUTPUT ErrorNames.inc CONTENT "${errors}\n")
file(CONFIGURE OUTPUT Exports.map
     CONTENT "${soname} { global: cuda*; __cuda*; local: _Z*; };\n")
