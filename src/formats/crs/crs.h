/* Coordinate reference systems, understood through PROJ and never through the network. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/bytes.h"

#define HR_METRES_PER_FOOT 0.3048
#define HR_METRES_PER_US_FOOT (1200.0 / 3937.0)

/* A CRS as a file stores it. Any part may be empty. */
typedef struct {
    hr_bytes wkt;
    hr_bytes keys, doubles; /* GeoTIFF's key directory and its numbers, little-endian */
    bool prefers_wkt;       /* where there are both */
} hr_crs_records;

void hr_crs_records_free(hr_crs_records *records);

typedef enum {
    HR_CRS_NONE,       /* though units may be stated */
    HR_CRS_PLANAR,     /* projected, or a site's own grid */
    HR_CRS_GEOGRAPHIC, /* longitude and latitude */
    HR_CRS_GEOCENTRIC,
    HR_CRS_UNREADABLE,
} hr_crs_kind;

/* The horizontal or the vertical part of a CRS. Numbers are 0 where the file does not say. */
typedef struct {
    /* The same however it is spelled: a hash of the datum and any projection, but not the unit. */
    uint64_t identity;
    double metres_per_unit;
    char name[96];
} hr_crs_part;

typedef struct {
    hr_crs_kind kind;
    hr_crs_part horizontal, vertical;
    char problem[256]; /* why it is unreadable */
} hr_crs;

/* Unless NULL, `wkt` gets a string to free, empty if there is no CRS that can be written. Answers
 * are remembered, and records that are empty never start PROJ. For any thread. */
void hr_crs_describe(const hr_crs_records *records, hr_crs *crs, char **wkt);

/* The WKT 1 that LAS 1.4 asks for, of a code such as "EPSG:2154+5720", for the caller to free. */
hr_status hr_crs_wkt(const char *code, char **wkt, hr_error *error);
