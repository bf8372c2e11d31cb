#include "tests/support/toy_registry.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define FIELDS(...) ((const hr_field_spec[]){__VA_ARGS__, {0}})
#define FIELD(field, how)                                                                          \
    {                                                                                              \
        .name = (field), .type = HR_F32, .unit = "1", .meaning = "", .keeping = HR_##how           \
    }
#define SHAPE_OPTION(key, of_kind)                                                                 \
    .name = #key, .kind = HR_OPTION_##of_kind, .offset = offsetof(toy_shape_options, key)

static bool cloud_is_tiled(const void *options)
{
    return *(const bool *)options;
}

static const hr_source cloud = {
    .name = "cloud",
    .version = 3,
    .extensions = NAMES(".las", ".laz"),
    .options = (const hr_option[]){{"halo", .kind = HR_OPTION_FLAG, .initial = "true"}, {0}},
    .options_size = sizeof(bool),
    .fields = FIELDS(FIELD("xyz", KEPT_BY_DEFAULT), FIELD("colour", KEPT_ON_REQUEST),
                     FIELD("intensity", KEPT_ON_REQUEST), FIELD("position", NEVER_KEPT)),
    .position = "position",
    .is_tiled = cloud_is_tiled,
};

static const hr_source scans = {
    .name = "scans",
    .extensions = NAMES(".bin"),
    .fields = FIELDS(FIELD("sweep", KEPT_BY_DEFAULT)),
};

static double shape_reach(const void *options)
{
    return ((const toy_shape_options *)options)->radius;
}

static const hr_option shape_options[] = {
    {SHAPE_OPTION(k, INTEGER), .initial = "20", .least = 3, .most = 64},
    {SHAPE_OPTION(radius, NUMBER), .initial = "10", .least = 0.01, .most = 1000},
    {SHAPE_OPTION(viewpoint, POINT)},
    {SHAPE_OPTION(solver, CHOICE), .initial = "own", .choices = NAMES("own", "library"),
     .synonyms = NAMES("builtin", "own")},
    {SHAPE_OPTION(axes, FLAG)},
    {SHAPE_OPTION(model, PATH)},
    {0},
};

static const hr_step shape = {
    .name = "shape",
    .version = 2,
    .options = shape_options,
    .options_size = sizeof(toy_shape_options),
    .reads = NAMES("position"),
    .writes = FIELDS(FIELD("normal", KEPT_BY_DEFAULT), FIELD("planarity", KEPT_BY_DEFAULT),
                     FIELD("axes", KEPT_ON_REQUEST)),
    .reach = shape_reach,
};

static double sole_option(const void *options)
{
    return *(const double *)options;
}

static const hr_step floor_step = {
    .name = "floor",
    .options = (const hr_option[]){{"window", .kind = HR_OPTION_NUMBER, .initial = "30"}, {0}},
    .options_size = sizeof(double),
    .reads = NAMES("position", "intensity"),
    .writes = FIELDS(FIELD("height", KEPT_BY_DEFAULT), FIELD("low", NEVER_KEPT)),
    .reach = sole_option,
};

static const hr_step label = {
    .name = "label",
    .options = (const hr_option[]){{"radius", .kind = HR_OPTION_NUMBER, .initial = "2"}, {0}},
    .options_size = sizeof(double),
    .reads = NAMES("normal", "height"),
    .writes = FIELDS(FIELD("class", KEPT_BY_DEFAULT)),
    .reach = sole_option,
};

static const hr_step relief = {
    .name = "relief",
    .reads = NAMES("position"),
    .writes = FIELDS(FIELD("height", KEPT_BY_DEFAULT)),
};

static const hr_step sweeps = {
    .name = "sweeps",
    .reads = NAMES("sweep"),
    .writes = FIELDS(FIELD("speed", KEPT_BY_DEFAULT)),
};

static const hr_step totals = {
    .name = "totals",
    .scope = HR_SCOPE_PIPELINE,
    .reads_kept_fields = true,
};

const hr_registry toy_registry = {
    (const hr_source *const[]){&cloud, &scans, NULL},
    (const hr_step *const[]){&shape, &floor_step, &label, &relief, &sweeps, &totals, NULL},
    (const hr_exporter *const[]){NULL},
};
