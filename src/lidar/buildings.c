#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "formats/hash.h"
#include "kernels/points/features.h"
#include "lidar/building/nearest_ground.h"
#include "lidar/building/whole.h"
#include "lidar/neighbourhood.h"

#define MEMBERS "building_points"

enum { BUILDING_CLASS = 6, PLANARITY_NEIGHBOURS = 20 };

/* So that a stray or two cannot make a building of something low. */
enum { LEAST_HIGH_POINTS = 5 };

static const double PLANARITY_RADIUS = 3, PLANARITY_STEPS = 1 << 16;

/* Scattered points that are farther apart no longer hang together. */
static const double WIDEST_SPACING_IN_GAPS = 0.65;

enum { FROM_EITHER, FROM_CLASSIFY, FROM_SOURCE };

typedef struct {
    int min_points;
    double min_height, planarity, gap;
    int classes;
    const char *class_field;
    bool has_height;
} options;

static const hr_option option_table[] = {
    {.name = "min_points",
     .help = "fewest points of a building, in all tiles together",
     .kind = HR_OPTION_INTEGER,
     .offset = offsetof(options, min_points),
     .initial = "100",
     .least = 1,
     .most = 1e9},
    {.name = "min_height",
     .help = "metres above the ground that at least 5 of its points must reach",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, min_height),
     .initial = "2",
     .least = 0,
     .most = 1000},
    {.name = "planarity",
     .help = "least mean planarity of its points, as `features` defines it; buildings have about "
             "0.5 to 0.7, and trees 0.3 to 0.5",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, planarity),
     .initial = "0",
     .least = 0,
     .most = 1},
    {.name = "gap",
     .help = "metres, seen from above, across which points are connected; raise it below 2 points "
             "a square metre",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, gap),
     .initial = "1.2",
     .least = 0.3,
     .most = 10},
    {.name = "classes",
     .help = "whose class 6 marks building points; auto takes that of `classify` if it came before",
     .kind = HR_OPTION_CHOICE,
     .offset = offsetof(options, classes),
     .initial = "auto",
     .choices = (const char *const[]){"auto", "classify", "source", NULL}},
    {0},
};

#define OWN_UNITS "the input's own"
#define PROPERTY(field, in, text)                                                                  \
    {                                                                                              \
        .name = (field), .table = HR_BUILDINGS, .type = HR_F64, .unit = (in), .meaning = (text)    \
    }

static const hr_field_spec writes[] = {
    {.name = "building",
     .type = HR_I64,
     .unit = "1",
     .meaning = "the id of the point's building; 0 for none"},
    {.name = "id",
     .table = HR_BUILDINGS,
     .type = HR_I64,
     .unit = "1",
     .meaning = "follows from where the building's western end is; the table is sorted by it"},
    {.name = "point_count",
     .table = HR_BUILDINGS,
     .type = HR_I64,
     .unit = "1",
     .meaning = "its points, in all tiles"},
    {.name = "centroid",
     .table = HR_BUILDINGS,
     .type = HR_F64,
     .shape = {3},
     .unit = OWN_UNITS,
     .meaning = "x and y of the footprint's centroid, and the mean z of the points"},
    {.name = "footprint",
     .table = HR_BUILDINGS,
     .type = HR_TEXT,
     .unit = OWN_UNITS,
     .meaning = "its outline and courtyards, as a WKT polygon"},
    PROPERTY("footprint_area", "m²", "without its courtyards"),
    PROPERTY("ground_level", OWN_UNITS, "z of the terrain at the building"),
    PROPERTY("eave_height", "m", "of the main roof's lower edge above the ground level"),
    PROPERTY("ridge_height", "m", "of the roof's top above the ground level"),
    PROPERTY("volume", "m³", "between the ground level and the roof"),
    PROPERTY("roof_slope", "degrees", "typical slope of the roof"),
    {.name = HR_MEMBER_KEY,
     .table = MEMBERS,
     .type = HR_I64,
     .shape = {3},
     .unit = "1",
     .meaning = "what the table is sorted by",
     .keeping = HR_NEVER_KEPT},
    {.name = HR_MEMBER_ROW,
     .table = MEMBERS,
     .type = HR_I64,
     .unit = "1",
     .meaning = "the row of /points of a point of class 6, in or out of a building"},
    {.name = HR_MEMBER_POSITION,
     .table = MEMBERS,
     .type = HR_F64,
     .shape = {3},
     .unit = "m",
     .meaning = "its x, y and z"},
    {.name = "terrain",
     .table = MEMBERS,
     .type = HR_F32,
     .unit = "m",
     .meaning = "z of the ground under it, or of the nearest"},
    {.name = "flatness",
     .table = MEMBERS,
     .type = HR_F32,
     .unit = "1",
     .meaning = "its planarity; only with the option `planarity`"},
    {0},
};

