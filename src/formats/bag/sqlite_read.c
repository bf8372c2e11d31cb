/* A bag's SQLite file: topics(id, name, type, serialization_format, ...) and messages(id, topic_id,
 * timestamp, data). If a table's tree is broken, its rows are sought on every other page. */
#include <stdlib.h>

#include "formats/bag/sqlite_pages.h"
#include "formats/bag/storage.h"
#include "formats/bag/wire.h"

enum { DEEPEST_TREE = 20, LONGEST_NAMES = 4096 };

static hr_status open_sqlite(hr_window *window, const char *path, void **opened, hr_error *error)
{
    *opened = HR_NEW(hr_pages, 1);
    return hr_pages_open(*opened, window, path, error);
}

static void close_sqlite(void *opened)
{
    hr_pages_close(opened);
    free(opened);
}

typedef struct {
    uint32_t page, cell;
    hr_row row;
    hr_sql_value columns[HR_MOST_COLUMNS];
} found_row;

static bool read_row(hr_pages *pages, found_row *found)
{
    return hr_pages_row(pages, found->page, found->cell, &found->row) &&
           hr_read_columns(found->row.local, found->row.size, found->columns);
}

/* A place is a page and a cell. */
static const uint8_t *fetch(void *opened, hr_message_place place, size_t size, hr_error *error)
{
    found_row found = {.page = (uint32_t)place.block, .cell = (uint32_t)place.offset};
    const uint8_t *record = read_row(opened, &found)
                                ? hr_pages_record(opened, &found.row, found.columns[3].at + size)
                                : NULL;
    if (!record)
        hr_error_set(error, "its pages are missing or damaged");
    return record ? record + found.columns[3].at : NULL;
}

typedef HR_LIST(uint8_t) number_set;

/* Whether the number is new to the set. */
static bool add_number(number_set *set, uint64_t number)
{
    while (set->count <= number / 8)
        HR_PUSH(*set, 0);
    bool is_new = !(set->items[number / 8] >> number % 8 & 1);
    set->items[number / 8] |= (uint8_t)(1 << number % 8);
    return is_new;
}

typedef struct {
    int64_t id;
    const hr_topic *topic;
} numbered_topic;

typedef struct scanner {
    hr_pages *pages;
    hr_bag *bag;
    uint32_t topics_root, messages_root;
    HR_LIST(numbered_topic) topics;

    /* Of the table that is being read. `take` says whether the row was one of the table's. */
    bool (*take)(struct scanner *self, const found_row *found);
    number_set visited, taken;
    bool is_broken;
} scanner;

/* The first columns, of which those that are text or blobs are given. */
static bool read_names(scanner *self, const found_row *found, hr_span names[HR_MOST_COLUMNS])
{
    const hr_sql_value *last = &found->columns[HR_MOST_COLUMNS - 1];
    const uint8_t *record = last->at + last->size <= LONGEST_NAMES
                                ? hr_pages_record(self->pages, &found->row, last->at + last->size)
                                : NULL;
    for (int i = 0; record && i < HR_MOST_COLUMNS; i++)
        names[i] = (hr_span){record + found->columns[i].at, found->columns[i].size};
    return record;
}

/* sqlite_master(type, name, tbl_name, rootpage, ...) */
static bool take_table(scanner *self, const found_row *found)
{
    hr_span names[HR_MOST_COLUMNS];
    if (found->columns[3].type != HR_SQL_INTEGER || !read_names(self, found, names))
        return false;
    uint32_t root = (uint32_t)hr_number_at(names[3].data, names[3].size, true);
    if (hr_span_is(names[0], "table") && hr_span_is(names[1], "topics"))
        self->topics_root = root;
    if (hr_span_is(names[0], "table") && hr_span_is(names[1], "messages"))
        self->messages_root = root;
    return true;
}

static const hr_topic *topic_of(const scanner *self, int64_t id)
{
    /* Ids count from 1 unless rows were deleted. */
    for (size_t i = 0; i < self->topics.count; i++) {
        const numbered_topic *next =
            &self->topics.items[((uint64_t)id - 1 + i) % self->topics.count];
        if (next->id == id)
            return next->topic;
    }
    return NULL;
}

