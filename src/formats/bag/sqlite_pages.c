#include "formats/bag/sqlite_pages.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/uio.h>

#include "formats/bag/wire.h"

enum { FILE_HEADER = 100, LOG_HEADER = 32, FRAME_HEADER = 24, LOG_MAGIC = 0x377f0682 };
enum { INTERIOR_MARK = 5, LEAF_MARK = 13, LONGEST_READ = 256 << 10 };

static uint32_t word(const uint8_t *data)
{
    return (uint32_t)hr_number_at(data, 4, true);
}

typedef struct {
    bool big_endian;
    uint32_t sums[2];
} log_checksum;

static void add_to_checksum(log_checksum *check, const uint8_t *data, size_t size)
{
    for (size_t i = 0; i < size; i += 8) {
        check->sums[0] += (uint32_t)hr_number_at(data + i, 4, check->big_endian) + check->sums[1];
        check->sums[1] +=
            (uint32_t)hr_number_at(data + i + 4, 4, check->big_endian) + check->sums[0];
    }
}

static bool checksum_matches(const log_checksum *check, const uint8_t *stored)
{
    return check->sums[0] == word(stored) && check->sums[1] == word(stored + 4);
}

static int compare_pages(const void *a, const void *b)
{
    uint32_t first = ((const hr_logged_page *)a)->page, second = ((const hr_logged_page *)b)->page;
    return (first > second) - (first < second);
}

static int compare_versions(const void *a, const void *b)
{
    uint64_t first = ((const hr_logged_page *)a)->at, second = ((const hr_logged_page *)b)->at;
    return compare_pages(a, b) ? compare_pages(a, b) : (first < second) - (first > second);
}

static void keep_last_versions(hr_pages *pages)
{
    hr_logged_page *logged = pages->logged.items;
    size_t kept = 0;
    if (pages->logged.count > 0)
        qsort(logged, pages->logged.count, sizeof *logged, compare_versions);
    for (size_t i = 0; i < pages->logged.count; i++)
        if (kept == 0 || logged[kept - 1].page != logged[i].page)
            logged[kept++] = logged[i];
    pages->logged.count = kept;
}

/* Takes the frames up to the last commit whose checksum holds, and the size that it states. */
static void apply_log(hr_pages *pages, uint32_t *stated_pages)
{
    const uint8_t *header = hr_window_view(&pages->log, 0, LOG_HEADER);
    if (!header || (word(header) & ~1U) != LOG_MAGIC || word(header + 8) != pages->page_size)
        return;
    log_checksum check = {.big_endian = word(header) & 1};
    uint64_t salt = hr_number_at(header + 16, 8, true), size = FRAME_HEADER + pages->page_size;
    add_to_checksum(&check, header, 24);
    bool holds = checksum_matches(&check, header + 24);
    size_t committed = 0;
    pages->log.least_read = LONGEST_READ;
    for (uint64_t at = LOG_HEADER; holds; at += size) {
        const uint8_t *frame = hr_window_view(&pages->log, at, size);
        if (!frame || hr_number_at(frame + 8, 8, true) != salt)
            break;
        add_to_checksum(&check, frame, 8);
        add_to_checksum(&check, frame + FRAME_HEADER, pages->page_size);
        holds = checksum_matches(&check, frame + 16);
        HR_PUSH(pages->logged, (hr_logged_page){word(frame), at + FRAME_HEADER});
        if (holds && word(frame + 4) != 0) {
            *stated_pages = word(frame + 4);
            committed = pages->logged.count;
        }
    }
    pages->log.least_read = 0;
    pages->logged.count = committed;
    keep_last_versions(pages);
}

static hr_status open_log(hr_pages *pages, const char *path, hr_error *error)
{
    char *name = hr_format("%s-wal", path);
    int descriptor = hr_open_regular(name), cause = errno;
    free(name);
    pages->log = hr_window_over(descriptor, pages->file->fault);
    if (descriptor < 0 && cause != ENOENT && cause != ENAMETOOLONG)
        return HR_FAIL(error, HR_BAD_INPUT, "has a -wal file that cannot be opened: %s",
                       strerror(cause));
    return HR_OK;
}

