# Builds with the compilers and libraries in .env/, if scripts/setup has made it.
# -DHARROW_ENV= builds with the system's or the loaded modules' instead.
set(HARROW_ENV "${CMAKE_CURRENT_LIST_DIR}/../.env" CACHE PATH "A conda environment to build with")
if(HARROW_ENV AND EXISTS "${HARROW_ENV}/conda-meta")
  get_filename_component(HARROW_ENV "${HARROW_ENV}" REALPATH)
  cmake_host_system_information(RESULT machine QUERY OS_PLATFORM)
  string(REPLACE ppc64le powerpc64le triplet "${machine}-conda-linux-gnu")
  set(CMAKE_C_COMPILER "${HARROW_ENV}/bin/${triplet}-gcc" CACHE FILEPATH "")
  set(CMAKE_CXX_COMPILER "${HARROW_ENV}/bin/${triplet}-g++" CACHE FILEPATH "")
  set(CMAKE_CUDA_HOST_COMPILER "${CMAKE_CXX_COMPILER}" CACHE FILEPATH "")
  set(MPI_HOME "${HARROW_ENV}")
  list(PREPEND CMAKE_PREFIX_PATH "${HARROW_ENV}")
  set(ENV{PATH} "${HARROW_ENV}/bin:$ENV{PATH}")
endif()
