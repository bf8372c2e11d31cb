# Each path is compiled for its own instruction set, and chosen at run time. They are vectorised by
# hand, and the compiler's attempts on the loops that remain make those slower.
set(cpu "${CMAKE_CURRENT_LIST_DIR}/cpu")
set_property(SOURCE "${cpu}/plain.c" "${cpu}/avx2.c" "${cpu}/avx512.c" APPEND PROPERTY
             COMPILE_OPTIONS -fno-tree-vectorize)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_property(SOURCE "${cpu}/avx2.c" APPEND PROPERTY COMPILE_OPTIONS -mavx2 -mfma)
  set_property(SOURCE "${cpu}/avx512.c" APPEND PROPERTY COMPILE_OPTIONS -mfma -mavx512f -mavx512vl
               -mavx512dq -mavx512bw)
endif()

find_package(LAPACK QUIET)
if(LAPACK_FOUND)
  target_link_libraries(harrow_kernels PRIVATE LAPACK::LAPACK)
  set_property(SOURCE "${cpu}/lapack.c" "${CMAKE_CURRENT_LIST_DIR}/../graph/dense.c" APPEND PROPERTY
               COMPILE_DEFINITIONS HARROW_HAVE_LAPACK)
else()
  message(STATUS "No LAPACK: `solver: library` works on a GPU only, and slam uses a slower solver")
endif()
