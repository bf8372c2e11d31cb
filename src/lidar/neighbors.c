#include "kernels/points/features.h"
#include "kernels/points/hiding.h"
#include "kernels/points/neighbours.h"
#include "lidar/neighbourhood.h"

typedef struct {
    int k;
    double radius;
    bool neighbor_offsets;
} options;

static const hr_option option_table[] = {
    HR_NEAREST_OPTIONS(options, "20", 1),
    {.name = "neighbor_offsets",
     .help = "also store where each neighbour lies, which finds those in other tiles too",
     .kind = HR_OPTION_FLAG,
     .offset = offsetof(options, neighbor_offsets),
     .initial = "false"},
    {0},
};

enum { ROWS, DISTANCES, OFFSETS };

/* `prepare` gives each its k entries. */
static const hr_field_spec writes[] = {
    [ROWS] = {.name = "neighbors",
              .type = HR_I32,
              .unit = "1",
              .meaning = "rows of the k nearest, nearest first and so starting with the point's "
                         "own; -1 for none, -2 for a point of another input"},
    [DISTANCES] = {.name = "neighbor_distances",
                   .type = HR_F32,
                   .unit = "m",
                   .meaning = "the distance of each of the k; NaN for none"},
    [OFFSETS] = {.name = "neighbor_offsets",
                 .type = HR_F32,
                 .shape = {0, 3},
                 .unit = "m",
                 .meaning = "x, y and z from the point to each of the k; NaN for none",
                 .keeping = HR_KEPT_ON_REQUEST},
    {0},
};

static hr_status prepare(void *given, hr_preparation *preparation, hr_error *error)
{
    for (int i = 0; writes[i].name; i++) {
        hr_field_spec spec = writes[i];
        spec.shape[0] = (uint32_t)((const options *)given)->k;
        hr_will_write(preparation, spec);
    }
    return hr_prepare_to_ignore_noise(given, preparation, error);
}

static double reach(const void *given)
{
    return hr_search_reach(((const options *)given)->radius);
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    const options *given = call->options;
    hr_neighbours_args args = {.k = given->k,
                               .radius = given->radius,
                               .origins = hr_call_field(call, HR_ORIGIN),
                               .rows = hr_call_field(call, writes[ROWS].name),
                               .distances = hr_call_field(call, writes[DISTANCES].name),
                               .offsets = hr_call_field(call, writes[OFFSETS].name)};
    hr_tree tree;
    HR_TRY(hr_check_rows_can_be_listed(call, error));
    HR_TRY(hr_call_index(call, &tree, error));
    HR_TRY(hr_list_neighbours(&call->exec, &tree, &args, error));
    hr_flagged_fill no_rows = {hr_call_noise(call), call->wanted_rows, args.rows, (uint32_t)args.k,
                               (uint32_t)HR_NO_POINT};
    if (no_rows.flags && args.rows)
        HR_TRY(hr_fill_flagged(&call->exec, &no_rows, error));
    return hr_blank_noise(call, error);
}

const hr_step hr_step_neighbors = {
    .name = "neighbors",
    .other_name = "neighbours",
    .summary = "each point's k nearest and their distances",
    .help = "Lists each point's k nearest within the radius, itself first. Which points they are, "
            "their order, distances and offsets do not depend on the tiling. A row number is one "
            "of the same input, so a neighbour in another tile has -2 in its place. Equally near "
            "points are in order of x, y and z, and duplicates in order of input name and row. "
            "Noise has no neighbours and is nobody's.",
    .version = 1,
    .scope = HR_SCOPE_UNIT,
    .tables = (const char *const[]){"points", NULL},
    .options = option_table,
    .options_size = sizeof(options),
    .reads = (const char *const[]){"position", HR_ORIGIN, NULL},
    .writes = writes,
    .prepare = prepare,
    .reach = reach,
    .widest_block = HR_WIDEST_INDEXED_BLOCK,
    .scratch_bytes_per_row = HR_FEATURES_SCRATCH_PER_ROW,
    .least_device_rows = HR_LEAST_SEARCHED_DEVICE_ROWS,
    .run = run,
};
