#include "run/work/blocks.h"

#include <stdlib.h>

#include "run/plan/budget.h"
#include "run/work/rows.h"

enum { MEDIAN_SAMPLES = 255 };

typedef struct {
    double low[3], high[3];
} bounds;

/* Row numbers. With no array, they are simply all below `count`. */
typedef struct {
    uint32_t *rows;
    size_t count;
} row_set;

typedef struct {
    row_set own;   /* rows of the unit that get their results here */
    row_set near;  /* other rows of the unit within reach */
    row_set lent;  /* rows of the unit's halo within reach */
    bounds extent; /* of `own` */
} block;

typedef struct {
    hr_unit_run *run;
    hr_table *own;
    const hr_table *halo;
    const double *own_positions, *halo_positions;
    double reach;
    double widest; /* the longest side that a block's own rows may span */
    size_t host_rows, device_rows;
} cutter;

static const bounds NO_BOUNDS = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};

static size_t row_at(row_set set, size_t index)
{
    return set.rows ? set.rows[index] : index;
}

static void include(bounds *extent, const double *position)
{
    for (int axis = 0; axis < 3; axis++) {
        extent->low[axis] = HR_MIN(extent->low[axis], position[axis]);
        extent->high[axis] = HR_MAX(extent->high[axis], position[axis]);
    }
}

static bool is_within(const bounds *extent, int axis, const double *position)
{
    return (position[axis] >= extent->low[axis]) & (position[axis] <= extent->high[axis]);
}

static double side_of(const block *piece, int axis)
{
    return piece->extent.high[axis] - piece->extent.low[axis];
}

static size_t rows_in(const block *piece)
{
    return piece->own.count + piece->near.count + piece->lent.count;
}

/* Pages that no row reaches are never touched, so the room to spare costs nothing. */
static hr_status reserve(row_set *set, size_t most, hr_error *error)
{
    set->rows = hr_alloc_data(most + 1, sizeof *set->rows, error);
    return set->rows ? HR_OK : HR_NO_MEMORY;
}

static void free_block(block *piece)
{
    free(piece->own.rows);
    free(piece->near.rows);
    free(piece->lent.rows);
    *piece = (block){0};
}

/* Most rows fail along the axis of the last cut, so that is tried first. */
static void add_rows_within(row_set *into, row_set from, const double *positions,
                            const bounds *area, int axis)
{
    for (size_t i = 0; i < from.count; i++) {
        size_t row = row_at(from, i);
        const double *position = &positions[3 * row];
        if (is_within(area, axis, position) && is_within(area, (axis + 1) % 3, position) &&
            is_within(area, (axis + 2) % 3, position))
            into->rows[into->count++] = (uint32_t)row;
    }
}

/* Reach is measured from above. Height only keeps out rows that would make the block too tall. */
static bounds surroundings(const cutter *self, const block *piece)
{
    bounds area = piece->extent;
    for (int axis = 0; axis < 3; axis++) {
        double margin = axis < 2 ? self->reach : self->widest / 2;
        area.low[axis] -= margin;
        area.high[axis] += margin;
    }
    return area;
}

static hr_status find_halo(const cutter *self, block *piece, const block *parent, row_set sibling,
                           int axis, hr_error *error)
{
    if (self->reach == 0)
        return HR_OK;
    bounds area = surroundings(self, piece);
    HR_TRY(reserve(&piece->near, sibling.count + parent->near.count, error));
    HR_TRY(reserve(&piece->lent, parent->lent.count, error));
    add_rows_within(&piece->near, sibling, self->own_positions, &area, axis);
    add_rows_within(&piece->near, parent->near, self->own_positions, &area, axis);
    add_rows_within(&piece->lent, parent->lent, self->halo_positions, &area, axis);
    return HR_OK;
}

/* Running one block. */

