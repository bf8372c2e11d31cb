#include "job/overrides.h"

#include <stdlib.h>
#include <string.h>

#include "formats/yaml_reader.h"
#include "job/keys.h"
#include "job/kinds.h"
#include "job/options.h"
#include "job/outline.h"

/* Where a short key could mean several things, the outermost wins. */
typedef enum { IN_JOB, IN_PIPELINE, IN_STEP } key_level;

/* Something that can be set. Its full path is pipelines.PIPELINE.steps.OWNER.KEY at the most. */
typedef struct {
    key_level level;
    const char *pipeline; /* NULL for a setting */
    const char *owner;    /* the step or the source that it is an option of, or NULL */
    const char *key;
    const hr_option *option; /* NULL for a source key */
    hr_node *map;
    const char *alias; /* the step's `as`, or NULL */
} slot;
typedef HR_LIST(slot) slots;

static void add_slots(slots *all, slot where, const hr_option *table)
{
    for (; table && table->name; table++) {
        where.key = table->name;
        where.option = table;
        HR_PUSH(*all, where);
    }
}

static void add_pipeline_slots(slots *all, hr_node *pipeline, const hr_registry *registry)
{
    const hr_source *source = hr_outline_source(pipeline, registry);
    slot where = {IN_PIPELINE, pipeline->key, .key = source->name, .map = pipeline};
    HR_PUSH(*all, where);
    add_slots(all, where, hr_pipeline_keys);
    add_slots(all, where, hr_shared_keys);
    where.owner = source->name;
    add_slots(all, where, source->options);
    const hr_node *steps = hr_node_find(pipeline, "steps");
    for (size_t i = 0; i < steps->children.count; i++) {
        hr_node *step = steps->children.items[i];
        const hr_node *alias = hr_node_find(step, "as");
        add_slots(all,
                  (slot){IN_STEP, pipeline->key, step->key, .map = step,
                         .alias = alias ? alias->text : NULL},
                  hr_find_step(registry, step->key)->options);
    }
}

static slots list_slots(hr_node *document, const hr_registry *registry)
{
    slots all = {0};
    add_slots(&all, (slot){IN_JOB, .map = document}, hr_setting_keys);
    add_slots(&all, (slot){IN_JOB, .map = document}, hr_plugin_keys);
    const hr_node *pipelines = hr_node_find(document, "pipelines");
    for (size_t i = 0; i < pipelines->children.count; i++)
        add_pipeline_slots(&all, pipelines->children.items[i], registry);
    return all;
}

/* Every way to write the slot's path, the shortest first. */
static void add_spellings(hr_strings *spellings, const slot *target)
{
    size_t first = spellings->count;
    HR_PUSH(*spellings, hr_copy(target->key));
    if (target->owner)
        HR_PUSH(*spellings, hr_format("%s.%s", target->owner, target->key));
    if (target->alias)
        HR_PUSH(*spellings, hr_format("%s.%s", target->alias, target->key));
    if (target->level == IN_STEP)
        HR_PUSH(*spellings, hr_format("steps.%s.%s", target->owner, target->key));
    for (size_t i = first, end = spellings->count; target->pipeline && i < end; i++) {
        const char *rest = spellings->items[i];
        HR_PUSH(*spellings, hr_format("%s.%s", target->pipeline, rest));
        HR_PUSH(*spellings, hr_format("pipelines.%s.%s", target->pipeline, rest));
    }
}

static bool is_spelled(const slot *target, const char *path)
{
    hr_strings spellings = {0};
    add_spellings(&spellings, target);
    bool found = false;
    for (size_t i = 0; !found && i < spellings.count; i++)
        found = hr_equal(spellings.items[i], path);
    hr_strings_free(&spellings);
    return found;
}

/* A setting and a step's option may share a name, as with `preset`; the value then tells them
 * apart. */
static bool rejects_choice(const slot *target, const char *text)
{
    if (!target->option || target->option->kind != HR_OPTION_CHOICE)
        return false;
    hr_option alone = *target->option;
    alone.offset = 0;
    int choice;
    hr_error ignored;
    return hr_option_set(&alone, text, &choice, &ignored) != HR_OK;
}

