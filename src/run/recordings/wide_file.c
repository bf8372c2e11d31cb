#include "run/recordings/wide_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "formats/float16.h"
#include "formats/hdf5/checksum.h"
#include "run/plan/budget.h"

enum {
    PIECE_BYTES = 256 << 10, /* narrowed, hashed and written while still in the cache */
    /* Between parts, and the largest page in use: a node may write back all of a page that it has
     * touched, over what another node has put there. */
    GAP_BYTES = 64 << 10,
};

static uint64_t slot_offset(const hr_wide_file *file, uint64_t slot, uint64_t parts_before)
{
    return HR_RESULT_PAGE + slot * file->slot_bytes + parts_before * GAP_BYTES;
}

static size_t row_bytes(const hr_wide_file *file, size_t field)
{
    const hr_field_spec *spec = file->layout.fields->items[field];
    return hr_spec_width(spec) * hr_type_size(hr_result_stored_type(&file->layout, spec));
}

static uint64_t room_for_row(const hr_wide_file *file, size_t field)
{
    size_t bytes = row_bytes(file, field);
    return bytes < HR_LEAST_ADOPTED_BYTES ? bytes
                                          : HR_DIVIDE_UP(bytes, HR_RESULT_PAGE) * HR_RESULT_PAGE;
}

hr_status hr_wide_open(hr_wide_file *file, const char *folder, const hr_pipeline *fitted,
                       const hr_field_specs *fields, hr_decoding decoding, bool writing,
                       hr_error *error)
{
    *file = (hr_wide_file){hr_wide_path(folder, decoding), .layout = hr_layout_of(fitted, 0)};
    file->layout.fields = fields;
    for (size_t i = 0; i < fields->count; i++)
        file->slot_bytes += room_for_row(file, i);
    file->bytes = slot_offset(file, decoding.most_rows, 2 * (uint64_t)(decoding.segments - 1));
    file->descriptor =
        open(file->path, (writing ? O_WRONLY | O_CREAT : O_RDONLY) | O_CLOEXEC, 0666);
    return file->descriptor >= 0 ? HR_OK : hr_output_failed(error, "open", file->path);
}

hr_status hr_wide_close(hr_wide_file *file, hr_error *error)
{
    hr_status status = file->path && file->descriptor >= 0 && close(file->descriptor) != 0
                           ? hr_output_failed(error, "write", file->path)
                           : HR_OK;
    free(file->path);
    *file = (hr_wide_file){0};
    return status;
}

static bool write_whole(const hr_wide_file *file, const char *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = pwrite(file->descriptor, bytes + done, size - done, (off_t)(offset + done));
        if (put < 0 && errno != EINTR)
            return false;
        done += (size_t)HR_MAX(put, 0);
    }
    return true;
}

/* Sets the place's checksum. `halves` has room for a piece if the row is stored as float16. */
static bool put_row(const hr_wide_file *file, const char *row, size_t size, uint16_t *halves,
                    hr_row_place *place)
{
    hr_checksum *checksum = hr_checksum_create();
    bool written = true;
    for (size_t done = 0, piece_size; written && done < size; done += piece_size) {
        /* Pieces that are aligned in the file get larger pages in the system's cache. */
        piece_size = HR_MIN(size - done, PIECE_BYTES - (place->offset + done) % PIECE_BYTES);
        if (halves)
            hr_to_float16((const float *)row + done / 2, piece_size / 2, halves);
        const char *piece = halves ? (const char *)halves : row + done;
        hr_checksum_add(checksum, piece, piece_size);
        written = write_whole(file, piece, piece_size, place->offset + done);
    }
    place->checksum = hr_checksum_value(checksum);
    hr_checksum_free(checksum);
    return written;
}

static hr_status put_field(const hr_wide_file *file, size_t number, const hr_table *rows,
                           uint64_t offset, hr_part_file *part, hr_error *error)
{
    hr_field field = *hr_table_find(rows, file->layout.fields->items[number]->name);
    size_t given = hr_field_row_bytes(&field), stored = row_bytes(file, number);
    uint16_t *halves = stored < given ? hr_must(malloc(PIECE_BYTES)) : NULL;
    hr_row_place *places = HR_NEW(hr_row_place, rows->rows);
    hr_status status = HR_OK;
    for (size_t row = 0; row < rows->rows && status == HR_OK; row++) {
        places[row].offset = offset + row * file->slot_bytes;
        if (!put_row(file, (const char *)field.host + row * given, stored, halves, &places[row]))
            status = hr_output_failed(error, "write", file->path);
    }
    field.host = places;
    field.type = HR_U8;
    field.width = sizeof *places;
    if (status == HR_OK)
        status = hr_part_put(part, NULL, &field, rows->rows, error);
    free(places);
    free(halves);
    return status;
}

hr_status hr_wide_put(const hr_wide_file *file, const hr_table *rows, uint64_t first_slot,
                      uint32_t segment, bool is_seam, hr_part_file *part, hr_error *error)
{
    uint64_t start = slot_offset(file, first_slot, 2 * (uint64_t)segment - is_seam), end = start;
    uint64_t size = rows->rows * file->slot_bytes;
    for (size_t i = 0; i < file->layout.fields->count; i++) {
        HR_TRY(put_field(file, i, rows, end, part, error));
        end += room_for_row(file, i);
    }
    /* The disk works beside the steps, and the result's sync has little left to wait for. */
    if (hr_wide_becomes_result(file))
        sync_file_range(file->descriptor, (off_t)start, (off_t)size, SYNC_FILE_RANGE_WRITE);
    return HR_OK;
}

bool hr_wide_becomes_result(const hr_wide_file *file)
{
    for (size_t i = 0; i < file->layout.fields->count; i++)
        if (row_bytes(file, i) < HR_LEAST_ADOPTED_BYTES)
            return false;
    return !file->layout.deflate;
}

bool hr_wide_take(const hr_wide_file *file, size_t field, hr_row_place place, void *row)
{
    size_t size = row_bytes(file, field);
    return place.offset + size <= file->bytes &&
           pread(file->descriptor, row, size, (off_t)place.offset) == (ssize_t)size &&
           hr_checksum_of(row, size) == place.checksum;
}
