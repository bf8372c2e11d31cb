# Turns the style sheet into the numbers of an array's initialiser, for page.c.
set(style "${CMAKE_CURRENT_LIST_DIR}/style.css")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${style}")
file(READ "${style}" style_bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," style_bytes "${style_bytes}")
file(CONFIGURE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/embedded/report/style.inc" CONTENT "${style_bytes}\n")
set_property(SOURCE "${CMAKE_CURRENT_LIST_DIR}/page.c" APPEND PROPERTY INCLUDE_DIRECTORIES
             "${CMAKE_CURRENT_BINARY_DIR}/embedded")
