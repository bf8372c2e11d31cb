/* `features` and `preprocess` on the caller's arrays. They run through their descriptors, so that
 * options, checks and results are a job's. */
#include "harrow/kernels.h"

#include <stdlib.h>
#include <string.h>

#include "api/context.h"
#include "api/plain_numbers.h"
#include "api/status.h"
#include "base/names.h"
#include "formats/yaml_reader.h"
#include "job/job.h"
#include "job/tile_step.h"

enum { PICTURES_AT_ONCE_ON_DEVICE = 32, LONGEST_SIDE = 1 << 16 };

/* The braces around a map may be left out, and its entries may be on lines of their own. */
static hr_status parse_options(const char *options, hr_location place, hr_node **map,
                               hr_error *error)
{
    options = options ? options + strspn(options, " ") : "";
    char *text =
        *options == '{' || strchr(options, '\n') ? hr_copy(options) : hr_format("{%s}", options);
    hr_status status = hr_yaml_parse(text, strlen(text), place, map, error);
    free(text);
    return status;
}

/* A job whose only stage is that step, with all its outputs. */
static hr_status load_step(const char *source, const char *step, const char *options, hr_job **job,
                           hr_error *error)
{
    const hr_location place = {"options", 1};
    char *text =
        hr_format("{output: ., pipelines: {caller: {%s: ., keep: all, steps: {}}}}", source);
    hr_node *document = NULL, *given = NULL;
    hr_callers_numbers former = hr_enter_plain_numbers();
    hr_status status = hr_yaml_parse(text, strlen(text), place, &document, error);
    if (status == HR_OK)
        status = parse_options(options, place, &given, error);
    if (status == HR_OK) {
        hr_node *pipeline = hr_node_find(hr_node_find(document, "pipelines"), "caller");
        hr_node_put(hr_node_find(pipeline, "steps"), step, given);
        status = hr_job_from_tree(document, "job.yaml", &hr_built_in, NULL, job, error);
    }
    hr_leave_plain_numbers(&former);
    hr_node_destroy(document);
    free(text);
    return status;
}

static const hr_stage *stage_of(const hr_job *job)
{
    return &job->pipelines.items[0].stages.items[0];
}

static const hr_field_spec *find_output(const hr_stage *stage, const char *name)
{
    for (size_t i = 0; name && i < stage->writes.count; i++)
        if (hr_equal(stage->writes.items[i]->name, name))
            return stage->writes.items[i];
    return NULL;
}

/* `values` is where the step runs. */
static void lend(hr_table *table, const hr_field_spec *spec, void *values)
{
    hr_field *field = hr_table_declare(table, spec->name, spec->type, hr_spec_width(spec));
    field->host = field->device = values;
}

static hr_status check_outputs(const hr_stage *stage, const harrow_array *outputs, size_t count,
                               hr_error *error)
{
    for (size_t i = 0; i < count; i++) {
        const char *name = outputs[i].field ? outputs[i].field : "";
        for (size_t j = 0; j < i; j++)
            if (hr_equal(outputs[j].field, name))
                return HR_FAIL(error, HR_BAD_USAGE, "the field '%s' is asked for twice", name);
        if (find_output(stage, name))
            continue;
        hr_names names = {0};
        for (size_t j = 0; j < stage->writes.count; j++)
            hr_names_add(&names, stage->writes.items[j]->name);
        return HR_FAIL(error, HR_BAD_USAGE, "'%s' writes no field '%.60s'; %s", stage->step->name,
                       name, hr_advise(name, &names, "fields").text);
    }
    return HR_OK;
}

static void run_on_points(hr_visit *visit, const hr_stage *stage, const double *points,
                          size_t count, const harrow_array *outputs, size_t output_count)
{
    hr_table table = {.rows = count};
    lend(&table, stage->reads.items[0],
         (void *)hr_visit_input(visit, points, 3 * count * sizeof *points));
    for (size_t i = 0; i < output_count; i++) {
        const hr_field_spec *spec = find_output(stage, outputs[i].field);
        lend(&table, spec,
             hr_visit_output(visit, outputs[i].values, count * hr_spec_row_bytes(spec)));
    }
    hr_block_cache cache = {0};
    hr_step_call call = {.options = stage->options,
                         .exec = visit->exec,
                         .table = &table,
                         .wanted_rows = count,
                         .reads = &stage->reads,
                         .writes = &stage->writes,
                         .metres_per_unit = (const double[]){1, 1, 1},
                         .tile = &(hr_tile_call){count, count, count, .cache = &cache}};
    if (visit->status == HR_OK)
        visit->status = stage->step->run(&call, &visit->error);
    if (cache.data)
        cache.release(cache.data);
    free(table.fields.items);
}

harrow_status harrow_features(harrow_context *context, const char *options, const double *points,
                              size_t point_count, const harrow_array *outputs, size_t output_count)
{
    if (point_count > INT32_MAX)
        return harrow_fail(HARROW_BAD_USAGE, "%zu points are too many for one call", point_count);
    if ((!points && point_count) || (!outputs && output_count))
        return harrow_fail(HARROW_BAD_USAGE, "the %s are NULL",
                           !points && point_count ? "points" : "outputs");
    hr_job *job = NULL;
    hr_error error;
    hr_status status = load_step("lidar", "features", options, &job, &error);
    if (!job)
        return hr_to_caller(status, &error);
    hr_visit visit = hr_visit_begin(context);
    if (visit.status == HR_OK)
        visit.status = check_outputs(stage_of(job), outputs, output_count, &visit.error);
    if (visit.status == HR_OK && point_count > 0)
        run_on_points(&visit, stage_of(job), points, point_count, outputs, output_count);
    hr_job_destroy(job);
    return hr_visit_end(&visit);
}

