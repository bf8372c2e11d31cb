/* The points, read in parallel chunks whether they are compressed or not. */
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "formats/las/laz.h"

enum { PLAIN_CHUNK_BYTES = 1 << 18, MOST_PADDING = 1 << 16 };

/* Some writers fill the file's last block with zeros. */
static bool is_padding(const hr_las_file *file, uint64_t at, uint64_t size)
{
    if (size > MOST_PADDING)
        return false;
    hr_error ignored;
    unsigned char *bytes = HR_NEW(unsigned char, size + 1);
    bool zeros = hr_las_read_bytes(file, at, bytes, size, &ignored) == HR_OK &&
                 memcmp(bytes, bytes + 1, size) == 0;
    free(bytes);
    return zeros;
}

static hr_status check_plain_body(const hr_las_file *file, hr_error *error)
{
    const hr_las_header *header = &file->header;
    uint64_t bytes = file->points_end - HR_MIN(file->points_end, header->points_at);
    uint64_t held = bytes / header->record_size;
    if (held < header->count)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "the file is truncated or its header is wrong: it counts %" PRIu64
                       " points but holds %" PRIu64,
                       header->count, held);
    uint64_t counted_bytes = header->count * header->record_size;
    if (held > header->count &&
        !is_padding(file, header->points_at + counted_bytes, bytes - counted_bytes))
        return HR_FAIL(error, HR_BAD_INPUT,
                       "the header is unfinished or wrong: it counts %" PRIu64
                       " points but the file holds %" PRIu64,
                       header->count, held);
    return HR_OK;
}

hr_status hr_las_check_body(hr_las_file *file, hr_error *error)
{
    HR_TRY(file->header.compressed ? hr_laz_find_chunks(file, error)
                                   : check_plain_body(file, error));
    if (file->ends_early)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "the file is truncated: the records after its points, which may hold its "
                       "CRS, are cut off");
    return HR_OK;
}

void hr_las_deliver(const hr_las_request *request, uint64_t row, const hr_las_point *points,
                    size_t count)
{
    uint64_t first = HR_MAX(row, request->first_row);
    uint64_t end = HR_MIN(row + count, request->first_row + request->rows);
    if (first < end)
        request->take(request->context, first - request->first_row, points + (first - row),
                      end - first);
}

void hr_las_deliver_records(const hr_las_file *file, const hr_las_request *request, uint64_t row,
                            const unsigned char *records, size_t count)
{
    uint64_t first = HR_MAX(row, request->first_row);
    uint64_t end = HR_MIN(row + count, request->first_row + request->rows);
    if (first < end)
        request->take_records(request->context, first - request->first_row,
                              records + (first - row) * file->header.record_size, end - first);
}

static uint64_t plain_chunk_rows(const hr_las_file *file)
{
    return PLAIN_CHUNK_BYTES / file->header.record_size;
}

static hr_status read_plain_chunk(const hr_las_file *file, const hr_las_request *request,
                                  size_t index, hr_error *error)
{
    size_t record_size = file->header.record_size;
    uint64_t skipped = index * plain_chunk_rows(file), first_row = request->first_row + skipped;
    size_t rows = HR_MIN(plain_chunk_rows(file), request->rows - skipped);
    unsigned char *records = hr_alloc_data(rows, record_size, error);
    if (!records)
        return HR_NO_MEMORY;
    hr_status status = hr_las_read_bytes(file, file->header.points_at + first_row * record_size,
                                         records, rows * record_size, error);
    if (status == HR_OK && request->take_records)
        hr_las_deliver_records(file, request, first_row, records, rows);
    for (size_t done = 0; done < rows && status == HR_OK && !request->take_records;
         done += HR_LAS_BATCH) {
        hr_las_point points[HR_LAS_BATCH];
        size_t count = HR_MIN(rows - done, HR_LAS_BATCH);
        for (size_t i = 0; i < count; i++)
            hr_las_unpack_point(file->header.format, records + (done + i) * record_size,
                                &points[i]);
        hr_las_deliver(request, first_row + done, points, count);
    }
    free(records);
    return status;
}

typedef struct {
    const hr_las_file *file;
    const hr_las_request *request;
    size_t first_chunk;
    pthread_mutex_t lock;
    size_t failed_index; /* the first, so that the message does not depend on the threads */
    hr_status status;
    hr_error *error;
} reading;

static void read_chunk(void *context, size_t index)
{
    reading *all = context;
    pthread_mutex_lock(&all->lock);
    bool pointless = all->failed_index < index;
    pthread_mutex_unlock(&all->lock);
    if (pointless)
        return;

    hr_error error;
    hr_status status =
        all->file->header.compressed
            ? hr_laz_decode_chunk(all->file, all->request, all->first_chunk + index, &error)
            : read_plain_chunk(all->file, all->request, index, &error);
    pthread_mutex_lock(&all->lock);
    if (status != HR_OK && index < all->failed_index) {
        all->failed_index = index;
        all->status = status;
        *all->error = error;
    }
    pthread_mutex_unlock(&all->lock);
}

static size_t chunk_holding(const hr_las_file *file, uint64_t row)
{
    size_t index = 0;
    while (file->chunks.items[index].first_row + file->chunks.items[index].rows <= row)
        index++;
    return index;
}

hr_status hr_las_read(const hr_las_file *file, const hr_las_request *request, hr_error *error)
{
    uint64_t total = file->header.count;
    if (request->first_row > total || request->rows > total - request->first_row)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "the file has changed: it now has only %" PRIu64 " points", total);
    if (request->rows == 0)
        return HR_OK;

    reading all = {file, request, 0, PTHREAD_MUTEX_INITIALIZER, SIZE_MAX, HR_OK, error};
    size_t chunks = HR_DIVIDE_UP(request->rows, plain_chunk_rows(file));
    if (file->header.compressed) {
        all.first_chunk = chunk_holding(file, request->first_row);
        chunks = chunk_holding(file, request->first_row + request->rows - 1) + 1 - all.first_chunk;
    }
    hr_parallel_for(request->pool, chunks, read_chunk, &all);
    pthread_mutex_destroy(&all.lock);
    return all.status;
}
