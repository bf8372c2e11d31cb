/* The pages of an SQLite database with its write-ahead log applied, and the rows of its tables.
 * SQLite's own library is not used: it writes beside a database that has a log, and finds no row
 * whose way from the root was cut off with the end of the file. */
#pragma once

#include "base/memory.h"
#include "formats/bag/bag.h"
#include "formats/bag/window.h"

typedef struct {
    uint32_t page;
    uint64_t at;
} hr_logged_page;

typedef struct {
    hr_window *file, log;
    HR_LIST(hr_logged_page) logged; /* the last version of each, by page */
    uint32_t page_size, usable;
    uint32_t count; /* no page beyond this can be read */
    bool is_cut_off;
    hr_buffer payload;
} hr_pages;

/* The pages are closed even on failure, whose words follow the file's name. */
hr_status hr_pages_open(hr_pages *pages, hr_window *file, const char *path, hr_error *error);
void hr_pages_close(hr_pages *pages);

typedef struct {
    enum { HR_NO_TABLE_PAGE, HR_INTERIOR_PAGE, HR_LEAF_PAGE } kind;
    uint32_t cells;
} hr_table_page;

hr_table_page hr_pages_examine(hr_pages *pages, uint32_t page);

/* Of an interior page, from 0 to its `cells`. 0 if it is damaged. */
uint32_t hr_pages_child(hr_pages *pages, uint32_t page, uint32_t number);

typedef struct {
    int64_t id;
    uint64_t size;     /* of the whole record */
    hr_span local;     /* the part that is on its page, until another page is read */
    uint32_t overflow; /* the page that continues it */
} hr_row;

bool hr_pages_row(hr_pages *pages, uint32_t page, uint32_t cell, hr_row *row);

/* The record's first `size` bytes, until the next call; NULL if they are not all there. It must
 * follow hr_pages_row at once. */
const uint8_t *hr_pages_record(hr_pages *pages, const hr_row *row, uint64_t size);

enum { HR_MOST_COLUMNS = 4 };

typedef struct {
    enum { HR_SQL_OTHER, HR_SQL_NULL, HR_SQL_INTEGER, HR_SQL_TEXT, HR_SQL_BLOB } type;
    uint64_t at, size; /* in the record */
    int64_t integer;   /* if it lies within the bytes given */
} hr_sql_value;

/* The first columns of a record that starts with `start`. Returns false if it has fewer. */
bool hr_read_columns(hr_span start, uint64_t record_size, hr_sql_value values[HR_MOST_COLUMNS]);
