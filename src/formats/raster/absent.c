/* In place of the rest of this folder, in a build without GDAL. */
#include "formats/raster/geopackage.h"
#include "formats/raster/raster.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter) */

hr_status hr_raster_load(hr_error *error)
{
    return HR_FAIL(error, HR_BAD_USAGE,
                   "this build cannot read or write rasters or GeoPackages; install GDAL's "
                   "development files and build again");
}

hr_status hr_raster_describe(const char *path, hr_raster_header *header, hr_error *error)
{
    return hr_raster_load(error);
}

void hr_raster_header_free(hr_raster_header *header)
{
}

hr_status hr_raster_open(const char *path, const hr_band_choice *choice, hr_raster_reader **reader,
                         hr_error *error)
{
    return hr_raster_load(error);
}

void hr_raster_close(hr_raster_reader *reader)
{
}

hr_status hr_raster_read(hr_raster_reader *reader, const hr_raster_window *window, hr_error *error)
{
    return hr_raster_load(error);
}

hr_status hr_geotiff_write(const char *path, const hr_geotiff_plan *plan, hr_error *error)
{
    return hr_raster_load(error);
}

hr_status hr_geopackage_create(const char *path, hr_geopackage **package, hr_error *error)
{
    return hr_raster_load(error);
}

hr_status hr_geopackage_close(hr_geopackage *package, hr_status status, hr_error *error)
{
    return status;
}

hr_status hr_geopackage_add_layer(hr_geopackage *package, const hr_layer_plan *plan,
                                  hr_layer **layer, hr_error *error)
{
    return hr_raster_load(error);
}

hr_status hr_layer_add_polygon(hr_layer *layer, const char *wkt, const hr_property *properties,
                               hr_error *error)
{
    return hr_raster_load(error);
}

hr_status hr_layer_add_solid(hr_layer *layer, const double (*xyz)[3], const uint32_t (*faces)[3],
                             size_t face_count, const hr_property *properties, hr_error *error)
{
    return hr_raster_load(error);
}

bool hr_is_same_map(const char *crs, const char *other)
{
    return hr_equal(crs, other);
}

/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */
