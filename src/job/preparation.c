#include <stdlib.h>
#include <string.h>

#include "job/chain.h"
#include "job/options.h"

static const hr_field_spec *make_spec(hr_pipeline *pipeline, hr_field_spec spec)
{
    hr_field_spec *made = HR_NEW(hr_field_spec, 1);
    *made = spec;
    made->name = hr_copy(spec.name);
    made->meaning = hr_copy(spec.meaning);
    HR_PUSH(pipeline->made, made);
    return made;
}

void hr_free_made_specs(hr_field_specs *specs)
{
    for (size_t i = 0; i < specs->count; i++) {
        free((char *)specs->items[i]->name);
        free((char *)specs->items[i]->meaning);
        free((hr_field_spec *)specs->items[i]);
    }
    free(specs->items);
}

static bool can_name_a_field(const char *name)
{
    return *name && strlen(name) < HR_MAX_NAME && !strchr(name, '/') && !hr_equal(name, ".");
}

static bool could_be_column(const hr_chain *chain, const char *name)
{
    return chain->pipeline->source->other_fields && can_name_a_field(name);
}

hr_chain_field *hr_chain_assume_column(hr_chain *chain, const char *name)
{
    if (!could_be_column(chain, name))
        return NULL;
    hr_field_spec spec = *chain->pipeline->source->other_fields;
    spec.name = name;
    spec.keeping = HR_KEPT_ON_REQUEST;
    HR_PUSH(chain->fields, (hr_chain_field){make_spec(chain->pipeline, spec), hr_copy(name),
                                            .writer = HR_FROM_SOURCE});
    return &chain->fields.items[chain->fields.count - 1];
}

static const hr_node *node_in_hand(const hr_chain *chain)
{
    int index = chain->preparing;
    return index == HR_FROM_SOURCE ? chain->node : chain->steps->children.items[index];
}

bool hr_was_given(const hr_preparation *preparation, const char *option)
{
    const hr_node *given = hr_node_find(node_in_hand(preparation->chain), option);
    return given && given->kind != HR_NODE_NULL;
}

const hr_field_spec *hr_field_before(const hr_preparation *preparation, const char *name)
{
    const hr_chain_field *field = hr_chain_find(preparation->chain, name);
    return field ? field->spec : NULL;
}

bool hr_may_read(const hr_preparation *preparation, const char *name)
{
    return hr_field_before(preparation, name) || could_be_column(preparation->chain, name);
}

const void *hr_options_before(const hr_preparation *preparation, const hr_step *step)
{
    hr_stage *stages = preparation->chain->pipeline->stages.items;
    for (int i = preparation->chain->preparing - 1; i >= 0; i--) {
        if (stages[i].step == step) {
            stages[i].taken_over = true;
            return stages[i].options;
        }
    }
    return NULL;
}

void hr_will_read(hr_preparation *preparation, const char *name)
{
    hr_chain *chain = preparation->chain;
    HR_PUSH(chain->declared[chain->preparing].reads, hr_copy(name));
}

void hr_will_write(hr_preparation *preparation, hr_field_spec spec)
{
    hr_chain *chain = preparation->chain;
    HR_PUSH(chain->declared[chain->preparing].writes, make_spec(chain->pipeline, spec));
}

/* Later uses of a repeatable step add their rows to the side tables of the first. */
static bool adds_rows_to(const hr_chain *chain, const hr_chain_field *earlier)
{
    const hr_stage *stages = chain->pipeline->stages.items;
    return earlier->spec->table && earlier->writer != HR_FROM_SOURCE &&
           stages[earlier->writer].step == stages[chain->preparing].step;
}

static hr_status refuse_second_writer(const hr_chain *chain, const hr_chain_field *earlier)
{
    const hr_step *step = chain->pipeline->stages.items[chain->preparing].step;
    return HR_REFUSE(chain->error, node_in_hand(chain)->place,
                     "'%s' and '%s' both write the field '%s'; %s",
                     hr_chain_writer_name(chain, earlier->writer), step->name, earlier->name,
                     hr_option_find(step->options, "as") ? "choose another name with 'as'"
                                                         : "give each a pipeline of its own");
}

static hr_status add_field(hr_chain *chain, const hr_field_spec **spec, const hr_option *table,
                           void *options)
{
    if (!can_name_a_field((*spec)->name))
        return HR_REFUSE(chain->error, node_in_hand(chain)->place,
                         "'%.100s' cannot name a field: that takes 1 to %d bytes, with no '/'",
                         (*spec)->name, HR_MAX_NAME - 1);
    hr_chain_field field = {*spec, hr_full_name(*spec), .writer = chain->preparing};
    const hr_chain_field *earlier = hr_chain_find(chain, field.name);
    if (earlier) {
        free(field.name);
        *spec = earlier->spec;
        return adds_rows_to(chain, earlier) ? HR_OK : refuse_second_writer(chain, earlier);
    }
    const hr_option *flag = hr_option_find(table, field.name);
    if ((*spec)->keeping == HR_KEPT_ON_REQUEST && flag && flag->kind == HR_OPTION_FLAG)
        field.flag = hr_option_value(flag, options);
    HR_PUSH(chain->fields, field);
    return HR_OK;
}

