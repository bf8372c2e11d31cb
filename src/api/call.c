/* Running a plug-in's step on a block of rows. */
#include "api/context.h"
#include "api/status.h"
#include "api/step.h"
#include "kernels/points/arrays.h"
#include "kernels/points/hiding.h"
#include "kernels/points/neighbours.h"
#include "lidar/neighbourhood.h"

/* An output, which the plug-in gets even if nobody needs it. */
typedef struct {
    char *values;
    bool is_spare;
} output;

struct harrow_call {
    const hr_step_call *block;
    const harrow_step *step;
    harrow_context context;
    output *outputs; /* one for each of the step's writes */
};

harrow_context *harrow_call_context(harrow_call *call)
{
    return &call->context;
}

size_t harrow_call_rows(const harrow_call *call)
{
    /* Without a reach, only the position is sure to have a halo. */
    bool is_alone =
        call->step->definition->rows == HARROW_POINTS && hr_declared_reach(call->step) == 0;
    return is_alone ? call->block->wanted_rows : call->block->table->rows;
}

size_t harrow_call_first(const harrow_call *call)
{
    return call->block->first_wanted_row;
}

size_t harrow_call_end(const harrow_call *call)
{
    return call->block->first_wanted_row + call->block->wanted_rows;
}

static const hr_field_spec *find(const hr_spec_list *specs, const char *name)
{
    for (size_t i = 0; i < specs->count; i++)
        if (hr_equal(specs->items[i].name, name))
            return &specs->items[i];
    return NULL;
}

const void *harrow_call_input(const harrow_call *call, const char *field)
{
    return find(&call->step->said.reads, field) ? hr_call_field(call->block, field) : NULL;
}

void *harrow_call_output(harrow_call *call, const char *field)
{
    const hr_field_spec *spec = find(&call->step->said.writes, field);
    return spec ? call->outputs[spec - call->step->said.writes.items].values : NULL;
}

size_t harrow_call_shape(const harrow_call *call, const char *field, unsigned axis)
{
    const hr_field_specs *reads = call->block->reads;
    for (size_t i = 0; i < reads->count && find(&call->step->said.reads, field); i++)
        if (hr_equal(reads->items[i]->name, field))
            return axis < HR_MAX_ROW_DIMENSIONS ? HR_MAX(reads->items[i]->shape[axis], 1) : 1;
    return 0;
}

static hr_status list_neighbours(const hr_step_call *block, const hr_neighbours_args *args,
                                 hr_error *error)
{
    hr_tree tree;
    HR_TRY(hr_call_index(block, &tree, error));
    HR_TRY(hr_list_neighbours(&block->exec, &tree, args, error));
    hr_flagged_fill blanks[] = {{hr_call_noise(block), block->wanted_rows, args->rows,
                                 (uint32_t)args->k, (uint32_t)HR_NO_POINT},
                                {hr_call_noise(block), block->wanted_rows, args->distances,
                                 (uint32_t)args->k, HR_QUIET_NAN}};
    if (blanks[0].flags && args->rows)
        HR_TRY(hr_fill_flagged(&block->exec, &blanks[0], error));
    return blanks[1].flags && args->distances ? hr_fill_flagged(&block->exec, &blanks[1], error)
                                              : HR_OK;
}

