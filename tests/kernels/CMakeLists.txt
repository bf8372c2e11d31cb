# The kernel check. It needs only harrow_kernels, so that it builds on a bare GPU host.
file(GLOB check_sources CONFIGURE_DEPENDS *.c)
list(FILTER check_sources EXCLUDE REGEX "/bench_main\\.c$")
add_library(harrow_checks OBJECT ${check_sources})
target_link_libraries(harrow_checks PUBLIC harrow_kernels)

# Some check must claim each of these.
file(GLOB_RECURSE cuda_files CONFIGURE_DEPENDS RELATIVE "${HARROW_ROOT}/kernels"
     "${HARROW_ROOT}/kernels/*.cu")
list(FILTER cuda_files EXCLUDE REGEX "^device/|CMakeFiles/")
list(JOIN cuda_files "\",\"" cuda_files)
set_source_files_properties(main.c PROPERTIES COMPILE_DEFINITIONS
                            "HARROW_CUDA_FILES=\"${cuda_files}\"")

add_executable(kernel-check)
target_link_libraries(kernel-check PRIVATE harrow_checks)
add_test(NAME kernel_check COMMAND kernel-check)

# The plain path at AVX-512's width, so that its logic is checked where that set is missing.
add_executable(kernel-check-wide "${HARROW_ROOT}/kernels/points/cpu/plain.c")
target_compile_definitions(kernel-check-wide PRIVATE HR_LANES=16)
target_compile_options(kernel-check-wide PRIVATE -O1 -Wno-psabi)
target_link_libraries(kernel-check-wide PRIVATE harrow_checks)
add_test(NAME kernel_check_wide COMMAND kernel-check-wide features)

add_executable(kernel-bench bench_main.c)
target_link_libraries(kernel-bench PRIVATE harrow_kernels)
add_test(NAME kernel_bench COMMAND kernel-bench --items 1000 --seconds 0)
set_tests_properties(kernel_bench PROPERTIES PASS_REGULAR_EXPRESSION
                     "features +plain +1000 points +[0-9.]+ +[0-9.]+ +[0-9.]+%")

if(COMMAND harrow_simulate)
  add_executable(kernel-check-sim)
  target_link_libraries(kernel-check-sim PRIVATE harrow_checks)
  harrow_simulate(kernel-check-sim)
  add_test(NAME kernel_check_sim COMMAND kernel-check-sim --require-gpu)
endif()