/* With a `text`, only those that could take it. */
static slots matching_slots(const slots *all, const char *path, const char *text)
{
    slots matches = {0};
    for (size_t i = 0; i < all->count; i++) {
        const slot *target = &all->items[i];
        if (!is_spelled(target, path) || (text && rejects_choice(target, text)))
            continue;
        if (matches.count > 0 && target->level < matches.items[0].level)
            matches.count = 0;
        if (matches.count == 0 || target->level == matches.items[0].level)
            HR_PUSH(matches, *target);
    }
    return matches;
}

static size_t count_dots(const char *text)
{
    size_t dots = 0;
    for (; *text; text++)
        dots += *text == '.';
    return dots;
}

/* A step that the path names with one of its options, but that no pipeline of the job has. */
static const hr_step *absent_step(const slots *all, const char *path, const hr_registry *registry)
{
    for (const hr_step *const *step = registry->steps; *step; step++) {
        slots own = {0};
        add_slots(&own, (slot){IN_STEP, .owner = (*step)->name}, (*step)->options);
        bool is_named = false;
        for (size_t i = 0; i < own.count; i++)
            is_named |= is_spelled(&own.items[i], path);
        free(own.items);
        for (size_t i = 0; i < all->count; i++)
            is_named &=
                all->items[i].level != IN_STEP || !hr_equal(all->items[i].owner, (*step)->name);
        if (is_named)
            return *step;
    }
    return NULL;
}

/* The job's source of pictures in time, or NULL. */
static const hr_source *camera_source(const slots *all, const hr_registry *registry)
{
    for (size_t i = 0; i < all->count; i++) {
        const hr_source *source = hr_find_source(registry, all->items[i].key);
        if (!all->items[i].option && hr_is_of_cameras(source))
            return source;
    }
    return NULL;
}

static hr_status refuse_unknown(const slots *all, const char *path, hr_location place,
                                const hr_registry *registry, hr_error *error)
{
    const hr_step *absent = absent_step(all, path, registry);
    if (absent)
        return HR_REFUSE(error, place,
                         "this job has no step '%s'; add it first, with --set steps=[...]",
                         absent->name);
    const hr_source *own = camera_source(all, registry);
    for (const hr_source *const *other = registry->sources; own && *other; other++)
        if (hr_is_of_cameras(*other) && hr_option_find((*other)->options, path))
            return HR_REFUSE(error, place,
                             "'%s' is an option of the source '%s', and this job reads '%s'; give "
                             "--set %s=PATTERN in place of --input, or see `harrow steps %s`",
                             path, (*other)->name, own->name, (*other)->name, own->name);
    hr_strings spellings = {0};
    for (size_t i = 0; i < all->count; i++)
        add_spellings(&spellings, &all->items[i]);
    /* A key is compared with those of as many parts. */
    hr_names names = {0};
    for (size_t i = 0; i < spellings.count; i++)
        if (count_dots(spellings.items[i]) == HR_MIN(count_dots(path), 4))
            hr_names_add(&names, spellings.items[i]);
    hr_error_at(error, place, "unknown key '%.80s'; %s", path,
                hr_advise(path, &names, "keys of that form").text);
    hr_strings_free(&spellings);
    return HR_BAD_USAGE;
}

/* Only a value in brackets is YAML, so that patterns and paths need no second set of quotes. */
static hr_status read_value(const slot *target, const char *text, hr_location place,
                            hr_node **value, hr_error *error)
{
    size_t length = strlen(text);
    bool is_path = target->option && hr_option_is_path(target->option);
    if (!is_path && text[0] == '[' && text[length - 1] == ']')
        return hr_yaml_parse(text, length, place, value, error);
    /* A source's or a step's file can be taken away again; a folder such as `output` cannot. */
    bool is_null = length == 0 || ((!is_path || target->owner) && hr_equal(text, "null"));
    *value = hr_node_create(is_null ? HR_NODE_NULL : HR_NODE_TEXT, place, text);
    return HR_OK;
}

