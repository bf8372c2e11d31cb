# The public API is in both the library and the program. Neither loads the other.

add_library(harrow_library SHARED $<TARGET_OBJECTS:harrow_api>)
target_link_libraries(harrow_library PRIVATE harrow_core)
target_include_directories(harrow_library INTERFACE $<BUILD_INTERFACE:${HARROW_ROOT}/include>
                           $<INSTALL_INTERFACE:include>)
# It is never unloaded, because MPI and HDF5 keep pointers into it.
target_link_options(harrow_library PRIVATE LINKER:-z,nodelete LINKER:--no-undefined
                    "LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/library.map")
set_target_properties(harrow_library PROPERTIES OUTPUT_NAME harrow EXPORT_NAME harrow
                      SOVERSION ${HARROW_ABI_VERSION} VERSION ${HARROW_ABI_VERSION}.${HARROW_VERSION}
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}"
                      LINK_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/library.map")

# Lets a program that is linked to harrow_core load plug-ins. It takes the library's soname, so a
# plug-in that was linked to libharrow is bound to the program, and no second copy is loaded.
function(harrow_host_plugins target)
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:harrow_api>)
  target_link_options(${target} PRIVATE LINKER:-soname,libharrow.so.${HARROW_ABI_VERSION}
                      "LINKER:--dynamic-list=${HARROW_ROOT}/src/api/program.list")
endfunction()
