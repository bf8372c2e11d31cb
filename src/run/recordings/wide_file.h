/* The wide fields of one recording, as its result stores them. Every frame has a slot, so ranks
 * fill the file side by side, and the result can be built around the rows where they lie. A part
 * lists the place and checksum of each row that it has put there, so one that was lost or
 * overwritten is noticed, and made again. */
#pragma once

#include "formats/result_file.h"
#include "run/recordings/part_file.h"
#include "run/recordings/storage.h"

typedef struct {
    uint64_t offset, checksum;
} hr_row_place;

/* All zeros is a closed one. */
typedef struct {
    char *path;
    int descriptor;
    hr_result_layout layout; /* of the wide fields alone */
    uint64_t slot_bytes;
    uint64_t bytes; /* up to the end of the last slot */
} hr_wide_file;

/* `fields` must outlast it. One opened for writing is made if it is missing. It needs closing even
 * on failure, which for a writer may show only then. */
hr_status hr_wide_open(hr_wide_file *file, const char *folder, const hr_pipeline *fitted,
                       const hr_field_specs *fields, hr_decoding decoding, bool writing,
                       hr_error *error);
hr_status hr_wide_close(hr_wide_file *file, hr_error *error);

/* If not, its rows are copied: they are to be compressed, or too short to be a chunk each. */
bool hr_wide_becomes_result(const hr_wide_file *file);

/* Stores the wide fields of `rows` in the slots from `first_slot` on, and lists them in `part`,
 * which is the segment's seam or else its body. */
hr_status hr_wide_put(const hr_wide_file *file, const hr_table *rows, uint64_t first_slot,
                      uint32_t segment, bool is_seam, hr_part_file *part, hr_error *error);

/* False if the row is missing or damaged. */
bool hr_wide_take(const hr_wide_file *file, size_t field, hr_row_place place, void *row);