static hr_status add_fields(hr_chain *chain, const hr_field_spec *usual, const hr_option *table,
                            void *options)
{
    hr_field_specs *writes = &chain->declared[chain->preparing].writes;
    for (bool declared = writes->count > 0; !declared && usual && usual->name; usual++)
        HR_PUSH(*writes, usual);
    for (size_t i = 0; i < writes->count; i++)
        HR_TRY(add_field(chain, &writes->items[i], table, options));
    return HR_OK;
}

typedef hr_status preparer(void *options, hr_preparation *preparation, hr_error *error);

static hr_status prepare(hr_chain *chain, preparer *hook, void *options,
                         hr_preparation *preparation)
{
    hr_pipeline *pipeline = chain->pipeline;
    preparation->table = pipeline->source->table;
    preparation->has_pictures = pipeline->source->has_pictures || pipeline->source->stills;
    preparation->has_pairs = pipeline->has_pairs;
    preparation->may_be_calibrated = pipeline->may_be_calibrated;
    preparation->chain = chain;
    hr_error cause;
    if (hook && hook(options, preparation, &cause) != HR_OK)
        return HR_REFUSE(chain->error, node_in_hand(chain)->place, "%s: %s",
                         hr_chain_writer_name(chain, chain->preparing), cause.text);
    pipeline->batch = HR_MAX(pipeline->batch, preparation->batch);
    pipeline->shard = HR_MAX(pipeline->shard, preparation->shard);
    return HR_OK;
}

static hr_status check_kind(const hr_chain *chain, const hr_step *step)
{
    const hr_source *source = chain->pipeline->source;
    bool suits = !step->tables;
    for (const char *const *table = step->tables; table && *table; table++)
        suits |= hr_equal(*table, source->table);
    if (!suits)
        return HR_REFUSE(chain->error, node_in_hand(chain)->place,
                         "'%s' works on %s, but '%s' gives %s", step->name,
                         hr_join_words(step->tables, "and").text, source->name, source->table);
    if (step->sees_pictures && !source->has_pictures && !source->stills)
        return HR_REFUSE(chain->error, node_in_hand(chain)->place,
                         "'%s' needs pictures, which '%s' does not give", step->name, source->name);
    return HR_OK;
}

static char *label_of(const hr_chain *chain, const hr_step *step)
{
    int uses = 1;
    for (int i = 0; i < chain->preparing; i++)
        uses += chain->pipeline->stages.items[i].step == step;
    return uses == 1 ? hr_copy(step->name) : hr_format("%s%d", step->name, uses);
}

static hr_status prepare_stage(hr_chain *chain, hr_stage *stage)
{
    const hr_step *step = stage->step;
    HR_TRY(check_kind(chain, step));
    hr_preparation preparation = {.scope = step->scope, .sees_pictures = step->sees_pictures};
    for (const char *const *name = step->reads; name && *name; name++)
        HR_PUSH(chain->declared[chain->preparing].reads, hr_copy(*name));
    HR_TRY(prepare(chain, step->prepare, stage->options, &preparation));
    stage->label = label_of(chain, step);
    stage->scope = preparation.scope;
    /* A recording is summarised from its stored columns. */
    stage->sees_pictures = preparation.sees_pictures && !(chain->pipeline->source->sequence &&
                                                          stage->scope == HR_SCOPE_PIPELINE);
    stage->by_folder = preparation.by_folder;
    stage->held_per_row = preparation.held_per_row;
    stage->fingerprint = preparation.fingerprint;
    return add_fields(chain, step->writes, step->options, stage->options);
}

hr_status hr_prepare_chain(hr_chain *chain)
{
    hr_pipeline *pipeline = chain->pipeline;
    const hr_source *source = pipeline->source;
    hr_preparation preparation = {0};
    chain->preparing = HR_FROM_SOURCE;
    HR_TRY(prepare(chain, source->prepare, pipeline->source_options, &preparation));
    pipeline->source_fingerprint = preparation.fingerprint;
    pipeline->has_pairs = preparation.has_pairs;
    pipeline->may_be_calibrated = preparation.may_be_calibrated;
    HR_TRY(add_fields(chain, source->fields, source->options, pipeline->source_options));
    for (chain->preparing = 0; chain->preparing < (int)pipeline->stages.count; chain->preparing++)
        HR_TRY(prepare_stage(chain, &pipeline->stages.items[chain->preparing]));
    return HR_OK;
}