hr_status hr_overridden_value(const hr_overrides *overrides, const char *key, hr_node **value,
                              hr_error *error)
{
    size_t length = strlen(key);
    for (size_t i = overrides->settings.count; i-- > 0;) {
        const char *setting = overrides->settings.items[i];
        if (strncmp(setting, key, length) == 0 && setting[length] == '=')
            return read_value(&(slot){0}, setting + length + 1, (hr_location){setting, 0}, value,
                              error);
    }
    return HR_OK;
}

static size_t uses_before(const hr_node *steps, size_t index)
{
    size_t uses = 0;
    for (size_t i = 0; i < index; i++)
        uses += hr_equal(steps->children.items[i]->key, steps->children.items[index]->key);
    return uses;
}

/* A step that stays keeps the options that it had, unless they are given anew. */
static void inherit_options(hr_node *steps, const hr_node *former_steps)
{
    for (size_t i = 0; i < steps->children.count; i++) {
        hr_node *step = steps->children.items[i];
        const hr_node *former = NULL;
        size_t use = uses_before(steps, i);
        for (size_t j = 0; j < former_steps->children.count; j++)
            if (hr_equal(former_steps->children.items[j]->key, step->key) &&
                uses_before(former_steps, j) == use)
                former = former_steps->children.items[j];
        for (size_t j = 0; former && j < former->children.count; j++)
            if (!hr_node_find(step, former->children.items[j]->key))
                hr_node_append(step, hr_node_copy(former->children.items[j]));
    }
}

static hr_status set_slot(const slot *target, const char *text, hr_location place,
                          const hr_registry *registry, hr_error *error)
{
    hr_node *value = NULL;
    HR_TRY(read_value(target, text, place, &value, error));
    if (target->level == IN_PIPELINE && hr_equal(target->key, "steps")) {
        if (hr_outline_steps(value, registry, error) != HR_OK) {
            hr_node_destroy(value);
            return HR_BAD_USAGE;
        }
        inherit_options(value, hr_node_find(target->map, "steps"));
    }
    hr_node_put(target->map, target->key, value);
    return HR_OK;
}

static hr_status check_unambiguous(const slots *matches, hr_location place, hr_error *error)
{
    const slot *first = &matches->items[0];
    for (size_t i = 1; first->level == IN_STEP && i < matches->count; i++) {
        const slot *other = &matches->items[i];
        bool is_repeated = hr_equal(first->owner, other->owner);
        if (is_repeated && other->pipeline != other[-1].pipeline)
            continue;
        return HR_REFUSE(error, place, "several steps have '%s'; write %s.%s or %s.%s", first->key,
                         is_repeated && first->alias ? first->alias : first->owner, first->key,
                         is_repeated && other->alias ? other->alias : other->owner, first->key);
    }
    return HR_OK;
}

static hr_status apply_setting(hr_node *document, const hr_registry *registry, const char *setting,
                               hr_error *error)
{
    hr_location place = {setting, 0};
    const char *equals = strchr(setting, '=');
    if (!equals || equals == setting)
        return HR_FAIL(error, HR_BAD_USAGE, "--set takes KEY=VALUE, not '%.200s'", setting);
    char *path = hr_must(strndup(setting, (size_t)(equals - setting)));
    slots all = list_slots(document, registry);
    slots matches = matching_slots(&all, path, equals + 1);
    if (matches.count == 0)
        matches = matching_slots(&all, path, NULL);
    hr_status status = matches.count > 0 ? check_unambiguous(&matches, place, error)
                                         : refuse_unknown(&all, path, place, registry, error);
    for (size_t i = 0; status == HR_OK && i < matches.count; i++)
        status = set_slot(&matches.items[i], equals + 1, place, registry, error);
    free(matches.items);
    free(all.items);
    free(path);
    return status;
}

