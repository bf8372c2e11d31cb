/* Running the steps over a tile's own objects: side by side with a share of the memory each, and
 * then alone for any that needed more. */
#include <stdlib.h>

#include "base/clock.h"
#include "run/objects/drafts.h"
#include "run/objects/members.h"
#include "run/objects/tasks.h"
#include "run/plan/budget.h"

/* Of members. A batch's rows are held until it is written, and a mesh outweighs its points. */
enum { BATCH_BYTES_PER_MEMBER = 400, MOST_IN_BATCH = 1024 };

typedef struct {
    int64_t id;
    size_t first, count; /* in the list of own rows */
    size_t first_loan, loan_count;
    uint64_t whole_count; /* with the borrowed members */

    hr_side_tables sides;
    hr_strings texts;
    double *seconds;
    bool lacks_memory, used_device, fell_back;
    hr_status status;
    hr_error *error;
    uint32_t damaged;
} object;

typedef struct {
    hr_joined_tile *tile;
    HR_LIST(object) objects; /* by id */
    uint32_t *rows;          /* of the tile's members, each object's together */
    double metres_per_unit[3];
    object *batch;
    uint64_t memory; /* for each object */
    bool is_most_memory;
} worklist;

static int compare_ids(const void *first, const void *second)
{
    int64_t a = ((const object *)first)->id, b = ((const object *)second)->id;
    return (a > b) - (a < b);
}

static void list_ids(worklist *self)
{
    const hr_joined_tile *tile = self->tile;
    for (size_t i = 0; i < tile->linked.pieces.count; i++)
        if (tile->verdicts[i].is_owned)
            HR_PUSH(self->objects,
                    (object){.id = tile->verdicts[i].id,
                             .count = (size_t)tile->linked.pieces.items[i].tally.count});
    if (self->objects.count == 0)
        return;
    object *objects = self->objects.items;
    qsort(objects, self->objects.count, sizeof *objects, compare_ids);
    size_t count = 1;
    for (size_t i = 1; i < self->objects.count; i++) {
        if (objects[i].id == objects[count - 1].id)
            objects[count - 1].count += objects[i].count;
        else
            objects[count++] = objects[i];
    }
    self->objects.count = count;
}

static hr_status list_objects(worklist *self, hr_error *error)
{
    const hr_joined_tile *tile = self->tile;
    list_ids(self);
    if (self->objects.count == 0)
        return HR_OK;
    size_t rows = 0, loan = 0;
    for (size_t i = 0; i < self->objects.count; i++) {
        object *one = &self->objects.items[i];
        one->first = rows;
        rows += one->whole_count = one->count;
        one->count = 0;
        one->first_loan = loan;
        for (; loan < tile->report.order.loan_count && tile->loans[loan].id == one->id; loan++) {
            one->loan_count++;
            one->whole_count += (uint64_t)tile->loans[loan].piece.tally.count;
        }
    }
    self->rows = hr_alloc_data(rows, sizeof *self->rows, error);
    if (!self->rows)
        return HR_NO_MEMORY;
    object *one = NULL;
    for (uint32_t row = 0; row < tile->members.rows; row++) {
        const hr_verdict *verdict = &tile->verdicts[tile->linked.piece_of[row]];
        if (!verdict->is_owned)
            continue;
        if (!one || one->id != verdict->id)
            one = bsearch(&(object){.id = verdict->id}, self->objects.items, self->objects.count,
                          sizeof *one, compare_ids);
        self->rows[one->first + one->count++] = row;
    }
    return HR_OK;
}

static bool fits_memory(const worklist *self, const object *one)
{
    const hr_joined_tile *tile = self->tile;
    size_t bytes = hr_table_bytes(&tile->members) / tile->members.rows +
                   hr_finder_of(tile->pipeline)->bytes_per_member;
    return one->whole_count * bytes <= self->memory;
}

