# Each test_NAME.c runs the built program from outside.
add_library(trap MODULE trap.c)
target_compile_options(trap PRIVATE -U_FORTIFY_SOURCE)
add_library(harrow_runs STATIC runs.c)
target_link_libraries(harrow_runs PUBLIC harrow_test_support)

file(GLOB run_tests CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS run_tests)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE harrow_runs)
  add_dependencies(${name} harrow trap)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
add_dependencies(test_on_device harrow-sim)

add_executable(bench_scheduler "${HARROW_ROOT}/bench/scheduler.c")
target_link_libraries(bench_scheduler PRIVATE harrow_test_support)
