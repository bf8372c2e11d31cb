#include "run/export/choice.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "base/names.h"
#include "formats/yaml_reader.h"
#include "run/export/draft.h"

/* The first of the pipeline's results that opens, taking a vanished input's only as a last resort,
 * as it may be from other options. */
static hr_status open_sample(const char *folder, const hr_section *section,
                             hr_result_reader **sample, hr_error *error)
{
    hr_status status = HR_FAIL(error, HR_BAD_INPUT, "it has no results yet");
    size_t count = section->records.count;
    for (size_t i = 0; i < 2 * count && status != HR_OK; i++) {
        bool last_resort = i >= count;
        const hr_record *record = &section->records.items[last_resort ? i - count : i];
        if (!hr_is_exportable(record) || (record->facts.state == HR_VANISHED) != last_resort)
            continue;
        char *path = hr_stored_path(folder, section->name, record->name, record->facts.shard);
        status = hr_result_open(path, sample, error);
        if (status != HR_OK)
            hr_error_prefix(error, "%s", path);
        free(path);
    }
    return status;
}

static hr_status find_source(const hr_result_reader *sample, const hr_source **source,
                             hr_error *error)
{
    const char *options = hr_attributes_find(hr_result_attributes(sample), "options");
    hr_node *recipe = NULL;
    if (options)
        HR_TRY(hr_yaml_parse(options, strlen(options), (hr_location){"its options", 0}, &recipe,
                             error));
    const hr_node *part = recipe ? hr_node_find(recipe, "source") : NULL;
    const hr_node *name = part ? hr_node_find(part, "name") : NULL;
    *source = name ? hr_find_source(&hr_built_in, name->text) : NULL;
    hr_node_destroy(recipe);
    return *source ? HR_OK : HR_FAIL(error, HR_BAD_INPUT, "this Harrow does not know its source");
}

static hr_status consider(const char *folder, hr_export_choice *choice, hr_error *error)
{
    hr_result_reader *sample = NULL;
    HR_TRY(open_sample(folder, choice->section, &sample, error));
    hr_status status = find_source(sample, &choice->source, error);
    if (status == HR_OK && !hr_exporter_suits(choice->exporter, choice->source))
        status = HR_FAIL(error, HR_BAD_INPUT, "its source is %s, and the format is for %s",
                         choice->source->name, hr_join_words(choice->exporter->sources, "or").text);
    if (status == HR_OK)
        status = hr_check_needs(choice->exporter, sample, error);
    hr_result_close(sample);
    return status;
}

static bool is_asked_for(const hr_export_request *request, const hr_section *section)
{
    for (size_t i = 0; i < request->pipelines.count; i++)
        if (hr_equal(request->pipelines.items[i], section->name))
            return true;
    return request->pipelines.count == 0;
}

static hr_status check_pipeline(const hr_ledger *ledger, const char *name, hr_error *error)
{
    for (size_t i = 0; i < ledger->sections.count; i++)
        if (hr_equal(ledger->sections.items[i]->name, name))
            return HR_OK;
    hr_names names = {0};
    for (size_t i = 0; i < ledger->sections.count; i++)
        hr_names_add(&names, ledger->sections.items[i]->name);
    return HR_FAIL(error, HR_BAD_USAGE, "there is no pipeline '%s'; %s", name,
                   hr_advise(name, &names, "pipelines").text);
}

static hr_status choose_for(const hr_export_request *request, const hr_exporter *exporter,
                            bool speaks, hr_export_choices *choices, hr_error *error)
{
    size_t before = choices->count;
    for (size_t i = 0; i < request->ledger->sections.count; i++) {
        hr_export_choice choice = {request->ledger->sections.items[i], .exporter = exporter};
        if (!is_asked_for(request, choice.section))
            continue;
        if (consider(request->folder, &choice, error) == HR_OK)
            HR_PUSH(*choices, choice);
        else if (speaks)
            hr_log("%s: passing over the pipeline '%s': %s", exporter->name, choice.section->name,
                   error->text);
    }
    if (choices->count == before)
        return HR_FAIL(error, HR_BAD_USAGE, "no pipeline in %s can be exported to %s",
                       request->folder, exporter->name);
    return HR_OK;
}

/* As a run does, it takes the inputs to have moved with the folder if they are found so. */
static void follow_root(const char *folder, hr_section *section)
{
    char *moved = hr_path_absolute(folder, section->relative_root);
    bool found = false;
    for (size_t i = 0; i < section->records.count && !found; i++) {
        char *path = hr_path_absolute(moved, section->records.items[i].name);
        found = access(path, F_OK) == 0;
        free(path);
    }
    free(found ? section->root : moved);
    section->root = found ? moved : section->root;
}

hr_status hr_choose_exports(const hr_export_request *request, bool speaks,
                            hr_export_choices *choices, hr_error *error)
{
    for (size_t i = 0; i < request->pipelines.count; i++)
        HR_TRY(check_pipeline(request->ledger, request->pipelines.items[i], error));
    for (size_t i = 0; i < request->ledger->sections.count; i++)
        follow_root(request->folder, request->ledger->sections.items[i]);
    for (size_t i = 0; i < request->exporters.count; i++) {
        const hr_exporter *exporter = request->exporters.items[i];
        HR_TRY(choose_for(request, exporter, speaks, choices, error));
        HR_TRY(exporter->load ? exporter->load(error) : HR_OK);
    }
    bool several = false;
    for (size_t i = 1; i < choices->count; i++)
        several |= choices->items[i].section != choices->items[0].section;
    for (size_t i = 0; i < choices->count; i++)
        choices->items[i].folder =
            hr_path_absolute(request->destination, several ? choices->items[i].section->name : ".");
    return HR_OK;
}

void hr_export_choices_free(hr_export_choices *choices)
{
    for (size_t i = 0; i < choices->count; i++)
        free(choices->items[i].folder);
    free(choices->items);
}
