# Compiles NAME_api_check.cpp, if the library's own NAME.h is there to check our declarations with.
function(harrow_check_api name)
  find_path(${name}_INCLUDE_DIR ${name}.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  if(NOT ${name}_INCLUDE_DIR)
    return()
  endif()
  add_library(${name}_api_check OBJECT ${name}_api_check.cpp)
  target_include_directories(${name}_api_check SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS}
                             "${${name}_INCLUDE_DIR}")
  # Spelled out for clang-tidy, which does not know this compiler's defaults.
  set(library_folders ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
  list(FILTER library_folders INCLUDE REGEX "/c\\+\\+")
  list(TRANSFORM library_folders PREPEND -isystem)
  target_compile_options(${name}_api_check PRIVATE -std=gnu++17 ${library_folders})
endfunction()
