#include "run/work/blocks.h"

#include <stdlib.h>

#include "base/order.h"
#include "job/reach.h"
#include "run/plan/budget.h"
#include "run/rasters.h"
#include "run/work/block_run.h"
#include "run/work/rows.h"
#include "run/work/surveys.h"

enum { MEDIAN_SAMPLES = 255, CELLS_PER_ROW = 8 };

typedef struct {
    double low[3], high[3];
} bounds;

typedef struct {
    hr_block_members members;
    bounds extent; /* of its own rows and, from above, of its share of any rasters */
} block;

typedef struct {
    hr_unit_run *run;
    hr_table *own;
    const hr_table *halo;
    const double *own_positions, *halo_positions;
    double reach;
    double widest; /* the longest side that a block's own rows may span */
    double cell;   /* of the finest raster; 0 if there is none */
    size_t host_rows, device_rows;
} cutter;

static const bounds NO_BOUNDS = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};

static size_t row_at(hr_row_set set, size_t index)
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

/* Cells of rasters take memory too. */
static size_t rows_in(const cutter *self, const block *piece)
{
    const hr_block_members *members = &piece->members;
    size_t rows = members->own.count + members->near.count + members->lent.count;
    if (self->cell == 0 || hr_box_is_empty(members->territory))
        return rows;
    return rows + (size_t)(side_of(piece, 0) / self->cell * side_of(piece, 1) / self->cell /
                           CELLS_PER_ROW);
}

/* Once its own rows are in its extent. With rasters, a block answers for all of its territory. */
static void settle_box(const cutter *self, block *piece)
{
    hr_box territory = piece->members.territory, input = self->run->input_box;
    for (int axis = 0; axis < 2; axis++) {
        if (self->cell > 0 && !hr_box_is_empty(territory)) {
            piece->extent.low[axis] = HR_MAX(territory.low[axis], input.low[axis]);
            piece->extent.high[axis] = HR_MIN(territory.high[axis], input.high[axis]);
        }
        piece->members.box.low[axis] = piece->extent.low[axis];
        piece->members.box.high[axis] = piece->extent.high[axis];
    }
}

/* Pages that no row reaches are never touched, so the room to spare costs nothing. */
static hr_status reserve(hr_row_set *set, size_t most, hr_error *error)
{
    set->rows = hr_alloc_data(most + 1, sizeof *set->rows, error);
    return set->rows ? HR_OK : HR_NO_MEMORY;
}

static void free_block(block *piece)
{
    free(piece->members.own.rows);
    free(piece->members.near.rows);
    free(piece->members.lent.rows);
    *piece = (block){0};
}

/* Most rows fail along the axis of the last cut, so that is tried first. */
static void add_rows_within(hr_row_set *into, hr_row_set from, const double *positions,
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
    if (piece->members.own.count == 0) {
        area.low[2] = -INFINITY;
        area.high[2] = INFINITY;
    }
    return area;
}

static hr_status find_halo(const cutter *self, block *piece, const block *parent,
                           hr_row_set sibling, int axis, hr_error *error)
{
    settle_box(self, piece);
    if (self->reach == 0)
        return HR_OK;
    bounds area = surroundings(self, piece);
    HR_TRY(reserve(&piece->members.near, sibling.count + parent->members.near.count, error));
    HR_TRY(reserve(&piece->members.lent, parent->members.lent.count, error));
    add_rows_within(&piece->members.near, sibling, self->own_positions, &area, axis);
    add_rows_within(&piece->members.near, parent->members.near, self->own_positions, &area, axis);
    add_rows_within(&piece->members.lent, parent->members.lent, self->halo_positions, &area, axis);
    return HR_OK;
}

static double estimate_median(const cutter *self, const block *piece, int axis)
{
    if (piece->members.own.count == 0)
        return (piece->extent.low[axis] + piece->extent.high[axis]) / 2;
    double samples[MEDIAN_SAMPLES];
    for (size_t i = 0; i < MEDIAN_SAMPLES; i++)
        samples[i] = self->own_positions[3 * row_at(piece->members.own,
                                                    i * piece->members.own.count / MEDIAN_SAMPLES) +
                                         axis];
    qsort(samples, MEDIAN_SAMPLES, sizeof samples[0], hr_order_doubles);
    return samples[MEDIAN_SAMPLES / 2];
}

static hr_status process(cutter *self, block *piece, hr_error *error);