static hr_status prepare(void *given, hr_preparation *preparation, hr_error *error)
{
    (void)error;
    options *chosen = given;
    if (chosen->classes == FROM_EITHER)
        chosen->classes = hr_field_before(preparation, "class") ? FROM_CLASSIFY : FROM_SOURCE;
    chosen->class_field = chosen->classes == FROM_CLASSIFY ? "class" : "source_class";
    chosen->has_height = hr_field_before(preparation, "height") != NULL;
    hr_will_read(preparation, chosen->class_field);
    if (chosen->has_height)
        hr_will_read(preparation, "height");
    hr_ignore_noise(preparation);
    for (const hr_field_spec *spec = writes; spec->name; spec++)
        if (spec[1].name || chosen->planarity > 0)
            hr_will_write(preparation, *spec);
    int64_t choices[] = {hr_link_cell_steps(chosen->gap), chosen->classes, chosen->planarity > 0};
    preparation->fingerprint = hr_hash(choices, sizeof choices, 0);
    return HR_OK;
}

static double reach(const void *given)
{
    const options *chosen = given;
    if (!chosen->has_height)
        return HR_NEAREST_GROUND_REACH;
    return chosen->planarity > 0 ? hr_search_reach(PLANARITY_RADIUS) : 0;
}

typedef HR_LIST(uint32_t) row_list;

static row_list find_members(const hr_step_call *call)
{
    const uint8_t *classes = hr_call_field(call, ((const options *)call->options)->class_field);
    const uint8_t *noise = hr_call_noise(call);
    row_list rows = {0};
    for (uint32_t row = 0; row < call->tile->own_rows; row++)
        if (classes[row] == BUILDING_CLASS && !(noise && noise[row]))
            HR_PUSH(rows, row);
    return rows;
}

static hr_status add_places(const hr_step_call *call, const row_list *rows, hr_error *error)
{
    size_t first;
    HR_TRY(hr_call_add_rows(call, MEMBERS, rows->count, &first, error));
    const double *positions = hr_call_field(call, "position");
    const int64_t *origins = hr_call_field(call, HR_ORIGIN);
    int64_t(*keys)[3] = hr_call_side_field(call, MEMBERS, HR_MEMBER_KEY);
    int64_t *row_of = hr_call_side_field(call, MEMBERS, HR_MEMBER_ROW);
    double(*places)[3] = hr_call_side_field(call, MEMBERS, HR_MEMBER_POSITION);
    int64_t steps = hr_link_cell_steps(((const options *)call->options)->gap);
    for (size_t i = 0; i < rows->count; i++) {
        memcpy(places[i], &positions[(size_t)3 * rows->items[i]], sizeof places[i]);
        keys[i][0] = hr_cell_at(places[i][0], steps);
        keys[i][1] = hr_cell_at(places[i][1], steps);
        keys[i][2] = row_of[i] = origins[rows->items[i]];
    }
    return HR_OK;
}

static hr_status add_terrain(const hr_step_call *call, const row_list *rows, hr_error *error)
{
    const options *given = call->options;
    const double(*places)[3] = hr_call_side_field(call, MEMBERS, HR_MEMBER_POSITION);
    float *terrain = hr_call_side_field(call, MEMBERS, "terrain");
    if (given->has_height) {
        const float *heights = hr_call_field(call, "height");
        for (size_t i = 0; i < rows->count; i++)
            terrain[i] = (float)(places[i][2] - heights[rows->items[i]]);
        return HR_OK;
    }
    hr_ground_cells ground;
    HR_TRY(hr_bin_ground(hr_call_field(call, "position"), hr_call_field(call, given->class_field),
                         call->table->rows, &ground, error));
    for (size_t i = 0; i < rows->count; i++)
        terrain[i] = hr_nearest_ground(&ground, places[i]);
    free(ground.cells);
    return HR_OK;
}

