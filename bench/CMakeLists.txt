# The benchmarks that are C programs. They make their inputs with the tests' support.
foreach(name IN ITEMS coordinator loops ranks results scheduler tensors)
  add_executable(bench_${name} ${name}.c)
  target_link_libraries(bench_${name} PRIVATE harrow_test_support)
endforeach()