static hr_status gather(const worklist *self, object *one, hr_table *members, hr_error *error)
{
    const hr_joined_tile *tile = self->tile;
    if (!fits_memory(self, one))
        return hr_add_members(members, &tile->members, self->rows + one->first, 1, error);
    HR_TRY(hr_add_members(members, &tile->members, self->rows + one->first, one->count, error));
    for (size_t i = one->first_loan; i < one->first_loan + one->loan_count; i++) {
        one->damaged = (uint32_t)tile->loans[i].record;
        HR_TRY(hr_borrow_members(tile->output, tile->pipeline, tile->lenders[i], &tile->loans[i],
                                 members, error));
    }
    one->damaged = tile->report.order.record;
    return hr_sort_members(members, error);
}

static hr_status run_on_device(const hr_workshop *workshop, const hr_step *step, hr_step_call call,
                               hr_error *error)
{
    call.exec.stream = hr_stream_acquire(workshop->share.device);
    hr_status status = hr_on_objects(step)->run(&call, error);
    hr_error fault;
    if (hr_stream_wait(call.exec.stream, &fault) == HR_DEVICE_FAULT) {
        status = HR_DEVICE_FAULT;
        *error = fault;
    }
    hr_stream_release(call.exec.stream);
    return status;
}

static hr_status run_stage(const hr_workshop *workshop, const hr_stage *stage, object *one,
                           const hr_step_call *call, hr_error *error)
{
    const hr_settings *settings = &workshop->job->settings;
    const hr_step *step = stage->step;
    if (workshop->share.device && !step->host_only &&
        (settings->device == HR_DEVICE_CUDA || call->table->rows >= step->least_device_rows)) {
        hr_status status = run_on_device(workshop, step, *call, error);
        one->used_device |= status == HR_OK;
        if (status != HR_DEVICE_NO_MEMORY || !settings->fallback_to_cpu)
            return status;
        one->fell_back = true;
    }
    return hr_on_objects(step)->run(call, error);
}

static hr_status run_stages(const worklist *self, object *one, const hr_table *members,
                            hr_error *error)
{
    const hr_joined_tile *tile = self->tile;
    const hr_workshop *workshop = tile->task->workshop;
    hr_block_cache cache = {0};
    hr_object whole = {.id = one->id,
                       .member_count = one->whole_count,
                       .memory = self->memory - HR_MIN(self->memory, hr_table_bytes(members)),
                       .texts = &one->texts,
                       .has_most_memory = self->is_most_memory};
    hr_step_call call = {.exec = {NULL, workshop->pool, workshop->isa},
                         .table = members,
                         .sides = &one->sides,
                         .input = &(hr_input){tile->task->path, tile->task->label.input},
                         .metres_per_unit = self->metres_per_unit,
                         .tile = &(hr_tile_call){.attributes = hr_result_attributes(tile->stored),
                                                 .cache = &cache,
                                                 .object = &whole}};
    hr_status status = HR_OK;
    for (size_t i = 0; i < tile->pipeline->stages.count && status == HR_OK; i++) {
        const hr_stage *stage = &tile->pipeline->stages.items[i];
        if (!hr_on_objects(stage->step))
            continue;
        double start = hr_now();
        call.options = stage->options;
        call.writes = &stage->object_writes;
        status = run_stage(workshop, stage, one, &call, error);
        one->seconds[i] += hr_now() - start;
        if (status != HR_OK)
            hr_error_prefix(error, "%s", stage->step->name);
    }
    if (cache.data)
        cache.release(cache.data);
    one->lacks_memory = whole.lacks_memory;
    return status;
}

static void forget_rows(object *one)
{
    hr_side_tables_free(&one->sides);
    hr_strings_free(&one->texts);
    one->sides = (hr_side_tables){0};
    one->texts = (hr_strings){0};
}

static void run_object(void *context, size_t index)
{
    const worklist *self = context;
    object *one = &self->batch[index];
    hr_table members = {0};
    forget_rows(one);
    one->status = gather(self, one, &members, one->error);
    if (one->status == HR_OK)
        one->status = run_stages(self, one, &members, one->error);
    hr_table_free(&members);
    atomic_store(&self->tile->task->moved_on, true);
}

