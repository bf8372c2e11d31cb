# The installed program keeps finding the libraries that it was built with.
set_target_properties(harrow PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS harrow DESTINATION bin)
install(DIRECTORY jobs slurm docs DESTINATION share/harrow USE_SOURCE_PERMISSIONS)
install(PROGRAMS scripts/export_model.py DESTINATION share/harrow)
