/* Picks each cell's lowest points. Cells are kept in pages, which exist only where points do. */
#include <stdlib.h>

#include "kernels/ground/ground.h"

enum { BATCH = 64, PAGE_BITS = 3, PAGE_SIDE = 1 << PAGE_BITS, PAGE_CELLS = PAGE_SIDE * PAGE_SIDE };
enum { MOST_STOCKED = 1024 };

typedef struct {
    uint64_t keys[HR_LOWEST_KEPT];
    size_t rows[HR_LOWEST_KEPT];
} lowest;

typedef struct {
    int64_t column, row;
    lowest *cells; /* NULL in a free slot */
} page;

/* Open addressing, at most half full. */
typedef struct {
    page *slots;
    size_t capacity, count;
    HR_LIST(lowest *)
    stocks; /* of pages: one at a time, each would grow the heap by a system call */
    lowest *spare, *spare_end;
} page_table;

static page *slot_for(const page_table *table, int64_t column, int64_t row)
{
    uint64_t hash = ((uint64_t)column * 0x9e3779b97f4a7c15U + (uint64_t)row) * 0xbf58476d1ce4e5b9U;
    for (size_t i = hash >> 32;; i++) {
        page *slot = &table->slots[i & (table->capacity - 1)];
        if (!slot->cells || (slot->column == column && slot->row == row))
            return slot;
    }
}

static void enlarge(page_table *table)
{
    page *slots = table->slots, *end = slots + table->capacity;
    table->capacity *= 2;
    table->slots = HR_NEW(page, table->capacity);
    for (const page *old = slots; old < end; old++)
        if (old->cells)
            *slot_for(table, old->column, old->row) = *old;
    free(slots);
}

/* NULL for HR_NO_MEMORY. */
static lowest *take_cells(page_table *table, hr_error *error)
{
    if (table->spare == table->spare_end) {
        size_t cells = HR_MIN(table->count + 1, MOST_STOCKED) * PAGE_CELLS;
        lowest *stock = hr_alloc_data(cells, sizeof(lowest), error);
        if (!stock)
            return NULL;
        HR_PUSH(table->stocks, stock);
        table->spare = stock;
        table->spare_end = stock + cells;
    }
    table->spare += PAGE_CELLS;
    return memset(table->spare - PAGE_CELLS, 0xff, PAGE_CELLS * sizeof(lowest));
}

/* Its `cells` are NULL for HR_NO_MEMORY. */
static page find_page(page_table *table, int64_t column, int64_t row, hr_error *error)
{
    if (2 * table->count >= table->capacity)
        enlarge(table);
    page *slot = slot_for(table, column, row);
    if (!slot->cells) {
        *slot = (page){column, row, take_cells(table, error)};
        table->count++;
    }
    return *slot;
}

static void keep(lowest *cell, uint64_t key, size_t row)
{
    int place = HR_LOWEST_KEPT - 1;
    if (key >= cell->keys[place])
        return;
    for (; place > 0 && cell->keys[place - 1] > key; place--) {
        cell->keys[place] = cell->keys[place - 1];
        cell->rows[place] = cell->rows[place - 1];
    }
    cell->keys[place] = key;
    cell->rows[place] = row;
}

static void pick_page(const lowest *cells, uint8_t *picked)
{
    for (const lowest *cell = cells; cell < cells + PAGE_CELLS; cell++)
        for (int i = 0; i < HR_LOWEST_KEPT && cell->keys[i] != HR_NO_KEY; i++)
            picked[cell->rows[i]] = 1;
}

/* Points may come in any order, so their cells are asked of memory before any is used. */
static hr_status keep_batch(page_table *table, const double *positions, const uint8_t *classes,
                            size_t first, size_t count, hr_error *error)
{
    lowest *cells[BATCH];
    uint64_t keys[BATCH];
    page last = {0};
    for (size_t i = 0; i < count; i++) {
        const double *position = positions + 3 * (first + i);
        int64_t column = hr_cell_of(position[0]), row = hr_cell_of(position[1]);
        if (!last.cells || last.column != column >> PAGE_BITS || last.row != row >> PAGE_BITS)
            last = find_page(table, column >> PAGE_BITS, row >> PAGE_BITS, error);
        if (!last.cells)
            return HR_NO_MEMORY;
        cells[i] = &last.cells[(row & (PAGE_SIDE - 1)) * PAGE_SIDE + (column & (PAGE_SIDE - 1))];
        keys[i] =
            hr_low_key(position, column, row, !classes || classes[first + i] == HR_GROUND_CLASS);
        __builtin_prefetch(cells[i]->keys);
        __builtin_prefetch(&cells[i]->rows[HR_LOWEST_KEPT - 1]);
    }
    for (size_t i = 0; i < count; i++)
        keep(cells[i], keys[i], first + i);
    return HR_OK;
}

hr_status hr_ground_thin(const double *positions, const uint8_t *classes, size_t rows,
                         uint8_t *picked, hr_error *error)
{
    page_table table = {.slots = HR_NEW(page, 64), .capacity = 64};
    hr_status status = HR_OK;
    for (size_t first = 0; first < rows && status == HR_OK; first += BATCH)
        status = keep_batch(&table, positions, classes, first, HR_MIN(rows - first, BATCH), error);
    for (const page *slot = table.slots; slot < table.slots + table.capacity; slot++)
        if (slot->cells)
            pick_page(slot->cells, picked);
    for (size_t i = 0; i < table.stocks.count; i++)
        free(table.stocks.items[i]);
    free((void *)table.stocks.items);
    free(table.slots);
    return status;
}