static hr_status write_object(hr_joined_tile *tile, object *one, hr_error *error)
{
    const hr_pipeline *pipeline = tile->pipeline;
    for (size_t i = 0; i < pipeline->stages.count; i++)
        tile->seconds[i] += one->seconds[i];
    tile->figures.used_device |= one->used_device;
    tile->figures.fell_back |= one->fell_back;
    tile->short_of_memory += one->lacks_memory;
    if (one->status != HR_OK) {
        tile->report.damaged = one->damaged;
        *error = *one->error;
        return one->status;
    }
    double start = hr_now();
    for (size_t i = 0; i < pipeline->kept_of_objects.count; i++) {
        const hr_field_spec *spec = pipeline->kept_of_objects.items[i];
        const hr_table *side = spec->table ? hr_side_table_of(&one->sides, spec->table) : NULL;
        if (side && side->rows > 0)
            HR_TRY(hr_result_append_field(tile->writer, spec, hr_table_find(side, spec->name)->host,
                                          side->rows, tile->task->workshop->pool, error));
    }
    tile->figures.write_seconds += hr_now() - start;
    return HR_OK;
}

static hr_status run_batch(worklist *self, object *batch, size_t count, uint64_t memory,
                           hr_error *error)
{
    hr_joined_tile *tile = self->tile;
    hr_pool *pool = tile->task->workshop->pool;
    size_t stages = tile->pipeline->stages.count;
    double *seconds = HR_NEW(double, count *stages);
    hr_error *errors = HR_NEW(hr_error, count);
    for (size_t i = 0; i < count; i++) {
        batch[i].seconds = seconds + i * stages;
        batch[i].error = &errors[i];
    }
    uint64_t width = HR_MIN((uint64_t)hr_pool_width(pool), count);
    self->batch = batch;
    self->memory = memory / width;
    bool is_alone = tile->report.order.is_alone;
    self->is_most_memory = is_alone && width == 1;
    hr_parallel_for(pool, count, run_object, self);
    self->memory = memory;
    self->is_most_memory = is_alone;
    hr_status status = HR_OK;
    for (size_t i = 0; i < count; i++) {
        if (status == HR_OK && batch[i].lacks_memory && width > 1)
            run_object(self, i);
        if (status == HR_OK && batch[i].lacks_memory && !is_alone)
            status = HR_FAIL(error, HR_NO_MEMORY, "it needs its rank's memory to itself");
        if (status == HR_OK)
            status = write_object(tile, &batch[i], error);
        forget_rows(&batch[i]);
    }
    free(errors);
    free(seconds);
    return status;
}

static hr_status read_units(worklist *self, hr_error *error)
{
    const char *text =
        hr_attributes_find(hr_result_attributes(self->tile->stored), HR_UNITS_ATTRIBUTE);
    for (int axis = 0; axis < 3; axis++) {
        char *end = NULL;
        self->metres_per_unit[axis] = text ? strtod(text, &end) : 0;
        if (!(self->metres_per_unit[axis] > 0))
            return HR_FAIL(error, HR_BAD_INPUT, "its units are missing");
        text = end;
    }
    return HR_OK;
}

hr_status hr_write_objects(hr_joined_tile *tile, hr_error *error)
{
    uint64_t allowed = hr_unit_memory(tile->task->workshop->share.memory) /
                       (tile->report.order.is_alone ? 1 : HR_JOINING_TASKS_PER_RANK);
    uint64_t memory = allowed - HR_MIN(2 * hr_table_bytes(&tile->members), allowed / 2);
    worklist self = {.tile = tile};
    hr_status status = read_units(&self, error);
    if (status == HR_OK)
        status = list_objects(&self, error);
    for (size_t first = 0, end = 0; first < self.objects.count && status == HR_OK; first = end) {
        uint64_t held = 0;
        do
            held += self.objects.items[end++].whole_count * BATCH_BYTES_PER_MEMBER;
        while (end < self.objects.count && end - first < MOST_IN_BATCH && held < memory / 8);
        status = run_batch(&self, self.objects.items + first, end - first, memory / 8 * 7, error);
    }
    free(self.objects.items);
    free(self.rows);
    return status;
}
