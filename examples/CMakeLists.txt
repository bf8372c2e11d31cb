# Builds against an installed Harrow: cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.22)
project(harrow_example LANGUAGES C)
find_package(harrow 0.1 REQUIRED)

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
else()
  message(STATUS "No nvcc: the step runs on CPUs only")
endif()

add_executable(survey survey.c)
target_link_libraries(survey PRIVATE harrow::harrow)

add_library(relief MODULE relief.c)
target_link_libraries(relief PRIVATE harrow::harrow)
# Fused multiply-adds would round differently on each device.
target_compile_options(relief PRIVATE $<$<COMPILE_LANGUAGE:C>:-ffp-contract=off>
                       $<$<COMPILE_LANGUAGE:CUDA>:--fmad=false>)
configure_file(relief.yaml relief.yaml COPYONLY)

if(CMAKE_CUDA_COMPILER)
  target_sources(relief PRIVATE relief.cu)
  target_compile_definitions(relief PRIVATE RELIEF_HAS_CUDA)
endif()
