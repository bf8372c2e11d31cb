# `cmake --install` and CPack. The tree may be moved, so its folders are fixed and it holds no path
# to itself. It keeps finding the other libraries where they were when it was built.
include(CMakePackageConfigHelpers)
set_target_properties(harrow harrow_library PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

# conda's linker looks for a library's own needs only below its sysroot, unless it is told. The
# system's g++ links an older libstdc++ than PROJ's, so the program must load the environment's.
if(HARROW_ENV AND EXISTS "${HARROW_ENV}/conda-meta")
  set(hint "--allow-shlib-undefined,-rpath-link,${HARROW_ENV}/lib,-rpath,${HARROW_ENV}/lib")
  target_link_options(harrow_library INTERFACE "LINKER:${hint}")
  string(REPLACE " " "\\ " HARROW_LINK_HINT "-Wl,${hint}")
endif()

add_custom_command(OUTPUT harrow.1 COMMAND harrow --man-page > harrow.1 DEPENDS harrow)
add_custom_target(man_page ALL DEPENDS harrow.1)

# scripts/bundle takes only this component.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)
install(TARGETS harrow DESTINATION bin)
install(DIRECTORY include/harrow DESTINATION include)
install(DIRECTORY jobs slurm docs examples DESTINATION share/harrow USE_SOURCE_PERMISSIONS)
install(PROGRAMS scripts/export_model.py DESTINATION share/harrow)
install(FILES "${PROJECT_BINARY_DIR}/harrow.1" DESTINATION share/man/man1)
install(FILES src/cli/completion.bash DESTINATION share/bash-completion/completions RENAME harrow)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
install(TARGETS harrow_library EXPORT harrow DESTINATION lib)
install(EXPORT harrow NAMESPACE harrow:: FILE harrow-config.cmake DESTINATION lib/cmake/harrow)
write_basic_package_version_file(harrow-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/harrow-config-version.cmake" DESTINATION lib/cmake/harrow)
configure_file(cmake/harrow.pc.in harrow.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/harrow.pc" DESTINATION lib/pkgconfig)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME harrow-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "^${PROJECT_SOURCE_DIR}/([.]git/|[.]env|build|out/|dist/)" /__pycache__/)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
