#include "base/log.h"
#include "kernels/points/arrays.h"
#include "kernels/points/noise.h"
#include "lidar/neighbourhood.h"

static const double LEAST_CELL = 0.01;

enum { LEAST_ROWS_TO_WARN = 100 };

static const hr_option option_table[] = {
    {.name = "k",
     .help = "nearest points whose mean distance is taken, the point itself included",
     .kind = HR_OPTION_INTEGER,
     .offset = offsetof(hr_noise_options, k),
     .initial = "20",
     .least = 2,
     .most = HR_MOST_NEIGHBOURS},
    {.name = "std_ratio",
     .help = "standard deviations above the mean distance at which a point is noise",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(hr_noise_options, std_ratio),
     .initial = "3",
     .least = 0,
     .most = 1000},
    {.name = "cell",
     .help = "metres across the world cells that give the threshold; 0 takes it from the whole "
             "input, as Open3D does",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(hr_noise_options, cell),
     .initial = "10",
     .least = 0,
     .most = HR_WIDEST_RADIUS},
    {.name = "radius",
     .help = "metres beyond which a point is no neighbour; not used with `cell: 0`",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(hr_noise_options, radius),
     .initial = "10",
     .least = 0.001,
     .most = HR_WIDEST_RADIUS},
    {0},
};

static const hr_field_spec writes[] = {
    {.name = "noise", .type = HR_U8, .unit = "1", .meaning = "1 for an outlier, else 0"},
    {0},
};

static hr_status prepare(void *given, hr_preparation *preparation, hr_error *error)
{
    (void)preparation;
    double cell = ((const hr_noise_options *)given)->cell;
    if (cell > 0 && cell < LEAST_CELL)
        return HR_FAIL(error, HR_BAD_USAGE, "'cell' must be 0, or at least %g", LEAST_CELL);
    return HR_OK;
}

static bool needs_whole_input(const void *given)
{
    return ((const hr_noise_options *)given)->cell == 0;
}

static double inner_reach(const void *given)
{
    if (needs_whole_input(given))
        return 0;
    return hr_search_reach(HR_NOISE_CELLS_REACHED * ((const hr_noise_options *)given)->cell);
}

static double reach(const void *given)
{
    if (needs_whole_input(given))
        return 0;
    return inner_reach(given) + hr_search_reach(((const hr_noise_options *)given)->radius);
}

/* Only a block with most of the input's rows looks, so an input is warned of once. */
static hr_status warn_if_too_sparse(const hr_step_call *call, const uint8_t *noise, hr_error *error)
{
    size_t rows = call->tile->own_rows, marked = 0;
    if (rows < LEAST_ROWS_TO_WARN || 2 * rows <= call->tile->input_rows)
        return HR_OK;
    uint8_t *on_host = hr_alloc_data(rows, 1, error);
    if (!on_host)
        return HR_NO_MEMORY;
    hr_status status = hr_array_to_host(&call->exec, on_host, noise, rows, error);
    for (size_t row = 0; row < rows && status == HR_OK; row++)
        marked += on_host[row];
    if (2 * marked > rows)
        hr_log_warning("%s: most of its points are marked as noise; for sparse data, raise "
                       "`radius` and `cell` of `denoise`",
                       call->input->name);
    free(on_host);
    return status;
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    uint8_t *noise = hr_call_field(call, writes[0].name);
    if (needs_whole_input(call->options))
        return hr_mark_noise_of_whole(&call->exec, hr_call_field(call, "position"),
                                      hr_table_find(call->table, "position")->host,
                                      call->wanted_rows, call->options, noise, error);
    hr_tree tree;
    HR_TRY(hr_call_index(call, &tree, error));
    tree.wanted_rows = (uint32_t)call->tile->inner_rows;
    HR_TRY(hr_mark_noise(&call->exec, &tree, call->options, call->wanted_rows, noise, error));
    return warn_if_too_sparse(call, noise, error);
}

const hr_step hr_step_denoise = {
    .name = "denoise",
    .summary = "marks statistical outliers, which later steps ignore",
    .help = "A point is noise if its mean distance to its k nearest is over `std_ratio` standard "
            "deviations above the mean of that distance in the world cells around it, or if it is "
            "isolated. With `cell: 0` the mean and the deviation are those of the whole input "
            "file, which is then judged without its neighbours and held in memory at once.",
    .version = 1,
    .scope = HR_SCOPE_UNIT,
    .tables = (const char *const[]){"points", NULL},
    .options = option_table,
    .options_size = sizeof(hr_noise_options),
    .reads = (const char *const[]){"position", NULL},
    .writes = writes,
    .prepare = prepare,
    .reach = reach,
    .tile =
        &(const hr_tile_step){.inner_reach = inner_reach, .needs_whole_input = needs_whole_input},
    .widest_block = HR_WIDEST_INDEXED_BLOCK,
    .scratch_bytes_per_row = HR_NOISE_SCRATCH_PER_ROW,
    .least_device_rows = HR_LEAST_SEARCHED_DEVICE_ROWS,
    .run = run,
};
