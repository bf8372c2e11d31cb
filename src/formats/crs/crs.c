#include "formats/crs/crs.h"

#include <math.h>
#include <proj.h>
#include <proj_experimental.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/crs/identity.h"
#include "formats/crs/keys.h"
#include "formats/hash.h"

typedef struct {
    uint64_t records_hash;
    hr_crs crs;
    char *wkt; /* or NULL */
} description;

/* PROJ takes milliseconds over a CRS, and a survey's thousands of tiles have a few between them. */
static struct {
    pthread_mutex_t lock;
    PJ_CONTEXT *proj;
    description latest[256];
    size_t described;
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER};

static const char no_database[] =
    "PROJ's database, proj.db, was not found; set PROJ_DATA to the folder that holds it";

void hr_crs_records_free(hr_crs_records *records)
{
    free(records->wkt.items);
    free(records->keys.items);
    free(records->doubles.items);
    *records = (hr_crs_records){0};
}

static void ignore_message(void *context, int level, const char *message)
{
    (void)context, (void)level, (void)message;
}

static PJ_CONTEXT *start_proj(void)
{
    PJ_CONTEXT *proj = hr_must(proj_context_create());
    proj_log_func(proj, NULL, ignore_message);
    proj_context_set_enable_network(proj, false);
    return proj;
}

static PJ_CONTEXT *lock_proj(void)
{
    pthread_mutex_lock(&shared.lock);
    if (!shared.proj)
        shared.proj = start_proj();
    return shared.proj;
}

/* Files give feet to varying digits, and some give them the size of a metre. */
static double exact_unit(double metres, const char *name)
{
    if (metres == 1 && name && (strcasestr(name, "foot") || strcasestr(name, "feet")))
        return strcasestr(name, "us") ? HR_METRES_PER_US_FOOT : HR_METRES_PER_FOOT;
    if (fabs(metres - HR_METRES_PER_US_FOOT) < 1e-7)
        return HR_METRES_PER_US_FOOT;
    return fabs(metres - HR_METRES_PER_FOOT) < 1e-7 ? HR_METRES_PER_FOOT : metres;
}

/* 0 if there is no such axis. */
static double axis_unit(PJ_CONTEXT *proj, const PJ *crs, int axis)
{
    PJ *axes = proj_crs_get_coordinate_system(proj, crs);
    double metres = 0;
    const char *name = NULL;
    if (axes && axis < proj_cs_get_axis_count(proj, axes))
        proj_cs_get_axis_info(proj, axes, axis, NULL, NULL, NULL, &metres, &name, NULL, NULL);
    metres = exact_unit(metres, name);
    proj_destroy(axes);
    return metres;
}

static void name_part(hr_crs_part *part, const PJ *object)
{
    const char *name = proj_get_name(object);
    const char *authority = proj_get_id_auth_name(object, 0), *code = proj_get_id_code(object, 0);
    if (authority && code)
        snprintf(part->name, sizeof part->name, "%.64s (%.8s:%.12s)", name, authority, code);
    else
        snprintf(part->name, sizeof part->name, "%s", name ? name : "");
}

static void describe_vertical(PJ_CONTEXT *proj, const PJ *vertical, hr_crs *crs)
{
    PJ *datum = proj_crs_get_datum_forced(proj, vertical);
    crs->vertical.identity = hr_datum_identity(proj, datum);
    crs->vertical.metres_per_unit = axis_unit(proj, vertical, 0);
    name_part(&crs->vertical, vertical);
    proj_destroy(datum);
}

static void describe_horizontal(PJ_CONTEXT *proj, const PJ *horizontal, hr_crs *crs)
{
    PJ_TYPE type = proj_get_type(horizontal);
    name_part(&crs->horizontal, horizontal);
    if (type == PJ_TYPE_GEOGRAPHIC_2D_CRS || type == PJ_TYPE_GEOGRAPHIC_3D_CRS) {
        crs->kind = HR_CRS_GEOGRAPHIC;
    } else {
        crs->kind = type == PJ_TYPE_GEOCENTRIC_CRS ? HR_CRS_GEOCENTRIC : HR_CRS_PLANAR;
        crs->horizontal.metres_per_unit = axis_unit(proj, horizontal, 0);
        crs->vertical.metres_per_unit = axis_unit(proj, horizontal, 2);
    }
    /* A site's own grid is tied to no place, so it is like having no CRS. */
    if (type != PJ_TYPE_ENGINEERING_CRS)
        crs->horizontal.identity = hr_horizontal_identity(proj, horizontal);
}

/* Takes off a shift to WGS 84 or a geoid grid, which moves no coordinate. Consumes `crs`. */
static PJ *unbound(PJ_CONTEXT *proj, PJ *crs)
{
    if (!crs || proj_get_type(crs) != PJ_TYPE_BOUND_CRS)
        return crs;
    PJ *source = proj_get_source_crs(proj, crs);
    proj_destroy(crs);
    return source;
}