hr_status hr_pages_open(hr_pages *pages, hr_window *file, const char *path, hr_error *error)
{
    *pages = (hr_pages){.file = file};
    HR_TRY(open_log(pages, path, error));
    const uint8_t *header = hr_window_view(file, 0, FILE_HEADER);
    uint32_t size = header ? (uint32_t)hr_number_at(header + 16, 2, true) : 0;
    size = size == 1 ? 65536 : size;
    if (size < 512 || (size & (size - 1)) || size - header[20] < 480)
        return HR_FAIL(error, HR_BAD_INPUT, "has a damaged SQLite header");
    pages->page_size = size;
    pages->usable = size - header[20];
    /* The stated size holds only if two counters agree. */
    uint32_t stated = word(header + 24) == word(header + 92) ? word(header + 28) : 0;
    /* What lies beyond it is only room that was set aside. */
    if (stated > 0 && pages->log.size == 0)
        file->size = HR_MIN(file->size, (uint64_t)stated * size);
    /* Only a free page, or the one that ends a row, can rightly be all zeros. */
    if (word(header + 36) == 0 && pages->log.size == 0)
        hr_window_drop_zeros(file, 3 * (uint64_t)size);
    apply_log(pages, &stated);
    uint64_t present = file->size / size;
    for (size_t i = 0; i < pages->logged.count; i++)
        present += pages->logged.items[i].page > file->size / size;
    pages->count =
        (uint32_t)HR_MIN(file->size / size + pages->log.size / size, (uint64_t)INT32_MAX);
    pages->is_cut_off = present < stated || file->size % size != 0;
    return HR_OK;
}

void hr_pages_close(hr_pages *pages)
{
    hr_window_close(&pages->log);
    free(pages->logged.items);
    free(pages->payload.data);
}

/* `ahead` is how many bytes of the following pages are likely to be wanted. */
static const uint8_t *read_page(hr_pages *pages, uint32_t page, uint64_t ahead)
{
    if (page == 0 || page > pages->count)
        return NULL;
    const hr_logged_page *logged =
        pages->logged.count == 0 ? NULL
                                 : bsearch(&(hr_logged_page){.page = page}, pages->logged.items,
                                           pages->logged.count, sizeof *logged, compare_pages);
    if (logged)
        return hr_window_view(&pages->log, logged->at, pages->page_size);
    pages->file->least_read = HR_MIN(ahead, (uint64_t)LONGEST_READ);
    return hr_window_view(pages->file, (uint64_t)(page - 1) * pages->page_size, pages->page_size);
}

static const uint8_t *header_of(const uint8_t *data, uint32_t page)
{
    return data + (page == 1 ? FILE_HEADER : 0);
}

hr_table_page hr_pages_examine(hr_pages *pages, uint32_t page)
{
    const uint8_t *data = read_page(pages, page, 0), *header = data ? header_of(data, page) : NULL;
    if (!header || (header[0] != INTERIOR_MARK && header[0] != LEAF_MARK))
        return (hr_table_page){HR_NO_TABLE_PAGE, 0};
    return (hr_table_page){header[0] == LEAF_MARK ? HR_LEAF_PAGE : HR_INTERIOR_PAGE,
                           (uint32_t)hr_number_at(header + 3, 2, true)};
}

/* From the cell's start to the end of the page. */
static hr_cursor find_cell(hr_pages *pages, uint32_t page, uint32_t cell)
{
    const uint8_t *data = read_page(pages, page, 0);
    if (!data)
        return hr_cursor_on(NULL, 0);
    const uint8_t *header = header_of(data, page);
    uint64_t pointer = (uint64_t)(header - data) + (*header == LEAF_MARK ? 8 : 12) + 2ULL * cell;
    uint64_t at = pointer + 2 <= pages->usable ? hr_number_at(data + pointer, 2, true) : 0;
    return at > pointer && at < pages->usable ? hr_cursor_on(data + at, pages->usable - at)
                                              : hr_cursor_on(NULL, 0);
}

uint32_t hr_pages_child(hr_pages *pages, uint32_t page, uint32_t number)
{
    const uint8_t *data = read_page(pages, page, 0);
    if (data && number == hr_number_at(header_of(data, page) + 3, 2, true))
        return word(header_of(data, page) + 8);
    hr_cursor cell = find_cell(pages, page, number);
    return (uint32_t)hr_take_number(&cell, 4, true);
}

static uint64_t take_varint(hr_cursor *cursor)
{
    uint64_t value = 0;
    for (int i = 0; i < 8; i++) {
        uint64_t byte = hr_take_little(cursor, 1);
        value = value << 7 | (byte & 127);
        if (byte < 128)
            return value;
    }
    return value << 8 | hr_take_little(cursor, 1);
}

static uint64_t local_bytes(uint64_t usable, uint64_t size)
{
    uint64_t most = usable - 35, least = (usable - 12) * 32 / 255 - 23;
    if (size <= most)
        return size;
    uint64_t remainder = least + (size - least) % (usable - 4);
    return remainder <= most ? remainder : least;
}

