#include "job/chain.h"

#include <stdio.h>
#include <stdlib.h>

#include "job/options.h"

enum { FROM_SOURCE = -1 };

typedef struct {
    const hr_field_spec *spec;
    int writer; /* a stage, or FROM_SOURCE */
    bool *flag; /* the writer's option that asks for it, if there is one */
    bool kept;
    bool read;     /* by a stage that runs */
    double margin; /* metres beyond a unit's own rows to which it is read */
} chain_field;

typedef struct {
    hr_pipeline *pipeline;
    const hr_node *steps;
    const hr_registry *registry;
    HR_LIST(chain_field) fields; /* in the order in which they come to exist */
    hr_error *error;
} field_chain;

void hr_stage_release(hr_stage *stage)
{
    hr_options_release(stage->step->options, stage->options);
    free(stage->options);
    free(stage->reads.items);
    free(stage->writes.items);
}

static chain_field *find_field(const field_chain *chain, const char *name)
{
    for (size_t i = 0; i < chain->fields.count; i++)
        if (hr_equal(chain->fields.items[i].spec->name, name))
            return &chain->fields.items[i];
    return NULL;
}

static const char *writer_name(const field_chain *chain, int writer)
{
    const hr_pipeline *pipeline = chain->pipeline;
    return writer == FROM_SOURCE ? pipeline->source->name
                                 : pipeline->stages.items[writer].step->name;
}

static hr_status add_fields(field_chain *chain, int writer, const hr_field_spec *specs,
                            const hr_option *table, void *options)
{
    for (; specs && specs->name; specs++) {
        const chain_field *earlier = find_field(chain, specs->name);
        if (earlier && writer != FROM_SOURCE)
            return HR_REFUSE(chain->error, chain->steps->children.items[writer]->place,
                             "'%s' and '%s' both write the field '%s'; give each a pipeline of its "
                             "own",
                             writer_name(chain, earlier->writer), writer_name(chain, writer),
                             specs->name);
        chain_field field = {.spec = specs, .writer = writer};
        const hr_option *flag = hr_option_find(table, specs->name);
        if (specs->keeping == HR_KEPT_ON_REQUEST && flag && flag->kind == HR_OPTION_FLAG)
            field.flag = hr_option_value(flag, options);
        HR_PUSH(chain->fields, field);
    }
    return HR_OK;
}

static bool has_field(const hr_field_spec *specs, const char *name)
{
    for (; specs && specs->name; specs++)
        if (hr_equal(specs->name, name))
            return true;
    return false;
}

/* Whether a step or a source outside the pipeline gives the field; if so, `advice` names it. */
static bool find_provider(const hr_registry *registry, const char *name, hr_advice *advice)
{
    for (const hr_step *const *step = registry->steps; *step; step++) {
        if (has_field((*step)->writes, name)) {
            snprintf(advice->text, sizeof advice->text, "add the step '%s', which writes it",
                     (*step)->name);
            return true;
        }
    }
    for (const hr_source *const *source = registry->sources; *source; source++) {
        if (has_field((*source)->fields, name)) {
            snprintf(advice->text, sizeof advice->text, "it comes from the source '%s'",
                     (*source)->name);
            return true;
        }
    }
    return false;
}

static hr_status check_reads(const field_chain *chain, int index)
{
    const hr_step *step = chain->pipeline->stages.items[index].step;
    hr_location place = chain->steps->children.items[index]->place;
    for (const char *const *name = step->reads; name && *name; name++) {
        const chain_field *field = find_field(chain, *name);
        if (field && field->writer >= index)
            return HR_REFUSE(chain->error, place, "'%s' needs the field '%s'; put '%s' before it",
                             step->name, *name, writer_name(chain, field->writer));
        if (!field) {
            hr_advice advice = {"no step writes it"};
            find_provider(chain->registry, *name, &advice);
            return HR_REFUSE(chain->error, place, "'%s' needs the field '%s' before it; %s",
                             step->name, *name, advice.text);
        }
    }
    return HR_OK;
}

/* Keeps the fields that are no harder to get than `keeping`. */
static void keep_up_to(field_chain *chain, hr_keeping keeping)
{
    for (size_t i = 0; i < chain->fields.count; i++)
        chain->fields.items[i].kept |= chain->fields.items[i].spec->keeping <= keeping;
}

static hr_status refuse_field(const field_chain *chain, const hr_node *item)
{
    hr_names names = {0};
    for (size_t i = 0; i < chain->fields.count; i++)
        if (chain->fields.items[i].spec->keeping != HR_NEVER_KEPT)
            hr_names_add(&names, chain->fields.items[i].spec->name);
    hr_advice advice = hr_advise(item->text, &names, "fields");
    if (find_field(chain, item->text))
        return HR_REFUSE(chain->error, item->place,
                         "the field '%s' only passes between steps, and cannot be kept",
                         item->text);
    find_provider(chain->registry, item->text, &advice);
    return HR_REFUSE(chain->error, item->place,
                     "the pipeline '%s' has no field '%.60s' to keep; %s", chain->pipeline->name,
                     item->text, advice.text);
}

static hr_status keep_item(field_chain *chain, const hr_node *item)
{
    if (item->kind != HR_NODE_TEXT)
        return HR_REFUSE(chain->error, item->place, "'keep' lists fields' names, not %s",
                         hr_node_describe(item).text);
    chain_field *field = find_field(chain, item->text);
    if (field && field->spec->keeping != HR_NEVER_KEPT)
        field->kept = true;
    else if (hr_equal(item->text, "all"))
        keep_up_to(chain, HR_KEPT_ON_REQUEST);
    else if (hr_equal(item->text, "default"))
        keep_up_to(chain, HR_KEPT_BY_DEFAULT);
    else
        return refuse_field(chain, item);
    return HR_OK;
}

