# The libraries that src/ needs; kernels/ finds its own.
find_package(PkgConfig REQUIRED)
find_package(MPI REQUIRED COMPONENTS C)
find_package(HDF5 1.10 REQUIRED COMPONENTS C)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(PROJ REQUIRED IMPORTED_TARGET proj)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(DEFLATE REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(BAGS REQUIRED IMPORTED_TARGET libzstd liblz4)
pkg_check_modules(IMAGES REQUIRED IMPORTED_TARGET libjpeg libpng libtiff-4>=4.5 libwebpdemux libwebp)

add_library(harrow_dependencies INTERFACE)
target_link_libraries(harrow_dependencies INTERFACE MPI::MPI_C HDF5::HDF5 PkgConfig::YAML
                      PkgConfig::PROJ PkgConfig::XXHASH PkgConfig::DEFLATE PkgConfig::IMAGES
                      PkgConfig::BAGS)

find_path(LASZIP_INCLUDE_DIR laszip/laszip_api.h)
find_library(LASZIP_LIBRARY laszip)
if(LASZIP_INCLUDE_DIR AND LASZIP_LIBRARY)
  target_include_directories(harrow_dependencies SYSTEM INTERFACE "${LASZIP_INCLUDE_DIR}")
  target_link_libraries(harrow_dependencies INTERFACE "${LASZIP_LIBRARY}")
  target_compile_definitions(harrow_dependencies INTERFACE HARROW_HAVE_LASZIP)
else()
  message(STATUS "No LASzip: this build reads LAS, but not LAZ or COPC")
endif()

# Only the header: the library is loaded when a job has a model.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h
          PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(ONNXRUNTIME_INCLUDE_DIR)
  target_include_directories(harrow_dependencies SYSTEM INTERFACE "${ONNXRUNTIME_INCLUDE_DIR}")
  target_compile_definitions(harrow_dependencies INTERFACE HARROW_HAVE_ONNXRUNTIME)
else()
  message(STATUS "No ONNX Runtime: this build has no `detect` or `infer`")
endif()

# Only FFmpeg's headers are used here: its libraries are loaded when a job needs them.
option(HARROW_FFMPEG "Read video, if FFmpeg 5.1 or later is found" ON)
if(HARROW_FFMPEG)
  pkg_check_modules(FFMPEG QUIET libavformat>=59.27 libavcodec libavutil libswscale)
endif()
if(HARROW_FFMPEG AND FFMPEG_FOUND)
  set(HARROW_HAVE_FFMPEG ON)
  target_include_directories(harrow_dependencies SYSTEM INTERFACE ${FFMPEG_INCLUDE_DIRS})
  target_compile_definitions(harrow_dependencies INTERFACE HARROW_HAVE_FFMPEG)
else()
  message(STATUS "No FFmpeg: this build reads folders of frames, but not video")
endif()

# Likewise GDAL, whose library is named after the version of its interface.
option(HARROW_GDAL "Read orthophotos and write GeoTIFF, if GDAL 3.6 or later is found" ON)
if(HARROW_GDAL)
  pkg_check_modules(GDAL QUIET gdal>=3.6)
endif()
if(HARROW_GDAL AND GDAL_FOUND)
  set(HARROW_HAVE_GDAL ON)
  file(REAL_PATH "${GDAL_LIBDIR}/libgdal.so" gdal_file)
  string(REGEX MATCH "libgdal\\.so(\\.[0-9]+)?" HARROW_GDAL_LIBRARY "${gdal_file}")
else()
  message(STATUS "No GDAL: this build has no `colorize` and no export to GeoTIFF")
endif()
