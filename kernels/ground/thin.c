/* Picks each cell's lowest points. Cells are kept in pages, which exist only where points do. */
#include <stdlib.h>

#include "kernels/ground/ground.h"

enum { BATCH = 64, PAGE_BITS = 3, PAGE_SIDE = 1 << PAGE_BITS, PAGE_CELLS = PAGE_SIDE * PAGE_SIDE };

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
    page_table larger = {HR_NEW(page, 2 * table->capacity), 2 * table->capacity, table->count};
    for (const page *old = table->slots; old < table->slots + table->capacity; old++)
        if (old->cells)
            *slot_for(&larger, old->column, old->row) = *old;
    free(table->slots);
    *table = larger;
}

/* Its `cells` are NULL for HR_NO_MEMORY. */
static page find_page(page_table *table, int64_t column, int64_t row, hr_error *error)
{
    if (2 * table->count >= table->capacity)
        enlarge(table);
    page *slot = slot_for(table, column, row);
    if (!slot->cells) {
        *slot = (page){column, row, hr_alloc_data(PAGE_CELLS, sizeof(lowest), error)};
        if (slot->cells)
            memset(slot->cells, 0xff, PAGE_CELLS * sizeof(lowest));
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
    page_table table = {HR_NEW(page, 64), 64, 0};
    hr_status status = HR_OK;
    for (size_t first = 0; first < rows && status == HR_OK; first += BATCH)
        status = keep_batch(&table, positions, classes, first, HR_MIN(rows - first, BATCH), error);
    for (const page *slot = table.slots; slot < table.slots + table.capacity; slot++) {
        if (slot->cells)
            pick_page(slot->cells, picked);
        free(slot->cells);
    }
    free(table.slots);
    return status;
}
