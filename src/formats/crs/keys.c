#include "formats/crs/keys.h"

#include <endian.h>
#include <math.h>
#include <proj_experimental.h>
#include <stdio.h>
#include <string.h>

#include "formats/hash.h"

enum {
    KEY_MODEL = 1024,
    KEY_GEODETIC_CRS = 2048,
    KEY_DATUM = 2050,
    KEY_ELLIPSOID = 2056,
    KEY_SEMI_MAJOR_AXIS = 2057,
    KEY_INVERSE_FLATTENING = 2059,
    KEY_PROJECTED_CRS = 3072,
    KEY_PROJECTION = 3074,
    KEY_METHOD = 3075,
    KEY_UNIT = 3076,
    KEY_UNIT_SIZE = 3077,
    KEY_PARALLEL_1 = 3078,
    KEY_PARALLEL_2 = 3079,
    KEY_NATURAL_LONGITUDE = 3080,
    KEY_NATURAL_LATITUDE = 3081,
    KEY_FALSE_EASTING = 3082,
    KEY_FALSE_NORTHING = 3083,
    KEY_ORIGIN_LONGITUDE = 3084,
    KEY_ORIGIN_LATITUDE = 3085,
    KEY_ORIGIN_EASTING = 3086,
    KEY_ORIGIN_NORTHING = 3087,
    KEY_CENTRE_LONGITUDE = 3088,
    KEY_CENTRE_LATITUDE = 3089,
    KEY_SCALE = 3092,
    KEY_LAST_PARAMETER = 3096,
    KEY_VERTICAL_CRS = 4096,
    KEY_VERTICAL_DATUM = 4098,
    KEY_VERTICAL_UNIT = 4099,
};

enum { MODEL_PROJECTED = 1, MODEL_GEOGRAPHIC, MODEL_GEOCENTRIC };
enum { USER_DEFINED = 32767, IN_DOUBLES = 34736 };

enum {
    METHOD_TRANSVERSE_MERCATOR = 1,
    METHOD_LAMBERT_CONIC_2SP = 8,
    METHOD_LAMBERT_CONIC_1SP = 9,
    METHOD_LAMBERT_AZIMUTHAL = 10,
    METHOD_ALBERS = 11,
    METHOD_OBLIQUE_STEREOGRAPHIC = 16,
};

typedef struct {
    PJ_CONTEXT *proj;
    const hr_crs_records *records;
} reader;

/* `otherwise` if the key is missing or is not a number. */
static double number_of(const reader *in, int key, double otherwise)
{
    const hr_crs_records *records = in->records;
    for (size_t at = 8; at + 8 <= records->keys.count; at += 8) {
        uint16_t entry[4]; /* the key, where its value is, a count, and the value or its index */
        memcpy(entry, records->keys.items + at, sizeof entry);
        size_t value = le16toh(entry[3]);
        if (le16toh(entry[0]) != key)
            continue;
        if (entry[1] == 0)
            return (double)value;
        if (le16toh(entry[1]) != IN_DOUBLES || value >= records->doubles.count / 8)
            break;
        uint64_t bits;
        double number;
        memcpy(&bits, records->doubles.items + 8 * value, 8);
        bits = le64toh(bits);
        memcpy(&number, &bits, 8);
        return isfinite(number) ? number : otherwise;
    }
    return otherwise;
}

/* 0 if it is missing, user-defined or private. */
static int code_of(const reader *in, int key)
{
    double code = number_of(in, key, 0);
    return code > 0 && code < USER_DEFINED ? (int)code : 0;
}

static PJ *look_up(const reader *in, int code, PJ_CATEGORY category)
{
    char text[16];
    snprintf(text, sizeof text, "%d", code);
    return code ? proj_create_from_database(in->proj, "EPSG", text, category, false, NULL) : NULL;
}

