#include "run/work/surveys.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "job/reach.h"
#include "run/plan/budget.h"
#include "run/work/rows.h"

static hr_status thin(const hr_unit_run *run, const hr_stage *stage, const hr_table *rows,
                      uint8_t *picked, hr_error *error)
{
    memset(picked, 0, rows->rows);
    hr_thin_call call = {stage->options, {NULL, run->pool, run->isa}, rows, picked};
    return rows->rows > 0 ? stage->step->tile->thin(&call, error) : HR_OK;
}

static hr_status conclude(const hr_unit_run *run, size_t stage, double start, hr_status status,
                          hr_error *error)
{
    run->seconds[stage] += hr_now() - start;
    if (status != HR_OK)
        hr_error_prefix(error, "%s", run->pipeline->stages.items[stage].step->name);
    return status;
}

hr_status hr_pick_rows(hr_unit_run *run, hr_table *rows, hr_error *error)
{
    uint8_t *by_any = hr_table_add(rows, hr_picked_field.name, hr_picked_field.type, 1, error);
    uint8_t *by_one = hr_alloc_data(rows->rows, 1, error);
    hr_status status = by_any && by_one ? HR_OK : HR_NO_MEMORY;
    bool is_first = true;
    for (size_t i = 0; i < run->pipeline->stages.count && status == HR_OK; i++) {
        const hr_stage *stage = &run->pipeline->stages.items[i];
        if (hr_wide_reach(stage) == 0)
            continue;
        double start = hr_now();
        status = thin(run, stage, rows, is_first ? by_any : by_one, error);
        for (size_t row = 0; !is_first && row < rows->rows; row++)
            by_any[row] |= by_one[row];
        is_first = false;
        status = conclude(run, i, start, status, error);
    }
    free(by_one);
    return status;
}

/* `rows` has room for all of the table's. */
static size_t list_picked(const hr_table *table, uint32_t *rows)
{
    const uint8_t *flags = hr_table_find(table, hr_picked_field.name)->host;
    size_t count = 0;
    for (size_t row = 0; row < table->rows; row++) {
        rows[count] = (uint32_t)row;
        count += flags[row] != 0;
    }
    return count;
}

static hr_status gather_picked(const hr_unit_run *run, const hr_stage *stage, const hr_table *own,
                               const hr_table *halo, hr_table *picked, hr_error *error)
{
    uint32_t *rows = hr_alloc_data(own->rows + halo->rows, sizeof *rows, error);
    if (!rows)
        return HR_NO_MEMORY;
    size_t from_own = list_picked(own, rows), from_halo = list_picked(halo, rows + from_own);
    picked->rows = from_own + from_halo;
    hr_status status = HR_OK;
    for (size_t i = 0; i < run->pipeline->lent.count; i++) {
        const hr_field_spec *spec = run->pipeline->lent.items[i];
        if (!hr_specs_contain(&stage->reads, spec))
            continue;
        char *values = hr_table_add(picked, spec->name, spec->type, hr_spec_width(spec), error);
        if (!values) {
            status = HR_NO_MEMORY;
            break;
        }
        size_t bytes = hr_spec_row_bytes(spec);
        hr_gather_rows(values, hr_table_find(own, spec->name)->host, rows, from_own, bytes,
                       run->pool);
        hr_gather_rows(values + from_own * bytes, hr_table_find(halo, spec->name)->host,
                       rows + from_own, from_halo, bytes, run->pool);
    }
    free(rows);
    return status;
}

static void forget(const hr_unit_run *run, size_t stage)
{
    if (run->overviews[stage])
        run->pipeline->stages.items[stage].step->tile->forget(run->overviews[stage]);
    run->overviews[stage] = NULL;
}

static hr_status survey(hr_unit_run *run, size_t index, const hr_table *picked, hr_box box,
                        hr_error *error)
{
    const hr_stage *stage = &run->pipeline->stages.items[index];
    hr_survey_call call = {.options = stage->options,
                           .exec = {NULL, run->pool, run->isa},
                           .table = picked,
                           .box = hr_box_grown(box, hr_with_slack(stage->margin)),
                           .input = &run->input,
                           .metres_per_unit = run->loaded->metres_per_unit};
    HR_TRY(hr_stage_state(run->states, stage, &call.state, error));
    if (!hr_runs_on_device(run, stage->step, picked->rows))
        return stage->step->tile->survey(&call, &run->overviews[index], error);

    call.exec.stream = hr_stream_acquire(run->device);
    hr_status status = stage->step->tile->survey(&call, &run->overviews[index], error);
    if (status == HR_OK)
        status = hr_stream_wait(call.exec.stream, error);
    hr_leave_device(run, call.exec.stream, status, error);
    if (status != HR_DEVICE_NO_MEMORY)
        return status;
    forget(run, index);
    HR_TRY(hr_fall_back(run, "its survey", picked->rows, error));
    call.exec.stream = NULL;
    return stage->step->tile->survey(&call, &run->overviews[index], error);
}

hr_status hr_make_surveys(hr_unit_run *run, const hr_table *own, const hr_table *halo, hr_box box,
                          hr_error *error)
{
    run->overviews = HR_NEW(void *, run->pipeline->stages.count);
    for (size_t i = 0; i < run->pipeline->stages.count; i++) {
        const hr_stage *stage = &run->pipeline->stages.items[i];
        if (hr_wide_reach(stage) == 0)
            continue;
        double start = hr_now();
        hr_trace_begin(stage->step->name);
        hr_table picked = {0};
        hr_status status = gather_picked(run, stage, own, halo, &picked, error);
        if (status == HR_OK)
            status = survey(run, i, &picked, box, error);
        hr_table_free(&picked);
        hr_trace_end();
        HR_TRY(conclude(run, i, start, status, error));
    }
    return HR_OK;
}

void hr_forget_surveys(hr_unit_run *run)
{
    for (size_t i = 0; run->overviews && i < run->pipeline->stages.count; i++)
        forget(run, i);
    free(run->overviews);
    run->overviews = NULL;
}
