cmake_minimum_required(VERSION 3.22)

include(cmake/Environment.cmake)
project(harrow LANGUAGES C CXX)

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Launcher.cmake)
include(CTest)

add_subdirectory(kernels)
add_subdirectory(src)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
include(cmake/Install.cmake)