static hr_status add_planarity(const hr_step_call *call, const row_list *rows, hr_error *error)
{
    hr_tree tree;
    HR_TRY(hr_call_index(call, &tree, error));
    float *all = hr_alloc_data(call->wanted_rows, sizeof *all, error);
    if (!all)
        return HR_NO_MEMORY;
    hr_features_args args = {
        .k = PLANARITY_NEIGHBOURS, .radius = PLANARITY_RADIUS, .out.measures[HR_PLANARITY] = all};
    hr_status status = hr_features_in(&call->exec, &args, &tree, error);
    float *own = hr_call_side_field(call, MEMBERS, "flatness");
    for (size_t i = 0; i < rows->count && status == HR_OK; i++)
        own[i] = all[rows->items[i]];
    free(all);
    return status;
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    row_list rows = find_members(call);
    if (rows.count == 0)
        return HR_OK;
    hr_status status = add_places(call, &rows, error);
    if (status == HR_OK)
        status = add_terrain(call, &rows, error);
    if (status == HR_OK && ((const options *)call->options)->planarity > 0)
        status = add_planarity(call, &rows, error);
    free(rows.items);
    return status;
}

static double gap(const void *given)
{
    return ((const options *)given)->gap;
}

enum { HIGH_POINTS, PLANARITY_SUM };

/* Where no ground is known, a point counts as high. */
static void tally(const void *given, const hr_table *members, size_t first, size_t count,
                  int64_t sums[3])
{
    const options *chosen = given;
    const double(*places)[3] = hr_table_find(members, HR_MEMBER_POSITION)->host;
    const float *terrain = hr_table_find(members, "terrain")->host;
    const float *flatness = chosen->planarity > 0 ? hr_table_find(members, "flatness")->host : NULL;
    for (size_t i = first; i < first + count; i++) {
        sums[HIGH_POINTS] += !(places[i][2] - terrain[i] < chosen->min_height);
        if (flatness && flatness[i] > 0)
            sums[PLANARITY_SUM] += (int64_t)(flatness[i] * PLANARITY_STEPS);
    }
}

static bool accepts(const void *given, const hr_tally *total)
{
    const options *chosen = given;
    return total->count >= chosen->min_points &&
           total->sums[HIGH_POINTS] >= HR_MIN(total->count, LEAST_HIGH_POINTS) &&
           (double)total->sums[PLANARITY_SUM] >=
               chosen->planarity * PLANARITY_STEPS * (double)total->count;
}

static hr_status describe(const hr_step_call *call, hr_error *error)
{
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    HR_TRY(hr_describe_building(call, error));
    double spacing = hr_call_building(call)->building.spacing;
    if (spacing > WIDEST_SPACING_IN_GAPS * gap(call->options) &&
        !atomic_flag_test_and_set(&has_warned))
        hr_log_warning("%s: roof points are %.1f m apart, so buildings may fall apart; raise `gap` "
                       "to twice that, and lower `min_points`",
                       call->input->name, spacing);
    return HR_OK;
}

static const hr_object_step on_objects = {
    .members = MEMBERS,
    .table = HR_BUILDINGS,
    .if_none = "they need points of class 6, from the files or `classify`; in a sparse scan, raise "
               "`gap` and lower `min_points`",
    .gap = gap,
    .tally = tally,
    .accepts = accepts,
    .bytes_per_member = HR_MEASURING_BYTES_PER_POINT + HR_WHOLE_BYTES_PER_POINT,
    .run = describe};

const hr_step hr_step_buildings = {
    .name = "buildings",
    .summary = "each building's points, footprint, heights and volume, whole across tiles",
    .help =
        "Connects the points of class 6, from `classify` or from the file. A building has one id "
        "and one row, however many tiles it crosses. That row is in the result of the tile "
        "with its western end, and in `/<pipeline>/buildings` of index.h5. The ground level "
        "comes from `ground` if that came before, and else from the nearest points of class 2. "
        "Tiles are `pending` until all have been read.",
    .version = 2,
    .scope = HR_SCOPE_UNIT,
    .tables = (const char *const[]){"points", NULL},
    .options = option_table,
    .options_size = sizeof(options),
    .reads = (const char *const[]){"position", HR_ORIGIN, NULL},
    .writes = writes,
    .prepare = prepare,
    .reach = reach,
    .tile = &(const hr_tile_step){.objects = &on_objects},
    .widest_block = HR_WIDEST_INDEXED_BLOCK,
    .scratch_bytes_per_row = HR_FEATURES_SCRATCH_PER_ROW + sizeof(float),
    .host_only = true,
    .run = run,
};
