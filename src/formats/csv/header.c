#include "formats/csv/header.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* The search ends after this many lines that are not blank, or earlier after this many of data. */
enum { MOST_LINES = 200, ENOUGH_DATA = 24 };

typedef struct {
    hr_csv_text start, after;
    size_t cells, filled, words, numbers;
    bool repeats;        /* a word, as a row of units does */
    bool is_coordinates; /* the last of DeepLabCut's header rows */
} line;

/* The first lines, as one delimiter splits them. */
typedef struct {
    char delimiter;
    line lines[MOST_LINES];
    int count, header;
    size_t most_cells, most_filled, numbers; /* of the lines of data */
} reading;

/* Neither a date nor a piece of a cell that the wrong delimiter has cut. */
static bool could_be_name(hr_csv_cell cell)
{
    for (const char *at = cell.begin; at < cell.end && *cell.begin != '"'; at++)
        if (isalpha((unsigned char)*at) || (unsigned char)*at >= 0x80)
            return true;
    return false;
}

static line describe(const hr_csv_row *row)
{
    line seen = {.cells = row->cells, .filled = hr_csv_filled_cells(row)};
    size_t of_role[HR_CSV_LIKELIHOOD + 1] = {0};
    for (size_t i = 0; i < seen.filled; i++) {
        hr_csv_cell cell = hr_csv_cell_of(row, i);
        if (hr_csv_is_missing(cell))
            continue;
        bool is_number = hr_csv_is_number(cell);
        hr_csv_cell before = hr_csv_cell_of(row, i - (i > 0));
        size_t length = (size_t)(cell.end - cell.begin);
        seen.repeats |= i > 0 && !is_number && (size_t)(before.end - before.begin) == length &&
                        memcmp(before.begin, cell.begin, length) == 0;
        seen.numbers += is_number;
        seen.words += !is_number && could_be_name(cell);
        of_role[is_number ? HR_CSV_SIGNAL : hr_csv_role_of(cell)]++;
    }
    seen.is_coordinates = of_role[HR_CSV_X] > 1 ||
                          (of_role[HR_CSV_X] && hr_csv_cell_is(hr_csv_cell_of(row, 0), "coords"));
    return seen;
}

static void read_lines(hr_csv_text text, hr_csv_row *row, reading *self)
{
    int data = 0;
    for (hr_csv_text start = text; self->count < MOST_LINES && data < ENOUGH_DATA &&
                                   hr_csv_next_row(&text, self->delimiter, row);
         start = text) {
        line seen = describe(row);
        seen.start = start;
        seen.after = text;
        if (seen.filled > 0)
            self->lines[self->count++] = seen;
        if (seen.numbers > 0) {
            self->most_cells = HR_MAX(self->most_cells, seen.cells);
            self->most_filled = HR_MAX(self->most_filled, seen.filled);
            self->numbers += seen.numbers;
            data += seen.numbers > seen.words;
        }
    }
}

/* Whether it is as wide as the data, which a title seldom is. */
static bool fits(const reading *self, const line *header)
{
    return header->filled <= self->most_cells && header->cells >= self->most_filled;
}

static size_t merit(const reading *self, const line *header)
{
    bool names_most = 2 * header->words >= self->most_filled;
    return header->words + (fits(self, header) && names_most ? 2 * HR_CSV_MOST_COLUMNS : 0);
}

/* Among equals, the last before the data. */
static void choose_header(reading *self)
{
    bool has_data_since = false;
    self->header = HR_CSV_NONE;
    for (int i = 0; i < self->count; i++) {
        const line *next = &self->lines[i];
        if (next->is_coordinates && i > 0) {
            self->header = i;
            return;
        }
        size_t best = self->header == HR_CSV_NONE ? 0 : merit(self, &self->lines[self->header]);
        bool is_better =
            merit(self, next) > best ||
            (merit(self, next) == best && !has_data_since && next->numbers == 0 && !next->repeats);
        if (next->words > 0 && (next->words > next->numbers || i == 0) && is_better) {
            self->header = i;
            has_data_since = false;
        } else {
            has_data_since |= next->numbers > 0;
        }
    }
}

static bool is_likelier(const reading *a, const reading *b)
{
    if (a->header == HR_CSV_NONE || b->header == HR_CSV_NONE)
        return a->numbers > b->numbers;
    const line *own = &a->lines[a->header], *other = &b->lines[b->header];
    /* Decimal commas split a line too, into pieces that can pass for names. */
    if (b->delimiter == ',' && own->filled > 1 && own->numbers == 0 && a->numbers > 0 &&
        (fits(a, own) || other->numbers > 0))
        return true;
    if (fits(a, own) != fits(b, other))
        return fits(a, own) && (own->words > 1 || other->words == 1);
    return a->numbers != b->numbers && fits(a, own) ? a->numbers > b->numbers
                                                    : own->words > other->words;
}

