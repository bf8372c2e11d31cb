/* What is particular to steps on tiles of points.
 *
 * A unit is cut into blocks. A call's table has the block's own rows and then its halo, nearest
 * first. Distances are along x or y, whichever is greater. The first `wanted_rows` are those that
 * are kept or that later steps read, and outputs have only that many rows. All rows within the
 * step's `reach` of them are in the table, in no fixed order. lidar/neighbourhood.h has the spatial
 * index that a block's steps share, and the way to ignore noise. */
#pragma once

#include "job/step.h"

/* A wide reach is made cheap by seeing only a few rows from afar. `thin` picks them, and `survey`
 * makes an overview of them, once for a unit, which every block's `run` then gets. */

typedef struct {
    const void *options;
    hr_exec exec;          /* never has a stream */
    const hr_table *table; /* on the host: those of the step's reads that come from the source */
    uint8_t *picked;       /* for each row; starts as 0, and is set to 1 */
} hr_thin_call;

typedef struct {
    const void *options;
    void *state;
    hr_exec exec; /* may have a stream, though the table is on the host */
    /* The fields that `thin` had, of the rows that it picks of everything within `wide_reach` of
     * `box`, in no fixed order. There may be none. Each file or part was thinned alone, so there
     * may also be others, near or far, which must not change the overview. */
    const hr_table *table;
    /* Holds every wanted row and every raster cell of the unit's blocks. Stray points can make it
     * huge and nearly empty. What the overview says of a place must not depend on it. */
    hr_box box;
    const hr_input *input;
    const double *metres_per_unit;
} hr_survey_call;

typedef struct hr_tile_step {
    /* These four go together. The overview at a place may depend on the picked rows within
     * `wide_reach` metres of it, which counts from a wanted row and does not add to `reach`. With a
     * `wide_reach` of 0 the others are not called. */
    double (*wide_reach)(const void *options);
    /* Must pick from a subset of rows all that it picks from the whole and that are there: the
     * lowest few of each world cell, say, with ties broken by coordinate. It runs on every decoded
     * row, so it has to be quick. */
    hr_status (*thin)(const hr_thin_call *call, hr_error *error);
    /* The overview is host memory. `forget` frees it, even after a failure, unless it is NULL. */
    hr_status (*survey)(const hr_survey_call *call, void **overview, hr_error *error);
    void (*forget)(void *overview);

    /* For a step that works in two rounds: metres, within its reach, to which the first is needed.
     */
    double (*inner_reach)(const void *options);

    /* For a step that writes float32 fields of the table HR_RASTERS: metres along a cell's side. */
    double (*raster_cell)(const void *options);

    /* If so, `run` gets all of one input and nothing else, as soon as that is decoded. It may read
     * only the source's fields, and its outputs reach neighbours as if they were the source's. */
    bool (*needs_whole_input)(const void *options);

    const struct hr_object_step *objects; /* see job/object_step.h */
} hr_tile_step;

#define HR_RASTERS "rasters"

/* A rectangle of world cells, north up. Cell (i, j) reaches from (i, j) × `cell` metres up to
 * (i + 1, j + 1) × `cell`. Value [y × width + x] is that of cell (west + x, north - y). */
typedef struct {
    double cell;
    int64_t west, north;
    size_t width, height;
} hr_window;

/* Something that a block's steps pass on to each other, and that ends with the block. */
typedef struct {
    void *data;
    void (*release)(void *data);
} hr_block_cache;

/* The source's field HR_ORIGIN tells rows apart. In the call's own input it is the row's number.
 * Other inputs add multiples of this, so that origins are in order of input name and then row. */
#define HR_ORIGIN "origin"
#define HR_ORIGINS_PER_INPUT ((int64_t)1 << 40)

/* A step may add rows to a side table with hr_call_add_rows. Its first field there is int64 and is
 * the key by which the result is sorted, value by value; no two rows of an input may share one. */
typedef struct hr_tile_call {
    size_t own_rows;   /* the first of the wanted rows; each of an input's is in just one block */
    size_t inner_rows; /* these first rows include all within `inner_reach` of the wanted ones */
    uint64_t input_rows;
    const hr_attributes *attributes; /* the input's: "crs" is its WKT, which may be empty */
    const void *overview;            /* from the step's `survey` */

    /* The block's share of the cells that cover the input's box; it may be empty. Rows within
     * `reach` of any place in them are in the table, and the overview covers them. A step that has
     * a window is run even if it has no wanted rows, or no rows at all. */
    hr_window window;
    const hr_table *rasters; /* see hr_call_raster */
    hr_block_cache *cache;
    struct hr_object *object; /* see job/object_step.h */
} hr_tile_call;

/* The window's values, on the host and NaN until set; NULL if the raster is not needed. The runner
 * stores them as they are, with a `geotransform` in the input's own units. */
static inline float *hr_call_raster(const hr_step_call *call, const char *name)
{
    const hr_field *field = call->tile->rasters ? hr_table_find(call->tile->rasters, name) : NULL;
    return field ? (float *)field->host : NULL;
}
