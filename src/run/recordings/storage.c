#include "run/recordings/storage.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/hash.h"

enum { WIDEST_SMALL_ROW = 256, STORAGE_VERSION = 1 };

static const char *const extensions[HR_PART_KINDS] = {".small", ".wide"};

static void add_if_needed(const hr_pipeline *pipeline, const hr_field_spec *spec,
                          hr_stored_fields *fields)
{
    bool is_read = false;
    for (size_t i = 0; i < pipeline->stages.count; i++)
        is_read |= !pipeline->stages.items[i].sees_pictures &&
                   hr_specs_contain(&pipeline->stages.items[i].reads, spec);
    bool is_wide = !is_read && !spec->table && hr_spec_row_bytes(spec) > WIDEST_SMALL_ROW;
    hr_field_specs *list = &fields->of[is_wide ? HR_WIDE : HR_SMALL];
    /* A side table goes whole, so that a step which is added later finds what it reads. */
    if ((is_read || spec->table || hr_specs_contain(&pipeline->kept, spec)) &&
        !hr_specs_contain(list, spec))
        HR_PUSH(*list, spec);
}

hr_stored_fields hr_fields_to_store(const hr_pipeline *fitted)
{
    hr_stored_fields fields = {0};
    for (size_t i = 0; i < fitted->decoded.count; i++)
        add_if_needed(fitted, fitted->decoded.items[i], &fields);
    for (const hr_stage *stage = fitted->stages.items;
         stage < fitted->stages.items + fitted->stages.count; stage++)
        for (size_t i = 0; stage->sees_pictures && i < stage->writes.count; i++)
            add_if_needed(fitted, stage->writes.items[i], &fields);
    return fields;
}

void hr_stored_fields_free(hr_stored_fields *fields)
{
    for (int kind = 0; kind < HR_PART_KINDS; kind++)
        free(fields->of[kind].items);
    *fields = (hr_stored_fields){0};
}

uint64_t hr_decoding_key(const hr_pipeline *fitted, uint64_t content, uint32_t companions)
{
    hr_stored_fields fields = hr_fields_to_store(fitted);
    /* Wide fields come back from a result only as it stores them. */
    uint64_t parts[] = {STORAGE_VERSION, content, companions, hr_hash_text(fitted->decoding_recipe),
                        fields.of[HR_WIDE].count > 0 ? (uint64_t)fitted->dtype : 0};
    uint64_t key = hr_hash(parts, sizeof parts, 0);
    for (int kind = 0; kind < HR_PART_KINDS; kind++)
        for (size_t i = 0; i < fields.of[kind].count; i++)
            key = hr_hash(&key, sizeof key,
                          hr_hash_text(fields.of[kind].items[i]->name) + (uint64_t)kind);
    hr_stored_fields_free(&fields);
    return key;
}

bool hr_sees_pictures(const hr_pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->stages.count; i++)
        if (pipeline->stages.items[i].sees_pictures)
            return true;
    return false;
}

bool hr_sees_pairs(const hr_pipeline *pipeline)
{
    for (size_t i = 0; pipeline->has_pairs && i < pipeline->stages.count; i++)
        if (pipeline->stages.items[i].sees_pictures && pipeline->stages.items[i].step->sees_pairs)
            return true;
    return false;
}

bool hr_needs_frame_before(const hr_pipeline *pipeline)
{
    for (const hr_stage *stage = pipeline->stages.items;
         stage < pipeline->stages.items + pipeline->stages.count; stage++)
        if (stage->sees_pictures && stage->step->reach && stage->step->reach(stage->options) > 0)
            return true;
    return false;
}

bool hr_carries(const hr_pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->stages.count; i++)
        if (pipeline->stages.items[i].step->carries)
            return true;
    return false;
}

bool hr_has_seams(const hr_pipeline *pipeline)
{
    return hr_needs_frame_before(pipeline) || hr_carries(pipeline);
}

uint64_t hr_body_id(hr_decoding decoding, const hr_bytes *segment, bool is_first)
{
    return hr_hash(segment->items, segment->count, decoding.key + is_first);
}

uint64_t hr_seam_id(hr_decoding decoding, const hr_bytes *segment, const hr_bytes *before)
{
    return hr_hash(before->items, before->count, hr_body_id(decoding, segment, false));
}

#define PIPELINE_FOLDER "%s/.harrow/segments/%s"

char *hr_parts_folder(const char *output, const char *pipeline, const char *input)
{
    return hr_format(PIPELINE_FOLDER "/%016" PRIx64, output, pipeline, hr_hash_text(input));
}

char *hr_part_path(const char *folder, uint64_t id, hr_part_kind kind)
{
    return hr_format("%s/%016" PRIx64 "%s", folder, id, extensions[kind]);
}

char *hr_wide_path(const char *folder, hr_decoding decoding)
{
    return hr_format("%s/%016" PRIx64 ".rows", folder, decoding.key);
}

void hr_delete_other_parts(const char *folder, const uint64_t *ids, size_t count, bool small_only)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    for (struct dirent *entry; (entry = readdir(listing));) {
        char *extension = NULL;
        uint64_t id = strtoull(entry->d_name, &extension, 16);
        bool stays = entry->d_name[0] == '.';
        for (size_t i = 0; i < count && !stays; i++)
            stays = ids[i] == id && (!small_only || hr_equal(extension, extensions[HR_SMALL]));
        if (!stays)
            unlinkat(dirfd(listing), entry->d_name, 0);
    }
    closedir(listing);
    if (count == 0)
        rmdir(folder);
}

void hr_forget_parts(const char *output, const char *pipeline, const char *input)
{
    char *folder = hr_parts_folder(output, pipeline, input);
    hr_delete_other_parts(folder, NULL, 0, false);
    free(folder);
}

static int compare_hashes(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

void hr_prune_parts(const char *output, const hr_section *section)
{
    uint64_t *present = HR_NEW(uint64_t, section->records.count + 1);
    size_t count = 0;
    for (size_t i = 0; i < section->records.count; i++)
        if (section->records.items[i].facts.state != HR_VANISHED)
            present[count++] = hr_hash_text(section->records.items[i].name);
    qsort(present, count, sizeof *present, compare_hashes);
    char *parent = hr_format(PIPELINE_FOLDER, output, section->name);
    DIR *listing = opendir(parent);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        char *end = NULL;
        uint64_t hash = strtoull(entry->d_name, &end, 16);
        if (*end || bsearch(&hash, present, count, sizeof hash, compare_hashes))
            continue;
        char *folder = hr_format("%s/%s", parent, entry->d_name);
        hr_delete_other_parts(folder, NULL, 0, false);
        free(folder);
    }
    if (listing)
        closedir(listing);
    free(parent);
    free(present);
}

uint64_t hr_room_of_wide_parts(const char *output, const char *pipeline, const char *input)
{
    char *folder = hr_parts_folder(output, pipeline, input);
    DIR *listing = opendir(folder);
    free(folder);
    if (!listing)
        return 0;
    uint64_t bytes = 0;
    struct stat info;
    for (struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_name[0] != '.' && !strstr(entry->d_name, extensions[HR_SMALL]) &&
            fstatat(dirfd(listing), entry->d_name, &info, 0) == 0)
            bytes += (uint64_t)info.st_blocks * S_BLKSIZE;
    closedir(listing);
    return bytes;
}
