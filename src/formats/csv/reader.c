#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "formats/csv/decimals.h"
#include "formats/csv/header.h"

struct hr_csv_reader {
    hr_csv_file file;
    char delimiter;
    hr_csv_decimals decimals;
    hr_csv_columns columns;
    int counter;       /* the column that numbers the frames, or HR_CSV_NONE */
    double last_count; /* NaN if the last row had none */

    /* Lines without a value wait for the row after them, which shows whether they are rows. */
    uint64_t blank_lines, empty_lines; /* without a delimiter, and with */
    uint64_t gaps;                     /* rows of NaN to give before `row` */
    bool has_row, has_ended, has_any_row;
    hr_csv_flaws flaws;
    hr_csv_row row, ahead;
};

bool hr_csv_is_text(hr_csv_reader *reader, int column)
{
    enum { MOST_LINES = 1000 };
    hr_csv_text text = reader->file.text;
    bool has_words = false;
    for (int i = 0; i < MOST_LINES && hr_csv_next_row(&text, reader->delimiter, &reader->ahead);
         i++) {
        hr_csv_cell cell = hr_csv_cell_of(&reader->ahead, (size_t)column);
        if (hr_csv_is_missing(cell))
            continue;
        if (hr_csv_is_number(cell))
            return false;
        has_words = true;
    }
    return has_words;
}

static int find_counter(hr_csv_reader *self)
{
    static const char *const names[] = {"frame",       "frames",       "frame_idx",
                                        "frame_index", "frame_number", "index"};
    for (int i = 0; i < (int)self->columns.count; i++) {
        bool counts = i == 0 && !*self->columns.items[i].name;
        for (size_t j = 0; j < HR_COUNT_OF(names); j++)
            counts |= hr_csv_names_match(self->columns.items[i].name, names[j]);
        if (counts)
            return hr_csv_is_text(self, i) ? HR_CSV_NONE : i;
    }
    return HR_CSV_NONE;
}

hr_status hr_csv_open(const char *path, char decimal, hr_csv_reader **reader, hr_error *error)
{
    hr_csv_reader *self = *reader = HR_NEW(hr_csv_reader, 1);
    self->decimals = (hr_csv_decimals){decimal, decimal != 0};
    self->last_count = -1;
    HR_TRY(hr_csv_file_open(&self->file, path, error));
    HR_TRY(
        hr_csv_read_header(&self->file.text, &self->row, &self->delimiter, &self->columns, error));
    self->counter = find_counter(self);
    return HR_OK;
}

void hr_csv_close(hr_csv_reader *reader)
{
    if (!reader)
        return;
    hr_csv_file_close(&reader->file);
    hr_csv_columns_free(&reader->columns);
    free(reader);
}

const hr_csv_columns *hr_csv_columns_of(const hr_csv_reader *reader)
{
    return &reader->columns;
}

hr_csv_flaws hr_csv_flaws_of(const hr_csv_reader *reader)
{
    return reader->flaws;
}

static hr_status refuse_cell(const hr_csv_reader *self, const hr_csv_row *row, int column,
                             const char *cause, hr_error *error)
{
    hr_csv_cell cell = hr_csv_cell_of(row, (size_t)column);
    cell.end = cell.begin + HR_MIN(cell.end - cell.begin, 40);
    char *text = hr_must(strndup(cell.begin, (size_t)(cell.end - cell.begin)));
    hr_make_printable(text);
    hr_error_set(error, "line %llu: '%s' in column %d, '%.100s', %.200s",
                 (unsigned long long)row->line, text, column + 1, self->columns.items[column].name,
                 cause);
    free(text);
    return HR_BAD_INPUT;
}

