#include "kernels/ground/ground.h"

#include <stdlib.h>

#include "base/log.h"
#include "lidar/neighbourhood.h"

typedef struct {
    int method;
    double cell, tolerance, widest_roof;
    bool slope_smooth;
    double window, slope;
    double resolution;
    int iterations, rigidness;
} options;

/* In the order of hr_ground_method. */
static const char *const methods[] = {"smrf", "cloth", "source", NULL};
static const char *const method_synonyms[] = {"morphological", "smrf",  "morphology", "smrf",
                                              "csf",           "cloth", NULL};

static const hr_option option_table[] = {
    {.name = "method",
     .help = "a morphological filter, a cloth simulation, or the input's own class 2; "
             "`cloth` if only its options are given",
     .kind = HR_OPTION_CHOICE,
     .offset = offsetof(options, method),
     .initial = "smrf",
     .choices = methods,
     .synonyms = method_synonyms},
    {.name = "cell",
     .help = "metres along a cell of the terrain raster; changes no point's result",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, cell),
     .initial = "1",
     .least = 0.1,
     .most = 100},
    {.name = "tolerance",
     .help =
         "metres that a point may lie above dense, level ground; sparse or steep ground gets more",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, tolerance),
     .initial = "0.07",
     .least = 0,
     .most = 10},
    {.name = "widest_roof",
     .help = "metres across the narrow side of the largest building, or of water to be bridged",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, widest_roof),
     .initial = "200",
     .least = 0,
     .most = 600},
    {.name = "slope_smooth",
     .help = "follow the ground up slopes to the crests and cliff tops that the filter cut off",
     .kind = HR_OPTION_FLAG,
     .offset = offsetof(options, slope_smooth),
     .initial = "true"},
    {.name = "window",
     .help = "smrf: metres in the radius of the largest opening",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, window),
     .initial = "18",
     .least = 1,
     .most = 100},
    {.name = "slope",
     .help = "smrf: an object is at least this high for each metre of its radius",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, slope),
     .initial = "0.15",
     .least = 0.01,
     .most = 10},
    {.name = "resolution",
     .help = "cloth: metres between particles",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, resolution),
     .initial = "2",
     .least = 0.25,
     .most = 8},
    {.name = "iterations",
     .help = "cloth: time steps; auto is 200 over the resolution",
     .kind = HR_OPTION_INTEGER,
     .offset = offsetof(options, iterations),
     .initial = "auto",
     .word_for_zero = "auto",
     .least = 1,
     .most = 10000},
    {.name = "rigidness",
     .help = "cloth: 1 for mountains, 2 for most land, 3 for plains",
     .kind = HR_OPTION_INTEGER,
     .offset = offsetof(options, rigidness),
     .initial = "2",
     .least = 1,
     .most = 3},
    {0},
};

enum { GROUND, HEIGHT, TERRAIN };

static const hr_field_spec writes[] = {
    [GROUND] = {.name = "ground",
                .type = HR_U8,
                .unit = "1",
                .meaning = "1 for a point on the ground"},
    [HEIGHT] = {.name = "height",
                .type = HR_F32,
                .unit = "m",
                .meaning = "above the terrain; NaN where no ground is near"},
    [TERRAIN] = {.name = "terrain",
                 .type = HR_F32,
                 .unit = "m",
                 .meaning = "elevation of the ground at each cell's centre; NaN where unknown",
                 .table = HR_RASTERS},
    {0},
};

static const char *const reads[] = {"position", NULL};

static hr_ground_settings settings_of(const options *given)
{
    int iterations = given->iterations ? given->iterations : (int)ceil(200 / given->resolution);
    return (hr_ground_settings){.method = (hr_ground_method)given->method,
                                .widest_roof = given->widest_roof,
                                .follows_slopes = given->slope_smooth,
                                .window = given->window,
                                .slope = given->slope,
                                .resolution = given->resolution,
                                .iterations = iterations,
                                .rigidness = given->rigidness};
}

static bool takes_source(const void *given)
{
    return ((const options *)given)->method == HR_GROUND_SOURCE;
}

static hr_status prepare(void *given, hr_preparation *preparation, hr_error *error)
{
    (void)error;
    bool is_for_cloth = hr_was_given(preparation, "resolution") ||
                        hr_was_given(preparation, "iterations") ||
                        hr_was_given(preparation, "rigidness");
    if (is_for_cloth && !hr_was_given(preparation, "method"))
        ((options *)given)->method = HR_GROUND_CLOTH;
    hr_ignore_noise(preparation);
    if (takes_source(given)) {
        hr_will_read(preparation, "source_class");
    } else {
        hr_will_read(preparation, "return_number");
        hr_will_read(preparation, "number_of_returns");
    }
    return HR_OK;
}