static void describe_object(PJ_CONTEXT *proj, const PJ *object, hr_crs *crs)
{
    PJ *whole = unbound(proj, proj_clone(proj, object));
    bool is_compound = whole && proj_get_type(whole) == PJ_TYPE_COMPOUND_CRS;
    for (int i = 0; i < (is_compound ? 2 : 1); i++) {
        PJ *part = is_compound ? unbound(proj, proj_crs_get_sub_crs(proj, whole, i))
                               : proj_clone(proj, whole);
        if (part && proj_get_type(part) == PJ_TYPE_VERTICAL_CRS)
            describe_vertical(proj, part, crs);
        else if (part && i == 0)
            describe_horizontal(proj, part, crs);
        proj_destroy(part);
    }
    proj_destroy(whole);
}

static char *wkt_of(PJ_CONTEXT *proj, const PJ *crs)
{
    const char *const options[] = {"MULTILINE=NO", NULL};
    const char *wkt = proj_as_wkt(proj, crs, PJ_WKT1_GDAL, options);
    if (!wkt)
        wkt = proj_as_wkt(proj, crs, PJ_WKT2_2019, options);
    return wkt ? hr_copy(wkt) : NULL;
}

static PJ *parse_wkt(PJ_CONTEXT *proj, const char *wkt, hr_crs *crs)
{
    PROJ_STRING_LIST faults = NULL;
    PJ *object =
        proj_create_from_wkt(proj, wkt, (const char *[]){"STRICT=NO", NULL}, NULL, &faults);
    if (!object || !proj_is_crs(object)) {
        object = proj_destroy(object);
        crs->kind = HR_CRS_UNREADABLE;
        crs->horizontal = (hr_crs_part){hr_hash_text(wkt) | 1, 0, "an unreadable CRS"};
        snprintf(crs->problem, sizeof crs->problem, "its WKT is not understood (%.*s)",
                 faults ? (int)HR_MIN(strcspn(faults[0], "\n"), 200) : 200,
                 faults ? faults[0] : "it is no CRS");
    }
    proj_string_list_destroy(faults);
    return object;
}

/* Some writers put the vertical CRS inside the horizontal one, where PROJ passes over it. */
static void describe_nested_vertical(PJ_CONTEXT *proj, const char *wkt, hr_crs *crs)
{
    const char *nested = strstr(wkt, "VERT_CS[");
    nested = nested ? nested : strstr(wkt, "VERTCS[");
    PJ *vertical = nested ? parse_wkt(proj, nested, &(hr_crs){0}) : NULL;
    if (vertical)
        describe_object(proj, vertical, crs);
    proj_destroy(vertical);
}

/* Text without a bracket, such as '' or "unknown", is a writer's way to say that there is none. */
static description describe_wkt(PJ_CONTEXT *proj, const hr_bytes *record)
{
    description found = {0};
    if (record->count == 0 ||
        !memchr(record->items, '[', strnlen((char *)record->items, record->count)))
        return found;
    char *wkt = hr_must(strndup((const char *)record->items, record->count));
    PJ *object = parse_wkt(proj, wkt, &found.crs);
    if (object) {
        describe_object(proj, object, &found.crs);
        if (found.crs.vertical.metres_per_unit == 0)
            describe_nested_vertical(proj, wkt, &found.crs);
        found.wkt = hr_copy(wkt);
    }
    proj_destroy(object);
    free(wkt);
    return found;
}

/* A key for a unit overrides the unit that goes with a CRS's code. */
static void change_unit(PJ_CONTEXT *proj, PJ **crs, double metres)
{
    if (!*crs || metres <= 0 || axis_unit(proj, *crs, 0) == metres)
        return;
    const char *name = metres == HR_METRES_PER_US_FOOT ? "US survey foot"
                       : metres == HR_METRES_PER_FOOT  ? "foot"
                       : metres == 1                   ? "metre"
                                                       : "unknown";
    PJ *changed = proj_crs_alter_cs_linear_unit(proj, *crs, name, metres, NULL, NULL);
    if (changed) {
        proj_destroy(*crs);
        *crs = changed;
    }
}

static char *wkt_of_keys(PJ_CONTEXT *proj, hr_keyed_crs *keyed)
{
    if (!keyed->horizontal)
        return NULL;
    change_unit(proj, &keyed->horizontal, keyed->metres_per_unit);
    change_unit(proj, &keyed->vertical, keyed->vertical_metres_per_unit);
    PJ *compound = NULL;
    if (keyed->vertical) {
        char *name =
            hr_format("%s + %s", proj_get_name(keyed->horizontal), proj_get_name(keyed->vertical));
        compound = proj_create_compound_crs(proj, name, keyed->horizontal, keyed->vertical);
        free(name);
    }
    char *wkt = wkt_of(proj, compound ? compound : keyed->horizontal);
    proj_destroy(compound);
    return wkt;
}

