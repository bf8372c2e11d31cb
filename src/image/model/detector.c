#include "image/model/detector.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/names.h"
#include "formats/hash.h"
#include "formats/onnx/class_names.h"
#include "image/model/files.h"
#include "image/model/loading.h"

/* From the model's metadata, or else its config.json. */
static hr_status read_own_names(const hr_model *model, bool are_replaced, char **model_type,
                                hr_strings *names, hr_error *error)
{
    const char *listed = hr_model_metadata(model, "names");
    if (*listed) {
        hr_status status = hr_parse_class_names(listed, names, error);
        if (status != HR_OK && are_replaced) {
            hr_strings_free(names);
            return HR_OK;
        }
        if (status != HR_OK)
            hr_error_prefix(error, "the `names` in the metadata of %s", model->graph.path);
        return status;
    }
    char *config = hr_file_beside_model(model->graph.path, "config.json");
    hr_status status = config ? hr_read_model_config(config, model_type, names, error) : HR_OK;
    free(config);
    return status;
}

static hr_status read_given_names(const hr_detector_options *options, hr_strings *names,
                                  hr_error *error)
{
    if (options->names_file && options->names.count > 0)
        return HR_FAIL(error, HR_BAD_USAGE, "give either `names` or `names_file`, not both");
    for (size_t i = 0; i < options->names.count; i++)
        HR_PUSH(*names, hr_copy(options->names.items[i]));
    return options->names_file ? hr_read_class_lines(options->names_file, names, error) : HR_OK;
}

static hr_status recognise(hr_detector *detector, const hr_preparation *preparation,
                           const hr_head_hints *hints, hr_error *error)
{
    hr_model *model = &detector->model;
    hr_image_recipe any = hr_preset_recipe(HR_PRESET_YOLO);
    HR_TRY(hr_model_choose_recipe(model, preparation, &any, error));
    if (hr_head_needs_probe(model, hints))
        HR_TRY(hr_model_probe(model, error));
    HR_TRY(hr_recognise_head(model, hints, &detector->head, error));
    hr_image_recipe usual = hr_head_recipe(model, &detector->head);
    return hr_model_choose_recipe(model, preparation, &usual, error);
}

static hr_status read_head_and_names(const hr_detector_options *options, hr_detector *detector,
                                     const hr_preparation *preparation, hr_error *error)
{
    char *model_type = NULL;
    hr_strings own = {0};
    hr_status status = read_given_names(options, &detector->names, error);
    if (status == HR_OK)
        status =
            read_own_names(&detector->model, detector->names.count > 0, &model_type, &own, error);
    hr_head_hints hints = {(hr_family)options->family, model_type ? model_type : "",
                           own.count ? own.count : detector->names.count};
    if (status == HR_OK)
        status = recognise(detector, preparation, &hints, error);
    free(model_type);
    if (detector->names.count > 0)
        hr_strings_free(&own);
    else
        detector->names = own;
    return status;
}

/* A config.json may name DETR's last logit, which is for no object. */
static hr_status fit_names(hr_detector *detector, hr_error *error)
{
    hr_strings *names = &detector->names;
    size_t classes = detector->head.classes;
    if (classes > HR_MOST_CLASSES)
        return HR_FAIL(error, HR_BAD_USAGE, "%s has more than %d classes",
                       detector->model.graph.path, HR_MOST_CLASSES);
    if (detector->head.family == HR_FAMILY_DETR && names->count == classes + 1)
        free(names->items[--names->count]);
    if (names->count > 0 && classes > 0 && names->count != classes)
        return HR_FAIL(error, HR_BAD_USAGE,
                       "%s does not fit: its outputs are %s, which is %zu class%s; expected %zu, "
                       "one for each name",
                       detector->model.graph.path,
                       hr_onnx_ports_text(&detector->model.graph.outputs).text, classes,
                       classes == 1 ? "" : "es", names->count);
    while (names->count < classes)
        HR_PUSH(*names, hr_format("%zu", names->count));
    HR_PUSH(*names, NULL);
    names->count--;
    return HR_OK;
}

static hr_status refuse_class(const hr_strings *names, const char *word, hr_error *error)
{
    if (names->count == 0)
        return HR_FAIL(error, HR_BAD_USAGE,
                       "the model does not name its classes, so there is no '%.60s'; give `names`, "
                       "or use numbers",
                       word);
    hr_names known = {0};
    for (size_t i = 0; i < names->count; i++)
        HR_PUSH(known, names->items[i]);
    return HR_FAIL(error, HR_BAD_USAGE, "the model has no class '%.60s'; %s", word,
                   hr_advise(word, &known, "classes").text);
}

static bool mark_named(const hr_strings *names, const char *word,
                       int (*compare)(const char *, const char *), uint8_t *wanted)
{
    bool found = false;
    for (size_t label = 0; label < names->count; label++)
        if (compare(names->items[label], word) == 0)
            wanted[label] = found = true;
    return found;
}

/* By name, or else in any case of letters, or else by number. */
static hr_status choose_classes(const hr_strings *words, hr_detector *detector, hr_error *error)
{
    const hr_strings *names = &detector->names;
    size_t limit = names->count ? names->count : HR_MOST_CLASSES;
    detector->rules.wanted = detector->wanted = HR_NEW(uint8_t, limit);
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        if (mark_named(names, word, strcmp, detector->wanted) ||
            mark_named(names, word, strcasecmp, detector->wanted))
            continue;
        char *end = NULL;
        size_t label = strtoul(word, &end, 10);
        if (*end || end == word || label >= limit)
            return refuse_class(names, word, error);
        detector->wanted[label] = true;
    }
    while (limit > 1 && !detector->wanted[limit - 1])
        limit--;
    detector->rules.wanted_count = (uint32_t)limit;
    return HR_OK;
}

static hr_status set_rules(const hr_detector_options *options, hr_detector *detector,
                           hr_error *error)
{
    hr_box_rules *rules = &detector->rules;
    *rules = hr_head_rules(&detector->head);
    if (!isnan(options->threshold))
        rules->threshold = (float)options->threshold;
    if (!isnan(options->iou))
        rules->iou = (float)options->iou;
    rules->suppresses |= !isnan(options->iou) || options->across_classes;
    rules->across_classes = options->across_classes;
    rules->clips |= options->clip;
    rules->most = (uint32_t)options->max_detections;
    return options->classes.count ? choose_classes(&options->classes, detector, error) : HR_OK;
}

hr_status hr_detector_prepare(const hr_detector_options *options, hr_preparation *preparation,
                              hr_detector *detector, hr_error *error)
{
    HR_TRY(hr_model_read(&options->model, &detector->model, error));
    HR_TRY(read_head_and_names(options, detector, preparation, error));
    HR_TRY(fit_names(detector, error));
    HR_TRY(set_rules(options, detector, error));
    hr_model_declare(&detector->model, preparation);
    const uint32_t head[] = {detector->head.family, detector->head.layout};
    uint64_t fingerprint = hr_hash(head, sizeof head, preparation->fingerprint);
    for (size_t i = 0; i < detector->names.count; i++) {
        const char *name = detector->names.items[i];
        fingerprint = hr_hash(name, strlen(name), fingerprint);
    }
    preparation->fingerprint = fingerprint;
    return HR_OK;
}

void hr_detector_free(hr_detector *detector)
{
    hr_model_free(&detector->model);
    hr_strings_free(&detector->names);
    free(detector->wanted);
}
