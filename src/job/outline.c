#include "job/outline.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "job/keys.h"
#include "job/options.h"

enum { LONGEST_PIPELINE_NAME = 64 };

static bool is_pipeline_key(const char *key)
{
    return hr_option_find(hr_pipeline_keys, key) || hr_option_find(hr_shared_keys, key);
}

/* Whether the key would be right at another depth; if so, `advice` says where. */
static bool belongs_elsewhere(const char *key, bool is_in_step, const hr_registry *registry,
                              hr_advice *advice)
{
    const char *where = NULL;
    if (hr_option_find(hr_setting_keys, key) || hr_option_find(hr_plugin_keys, key) ||
        hr_equal(key, "pipelines"))
        where = "at the top level, not indented";
    else if (is_pipeline_key(key))
        where = "in a pipeline, in line with its source key";
    else if (hr_find_source(registry, key))
        where = "in a pipeline, below 'pipelines:' and a name of your choice";
    else if (hr_find_step(registry, key))
        where = "in a pipeline's list of steps";
    for (const hr_source *const *source = registry->sources; !where && *source; source++)
        if (hr_option_find((*source)->options, key))
            where = "in a pipeline, in line with its source key";
    if (where) {
        snprintf(advice->text, sizeof advice->text, "it belongs %s", where);
        return true;
    }
    for (const hr_step *const *step = registry->steps; !is_in_step && *step; step++) {
        if (hr_option_find((*step)->options, key)) {
            snprintf(advice->text, sizeof advice->text,
                     "it is an option of a step, written as in '- %s: {%s: ...}'", (*step)->name,
                     key);
            return true;
        }
    }
    return false;
}

/* Refuses the node's key unless it is one of `valid`, which it releases. */
static hr_status check_name(const hr_node *node, const char *what, hr_names *valid,
                            const hr_registry *registry, hr_error *error)
{
    for (size_t i = 0; i < valid->count; i++) {
        if (hr_equal(valid->items[i], node->key)) {
            free(valid->items);
            return HR_OK;
        }
    }
    char plural[16];
    snprintf(plural, sizeof plural, "%ss", what);
    hr_advice advice = hr_advise(node->key, valid, plural);
    if (!belongs_elsewhere(node->key, hr_equal(what, "option"), registry, &advice) &&
        strpbrk(node->key, ":="))
        advice = (hr_advice){"write a colon and a space between a key and its value"};
    return HR_REFUSE(error, node->place, "unknown %s '%.60s'; %s", what, node->key, advice.text);
}

static hr_status check_step(hr_node *entry, const hr_registry *registry, hr_error *error)
{
    hr_names names = {0};
    for (const hr_step *const *step = registry->steps; *step; step++) {
        hr_names_add(&names, (*step)->name);
        if ((*step)->other_name)
            hr_names_add(&names, (*step)->other_name);
    }
    HR_TRY(check_name(entry, "step", &names, registry, error));
    if (entry->kind != HR_NODE_NULL && entry->kind != HR_NODE_MAP)
        return HR_REFUSE(error, entry->place,
                         "the options of '%s' must be keys and values, as in '- %s: {key: value}', "
                         "not %s",
                         entry->key, entry->key, hr_node_describe(entry).text);
    entry->kind = HR_NODE_MAP;
    for (size_t i = 0; i < entry->children.count; i++) {
        hr_names options = {0};
        hr_option_names(hr_find_step(registry, entry->key)->options, &options);
        HR_TRY(check_name(entry->children.items[i], "option", &options, registry, error));
    }
    return HR_OK;
}

