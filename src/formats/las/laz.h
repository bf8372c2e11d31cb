/* LAZ's container. For this folder only. */
#pragma once

#include "formats/las/layout.h"

/* Offsets in LASzip's description; each item is a type, a size and a version of 2 bytes. */
enum {
    HR_LAZ_SCHEME_AT = 0,
    HR_LAZ_CHUNK_ROWS_AT = 12,
    HR_LAZ_ITEM_COUNT_AT = 32,
    HR_LAZ_ITEMS_AT = 34,
    HR_LAZ_ITEM_SIZE = 6,
    HR_LAZ_MOST_ITEMS = 5,
};

enum { HR_LAZ_UNCHUNKED = 1, HR_LAZ_POINTWISE = 2, HR_LAZ_LAYERED = 3 };

#define HR_LAZ_UNAVAILABLE                                                                         \
    "this build of Harrow has no LASzip, so it handles LAS but not LAZ or COPC; build it with "    \
    "LASzip (scripts/setup does, given micromamba or conda)"

/* Checks that file->laszip fits the header, and sets file->rows_per_cut. */
hr_status hr_laz_check_description(hr_las_file *file, hr_error *error);

/* Fills file->chunks with chunks that lie within the file and hold the header's count. */
hr_status hr_laz_find_chunks(hr_las_file *file, hr_error *error);

/* Sets the `size`, and with `variable` the `rows`, of `count` chunks from a chunk table's coded
 * part. False if that ends too soon. */
bool hr_laz_decode_table(const unsigned char *coded, size_t size, bool variable,
                         hr_laz_chunk *chunks, size_t count);

/* Fails, for a chunk. */
hr_status hr_laz_damaged(hr_error *error);

/* A layered chunk is a head and the layers. The head is its first record, its count, and each
 * layer's size. */
static inline size_t hr_laz_layer_size_at(size_t record_size, size_t layer)
{
    return record_size + 4 + 4 * layer;
}

size_t hr_laz_layer_count(int format, size_t record_size);
size_t hr_laz_head_size(const hr_las_header *header);

/* Also checks it against the chunk's size and rows. */
hr_status hr_laz_read_head(const hr_las_file *file, const hr_laz_chunk *chunk, unsigned char *head,
                           hr_error *error);

/* Whether hr_laz_revise_chunk makes chunks of the header's records, as `description` has them. */
bool hr_laz_can_revise(const hr_las_file *file, const hr_las_header *header,
                       const hr_bytes *description);

/* The layers that hr_laz_revise_chunk needs in no record but the first. */
unsigned hr_laz_unrevised_layers(int format);

/* Adds the file's chunk to `revised`, with the classes and extra bytes of `records`, which are its
 * own in the header's size. */
hr_status hr_laz_revise_chunk(const hr_las_file *file, const hr_laz_chunk *chunk,
                              const hr_las_header *header, const unsigned char *records,
                              hr_bytes *revised, hr_error *error);

hr_status hr_laz_decode_chunk(const hr_las_file *file, const hr_las_request *request, size_t index,
                              hr_error *error);

/* The reverse: adds the coded part, for chunks of under 2 GiB and 2^31 rows. */
void hr_laz_encode_table(const hr_laz_chunk *chunks, size_t count, bool variable, hr_bytes *coded);

/* Compresses up to `chunk_rows` records of the header's format and size as one chunk, and adds it
 * to `chunk`. Unless NULL, `description` gets the record that a file of such chunks needs. */
hr_status hr_laz_encode_chunk(const hr_las_header *header, uint32_t chunk_rows,
                              const unsigned char *records, size_t count, hr_bytes *chunk,
                              hr_bytes *description, hr_error *error);

/* Sets the point that LASzip's `writer` writes next, but for its waveform and extra bytes. */
void hr_laz_set_point(void *writer, int format, const hr_las_point *point);