/* NaN if the row has none. Words there mark a line of totals, or a second header. */
static hr_status take_count(hr_csv_reader *self, double *count, hr_error *error)
{
    *count = NAN;
    if (self->counter == HR_CSV_NONE ||
        hr_csv_plain_number(hr_csv_raw_cell(&self->row, (size_t)self->counter), 0, count))
        return HR_OK;
    hr_csv_cell cell = hr_csv_cell_of(&self->row, (size_t)self->counter);
    if (hr_csv_plain_number(cell, self->decimals.mark, count) || hr_csv_is_missing(cell) ||
        hr_csv_is_number(cell))
        return HR_OK;
    return refuse_cell(self, &self->row, self->counter, "is not a frame's number", error);
}

/* How many of the waiting lines are rows, before a row with that count. In a table of one column,
 * a blank line is how an empty cell is saved. */
static uint64_t gaps_before(const hr_csv_reader *self, double count)
{
    uint64_t lines = self->blank_lines + self->empty_lines;
    double skipped = count - self->last_count - 1;
    if (self->columns.count == 1 || skipped == (double)lines)
        return lines;
    return skipped >= 0 && skipped < (double)self->empty_lines ? (uint64_t)skipped
                                                               : self->empty_lines;
}

static bool is_comment(const hr_csv_row *row)
{
    return row->begin[0] == '#' && (row->begin[1] == ' ' || row->cells == 1) &&
           !hr_csv_is_missing(hr_csv_cell_of(row, 0));
}

static hr_status judge_row(hr_csv_reader *self, hr_error *error)
{
    const hr_csv_row *row = &self->row;
    size_t columns = self->columns.count;
    const char *last = row->ends[row->cells - 1];
    bool ends_in_digit = last > row->begin && last[-1] >= '0' && last[-1] <= '9';
    size_t filled = ends_in_digit ? row->cells : hr_csv_filled_cells(row);
    if (row->has_open_quote)
        return HR_FAIL(error, HR_BAD_INPUT, "line %llu has a quote that is never closed",
                       (unsigned long long)row->line);
    if (filled == 0 || is_comment(row)) {
        bool has_cells = row->cells > 1 || *row->begin == '"';
        self->empty_lines += filled == 0 && has_cells;
        self->blank_lines += filled == 0 && !has_cells;
        return HR_OK;
    }
    if (filled > columns || row->cells > HR_CSV_MOST_COLUMNS)
        return HR_FAIL(error, HR_BAD_INPUT, "line %llu has more cells than the header's %zu%s",
                       (unsigned long long)row->line, columns,
                       self->delimiter == ',' ? "; are there commas within its numbers?" : "");
    if (row->cells < columns && !row->has_line_end) {
        self->flaws.cut_line = row->line;
        return HR_OK;
    }
    if (row->cells < columns && !self->flaws.first_short_line)
        self->flaws.first_short_line = row->line;
    double count;
    HR_TRY(take_count(self, &count, error));
    self->gaps = self->blank_lines + self->empty_lines > 0 ? gaps_before(self, count) : 0;
    self->blank_lines = self->empty_lines = 0;
    self->last_count = count;
    self->has_row = true;
    return HR_OK;
}

/* Goes on until there is a row, or the text at hand has no more. */
static hr_status advance(hr_csv_reader *self, hr_error *error)
{
    while (!self->has_row && hr_csv_next_row(&self->file.text, self->delimiter, &self->row))
        HR_TRY(judge_row(self, error));
    if (!self->has_row && !self->has_ended && self->file.text.ends_file) {
        /* Where frames are numbered, empty lines at the end are a spreadsheet's padding. */
        self->gaps = self->counter == HR_CSV_NONE ? self->empty_lines : 0;
        self->has_ended = true;
    }
    return HR_OK;
}

/* Rows of the text at hand, split but not yet parsed. */
typedef struct {
    const hr_csv_target *targets;
    size_t count, first_row, rows;
    hr_csv_cell (
        *cells)[HR_CSV_BLOCK + 1]; /* each target's; the spare one spreads them in a cache */
    const char *begins[HR_CSV_BLOCK];
    uint64_t lines[HR_CSV_BLOCK];
} block;

