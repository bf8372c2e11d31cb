/* Hashes that are equal for one CRS however it is spelled. For crs.c only. */
#pragma once

#include <proj.h>
#include <stdint.h>

/* Of a geodetic or projected CRS: its datum, ellipsoid and projection, but not its unit. */
uint64_t hr_horizontal_identity(PJ_CONTEXT *proj, const PJ *crs);

/* 0 for a datum that is called unknown. */
uint64_t hr_datum_identity(PJ_CONTEXT *proj, const PJ *datum);
