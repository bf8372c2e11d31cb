/* Steps on objects: sets of connected points, such as buildings, which may span any number of
 * tiles.
 *
 * One step of a pipeline finds them. Its `run` is that of any step on tiles, and lists the points
 * that could belong to one as rows of its table of members. Once all tiles have that, the runner
 * links the members into objects. The finder and the object steps after it are then called with
 * each whole object, on the rank that completes the result of the tile which owns it. */
#pragma once

#include "job/tile_step.h"
#include "kernels/points/lattice.h"

/* The first three fields of a table of members. */
#define HR_MEMBER_KEY "key"           /* 3 int64, never kept: its cell, and its row */
#define HR_MEMBER_ROW "row"           /* int64: in its input */
#define HR_MEMBER_POSITION "position" /* 3 float64 metres */

/* Members are linked if their cells, seen from above, are at most this many apart along each axis,
 * and the square of that distance is at most HR_LINK_SQUARED. */
enum { HR_LINK_CELLS = 3, HR_LINK_SQUARED = 10 };

/* A cell's side on the lattice, for members that are to be linked across about `gap` metres. */
static inline int64_t hr_link_cell_steps(double gap)
{
    return hr_to_lattice(gap / HR_LINK_CELLS);
}

static inline int64_t hr_cell_at(double metres, int64_t cell_steps)
{
    int64_t steps = hr_to_lattice(metres);
    return steps / cell_steps - (steps % cell_steps < 0);
}

/* Sums over members, from which the finder tells whether they make an object. */
typedef struct {
    int64_t count, sums[3];
} hr_tally;

/* In a call on one object, `table` has its members on the host, sorted by x, y and z, and
 * `tile->cache` passes on whatever the steps share. They add the object's rows to `sides`. */
typedef struct hr_object {
    int64_t id; /* from 1 to 2^52 */
    /* If they do not all fit the memory, `table` has only one, to say where the object is. */
    uint64_t member_count;
    uint64_t memory;
    hr_strings *texts; /* keeps the strings of those rows */
    /* Set by a step that leaves something out for want of memory, rather than fail the tile. The
     * object is then done again, with more. */
    bool lacks_memory;
    bool has_most_memory; /* so that is the last try of this run */
} hr_object;

typedef struct hr_object_step {
    /* Only the finder has these. Its `prepare` sets `fingerprint` from all options that change its
     * members, so that another value of any other decodes nothing. Its int64 field of the source's
     * own table gets each point's id, or 0. */
    const char *members; /* a side table */
    const char *table;   /* the side table with a row for each object, its int64 id first */
    const char *if_none; /* advice for when there are no objects */
    double (*gap)(const void *options);
    void (*tally)(const void *options, const hr_table *members, size_t first, size_t count,
                  int64_t sums[3]);
    bool (*accepts)(const void *options, const hr_tally *tally);
    size_t bytes_per_member; /* that its `run` takes */

    hr_status (*run)(const hr_step_call *call, hr_error *error);
} hr_object_step;

/* NULL for other steps. */
static inline const hr_object_step *hr_on_objects(const hr_step *step)
{
    return step->tile ? step->tile->objects : NULL;
}

/* Whether the field exists only once objects have been joined. */
static inline bool hr_waits_for_objects(const hr_step *writer, const hr_field_spec *spec)
{
    const hr_object_step *objects = hr_on_objects(writer);
    return objects && !(objects->members && spec->table && hr_equal(spec->table, objects->members));
}
