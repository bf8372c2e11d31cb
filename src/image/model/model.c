#include "image/model/model.h"

#include <stdlib.h>
#include <string.h>

#include "formats/hash.h"
#include "formats/onnx/session.h"
#include "image/model/files.h"
#include "kernels/boxes/mask.h"

/* Each is in the order of its enum. */
const char *const hr_model_presets[] = {"auto", "rtdetr", "detr", "yolo", "imagenet", NULL};
const char *const hr_model_precisions[] = {"auto", "fp16", "fp32", NULL};
const char *const hr_model_providers[] = {"auto", "tensorrt", "cuda", "cpu", NULL};

const char *const hr_model_precision_synonyms[] = {"float16", "fp16", "half", "fp16",
                                                   "float32", "fp32", NULL};
const char *const hr_model_warmup_synonyms[] = {"true", "1", "false", "0", NULL};

enum { LARGEST_BATCH = 4096, LONGEST_SIDE = 16384 };

static bool may_be(int64_t length, int64_t wanted)
{
    return length == wanted || length == HR_ANY_LENGTH;
}

/* Which of the model's indices the input would fill, or NULL. */
static int *role_of(hr_model *model, const hr_onnx_port *port)
{
    const int64_t *lengths = port->shape.lengths;
    hr_type type = port->type;
    if (!port->is_numeric)
        return NULL;
    for (int axis = 0; axis < port->shape.axes; axis++)
        if (lengths[axis] > (axis == 0 ? LARGEST_BATCH : LONGEST_SIDE))
            return NULL;
    if (port->shape.axes == 4 && (may_be(lengths[1], 3) || lengths[3] == 3) &&
        (type == HR_F32 || type == HR_F16 || type == HR_U8))
        return &model->pixels;
    if (port->shape.axes == 3 && strcasestr(port->name, "mask") && hr_mask_may_be(type))
        return &model->mask;
    if (port->shape.axes == 2 && may_be(lengths[1], 2) &&
        (strcasestr(port->name, "size") || strcasestr(port->name, "shape")) &&
        (type == HR_I64 || type == HR_I32 || type == HR_F32))
        return &model->source_size;
    return NULL;
}

static bool assign_inputs(hr_model *model)
{
    model->pixels = model->mask = model->source_size = -1;
    for (size_t i = 0; i < model->graph.inputs.count; i++) {
        const hr_onnx_port *port = &model->graph.inputs.items[i];
        int *role = role_of(model, port);
        if (!role || *role >= 0)
            return false;
        *role = (int)i;
        int64_t batch = port->shape.lengths[0];
        if (model->fixed_batch && !may_be(batch, (int64_t)model->fixed_batch))
            return false;
        if (batch != HR_ANY_LENGTH)
            model->fixed_batch = (size_t)batch;
    }
    return model->pixels >= 0;
}

hr_status hr_model_read(const hr_model_options *options, hr_model *model, hr_error *error)
{
    *model = (hr_model){.options = options};
    char *file = NULL;
    HR_TRY(hr_onnx_check_library(options->runtime, error));
    HR_TRY(hr_find_model_file(options->path, &file, error));
    hr_status status = hr_onnx_read_graph(file, &model->graph, error);
    free(file);
    HR_TRY(status);
    if (!assign_inputs(model))
        return HR_FAIL(error, HR_BAD_USAGE,
                       "%s does not fit: its inputs are %s; expected [N, 3, H, W] or [N, H, W, 3] "
                       "of float32, float16 or uint8, and perhaps pixel_mask [N, H, W] or "
                       "orig_target_sizes [N, 2]",
                       model->graph.path, hr_onnx_ports_text(&model->graph.inputs).text);
    const int64_t *lengths = model->graph.inputs.items[model->pixels].shape.lengths;
    model->channels_last = lengths[3] == 3 && lengths[1] != 3;
    return HR_OK;
}

void hr_model_free(hr_model *model)
{
    hr_onnx_graph_free(&model->graph);
}

const char *hr_model_metadata(const hr_model *model, const char *key)
{
    const char *value = hr_attributes_find(&model->graph.metadata, key);
    return value ? value : "";
}

bool hr_model_is_ultralytics(const hr_model *model)
{
    return hr_equal(hr_model_metadata(model, "author"), "Ultralytics");
}

void hr_model_declare(const hr_model *model, hr_preparation *preparation)
{
    uint64_t recipe = hr_recipe_fingerprint(&model->recipe);
    preparation->fingerprint = hr_hash(&recipe, sizeof recipe, model->graph.hash);
    size_t pass = HR_MAX(model->fixed_batch, 1);
    preparation->batch = HR_DIVIDE_UP((size_t)model->options->batch, pass) * pass;
}