static hr_status refuse_siblings(const hr_node *item, const hr_registry *registry, hr_error *error)
{
    const hr_node *step = item->children.items[0];
    const hr_node *other = item->children.items[1];
    for (size_t i = 1; i < item->children.count && !hr_find_step(registry, step->key); i++) {
        if (hr_find_step(registry, item->children.items[i]->key)) {
            other = step;
            step = item->children.items[i];
        }
    }
    if (hr_find_step(registry, other->key) && hr_find_step(registry, step->key))
        return HR_REFUSE(error, other->place, "'%s' needs a '- ' of its own, like every step",
                         other->key);
    if (!hr_find_step(registry, step->key))
        return HR_REFUSE(error, step->place,
                         "'%.60s' is no step; write a step as '- NAME' or '- NAME: {key: value}'",
                         step->key);
    return HR_REFUSE(error, other->place,
                     "'%.60s' is in line with the step '%s'; indent a step's options further than "
                     "its name",
                     other->key, step->key);
}

/* Adds one item of a list of steps to the map `steps`. */
static hr_status add_step(hr_node *steps, const hr_node *item, const hr_registry *registry,
                          hr_error *error)
{
    bool has_options = item->kind == HR_NODE_MAP && item->children.count > 0;
    if (!has_options && item->kind != HR_NODE_TEXT)
        return HR_REFUSE(error, item->place,
                         "write a step as '- NAME' or '- NAME: {key: value}', not as %s",
                         hr_node_describe(item).text);
    if (item->children.count > 1)
        return refuse_siblings(item, registry, error);
    const char *name = has_options ? item->children.items[0]->key : item->text;
    const hr_step *step = hr_find_step(registry, name);
    if (hr_node_find(steps, name) && !step->repeatable)
        return HR_REFUSE(error, item->place,
                         "the step '%s' is listed twice; give each use a pipeline of its own",
                         name);
    hr_node *entry = has_options ? hr_node_copy(item->children.items[0])
                                 : hr_node_create(HR_NODE_MAP, item->place, "");
    free(entry->key);
    entry->key = hr_copy(name);
    hr_node_append(steps, entry);
    return check_step(entry, registry, error);
}

hr_status hr_outline_steps(hr_node *steps, const hr_registry *registry, hr_error *error)
{
    if (steps->kind == HR_NODE_MAP) {
        for (size_t i = 0; i < steps->children.count; i++)
            HR_TRY(check_step(steps->children.items[i], registry, error));
        return HR_OK;
    }
    hr_node_split(steps);
    hr_node *list = hr_node_create(HR_NODE_LIST, steps->place, "");
    list->children = steps->children;
    memset(&steps->children, 0, sizeof steps->children);
    steps->kind = HR_NODE_MAP;
    hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < list->children.count; i++)
        status = add_step(steps, list->children.items[i], registry, error);
    hr_node_destroy(list);
    return status;
}

const hr_source *hr_outline_source(const hr_node *pipeline, const hr_registry *registry)
{
    const hr_source *source = NULL;
    for (size_t i = 0; !source && i < pipeline->children.count; i++)
        source = hr_find_source(registry, pipeline->children.items[i]->key);
    return source;
}

static hr_status check_pipeline_name(const hr_node *pipelines, size_t index, hr_error *error)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    static const char *const reserved[] = {"index.h5", "exports", "report.html"};
    const hr_node *pipeline = pipelines->children.items[index];
    const char *name = pipeline->key;
    for (size_t i = 0; i < HR_COUNT_OF(reserved); i++)
        if (strcasecmp(name, reserved[i]) == 0)
            return HR_REFUSE(error, pipeline->place,
                             "a pipeline cannot be called '%s': the output folder has its own",
                             name);
    size_t length = strlen(name);
    if (length == 0 || length > LONGEST_PIPELINE_NAME || strspn(name, allowed) < length ||
        name[0] == '-')
        return HR_REFUSE(error, pipeline->place,
                         "the pipeline's name '%.80s' becomes a folder's, so it must be 1 to %d of "
                         "A-Z, a-z, 0-9, _ and -, and not start with -",
                         name, LONGEST_PIPELINE_NAME);
    for (size_t i = 0; i < index; i++)
        if (strcasecmp(name, pipelines->children.items[i]->key) == 0)
            return HR_REFUSE(error, pipeline->place,
                             "the pipelines '%s' and '%s' differ only in case, which some file "
                             "systems ignore",
                             pipelines->children.items[i]->key, name);
    return HR_OK;
}

