# Ranks must be started by the mpirun of the MPI that they link. The program and the tests know it
# as HARROW_MPIRUN, users as build/mpirun, and ctest puts it first in PATH.
get_filename_component(mpi_programs "${MPI_C_COMPILER}" DIRECTORY)
find_program(HARROW_MPIRUN mpirun HINTS "${mpi_programs}" NO_CMAKE_PATH REQUIRED)
target_compile_definitions(harrow_dependencies INTERFACE HARROW_MPIRUN="${HARROW_MPIRUN}")

# Not a link, as mpirun finds its installation from the name that it was called by.
file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/mpirun"
     CONTENT "#!/bin/sh\nexec '${HARROW_MPIRUN}' \"$@\"\n"
     FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
                      WORLD_EXECUTE)

configure_file("${CMAKE_CURRENT_LIST_DIR}/TestEnvironment.cmake.in" TestEnvironment.cmake @ONLY)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES
             "${PROJECT_BINARY_DIR}/TestEnvironment.cmake")