/* A name for each of `count` columns. An empty cell continues the one before, as merged cells are
 * saved. */
static hr_strings names_in(const reading *self, int index, size_t count, hr_csv_row *row)
{
    hr_csv_text text = self->lines[index].start;
    hr_csv_next_row(&text, self->delimiter, row);
    hr_strings names = {0};
    for (size_t i = 0; i < count; i++) {
        hr_csv_cell cell = hr_csv_cell_of(row, i);
        char *name =
            cell.begin == cell.end && i > 0 ? hr_copy(names.items[i - 1]) : hr_csv_name_from(cell);
        HR_PUSH(names, name);
    }
    return names;
}

/* Leaves `row` at the header's last line. */
static void name_columns(const reading *self, hr_csv_row *row, hr_csv_columns *columns)
{
    const line *header = &self->lines[self->header];
    bool is_stacked = header->is_coordinates && self->header > 0;
    hr_strings parts = {0}, individuals = {0};
    if (is_stacked)
        parts = names_in(self, self->header - 1, header->filled, row);
    if (is_stacked && self->header > 1)
        individuals = names_in(self, self->header - 2, header->filled, row);
    if (individuals.count > 0 && !hr_csv_names_match(individuals.items[0], "individuals") &&
        !hr_csv_names_match(individuals.items[0], "individual"))
        hr_strings_free(&individuals);
    hr_csv_text text = header->start;
    hr_csv_next_row(&text, self->delimiter, row);
    if (is_stacked)
        hr_csv_name_stacked(&individuals, &parts, row, columns);
    else
        hr_csv_name_flat(row, columns);
    hr_strings_free(&parts);
    hr_strings_free(&individuals);
}

static hr_status take_header(const reading *self, hr_csv_text *text, hr_csv_row *row,
                             hr_csv_columns *columns, hr_error *error)
{
    if (self->count == 0)
        return text->ends_file ? HR_FAIL(error, HR_BAD_INPUT, "it is empty")
                               : HR_FAIL(error, HR_BAD_INPUT, "its first %s hold no whole line",
                                         hr_size_text(HR_CSV_LONGEST_LINE).text);
    if (self->header == HR_CSV_NONE)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "line %llu has values, but no header before it names the columns",
                       (unsigned long long)self->lines[0].start.line);
    const line *header = &self->lines[self->header];
    if (header->cells > HR_CSV_MOST_COLUMNS)
        return HR_FAIL(error, HR_BAD_INPUT, "line %llu has more than %d columns",
                       (unsigned long long)header->start.line, HR_CSV_MOST_COLUMNS);
    name_columns(self, row, columns);
    if (row->has_open_quote)
        return HR_FAIL(error, HR_BAD_INPUT, "line %llu has a quote that is never closed",
                       (unsigned long long)row->line);
    /* Below a stacked header, pandas gives the index's name a line of its own. */
    bool names_index = header->is_coordinates && self->header + 1 < self->count &&
                       header[1].filled == 1 && header[1].words == 1;
    *text = header[names_index].after;
    return HR_OK;
}

hr_status hr_csv_read_header(hr_csv_text *text, hr_csv_row *row, char *delimiter,
                             hr_csv_columns *columns, hr_error *error)
{
    enum { SAMPLE = 512 };
    size_t length = (size_t)(text->end - text->at);
    if (memchr(text->at, '\0', HR_MIN(length, SAMPLE)))
        return HR_FAIL(error, HR_BAD_INPUT,
                       "line 1: it is not text, or is UTF-16 without a byte-order mark; save it "
                       "as CSV in UTF-8");
    reading *both = HR_NEW(reading, 2), *best = both, *next = both + 1;
    for (const char *candidate = ",;\t|"; *candidate; candidate++) {
        bool is_settled = best->delimiter && best->header != HR_CSV_NONE &&
                          fits(best, &best->lines[best->header]);
        if (is_settled && !memchr(text->at, *candidate,
                                  (size_t)(best->lines[best->count - 1].after.at - text->at)))
            continue;
        memset(next, 0, sizeof *next);
        next->delimiter = *candidate;
        read_lines(*text, row, next);
        choose_header(next);
        if (!best->delimiter || is_likelier(next, best)) {
            reading *spare = best;
            best = next;
            next = spare;
        }
    }
    *delimiter = best->delimiter;
    hr_status status = take_header(best, text, row, columns, error);
    free(both);
    return status;
}
