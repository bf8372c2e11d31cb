# The NCCL link on its own: on real GPUs for scripts/gpu-check, and on the simulator.
if(HARROW_HAVE_CUDA)
  add_executable(link_check link_check.c)
  target_link_libraries(link_check PRIVATE harrow_kernels)
  add_test(NAME link_check COMMAND link_check)
  set_tests_properties(link_check PROPERTIES SKIP_RETURN_CODE 77)

  find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  if(NCCL_INCLUDE_DIR)
    add_library(nccl_api_check OBJECT nccl_api_check.cpp)
    target_include_directories(nccl_api_check SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS}
                               "${NCCL_INCLUDE_DIR}")
    # Spelled out for clang-tidy, which does not know this compiler's defaults.
    set(library_folders ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
    list(FILTER library_folders INCLUDE REGEX "/c\\+\\+")
    list(TRANSFORM library_folders PREPEND -isystem)
    target_compile_options(nccl_api_check PRIVATE -std=gnu++17 ${library_folders})
  endif()
endif()

add_executable(sim_link_check link_check.c)
harrow_simulate(sim_link_check)
add_test(NAME sim_link_check COMMAND sim_link_check)
set_tests_properties(sim_link_check PROPERTIES ENVIRONMENT HARROW_SIM_DEVICES=3)

function(expect_caught mistake words)
  add_test(NAME sim_link_catches_${mistake} COMMAND sim_link_check ${mistake})
  set_tests_properties(sim_link_catches_${mistake} PROPERTIES ENVIRONMENT HARROW_SIM_DEVICES=2
                       PASS_REGULAR_EXPRESSION "simulated device: ${words}")
endfunction()
expect_caught(size "NCCL mismatch: member 0 sends 777 of type 1 where 776 of type 1")
expect_caught(type "NCCL mismatch: member 0 sends 3 of type 7 where 3 of type 2")
expect_caught(order "NCCL mismatch: member 0 sends 1 of type 1 where 2 of type 0")
expect_caught(no-receive "NCCL needs a member's send to itself and its receive in one group")
