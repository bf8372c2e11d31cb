#include "run/work/block_run.h"

#include <stdlib.h>

#include "job/reach.h"
#include "run/plan/budget.h"
#include "run/work/rows.h"

/* The halo's rows up to a distance from the block, beyond those of the ring before. */
typedef struct {
    double distance;
    size_t ends[2]; /* in `near` and in `lent` */
} ring;

typedef struct {
    hr_unit_run *run;
    hr_table *own;
    const hr_table *halo;
    hr_block_members *members;
    HR_LIST(ring) rings; /* one for each distance that a stage computes or reads to */
} block_copy;

static void add_ring(block_copy *self, double distance)
{
    size_t place = 0;
    while (place < self->rings.count && self->rings.items[place].distance < distance)
        place++;
    if (distance == 0 ||
        (place < self->rings.count && self->rings.items[place].distance == distance))
        return;
    HR_PUSH(self->rings, (ring){0});
    for (size_t i = self->rings.count - 1; i > place; i--)
        self->rings.items[i] = self->rings.items[i - 1];
    self->rings.items[place] = (ring){.distance = distance};
}

static size_t ring_of(const block_copy *self, const double *position)
{
    hr_box box = self->members->box;
    double across = HR_MAX(box.low[0] - position[0], position[0] - box.high[0]);
    double along = HR_MAX(box.low[1] - position[1], position[1] - box.high[1]);
    size_t number = 0;
    for (size_t i = 0; i + 1 < self->rings.count; i++)
        number += HR_MAX(across, along) > self->rings.items[i].distance;
    return number;
}

/* `side` says which of a ring's ends are the set's. */
static hr_status sort_into_rings(block_copy *self, hr_row_set *set, const hr_table *table, int side,
                                 hr_error *error)
{
    ring *rings = self->rings.items;
    if (self->rings.count == 1)
        rings[0].ends[side] = set->count;
    if (self->rings.count <= 1)
        return HR_OK;
    uint32_t *sorted = hr_alloc_data(set->count, sizeof *sorted, error);
    if (!sorted)
        return HR_NO_MEMORY;
    const double *positions = hr_table_find(table, self->run->pipeline->source->position)->host;
    /* Each ring's end starts as its start, and filling moves it into place. */
    for (size_t i = 0; i < set->count; i++) {
        size_t next = 1 + ring_of(self, &positions[3 * (size_t)set->rows[i]]);
        if (next < self->rings.count)
            rings[next].ends[side]++;
    }
    for (size_t i = 1; i < self->rings.count; i++)
        rings[i].ends[side] += rings[i - 1].ends[side];
    for (size_t i = 0; i < set->count; i++)
        sorted[rings[ring_of(self, &positions[3 * (size_t)set->rows[i]])].ends[side]++] =
            set->rows[i];
    free(set->rows);
    set->rows = sorted;
    return HR_OK;
}

static size_t rows_within(const block_copy *self, double distance)
{
    size_t halo_rows = 0;
    for (size_t i = 0; i < self->rings.count && self->rings.items[i].distance <= distance; i++)
        halo_rows = self->rings.items[i].ends[0] + self->rings.items[i].ends[1];
    return self->members->own.count + halo_rows;
}

static hr_status order_halo(block_copy *self, hr_stage_rows *rows, hr_error *error)
{
    const hr_stage *stages = self->run->pipeline->stages.items;
    size_t count = self->run->pipeline->stages.count;
    for (size_t i = 0; i < count; i++) {
        add_ring(self, hr_with_slack(stages[i].margin));
        add_ring(self, hr_with_slack(hr_inner_distance(&stages[i])));
        add_ring(self, hr_with_slack(hr_distance_read(&stages[i])));
    }
    HR_TRY(sort_into_rings(self, &self->members->near, self->own, 0, error));
    HR_TRY(sort_into_rings(self, &self->members->lent, self->halo, 1, error));
    for (size_t i = 0; i < count; i++)
        rows[i] = (hr_stage_rows){rows_within(self, hr_with_slack(stages[i].margin)),
                                  rows_within(self, hr_with_slack(hr_inner_distance(&stages[i]))),
                                  rows_within(self, hr_with_slack(hr_distance_read(&stages[i])))};
    return HR_OK;
}

