#include "job/chain.h"

#include <stdio.h>
#include <stdlib.h>

#include "job/object_step.h"
#include "job/options.h"

enum { MOST_LEVELS = 16 };

void hr_stage_release(hr_stage *stage)
{
    if (stage->step->release)
        stage->step->release(stage->options);
    if (!stage->step->is_first_half) {
        hr_options_release(stage->step->options, stage->options);
        free(stage->options);
    }
    free(stage->label);
    free(stage->reads.items);
    free(stage->writes.items);
    free(stage->object_writes.items);
}

char *hr_full_name(const hr_field_spec *spec)
{
    return spec->table ? hr_format("%s/%s", spec->table, spec->name) : hr_copy(spec->name);
}

hr_chain_field *hr_chain_find(const hr_chain *chain, const char *name)
{
    for (size_t i = 0; i < chain->fields.count; i++)
        if (hr_equal(chain->fields.items[i].name, name))
            return &chain->fields.items[i];
    return NULL;
}

static hr_chain_field *field_of(const hr_chain *chain, const hr_field_spec *spec)
{
    hr_chain_field *field = chain->fields.items;
    while (field->spec != spec)
        field++;
    return field;
}

const char *hr_chain_writer_name(const hr_chain *chain, int writer)
{
    const hr_pipeline *pipeline = chain->pipeline;
    return writer == HR_FROM_SOURCE ? pipeline->source->name
                                    : pipeline->stages.items[writer].step->name;
}

static bool has_field(const hr_field_spec *specs, const char *name)
{
    bool found = false;
    for (; !found && specs && specs->name; specs++) {
        char *full_name = hr_full_name(specs);
        found = hr_equal(full_name, name) || hr_equal(specs->name, name);
        free(full_name);
    }
    return found;
}

bool hr_chain_find_provider(const hr_chain *chain, const char *name, hr_advice *advice)
{
    for (const hr_step *const *step = chain->registry->steps; *step; step++) {
        if (has_field((*step)->writes, name)) {
            snprintf(advice->text, sizeof advice->text, "add the step '%s', which writes it",
                     (*step)->name);
            return true;
        }
    }
    for (const hr_source *const *source = chain->registry->sources; *source; source++) {
        if (has_field((*source)->fields, name)) {
            snprintf(advice->text, sizeof advice->text, "it comes from the source '%s'",
                     (*source)->name);
            return true;
        }
    }
    return false;
}

static hr_status refuse_unprovided(const hr_chain *chain, int index, const char *name)
{
    hr_names names = {0};
    for (size_t i = 0; i < chain->fields.count; i++)
        if (chain->fields.items[i].writer < index)
            hr_names_add(&names, chain->fields.items[i].name);
    hr_advice advice = hr_advise(name, &names, "fields");
    hr_chain_find_provider(chain, name, &advice);
    return HR_REFUSE(chain->error, chain->steps->children.items[index]->place,
                     "'%s' needs the field '%.100s' before it; %s",
                     hr_chain_writer_name(chain, index), name, advice.text);
}

static bool waits_for_objects(const hr_chain *chain, const hr_chain_field *field)
{
    return field->writer != HR_FROM_SOURCE &&
           hr_waits_for_objects(chain->pipeline->stages.items[field->writer].step, field->spec);
}

static hr_status check_read(hr_chain *chain, int index, const char *name)
{
    const hr_stage *stages = chain->pipeline->stages.items;
    hr_location place = chain->steps->children.items[index]->place;
    const hr_chain_field *field = hr_chain_find(chain, name);
    if (!field && !(field = hr_chain_assume_column(chain, name)))
        return refuse_unprovided(chain, index, name);
    const char *reader = stages[index].step->name;
    const char *writer = hr_chain_writer_name(chain, field->writer);
    if (field->writer == index)
        return HR_REFUSE(chain->error, place, "'%s' cannot both read and write the field '%s'",
                         reader, name);
    if (field->writer > index)
        return HR_REFUSE(chain->error, place, "'%s' needs the field '%s'; put '%s' before it",
                         reader, name, writer);
    if (waits_for_objects(chain, field) && !hr_on_objects(stages[index].step))
        return HR_REFUSE(chain->error, place,
                         "'%s' runs on each tile, so it cannot read '%s', which '%s' writes once "
                         "all tiles are joined",
                         reader, name, writer);
    if (chain->pipeline->source->sequence && stages[index].sees_pictures &&
        field->writer != HR_FROM_SOURCE && !stages[field->writer].sees_pictures)
        return HR_REFUSE(chain->error, place,
                         "'%s' runs as frames are decoded, so it cannot read '%s', which '%s' "
                         "writes afterwards",
                         reader, name, writer);
    return HR_OK;
}

