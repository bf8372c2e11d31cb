/* Bringing the records in line with the shards that exist. */
#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "formats/result_file.h"
#include "run/folder/layout.h"
#include "run/folder/ownership.h"
#include "run/shards/roster.h"
#include "run/shards/shards.h"

typedef struct {
    uint32_t id;
    char *path;
    hr_stamp stamp;
    bool assigned;   /* to some record */
    size_t vouchers; /* records that know it as it is */
    bool doubted;    /* by one that knew it otherwise */

    bool whole;
    hr_key key;
    hr_bytes bytes;
    hr_roster roster;
} found_shard;
typedef HR_LIST(found_shard) found_shards;

static int by_id(const void *a, const void *b)
{
    uint32_t first = ((const found_shard *)a)->id, second = ((const found_shard *)b)->id;
    return (first > second) - (first < second);
}

static found_shards list_shards(const char *output, const char *pipeline)
{
    found_shards found = {0};
    char *folder_path = hr_format("%s/%s", output, pipeline);
    DIR *folder = opendir(folder_path);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *dash = strchr(entry->d_name, '-');
        uint32_t id = dash ? (uint32_t)strtoul(dash + 1, NULL, 10) : 0;
        char *name = hr_shard_name(pipeline, id), *path = hr_format("%s/%s", output, name);
        struct stat info;
        if (id > 0 && id < INT32_MAX && hr_equal(strrchr(name, '/') + 1, entry->d_name) &&
            stat(path, &info) == 0)
            HR_PUSH(found, (found_shard){.id = id, .path = path, .stamp = hr_stamp_of(&info)});
        else
            free(path);
        free(name);
    }
    if (folder)
        closedir(folder);
    free(folder_path);
    if (found.count > 0)
        qsort(found.items, found.count, sizeof *found.items, by_id);
    return found;
}

static found_shard *shard_of(const found_shards *found, const hr_record *record)
{
    found_shard wanted = {.id = record->facts.shard};
    return found->count ? bsearch(&wanted, found->items, found->count, sizeof wanted, by_id) : NULL;
}

static bool is_vouched_for(const found_shard *shard)
{
    return shard && shard->vouchers > 0 && !shard->doubted;
}

static void forget_unvouched_rows(hr_section *section, const found_shards *found)
{
    for (size_t i = 0; i < section->records.count; i++) {
        const hr_facts *facts = &section->records.items[i].facts;
        found_shard *shard = shard_of(found, &section->records.items[i]);
        if (!shard)
            continue;
        shard->assigned = true;
        shard->vouchers += facts->has_result;
        shard->doubted |= facts->has_result && !hr_stamps_equal(facts->result, shard->stamp);
    }
    for (size_t i = 0; i < section->records.count; i++) {
        hr_record *record = &section->records.items[i];
        if (!is_vouched_for(shard_of(found, record))) {
            record->facts.has_result = false;
            record->facts.key = (hr_key){0};
        }
    }
}

static void inspect(void *context, size_t index)
{
    found_shard *shard = &((found_shard *)context)[index];
    if (is_vouched_for(shard))
        return;
    hr_error ignored;
    hr_attributes attributes = {0};
    const char *entry = hr_result_read_attributes(shard->path, &attributes, &ignored) == HR_OK
                            ? hr_attributes_find(&attributes, HR_ENTRY_ATTRIBUTE)
                            : NULL;
    hr_box box;
    shard->whole = entry && hr_entry_parse(entry, &shard->key, &box) &&
                   shard->key.content == shard->id &&
                   hr_result_verify(shard->path, &ignored) == HR_OK &&
                   hr_roster_read(shard->path, &shard->bytes, &shard->roster, &ignored) == HR_OK;
    hr_attributes_free(&attributes);
}

static void add_records(hr_section *section, const found_shards *found)
{
    hr_strings names = {0};
    for (const found_shard *shard = found->items; shard < found->items + found->count; shard++)
        for (size_t row = 0; shard->whole && row < shard->roster.count; row++)
            HR_PUSH(names, hr_copy(shard->roster.items[row].name));
    hr_section_add(section, &names);
    hr_strings_free(&names);
}

/* As when it was copied in from another folder. */
static bool repeats_an_image(const hr_section *section, const found_shard *shard)
{
    for (size_t row = 0; row < shard->roster.count; row++)
        if (hr_section_find(section, shard->roster.items[row].name)->facts.has_result)
            return true;
    return false;
}

static void adopt(hr_section *section, const found_shard *shard)
{
    for (uint32_t row = 0; row < shard->roster.count; row++) {
        hr_facts *facts = &hr_section_find(section, shard->roster.items[row].name)->facts;
        facts->shard = shard->id;
        facts->row = row;
        facts->key = (hr_key){shard->roster.items[row].content, shard->key.recipe, 0};
        facts->result = shard->stamp;
        facts->has_result = true;
    }
}

static void clear_place(hr_coordinator *self, const hr_section *section, const found_shard *shard)
{
    if (self->options->dry_run || (!shard->assigned && !hr_is_own_file(shard->path)))
        return;
    char *name = hr_shard_name(section->name, shard->id);
    hr_error error;
    if (hr_displace(self->job->settings.output, name, &error) != HR_OK)
        hr_stop_for_fault(self, error.text);
    free(name);
}

void hr_survey_shards(hr_coordinator *self, hr_section *section)
{
    found_shards found = list_shards(self->job->settings.output, section->name);
    forget_unvouched_rows(section, &found);
    hr_parallel_for(hr_worker_pool(self->worker), found.count, inspect, found.items);
    add_records(section, &found);
    for (found_shard *shard = found.items; shard < found.items + found.count; shard++) {
        if (shard->whole && !repeats_an_image(section, shard))
            adopt(section, shard);
        else if (!is_vouched_for(shard))
            clear_place(self, section, shard);
        section->last_shard = shard->id;
        free(shard->roster.items);
        free(shard->bytes.items);
        free(shard->path);
    }
    free(found.items);
}

size_t hr_prune_shards(hr_section *section)
{
    size_t pruned = 0;
    for (size_t i = 0; i < section->records.count; i++) {
        hr_facts *facts = &section->records.items[i].facts;
        if (facts->state == HR_VANISHED && facts->has_result) {
            facts->key = (hr_key){0};
            pruned++;
        }
    }
    return pruned;
}
