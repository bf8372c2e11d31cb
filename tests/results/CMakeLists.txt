# The benchmarks of writing and reading results; their tests are in unit/ and peers/.
add_executable(bench_results "${HARROW_ROOT}/bench/results.c")
target_link_libraries(bench_results PRIVATE harrow_test_support)
add_executable(bench_tensors "${HARROW_ROOT}/bench/tensors.c")
target_link_libraries(bench_tensors PRIVATE harrow_test_support)

add_dependencies(test_diff harrow)
