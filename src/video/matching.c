/* Shortest augmenting paths with potentials, a row at a time. Each row has a further column of its
 * own, which stands for no match. */
#include "video/matching.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

typedef struct {
    int row; /* that holds it, or -1 */
    double price;
    /* During one row's search. */
    double distance;
    int reached_from;
    bool settled;
} column;

typedef struct {
    const hr_choices *choices;
    int real_columns;
    column *columns;
    int *column_of;
    double *row_price;
    int *reached, reached_count;
} solver;

static void reach(solver *s, int row, hr_choice choice, double distance)
{
    column *c = &s->columns[choice.column];
    distance += choice.cost - s->row_price[row] - c->price;
    if (c->settled || distance >= c->distance)
        return;
    if (isinf(c->distance))
        s->reached[s->reached_count++] = choice.column;
    c->distance = distance;
    c->reached_from = row;
}

static void reach_from(solver *s, int row, double distance)
{
    const size_t *ends = s->choices->row_ends.items;
    for (size_t i = row ? ends[row - 1] : 0; i < ends[row]; i++)
        reach(s, row, s->choices->choices.items[i], distance);
    reach(s, row, (hr_choice){s->real_columns + row, 1}, distance);
}

/* Among equals a free column wins, which ends the search. */
static column *settle_nearest(const solver *s)
{
    column *nearest = NULL;
    for (int i = 0; i < s->reached_count; i++) {
        column *c = &s->columns[s->reached[i]];
        if (!c->settled && (!nearest || c->distance < nearest->distance ||
                            (c->distance == nearest->distance && c->row < 0 && nearest->row >= 0)))
            nearest = c;
    }
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the new row's own column is free */
    nearest->settled = true;
    return nearest;
}

static void add_row(solver *s, int row)
{
    s->reached_count = 0;
    reach_from(s, row, 0);
    column *end = settle_nearest(s);
    for (; end->row >= 0; end = settle_nearest(s))
        reach_from(s, end->row, end->distance);

    double length = end->distance;
    s->row_price[row] += length;
    for (int i = 0; i < s->reached_count; i++) {
        column *c = &s->columns[s->reached[i]];
        if (c->settled && c != end) {
            s->row_price[c->row] += length - c->distance;
            c->price -= length - c->distance;
        }
        c->settled = false;
        c->distance = INFINITY;
    }
    for (int taken = (int)(end - s->columns); taken >= 0;) {
        int taker = s->columns[taken].reached_from, given_up = s->column_of[taker];
        s->columns[taken].row = taker;
        s->column_of[taker] = taken;
        taken = given_up;
    }
}

int *hr_match(const hr_choices *choices, int columns)
{
    size_t rows = choices->row_ends.count, all_columns = (size_t)columns + rows;
    solver s = {.choices = choices,
                .real_columns = columns,
                .columns = HR_NEW(column, all_columns),
                .column_of = HR_NEW(int, rows),
                .row_price = HR_NEW(double, rows),
                .reached = HR_NEW(int, all_columns)};
    for (size_t i = 0; i < all_columns; i++)
        s.columns[i] = (column){.row = -1, .distance = INFINITY};
    for (size_t row = 0; row < rows; row++) {
        s.column_of[row] = -1;
        add_row(&s, (int)row);
    }
    for (size_t row = 0; row < rows; row++)
        if (s.column_of[row] >= columns)
            s.column_of[row] = -1;
    free(s.columns);
    free(s.row_price);
    free(s.reached);
    return s.column_of;
}
