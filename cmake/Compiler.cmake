# Language levels, warnings, and the flags that the same-bits promise rests on.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
option(HARROW_WERROR "Treat warnings as errors" OFF)
set(HARROW_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

get_filename_component(HARROW_ROOT "${CMAKE_CURRENT_LIST_DIR}/.." ABSOLUTE)
include_directories("${HARROW_ROOT}" "${HARROW_ROOT}/src" "${HARROW_ROOT}/include")
add_compile_definitions(_GNU_SOURCE)

set(host_flags -Wall -Wextra -Wshadow -ffp-contract=off -fno-math-errno)
# Line numbers are enough for backtraces and profiles, and are quicker to compile than the rest.
list(APPEND host_flags $<$<CONFIG:Release>:-g1>)
if(HARROW_WERROR)
  list(APPEND host_flags -Werror)
endif()
if(HARROW_SANITIZE)
  list(APPEND host_flags -fsanitize=${HARROW_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${HARROW_SANITIZE})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${host_flags}>"
                    "$<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes>")
