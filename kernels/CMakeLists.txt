find_package(Threads REQUIRED)

file(GLOB base_sources CONFIGURE_DEPENDS "${HARROW_ROOT}/src/base/*.c")

file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS *.c)
add_library(harrow_kernels STATIC ${base_sources} ${kernel_sources})
target_link_libraries(harrow_kernels PUBLIC Threads::Threads m)