/* A cut in height leaves all the ground to the half that has more rows. */
static void share_territory(block halves[2], hr_box territory, int axis, double cut)
{
    halves[0].members.territory = halves[1].members.territory = territory;
    if (axis == 2)
        halves[halves[1].members.own.count <= halves[0].members.own.count].members.territory =
            hr_box_empty();
    else if (!hr_box_is_empty(territory))
        halves[0].members.territory.high[axis] = halves[1].members.territory.low[axis] = cut;
}

/* Frees the block, to make room for its halves. */
static hr_status process_halves(cutter *self, block *piece, int axis, hr_error *error)
{
    /* Kept off the ends, so that both halves are narrower, and without rasters have rows. */
    double inset = side_of(piece, axis) / 8;
    double cut = estimate_median(self, piece, axis);
    cut = HR_MIN(HR_MAX(cut, piece->extent.low[axis] + inset), piece->extent.high[axis] - inset);

    block halves[2] = {{.extent = NO_BOUNDS}, {.extent = NO_BOUNDS}};
    hr_status status = HR_OK;
    for (int i = 0; i < 2 && status == HR_OK; i++)
        status = reserve(&halves[i].members.own, piece->members.own.count, error);
    for (size_t i = 0; i < piece->members.own.count && status == HR_OK; i++) {
        size_t row = row_at(piece->members.own, i);
        const double *position = &self->own_positions[3 * row];
        block *half = &halves[position[axis] >= cut];
        half->members.own.rows[half->members.own.count++] = (uint32_t)row;
        include(&half->extent, position);
    }
    share_territory(halves, piece->members.territory, axis, cut);
    for (int i = 0; i < 2 && status == HR_OK; i++)
        status = find_halo(self, &halves[i], piece, halves[!i].members.own, axis, error);
    free_block(piece);
    for (int i = 0; i < 2; i++) {
        if (status == HR_OK)
            status = process(self, &halves[i], error);
        free_block(&halves[i]);
    }
    return status;
}

static hr_status run_block(const cutter *self, block *piece, hr_error *error)
{
    return hr_run_block(self->run, self->own, self->halo, &piece->members, error);
}

static hr_status recover_from_full_device(cutter *self, block *piece, int axis, hr_error *error)
{
    if (side_of(piece, axis) > HR_MAX(self->reach / 2, 0.01)) {
        self->device_rows = HR_MIN(self->device_rows, rows_in(self, piece) / 4 * 3);
        return process_halves(self, piece, axis, error);
    }
    HR_TRY(hr_fall_back(self->run, "even the smallest block", rows_in(self, piece), error));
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
    if (rows_in(self, piece) > most_rows && side_of(piece, axis) > HR_MAX(2 * self->reach, 0.01))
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
        if (pipeline->stages.items[i].step->widest_block > 0 &&
            !hr_runs_on_loading(&pipeline->stages.items[i]))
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

static double finest_cell(const hr_unit_run *run)
{
    double finest = 0;
    for (size_t i = 0; i < run->pipeline->stages.count; i++) {
        double cell = hr_raster_cell(&run->pipeline->stages.items[i]);
        if (cell > 0 && hr_input_window(run->input_box, run->input_rows, cell).height > 0)
            finest = finest > 0 ? HR_MIN(finest, cell) : cell;
    }
    return finest;
}

static hr_status add_empty_outputs(const hr_pipeline *pipeline, hr_table *own, hr_error *error)
{
    for (size_t i = 0; i < pipeline->kept.count; i++) {
        const hr_field_spec *spec = pipeline->kept.items[i];
        if (!spec->table && !hr_table_find(own, spec->name) &&
            !hr_table_add(own, spec->name, spec->type, hr_spec_width(spec), error))
            return HR_NO_MEMORY;
    }
    return HR_OK;
}

hr_status hr_run_in_blocks(hr_unit_run *run, hr_table *own, const hr_table *halo, size_t most_rows,
                           hr_error *error)
{
    const hr_pipeline *pipeline = run->pipeline;
    if (own->rows == 0 && finest_cell(run) == 0)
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
                   .cell = finest_cell(run),
                   .host_rows = most_rows,
                   .device_rows = device_block_rows(run)};
    block whole = {.members = {.own.count = own->rows, .territory = run->territory},
                   .extent = NO_BOUNDS};
    for (size_t row = 0; row < own->rows; row++)
        include(&whole.extent, &self.own_positions[3 * row]);
    hr_status status = find_halo(&self, &whole, &(block){.members.lent.count = halo->rows},
                                 (hr_row_set){0}, 0, error);
    if (status == HR_OK)
        status = hr_make_surveys(run, own, halo, whole.members.box, error);
    if (status == HR_OK)
        status = process(&self, &whole, error);
    hr_forget_surveys(run);
    free_block(&whole);
    return status;
}