static void gather_halo(const block_copy *self, const hr_field *field, char *next)
{
    const hr_row_set sets[2] = {self->members->near, self->members->lent};
    const hr_table *tables[2] = {self->own, self->halo};
    size_t row_bytes = hr_field_row_bytes(field), done[2] = {0, 0};
    for (size_t i = 0; i < self->rings.count; i++) {
        for (int side = 0; side < 2; side++) {
            size_t count = self->rings.items[i].ends[side] - done[side];
            hr_gather_rows(next, hr_table_find(tables[side], field->name)->host,
                           sets[side].rows + done[side], count, row_bytes, self->run->pool);
            next += count * row_bytes;
            done[side] += count;
        }
    }
}

static hr_status gather_field(const block_copy *self, const hr_field_spec *spec, hr_table *table,
                              hr_error *error)
{
    hr_row_set own = self->members->own;
    const hr_field *whole = hr_table_find(self->own, spec->name);
    hr_field *field = hr_table_declare(table, spec->name, whole->type, whole->width);
    size_t rows = hr_specs_contain(&self->run->pipeline->lent, spec) ? table->rows : own.count;
    size_t row_bytes = hr_field_row_bytes(field);
    field->borrowed = !own.rows && rows == own.count;
    field->host = field->borrowed ? whole->host : hr_alloc_data(rows, row_bytes, error);
    if (!field->host)
        return HR_NO_MEMORY;
    if (field->borrowed)
        return HR_OK;
    hr_gather_rows(field->host, whole->host, own.rows, own.count, row_bytes, self->run->pool);
    if (rows > own.count)
        gather_halo(self, field, (char *)field->host + own.count * row_bytes);
    return HR_OK;
}

static hr_status return_output(const block_copy *self, hr_field *output, hr_error *error)
{
    hr_row_set own = self->members->own;
    if (!own.rows) {
        hr_table_declare(self->own, output->name, output->type, output->width)->host = output->host;
        output->host = NULL;
        return HR_OK;
    }
    const hr_field *field = hr_table_find(self->own, output->name);
    void *whole = field ? field->host
                        : hr_table_add(self->own, output->name, output->type, output->width, error);
    if (!whole)
        return HR_NO_MEMORY;
    hr_scatter_rows(whole, output->host, own.rows, own.count, hr_field_row_bytes(output),
                    self->run->pool);
    return HR_OK;
}

static hr_status run_copy(block_copy *self, hr_table *table, hr_stage_rows *rows, hr_error *error)
{
    const hr_pipeline *pipeline = self->run->pipeline;
    HR_TRY(order_halo(self, rows, error));
    table->rows = rows_within(self, INFINITY);
    for (size_t i = 0; i < pipeline->read.count; i++)
        HR_TRY(gather_field(self, pipeline->read.items[i], table, error));
    hr_block block = {table, self->members->own.count, rows, self->members->territory};
    HR_TRY(hr_run_stages(self->run, &block, error));
    for (size_t i = 0; i < pipeline->kept.count; i++) {
        const hr_field_spec *spec = pipeline->kept.items[i];
        if (!spec->table && !hr_specs_contain(&pipeline->decoded, spec))
            HR_TRY(return_output(self, hr_table_find(table, spec->name), error));
    }
    return HR_OK;
}

hr_status hr_run_block(hr_unit_run *run, hr_table *own, const hr_table *halo,
                       hr_block_members *members, hr_error *error)
{
    block_copy self = {.run = run, .own = own, .halo = halo, .members = members};
    hr_table table = {0};
    hr_stage_rows *rows = HR_NEW(hr_stage_rows, run->pipeline->stages.count);
    hr_status status = run_copy(&self, &table, rows, error);
    free(rows);
    hr_table_free(&table);
    free(self.rings.items);
    return status;
}