static double reach(const void *given)
{
    (void)given;
    return HR_LABEL_REACH;
}

static double wide_reach(const void *given)
{
    hr_ground_settings settings = settings_of(given);
    return hr_terrain_reach(&settings);
}

static double raster_cell(const void *given)
{
    return ((const options *)given)->cell;
}

/* Classes in which only the rows that may carry the terrain are ground. A pulse that echoed again
 * had not reached it. The caller frees them; NULL for HR_NO_MEMORY. */
static uint8_t *candidates_in(const hr_table *table, const void *given, hr_error *error)
{
    uint8_t *classes = hr_alloc_data(table->rows, 1, error);
    if (!classes)
        return NULL;
    if (takes_source(given))
        return memcpy(classes, hr_table_find(table, "source_class")->host, table->rows);
    const uint8_t *number = hr_table_find(table, "return_number")->host;
    const uint8_t *returns = hr_table_find(table, "number_of_returns")->host;
    for (size_t i = 0; i < table->rows; i++)
        classes[i] = number[i] == 0 || number[i] >= returns[i] ? HR_GROUND_CLASS : 0;
    return classes;
}

static hr_status thin(const hr_thin_call *call, hr_error *error)
{
    if (call->table->rows == 0)
        return HR_OK;
    uint8_t *classes = candidates_in(call->table, call->options, error);
    if (!classes)
        return HR_NO_MEMORY;
    hr_status status = hr_ground_thin(hr_table_find(call->table, "position")->host, classes,
                                      call->table->rows, call->picked, error);
    free(classes);
    return status;
}

typedef struct {
    hr_terrain terrain;
    bool has_warned; /* atomic: blocks share it */
} overview;

static hr_status survey(const hr_survey_call *call, void **made, hr_error *error)
{
    overview *seen = *made = HR_NEW(overview, 1);
    if (call->table->rows == 0)
        return HR_OK;
    hr_ground_settings settings = settings_of(call->options);
    uint8_t *classes = candidates_in(call->table, call->options, error);
    if (!classes)
        return HR_NO_MEMORY;
    hr_status status =
        hr_terrain_build(&call->exec, &settings, hr_table_find(call->table, "position")->host,
                         classes, call->table->rows, call->box, &seen->terrain, error);
    free(classes);
    return status;
}

static void forget(void *made)
{
    overview *seen = made;
    hr_terrain_free(&seen->terrain);
    free(seen);
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    const options *given = call->options;
    overview *seen = (overview *)call->tile->overview;
    hr_window window = call->tile->window;
    hr_label_args args = {
        .positions = hr_call_field(call, "position"),
        .classes = takes_source(given) ? hr_call_field(call, "source_class") : NULL,
        .noise = hr_call_noise(call),
        .rows = call->table->rows,
        .wanted_rows = call->wanted_rows,
        .own_rows = call->tile->own_rows,
        .tolerance = (float)given->tolerance,
        .ground = hr_call_field(call, writes[GROUND].name),
        .height = hr_call_field(call, writes[HEIGHT].name),
        .raster = {window.cell, window.west, window.north, window.width, window.height,
                   hr_call_raster(call, writes[TERRAIN].name)},
    };
    size_t unknown = 0;
    HR_TRY(hr_ground_label(&call->exec, &seen->terrain, &args, &unknown, error));
    if (unknown > 0 && !__atomic_exchange_n(&seen->has_warned, true, __ATOMIC_RELAXED))
        hr_log_warning("%s: no ground%s near some or all of its points; their heights are NaN",
                       call->input->name, takes_source(given) ? " (class 2)" : "");
    return HR_OK;
}

const hr_step hr_step_ground = {
    .name = "ground",
    .summary = "ground points, heights above the ground, and a terrain raster",
    .help = "Finds the ground among the lowest last returns of each 2 m cell of the world, leaving "
            "out low "
            "outliers and roofs, and interpolates it under objects and across water. Every point "
            "is then held against that terrain. Noise is never ground, but has a height. Where no "
            "ground is near, heights and terrain are NaN, with a warning.",
    .version = 1,
    .scope = HR_SCOPE_UNIT,
    .tables = (const char *const[]){"points", NULL},
    .options = option_table,
    .options_size = sizeof(options),
    .reads = reads,
    .writes = writes,
    .prepare = prepare,
    .reach = reach,
    .tile = &(const hr_tile_step){.wide_reach = wide_reach,
                                  .thin = thin,
                                  .survey = survey,
                                  .forget = forget,
                                  .raster_cell = raster_cell},
    .scratch_bytes_per_row = HR_LABEL_SCRATCH_PER_ROW,
    .least_device_rows = 4096,
    .run = run,
};