static bool take_topic(scanner *self, const found_row *found)
{
    hr_span names[HR_MOST_COLUMNS];
    if (found->columns[1].type != HR_SQL_TEXT || found->columns[3].type != HR_SQL_TEXT ||
        !read_names(self, found, names) || (self->is_broken && !hr_span_is(names[3], "cdr")))
        return false;
    HR_PUSH(self->topics, (numbered_topic){found->row.id, hr_bag_declare(self->bag, names[1],
                                                                         names[2], names[3])});
    return true;
}

static bool take_message(scanner *self, const found_row *found)
{
    const hr_sql_value *columns = found->columns;
    if (columns[1].type != HR_SQL_INTEGER || columns[2].type != HR_SQL_INTEGER ||
        columns[3].type != HR_SQL_BLOB)
        return false;
    const hr_topic *topic = topic_of(self, columns[1].integer);
    if (!hr_bag_wants(self->bag, topic))
        return true;
    bool is_in_doubt = self->is_broken || self->pages->is_cut_off;
    if (is_in_doubt && !hr_pages_record(self->pages, &found->row, found->row.size))
        return false;
    /* A page that was being split may have left a row in two places. */
    uint64_t id = (uint64_t)found->row.id;
    if (id < (uint64_t)self->pages->count * self->pages->page_size / 8 &&
        !add_number(&self->taken, id))
        return true;
    hr_message_place place = {
        .size = (uint32_t)columns[3].size, .block = found->page, .offset = found->cell};
    hr_bag_offer(self->bag, topic, place, HR_MAX(columns[2].integer, 0),
                 (uint64_t)found->page * self->pages->page_size);
    return true;
}

static void take_leaf(scanner *self, uint32_t page, uint32_t cells)
{
    found_row found = {.page = page};
    cells = HR_MIN(cells, self->pages->usable / 4);
    for (; found.cell < cells && !hr_bag_scan_has_ended(self->bag); found.cell++)
        if (!read_row(self->pages, &found) || !self->take(self, &found))
            self->is_broken = true;
}

static void walk(scanner *self, uint32_t page, int depth)
{
    hr_table_page found = hr_pages_examine(self->pages, page);
    if (found.kind == HR_NO_TABLE_PAGE || depth > DEEPEST_TREE ||
        !add_number(&self->visited, page)) {
        self->is_broken = true;
    } else if (found.kind == HR_LEAF_PAGE) {
        take_leaf(self, page, found.cells);
    } else {
        for (uint32_t i = 0; i <= found.cells && !hr_bag_scan_has_ended(self->bag); i++)
            walk(self, hr_pages_child(self->pages, page, i), depth + 1);
    }
}

static void read_table(scanner *self, uint32_t root, bool (*take)(scanner *, const found_row *))
{
    self->take = take;
    self->visited.count = 0;
    self->is_broken = false;
    walk(self, root, 0);
    for (uint32_t page = 1;
         self->is_broken && page <= self->pages->count && !hr_bag_scan_has_ended(self->bag);
         page++) {
        hr_table_page found = hr_pages_examine(self->pages, page);
        if (found.kind == HR_LEAF_PAGE && add_number(&self->visited, page))
            take_leaf(self, page, found.cells);
    }
    if (self->is_broken)
        hr_bag_note_damage(self->bag, "has damaged pages");
}

static void scan(void *opened, hr_bag *bag)
{
    scanner self = {.pages = opened, .bag = bag};
    if (self.pages->is_cut_off)
        hr_bag_note_damage(bag, "is cut off after %s",
                           hr_size_text((double)self.pages->file->size).text);
    read_table(&self, 1, take_table);
    if (!self.is_broken && (!self.topics_root || !self.messages_root)) {
        hr_bag_note_damage(bag, "is a database without a bag's tables");
    } else {
        read_table(&self, self.topics_root, take_topic);
        read_table(&self, self.messages_root, take_message);
    }
    free(self.topics.items);
    free(self.visited.items);
    free(self.taken.items);
}

const hr_storage hr_storage_sqlite = {open_sqlite, scan, fetch, close_sqlite};
