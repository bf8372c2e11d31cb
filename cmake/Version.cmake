# The versions stand once, in the public header.
set(header "${CMAKE_CURRENT_LIST_DIR}/../include/harrow/version.h")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
file(READ "${header}" versions)
string(REGEX REPLACE ".*#define HARROW_VERSION \"([0-9.]+)\".*" "\\1" HARROW_VERSION "${versions}")
string(REGEX REPLACE ".*#define HARROW_ABI_VERSION ([0-9]+).*" "\\1" HARROW_ABI_VERSION "${versions}")
