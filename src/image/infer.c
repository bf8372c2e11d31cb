#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/names.h"
#include "image/model/loading.h"
#include "image/model/passes.h"

enum { LARGEST_ROW = 1 << 28 }; /* in values */

typedef struct {
    size_t output; /* of the graph */
    char field[HR_MAX_NAME];
    hr_type type;
    size_t values; /* for one picture */
} stored_output;

typedef struct {
    hr_model_options given;
    hr_strings outputs, as;
    hr_model model;
    HR_LIST(stored_output) stored;
} options;

static const hr_option option_table[] = {
    HR_MODEL_OPTION,
    {.name = "outputs",
     .help = "the model's outputs to store; by default all",
     .kind = HR_OPTION_WORDS,
     .offset = offsetof(options, outputs)},
    {.name = "as",
     .help = "a field name for each of them; by default their own",
     .kind = HR_OPTION_WORDS,
     .offset = offsetof(options, as)},
    HR_OTHER_MODEL_OPTIONS,
    {0},
};

static hr_status choose_output(options *o, const char *name, hr_error *error)
{
    const hr_onnx_ports *ports = &o->model.graph.outputs;
    hr_names known = {0};
    for (size_t i = 0; i < ports->count; i++) {
        if (hr_equal(ports->items[i].name, name)) {
            HR_PUSH(o->stored, (stored_output){.output = i});
            return HR_OK;
        }
    }
    for (size_t i = 0; i < ports->count; i++)
        hr_names_add(&known, ports->items[i].name);
    return HR_FAIL(error, HR_BAD_USAGE, "the model has no output '%.60s'; %s", name,
                   hr_advise(name, &known, "outputs").text);
}

