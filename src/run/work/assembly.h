/* One input's result file while it is being written. It lives on the rank that computes the first
 * part, and parts are appended in order.  */
#pragma once

#include "formats/result_file.h"
#include "run/work/stages.h"

typedef struct hr_assembly hr_assembly;

hr_assembly *hr_assembly_create(const hr_pipeline *pipeline, uint64_t rows);

/* Deletes the file unless it has been finished. Accepts NULL. */
void hr_assembly_destroy(hr_assembly *assembly);

/* Only the task whose turn it is may call the functions that change the assembly. */
bool hr_assembly_awaits(const hr_assembly *assembly, uint32_t part);

/* Lays out the rasters. The first part's task calls this before any row is appended. */
void hr_assembly_place(hr_assembly *assembly, const hr_unit_run *run);

/* The result's attributes, for the first part's task to fill. */
hr_attributes *hr_assembly_attributes(hr_assembly *assembly);

/* Writes the next of the part's rows. */
hr_status hr_assembly_append(hr_assembly *assembly, const hr_part *part, const hr_table *rows,
                             hr_pool *pool, hr_error *error);

/* After the last part the file is closed, and only needs publishing. */
hr_status hr_assembly_end_part(hr_assembly *assembly, const hr_part *part, hr_pool *pool,
                               hr_error *error);
hr_status hr_assembly_publish(const hr_assembly *assembly, const char *path, hr_error *error);
