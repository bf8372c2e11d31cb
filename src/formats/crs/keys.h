/* GeoTIFF keys as PROJ objects. For crs.c only. */
#pragma once

#include <proj.h>

#include "formats/crs/crs.h"

typedef struct {
    PJ *horizontal, *vertical; /* for the caller to destroy; NULL where the keys give none */
    hr_crs_kind kind;          /* what the keys say of a horizontal CRS that cannot be built */
    uint64_t identity;         /* likewise */
    int unknown_code;          /* a code that decides the unit and is not in PROJ's database */
    double metres_per_unit, vertical_metres_per_unit; /* 0 without a key for it */
    PJ *vertical_datum;                               /* stated without a vertical CRS */
} hr_keyed_crs;

hr_keyed_crs hr_crs_from_keys(PJ_CONTEXT *proj, const hr_crs_records *records);