static void add_read(hr_stage *stage, hr_chain_field *field)
{
    field->read = true;
    if (!hr_specs_contain(&stage->reads, field->spec))
        HR_PUSH(stage->reads, field->spec);
}

/* A step fills a side table whole or not at all. */
static bool is_needed(const hr_chain *chain, const hr_field_specs *offered,
                      const hr_field_spec *spec)
{
    for (size_t i = 0; i < offered->count; i++) {
        const hr_chain_field *other = field_of(chain, offered->items[i]);
        bool goes_along = other->spec == spec || (spec->table && other->spec->table &&
                                                  hr_equal(spec->table, other->spec->table));
        if (goes_along && (other->kept || other->read))
            return true;
    }
    return false;
}

static bool is_idle(const hr_chain *chain, int index)
{
    const hr_stage *stage = &chain->pipeline->stages.items[index];
    return chain->declared[index].writes.count > 0 &&
           stage->writes.count + stage->object_writes.count == 0;
}

/* The stages after this one have been resolved, so all that is wanted of it is known. */
static void resolve_stage(hr_chain *chain, int index)
{
    hr_stage *stage = &chain->pipeline->stages.items[index];
    const hr_declaration *declared = &chain->declared[index];
    for (size_t i = 0; i < declared->writes.count; i++)
        if (is_needed(chain, &declared->writes, declared->writes.items[i]))
            HR_PUSH(stage->writes, declared->writes.items[i]);
    if (is_idle(chain, index))
        return;
    for (size_t i = 0; i < declared->reads.count; i++)
        add_read(stage, hr_chain_find(chain, declared->reads.items[i]));
    for (size_t i = 0; stage->step->reads_kept_fields && i < chain->fields.count; i++) {
        hr_chain_field *field = &chain->fields.items[i];
        if (field->kept && field->writer < index && !field->spec->table &&
            field->spec->type != HR_TEXT && !waits_for_objects(chain, field))
            add_read(stage, field);
    }
}

static void resolve_source(const hr_chain *chain)
{
    hr_pipeline *pipeline = chain->pipeline;
    const hr_source *source = pipeline->source;
    const hr_chain_field *position =
        source->position ? hr_chain_find(chain, source->position) : NULL;
    if (position)
        HR_PUSH(pipeline->read, position->spec);
    for (size_t i = 0; i < chain->fields.count; i++) {
        const hr_chain_field *field = &chain->fields.items[i];
        if (field->writer != HR_FROM_SOURCE)
            continue;
        if (field->kept || field->read || field == position)
            HR_PUSH(pipeline->decoded, field->spec);
        if (field->read && field != position)
            HR_PUSH(pipeline->read, field->spec);
    }
}

/* Makes each flag say whether its field is needed, however it was asked for. */
static void settle_flags(const hr_chain *chain)
{
    for (size_t i = 0; i < chain->fields.count; i++) {
        const hr_chain_field *field = &chain->fields.items[i];
        if (field->flag)
            *field->flag = field->kept || field->read;
    }
}

static void set_idle_stages_aside(const hr_chain *chain)
{
    hr_pipeline *pipeline = chain->pipeline;
    size_t left = 0;
    for (size_t i = 0; i < pipeline->stages.count; i++) {
        if (is_idle(chain, (int)i) && pipeline->stages.items[i].step->is_first_half)
            hr_stage_release(&pipeline->stages.items[i]);
        else if (is_idle(chain, (int)i))
            HR_PUSH(pipeline->idle_stages, pipeline->stages.items[i]);
        else
            pipeline->stages.items[left++] = pipeline->stages.items[i];
    }
    pipeline->stages.count = left;
}

static void set_apart(const hr_chain *chain, hr_field_specs *specs, hr_field_specs *waiting)
{
    size_t left = 0;
    for (size_t i = 0; i < specs->count; i++) {
        if (waits_for_objects(chain, field_of(chain, specs->items[i])))
            HR_PUSH(*waiting, specs->items[i]);
        else
            specs->items[left++] = specs->items[i];
    }
    specs->count = left;
}

/* What is left is a pipeline like any other, which makes the tiles' drafts. */
static void set_objects_apart(const hr_chain *chain)
{
    hr_pipeline *pipeline = chain->pipeline;
    set_apart(chain, &pipeline->kept, &pipeline->kept_of_objects);
    for (size_t i = 0; i < pipeline->stages.count; i++)
        set_apart(chain, &pipeline->stages.items[i].writes,
                  &pipeline->stages.items[i].object_writes);
}

static void name_finder(hr_pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->stages.count && !pipeline->finder; i++)
        if (hr_on_objects(pipeline->stages.items[i].step))
            pipeline->finder = &pipeline->stages.items[i];
}

