# The public API: from a program, from plug-ins, and as it is installed.

# As users build them: linked to libharrow, which the program `harrow` stands in for.
function(harrow_test_plugin name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE harrow_library m)
endfunction()
harrow_test_plugin(test_steps steps.c)
harrow_test_plugin(flawed_steps flawed_steps.c)
harrow_test_plugin(first_interface first_interface.c)
harrow_test_plugin(relief "${HARROW_ROOT}/examples/relief.c")
harrow_test_plugin(relief_sim "${HARROW_ROOT}/examples/relief.c")
harrow_simulated_sources(relief_sim "${HARROW_ROOT}/examples/relief.cu")
target_include_directories(relief_sim BEFORE PRIVATE "${HARROW_SIM_DIR}/include")
target_compile_definitions(relief_sim PRIVATE RELIEF_HAS_CUDA)

add_executable(survey "${HARROW_ROOT}/examples/survey.c")
target_link_libraries(survey PRIVATE harrow_library)

add_executable(caller caller.c)
target_link_libraries(caller PRIVATE harrow_library MPI::MPI_C m)
add_library(watch_mallopt MODULE watch_mallopt.c)

add_executable(test_api_kernels test_api_kernels.c)
target_link_libraries(test_api_kernels PRIVATE harrow_test_support)
harrow_simulate(test_api_kernels)
add_test(NAME test_api_kernels COMMAND test_api_kernels)

foreach(name IN ITEMS test_api_jobs test_plugins)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE harrow_runs)
  target_compile_definitions(${name} PRIVATE API_DIR="${CMAKE_CURRENT_BINARY_DIR}"
                             C_COMPILER="${CMAKE_C_COMPILER}")
  add_test(NAME ${name} COMMAND ${name})
endforeach()
add_dependencies(test_api_jobs harrow caller relief watch_mallopt)
add_dependencies(test_plugins harrow harrow-sim test_steps flawed_steps relief relief_sim)

# A program that was not built with the sanitizers cannot load a library that was.
if(NOT HARROW_SANITIZE)
  add_test(NAME installation COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check-installation" "${PROJECT_BINARY_DIR}")
  set_tests_properties(installation PROPERTIES COST 100)
endif()
