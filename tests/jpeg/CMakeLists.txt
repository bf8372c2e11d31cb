# nvJPEG on its own: on a real GPU for scripts/gpu-check, and on the simulator.
if(HARROW_HAVE_CUDA)
  add_executable(jpeg-check jpeg_check.c)
  target_link_libraries(jpeg-check PRIVATE harrow_kernels)
  add_test(NAME jpeg_check COMMAND jpeg-check)
  set_tests_properties(jpeg_check PROPERTIES SKIP_RETURN_CODE 77)

  include(../support/ApiCheck.cmake)
  harrow_check_api(nvjpeg)
endif()

add_executable(jpeg-check-sim jpeg_check.c)
harrow_simulate(jpeg-check-sim)
add_test(NAME sim_jpeg_check COMMAND jpeg-check-sim)