static bool feeds(const hr_stage *writer, const hr_stage *reader)
{
    for (size_t i = 0; i < reader->reads.count; i++)
        if (hr_specs_contain(&writer->writes, reader->reads.items[i]))
            return true;
    return false;
}

static hr_status resolve_levels(const hr_chain *chain)
{
    hr_pipeline *pipeline = chain->pipeline;
    hr_stage *stages = pipeline->stages.items;
    for (size_t i = 0; i < pipeline->stages.count; i++) {
        for (size_t j = 0; j < i; j++)
            if (feeds(&stages[j], &stages[i]))
                stages[i].level =
                    HR_MAX(stages[i].level, stages[j].level + hr_applies_outcome(&stages[j]));
        if (hr_applies_outcome(&stages[i]))
            pipeline->levels = HR_MAX(pipeline->levels, stages[i].level + 1);
    }
    if (pipeline->levels > MOST_LEVELS)
        return HR_REFUSE(chain->error, chain->steps->place,
                         "more than %d steps in a row each wait for the whole pipeline",
                         MOST_LEVELS);
    for (size_t i = pipeline->stages.count; i-- > 0;) {
        uint32_t needs = stages[i].feeds | (uint32_t)hr_applies_outcome(&stages[i])
                                               << stages[i].level;
        for (size_t j = 0; j < i; j++)
            stages[j].feeds |= feeds(&stages[j], &stages[i]) ? needs : 0;
    }
    return HR_OK;
}

static hr_status check_shapes(const hr_chain *chain)
{
    for (size_t i = 0; chain->pipeline->source->stills && i < chain->fields.count; i++) {
        const hr_chain_field *field = &chain->fields.items[i];
        if (field->spec->follows_picture && (field->kept || field->read))
            return HR_REFUSE(
                chain->error, chain->steps->children.items[field->writer]->place,
                "'%s' would have another shape for each image; give '%s' a fixed size, "
                "or pad to one",
                field->name, hr_chain_writer_name(chain, field->writer));
    }
    return HR_OK;
}

static hr_status resolve(hr_chain *chain, const hr_pipeline_values *values)
{
    int count = (int)chain->pipeline->stages.count;
    HR_TRY(hr_prepare_chain(chain));
    for (int i = 0; i < count; i++)
        for (size_t j = 0; j < chain->declared[i].reads.count; j++)
            HR_TRY(check_read(chain, i, chain->declared[i].reads.items[j]));
    HR_TRY(hr_choose_kept(chain, values->keep, values->export));
    for (int i = count - 1; i >= 0; i--)
        resolve_stage(chain, i);
    HR_TRY(check_shapes(chain));
    resolve_source(chain);
    settle_flags(chain);
    set_objects_apart(chain);
    set_idle_stages_aside(chain);
    name_finder(chain->pipeline);
    hr_resolve_reach(chain->pipeline);
    return resolve_levels(chain);
}

/* Returns a list with a child for each stage. Only its array of children is the caller's to free.
 */
static hr_node add_first_halves(hr_pipeline *pipeline, const hr_node *steps)
{
    hr_node entries = {HR_NODE_LIST, .place = steps->place};
    hr_stage *listed = pipeline->stages.items;
    size_t count = pipeline->stages.count;
    pipeline->stages.items = NULL;
    pipeline->stages.count = pipeline->stages.capacity = 0;
    for (size_t i = 0; i < count; i++) {
        if (listed[i].step->first_half) {
            HR_PUSH(pipeline->stages,
                    (hr_stage){.step = listed[i].step->first_half, .options = listed[i].options});
            HR_PUSH(entries.children, steps->children.items[i]);
        }
        HR_PUSH(pipeline->stages, listed[i]);
        HR_PUSH(entries.children, steps->children.items[i]);
    }
    free(listed);
    return entries;
}

hr_status hr_resolve_chain(hr_pipeline *pipeline, const hr_node *node,
                           const hr_pipeline_values *values, const hr_registry *registry,
                           hr_error *error)
{
    hr_node steps = add_first_halves(pipeline, values->steps);
    size_t declarers = 1 + pipeline->stages.count;
    hr_declaration *declared = HR_NEW(hr_declaration, declarers);
    hr_chain chain = {pipeline,      node, &steps, registry, .declared = declared - HR_FROM_SOURCE,
                      .error = error};
    hr_status status = resolve(&chain, values);
    for (size_t i = 0; i < declarers; i++) {
        hr_strings_free(&declared[i].reads);
        free(declared[i].writes.items);
    }
    for (size_t i = 0; i < chain.fields.count; i++)
        free(chain.fields.items[i].name);
    free(chain.fields.items);
    free(declared);
    free(steps.children.items);
    return status;
}
