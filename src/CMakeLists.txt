# base/ is built with the kernels, which need nothing else from here.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS *.c)
list(FILTER core_sources EXCLUDE REGEX "/src/(base/[^/]*|cli/main\\.c)$")
if(HARROW_HAVE_FFMPEG)
  list(FILTER core_sources EXCLUDE REGEX "/src/formats/video/absent\\.c$")
else()
  list(FILTER core_sources EXCLUDE REGEX "/src/formats/video/[^/]*$")
  list(APPEND core_sources formats/video/absent.c)
endif()
add_library(harrow_core STATIC ${core_sources})
target_link_libraries(harrow_core PUBLIC harrow_kernels harrow_dependencies)
set_property(SOURCE job/shipped.c APPEND PROPERTY COMPILE_DEFINITIONS
             HARROW_CHECKOUT_JOBS="${HARROW_ROOT}/jobs")

add_executable(harrow cli/main.c)
target_link_libraries(harrow PRIVATE harrow_core)
set_target_properties(harrow PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
