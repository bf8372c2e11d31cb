# base/ is built with the kernels, which need nothing else from here.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS *.c)
list(FILTER core_sources EXCLUDE REGEX "/src/(base/[^/]*|cli/main\\.c)$")
add_library(harrow_core STATIC ${core_sources})
target_link_libraries(harrow_core PUBLIC harrow_kernels harrow_dependencies)

add_executable(harrow cli/main.c)
target_link_libraries(harrow PRIVATE harrow_core)
set_target_properties(harrow PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