static description describe_keys(PJ_CONTEXT *proj, const hr_crs_records *records)
{
    hr_keyed_crs keyed = hr_crs_from_keys(proj, records);
    hr_crs crs = {.kind = keyed.kind, .horizontal.identity = keyed.identity};
    if (keyed.kind != HR_CRS_NONE)
        strcpy(crs.horizontal.name, "a CRS that PROJ does not know");
    if (keyed.horizontal) {
        describe_object(proj, keyed.horizontal, &crs);
    } else if (keyed.unknown_code) {
        crs.kind = HR_CRS_UNREADABLE;
        snprintf(crs.problem, sizeof crs.problem, "PROJ does not know EPSG:%d", keyed.unknown_code);
    }
    if (keyed.vertical) {
        describe_vertical(proj, keyed.vertical, &crs);
    } else if (keyed.vertical_datum) {
        crs.vertical.identity = hr_datum_identity(proj, keyed.vertical_datum);
        name_part(&crs.vertical, keyed.vertical_datum);
    }
    keyed.metres_per_unit = exact_unit(keyed.metres_per_unit, NULL);
    if (keyed.metres_per_unit > 0)
        crs.horizontal.metres_per_unit = keyed.metres_per_unit;
    if (keyed.vertical_metres_per_unit > 0)
        crs.vertical.metres_per_unit = keyed.vertical_metres_per_unit;

    description found = {.crs = crs, .wkt = wkt_of_keys(proj, &keyed)};
    proj_destroy(keyed.horizontal);
    proj_destroy(keyed.vertical);
    proj_destroy(keyed.vertical_datum);
    return found;
}

/* How much a description says: one that PROJ could write out says most. */
static int worth(const description *found)
{
    if (found->crs.kind == HR_CRS_NONE)
        return found->crs.horizontal.metres_per_unit > 0 ? 2 : 0;
    if (found->crs.kind == HR_CRS_UNREADABLE)
        return 1;
    return found->wkt ? 4 : 3;
}

static description describe_records(PJ_CONTEXT *proj, const hr_crs_records *records)
{
    description from_wkt = describe_wkt(proj, &records->wkt);
    description from_keys = describe_keys(proj, records);
    bool wkt_wins = worth(&from_wkt) + records->prefers_wkt > worth(&from_keys);
    description best = wkt_wins ? from_wkt : from_keys, other = wkt_wins ? from_keys : from_wkt;
    if (best.crs.vertical.metres_per_unit == 0 && other.crs.vertical.metres_per_unit != 0)
        best.crs.vertical = other.crs.vertical;
    free(other.wkt);
    if (best.crs.kind != HR_CRS_NONE && !proj_context_get_database_path(proj)) {
        best.crs.kind = HR_CRS_UNREADABLE;
        snprintf(best.crs.problem, sizeof best.crs.problem, "%s", no_database);
    }
    return best;
}

static const description *recall(PJ_CONTEXT *proj, const hr_crs_records *records)
{
    uint64_t hash = hr_hash(records->wkt.items, records->wkt.count, records->prefers_wkt);
    hash = hr_hash(records->keys.items, records->keys.count, hash);
    hash = hr_hash(records->doubles.items, records->doubles.count, hash);
    for (size_t i = 0; i < HR_MIN(shared.described, HR_COUNT_OF(shared.latest)); i++)
        if (shared.latest[i].records_hash == hash)
            return &shared.latest[i];
    description *oldest = &shared.latest[shared.described++ % HR_COUNT_OF(shared.latest)];
    free(oldest->wkt);
    *oldest = describe_records(proj, records);
    oldest->records_hash = hash;
    return oldest;
}

void hr_crs_describe(const hr_crs_records *records, hr_crs *crs, char **wkt)
{
    bool is_stated = records->wkt.count > 0 || records->keys.count > 0;
    const description *found = is_stated ? recall(lock_proj(), records) : &(description){0};
    *crs = found->crs;
    if (wkt)
        *wkt = hr_copy(found->wkt ? found->wkt : "");
    if (is_stated)
        pthread_mutex_unlock(&shared.lock);
}

hr_status hr_crs_wkt(const char *code, char **wkt, hr_error *error)
{
    PJ_CONTEXT *proj = lock_proj();
    PJ *crs = proj_create(proj, code);
    *wkt = crs ? wkt_of(proj, crs) : NULL;
    if (!*wkt)
        hr_error_set(error, "cannot describe %s: %s", code,
                     proj_context_get_database_path(proj) ? "PROJ does not know it" : no_database);
    proj_destroy(crs);
    pthread_mutex_unlock(&shared.lock);
    return *wkt ? HR_OK : HR_BAD_USAGE;
}
