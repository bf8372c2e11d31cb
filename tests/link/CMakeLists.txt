# The NCCL link on its own: on real GPUs for scripts/gpu-check, and on the simulator.
if(HARROW_HAVE_CUDA)
  add_executable(link_check link_check.c)
  target_link_libraries(link_check PRIVATE harrow_kernels)
  add_test(NAME link_check COMMAND link_check)
  set_tests_properties(link_check PROPERTIES SKIP_RETURN_CODE 77)

  include(../support/ApiCheck.cmake)
  harrow_check_api(nccl)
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
