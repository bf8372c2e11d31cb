#include "formats/raster/geopackage.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "formats/raster/library.h"

struct hr_layer {
    OGRLayerH handle;
    size_t property_count;
};

struct hr_geopackage {
    GDALDatasetH dataset;
    bool has_begun; /* its one transaction */
    HR_LIST(hr_layer *) layers;
};

/* The file is a draft until it is renamed, so it needs no journal and no locks, which network file
 * systems may lack. A fixed date and one thread keep its bytes the same. */
static void configure_thread(bool is_writing)
{
    static const char *const settings[][2] = {{"OGR_SQLITE_JOURNAL", "MEMORY"},
                                              {"SQLITE_USE_OGR_VFS", "YES"},
                                              {"OGR_CURRENT_DATE", "2000-01-01T00:00:00.000Z"},
                                              {"OGR_GPKG_ALLOW_THREADED_RTREE", "NO"},
                                              {"GDAL_PAM_ENABLED", "NO"}};
    for (size_t i = 0; i < HR_COUNT_OF(settings); i++)
        hr_gdal.CPLSetThreadLocalConfigOption(settings[i][0], is_writing ? settings[i][1] : NULL);
}

static hr_status cannot_write(hr_error *error)
{
    return hr_gdal_failed(HR_OUTPUT_FAILED, "write a GeoPackage", error);
}

hr_status hr_geopackage_create(const char *path, hr_geopackage **package, hr_error *error)
{
    GDALDriverH driver = hr_gdal_geopackage_driver();
    *package = NULL;
    if (!driver)
        return HR_FAIL(error, HR_BAD_INPUT, "this GDAL was built without GeoPackage");
    *package = HR_NEW(hr_geopackage, 1);
    configure_thread(true);
    hr_gdal.CPLErrorReset();
    /* GDAL before 3.7 warns of later versions. */
    char *options[] = {"VERSION=1.2", NULL};
    GDALDatasetH dataset = hr_gdal.GDALCreate(driver, path, 0, 0, 0, GDT_Unknown, options);
    (*package)->dataset = dataset;
    (*package)->has_begun =
        dataset && hr_gdal.GDALDatasetStartTransaction(dataset, false) == OGRERR_NONE;
    return (*package)->has_begun ? HR_OK : cannot_write(error);
}

hr_status hr_geopackage_close(hr_geopackage *package, hr_status status, hr_error *error)
{
    if (!package)
        return status;
    hr_gdal.CPLErrorReset();
    bool is_whole = status == HR_OK && package->has_begun &&
                    hr_gdal.GDALDatasetCommitTransaction(package->dataset) == OGRERR_NONE;
    if (package->dataset)
        hr_gdal.GDALClose(package->dataset);
    if (status == HR_OK && (!is_whole || hr_gdal_has_failed()))
        status = cannot_write(error);
    configure_thread(false);
    for (size_t i = 0; i < package->layers.count; i++)
        free(package->layers.items[i]);
    free((void *)package->layers.items);
    free(package);
    return status;
}

/* NULL if the text is empty or no CRS. */
static OGRSpatialReferenceH parse_crs(const char *text)
{
    char *rest = (char *)text;
    OGRSpatialReferenceH crs = hr_gdal.OSRNewSpatialReference(NULL);
    hr_gdal.OSRSetAxisMappingStrategy(crs, OAMS_TRADITIONAL_GIS_ORDER);
    if (*text && hr_gdal.OSRImportFromWkt(crs, &rest) == OGRERR_NONE)
        return crs;
    hr_gdal.OSRRelease(crs);
    return NULL;
}

bool hr_is_same_map(const char *crs, const char *other)
{
    if (hr_equal(crs, other))
        return true;
    OGRSpatialReferenceH both[2] = {parse_crs(crs), parse_crs(other)};
    bool are_same = both[0] && both[1] && hr_gdal.OSRDemoteTo2D(both[0], NULL) == OGRERR_NONE &&
                    hr_gdal.OSRDemoteTo2D(both[1], NULL) == OGRERR_NONE &&
                    hr_gdal.OSRIsSame(both[0], both[1]);
    for (int i = 0; i < 2; i++)
        if (both[i])
            hr_gdal.OSRRelease(both[i]);
    return are_same;
}

