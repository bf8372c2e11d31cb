add_executable(test_launch test_launch.c)
target_link_libraries(test_launch PRIVATE harrow_test_support)
add_test(NAME test_launch COMMAND test_launch)