harrow_status harrow_call_neighbors(harrow_call *call, int k, double radius, int32_t *rows,
                                    float *distances)
{
    double reach = hr_declared_reach(call->step);
    if (call->step->definition->rows != HARROW_POINTS)
        return harrow_fail(HARROW_BAD_USAGE, "only points have neighbours");
    if (k < 1 || k > HR_MOST_NEIGHBOURS)
        return harrow_fail(HARROW_BAD_USAGE, "k must be from 1 to %d, not %d", HR_MOST_NEIGHBOURS,
                           k);
    if (!(radius > 0 && radius <= reach))
        return harrow_fail(HARROW_BAD_USAGE,
                           "it looks for neighbours within %g m, but has declared a reach of %g m",
                           radius, reach);
    size_t entries = call->block->wanted_rows * (size_t)k;
    hr_visit visit = hr_visit_begin(&call->context);
    hr_neighbours_args args = {k, radius, hr_call_field(call->block, HR_ORIGIN),
                               .lists_tree_rows = true};
    args.rows = hr_visit_output(&visit, rows, entries * sizeof *rows);
    args.distances = hr_visit_output(&visit, distances, entries * sizeof *distances);
    if (visit.status == HR_OK)
        visit.status = list_neighbours(call->block, &args, &visit.error);
    return hr_visit_end(&visit);
}

static bool has_picture(const harrow_call *call, size_t row)
{
    return call->step->definition->rows == HARROW_PICTURES && row < call->block->pictures.count;
}

const uint8_t *harrow_call_picture(const harrow_call *call, size_t row, uint32_t *height,
                                   uint32_t *width)
{
    const hr_picture_view *view = &call->block->pictures;
    hr_picture picture = has_picture(call, row) ? view->each[row] : (hr_picture){0};
    if (height)
        *height = picture.height;
    if (width)
        *width = picture.width;
    return has_picture(call, row) ? view->pixels + picture.offset : NULL;
}

const uint8_t *harrow_call_previous_picture(const harrow_call *call, size_t row)
{
    const hr_picture_view *view = &call->block->pictures;
    if (!has_picture(call, row) || hr_declared_reach(call->step) < 1 ||
        (row == 0 && !view->has_previous))
        return NULL;
    return view->pixels + (view->each + row - 1)->offset;
}

static hr_status make_output(const hr_step_call *block, hr_field_spec spec, output *made,
                             hr_error *error)
{
    if (spec.follows_picture && block->pictures.count > 0) {
        spec.shape[0] = block->pictures.each[0].height;
        spec.shape[1] = block->pictures.each[0].width;
    }
    *made = (output){hr_call_field(block, spec.name), false};
    made->is_spare = !made->values;
    size_t first = block->first_wanted_row, row_bytes = hr_spec_row_bytes(&spec);
    if (made->is_spare)
        HR_TRY(hr_array_alloc(&block->exec, first + block->wanted_rows, row_bytes, &made->values,
                              error));
    return hr_fill_bytes(&block->exec, made->values + first * row_bytes, 0,
                         block->wanted_rows * row_bytes, error);
}

static hr_status run_block(harrow_call *call, hr_error *error)
{
    const hr_definition *definition = call->step->definition;
    const hr_spec_list *writes = &call->step->said.writes;
    for (size_t i = 0; i < writes->count; i++)
        HR_TRY(make_output(call->block, writes->items[i], &call->outputs[i], error));
    hr_forget_cause();
    harrow_run *run = call->block->exec.stream ? definition->run_on_gpu : definition->run;
    harrow_status status = run(call->step, call);
    HR_TRY(hr_check_asked_options(call->step, error));
    return hr_from_caller(status, error);
}

hr_status hr_run_plugin_step(const hr_step_call *call, hr_error *error)
{
    if (call->wanted_rows == 0)
        return HR_OK;
    const harrow_step *step = call->options;
    size_t count = step->said.writes.count;
    harrow_call own = {call, step, {call->exec, NULL}, .outputs = HR_NEW(output, count)};
    hr_status status = run_block(&own, error);
    for (size_t i = 0; i < count; i++)
        if (own.outputs[i].is_spare)
            hr_array_free(&call->exec, own.outputs[i].values);
    free(own.outputs);
    /* The runner would take these for its own GPU's. */
    bool blames_gpu = status == HR_DEVICE_NO_MEMORY || status == HR_DEVICE_FAULT;
    return blames_gpu && !call->exec.stream ? HR_BAD_INPUT : status;
}
