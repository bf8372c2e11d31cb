cmake_minimum_required(VERSION 3.22)

include(cmake/Environment.cmake)
include(cmake/Version.cmake)
project(harrow VERSION ${HARROW_VERSION} LANGUAGES C CXX
        DESCRIPTION "Runs one job file over many LiDAR tiles, images or recordings")

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Launcher.cmake)
include(CTest)

add_subdirectory(kernels)
add_subdirectory(src)
if(BUILD_TESTING)
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
include(cmake/Install.cmake)
