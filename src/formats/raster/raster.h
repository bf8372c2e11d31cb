/* Georeferenced images, through GDAL. Only local files are opened, and nothing is printed. A fault
 * of a file is HR_BAD_INPUT, with a message that leaves naming it to the caller. Any thread may
 * call these, each reader or writer from one at a time. */
#pragma once

#include <stdint.h>

#include "base/box.h"
#include "base/text.h"

/* Must succeed before anything else here is called. Fails with HR_BAD_USAGE. */
hr_status hr_raster_load(hr_error *error);

/* A file that a raster is read from. */
typedef struct {
    char *path;
    hr_box pixels; /* the columns and rows that depend on it */
} hr_raster_part;

typedef struct {
    int width, height;
    bool is_placed;         /* if not, there is no geotransform */
    double geotransform[6]; /* in GDAL's order */
    char *crs;              /* WKT, or empty */
    bool has_fourth_band;   /* that is not alpha */
    HR_LIST(hr_raster_part) parts;
} hr_raster_header;

/* Free `header` whatever the outcome. */
hr_status hr_raster_describe(const char *path, hr_raster_header *header, hr_error *error);
void hr_raster_header_free(hr_raster_header *header);

enum { HR_RASTER_CHANNELS = 4 };

/* Which bands, counted from 1, give red, green, blue and a fourth channel. */
typedef struct {
    int bands[HR_RASTER_CHANNELS]; /* 0 for the file's own colours, and for no fourth channel */
    double white;                  /* the value of full brightness; 0 to go by the bands' type */
} hr_band_choice;

typedef struct hr_raster_reader hr_raster_reader;

/* Close `reader` whatever the outcome; that accepts NULL. */
hr_status hr_raster_open(const char *path, const hr_band_choice *choice, hr_raster_reader **reader,
                         hr_error *error);
void hr_raster_close(hr_raster_reader *reader);

/* Pixels in memory, whose rows are `pitch` pixels apart. */
typedef struct {
    int left, top, width, height;
    size_t pitch;
    uint16_t *levels; /* HR_RASTER_CHANNELS a pixel, with white at 65535 */
    uint8_t *valid;   /* 0 where nodata, alpha or a mask says that there is no picture */
} hr_raster_window;

/* The window lies within the raster. Going from top to bottom is fastest. */
hr_status hr_raster_read(hr_raster_reader *reader, const hr_raster_window *window, hr_error *error);

/* A GeoTIFF of one float32 band. */
typedef struct {
    int width, height;
    double geotransform[6];
    const char *crs;   /* WKT, or empty */
    bool is_elevation; /* if not, it does not get the CRS's vertical part */
    const char *name, *unit;
    /* Gives whole rows, from the top down, with NaN where there is no value. */
    hr_status (*fill)(void *context, int top, int rows, float *values, hr_error *error);
    void *context;
} hr_geotiff_plan;

/* Trouble with the file is HR_OUTPUT_FAILED. */
hr_status hr_geotiff_write(const char *path, const hr_geotiff_plan *plan, hr_error *error);
