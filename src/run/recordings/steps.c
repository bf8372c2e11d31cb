/* The steps that run after decoding: a long recording in stretches, short ones end to end. */
#include <stdlib.h>
#include <string.h>

#include "run/recordings/finish.h"

enum { CPU_STRETCH_BYTES = 2 << 20, DEVICE_STRETCH_BYTES = 128 << 20 };

hr_duties hr_finishing_duties(const hr_pipeline *pipeline, int level)
{
    hr_duties duties = {0};
    for (size_t i = 0; i < pipeline->stages.count; i++) {
        const hr_stage *stage = &pipeline->stages.items[i];
        hr_duty duty = {i, stage->scope == HR_SCOPE_PIPELINE, stage->step->run != NULL};
        if (level < pipeline->levels)
            duty = (hr_duty){i, hr_applies_outcome(stage) && stage->level == level,
                             stage->feeds >> level & 1};
        if (!stage->sees_pictures && (duty.summarise || duty.run))
            HR_PUSH(duties, duty);
    }
    return duties;
}

/* Duties that can be done for one stretch before the next is begun. */
typedef struct {
    const hr_duty *duties;
    size_t count;
    bool whole; /* one input-scope step */
    size_t reach;
    hr_field_specs reads, writes; /* of the source's table; what it writes is not among its reads */
} group;

static size_t reach_of(const hr_stage *stage)
{
    return stage->step->reach ? (size_t)stage->step->reach(stage->options) : 0;
}

static group group_from(const hr_finishing *self, size_t first)
{
    const hr_stage *stages = self->pipeline->stages.items,
                   *leader = &stages[self->duties.items[first].stage];
    group next = {&self->duties.items[first], .whole = leader->scope == HR_SCOPE_INPUT,
                  .reach = reach_of(leader)};
    for (; first + next.count < self->duties.count; next.count++) {
        const hr_stage *stage = &stages[next.duties[next.count].stage];
        if (next.count > 0 && (next.whole || stage->scope == HR_SCOPE_INPUT || reach_of(stage) > 0))
            break;
        for (size_t i = 0; i < stage->reads.count; i++) {
            const hr_field_spec *spec = stage->reads.items[i];
            if (!spec->table && !hr_specs_contain(&next.reads, spec) &&
                !hr_specs_contain(&next.writes, spec))
                HR_PUSH(next.reads, spec);
        }
        for (size_t i = 0; next.duties[next.count].run && i < stage->writes.count; i++)
            if (!stage->writes.items[i]->table)
                HR_PUSH(next.writes, stage->writes.items[i]);
    }
    return next;
}

static size_t stretch_rows(const hr_finishing *self, const group *steps)
{
    size_t row_bytes = 1;
    for (size_t i = 0; i < steps->reads.count; i++)
        row_bytes += hr_spec_row_bytes(steps->reads.items[i]);
    for (size_t i = 0; i < steps->writes.count; i++)
        row_bytes += hr_spec_row_bytes(steps->writes.items[i]);
    const hr_share *share = &self->task->workshop->share;
    size_t bytes = share->device ? DEVICE_STRETCH_BYTES
                                 : CPU_STRETCH_BYTES * (size_t)HR_MIN(share->threads, 16);
    return HR_MAX(bytes / row_bytes, 4 * steps->reach + 1);
}

static hr_status run_in_stretches(hr_finishing *self, const group *steps, const hr_columns *columns,
                                  hr_step_work work, hr_error *error)
{
    work.duties = steps->duties;
    work.duty_count = steps->count;
    work.columns = &columns->table;
    work.outcomes = self->outcomes;
    size_t rows = columns->table.rows, stretch = steps->whole ? rows : stretch_rows(self, steps);
    if (rows == 0 && !steps->whole)
        return HR_OK;
    size_t first = 0;
    do {
        HR_TRY(hr_step_rows(&self->stepper, &work, first, HR_MIN(stretch, rows - first), error));
        hr_columns_shed(columns);
    } while ((first += stretch) < rows);
    return hr_stepper_rest(&self->stepper, error);
}

static void run_alone(hr_finishing *self, const group *steps, hr_recording *recording)
{
    hr_task_moves_on(self->task, &recording->label);
    hr_step_work work = {.sides = &recording->sides,
                         .input = &recording->input,
                         .starts = (const uint64_t[]){0, recording->columns.table.rows},
                         .inputs = 1,
                         .summaries = recording->summaries};
    recording->report.status =
        run_in_stretches(self, steps, &recording->columns, work, &recording->error);
}

static void copy_fields(const hr_finishing *self, const hr_field_specs *specs,
                        const hr_table *joined, const uint64_t *starts, bool inwards)
{
    for (size_t i = 0; i < self->count; i++) {
        for (size_t j = 0; starts[i + 1] > starts[i] && j < specs->count; j++) {
            size_t row_bytes = hr_spec_row_bytes(specs->items[j]);
            char *own =
                hr_table_find(&self->recordings[i].columns.table, specs->items[j]->name)->host;
            char *shared =
                (char *)hr_table_find(joined, specs->items[j]->name)->host + starts[i] * row_bytes;
            memcpy(inwards ? shared : own, inwards ? own : shared,
                   (starts[i + 1] - starts[i]) * row_bytes);
        }
    }
}

static hr_status run_end_to_end(hr_finishing *self, const group *steps, hr_bytes *summaries,
                                hr_error *error)
{
    uint64_t *starts = HR_NEW(uint64_t, self->count + 1);
    for (size_t i = 0; i < self->count; i++)
        starts[i + 1] = starts[i] + (self->recordings[i].report.status == HR_OK
                                         ? self->recordings[i].columns.table.rows
                                         : 0);
    hr_field_specs specs = {0};
    for (size_t i = 0; i < steps->reads.count + steps->writes.count; i++)
        HR_PUSH(specs, i < steps->reads.count ? steps->reads.items[i]
                                              : steps->writes.items[i - steps->reads.count]);
    hr_columns joined = {0};
    hr_side_tables no_sides = {0};
    hr_status status =
        hr_columns_make(&joined, &specs, starts[self->count], UINT64_MAX, NULL, error);
    if (status == HR_OK) {
        copy_fields(self, &steps->reads, &joined.table, starts, true);
        hr_step_work work = {
            .sides = &no_sides, .starts = starts, .inputs = self->count, .summaries = summaries};
        status = run_in_stretches(self, steps, &joined, work, error);
    }
    if (status == HR_OK)
        copy_fields(self, &steps->writes, &joined.table, starts, false);
    hr_columns_free(&joined);
    free(specs.items);
    free(starts);
    return status;
}

static void run_group(hr_finishing *self, const group *steps)
{
    bool is_joined = self->count > 1 && !steps->whole;
    for (size_t i = 0; i < steps->count; i++)
        is_joined &= !self->pipeline->stages.items[steps->duties[i].stage].step->may_refuse_values;
    hr_error error;
    /* The recordings' summaries lie end to end too. */
    hr_status status =
        is_joined ? run_end_to_end(self, steps, self->recordings[0].summaries, &error) : HR_OK;
    for (hr_recording *recording = self->recordings; recording < self->recordings + self->count;
         recording++) {
        if (recording->report.status != HR_OK)
            continue;
        if (!is_joined)
            run_alone(self, steps, recording);
        else if ((recording->report.status = status) != HR_OK)
            recording->error = error;
    }
}

void hr_run_finishing_steps(hr_finishing *self)
{
    for (size_t first = 0; first < self->duties.count;) {
        group steps = group_from(self, first);
        run_group(self, &steps);
        first += steps.count;
        free(steps.reads.items);
        free(steps.writes.items);
    }
}
