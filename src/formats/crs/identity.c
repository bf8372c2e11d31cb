#include "formats/crs/identity.h"

#include <ctype.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/hash.h"

/* Spellings differ in their last digits, so numbers count to the nearest `step`. */
static uint64_t hash_rounded(double value, double step, uint64_t seed)
{
    double steps = rint(value / step) + 0.0; /* adding turns -0 into 0 */
    return hr_hash(&steps, sizeof steps, seed);
}

/* Ignores case, punctuation, and what ESRI and EPSG put around a datum's name. */
static uint64_t hash_name(const char *name)
{
    uint64_t hash = 1;
    const char *end = strstr(name, " ensemble");
    for (name += strncmp(name, "D_", 2) == 0 ? 2 : 0; *name && name != end; name++) {
        int letter = tolower((unsigned char)*name);
        if (isalnum(letter))
            hash = hr_hash(&letter, sizeof letter, hash);
    }
    return hash;
}

/* The database's own entry for a datum, by its code or else by its name or an alias. */
static PJ *official_datum(PJ_CONTEXT *proj, const PJ *datum)
{
    const char *authority = proj_get_id_auth_name(datum, 0), *code = proj_get_id_code(datum, 0);
    PJ_TYPE type = proj_get_type(datum);
    PJ *found = authority && code ? proj_create_from_database(proj, authority, code,
                                                              PJ_CATEGORY_DATUM, false, NULL)
                                  : NULL;
    if (found)
        return found;
    PJ_OBJ_LIST *matches =
        proj_create_from_name(proj, "EPSG", proj_get_name(datum), &type, 1, false, 1, NULL);
    if (matches && proj_list_get_count(matches) > 0)
        found = proj_list_get(proj, matches, 0);
    proj_list_destroy(matches);
    return found;
}

uint64_t hr_datum_identity(PJ_CONTEXT *proj, const PJ *datum)
{
    const char *name = datum ? proj_get_name(datum) : NULL;
    if (!name || strcasestr(name, "unknown") || strcasestr(name, "unnamed"))
        return 0;
    PJ *official = official_datum(proj, datum);
    uint64_t hash = hash_name(official ? proj_get_name(official) : name);
    proj_destroy(official);
    return hash;
}

/* PROJ gives every dialect's methods and parameters EPSG's names, but not always EPSG's codes. */
static uint64_t hash_parameter(PJ_CONTEXT *proj, const PJ *projection, int index)
{
    const char *name, *category;
    double value, to_si;
    if (!proj_coordoperation_get_param(proj, projection, index, &name, NULL, NULL, &value, NULL,
                                       &to_si, NULL, NULL, NULL, &category) ||
        value == 0)
        return 0;
    /* A cone's two standard parallels come in either order. */
    const char *label = strstr(name, "standard parallel") ? "parallel" : name;
    bool is_length = category && hr_equal(category, "linear");
    value *= to_si;
    if (category && hr_equal(category, "angular") && value < 0)
        value += 2 * M_PI;
    return hash_rounded(value, is_length ? 0.01 : 1e-7, hash_name(label));
}

static uint64_t hash_projection(PJ_CONTEXT *proj, const PJ *crs)
{
    PJ *projection = proj_crs_get_coordoperation(proj, crs);
    const char *name;
    uint64_t hash = 0;
    if (projection && proj_coordoperation_get_method_info(proj, projection, &name, NULL, NULL)) {
        hash = hash_name(name);
        for (int i = 0; i < proj_coordoperation_get_param_count(proj, projection); i++)
            hash += hash_parameter(proj, projection, i);
    }
    proj_destroy(projection);
    return hash;
}

uint64_t hr_horizontal_identity(PJ_CONTEXT *proj, const PJ *crs)
{
    PJ *datum = proj_crs_get_datum_forced(proj, crs);
    PJ *ellipsoid = proj_get_ellipsoid(proj, crs);
    double radius = 0;
    if (ellipsoid)
        proj_ellipsoid_get_parameters(proj, ellipsoid, &radius, NULL, NULL, NULL);
    uint64_t hash = hash_rounded(radius, 1, hr_datum_identity(proj, datum));
    if (proj_get_type(crs) == PJ_TYPE_PROJECTED_CRS)
        hash += hash_projection(proj, crs);
    proj_destroy(ellipsoid);
    proj_destroy(datum);
    return hash | 1;
}