/* The pipeline that an --input is for, or NULL. Moves `input` past the pipeline's name. */
static hr_node *pipeline_of_input(const hr_node *pipelines, const char **input)
{
    for (size_t i = 0; i < pipelines->children.count; i++) {
        hr_node *pipeline = pipelines->children.items[i];
        size_t length = strlen(pipeline->key);
        if (strncmp(*input, pipeline->key, length) == 0 && (*input)[length] == '=') {
            *input += length + 1;
            return pipeline;
        }
    }
    return pipelines->children.count == 1 ? pipelines->children.items[0] : NULL;
}

static hr_status refuse_unassigned(const hr_node *pipelines, const char *input, hr_error *error)
{
    hr_names names = {0};
    for (size_t i = 0; i < pipelines->children.count; i++)
        hr_names_add(&names, pipelines->children.items[i]->key);
    hr_error_set(error,
                 "--input %.300s: this job has several pipelines; write NAME=PATTERN, where NAME "
                 "is %s",
                 input, hr_join_names(&names, "or").text);
    free(names.items);
    return HR_BAD_USAGE;
}

static hr_status apply_input(const hr_node *pipelines, const hr_registry *registry,
                             const char *input, hr_error *error)
{
    static const char origin[] = "--input";
    hr_location place = {origin, 0};
    hr_node *pipeline = pipeline_of_input(pipelines, &input);
    if (!pipeline)
        return refuse_unassigned(pipelines, input, error);
    const char *key = hr_outline_source(pipeline, registry)->name;
    if (hr_node_find(pipeline, key)->place.origin != origin)
        hr_node_put(pipeline, key, hr_node_create(HR_NODE_LIST, place, ""));
    hr_node_append(hr_node_find(pipeline, key), hr_node_create(HR_NODE_TEXT, place, input));
    return HR_OK;
}

/* The former source's companions lay beside its own inputs, so they go with it. */
static bool carries_over(const char *key, const hr_source *former, const hr_source *source)
{
    const hr_option *option = hr_option_find(former->options, key);
    if (!option)
        return !hr_equal(key, former->name);
    return option->kind != HR_OPTION_COMPANION && hr_option_find(source->options, key);
}

static void change_source(hr_node *pipeline, const hr_source *former, const hr_source *source)
{
    size_t kept = 0;
    for (size_t i = 0; i < pipeline->children.count; i++) {
        hr_node *entry = pipeline->children.items[i];
        if (carries_over(entry->key, former, source))
            pipeline->children.items[kept++] = entry;
        else
            hr_node_destroy(entry);
    }
    pipeline->children.count = kept;
    hr_node_put(pipeline, source->name, hr_node_create(HR_NODE_NULL, pipeline->place, ""));
}

/* A setting such as bag=runs, in a job that has no such key, runs its video pipelines on those. */
static void follow_source_key(hr_node *document, const hr_registry *registry, const char *setting)
{
    char *key = hr_must(strndup(setting, strcspn(setting, "=")));
    const hr_source *source = hr_find_source(registry, key);
    slots all = list_slots(document, registry), matches = matching_slots(&all, key, NULL);
    const hr_node *pipelines = hr_node_find(document, "pipelines");
    for (size_t i = 0; hr_is_of_cameras(source) && !matches.count && i < pipelines->children.count;
         i++) {
        const hr_source *former = hr_outline_source(pipelines->children.items[i], registry);
        if (hr_is_of_cameras(former))
            change_source(pipelines->children.items[i], former, source);
    }
    free(matches.items);
    free(all.items);
    free(key);
}

hr_status hr_apply_overrides(hr_node *document, const hr_registry *registry,
                             const hr_overrides *overrides, hr_error *error)
{
    for (size_t i = 0; i < overrides->settings.count; i++)
        follow_source_key(document, registry, overrides->settings.items[i]);
    for (size_t i = 0; i < overrides->settings.count; i++)
        HR_TRY(apply_setting(document, registry, overrides->settings.items[i], error));
    const hr_node *pipelines = hr_node_find(document, "pipelines");
    for (size_t i = 0; i < overrides->inputs.count; i++)
        HR_TRY(apply_input(pipelines, registry, overrides->inputs.items[i], error));
    return HR_OK;
}