/* `preprocess` for pictures of one size. */
typedef struct {
    hr_job *job;
    uint32_t height, width;
    hr_field_spec tensor, mask;
    bool pads;
} preprocessor;

static hr_status load_preprocessor(preprocessor *self, const char *options, hr_error *error)
{
    if (HR_MIN(self->height, self->width) < 1 || HR_MAX(self->height, self->width) > LONGEST_SIDE)
        return HR_FAIL(error, HR_BAD_USAGE, "a picture's sides must be from 1 to %d, not %u x %u",
                       LONGEST_SIDE, self->height, self->width);
    HR_TRY(load_step("frames", "preprocess", options, &self->job, error));
    const hr_stage *stage = stage_of(self->job);
    self->tensor = *find_output(stage, "tensor");
    hr_callers_numbers former = hr_enter_plain_numbers();
    if (self->tensor.follows_picture)
        stage->step->fit(stage->options, self->height, self->width, &self->tensor);
    hr_leave_plain_numbers(&former);
    const uint32_t *sides = self->tensor.shape + (self->tensor.pixels == HR_CHANNELS_FIRST);
    if ((uint64_t)sides[0] * sides[1] * 3 > UINT32_MAX)
        return HR_FAIL(error, HR_BAD_INPUT, "a tensor of %u x %u is too large", sides[0], sides[1]);
    self->mask = (hr_field_spec){"mask", HR_U8, .shape = {sides[0], sides[1]}};
    self->pads = find_output(stage, "mask") != NULL;
    return HR_OK;
}

harrow_status harrow_preprocess_shape(const char *options, uint32_t height, uint32_t width,
                                      size_t shape[3], size_t *bytes)
{
    hr_error error;
    preprocessor self = {.height = height, .width = width};
    hr_status status = load_preprocessor(&self, options, &error);
    for (int i = 0; status == HR_OK && shape && i < 3; i++)
        shape[i] = self.tensor.shape[i];
    if (status == HR_OK && bytes)
        *bytes = hr_spec_row_bytes(&self.tensor);
    hr_job_destroy(self.job);
    return hr_to_caller(status, &error);
}

/* The kernel reads a little past a picture's end, so the pixels are copied into a batch. */
static hr_status gather(const preprocessor *self, const uint8_t *pixels, size_t count,
                        hr_pictures *batch, hr_error *error)
{
    size_t bytes = (size_t)self->height * self->width * 3;
    HR_TRY(hr_pictures_restart(batch, false, error));
    HR_TRY(hr_pictures_reserve(batch, count, self->height, self->width, error));
    for (size_t i = 0; i < count; i++) {
        HR_TRY(hr_pictures_add(batch, self->height, self->width, error));
        HR_TRY(hr_copy_anywhere(batch->stream, batch->pixels + batch->list.items[i].offset,
                                pixels + i * bytes, bytes, error));
    }
    return HR_OK;
}

static void run_on_batch(hr_visit *visit, const preprocessor *self, const hr_pictures *batch,
                         void *tensors, uint8_t *mask)
{
    const hr_stage *stage = stage_of(self->job);
    hr_table table = {.rows = batch->list.count};
    size_t mask_bytes = table.rows * hr_spec_row_bytes(&self->mask);
    lend(&table, &self->tensor,
         hr_visit_output(visit, tensors, table.rows * hr_spec_row_bytes(&self->tensor)));
    mask = hr_visit_output(visit, mask, mask_bytes);
    lend(&table, &self->mask, mask);
    if (visit->status == HR_OK && mask && !self->pads)
        visit->status = hr_fill_bytes(&visit->exec, mask, 1, mask_bytes, &visit->error);
    hr_step_call call = {.options = stage->options,
                         .exec = visit->exec,
                         .table = &table,
                         .wanted_rows = table.rows,
                         .pictures = {batch->pixels, batch->list.items, table.rows, false}};
    if (visit->status == HR_OK)
        visit->status = stage->step->run(&call, &visit->error);
    free(table.fields.items);
}

harrow_status harrow_preprocess(harrow_context *context, const char *options, const uint8_t *pixels,
                                size_t count, uint32_t height, uint32_t width, void *tensors,
                                uint8_t *mask)
{
    if (count && (!pixels || !tensors))
        return harrow_fail(HARROW_BAD_USAGE, "the %s are NULL", pixels ? "tensors" : "pixels");
    hr_error error;
    preprocessor self = {.height = height, .width = width};
    hr_status loaded = load_preprocessor(&self, options, &error);
    if (loaded != HR_OK) {
        hr_job_destroy(self.job);
        return hr_to_caller(loaded, &error);
    }
    harrow_status status = HARROW_OK;
    hr_pictures batch = {0};
    for (size_t first = 0, taken = 0; status == HARROW_OK && first < count; first += taken) {
        hr_visit visit = hr_visit_begin(context);
        batch.stream = visit.exec.stream;
        taken = HR_MIN(count - first, batch.stream ? PICTURES_AT_ONCE_ON_DEVICE : 1);
        if (visit.status == HR_OK)
            visit.status =
                gather(&self, pixels + first * height * width * 3, taken, &batch, &visit.error);
        run_on_batch(&visit, &self, &batch,
                     (char *)tensors + first * hr_spec_row_bytes(&self.tensor),
                     mask ? mask + first * hr_spec_row_bytes(&self.mask) : NULL);
        if (batch.stream) /* its memory must not outlast the visit */
            hr_pictures_free(&batch);
        status = hr_visit_end(&visit);
    }
    hr_pictures_free(&batch);
    hr_job_destroy(self.job);
    return status;
}