static bool suits_field_name(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

/* An exporter's names may have any character, such as the slash that parts HDF5's groups. */
static hr_status name_field(const char *name, bool is_given, char *field, hr_error *error)
{
    if (!*name || strlen(name) >= HR_MAX_NAME)
        return HR_FAIL(error, HR_BAD_USAGE,
                       "a field's name has 1 to %d letters; choose one for '%.60s' with `as`",
                       HR_MAX_NAME - 1, name);
    for (size_t i = 0; name[i]; i++) {
        if (is_given && !suits_field_name(name[i]))
            return HR_FAIL(error, HR_BAD_USAGE, "`as` takes letters, digits and _, not '%s'", name);
        field[i] = suits_field_name(name[i]) ? name[i] : '_';
    }
    return HR_OK;
}

static hr_status choose_outputs(options *o, hr_error *error)
{
    const hr_onnx_ports *ports = &o->model.graph.outputs;
    for (size_t i = 0; i < o->outputs.count; i++)
        HR_TRY(choose_output(o, o->outputs.items[i], error));
    for (size_t i = 0; o->outputs.count == 0 && i < ports->count; i++)
        HR_PUSH(o->stored, (stored_output){.output = i});
    if (o->as.count > 0 && o->as.count != o->stored.count)
        return HR_FAIL(error, HR_BAD_USAGE,
                       "`as` needs %zu name%s, one for each output stored; the model has %s",
                       o->stored.count, hr_plural(o->stored.count), hr_onnx_ports_text(ports).text);
    for (size_t i = 0; i < o->stored.count; i++) {
        stored_output *stored = &o->stored.items[i];
        const char *name = o->as.count ? o->as.items[i] : ports->items[stored->output].name;
        HR_TRY(name_field(name, o->as.count > 0, stored->field, error));
    }
    return HR_OK;
}

static bool has_open_row(const hr_onnx_shape *shape)
{
    bool is_open = shape->axes < 0;
    for (int axis = 1; axis < shape->axes; axis++)
        is_open |= shape->lengths[axis] == HR_ANY_LENGTH;
    return is_open;
}

/* The first axis is the batch, but a model that takes one picture may have dropped that. */
static bool read_row_shape(const hr_model *model, const hr_onnx_shape *shape, hr_field_spec *spec)
{
    int64_t first = shape->axes > 0 ? shape->lengths[0] : 0;
    bool has_batch = first == HR_ANY_LENGTH || first == (int64_t)HR_MAX(model->fixed_batch, 1);
    if (has_open_row(shape) || (!has_batch && model->fixed_batch != 1) ||
        shape->axes - has_batch > HR_MAX_ROW_DIMENSIONS)
        return false;
    double values = 1;
    for (int axis = has_batch; axis < shape->axes; axis++) {
        values *= (double)shape->lengths[axis];
        spec->shape[axis - has_batch] = (uint32_t)shape->lengths[axis];
    }
    return values <= LARGEST_ROW;
}

static hr_status declare_field(const hr_model *model, stored_output *stored,
                               hr_preparation *preparation, hr_error *error)
{
    const hr_onnx_port *port = &model->graph.outputs.items[stored->output];
    hr_field_spec spec = {.name = stored->field, .type = port->type, .unit = "1"};
    if (!port->is_numeric || !read_row_shape(model, &port->shape, &spec))
        return HR_FAIL(error, HR_BAD_USAGE,
                       "%s does not fit: its output '%.60s' is %s; expected numbers [N, ...] with "
                       "at most %d more axes, the same for every picture: set `size`, or choose "
                       "others with `outputs`",
                       model->graph.path, port->name,
                       port->is_numeric ? hr_onnx_shape_text(&port->shape).text : "not numeric",
                       HR_MAX_ROW_DIMENSIONS);
    char *meaning = hr_format("the model's output %s", port->name);
    spec.meaning = meaning;
    stored->type = spec.type;
    stored->values = hr_spec_width(&spec);
    hr_will_write(preparation, spec);
    free(meaning);
    return HR_OK;
}

/* Ultralytics' classifiers crop a square as wide as the picture, and do not normalise. */
static hr_image_recipe usual_recipe(const hr_model *model)
{
    hr_image_recipe recipe = hr_preset_recipe(HR_PRESET_IMAGENET);
    if (!hr_model_is_ultralytics(model))
        return recipe;
    if (!hr_equal(hr_model_metadata(model, "task"), "classify"))
        return hr_preset_recipe(HR_PRESET_YOLO);
    recipe.shortest_edge = recipe.crop.height;
    for (int channel = 0; channel < 3; channel++) {
        recipe.format.mean[channel] = 0;
        recipe.format.deviation[channel] = 1;
    }
    return recipe;
}

static hr_status prepare(void *own, hr_preparation *preparation, hr_error *error)
{
    options *o = own;
    if (!preparation->has_pictures)
        return HR_FAIL(error, HR_BAD_USAGE, "this source has no pictures to give a model");
    HR_TRY(hr_model_read(&o->given, &o->model, error));
    hr_image_recipe usual = usual_recipe(&o->model);
    HR_TRY(hr_model_choose_recipe(&o->model, preparation, &usual, error));
    HR_TRY(choose_outputs(o, error));
    bool is_vague = false;
    for (size_t i = 0; i < o->stored.count; i++) {
        const hr_onnx_port *port = &o->model.graph.outputs.items[o->stored.items[i].output];
        is_vague |= port->is_numeric && has_open_row(&port->shape);
    }
    if (is_vague)
        HR_TRY(hr_model_probe(&o->model, error));
    for (size_t i = 0; i < o->stored.count; i++)
        HR_TRY(declare_field(&o->model, &o->stored.items[i], preparation, error));
    hr_model_declare(&o->model, preparation);
    return HR_OK;
}

static void release(void *own)
{
    options *o = own;
    hr_model_free(&o->model);
    free(o->stored.items);
}

static hr_status open_model(const void *own, hr_device *device, void **state, hr_error *error)
{
    const hr_model *model = &((const options *)own)->model;
    if (model->recipe_is_assumed)
        hr_log_warning("infer: the model has no preprocessor_config.json, so it gets `preset: "
                       "imagenet`; set `preset` or `config`, or put a `preprocess` before it");
    hr_onnx_session *session = NULL;
    HR_TRY(hr_model_load(model, "infer", device, &session, error));
    *state = session;
    return HR_OK;
}

static void close_model(void *state)
{
    hr_onnx_close(state);
}

static hr_status store(const stored_output *stored, const hr_model_pass *pass, char *field,
                       hr_error *error)
{
    const hr_onnx_tensor *tensor = &pass->outputs[stored->output];
    if (!tensor->values || tensor->type != stored->type ||
        hr_onnx_values(&tensor->shape) != pass->slots * stored->values)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "the model gave %s as %s for %zu picture%s; expected %zu values for each",
                       stored->field, hr_onnx_shape_text(&tensor->shape).text, pass->slots,
                       hr_plural(pass->slots), stored->values);
    size_t bytes = stored->values * hr_type_size(stored->type);
    for (size_t i = 0; i < pass->batch.pictures.count; i++) {
        char *to = field + pass->rows[i] * bytes;
        const char *from = (const char *)tensor->values + i * bytes;
        if (pass->exec.stream)
            HR_TRY(hr_device_copy(pass->exec.stream, to, from, bytes, error));
        else
            memcpy(to, from, bytes);
    }
    return HR_OK;
}

static hr_status take_pass(void *context, const hr_model_pass *pass, hr_error *error)
{
    const hr_step_call *call = context;
    const options *o = call->options;
    for (size_t i = 0; i < o->stored.count; i++) {
        char *field = hr_call_field(call, o->stored.items[i].field);
        if (field)
            HR_TRY(store(&o->stored.items[i], pass, field, error));
    }
    return HR_OK;
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    const options *o = call->options;
    return hr_model_run(&o->model, call->state, call, take_pass, (void *)call, error);
}

const hr_step hr_step_infer = {
    .name = "infer",
    .summary = "the raw outputs of any ONNX image model, such as embeddings",
    .help = "Runs a model with ONNX Runtime, and stores each of its outputs as a field of that "
            "name, type and shape, less the batch. Its preprocessing is read from the model's "
            "folder, unless the options or a `preprocess` step before it say otherwise.",
    .version = 1,
    .scope = HR_SCOPE_UNIT,
    .tables = (const char *const[]){"images", "frames", NULL},
    .sees_pictures = true,
    .repeatable = true,
    .options = option_table,
    .options_size = sizeof(options),
    .reads = (const char *const[]){NULL},
    .writes = (const hr_field_spec[]){{0}},
    .prepare = prepare,
    .release = release,
    .open = open_model,
    .close = close_model,
    .run = run,
};
