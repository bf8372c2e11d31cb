#include "kernels/points/voxels.h"
#include "lidar/neighbourhood.h"

#define VOXELS "voxels"

typedef struct {
    double size;
    int max_points;
    bool member_offsets;
} options;

static const hr_option option_table[] = {
    {.name = "size",
     .help = "metres along a voxel's edge",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, size),
     .initial = "1",
     .least = HR_LEAST_VOXEL,
     .most = HR_WIDEST_VOXEL},
    {.name = "max_points",
     .help = "members listed for each voxel; its count and centroid are of all its points",
     .kind = HR_OPTION_INTEGER,
     .offset = offsetof(options, max_points),
     .initial = "32",
     .least = 1,
     .most = 4096},
    {.name = "member_offsets",
     .help = "also store where each member lies, which finds those in other tiles too",
     .kind = HR_OPTION_FLAG,
     .offset = offsetof(options, member_offsets),
     .initial = "false"},
    {0},
};

enum { CELL, CENTROID, COUNT, MEMBERS, OFFSETS };

/* `prepare` gives the last two their `max_points` entries. */
static const hr_field_spec writes[] = {
    [CELL] = {.name = "cell",
              .table = VOXELS,
              .type = HR_I64,
              .shape = {3},
              .unit = "1",
              .meaning = "floor(x, y and z in metres / size); the table is sorted by it"},
    [CENTROID] = {.name = "centroid",
                  .table = VOXELS,
                  .type = HR_F64,
                  .shape = {3},
                  .unit = "the input's own",
                  .meaning = "mean x, y and z of its points"},
    [COUNT] = {.name = "count",
               .table = VOXELS,
               .type = HR_I32,
               .unit = "1",
               .meaning = "its points, in all inputs"},
    [MEMBERS] = {.name = "members",
                 .table = VOXELS,
                 .type = HR_I32,
                 .unit = "1",
                 .meaning = "rows of /points, up to `max_points`, nearest to the centroid first; "
                            "-1 for none, -2 for a point of another input"},
    [OFFSETS] = {.name = "member_offsets",
                 .table = VOXELS,
                 .type = HR_F32,
                 .shape = {0, 3},
                 .unit = "m",
                 .meaning = "x, y and z from the centroid to each member; NaN for none. Only with "
                            "the option of this name"},
    {0},
};

static hr_status prepare(void *given, hr_preparation *preparation, hr_error *error)
{
    const options *chosen = given;
    for (int i = 0; i < OFFSETS + chosen->member_offsets; i++) {
        hr_field_spec spec = writes[i];
        if (i >= MEMBERS)
            spec.shape[0] = (uint32_t)chosen->max_points;
        hr_will_write(preparation, spec);
    }
    return hr_prepare_to_ignore_noise(given, preparation, error);
}

static double reach(const void *given)
{
    return hr_search_reach(((const options *)given)->size);
}

/* No other step adds rows to the table, so these are its first. */
static hr_status add_voxels(const hr_step_call *call, const hr_tree *tree,
                            const hr_voxel_args *args, const hr_voxel_list *list, hr_error *error)
{
    size_t first;
    HR_TRY(hr_call_add_rows(call, VOXELS, list->count, &first, error));
    hr_voxel_fields out = {.cells = hr_call_side_field(call, VOXELS, writes[CELL].name),
                           .centroids = hr_call_side_field(call, VOXELS, writes[CENTROID].name),
                           .counts = hr_call_side_field(call, VOXELS, writes[COUNT].name),
                           .members = hr_call_side_field(call, VOXELS, writes[MEMBERS].name),
                           .offsets = hr_call_side_field(call, VOXELS, writes[OFFSETS].name)};
    return hr_describe_voxels(&call->exec, tree, args, list, &out, error);
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    const options *given = call->options;
    const double *units = call->metres_per_unit;
    hr_voxel_args args = {given->size,
                          given->max_points,
                          hr_call_field(call, HR_ORIGIN),
                          {units[0], units[1], units[2]}};
    hr_tree tree;
    HR_TRY(hr_check_rows_can_be_listed(call, error));
    HR_TRY(hr_call_index(call, &tree, error));
    tree.wanted_rows = (uint32_t)call->tile->own_rows;
    hr_voxel_list list;
    hr_status status = hr_find_voxels(&call->exec, &tree, &args, &list, error);
    if (status == HR_OK && list.count > 0)
        status = add_voxels(call, &tree, &args, &list, error);
    hr_voxel_list_free(&call->exec, &list);
    return status;
}

const hr_step hr_step_voxelize = {
    .name = "voxelize",
    .other_name = "voxelise",
    .summary = "a table of the voxels that hold points, on a world grid",
    .help =
        "Writes `/voxels`. A voxel on a border has the points of all tiles, and is stored once: "
        "with the tile that has its point nearest to the centroid. Equally near points are in "
        "order of x, y and z, and duplicates in order of input name and row. Noise is in no "
        "voxel.",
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
    .scratch_bytes_per_row = HR_VOXEL_SCRATCH_PER_ROW,
    .least_device_rows = HR_LEAST_SEARCHED_DEVICE_ROWS,
    .run = run,
};