/* 0 unless the key names a unit of length. */
static double unit_of(const reader *in, int key)
{
    static const double common[] = {1, HR_METRES_PER_FOOT, HR_METRES_PER_US_FOOT};
    int code = code_of(in, key);
    if (code >= 9001 && code <= 9003)
        return common[code - 9001];
    char text[16];
    double metres;
    const char *category;
    snprintf(text, sizeof text, "%d", code);
    bool found =
        code && proj_uom_get_info_from_database(in->proj, "EPSG", text, NULL, &metres, &category);
    return found && strcmp(category, "linear") == 0 ? metres : 0;
}

static PJ *make_geodetic_crs(const reader *in)
{
    PJ *crs = look_up(in, code_of(in, KEY_GEODETIC_CRS), PJ_CATEGORY_CRS);
    if (crs)
        return crs;
    PJ *axes = proj_create_ellipsoidal_2D_cs(in->proj, PJ_ELLPS2D_LATITUDE_LONGITUDE, NULL, 0);
    PJ *datum = look_up(in, code_of(in, KEY_DATUM), PJ_CATEGORY_DATUM);
    double radius = number_of(in, KEY_SEMI_MAJOR_AXIS, 0);
    double inverse_flattening = number_of(in, KEY_INVERSE_FLATTENING, 0);
    PJ *ellipsoid = look_up(in, code_of(in, KEY_ELLIPSOID), PJ_CATEGORY_ELLIPSOID);
    if (ellipsoid)
        proj_ellipsoid_get_parameters(in->proj, ellipsoid, &radius, NULL, NULL,
                                      &inverse_flattening);
    if (datum)
        crs = proj_create_geographic_crs_from_datum(in->proj, proj_get_name(datum), datum, axes);
    else if (radius > 0)
        crs = proj_create_geographic_crs(in->proj, "unknown", "unknown", "unknown", radius,
                                         inverse_flattening, "Greenwich", 0, NULL, 0, axes);
    proj_destroy(ellipsoid);
    proj_destroy(datum);
    proj_destroy(axes);
    return crs;
}

/* Writers disagree on which of the keys for an origin goes with which method. */
static double first_of(const reader *in, int key, int second, int third)
{
    return number_of(in, key, number_of(in, second, number_of(in, third, 0)));
}

static PJ *make_projection(const reader *in, double unit)
{
    PJ *known = look_up(in, code_of(in, KEY_PROJECTION), PJ_CATEGORY_COORDINATE_OPERATION);
    if (known)
        return known;
    double latitude = first_of(in, KEY_ORIGIN_LATITUDE, KEY_NATURAL_LATITUDE, KEY_CENTRE_LATITUDE);
    double longitude =
        first_of(in, KEY_ORIGIN_LONGITUDE, KEY_NATURAL_LONGITUDE, KEY_CENTRE_LONGITUDE);
    double east = unit * number_of(in, KEY_ORIGIN_EASTING, number_of(in, KEY_FALSE_EASTING, 0));
    double north = unit * number_of(in, KEY_ORIGIN_NORTHING, number_of(in, KEY_FALSE_NORTHING, 0));
    double first = number_of(in, KEY_PARALLEL_1, 0), second = number_of(in, KEY_PARALLEL_2, 0);
    double scale = number_of(in, KEY_SCALE, 1);
    switch (code_of(in, KEY_METHOD)) {
    case METHOD_TRANSVERSE_MERCATOR:
        return proj_create_conversion_transverse_mercator(in->proj, latitude, longitude, scale,
                                                          east, north, NULL, 0, NULL, 0);
    case METHOD_LAMBERT_CONIC_2SP:
        return proj_create_conversion_lambert_conic_conformal_2sp(
            in->proj, latitude, longitude, first, second, east, north, NULL, 0, NULL, 0);
    case METHOD_LAMBERT_CONIC_1SP:
        return proj_create_conversion_lambert_conic_conformal_1sp(
            in->proj, latitude, longitude, scale, east, north, NULL, 0, NULL, 0);
    case METHOD_LAMBERT_AZIMUTHAL:
        return proj_create_conversion_lambert_azimuthal_equal_area(in->proj, latitude, longitude,
                                                                   east, north, NULL, 0, NULL, 0);
    case METHOD_ALBERS:
        return proj_create_conversion_albers_equal_area(in->proj, latitude, longitude, first,
                                                        second, east, north, NULL, 0, NULL, 0);
    case METHOD_OBLIQUE_STEREOGRAPHIC:
        return proj_create_conversion_oblique_stereographic(in->proj, latitude, longitude, scale,
                                                            east, north, NULL, 0, NULL, 0);
    default:
        return NULL;
    }
}

