#include "run/objects/pieces.h"

#include <stdlib.h>

#include "formats/hash.h"

/* Of each coordinate. Ids then fit a double, as a GIS or JSON may make them. */
enum { ID_BITS = 26 };

int64_t hr_cell_steps(const hr_pipeline *pipeline)
{
    return hr_link_cell_steps(hr_finder_of(pipeline)->gap(pipeline->finder->options));
}

double hr_link_reach(const hr_pipeline *pipeline)
{
    return (double)((HR_LINK_CELLS + 1) * hr_cell_steps(pipeline) + 2) / HR_STEPS_PER_METRE;
}

hr_box hr_box_of_cells(const hr_pipeline *pipeline, hr_cell low, hr_cell high)
{
    double side = (double)hr_cell_steps(pipeline) / HR_STEPS_PER_METRE;
    return (hr_box){{(double)low.x * side, (double)low.y * side},
                    {(double)(high.x + 1) * side, (double)(high.y + 1) * side}};
}

uint32_t hr_root_of(uint32_t *parents, uint32_t number)
{
    while (parents[number] != number)
        number = parents[number] = parents[parents[number]];
    return number;
}

static void unite(uint32_t *parents, uint64_t a, uint64_t b)
{
    uint32_t first = hr_root_of(parents, (uint32_t)a), second = hr_root_of(parents, (uint32_t)b);
    parents[HR_MAX(first, second)] = HR_MIN(first, second);
}

/* Both lists are sorted, so the cells of `b` that lie `across` columns from a's are met in order.
 */
static void unite_across(const hr_held_cells *a, const hr_held_cells *b, int across,
                         uint32_t *parents)
{
    int along = HR_LINK_CELLS;
    while (across * across + along * along > HR_LINK_SQUARED)
        along--;
    size_t next = 0;
    for (const hr_held_cell *own = a->items; own < a->items + a->count; own++) {
        hr_cell first = {own->cell.x + across, own->cell.y - along};
        hr_cell last = {first.x, own->cell.y + along};
        while (next < b->count && hr_compare_cells(b->items[next].cell, first) < 0)
            next++;
        for (size_t i = next; i < b->count && hr_compare_cells(b->items[i].cell, last) <= 0; i++)
            if (parents[own->piece] != parents[b->items[i].piece])
                unite(parents, own->piece, b->items[i].piece);
    }
}

void hr_unite_linked(const hr_held_cells *a, const hr_held_cells *b, uint32_t *parents)
{
    for (int across = a == b ? 0 : -HR_LINK_CELLS; across <= HR_LINK_CELLS && a->count > 0;
         across++)
        unite_across(a, b, across, parents);
}

void hr_add_tally(hr_tally *total, const hr_tally *more)
{
    total->count += more->count;
    for (size_t i = 0; i < HR_COUNT_OF(total->sums); i++)
        total->sums[i] += more->sums[i];
}

/* Each cell starts as its own piece, and `piece_of` as each member's cell. */
static hr_status list_cells(const hr_table *members, int64_t steps, hr_linked *linked,
                            hr_error *error)
{
    const double *positions = hr_table_find(members, HR_MEMBER_POSITION)->host;
    hr_held_cells *cells = &linked->cells;
    for (size_t row = 0; row < members->rows; row++) {
        hr_cell cell = {hr_cell_at(positions[3 * row], steps),
                        hr_cell_at(positions[3 * row + 1], steps)};
        int order = row > 0 ? hr_compare_cells(cells->items[cells->count - 1].cell, cell) : -1;
        if (order > 0)
            return HR_FAIL(error, HR_BAD_INPUT, "its stored points are out of order");
        if (order < 0)
            HR_PUSH(*cells, (hr_held_cell){cell, cells->count});
        linked->piece_of[row] = (uint32_t)(cells->count - 1);
    }
    return HR_OK;
}

/* A root comes before the rest of its set, so pieces are numbered in order of their anchors. */
static void number_pieces(hr_linked *linked, uint32_t *parents)
{
    hr_held_cell *cells = linked->cells.items;
    for (uint32_t i = 0; i < linked->cells.count; i++) {
        uint32_t root = hr_root_of(parents, i);
        cells[i].piece = root == i ? linked->pieces.count : cells[root].piece;
        if (root == i)
            HR_PUSH(linked->pieces, (hr_object_piece){.anchor = cells[i].cell,
                                                      .low = cells[i].cell,
                                                      .high = cells[i].cell,
                                                      .first_row = UINT64_MAX});
    }
}

static void add_cell(const hr_pipeline *pipeline, const hr_table *members, hr_cell cell,
                     size_t first, size_t count, hr_object_piece *piece)
{
    piece->low.y = HR_MIN(piece->low.y, cell.y);
    piece->high = (hr_cell){cell.x, HR_MAX(piece->high.y, cell.y)};
    piece->first_row = HR_MIN(piece->first_row, first);
    piece->end_row = first + count;
    piece->tally.count += (int64_t)count;
    hr_finder_of(pipeline)->tally(pipeline->finder->options, members, first, count,
                                  piece->tally.sums);
    for (size_t i = 0; i < members->fields.count; i++) {
        const hr_field *field = &members->fields.items[i];
        size_t bytes = hr_field_row_bytes(field);
        piece->hash =
            hr_hash((const char *)field->host + first * bytes, count * bytes, piece->hash);
    }
}

hr_status hr_link_members(const hr_pipeline *pipeline, const hr_table *members, hr_linked *linked,
                          hr_error *error)
{
    *linked = (hr_linked){0};
    if (members->rows > UINT32_MAX)
        return HR_FAIL(error, HR_NO_MEMORY, "over %u of its points are in objects", UINT32_MAX);
    linked->piece_of = hr_alloc_data(members->rows, sizeof *linked->piece_of, error);
    if (!linked->piece_of)
        return HR_NO_MEMORY;
    HR_TRY(list_cells(members, hr_cell_steps(pipeline), linked, error));
    uint32_t *parents = hr_alloc_data(linked->cells.count, sizeof *parents, error);
    if (!parents)
        return HR_NO_MEMORY;
    for (uint32_t i = 0; i < linked->cells.count; i++)
        parents[i] = i;
    hr_unite_linked(&linked->cells, &linked->cells, parents);
    number_pieces(linked, parents);
    free(parents);

    size_t row = 0;
    for (size_t i = 0; i < linked->cells.count; i++) {
        const hr_held_cell *cell = &linked->cells.items[i];
        size_t first = row;
        while (row < members->rows && linked->piece_of[row] == i)
            linked->piece_of[row++] = (uint32_t)cell->piece;
        add_cell(pipeline, members, cell->cell, first, row - first,
                 &linked->pieces.items[cell->piece]);
    }
    return HR_OK;
}

void hr_linked_free(hr_linked *linked)
{
    free(linked->pieces.items);
    free(linked->cells.items);
    free(linked->piece_of);
    *linked = (hr_linked){0};
}

bool hr_joins_inputs(const hr_pipeline *pipeline)
{
    return pipeline->source->is_tiled(pipeline->source_options);
}

int64_t hr_object_id(const hr_pipeline *pipeline, const char *input, hr_cell anchor)
{
    const uint64_t mask = ((uint64_t)1 << ID_BITS) - 1;
    uint64_t place = ((uint64_t)anchor.x & mask) << ID_BITS | ((uint64_t)anchor.y & mask);
    uint64_t shift = hr_joins_inputs(pipeline) ? 0 : hr_hash_text(input);
    return 1 + (int64_t)((place + shift) & (mask << ID_BITS | mask));
}
