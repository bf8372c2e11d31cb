add_executable(schedules schedules.c)
target_link_libraries(schedules PRIVATE harrow_core)
