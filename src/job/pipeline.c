#include "job/pipeline.h"

#include <stdlib.h>

#include "base/files.h"
#include "base/glob.h"
#include "job/chain.h"
#include "job/keys.h"
#include "job/options.h"
#include "job/outline.h"
#include "job/recipe.h"
#include "job/values.h"

static hr_status add_input(const hr_node *item, hr_pipeline *pipeline, hr_error *error)
{
    if (item->kind == HR_NODE_LIST) { /* as an alias of another list gives */
        for (size_t i = 0; i < item->children.count; i++)
            HR_TRY(add_input(item->children.items[i], pipeline, error));
        return HR_OK;
    }
    if (item->kind != HR_NODE_TEXT || !*item->text)
        return HR_REFUSE(error, item->place,
                         "'%s' takes a file, a folder, a pattern, an @list or a list of them, not "
                         "%s",
                         pipeline->source->name, hr_node_describe(item).text);
    HR_PUSH(pipeline->inputs, hr_copy(item->text));
    return HR_OK;
}

static hr_status read_source(const hr_node *node, const char *folder, hr_pipeline *pipeline,
                             hr_error *error)
{
    const hr_source *source = pipeline->source;
    const hr_node *inputs = hr_node_find(node, source->name);
    pipeline->inputs_folder = hr_path_absolute(hr_node_folder(inputs, folder), ".");
    if (inputs->kind != HR_NODE_NULL)
        HR_TRY(add_input(inputs, pipeline, error));
    pipeline->source_options = hr_alloc(1, source->options_size);
    HR_TRY(hr_options_start(source->options, pipeline->source_options, error));
    HR_TRY(hr_options_read(source->options, node, folder, pipeline->source_options, error));
    return hr_options_check_given(source->options, node, source->name, error);
}

static hr_status read_stages(const hr_node *steps, const char *folder, const hr_registry *registry,
                             hr_pipeline *pipeline, hr_error *error)
{
    for (size_t i = 0; i < steps->children.count; i++) {
        const hr_node *entry = steps->children.items[i];
        const hr_step *step = hr_find_step(registry, entry->key);
        void *options = hr_blank_options(step);
        HR_PUSH(pipeline->stages, (hr_stage){.step = step, .options = options});
        HR_TRY(hr_options_start(step->options, options, error));
        HR_TRY(hr_options_read(step->options, entry, folder, options, error));
        HR_TRY(hr_options_check_given(step->options, entry, step->name, error));
    }
    return HR_OK;
}

static hr_status read_box(const hr_node *list, hr_selection *only, hr_error *error)
{
    double edges[4] = {0};
    bool parsed = list->children.count == HR_COUNT_OF(edges);
    for (size_t i = 0; parsed && i < HR_COUNT_OF(edges); i++)
        parsed = hr_parse_number(list->children.items[i]->text, &edges[i]);
    only->has_box = true;
    only->box = (hr_box){{edges[0], edges[1]}, {edges[2], edges[3]}};
    if (!parsed || hr_box_is_empty(only->box))
        return HR_REFUSE(error, list->place,
                         "a box in 'only' is four numbers, [xmin, ymin, xmax, ymax], with no "
                         "minimum above its maximum");
    return HR_OK;
}

static hr_status add_pattern(const hr_node *item, hr_selection *only, hr_error *error)
{
    if (item->kind != HR_NODE_TEXT || !*item->text)
        return HR_REFUSE(error, item->place, "'only' lists patterns, not %s",
                         hr_node_describe(item).text);
    size_t first = only->patterns.count;
    if (!hr_expand_braces(item->text, &only->patterns))
        return HR_REFUSE(error, item->place, "'only' has " HR_TOO_MANY_ALTERNATIVES);
    if (!hr_equal(only->patterns.items[first], item->text)) /* it may be a file's very name */
        HR_PUSH(only->patterns, hr_copy(item->text));
    return HR_OK;
}

static hr_status read_selection(hr_node *node, const char *folder, hr_selection *only,
                                hr_error *error)
{
    hr_node_split(node);
    if (node->kind != HR_NODE_LIST || node->children.count == 0)
        return HR_REFUSE(error, node->place,
                         "'only' must be a pattern, a list of at least one, or [xmin, ymin, xmax, "
                         "ymax]");
    only->folder = hr_path_absolute(hr_node_folder(node, folder), ".");
    double number = 0;
    for (size_t i = 0; i < node->children.count; i++)
        if (hr_parse_number(node->children.items[i]->text, &number))
            return read_box(node, only, error);
    for (size_t i = 0; i < node->children.count; i++)
        HR_TRY(add_pattern(node->children.items[i], only, error));
    return HR_OK;
}

hr_status hr_pipeline_read(const hr_node *document, const hr_node *node, const char *folder,
                           const hr_registry *registry, hr_pipeline *pipeline, hr_error *error)
{
    pipeline->name = hr_copy(node->key);
    pipeline->source = hr_outline_source(node, registry);
    HR_TRY(read_source(node, folder, pipeline, error));

    hr_pipeline_values values = {0};
    HR_TRY(hr_options_start(hr_shared_keys, &values, error));
    HR_TRY(hr_options_read(hr_shared_keys, document, folder, &values, error));
    HR_TRY(hr_options_read(hr_shared_keys, node, folder, &values, error));
    hr_status status = hr_options_read(hr_pipeline_keys, node, folder, &values, error);
    pipeline->root = values.root;
    pipeline->settle = values.settle;
    pipeline->dtype = values.dtype;
    pipeline->compression = values.compression;
    HR_TRY(status);

    if (values.only)
        HR_TRY(read_selection(values.only, folder, &pipeline->only, error));
    if (values.only && pipeline->only.has_box && !hr_is_of_tiles(pipeline))
        return HR_REFUSE(
            error, values.only->place,
            "a box in 'only' is for tiles, and '%s' has none; name its inputs with patterns",
            pipeline->name);
    HR_TRY(read_stages(values.steps, folder, registry, pipeline, error));
    HR_TRY(hr_resolve_chain(pipeline, node, &values, registry, error));
    hr_write_recipes(pipeline);
    return HR_OK;
}

void hr_pipeline_release(hr_pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->stages.count; i++)
        hr_stage_release(&pipeline->stages.items[i]);
    for (size_t i = 0; i < pipeline->idle_stages.count; i++)
        hr_stage_release(&pipeline->idle_stages.items[i]);
    free(pipeline->stages.items);
    free(pipeline->idle_stages.items);
    free(pipeline->kept_of_objects.items);
    free(pipeline->full_recipe);
    free(pipeline->exporters.items);
    hr_free_made_specs(&pipeline->made);
    if (pipeline->source->release && pipeline->source_options)
        pipeline->source->release(pipeline->source_options);
    hr_options_release(pipeline->source->options, pipeline->source_options);
    free(pipeline->source_options);
    hr_strings_free(&pipeline->inputs);
    hr_strings_free(&pipeline->only.patterns);
    free(pipeline->only.folder);
    free(pipeline->inputs_folder);
    free(pipeline->root);
    free(pipeline->decoded.items);
    free(pipeline->read.items);
    free(pipeline->lent.items);
    free(pipeline->kept.items);
    free(pipeline->recipe);
    free(pipeline->source_recipe);
    free(pipeline->decoding_recipe);
    free(pipeline->name);
}
