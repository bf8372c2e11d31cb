pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(harrow_test_support STATIC ${support_sources})
target_link_libraries(harrow_test_support PUBLIC harrow_core PkgConfig::CMOCKA)
target_compile_definitions(harrow_test_support PUBLIC HARROW_SOURCE_DIR="${HARROW_ROOT}"
                           HARROW_BUILD_DIR="${PROJECT_BINARY_DIR}")

# Each unit/test_NAME.c is one program and one test.
file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source IN LISTS unit_tests)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE harrow_test_support)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
add_dependencies(test_diff harrow)

add_subdirectory(sim)
add_subdirectory(kernels)
add_subdirectory(link)
add_subdirectory(jpeg)
add_subdirectory(ranks)
add_subdirectory(cluster)
add_subdirectory(fuzz)
add_subdirectory(run)
add_subdirectory(api)
