# The simulated device; see README.md.
set(HARROW_SIM_DIR "${CMAKE_CURRENT_SOURCE_DIR}" CACHE INTERNAL "")

# Adds .cu files to a target, to be built by the host compiler with their accesses checked.
function(harrow_simulated_sources target)
  set(flags -include "${HARROW_SIM_DIR}/include/nvcc.h" -O2 -Wno-unknown-pragmas -U_FORTIFY_SOURCE
            -fno-builtin-memcpy -fno-builtin-memmove -fno-builtin-memset -fno-strict-aliasing
            -fno-sanitize=all -fsanitize=thread,bounds,shift-exponent -fno-sanitize-recover=all
            $<$<CXX_COMPILER_ID:GNU>:--param=tsan-instrument-func-entry-exit=0>
            -ftls-model=initial-exec -fno-semantic-interposition)
  # Through a file of another name, so that nvcc can build the same source in the same folder.
  foreach(source IN LISTS ARGN)
    get_filename_component(source "${source}" ABSOLUTE)
    file(RELATIVE_PATH name "${HARROW_ROOT}" "${source}")
    set(wrapper "${CMAKE_CURRENT_BINARY_DIR}/simulated/${name}.cpp")
    file(CONFIGURE OUTPUT "${wrapper}" CONTENT "#include \"@name@\"\n" @ONLY)
    set_source_files_properties("${wrapper}" PROPERTIES COMPILE_OPTIONS "${flags}")
    target_sources(${target} PRIVATE "${wrapper}")
  endforeach()
endfunction()

# Links a program to the simulated device in place of the real one.
function(harrow_simulate target)
  target_link_libraries(${target} PRIVATE harrow_sim)
  set_target_properties(${target} PROPERTIES HARROW_SIMULATED ON ENABLE_EXPORTS ON)
endfunction()

# Objects, not an archive: weak references and dlsym pull nothing out of an archive.
file(GLOB sim_sources CONFIGURE_DEPENDS *.cpp)
file(GLOB_RECURSE shipped_sources CONFIGURE_DEPENDS "${HARROW_ROOT}/kernels/*.cu")
list(FILTER shipped_sources EXCLUDE REGEX "/CMakeFiles/")
add_library(harrow_sim OBJECT ${sim_sources})
harrow_simulated_sources(harrow_sim ${shipped_sources})
target_include_directories(harrow_sim BEFORE PUBLIC include)
target_compile_definitions(harrow_sim PRIVATE HARROW_CUDA_LIBRARY_DIR="")
target_link_libraries(harrow_sim INTERFACE harrow_kernels)
# Sanitizers cannot follow a switch of stacks.
target_compile_options(harrow_sim PRIVATE -O2 -fno-sanitize=all -ftls-model=initial-exec
                       -fno-semantic-interposition)

# clang-tidy knows neither gcc's default language level nor where conda's keeps the C++ library.
set(library_folders ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
list(FILTER library_folders INCLUDE REGEX "/c\\+\\+(/|$)")
list(TRANSFORM library_folders PREPEND -isystem)
target_compile_options(harrow_sim PRIVATE -std=gnu++17 ${library_folders})

add_executable(runtime-check-sim)
harrow_simulated_sources(runtime-check-sim runtime_check.cu)
harrow_simulate(runtime-check-sim)
add_test(NAME sim_runtime_check COMMAND runtime-check-sim)
add_test(NAME sim_without_cusolver COMMAND runtime-check-sim)
set_tests_properties(sim_without_cusolver PROPERTIES ENVIRONMENT HARROW_SIM_MISSING_LIBRARY=cusolver
                     PASS_REGULAR_EXPRESSION "ok CUB scan\nFAILED cuSOLVER: cannot load libcusolver")

# The same check for a card, which scripts/gpu-check runs.
if(HARROW_HAVE_CUDA)
  enable_language(CUDA)
  add_executable(runtime-check runtime_check.cu)
  target_link_libraries(runtime-check PRIVATE harrow_kernels)
  harrow_use_cuda(runtime-check)
  add_test(NAME runtime_check COMMAND runtime-check)
  set_tests_properties(runtime_check PROPERTIES SKIP_RETURN_CODE 77)
endif()

add_executable(kernel-bench-sim ../kernels/bench_main.c)
harrow_simulate(kernel-bench-sim)

if(NOT TARGET harrow_core)
  return()
endif()

add_executable(harrow-sim "${HARROW_ROOT}/src/cli/main.c")
target_link_libraries(harrow-sim PRIVATE harrow_core)
harrow_simulate(harrow-sim)
harrow_host_plugins(harrow-sim)
set_target_properties(harrow-sim PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

add_test(NAME gpu_check COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check-gpu-check" "${PROJECT_BINARY_DIR}")

# Each test_NAME.c is a cmocka program on the simulator, with any kernels of its own in NAME.cu.
file(GLOB sim_tests CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS sim_tests)
  get_filename_component(name "${source}" NAME_WE)
  string(REGEX REPLACE "^test_" "" subject ${name})
  add_executable(sim_${name} "${source}")
  target_link_libraries(sim_${name} PRIVATE harrow_test_support)
  harrow_simulate(sim_${name})
  file(GLOB own_kernels CONFIGURE_DEPENDS ${subject}.cu)
  harrow_simulated_sources(sim_${name} ${own_kernels})
  add_test(NAME sim_${name} COMMAND sim_${name})
endforeach()
