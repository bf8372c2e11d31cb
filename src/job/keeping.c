#include <stdlib.h>

#include "job/chain.h"
#include "job/object_step.h"

static int last_writer(const hr_chain *chain)
{
    int last = HR_FROM_SOURCE;
    for (int i = 0; i < (int)chain->pipeline->stages.count; i++)
        last = chain->declared[i].writes.count > 0 ? i : last;
    return last;
}

/* Keeps the fields that are no harder to get than `keeping`. */
static void keep_up_to(hr_chain *chain, hr_keeping keeping)
{
    int last = last_writer(chain);
    for (size_t i = 0; i < chain->fields.count; i++) {
        hr_chain_field *field = &chain->fields.items[i];
        bool is_passing_picture = field->spec->pixels != HR_NOT_PIXELS && field->writer != last;
        field->kept |=
            HR_MAX(field->spec->keeping, is_passing_picture ? HR_KEPT_ON_REQUEST : 0) <= keeping;
    }
    chain->pipeline->keeps_other_fields |=
        keeping == HR_KEPT_ON_REQUEST && chain->pipeline->source->other_fields;
}

/* A side table's name stands for its usual fields, and a field's own name does in any table. */
static bool keep_named(hr_chain *chain, const char *name)
{
    const hr_chain_field *exact = hr_chain_find(chain, name);
    bool found = false;
    for (size_t i = 0; i < chain->fields.count; i++) {
        hr_chain_field *field = &chain->fields.items[i];
        const hr_field_spec *spec = field->spec;
        bool is_named = exact ? field == exact : hr_equal(spec->name, name);
        is_named |=
            spec->table && hr_equal(spec->table, name) && spec->keeping == HR_KEPT_BY_DEFAULT;
        if (is_named && spec->keeping != HR_NEVER_KEPT)
            found = field->kept = true;
    }
    return found;
}

static hr_status refuse_field(const hr_chain *chain, const hr_node *item)
{
    if (hr_chain_find(chain, item->text))
        return HR_REFUSE(chain->error, item->place,
                         "the field '%s' only passes between steps, and cannot be kept",
                         item->text);
    hr_names names = {0};
    for (size_t i = 0; i < chain->fields.count; i++)
        if (chain->fields.items[i].spec->keeping != HR_NEVER_KEPT)
            hr_names_add(&names, chain->fields.items[i].spec->name);
    hr_advice advice = hr_advise(item->text, &names, "fields");
    hr_chain_find_provider(chain, item->text, &advice);
    return HR_REFUSE(chain->error, item->place,
                     "the pipeline '%s' has no field '%.60s' to keep; %s", chain->pipeline->name,
                     item->text, advice.text);
}

static hr_status keep_item(hr_chain *chain, const hr_node *item)
{
    if (item->kind != HR_NODE_TEXT)
        return HR_REFUSE(chain->error, item->place, "'keep' lists fields' names, not %s",
                         hr_node_describe(item).text);
    if (keep_named(chain, item->text))
        return HR_OK;
    if (hr_equal(item->text, "all") || hr_equal(item->text, "default")) {
        keep_up_to(chain, hr_equal(item->text, "all") ? HR_KEPT_ON_REQUEST : HR_KEPT_BY_DEFAULT);
        return HR_OK;
    }
    hr_chain_field *column =
        hr_chain_find(chain, item->text) ? NULL : hr_chain_assume_column(chain, item->text);
    if (!column)
        return refuse_field(chain, item);
    column->kept = true;
    return HR_OK;
}

static hr_status read_keep(hr_chain *chain, hr_node *keep)
{
    hr_node_split(keep);
    if (keep->kind != HR_NODE_LIST || keep->children.count == 0)
        return HR_REFUSE(chain->error, keep->place,
                         "'keep' must be all, or a list of at least one field");
    for (size_t i = 0; i < keep->children.count; i++)
        HR_TRY(keep_item(chain, keep->children.items[i]));
    return HR_OK;
}

