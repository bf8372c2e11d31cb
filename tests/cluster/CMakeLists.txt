add_executable(test_launch test_launch.c)
target_link_libraries(test_launch PRIVATE harrow_test_support)
add_test(NAME test_launch COMMAND test_launch)

add_test(NAME slurm COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/with-slurm"
         "${CMAKE_CURRENT_SOURCE_DIR}/slurm-tests" $<TARGET_FILE:harrow>)
# It mostly waits, so it starts first and the other tests run beside it.
set_tests_properties(slurm PROPERTIES SKIP_RETURN_CODE 77 COST 1000)
