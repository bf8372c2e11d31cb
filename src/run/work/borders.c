#include "run/work/borders.h"

#include <stdlib.h>
#include <string.h>

#include "run/work/rows.h"

static bool is_own_input(const hr_task *task, const hr_border *border)
{
    const hr_piece *own = &task->order.piece, *other = &border->source.piece;
    return own->unit - own->part == other->unit - other->part;
}

static hr_status read_lost_border(const hr_task *task, hr_border *border, hr_stored_report *report,
                                  hr_error *error)
{
    const hr_piece *piece = &border->source.piece;
    const hr_field_specs *fields =
        is_own_input(task, border) ? &task->pipeline->read : &task->pipeline->lent;
    report->lost_borders++;
    report->decodes += 1.0 / piece->parts;
    hr_loaded loaded = {0};
    hr_unit_run run = hr_unit_run_for(task, (hr_input){border->path, border->name}, &loaded);
    hr_status status = hr_load_piece(&run, piece, fields, &loaded, error);
    report->fell_back |= run.fell_back;
    free(run.seconds);
    if (status == HR_OK)
        status =
            hr_cut_rows(&loaded.table, fields, &task->order.compute.halo, &border->table, error);
    else
        hr_error_prefix(error, "cannot read its neighbour %s again", border->name);
    hr_loaded_free(&loaded);
    return status;
}

static hr_status obtain(const hr_task *task, hr_border *border, hr_stored_report *report,
                        hr_error *error)
{
    report->exchanged_bytes += hr_table_bytes(&border->table);
    if (border->arrived)
        return HR_OK;
    return border->rim ? hr_rim_cut(border->rim, &task->order.compute.halo, &border->table, error)
                       : read_lost_border(task, border, report, error);
}

static int64_t borders_before(const hr_task *task, const char *name)
{
    int64_t count = 0;
    for (size_t i = 0; i < task->borders.count; i++)
        count += strcmp(task->borders.items[i].name, name) < 0;
    return count;
}

/* A border comes with its rows' numbers in their own input. */
static void mark_origins(const hr_task *task, const hr_border *border)
{
    const hr_field *origins = hr_table_find(&border->table, HR_ORIGIN);
    if (!origins || is_own_input(task, border))
        return;
    int64_t place = borders_before(task, border->name) - borders_before(task, task->label.input);
    int64_t start = (place + (place >= 0)) * HR_ORIGINS_PER_INPUT;
    for (size_t row = 0; row < border->table.rows; row++)
        ((int64_t *)origins->host)[row] += start;
}

static hr_status join_borders(hr_task *task, hr_table *halo, hr_error *error)
{
    size_t count = task->borders.count;
    hr_table *tables = HR_NEW(hr_table, count);
    for (size_t i = 0; i < count; i++) {
        mark_origins(task, &task->borders.items[i]);
        tables[i] = task->borders.items[i].table;
        task->borders.items[i].table = (hr_table){0};
    }
    hr_status status = hr_join_rows(tables, count, &task->pipeline->lent, halo, error);
    free(tables);
    return status;
}

hr_status hr_collect_halo(hr_task *task, hr_table *halo, hr_stored_report *report, hr_error *error)
{
    for (size_t i = 0; i < task->borders.count; i++)
        HR_TRY(obtain(task, &task->borders.items[i], report, error));
    return join_borders(task, halo, error);
}

/* Moves the rows that lie in the task's region from the border to `inside`. */
static hr_status take_inside(const hr_task *task, const hr_cut *cuts, hr_border *border,
                             hr_table *inside, hr_error *error)
{
    const hr_piece *piece = &task->order.piece;
    hr_table whole = border->table;
    uint32_t *rows = hr_alloc_data(whole.rows, sizeof *rows, error);
    if (!rows)
        return HR_NO_MEMORY;
    /* Those inside go to the front, in order; the others to the back. */
    const double *positions = hr_table_find(&whole, task->pipeline->source->position)->host;
    size_t count = 0;
    for (size_t row = 0; row < whole.rows; row++) {
        bool is_inside = hr_region_of(cuts, piece->parts, &positions[3 * row]) == piece->part;
        rows[is_inside ? count : whole.rows - 1 - (row - count)] = (uint32_t)row;
        count += is_inside;
    }
    hr_status status = hr_take_rows(&whole, &task->pipeline->lent, rows + count, whole.rows - count,
                                    &border->table, error);
    if (status == HR_OK)
        status = hr_take_rows(&whole, &task->pipeline->read, rows, count, inside, error);
    hr_table_free(&whole);
    free(rows);
    return status;
}

hr_status hr_collect_region(hr_task *task, const hr_cut *cuts, hr_table *region, uint64_t *starts,
                            hr_table *halo, hr_stored_report *report, hr_error *error)
{
    uint32_t parts = task->order.piece.parts;
    hr_table *insides = HR_NEW(hr_table, parts);
    hr_status status = HR_OK;
    for (size_t i = 0; i < task->borders.count && status == HR_OK; i++) {
        hr_border *border = &task->borders.items[i];
        status = obtain(task, border, report, error);
        if (status == HR_OK && is_own_input(task, border))
            status = take_inside(task, cuts, border, &insides[border->source.piece.part], error);
    }
    starts[0] = 0;
    for (uint32_t part = 0; part < parts; part++) {
        starts[part + 1] = starts[part] + insides[part].rows;
        if (status != HR_OK)
            hr_table_free(&insides[part]);
    }
    if (status == HR_OK)
        status = hr_join_rows(insides, parts, &task->pipeline->read, region, error);
    free(insides);
    return status == HR_OK ? join_borders(task, halo, error) : status;
}
