# Nothing reads the floating-point flags, and without them the passes' choices need no branches.
set_property(SOURCE "${CMAKE_CURRENT_LIST_DIR}/label.c" "${CMAKE_CURRENT_LIST_DIR}/passes.c" APPEND
             PROPERTY COMPILE_OPTIONS -fno-trapping-math)
