#include "run/work/slabs.h"

#include <stdlib.h>

#include "run/plan/budget.h"
#include "run/regions.h"
#include "run/work/blocks.h"
#include "run/work/rows.h"

enum { LEAST_SLAB_ROWS = 400000, MOST_SLABS = 32 };

typedef struct {
    hr_table rows;     /* a view of the unit's */
    hr_table finished; /* the same, and its outputs until they are written */
    hr_box box;
} slab;

typedef struct {
    hr_unit_run *run;
    const hr_table *halo;
    size_t block_rows;
    hr_slab_writer write;
    void *context;
    slab slabs[MOST_SLABS];
    hr_footprint halos[MOST_SLABS];
    hr_sample *samples;
    size_t count;

    size_t current; /* being computed, while the one before it is written */
    hr_table borders[MOST_SLABS];
    hr_status statuses[MOST_SLABS];
    hr_error errors[MOST_SLABS];
} slab_run;

static hr_table view_of(const hr_table *table, size_t first, size_t end)
{
    hr_table view = {.rows = end - first};
    for (size_t i = 0; i < table->fields.count; i++) {
        hr_field field = table->fields.items[i];
        field.host = (char *)field.host + first * hr_field_row_bytes(&field);
        field.borrowed = true;
        HR_PUSH(view.fields, field);
    }
    return view;
}

static void find_footprint(void *context, size_t index)
{
    slab_run *self = context;
    slab *one = &self->slabs[index];
    const hr_pipeline *pipeline = self->run->pipeline;
    const double *positions = hr_table_find(&one->rows, pipeline->source->position)->host;
    one->box = hr_box_of(positions, one->rows.rows);
    self->halos[index] =
        hr_footprint_around(positions, one->rows.rows, one->box, hr_pipeline_reach(pipeline));
    hr_take_samples(positions, one->rows.rows, &self->samples[index * HR_SAMPLES_PER_PART]);
}

/* The current slab's own place in the list stands for the unit's halo. */
static void cut_border(void *context, size_t index)
{
    slab_run *self = context;
    const hr_halo_area *area = &(hr_halo_area){.near = self->halos[self->current]};
    const slab *other = &self->slabs[index];
    bool is_own = index == self->current;
    self->statuses[index] = HR_OK;
    if (is_own || hr_boxes_touch(other->box, area->near.box))
        self->statuses[index] =
            hr_cut_rows(is_own ? self->halo : &other->rows, &self->run->pipeline->lent, area,
                        &self->borders[index], &self->errors[index]);
}

static hr_status compute_slab(slab_run *self, hr_error *error)
{
    hr_parallel_for(self->run->pool, self->count, cut_border, self);
    hr_status status = HR_OK;
    for (size_t i = 0; i < self->count && status == HR_OK; i++)
        if ((status = self->statuses[i]) != HR_OK)
            *error = self->errors[i];
    hr_table halo = {0};
    if (status == HR_OK)
        status = hr_join_rows(self->borders, self->count, &self->run->pipeline->lent, &halo, error);
    for (size_t i = 0; i < self->count; i++)
        hr_table_free(&self->borders[i]);
    if (status == HR_OK)
        status = hr_run_in_blocks(self->run, &self->slabs[self->current].finished, &halo,
                                  self->block_rows, error);
    hr_table_free(&halo);
    return status;
}

typedef struct {
    slab_run *slabs;
    hr_status statuses[2];
    hr_error errors[2];
} beat;

/* The caller takes the first index, so it is the long one: a helper that has written then joins in
 * with the steps' loops. */
static void compute_or_write(void *context, size_t index)
{
    beat *both = context;
    slab_run *self = both->slabs;
    if (index == 0 && self->current < self->count) {
        both->statuses[0] = compute_slab(self, &both->errors[0]);
    } else if (index == 1 && self->current > 0) {
        hr_table *finished = &self->slabs[self->current - 1].finished;
        both->statuses[1] = self->write(self->context, finished, &both->errors[1]);
        hr_table_free(finished);
    }
}

static hr_status run_slabs(slab_run *self, hr_error *error)
{
    for (self->current = 0; self->current <= self->count; self->current++) {
        beat both = {.slabs = self};
        hr_parallel_for(self->run->pool, 2, compute_or_write, &both);
        int failed = both.statuses[0] == HR_OK;
        if (both.statuses[failed] != HR_OK) {
            *error = both.errors[failed];
            return both.statuses[failed];
        }
    }
    return HR_OK;
}

/* Returns whether they pay. */
static bool cut_slabs(slab_run *self, const hr_table *own)
{
    if (self->run->pipeline->by_area)
        return false;
    self->count = HR_MIN(own->rows / LEAST_SLAB_ROWS, MOST_SLABS);
    for (size_t i = 0; i < self->count; i++) {
        size_t first = own->rows * i / self->count, end = own->rows * (i + 1) / self->count;
        self->slabs[i].rows = view_of(own, first, end);
        self->slabs[i].finished = view_of(own, first, end);
    }
    if (self->count < 2)
        return false;
    self->samples = HR_NEW(hr_sample, self->count * HR_SAMPLES_PER_PART);
    hr_parallel_for(self->run->pool, self->count, find_footprint, self);
    bool overlap = hr_ranges_overlap(self->samples, self->halos, self->count);
    free(self->samples);
    return !overlap;
}

static hr_status run_whole(const slab_run *self, hr_table *own, hr_error *error)
{
    HR_TRY(hr_run_in_blocks(self->run, own, self->halo, self->block_rows, error));
    return self->write(self->context, own, error);
}

hr_status hr_run_in_slabs(hr_unit_run *run, hr_table *own, const hr_table *halo, size_t block_rows,
                          hr_slab_writer write, void *context, hr_error *error)
{
    slab_run self = {
        .run = run, .halo = halo, .block_rows = block_rows, .write = write, .context = context};
    hr_status status =
        cut_slabs(&self, own) ? run_slabs(&self, error) : run_whole(&self, own, error);
    for (size_t i = 0; i < self.count; i++) {
        hr_table_free(&self.slabs[i].rows);
        hr_table_free(&self.slabs[i].finished);
    }
    return status;
}