static hr_status add_field(OGRLayerH layer, const hr_property *property, hr_error *error)
{
    OGRFieldType type = property->type == HR_I64   ? OFTInteger64
                        : property->type == HR_F64 ? OFTReal
                                                   : OFTString;
    OGRFieldDefnH field = hr_gdal.OGR_Fld_Create(property->name, type);
    OGRErr outcome = hr_gdal.OGR_L_CreateField(layer, field, false);
    hr_gdal.OGR_Fld_Destroy(field);
    return outcome == OGRERR_NONE ? HR_OK : cannot_write(error);
}

hr_status hr_geopackage_add_layer(hr_geopackage *package, const hr_layer_plan *plan,
                                  hr_layer **layer, hr_error *error)
{
    hr_gdal.CPLErrorReset();
    OGRSpatialReferenceH crs = parse_crs(plan->crs);
    if (!crs && *plan->crs)
        return hr_gdal_failed(HR_BAD_INPUT, "give a GeoPackage its CRS", error);
    OGRLayerH handle =
        hr_gdal.GDALDatasetCreateLayer(package->dataset, plan->name, crs,
                                       plan->has_solids ? wkbMultiPolygon25D : wkbPolygon, NULL);
    if (crs)
        hr_gdal.OSRRelease(crs);
    if (!handle)
        return cannot_write(error);
    for (size_t i = 0; i < plan->property_count; i++)
        HR_TRY(add_field(handle, &plan->properties[i], error));
    *layer = HR_NEW(hr_layer, 1);
    **layer = (hr_layer){handle, plan->property_count};
    HR_PUSH(package->layers, *layer);
    return HR_OK;
}

/* Takes the geometry. */
static hr_status add_feature(hr_layer *layer, OGRGeometryH geometry, const hr_property *properties,
                             hr_error *error)
{
    OGRFeatureH feature = hr_gdal.OGR_F_Create(hr_gdal.OGR_L_GetLayerDefn(layer->handle));
    hr_gdal.OGR_F_SetGeometryDirectly(feature, geometry);
    for (int i = 0; i < (int)layer->property_count; i++) {
        const hr_property *property = &properties[i];
        if (property->type == HR_I64)
            hr_gdal.OGR_F_SetFieldInteger64(feature, i, property->whole);
        else if (property->type == HR_F64 && !isnan(property->real))
            hr_gdal.OGR_F_SetFieldDouble(feature, i, property->real);
        else if (property->type == HR_TEXT && *property->text)
            hr_gdal.OGR_F_SetFieldString(feature, i, property->text);
    }
    OGRErr outcome = hr_gdal.OGR_L_CreateFeature(layer->handle, feature);
    hr_gdal.OGR_F_Destroy(feature);
    return outcome == OGRERR_NONE ? HR_OK : cannot_write(error);
}

hr_status hr_layer_add_polygon(hr_layer *layer, const char *wkt, const hr_property *properties,
                               hr_error *error)
{
    char *rest = (char *)wkt;
    OGRGeometryH polygon = NULL;
    if (*wkt && hr_gdal.OGR_G_CreateFromWkt(&rest, NULL, &polygon) != OGRERR_NONE)
        return HR_FAIL(error, HR_BAD_INPUT, "a polygon is not WKT");
    return add_feature(layer, polygon, properties, error);
}

static void put_wkb_header(hr_bytes *wkb, uint32_t type, uint32_t parts)
{
    uint8_t order = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? wkbNDR : wkbXDR;
    HR_PUT(wkb, order);
    HR_PUT(wkb, type);
    HR_PUT(wkb, parts);
}

hr_status hr_layer_add_solid(hr_layer *layer, const double (*xyz)[3], const uint32_t (*faces)[3],
                             size_t face_count, const hr_property *properties, hr_error *error)
{
    enum { POLYGON_Z = 1003, MULTIPOLYGON_Z = 1006 };
    const uint32_t ring_points = 4;
    hr_bytes wkb = {0};
    put_wkb_header(&wkb, MULTIPOLYGON_Z, (uint32_t)face_count);
    for (size_t face = 0; face < face_count; face++) {
        put_wkb_header(&wkb, POLYGON_Z, 1);
        HR_PUT(&wkb, ring_points);
        for (uint32_t i = 0; i < ring_points; i++)
            hr_put(&wkb, xyz[faces[face][i % 3]], sizeof *xyz);
    }
    OGRGeometryH solid = NULL;
    OGRErr outcome = hr_gdal.OGR_G_CreateFromWkbEx(wkb.items, NULL, &solid, wkb.count);
    free(wkb.items);
    if (outcome != OGRERR_NONE)
        return hr_gdal_failed(HR_BAD_INPUT, "make a solid of a mesh", error);
    return add_feature(layer, solid, properties, error);
}
