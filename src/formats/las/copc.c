#include "formats/las/copc.h"

#include <stdlib.h>

enum { INFO_ID = 1, HIERARCHY_ID = 1000, INFO_SIZE = 160, MOST_NODE_BYTES = 1 << 27 };

/* The first record's content has a fixed place. */
enum { INFO_AT = HR_LAS_LARGEST_HEADER + HR_LAS_VLR_HEADER, ROOT_PAGE_AT = INFO_AT + 40 };

/* An entry is a node's key, and the place, size and count of its points. A count of -1 makes the
 * place that of another page of entries. */
enum { ENTRY = 32, PLACE_AT = 16, SIZE_AT = 24, COUNT_AT = 28 };

static bool is_copc_record(const hr_las_record *record, uint64_t id)
{
    return memcmp(record->head + HR_VLR_USER_AT, HR_COPC_USER, sizeof HR_COPC_USER) == 0 &&
           hr_get_le(record->head + HR_VLR_ID_AT, 2) == id;
}

bool hr_copc_is_hierarchy(const hr_las_record *record)
{
    return record->is_extended && is_copc_record(record, HIERARCHY_ID);
}

/* NULL unless there is exactly one. */
static const hr_las_record *find_hierarchy(const hr_las_envelope *envelope)
{
    const hr_las_record *found = NULL;
    for (size_t i = 0; i < envelope->records.count; i++) {
        if (!hr_copc_is_hierarchy(&envelope->records.items[i]))
            continue;
        if (found)
            return NULL;
        found = &envelope->records.items[i];
    }
    return found;
}

static int compare_place(const void *place, const void *chunk)
{
    uint64_t a = *(const uint64_t *)place, b = ((const hr_laz_chunk *)chunk)->at;
    return (a > b) - (a < b);
}

static const hr_laz_chunk *chunk_at(const hr_las_file *source, uint64_t place)
{
    return bsearch(&place, source->chunks.items, source->chunks.count, sizeof(hr_laz_chunk),
                   compare_place);
}

static bool lies_in(const hr_las_record *record, uint64_t place)
{
    return place >= record->at && place - record->at < record->size;
}

static hr_status check_entries(const hr_las_file *source, const hr_las_record *hierarchy,
                               bool *are_sound, hr_error *error)
{
    unsigned char entry[ENTRY];
    HR_TRY(hr_las_read_bytes(source, ROOT_PAGE_AT, entry, 8, error));
    *are_sound = hierarchy->size % ENTRY == 0 && lies_in(hierarchy, hr_get_le(entry, 8));
    for (uint64_t done = 0; done < hierarchy->size && *are_sound; done += ENTRY) {
        HR_TRY(hr_las_read_bytes(source, hierarchy->at + done, entry, ENTRY, error));
        uint64_t place = hr_get_le(entry + PLACE_AT, 8);
        int32_t count = (int32_t)hr_get_le(entry + COUNT_AT, 4);
        *are_sound = count < 0 ? lies_in(hierarchy, place) : count == 0 || chunk_at(source, place);
    }
    return HR_OK;
}

hr_status hr_copc_can_stay(const hr_las_envelope *envelope, bool *can_stay, hr_error *error)
{
    const hr_las_file *source = envelope->source;
    const hr_las_record *first = envelope->records.items, *hierarchy = find_hierarchy(envelope);
    *can_stay = hierarchy && envelope->header.compressed && source->chunks.count > 0 &&
                is_copc_record(first, INFO_ID) && first->at == INFO_AT && first->size == INFO_SIZE;
    for (size_t i = 0; i < source->chunks.count && *can_stay; i++) {
        uint64_t rows = source->chunks.items[i].rows;
        *can_stay = rows > 0 && rows * envelope->header.record_size <= MOST_NODE_BYTES;
    }
    return *can_stay ? check_entries(source, hierarchy, can_stay, error) : HR_OK;
}

hr_status hr_copc_write_hierarchy(const hr_las_envelope *envelope, const hr_las_record *hierarchy,
                                  FILE *out, hr_error *error)
{
    const hr_las_file *source = envelope->source;
    uint64_t shift = (uint64_t)ftello(out) - hierarchy->at;
    unsigned char entry[ENTRY];
    for (uint64_t done = 0; done < hierarchy->size; done += ENTRY) {
        HR_TRY(hr_las_read_bytes(source, hierarchy->at + done, entry, ENTRY, error));
        uint64_t place = hr_get_le(entry + PLACE_AT, 8);
        int32_t count = (int32_t)hr_get_le(entry + COUNT_AT, 4);
        const hr_laz_chunk *old = count > 0 ? chunk_at(source, place) : NULL;
        if (old) {
            const hr_laz_chunk *chunk = &envelope->chunks.items[old - source->chunks.items];
            hr_set_le(entry + PLACE_AT, 8, chunk->at);
            hr_set_le(entry + SIZE_AT, 4, chunk->size);
        } else if (count < 0) {
            hr_set_le(entry + PLACE_AT, 8, place + shift);
        }
        (void)fwrite(entry, 1, ENTRY, out);
    }
    HR_TRY(hr_las_read_bytes(source, ROOT_PAGE_AT, entry, 8, error));
    hr_set_le(entry, 8, hr_get_le(entry, 8) + shift);
    if (fseeko(out, ROOT_PAGE_AT, SEEK_SET) == 0)
        (void)fwrite(entry, 1, 8, out);
    (void)fseeko(out, 0, SEEK_END);
    return HR_OK;
}
