#include "image/model/loading.h"

#include <math.h>
#include <string.h>

#include "base/log.h"
#include "formats/convert.h"
#include "image/model/feed.h"

/* A recipe that resizes nothing may still have a canvas, which a blank picture must fit. */
static hr_extent blank_size(const hr_model *model)
{
    hr_extent output = hr_recipe_output(&model->recipe);
    return output.height ? output : (hr_extent){256, 320};
}

static hr_status warm_up(const hr_model *model, hr_onnx_session *session, hr_error *error)
{
    size_t count = hr_onnx_uses_device(session) ? (size_t)model->options->batch : 1;
    hr_feed feed;
    hr_status status =
        hr_feed_make_blank(model, blank_size(model), model->fixed_batch ? 1 : count, &feed, error);
    for (int i = 0; status == HR_OK && i < model->options->warmup; i++) {
        hr_onnx_outputs outputs;
        status = hr_onnx_run(session, feed.tensors, false, &outputs, error);
        hr_onnx_release(session, &outputs);
    }
    hr_feed_free(&feed);
    return status == HR_DEVICE_NO_MEMORY ? HR_OK : status; /* the run will take fewer at once */
}

hr_status hr_model_load(const hr_model *model, const char *step, hr_device *device,
                        hr_onnx_session **session, hr_error *error)
{
    const hr_model_options *options = model->options;
    hr_feed sample = {0};
    hr_onnx_settings settings = {
        .library = options->runtime,
        .graph = &model->graph,
        .user = step,
        .device = device,
        .provider = (hr_onnx_provider)options->provider,
        .precision = (hr_onnx_precision)options->precision,
        .strict = options->strict,
        .engine_cache = options->engine_cache,
        .sample = sample.tensors,
        .most_batch = model->fixed_batch ? model->fixed_batch : (size_t)options->batch,
        .sizes_vary = hr_recipe_output(&model->recipe).height == 0,
    };
    *session = NULL;
    hr_status status =
        device ? hr_feed_make_blank(model, blank_size(model), 1, &sample, error) : HR_OK;
    if (status == HR_OK)
        status = hr_onnx_open(&settings, session, error);
    hr_feed_free(&sample);
    HR_TRY(status);
    if (settings.precision == HR_PRECISION_FP16 && !hr_onnx_uses_device(*session))
        hr_log_warning("%s: on the CPU the model keeps its own precision, not fp16", step);
    if (options->warmup > 0 && (status = warm_up(model, *session, error)) != HR_OK) {
        hr_onnx_close(*session);
        *session = NULL;
    }
    return status;
}

static void note_shape(const hr_onnx_shape *found, bool is_first, hr_onnx_shape *shape)
{
    if (is_first)
        *shape = *found;
    else if (shape->axes != found->axes)
        shape->axes = -1;
    for (int axis = 0; axis < shape->axes; axis++)
        if (shape->lengths[axis] != found->lengths[axis] || found->lengths[axis] == 0)
            shape->lengths[axis] = HR_ANY_LENGTH;
}

static bool lacks_labels(const hr_onnx_tensor *rows)
{
    size_t width = rows->shape.axes == 3 ? (size_t)rows->shape.lengths[2] : 0;
    for (size_t end = width; width >= 2 && end <= hr_onnx_values(&rows->shape); end += width) {
        double last[2];
        hr_convert((const char *)rows->values + (end - 2) * hr_type_size(rows->type), rows->type, 2,
                   last, HR_F64);
        if (last[0] > 1 || last[1] > floor(last[1]))
            return true;
    }
    return false;
}

static hr_status probe_with(hr_model *model, hr_onnx_session *session, hr_extent size,
                            bool is_first, hr_error *error)
{
    hr_feed feed;
    hr_onnx_outputs outputs = {0};
    hr_status status = hr_feed_make_blank(model, size, 1, &feed, error);
    if (status == HR_OK)
        status = hr_onnx_run(session, feed.tensors, false, &outputs, error);
    for (size_t i = 0; status == HR_OK && i < model->graph.outputs.count; i++) {
        hr_onnx_shape *shape = &model->graph.outputs.items[i].shape;
        note_shape(&outputs.tensors[i].shape, is_first, shape);
        if (!model->fixed_batch && shape->axes > 0 && shape->lengths[0] == 1)
            shape->lengths[0] = HR_ANY_LENGTH;
    }
    if (status == HR_OK && model->graph.outputs.items[0].is_numeric)
        model->lacks_labels = lacks_labels(&outputs.tensors[0]);
    hr_onnx_release(session, &outputs);
    hr_feed_free(&feed);
    return status;
}

hr_status hr_model_probe(hr_model *model, hr_error *error)
{
    hr_onnx_settings settings = {
        .library = model->options->runtime, .graph = &model->graph, .skips_optimising = true};
    hr_onnx_session *session = NULL;
    HR_TRY(hr_onnx_open(&settings, &session, error));
    hr_status status = probe_with(model, session, blank_size(model), true, error);
    if (status == HR_OK && hr_recipe_output(&model->recipe).height == 0)
        status = probe_with(model, session, (hr_extent){384, 192}, false, error);
    hr_onnx_close(session);
    if (status != HR_OK)
        hr_error_prefix(error, "%s", model->graph.path);
    return status == HR_OK ? HR_OK : HR_BAD_USAGE;
}