static hr_status refuse_format(const hr_chain *chain, const hr_node *item)
{
    const hr_source *source = chain->pipeline->source;
    hr_names names = {0};
    for (const hr_exporter *const *exporter = chain->registry->exporters; *exporter; exporter++)
        if (hr_exporter_suits(*exporter, source))
            hr_names_add(&names, (*exporter)->name);
    return HR_REFUSE(chain->error, item->place, "'%s' cannot be exported as %s; %s", source->name,
                     hr_node_describe(item).text, hr_advise(item->text, &names, "formats").text);
}

static hr_status add_exporter(hr_chain *chain, const hr_node *item)
{
    hr_pipeline *pipeline = chain->pipeline;
    const hr_exporter *exporter = hr_find_exporter(chain->registry, item->text);
    if (!exporter || !hr_exporter_suits(exporter, pipeline->source))
        return refuse_format(chain, item);
    for (size_t i = 0; i < pipeline->exporters.count; i++)
        if (pipeline->exporters.items[i] == exporter)
            return HR_OK;
    hr_error cause;
    if (exporter->load && exporter->load(&cause) != HR_OK)
        return HR_REFUSE(chain->error, item->place, "%s: %s", exporter->name, cause.text);
    HR_PUSH(pipeline->exporters, exporter);
    for (const char *const *need = exporter->needs; need && *need; need++) {
        bool is_optional = **need == '?';
        if (keep_named(chain, *need + is_optional) || is_optional)
            continue;
        hr_advice advice = {"no step writes it"};
        hr_chain_find_provider(chain, *need, &advice);
        return HR_REFUSE(chain->error, item->place, "the export '%s' needs the field '%s'; %s",
                         exporter->name, *need, advice.text);
    }
    for (const char *const *need = exporter->needs_one_of; need && !keep_named(chain, *need);)
        if (!*++need)
            return HR_REFUSE(chain->error, item->place,
                             "the export '%s' needs a step that writes %s", exporter->name,
                             hr_join_words(exporter->needs_one_of, "or").text);
    return HR_OK;
}

static hr_status read_export(hr_chain *chain, hr_node *export)
{
    hr_node_split(export);
    if (export->kind != HR_NODE_LIST)
        return HR_REFUSE(chain->error, export->place,
                         "'export' must be a format or a list of them");
    for (size_t i = 0; i < export->children.count; i++)
        HR_TRY(add_exporter(chain, export->children.items[i]));
    return HR_OK;
}

static bool keeps_any_of(const hr_chain *chain, const char *table)
{
    for (size_t i = 0; i < chain->fields.count; i++) {
        const hr_chain_field *field = &chain->fields.items[i];
        if (field->kept && field->spec->table && hr_equal(field->spec->table, table))
            return true;
    }
    return false;
}

/* Without these, a row could not be told from another. */
static bool identifies_rows(const hr_chain *chain, const hr_chain_field *field)
{
    if (field->spec->table)
        return field->spec->is_row_number && keeps_any_of(chain, field->spec->table);
    return chain->pipeline->source->stills && hr_equal(field->name, "path");
}

/* They are what such a step is listed for, and what lets objects be joined again. */
static bool is_in_table_of_objects(const hr_chain *chain, const hr_chain_field *field)
{
    return field->writer != HR_FROM_SOURCE && field->spec->table &&
           field->spec->keeping == HR_KEPT_BY_DEFAULT &&
           hr_on_objects(chain->pipeline->stages.items[field->writer].step);
}

hr_status hr_choose_kept(hr_chain *chain, hr_node *keep, hr_node *export)
{
    if (keep)
        HR_TRY(read_keep(chain, keep));
    else
        keep_up_to(chain, HR_KEPT_BY_DEFAULT);
    if (export)
        HR_TRY(read_export(chain, export));
    for (size_t i = 0; i < chain->fields.count; i++) {
        hr_chain_field *field = &chain->fields.items[i];
        field->kept |= (field->flag && *field->flag) || identifies_rows(chain, field) ||
                       is_in_table_of_objects(chain, field);
    }
    for (int of_source = 1; of_source >= 0; of_source--)
        for (size_t i = 0; i < chain->fields.count; i++)
            if (chain->fields.items[i].kept &&
                (chain->fields.items[i].writer == HR_FROM_SOURCE) == of_source)
                HR_PUSH(chain->pipeline->kept, chain->fields.items[i].spec);
    return HR_OK;
}
