#include "formats/csv/decimals.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    char mark;      /* that some number leaves no doubt of */
    bool has_whole; /* a number without either, in a column that also has doubtful ones */
    bool wholes[HR_CSV_MOST_COLUMNS + 1], doubts[HR_CSV_MOST_COLUMNS + 1];
    hr_csv_row row;
} evidence;

static void weigh_row(evidence *found, const hr_csv_row *row, char delimiter)
{
    for (size_t i = 0; i < row->cells && !found->mark; i++) {
        hr_csv_cell cell = hr_csv_cell_of(row, i);
        hr_csv_number with_point, with_comma;
        bool takes_point = hr_csv_any_number(cell, '.', &with_point);
        bool takes_comma = hr_csv_any_number(cell, ',', &with_comma);
        /* Several groups alone, as in a date or an address, prove nothing. */
        if (takes_point && with_point.has_mark && (!takes_comma || delimiter == ','))
            found->mark = '.';
        else if (takes_comma && with_comma.has_mark && !takes_point)
            found->mark = ',';
        else if (takes_point && takes_comma)
            (with_point.has_mark || with_comma.has_mark ? found->doubts : found->wholes)[i] = true;
        found->has_whole |= found->doubts[i] && found->wholes[i];
    }
}

/* 0 if it cannot be told. Where every number is like 1,234, custom decides, unless whole numbers
 * among them suggest thousands. */
static char find_mark(char seen, const hr_csv_row *row, hr_csv_text after, char delimiter)
{
    evidence *found = HR_NEW(evidence, 1);
    weigh_row(found, row, delimiter);
    while (!found->mark && hr_csv_next_row(&after, delimiter, &found->row))
        weigh_row(found, &found->row, delimiter);
    bool is_custom = seen == '.' ? delimiter != ';' || !found->has_whole
                                 : delimiter == ';' || (delimiter != ',' && !found->has_whole);
    char mark = (char)(found->mark ? found->mark : is_custom ? seen : 0);
    free(found);
    return mark;
}

hr_status hr_csv_parse_cell(hr_csv_decimals *decimals, hr_csv_cell cell, const hr_csv_row *row,
                            hr_csv_text after, char delimiter, double *value, hr_error *error)
{
    size_t length = (size_t)(cell.end - cell.begin);
    bool has_comma = memchr(cell.begin, ',', length);
    if (!decimals->mark && (has_comma || memchr(cell.begin, '.', length)) &&
        hr_csv_is_number(cell) &&
        !(decimals->mark = find_mark(has_comma ? ',' : '.', row, after, delimiter)))
        return HR_FAIL(error, HR_BAD_INPUT,
                       "could have decimals or thousands; set `decimal` to point or comma");
    hr_csv_number number;
    bool is_number = hr_csv_any_number(cell, decimals->mark == ',' ? ',' : '.', &number);
    if (!is_number && !hr_csv_is_number(cell))
        return HR_FAIL(error, HR_BAD_INPUT, "is not a number");
    decimals->may_group |= is_number && number.has_mark && number.other_marks > 0;
    if (!is_number || (number.other_marks > 0 && !decimals->may_group))
        return HR_FAIL(error, HR_BAD_INPUT,
                       "does not go with the decimal %s of the other numbers%s",
                       decimals->mark == ',' ? "comma" : "point",
                       is_number ? "; if it has thousands, confirm that with `decimal`" : "");
    *value = number.value;
    return HR_OK;
}
