#include "run/folder/ledger.h"

#include <stdlib.h>
#include <string.h>

#include "base/order.h"
#include "run/folder/layout.h"

enum { NAME_BLOCK_BYTES = 256 << 10 };

hr_section *hr_ledger_section(hr_ledger *ledger, const char *pipeline)
{
    for (size_t i = 0; i < ledger->sections.count; i++)
        if (hr_equal(ledger->sections.items[i]->name, pipeline))
            return ledger->sections.items[i];
    hr_section *section = HR_NEW(hr_section, 1);
    section->number = (uint32_t)ledger->sections.count;
    section->name = hr_copy(pipeline);
    HR_PUSH(ledger->sections, section);
    return section;
}

void hr_ledger_free(hr_ledger *ledger)
{
    for (size_t i = 0; i < ledger->sections.count; i++) {
        hr_section *section = ledger->sections.items[i];
        for (size_t j = 0; j < section->records.count; j++)
            free(section->records.items[j].error);
        free(section->records.items);
        hr_strings_free(&section->name_blocks);
        free(section->name);
        free(section->root);
        free(section->relative_root);
        free(section);
    }
    free(ledger->sections.items);
    free(ledger->step_times.items);
    if (ledger->file)
        fclose(ledger->file);
    *ledger = (hr_ledger){0};
}

const char *hr_section_keep_name(hr_section *section, const char *name)
{
    hr_strings *blocks = &section->name_blocks;
    size_t size = strlen(name) + 1;
    if (blocks->count == 0 || section->block_used + size > NAME_BLOCK_BYTES) {
        HR_PUSH(*blocks, hr_must(malloc(HR_MAX(size, NAME_BLOCK_BYTES))));
        section->block_used = 0;
    }
    char *copy = blocks->items[blocks->count - 1] + section->block_used;
    section->block_used += size;
    return memcpy(copy, name, size);
}

static int compare_records(const void *a, const void *b)
{
    return strcmp(((const hr_record *)a)->name, ((const hr_record *)b)->name);
}

void hr_section_add(hr_section *section, hr_strings *names)
{
    if (names->count == 0)
        return;
    qsort(names->items, names->count, sizeof *names->items, hr_order_texts);
    HR_LIST(const char *) fresh = {0};
    for (size_t i = 0; i < names->count; i++)
        if ((i == 0 || !hr_equal(names->items[i - 1], names->items[i])) &&
            !hr_section_find(section, names->items[i]))
            HR_PUSH(fresh, hr_section_keep_name(section, names->items[i]));
    for (size_t i = 0; i < fresh.count; i++)
        HR_PUSH(section->records,
                (hr_record){.name = fresh.items[i], .facts.probe.box = hr_box_empty()});
    if (fresh.count > 0)
        qsort(section->records.items, section->records.count, sizeof(hr_record), compare_records);
    free(fresh.items);
}

char *hr_record_result_name(const hr_section *section, const hr_record *record)
{
    return record->facts.shard ? hr_shard_name(section->name, record->facts.shard)
                               : hr_result_name(section->name, record->name);
}

char *hr_input_path(const hr_section *section, const hr_record *record)
{
    return hr_format("%s/%s", hr_equal(section->root, "/") ? "" : section->root, record->name);
}

static int compare_with_name(const void *name, const void *record)
{
    return strcmp(name, ((const hr_record *)record)->name);
}

hr_record *hr_section_find(const hr_section *section, const char *name)
{
    if (section->records.count == 0)
        return NULL;
    return bsearch(name, section->records.items, section->records.count, sizeof(hr_record),
                   compare_with_name);
}

void hr_ledger_count(const hr_ledger *ledger, size_t counts[HR_STATE_COUNT])
{
    memset(counts, 0, HR_STATE_COUNT * sizeof counts[0]);
    for (size_t i = 0; i < ledger->sections.count; i++) {
        const hr_section *section = ledger->sections.items[i];
        for (size_t j = 0; j < section->records.count; j++)
            counts[section->records.items[j].facts.state]++;
    }
}

void hr_ledger_add_time(hr_ledger *ledger, const char *step, double seconds)
{
    for (size_t i = 0; i < ledger->step_times.count; i++) {
        if (hr_equal(ledger->step_times.items[i].name, step)) {
            ledger->step_times.items[i].seconds += seconds;
            return;
        }
    }
    hr_step_time time = {.seconds = seconds};
    snprintf(time.name, sizeof time.name, "%s", step);
    HR_PUSH(ledger->step_times, time);
}
