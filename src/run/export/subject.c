#include "run/export/subject.h"

#include <stdlib.h>
#include <string.h>

#include "base/walk.h"
#include "formats/hash.h"

bool hr_is_exportable(const hr_record *record)
{
    bool failed_export = record->facts.state == HR_FAILED && record->error &&
                         strncmp(record->error, HR_EXPORT_FAILURE, strlen(HR_EXPORT_FAILURE)) == 0;
    return record->facts.has_result &&
           (hr_record_is_finished(record) || record->facts.state == HR_VANISHED || failed_export);
}

bool hr_exports_whole(const hr_exporter *exporter, const hr_source *source)
{
    return exporter->is_whole || source->stills;
}

/* A vanished tile's objects have gone to its neighbours, and would be there twice. */
static bool is_part_of_whole(const hr_source *source, const hr_record *record)
{
    return hr_is_exportable(record) && (source->stills || record->facts.state != HR_VANISHED);
}

/* The length of a name without its extension. */
static size_t stem_length(const char *name)
{
    const char *slash = strrchr(name, '/');
    const char *file = slash ? slash + 1 : name, *dot = strrchr(file, '.');
    return dot && dot > file ? (size_t)(dot - name) : strlen(name);
}

/* Whether the name, cut at `length`, is another input's or is followed by a dot in another's. Such
 * names sort next to it, but for those between the bare stem and the stem with a dot. */
static bool is_stem_shared(const hr_section *section, uint32_t record, size_t length)
{
    const hr_record *records = section->records.items;
    const char *name = records[record].name;
    bool shared = (record > 0 && strncmp(records[record - 1].name, name, length + 1) == 0) ||
                  (record + 1 < section->records.count &&
                   strncmp(records[record + 1].name, name, length + 1) == 0);
    char *stem = hr_copy(name);
    for (size_t end = length; end > 0 && !shared; end--) {
        if (stem[end] != '.')
            continue;
        stem[end] = '\0';
        shared = hr_section_find(section, stem) != NULL;
    }
    free(stem);
    return shared;
}

static char *choose_stem(const hr_source *source, const hr_section *section, uint32_t record)
{
    const char *name = section->records.items[record].name;
    bool is_folder =
        source->is_folder || (source->sets && !hr_has_extension(name, source->extensions));
    size_t length = is_folder ? strlen(name) : stem_length(name);
    if (hr_equal(name, ".") || !*name)
        return hr_copy(section->name);
    if (name[length] && is_stem_shared(section, record, length))
        return hr_copy(name);
    return hr_format("%.*s", (int)length, name);
}

static void put_input(hr_bytes *bytes, const hr_record *record, const char *stem)
{
    const hr_facts *facts = &record->facts;
    hr_stamp stamp =
        facts->probed && facts->content == facts->key.content ? facts->stamp : (hr_stamp){0};
    uint64_t key = hr_hash(&facts->key, sizeof facts->key, hr_hash_text(stem));
    hr_put_text(bytes, record->name);
    hr_put_text(bytes, stem);
    HR_PUT(bytes, key);
    HR_PUT(bytes, facts->key.content);
    HR_PUT(bytes, stamp);
    HR_PUT(bytes, facts->changed_ns);
}

static void put_places(hr_bytes *bytes, const hr_source *source, const hr_section *section,
                       bool with_frame)
{
    for (size_t i = 0; i < section->records.count; i++) {
        const hr_record *record = &section->records.items[i];
        bool has_frame = !source->stills && record->facts.probe.frame[0] != 0;
        if (!is_part_of_whole(source, record) || has_frame != with_frame)
            continue;
        hr_image_place place = {record->facts.shard, record->facts.row};
        hr_put_text(bytes, record->name);
        HR_PUT(bytes, place);
    }
}

static void put_whole(hr_bytes *bytes, const hr_source *source, const hr_section *section)
{
    const hr_record *first = section->records.items, *end = first + section->records.count;
    hr_record whole = {.name = ""};
    for (const hr_record *record = first; record < end; record++)
        if (is_part_of_whole(source, record))
            whole.facts.key.recipe +=
                hr_hash(&record->facts.key, sizeof record->facts.key, hr_hash_text(record->name));
    put_input(bytes, &whole, "");
    put_places(bytes, source, section, true);
    put_places(bytes, source, section, false);
}

void hr_put_export_subject(hr_bytes *bytes, const hr_source *source, const hr_section *section,
                           uint32_t record)
{
    hr_put_text(bytes, section->name);
    hr_put_text(bytes, section->root);
    if (record == HR_WHOLE_PIPELINE) {
        put_whole(bytes, source, section);
        return;
    }
    char *stem = choose_stem(source, section, record);
    put_input(bytes, &section->records.items[record], stem);
    free(stem);
}

hr_export_subject hr_take_export_subject(hr_cursor *cursor)
{
    hr_export_subject subject = {0};
    subject.pipeline = hr_take_text(cursor);
    subject.root = hr_take_text(cursor);
    subject.name = hr_take_text(cursor);
    subject.stem = hr_take_text(cursor);
    HR_TAKE(cursor, subject.key);
    HR_TAKE(cursor, subject.content);
    HR_TAKE(cursor, subject.stamp);
    HR_TAKE(cursor, subject.changed_ns);
    while (cursor->left > 0) {
        hr_image_place place;
        HR_PUSH(subject.inputs, hr_take_text(cursor));
        HR_TAKE(cursor, place);
        HR_PUSH(subject.places, place);
    }
    return subject;
}

void hr_export_subject_free(hr_export_subject *subject)
{
    free((void *)subject->inputs.items);
    free(subject->places.items);
}
