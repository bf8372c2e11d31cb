/* How far a pipeline's stages look on tiles, in metres. */
#pragma once

#include "job/job.h"
#include "job/tile_step.h"

/* A field beside the source's where a pipeline has a wide reach: 1 for a row that is seen from
 * afar. */
extern const hr_field_spec hr_picked_field;

/* Beyond a unit's own rows, to which the stage reads all rows. */
double hr_distance_read(const hr_stage *stage);

/* The same, for the first of its two rounds. */
double hr_inner_distance(const hr_stage *stage);

/* 0 for a stage that makes no survey. */
double hr_wide_reach(const hr_stage *stage);

/* 0 for a stage that writes no raster. */
double hr_raster_cell(const hr_stage *stage);

/* Of one of the pipeline's rasters. */
double hr_cell_of_raster(const hr_pipeline *pipeline, const hr_field_spec *raster);

/* Whether it runs on the whole input as that is decoded, and so in no block. */
bool hr_runs_on_loading(const hr_stage *stage);

bool hr_keeps_sides(const hr_pipeline *pipeline);

static inline bool hr_is_raster(const hr_field_spec *spec)
{
    return spec->table && hr_equal(spec->table, HR_RASTERS);
}
