/* A unit's rim is the rows that its neighbours may need. Rims stay in memory up to a budget, and
 * beyond it in one nameless scratch file. Any thread may call these. */
#pragma once

#include "base/table.h"
#include "run/footprint.h"

typedef struct hr_rims hr_rims;
typedef struct hr_rim hr_rim;

hr_rims *hr_rims_create(uint64_t memory, const char *scratch_folder);
void hr_rims_destroy(hr_rims *rims);

/* Keeps `fields`, which must outlive the rim, of the rows within `area`; NULL means all. */
hr_status hr_rim_keep(hr_rims *rims, const hr_table *unit, const hr_field_specs *fields,
                      const hr_halo_area *area, hr_rim **kept, hr_error *error);

/* The border is the caller's to free even on failure. */
hr_status hr_rim_cut(const hr_rim *rim, const hr_halo_area *halo, hr_table *border,
                     hr_error *error);

/* Accepts NULL. */
void hr_rim_release(hr_rim *rim);
