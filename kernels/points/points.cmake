# Each vector path is compiled for its own instruction set, and chosen at run time.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties("${CMAKE_CURRENT_LIST_DIR}/cpu/avx2.c" PROPERTIES
                              COMPILE_OPTIONS "-mavx2;-mfma")
  set_source_files_properties("${CMAKE_CURRENT_LIST_DIR}/cpu/avx512.c" PROPERTIES
                              COMPILE_OPTIONS "-mfma;-mavx512f;-mavx512vl;-mavx512dq;-mavx512bw")
endif()

find_package(LAPACK QUIET)
if(LAPACK_FOUND)
  target_link_libraries(harrow_kernels PRIVATE LAPACK::LAPACK)
  set_source_files_properties("${CMAKE_CURRENT_LIST_DIR}/cpu/lapack.c" PROPERTIES
                              COMPILE_DEFINITIONS HARROW_HAVE_LAPACK)
else()
  message(STATUS "No LAPACK: `solver: library` works on a GPU only")
endif()