bool hr_pages_row(hr_pages *pages, uint32_t page, uint32_t cell, hr_row *row)
{
    hr_cursor cursor = find_cell(pages, page, cell);
    row->size = take_varint(&cursor);
    row->id = (int64_t)take_varint(&cursor);
    row->local = hr_take_span(&cursor, local_bytes(pages->usable, row->size));
    row->overflow = row->local.size < row->size ? (uint32_t)hr_take_number(&cursor, 4, true) : 0;
    return !cursor.overrun && row->size <= HR_MOST_BAG_BLOCK &&
           row->size <= (uint64_t)pages->count * pages->page_size;
}

/* A long row mostly goes on in consecutive pages, each a link and then data. This reads up to
 * `most` bytes of them straight into place, and returns how many were the row's. */
static size_t read_run(hr_pages *pages, uint32_t *next, void *to, size_t most)
{
    enum { LONGEST_RUN = 128 };
    const size_t piece = pages->page_size - 4, count = HR_MIN(most / piece, (size_t)LONGEST_RUN);
    if (count < 2 || pages->logged.count > 0 || pages->usable != pages->page_size || *next == 0 ||
        *next + count - 1 > pages->file->size / pages->page_size)
        return 0;
    uint8_t links[LONGEST_RUN][4];
    struct iovec parts[2 * LONGEST_RUN];
    for (size_t i = 0; i < count; i++) {
        parts[2 * i] = (struct iovec){links[i], 4};
        parts[2 * i + 1] = (struct iovec){(uint8_t *)to + i * piece, piece};
    }
    const uint32_t first = *next;
    ssize_t got = preadv(pages->file->descriptor, parts, 2 * (int)count,
                         (off_t)(first - 1) * pages->page_size);
    size_t taken = 0;
    while ((ssize_t)((taken + 1) * pages->page_size) <= got && *next == first + taken)
        *next = word(links[taken++]);
    return taken * piece;
}

const uint8_t *hr_pages_record(hr_pages *pages, const hr_row *row, uint64_t size)
{
    if (size <= row->local.size)
        return row->local.data;
    if (size > row->size || !hr_buffer_fit(&pages->payload, size, pages->file->fault))
        return NULL;
    memcpy(pages->payload.data, row->local.data, row->local.size);
    uint32_t next = row->overflow;
    for (size_t filled = row->local.size; filled < size;) {
        size_t run = read_run(pages, &next, pages->payload.data + filled, size - filled);
        filled += run;
        if (run > 0)
            continue;
        const uint8_t *data = read_page(pages, next, size - filled + pages->page_size);
        if (!data)
            return NULL;
        size_t piece = HR_MIN(size - filled, pages->usable - 4);
        memcpy(pages->payload.data + filled, data + 4, piece);
        filled += piece;
        next = word(data);
    }
    return pages->payload.data;
}

static hr_sql_value value_of(uint64_t serial_type)
{
    static const uint8_t integer_sizes[] = {0, 1, 2, 3, 4, 6, 8};
    if (serial_type >= 12)
        return (hr_sql_value){.type = serial_type % 2 ? HR_SQL_TEXT : HR_SQL_BLOB,
                              .size = (serial_type - 12) / 2};
    if (serial_type <= 6)
        return (hr_sql_value){.type = serial_type ? HR_SQL_INTEGER : HR_SQL_NULL,
                              .size = integer_sizes[serial_type]};
    if (serial_type == 8 || serial_type == 9)
        return (hr_sql_value){.type = HR_SQL_INTEGER, .integer = serial_type == 9};
    return (hr_sql_value){.type = HR_SQL_OTHER, .size = 8};
}

bool hr_read_columns(hr_span start, uint64_t record_size, hr_sql_value values[HR_MOST_COLUMNS])
{
    hr_cursor header = hr_cursor_on(start.data, start.size);
    uint64_t header_size = take_varint(&header), at = header_size;
    for (hr_sql_value *value = values; value < values + HR_MOST_COLUMNS; value++) {
        *value = value_of(take_varint(&header));
        value->at = at;
        if (at > record_size || value->size > record_size - at)
            return false;
        at += value->size;
        if (value->type == HR_SQL_INTEGER && value->size > 0 && at <= start.size) {
            uint64_t sign = 1ULL << (8 * value->size - 1);
            uint64_t bits = hr_number_at(start.data + value->at, value->size, true);
            value->integer = (int64_t)((bits ^ sign) - sign);
        }
    }
    return !header.overrun && start.size - header.left <= header_size;
}
