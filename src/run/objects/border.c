#include "run/objects/border.h"

#include <stdlib.h>

#include "formats/hash.h"

typedef struct {
    uint64_t basis, pieces, runs;
} header;

/* Cells of one piece, one after another along y. */
typedef struct {
    hr_cell first;
    uint32_t piece, length;
} cell_run;

/* The order of the boxes follows distant tiles, so it must not count. */
static uint64_t basis_of(const hr_pipeline *pipeline, const hr_boxes *others)
{
    uint64_t basis = hr_hash_text(pipeline->full_recipe);
    for (size_t i = 0; i < others->count; i++)
        basis += hr_hash(&others->items[i], sizeof(hr_box), 0);
    return basis;
}

static bool is_near_any(hr_box box, const hr_boxes *others)
{
    for (size_t i = 0; i < others->count; i++)
        if (hr_boxes_touch(box, others->items[i]))
            return true;
    return false;
}

void hr_put_border(hr_bytes *bytes, const hr_pipeline *pipeline, const hr_linked *linked,
                   const hr_boxes *others)
{
    HR_LIST(cell_run) runs = {0};
    uint32_t *numbers = HR_NEW(uint32_t, linked->pieces.count + 1);
    double reach = hr_link_reach(pipeline);
    for (size_t i = 0; i < linked->cells.count && others->count > 0; i++) {
        hr_held_cell own = linked->cells.items[i];
        if (!is_near_any(hr_box_grown(hr_box_of_cells(pipeline, own.cell, own.cell), reach),
                         others))
            continue;
        numbers[own.piece] = 1;
        cell_run *last = runs.count > 0 ? &runs.items[runs.count - 1] : NULL;
        if (last && last->first.x == own.cell.x && last->first.y + last->length == own.cell.y)
            last->length++;
        else
            HR_PUSH(runs, (cell_run){own.cell, (uint32_t)own.piece, 1});
    }
    header head = {basis_of(pipeline, others), 0, runs.count};
    for (size_t i = 0; i < linked->pieces.count; i++)
        head.pieces += numbers[i];
    HR_PUT(bytes, head);
    for (uint32_t i = 0, next = 0; i < linked->pieces.count; i++) {
        if (numbers[i]) {
            HR_PUT(bytes, linked->pieces.items[i]);
            numbers[i] = next++;
        }
    }
    for (size_t i = 0; i < runs.count; i++) {
        runs.items[i].piece = numbers[runs.items[i].piece];
        HR_PUT(bytes, runs.items[i]);
    }
    free(numbers);
    free(runs.items);
}

bool hr_border_is_current(const hr_bytes *bytes, const hr_pipeline *pipeline,
                          const hr_boxes *others)
{
    header head;
    hr_cursor cursor = hr_cursor_over(bytes);
    HR_TAKE(&cursor, head);
    return !cursor.overrun && head.basis == basis_of(pipeline, others);
}

bool hr_take_border(hr_bytes bytes, hr_tile_border *border)
{
    *border = (hr_tile_border){0};
    header head;
    hr_cursor cursor = hr_cursor_over(&bytes);
    HR_TAKE(&cursor, head);
    for (uint64_t i = 0; i < head.pieces && !cursor.overrun; i++) {
        hr_object_piece piece;
        HR_TAKE(&cursor, piece);
        HR_PUSH(border->pieces, piece);
    }
    for (uint64_t i = 0; i < head.runs && !cursor.overrun; i++) {
        cell_run run;
        HR_TAKE(&cursor, run);
        if (run.piece >= head.pieces || run.length > border->pieces.items[run.piece].tally.count)
            return false;
        for (uint32_t j = 0; j < run.length; j++)
            HR_PUSH(border->cells, (hr_held_cell){{run.first.x, run.first.y + j}, run.piece});
    }
    return !cursor.overrun && cursor.left == 0;
}

void hr_tile_border_free(hr_tile_border *border)
{
    free(border->pieces.items);
    free(border->cells.items);
    *border = (hr_tile_border){0};
}
