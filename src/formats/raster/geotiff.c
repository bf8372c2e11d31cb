#include <stdlib.h>

#include "formats/raster/library.h"

enum { TILE_ROWS = 256, NODATA = -9999 };

static hr_status set_crs(GDALDatasetH dataset, const hr_geotiff_plan *plan, hr_error *error)
{
    char *wkt = (char *)plan->crs;
    OGRSpatialReferenceH crs = hr_gdal.OSRNewSpatialReference(NULL);
    hr_gdal.OSRSetAxisMappingStrategy(crs, OAMS_TRADITIONAL_GIS_ORDER);
    bool is_set = hr_gdal.OSRImportFromWkt(crs, &wkt) == OGRERR_NONE;
    if (is_set && !plan->is_elevation)
        hr_gdal.OSRDemoteTo2D(crs, NULL);
    is_set = is_set && hr_gdal.GDALSetSpatialRef(dataset, crs) == CE_None;
    hr_gdal.OSRDestroySpatialReference(crs);
    return is_set ? HR_OK : hr_gdal_failed(HR_BAD_INPUT, "give a GeoTIFF its CRS", error);
}

static hr_status write_rows(GDALRasterBandH band, const hr_geotiff_plan *plan, int top,
                            float *values, hr_error *error)
{
    int rows = HR_MIN(TILE_ROWS, plan->height - top);
    HR_TRY(plan->fill(plan->context, top, rows, values, error));
    for (size_t i = 0; i < (size_t)rows * (size_t)plan->width; i++)
        values[i] = isnan(values[i]) ? NODATA : values[i];
    if (hr_gdal.GDALRasterIO(band, GF_Write, 0, top, plan->width, rows, values, plan->width, rows,
                             GDT_Float32, 0, 0) != CE_None ||
        hr_gdal.GDALFlushRasterCache(band) != CE_None)
        return hr_gdal_failed(HR_OUTPUT_FAILED, "write a GeoTIFF", error);
    return HR_OK;
}

static hr_status fill_dataset(GDALDatasetH dataset, const hr_geotiff_plan *plan, hr_error *error)
{
    GDALRasterBandH band = hr_gdal.GDALGetRasterBand(dataset, 1);
    hr_gdal.GDALSetGeoTransform(dataset, (double *)plan->geotransform);
    if (*plan->crs)
        HR_TRY(set_crs(dataset, plan, error));
    hr_gdal.GDALSetDescription(band, plan->name);
    hr_gdal.GDALSetRasterNoDataValue(band, NODATA);
    hr_gdal.GDALSetRasterUnitType(band, plan->unit);

    size_t cells = (size_t)HR_MIN(TILE_ROWS, plan->height) * (size_t)plan->width;
    float *values = hr_alloc_data(cells, sizeof(float), error);
    hr_status status = values ? HR_OK : HR_NO_MEMORY;
    for (int top = 0; top < plan->height && status == HR_OK; top += TILE_ROWS)
        status = write_rows(band, plan, top, values, error);
    free(values);
    return status;
}

static hr_status write_dataset(const char *path, const hr_geotiff_plan *plan, hr_error *error)
{
    char *options[] = {"TILED=YES", "COMPRESS=DEFLATE", "PREDICTOR=3", "BIGTIFF=IF_SAFER", NULL};
    hr_gdal.CPLErrorReset();
    GDALDatasetH dataset = hr_gdal.GDALCreate(hr_gdal.GDALGetDriverByName("GTiff"), path,
                                              plan->width, plan->height, 1, GDT_Float32, options);
    if (!dataset)
        return hr_gdal_failed(HR_OUTPUT_FAILED, "create a GeoTIFF", error);
    hr_status status = fill_dataset(dataset, plan, error);
    hr_gdal.CPLErrorReset();
    hr_gdal.GDALClose(dataset);
    if (status == HR_OK && hr_gdal_has_failed())
        status = hr_gdal_failed(HR_OUTPUT_FAILED, "finish a GeoTIFF", error);
    return status;
}

hr_status hr_geotiff_write(const char *path, const hr_geotiff_plan *plan, hr_error *error)
{
    /* Room for a row of tiles. */
    int64_t cache_bytes =
        ((int64_t)plan->width + TILE_ROWS) * TILE_ROWS * 2 * (int64_t)sizeof(float);
    hr_gdal_reserve_cache(cache_bytes);
    /* No .aux.xml is to be left beside it. */
    hr_gdal.CPLSetThreadLocalConfigOption("GDAL_PAM_ENABLED", "NO");
    hr_status status = write_dataset(path, plan, error);
    hr_gdal.CPLSetThreadLocalConfigOption("GDAL_PAM_ENABLED", NULL);
    hr_gdal_reserve_cache(-cache_bytes);
    return status;
}