static hr_status gather_field(const cutter *self, const block *piece, const hr_field_spec *spec,
                              hr_table *table, hr_error *error)
{
    const hr_field *whole = hr_table_find(self->own, spec->name);
    hr_field *field = hr_table_declare(table, spec->name, whole->type, whole->width);
    size_t rows =
        hr_specs_contain(&self->run->pipeline->lent, spec) ? table->rows : piece->own.count;
    field->borrowed = !piece->own.rows && rows == piece->own.count;
    size_t row_bytes = hr_field_row_bytes(field);
    char *next = field->host =
        field->borrowed ? whole->host : hr_alloc_data(rows, row_bytes, error);
    if (!next)
        return HR_NO_MEMORY;
    if (field->borrowed)
        return HR_OK;
    hr_pool *pool = self->run->pool;
    hr_gather_rows(next, whole->host, piece->own.rows, piece->own.count, row_bytes, pool);
    if (rows == piece->own.count)
        return HR_OK;
    next += piece->own.count * row_bytes;
    hr_gather_rows(next, whole->host, piece->near.rows, piece->near.count, row_bytes, pool);
    next += piece->near.count * row_bytes;
    hr_gather_rows(next, hr_table_find(self->halo, spec->name)->host, piece->lent.rows,
                   piece->lent.count, row_bytes, pool);
    return HR_OK;
}

static hr_status return_output(const cutter *self, const block *piece, hr_field *output,
                               hr_error *error)
{
    if (!piece->own.rows) {
        hr_table_declare(self->own, output->name, output->type, output->width)->host = output->host;
        output->host = NULL;
        return HR_OK;
    }
    const hr_field *field = hr_table_find(self->own, output->name);
    void *whole = field ? field->host
                        : hr_table_add(self->own, output->name, output->type, output->width, error);
    if (!whole)
        return HR_NO_MEMORY;
    hr_scatter_rows(whole, output->host, piece->own.rows, piece->own.count,
                    hr_field_row_bytes(output), self->run->pool);
    return HR_OK;
}

static hr_status run_block(const cutter *self, const block *piece, hr_error *error)
{
    const hr_pipeline *pipeline = self->run->pipeline;
    hr_table table = {.rows = rows_in(piece)};
    hr_status status = HR_OK;
    for (size_t i = 0; i < pipeline->read.count && status == HR_OK; i++)
        status = gather_field(self, piece, pipeline->read.items[i], &table, error);
    if (status == HR_OK)
        status = hr_run_stages(self->run, &table, piece->own.count, error);
    for (size_t i = 0; i < pipeline->kept.count && status == HR_OK; i++)
        if (!hr_specs_contain(&pipeline->decoded, pipeline->kept.items[i]))
            status = return_output(self, piece,
                                   hr_table_find(&table, pipeline->kept.items[i]->name), error);
    hr_table_free(&table);
    return status;
}

/* Cutting. */