static hr_status choose_kept(field_chain *chain, hr_node *keep)
{
    if (keep) {
        hr_node_split(keep);
        if (keep->kind != HR_NODE_LIST || keep->children.count == 0)
            return HR_REFUSE(chain->error, keep->place,
                             "'keep' must be all, or a list of at least one field");
        for (size_t i = 0; i < keep->children.count; i++)
            HR_TRY(keep_item(chain, keep->children.items[i]));
    } else {
        keep_up_to(chain, HR_KEPT_BY_DEFAULT);
    }
    for (size_t i = 0; i < chain->fields.count; i++) {
        chain_field *field = &chain->fields.items[i];
        field->kept |= field->flag && *field->flag;
        if (field->kept)
            HR_PUSH(chain->pipeline->kept, field->spec);
    }
    return HR_OK;
}

static void add_read(hr_stage *stage, chain_field *field, double distance)
{
    field->read = true;
    field->margin = HR_MAX(field->margin, distance);
    for (size_t i = 0; i < stage->reads.count; i++)
        if (stage->reads.items[i] == field->spec)
            return;
    HR_PUSH(stage->reads, field->spec);
}

static bool is_idle(const hr_stage *stage)
{
    const hr_step *step = stage->step;
    return step->scope == HR_SCOPE_UNIT && step->writes && step->writes->name &&
           stage->writes.count == 0;
}

/* The stages after this one have been resolved, so all that is wanted of it is known. */
static void resolve_stage(field_chain *chain, int index)
{
    hr_stage *stage = &chain->pipeline->stages.items[index];
    const hr_step *step = stage->step;
    for (size_t i = 0; i < chain->fields.count; i++) {
        const chain_field *field = &chain->fields.items[i];
        if (field->writer == index && (field->kept || field->read)) {
            HR_PUSH(stage->writes, field->spec);
            stage->margin = HR_MAX(stage->margin, field->margin);
        }
    }
    if (is_idle(stage))
        return;
    double distance = stage->margin + (step->reach ? step->reach(stage->options) : 0);
    chain->pipeline->reach = HR_MAX(chain->pipeline->reach, distance);
    for (const char *const *name = step->reads; name && *name; name++)
        add_read(stage, find_field(chain, *name), distance);
    for (size_t i = 0; step->reads_kept_fields && i < chain->fields.count; i++)
        if (chain->fields.items[i].kept && chain->fields.items[i].writer < index)
            add_read(stage, &chain->fields.items[i], distance);
}

static void resolve_source(const field_chain *chain)
{
    hr_pipeline *pipeline = chain->pipeline;
    const hr_source *source = pipeline->source;
    const chain_field *position = source->position ? find_field(chain, source->position) : NULL;
    if (position) {
        HR_PUSH(pipeline->read, position->spec);
        HR_PUSH(pipeline->lent, position->spec);
    }
    for (size_t i = 0; i < chain->fields.count; i++) {
        const chain_field *field = &chain->fields.items[i];
        if (field->writer != FROM_SOURCE)
            continue;
        if (field->kept || field->read || field == position)
            HR_PUSH(pipeline->decoded, field->spec);
        if (field->read && field != position)
            HR_PUSH(pipeline->read, field->spec);
        if (field->margin > 0 && field != position)
            HR_PUSH(pipeline->lent, field->spec);
    }
    bool is_tiled = source->is_tiled && source->is_tiled(pipeline->source_options);
    pipeline->halo = is_tiled ? pipeline->reach : 0;
}

/* Makes each flag say whether its field is needed, however it was asked for. */
static void settle_flags(const field_chain *chain)
{
    for (size_t i = 0; i < chain->fields.count; i++) {
        const chain_field *field = &chain->fields.items[i];
        if (field->flag)
            *field->flag = field->kept || field->read;
    }
}

static void drop_idle_stages(hr_pipeline *pipeline)
{
    size_t left = 0;
    for (size_t i = 0; i < pipeline->stages.count; i++) {
        if (is_idle(&pipeline->stages.items[i]))
            hr_stage_release(&pipeline->stages.items[i]);
        else
            pipeline->stages.items[left++] = pipeline->stages.items[i];
    }
    pipeline->stages.count = left;
}

static hr_status resolve(field_chain *chain, hr_node *keep)
{
    hr_pipeline *pipeline = chain->pipeline;
    int count = (int)pipeline->stages.count;
    HR_TRY(add_fields(chain, FROM_SOURCE, pipeline->source->fields, pipeline->source->options,
                      pipeline->source_options));
    for (int i = 0; i < count; i++) {
        const hr_stage *stage = &pipeline->stages.items[i];
        HR_TRY(add_fields(chain, i, stage->step->writes, stage->step->options, stage->options));
    }
    for (int i = 0; i < count; i++)
        HR_TRY(check_reads(chain, i));
    HR_TRY(choose_kept(chain, keep));
    for (int i = count - 1; i >= 0; i--)
        resolve_stage(chain, i);
    resolve_source(chain);
    settle_flags(chain);
    drop_idle_stages(pipeline);
    return HR_OK;
}

hr_status hr_resolve_chain(hr_pipeline *pipeline, const hr_node *steps, hr_node *keep,
                           const hr_registry *registry, hr_error *error)
{
    field_chain chain = {pipeline, steps, registry, .error = error};
    hr_status status = resolve(&chain, keep);
    free(chain.fields.items);
    return status;
}
