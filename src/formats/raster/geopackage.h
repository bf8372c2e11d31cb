/* Writing a GeoPackage through GDAL, once hr_raster_load has succeeded. Trouble with the file is
 * HR_OUTPUT_FAILED. The same calls give the same bytes. */
#pragma once

#include "base/table.h"

typedef struct hr_geopackage hr_geopackage;
typedef struct hr_layer hr_layer; /* lasts as long as its package */

hr_status hr_geopackage_create(const char *path, hr_geopackage **package, hr_error *error);

/* Returns `status` if that is a failure already. Accepts NULL. */
hr_status hr_geopackage_close(hr_geopackage *package, hr_status status, hr_error *error);

/* One of a feature's properties. NaN and an empty text are stored as null. */
typedef struct {
    const char *name;
    hr_type type; /* HR_I64, HR_F64 or HR_TEXT */
    union {
        int64_t whole;
        double real;
        const char *text;
    };
} hr_property;

typedef struct {
    const char *name;
    const char *crs; /* WKT, or empty */
    bool has_solids; /* rather than polygons in plan */
    const hr_property *properties;
    size_t property_count;
} hr_layer_plan;

hr_status hr_geopackage_add_layer(hr_geopackage *package, const hr_layer_plan *plan,
                                  hr_layer **layer, hr_error *error);

/* The properties are those of the layer's plan. A polygon that is not WKT is HR_BAD_INPUT. */
hr_status hr_layer_add_polygon(hr_layer *layer, const char *wkt, const hr_property *properties,
                               hr_error *error);
hr_status hr_layer_add_solid(hr_layer *layer, const double (*xyz)[3], const uint32_t (*faces)[3],
                             size_t face_count, const hr_property *properties, hr_error *error);

/* Whether two CRSs, as WKT or empty, put a point in the same place on the map. */
bool hr_is_same_map(const char *crs, const char *other);