/* In metres, whatever the unit of the keys. */
static PJ *make_user_defined_crs(const reader *in, double unit)
{
    PJ *projection = make_projection(in, unit);
    PJ *base = projection ? make_geodetic_crs(in) : NULL;
    PJ *axes = proj_create_cartesian_2D_cs(in->proj, PJ_CART2D_EASTING_NORTHING, NULL, 0);
    PJ *crs =
        base ? proj_create_projected_crs(in->proj, "user-defined", base, projection, axes) : NULL;
    proj_destroy(axes);
    proj_destroy(base);
    proj_destroy(projection);
    return crs;
}

static uint64_t hash_projection_keys(const reader *in)
{
    uint64_t hash = 0;
    for (int key = KEY_PROJECTED_CRS; key <= KEY_LAST_PARAMETER; key++) {
        double value = key == KEY_UNIT || key == KEY_UNIT_SIZE ? 0 : number_of(in, key, 0);
        hash = hr_hash(&value, sizeof value, hash);
    }
    return hash;
}

static void read_horizontal(const reader *in, hr_keyed_crs *out)
{
    int model = code_of(in, KEY_MODEL), code = code_of(in, KEY_PROJECTED_CRS);
    bool is_projected = code || code_of(in, KEY_PROJECTION) || code_of(in, KEY_METHOD);
    double unit = unit_of(in, KEY_UNIT);
    out->metres_per_unit = unit > 0 ? unit : fmax(number_of(in, KEY_UNIT_SIZE, 0), 0);
    if (model == MODEL_GEOCENTRIC && !is_projected) {
        out->kind = HR_CRS_GEOCENTRIC;
    } else if (is_projected) {
        out->kind = HR_CRS_PLANAR;
        out->identity = hash_projection_keys(in);
        out->horizontal = look_up(in, code, PJ_CATEGORY_CRS);
        if (!out->horizontal && out->metres_per_unit == 0)
            out->unknown_code = code;
        if (!out->horizontal)
            out->horizontal =
                make_user_defined_crs(in, out->metres_per_unit > 0 ? out->metres_per_unit : 1);
    } else if (model == MODEL_GEOGRAPHIC ||
               (model != MODEL_PROJECTED && unit == 0 && code_of(in, KEY_GEODETIC_CRS))) {
        out->kind = HR_CRS_GEOGRAPHIC;
        out->horizontal = make_geodetic_crs(in);
    }
}

static PJ *keep_if_of_type(PJ *object, PJ_TYPE type)
{
    return object && proj_get_type(object) == type ? object : proj_destroy(object);
}

/* GeoTIFF 1.0 put the codes of vertical datums where those of vertical CRSs now go. */
static void read_vertical(const reader *in, hr_keyed_crs *out)
{
    int code = code_of(in, KEY_VERTICAL_CRS), datum = code_of(in, KEY_VERTICAL_DATUM);
    out->vertical_metres_per_unit = unit_of(in, KEY_VERTICAL_UNIT);
    out->vertical = keep_if_of_type(look_up(in, code, PJ_CATEGORY_CRS), PJ_TYPE_VERTICAL_CRS);
    if (!out->vertical)
        out->vertical_datum = keep_if_of_type(look_up(in, datum ? datum : code, PJ_CATEGORY_DATUM),
                                              PJ_TYPE_VERTICAL_REFERENCE_FRAME);
}

hr_keyed_crs hr_crs_from_keys(PJ_CONTEXT *proj, const hr_crs_records *records)
{
    reader in = {proj, records};
    hr_keyed_crs out = {0};
    read_horizontal(&in, &out);
    read_vertical(&in, &out);
    return out;
}
