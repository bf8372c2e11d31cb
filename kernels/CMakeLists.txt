# Configures on its own too (cmake -S kernels), with only a compiler and the CUDA toolkit.
cmake_minimum_required(VERSION 3.22)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(harrow_kernels LANGUAGES C CXX)
  include(../cmake/Compiler.cmake)
  enable_testing()
endif()

find_package(Threads REQUIRED)
include(device/Cuda.cmake)

file(GLOB base_sources CONFIGURE_DEPENDS "${HARROW_ROOT}/src/base/*.c")
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS *.c)
list(FILTER kernel_sources EXCLUDE REGEX "/(device/absent\\.c$|CMakeFiles/)")
add_library(harrow_kernels STATIC ${base_sources} ${kernel_sources})
target_link_libraries(harrow_kernels PUBLIC Threads::Threads m ${CMAKE_DL_LIBS})
include(points/points.cmake)
include(ground/ground.cmake)
include(flow/flow.cmake)
include(stereo/stereo.cmake)
include(signals/signals.cmake)
include(slam/slam.cmake)

if(HARROW_HAVE_CUDA)
  file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS *.cu)
  list(FILTER cuda_sources EXCLUDE REGEX "/CMakeFiles/")
  add_library(harrow_device STATIC ${cuda_sources})
  harrow_use_cuda(harrow_device)
  target_compile_definitions(harrow_kernels PUBLIC HARROW_HAVE_CUDA)
else()
  add_library(harrow_device STATIC device/absent.c)
endif()

# The two call each other. A program with the property HARROW_SIMULATED brings a device of its own.
target_link_libraries(harrow_device PRIVATE harrow_kernels)
target_link_libraries(harrow_kernels
                      INTERFACE $<$<NOT:$<BOOL:$<TARGET_PROPERTY:HARROW_SIMULATED>>>:harrow_device>)

# What bench/classifier/fit.py loads.
add_library(classifier MODULE EXCLUDE_FROM_ALL classify/classify.c exec.c)
target_link_libraries(classifier PRIVATE harrow_kernels)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  foreach(folder IN ITEMS sim kernels link jpeg)
    if(EXISTS "${HARROW_ROOT}/tests/${folder}/CMakeLists.txt")
      add_subdirectory("${HARROW_ROOT}/tests/${folder}" tests/${folder})
    endif()
  endforeach()
endif()
