# Nothing reads the floating-point flags, and without them the rows' choices become vector blends.
set_property(SOURCE "${CMAKE_CURRENT_LIST_DIR}/rows.c" "${CMAKE_CURRENT_LIST_DIR}/rms.c" APPEND
             PROPERTY COMPILE_OPTIONS -fno-trapping-math -funroll-loops)
