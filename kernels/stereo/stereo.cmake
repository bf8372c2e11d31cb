# Nothing reads the floating-point flags, and without them the stages' choices become vector blends.
set_property(SOURCE "${CMAKE_CURRENT_LIST_DIR}/stereo.c"
             "${CMAKE_CURRENT_LIST_DIR}/../rectify/rectify.c" APPEND PROPERTY COMPILE_OPTIONS
             -fno-trapping-math)
