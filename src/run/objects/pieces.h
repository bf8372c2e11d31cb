/* Linking members. A piece is what one tile has of an object, as far as it is linked within that
 * tile. Links are between world cells, so they are the same wherever tiles end. */
#pragma once

#include "job/job.h"
#include "job/object_step.h"

typedef struct {
    int64_t x, y;
} hr_cell;

/* By x, then y. */
static inline int hr_compare_cells(hr_cell a, hr_cell b)
{
    return a.x != b.x ? (a.x < b.x ? -1 : 1) : (a.y > b.y) - (a.y < b.y);
}

typedef struct {
    hr_cell cell;
    uint64_t piece;
} hr_held_cell;
typedef HR_LIST(hr_held_cell) hr_held_cells; /* sorted */

typedef struct {
    hr_cell anchor; /* its first cell, which names it */
    hr_cell low, high;
    uint64_t first_row, end_row; /* its members lie among these */
    uint64_t hash;               /* of their values */
    hr_tally tally;
} hr_object_piece;
typedef HR_LIST(hr_object_piece) hr_object_pieces; /* sorted by anchor */

typedef struct {
    hr_object_pieces pieces;
    hr_held_cells cells;
    uint32_t *piece_of; /* for each member */
} hr_linked;

static inline const hr_object_step *hr_finder_of(const hr_pipeline *pipeline)
{
    return hr_on_objects(pipeline->finder->step);
}

int64_t hr_cell_steps(const hr_pipeline *pipeline);

/* Metres, along either axis, beyond which two members are never linked. */
double hr_link_reach(const hr_pipeline *pipeline);

/* The cells from `low` to `high`, in metres. */
hr_box hr_box_of_cells(const hr_pipeline *pipeline, hr_cell low, hr_cell high);

/* `members` are in order of their keys. Free `linked` even after a failure. */
hr_status hr_link_members(const hr_pipeline *pipeline, const hr_table *members, hr_linked *linked,
                          hr_error *error);
void hr_linked_free(hr_linked *linked);

/* Disjoint sets, as each number's parent. A set's root is its least number. */
uint32_t hr_root_of(uint32_t *parents, uint32_t number);

/* Unites the `piece` of each cell of `a` with that of every cell of `b` to which it is linked. */
void hr_unite_linked(const hr_held_cells *a, const hr_held_cells *b, uint32_t *parents);

void hr_add_tally(hr_tally *total, const hr_tally *more);

/* The id of the object with that anchor. Inputs that are not tiles may lie in one place, so theirs
 * also follow from `input`. */
int64_t hr_object_id(const hr_pipeline *pipeline, const char *input, hr_cell anchor);

bool hr_joins_inputs(const hr_pipeline *pipeline);
