# Looks for the CUDA toolkit. Sets HARROW_HAVE_CUDA, and defines harrow_use_cuda(TARGET).
set(HARROW_CUDA AUTO CACHE STRING "Build the GPU path: ON, OFF, or AUTO for where nvcc is found")
set(HARROW_CUDA_ARCHITECTURES "" CACHE STRING
    "GPUs to build for, such as 90 or native; empty for all from Volta (CUDA 12) to Blackwell")
set(HARROW_HAVE_CUDA OFF CACHE INTERNAL "")

function(harrow_without_cuda reason)
  if(NOT HARROW_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "HARROW_CUDA is ${HARROW_CUDA}, but ${reason}")
  endif()
  message(STATUS "This build runs on CPUs only: ${reason}")
endfunction()

if(NOT HARROW_CUDA)
  return()
endif()

if(NOT CMAKE_CUDA_COMPILER AND DEFINED ENV{CUDACXX})
  set(CMAKE_CUDA_COMPILER "$ENV{CUDACXX}" CACHE FILEPATH "")
endif()
find_program(CMAKE_CUDA_COMPILER nvcc PATHS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda
             PATH_SUFFIXES bin)
if(NOT CMAKE_CUDA_COMPILER)
  harrow_without_cuda("nvcc was not found")
  return()
endif()
if(NOT CMAKE_CUDA_HOST_COMPILER AND DEFINED ENV{CUDAHOSTCXX})
  set(CMAKE_CUDA_HOST_COMPILER "$ENV{CUDAHOSTCXX}" CACHE FILEPATH "")
elseif(NOT CMAKE_CUDA_HOST_COMPILER)
  set(CMAKE_CUDA_HOST_COMPILER "${CMAKE_CXX_COMPILER}" CACHE FILEPATH "")
endif()

# A toolkit that is too old, incomplete or at odds with the host compiler must not end a CPU build,
# as enable_language would.
set(probe "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/toolkit_probe.cu")
file(WRITE "${probe}" [[
#if __CUDACC_VER_MAJOR__ < 12
#error Harrow needs CUDA 12 or later
#endif
#include <cusolverDn.h>
#include <nvtx3/nvToolsExt.h>
]])
execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" -ccbin "${CMAKE_CUDA_HOST_COMPILER}" -E "${probe}"
                RESULT_VARIABLE probe_status OUTPUT_QUIET ERROR_VARIABLE probe_errors)
if(NOT probe_status EQUAL 0)
  harrow_without_cuda("${CMAKE_CUDA_COMPILER} cannot be used (${probe_status}):\n${probe_errors}")
  return()
endif()

enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)
set(HARROW_HAVE_CUDA ON CACHE INTERNAL "")

# CMake may have found a link to the runtime, in a folder that has none of the other libraries.
file(REAL_PATH "${CUDA_CUDART}" runtime_file)
get_filename_component(runtime_folder "${runtime_file}" DIRECTORY)
set(HARROW_CUDA_LIBRARY_DIR "${runtime_folder}" CACHE INTERNAL "")

function(harrow_use_cuda target)
  set(architectures ${HARROW_CUDA_ARCHITECTURES})
  if(NOT architectures)
    # Code runs on its generation's later GPUs too, and the PTX of 90 on later generations.
    set(architectures 75-real 80-real 90)
    if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 13)
      list(PREPEND architectures 70-real)
    endif()
    if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
      list(APPEND architectures 100-real 120-real)
    endif()
  endif()
  set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES "${architectures}" CUDA_STANDARD 17
                        CUDA_RUNTIME_LIBRARY None)

  set(flags --fmad=false -Wno-deprecated-gpu-targets -Xfatbin=-compress-all
            -Xcompiler=-Wall -Xcompiler=-Wextra -Xcompiler=-ffp-contract=off)
  # For compute-sanitizer's reports in scripts/gpu-check. In the program it would only add size.
  if(PROJECT_NAME STREQUAL "harrow_kernels")
    list(APPEND flags -lineinfo)
  endif()
  if(HARROW_WERROR)
    list(APPEND flags --Werror=all-warnings -Xcompiler=-Werror)
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${flags}>")
  target_compile_definitions(${target} PRIVATE HARROW_CUDA_LIBRARY_DIR="${HARROW_CUDA_LIBRARY_DIR}")

  # Static, so that the program starts on a machine with nothing of CUDA's.
  target_link_libraries(${target} PRIVATE ${CUDA_cudart_static_LIBRARY} ${CMAKE_DL_LIBS} rt stdc++)
endfunction()