static hr_status split_rows(hr_csv_reader *self, block *next, size_t most_rows, hr_error *error)
{
    for (next->rows = 0; next->rows < most_rows; next->rows++) {
        HR_TRY(advance(self, error));
        size_t row = next->rows;
        if (self->gaps > 0) {
            self->gaps--;
            for (size_t i = 0; i < next->count; i++)
                next->cells[i][row] = (hr_csv_cell){self->file.text.end, self->file.text.end};
        } else if (self->has_row) {
            self->has_row = false;
            next->begins[row] = self->row.begin;
            next->lines[row] = self->row.line;
            for (size_t i = 0, count = next->count; i < count; i++)
                next->cells[i][row] = hr_csv_raw_cell(&self->row, (size_t)next->targets[i].column);
        } else {
            break;
        }
    }
    return HR_OK;
}

/* For a row with a cell that may settle the decimal mark, set thousands apart, or be wrong. */
static hr_status parse_with_care(hr_csv_reader *self, const block *split, size_t row,
                                 hr_error *error)
{
    hr_csv_text after = {split->begins[row], self->file.text.end, self->file.text.ends_file,
                         split->lines[row]};
    hr_csv_next_row(&after, self->delimiter, &self->ahead);
    for (const hr_csv_target *target = split->targets; target < split->targets + split->count;
         target++) {
        hr_csv_cell cell = hr_csv_cell_of(&self->ahead, (size_t)target->column);
        double *value = &target->values[split->first_row + row];
        hr_error cause;
        if (!hr_csv_plain_number(cell, self->decimals.mark, value) && !hr_csv_is_missing(cell) &&
            hr_csv_parse_cell(&self->decimals, cell, &self->ahead, after, self->delimiter, value,
                              &cause) != HR_OK)
            return refuse_cell(self, &self->ahead, target->column, cause.text, error);
    }
    return HR_OK;
}

static hr_status parse_rows(hr_csv_reader *self, const block *split, hr_error *error)
{
    uint64_t left = 0;
    for (size_t i = 0; i < split->count; i++)
        left |= hr_csv_padded_numbers(split->cells[i], split->rows, self->decimals.mark,
                                      split->targets[i].values + split->first_row);
    for (; left; left &= left - 1)
        HR_TRY(parse_with_care(self, split, (size_t)__builtin_ctzll(left), error));
    return HR_OK;
}

static hr_status read_blocks(hr_csv_reader *self, block *next, size_t most_rows, hr_error *error)
{
    while (next->first_row < most_rows && (!self->has_ended || self->gaps > 0)) {
        size_t wanted = HR_MIN(most_rows - next->first_row, HR_CSV_BLOCK);
        hr_status splitting = split_rows(self, next, wanted, error);
        HR_TRY(parse_rows(self, next, error)); /* an earlier line's fault comes first */
        HR_TRY(splitting);
        next->first_row += next->rows;
        if (next->rows < wanted && !self->has_ended)
            HR_TRY(hr_csv_file_refill(&self->file, error));
    }
    return HR_OK;
}

hr_status hr_csv_read(hr_csv_reader *reader, const hr_csv_target *targets, size_t count,
                      size_t most_rows, size_t *rows, hr_error *error)
{
    block next = {targets, count, .cells = hr_alloc(count, sizeof *next.cells)};
    hr_status status = read_blocks(reader, &next, most_rows, error);
    free(next.cells);
    *rows = next.first_row;
    HR_TRY(status);
    reader->has_any_row |= *rows > 0;
    if (!reader->has_any_row && reader->flaws.cut_line)
        return HR_FAIL(error, HR_BAD_INPUT, "it ends in the middle of its first row, on line %llu",
                       (unsigned long long)reader->flaws.cut_line);
    return reader->has_any_row ? HR_OK
                               : HR_FAIL(error, HR_BAD_INPUT, "it has a header, but no rows");
}