static int compare_doubles(const void *first, const void *second)
{
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

static double estimate_median(const cutter *self, const block *piece, int axis)
{
    double samples[MEDIAN_SAMPLES];
    for (size_t i = 0; i < MEDIAN_SAMPLES; i++)
        samples[i] =
            self->own_positions[3 * row_at(piece->own, i * piece->own.count / MEDIAN_SAMPLES) +
                                axis];
    qsort(samples, MEDIAN_SAMPLES, sizeof samples[0], compare_doubles);
    return samples[MEDIAN_SAMPLES / 2];
}

static hr_status process(cutter *self, block *piece, hr_error *error);

/* Frees the block, to make room for its halves. */
static hr_status process_halves(cutter *self, block *piece, int axis, hr_error *error)
{
    /* Kept off the ends, so that both halves have rows and both are narrower. */
    double inset = side_of(piece, axis) / 8;
    double cut = estimate_median(self, piece, axis);
    cut = HR_MIN(HR_MAX(cut, piece->extent.low[axis] + inset), piece->extent.high[axis] - inset);

    block halves[2] = {{.extent = NO_BOUNDS}, {.extent = NO_BOUNDS}};
    hr_status status = HR_OK;
    for (int i = 0; i < 2 && status == HR_OK; i++)
        status = reserve(&halves[i].own, piece->own.count, error);
    for (size_t i = 0; i < piece->own.count && status == HR_OK; i++) {
        size_t row = row_at(piece->own, i);
        const double *position = &self->own_positions[3 * row];
        block *half = &halves[position[axis] >= cut];
        half->own.rows[half->own.count++] = (uint32_t)row;
        include(&half->extent, position);
    }
    for (int i = 0; i < 2 && status == HR_OK; i++)
        status = find_halo(self, &halves[i], piece, halves[!i].own, axis, error);
    free_block(piece);
    for (int i = 0; i < 2; i++) {
        if (status == HR_OK)
            status = process(self, &halves[i], error);
        free_block(&halves[i]);
    }
    return status;
}

static hr_status recover_from_full_device(cutter *self, block *piece, int axis, hr_error *error)
{
    if (side_of(piece, axis) > HR_MAX(self->reach / 2, 0.01)) {
        self->device_rows = HR_MIN(self->device_rows, rows_in(piece) / 4 * 3);
        return process_halves(self, piece, axis, error);
    }
    if (!self->run->settings->fallback_to_cpu) {
        hr_error_prefix(error,
                        "even the smallest block (%zu rows) does not fit on the GPU, and "
                        "`fallback_to_cpu` is off",
                        rows_in(piece));
        return HR_DEVICE_NO_MEMORY;
    }
    self->run->device = NULL;
    self->run->fell_back = true;
    return run_block(self, piece, error);
}

static hr_status process(cutter *self, block *piece, hr_error *error)
{
    for (int axis = 0; axis < 3; axis++)
        if (side_of(piece, axis) > self->widest)
            return process_halves(self, piece, axis, error);
    int axis = side_of(piece, 1) > side_of(piece, 0);
    size_t most_rows =
        self->run->device ? HR_MIN(self->host_rows, self->device_rows) : self->host_rows;
    /* A narrower block would be mostly halo, and hardly smaller. */
    if (rows_in(piece) > most_rows && side_of(piece, axis) > HR_MAX(2 * self->reach, 0.01))
        return process_halves(self, piece, axis, error);
    hr_status status = run_block(self, piece, error);
    return status == HR_DEVICE_NO_MEMORY ? recover_from_full_device(self, piece, axis, error)
                                         : status;
}

/* Half of what the steps allow; the other half is left for the halo. */
static double widest_own_side(const hr_pipeline *pipeline)
{
    double widest = INFINITY;
    for (size_t i = 0; i < pipeline->stages.count; i++)
        if (pipeline->stages.items[i].step->widest_block > 0)
            widest = HR_MIN(widest, 0.49 * pipeline->stages.items[i].step->widest_block);
    return widest;
}

static size_t device_block_rows(const hr_unit_run *run)
{
    if (!run->device || run->settings->batch > 0)
        return (size_t)run->settings->batch;
    return hr_device_budget(run->device) / (size_t)run->settings->streams /
           hr_block_row_bytes(run->pipeline);
}

static hr_status add_empty_outputs(const hr_pipeline *pipeline, hr_table *own, hr_error *error)
{
    for (size_t i = 0; i < pipeline->stages.count; i++)
        HR_TRY(hr_table_add_all(own, &pipeline->stages.items[i].writes, error));
    return HR_OK;
}

hr_status hr_run_in_blocks(hr_unit_run *run, hr_table *own, const hr_table *halo, size_t most_rows,
                           hr_error *error)
{
    const hr_pipeline *pipeline = run->pipeline;
    if (own->rows == 0)
        return add_empty_outputs(pipeline, own, error);
    if (own->rows + halo->rows > UINT32_MAX)
        return HR_FAIL(error, HR_BAD_INPUT, "with its halo it has over 4 billion rows");

    cutter self = {.run = run,
                   .own = own,
                   .halo = halo,
                   .own_positions = hr_table_find(own, pipeline->source->position)->host,
                   .halo_positions = hr_table_find(halo, pipeline->source->position)->host,
                   .reach = hr_pipeline_reach(pipeline),
                   .widest = widest_own_side(pipeline),
                   .host_rows = most_rows,
                   .device_rows = device_block_rows(run)};
    block whole = {.own.count = own->rows, .extent = NO_BOUNDS};
    for (size_t row = 0; row < own->rows; row++)
        include(&whole.extent, &self.own_positions[3 * row]);
    hr_status status =
        find_halo(&self, &whole, &(block){.lent.count = halo->rows}, (row_set){0}, 0, error);
    if (status == HR_OK)
        status = process(&self, &whole, error);
    free_block(&whole);
    return status;
}