static hr_status check_pipeline_key(const hr_node *node, const hr_source *source,
                                    const hr_registry *registry, hr_error *error)
{
    const hr_source *named = hr_find_source(registry, node->key);
    if (named && source && named != source)
        return HR_REFUSE(error, node->place, "a pipeline has one source, not both '%s' and '%s'",
                         source->name, named->name);
    hr_names names = {0};
    for (const hr_source *const *other = registry->sources; *other; other++) {
        if (!source || *other == source) {
            hr_names_add(&names, (*other)->name);
            hr_option_names((*other)->options, &names);
        }
    }
    hr_option_names(hr_pipeline_keys, &names);
    hr_option_names(hr_shared_keys, &names);
    return check_name(node, "key", &names, registry, error);
}

static hr_status refuse_sourceless(const hr_node *pipeline, const hr_registry *registry,
                                   hr_error *error)
{
    if (pipeline->kind != HR_NODE_MAP &&
        (hr_find_source(registry, pipeline->key) || is_pipeline_key(pipeline->key)))
        return HR_REFUSE(error, pipeline->place,
                         "'%s' stands where a pipeline's name should; indent it below a name",
                         pipeline->key);
    hr_names names = {0};
    for (const hr_source *const *source = registry->sources; *source; source++)
        hr_names_add(&names, (*source)->name);
    hr_error_at(error, pipeline->place,
                "the pipeline '%s' needs a source key, indented below its name, that gives its "
                "inputs: %s",
                pipeline->key, hr_join_names(&names, "or").text);
    free(names.items);
    return HR_BAD_USAGE;
}

static hr_status outline_pipeline(hr_node *pipeline, const hr_registry *registry, hr_error *error)
{
    if (pipeline->kind != HR_NODE_MAP)
        return refuse_sourceless(pipeline, registry, error);
    const hr_source *source = hr_outline_source(pipeline, registry);
    for (size_t i = 0; i < pipeline->children.count; i++)
        HR_TRY(check_pipeline_key(pipeline->children.items[i], source, registry, error));
    if (!source)
        return refuse_sourceless(pipeline, registry, error);
    if (!hr_node_find(pipeline, "steps"))
        hr_node_put(pipeline, "steps", hr_node_create(HR_NODE_MAP, pipeline->place, ""));
    return hr_outline_steps(hr_node_find(pipeline, "steps"), registry, error);
}

static hr_status check_top_key(const hr_node *node, const hr_registry *registry, hr_error *error)
{
    if (strncmp(node->key, "x-", 2) == 0) /* a place for anchors */
        return HR_OK;
    hr_names names = {0};
    hr_names_add(&names, "pipelines");
    hr_option_names(hr_setting_keys, &names);
    hr_option_names(hr_plugin_keys, &names);
    hr_option_names(hr_shared_keys, &names);
    return check_name(node, "key", &names, registry, error);
}

hr_status hr_outline_job(hr_node *document, const hr_registry *registry, hr_error *error)
{
    if (document->kind != HR_NODE_MAP)
        return HR_REFUSE(error, document->place,
                         "a job has keys such as 'output:' and 'pipelines:', but this holds %s",
                         hr_node_describe(document).text);
    for (size_t i = 0; i < document->children.count; i++)
        HR_TRY(check_top_key(document->children.items[i], registry, error));
    const hr_node *pipelines = hr_node_find(document, "pipelines");
    if (!pipelines || pipelines->kind != HR_NODE_MAP || pipelines->children.count == 0)
        return HR_REFUSE(error, pipelines ? pipelines->place : document->place,
                         "a job needs 'pipelines:', and indented below it each pipeline's name and "
                         "a colon, with no dash");
    for (size_t i = 0; i < pipelines->children.count; i++) {
        HR_TRY(check_pipeline_name(pipelines, i, error));
        HR_TRY(outline_pipeline(pipelines->children.items[i], registry, error));
    }
    return HR_OK;
}
