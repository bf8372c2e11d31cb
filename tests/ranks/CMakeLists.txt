# Programs that run under mpirun, and the tests that start them.
add_executable(messages messages.c)
add_executable(schedules schedules.c)
add_executable(sim_schedules schedules.c)
foreach(program IN ITEMS messages schedules sim_schedules)
  target_link_libraries(${program} PRIVATE harrow_core)
endforeach()
harrow_simulate(sim_schedules)

add_executable(test_ranks test_ranks.c)
target_link_libraries(test_ranks PRIVATE harrow_test_support)
add_dependencies(test_ranks messages schedules sim_schedules harrow harrow-sim)
add_test(NAME test_ranks COMMAND test_ranks)

add_test(NAME two_hosts COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/two_hosts.sh")
set_tests_properties(two_hosts PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
