#include "run/objects/members.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "run/folder/layout.h"
#include "run/objects/drafts.h"

/* While a lender is completed its draft goes, or its result is replaced. On a network file system
 * that fails whoever is reading it. */
enum { BORROWING_TRIES = 3 };

char *hr_stored_tile_path(const char *output, const hr_pipeline *pipeline, const char *input,
                          hr_key key)
{
    char *draft = hr_draft_path(output, pipeline->name, input, key);
    if (access(draft, F_OK) == 0)
        return draft;
    free(draft);
    return hr_result_path(output, pipeline->name, input);
}

static hr_status read_rows(const hr_pipeline *pipeline, hr_result_reader *stored, uint64_t first,
                           uint64_t end, hr_table *members, hr_error *error)
{
    const char *table = hr_finder_of(pipeline)->members;
    for (size_t i = 0; i < pipeline->kept.count; i++) {
        const hr_field_spec *spec = pipeline->kept.items[i];
        if (!spec->table || !hr_equal(spec->table, table))
            continue;
        const hr_stored_field *field = hr_result_find(stored, table, spec->name);
        if (field && end == UINT64_MAX)
            end = field->rows;
        if (!field || first > end || end > field->rows ||
            hr_spec_width(&field->spec) != hr_spec_width(spec))
            return HR_FAIL(error, HR_BAD_INPUT, "/%s/%s is missing or cut short", table,
                           spec->name);
        members->rows = end - first;
        void *values = hr_table_add(members, spec->name, spec->type, hr_spec_width(spec), error);
        if (!values)
            return HR_NO_MEMORY;
        HR_TRY(hr_result_read(stored, field, first, members->rows, spec->type, values, error));
    }
    return HR_OK;
}

hr_status hr_load_members(const hr_pipeline *pipeline, hr_result_reader *stored, hr_table *members,
                          hr_error *error)
{
    return read_rows(pipeline, stored, 0, UINT64_MAX, members, error);
}

hr_status hr_add_members(hr_table *to, const hr_table *from, const uint32_t *rows, size_t count,
                         hr_error *error)
{
    for (size_t i = to->fields.count; i < from->fields.count; i++) {
        const hr_field *field = &from->fields.items[i];
        hr_table_declare(to, field->name, field->type, field->width);
    }
    size_t first = to->rows;
    HR_TRY(hr_table_extend(to, count, error));
    for (size_t i = 0; i < from->fields.count; i++) {
        size_t bytes = hr_field_row_bytes(&from->fields.items[i]);
        char *next = (char *)to->fields.items[i].host + first * bytes;
        const char *values = from->fields.items[i].host;
        for (size_t j = 0; j < count; j++)
            memcpy(next + j * bytes, values + rows[j] * bytes, bytes);
    }
    return HR_OK;
}

/* The piece's rows hold others' members too, so they are linked again. */
static hr_status add_piece(const hr_pipeline *pipeline, const hr_table *strip,
                           const hr_object_piece *wanted, hr_table *to, hr_error *error)
{
    hr_linked linked;
    hr_status status = hr_link_members(pipeline, strip, &linked, error);
    if (status == HR_OK && (strip->rows == 0 || linked.pieces.items[0].hash != wanted->hash))
        status = HR_FAIL(error, HR_BAD_INPUT, "its stored points have changed");
    if (status == HR_OK) {
        size_t count = 0;
        for (uint32_t row = 0; row < strip->rows; row++)
            if (linked.piece_of[row] == 0)
                linked.piece_of[count++] = row;
        status = hr_add_members(to, strip, linked.piece_of, count, error);
    }
    hr_linked_free(&linked);
    return status;
}

hr_status hr_borrow_members(const char *output, const hr_pipeline *pipeline, const char *lender,
                            const hr_loan *loan, hr_table *to, hr_error *error)
{
    hr_status status = HR_BAD_INPUT;
    for (int i = 0; i < BORROWING_TRIES && status == HR_BAD_INPUT; i++) {
        char *path = hr_stored_tile_path(output, pipeline, lender, loan->key);
        hr_result_reader *stored = NULL;
        hr_table strip = {0};
        status = hr_result_open(path, &stored, error);
        if (status == HR_OK)
            status = read_rows(pipeline, stored, loan->piece.first_row, loan->piece.end_row, &strip,
                               error);
        if (status == HR_OK)
            status = add_piece(pipeline, &strip, &loan->piece, to, error);
        hr_table_free(&strip);
        hr_result_close(stored);
        free(path);
    }
    return status;
}

static int compare_members(const void *first, const void *second, void *positions)
{
    const double *a = (const double *)positions + (size_t)3 * *(const uint32_t *)first;
    const double *b = (const double *)positions + (size_t)3 * *(const uint32_t *)second;
    int axis = a[0] != b[0] ? 0 : a[1] != b[1] ? 1 : 2;
    return (a[axis] > b[axis]) - (a[axis] < b[axis]);
}

hr_status hr_sort_members(hr_table *members, hr_error *error)
{
    if (members->rows > UINT32_MAX)
        return HR_FAIL(error, HR_NO_MEMORY, "an object has over %u points", UINT32_MAX);
    uint32_t *order = hr_alloc_data(members->rows, sizeof *order, error);
    if (!order)
        return HR_NO_MEMORY;
    for (uint32_t i = 0; i < members->rows; i++)
        order[i] = i;
    qsort_r(order, members->rows, sizeof *order, compare_members,
            hr_table_find(members, HR_MEMBER_POSITION)->host);
    hr_table sorted = {0};
    hr_status status = hr_add_members(&sorted, members, order, members->rows, error);
    free(order);
    hr_table_free(members);
    *members = sorted;
    return status;
}
