/* Drawing one pipeline's pictures from its results, within a time and a size. */
#pragma once

#include "formats/result_reader.h"
#include "formats/tree.h"
#include "report/pictures/canvas.h"
#include "run/folder/ledger.h"

typedef struct {
    hr_bytes *html;
    const char *output;
    const hr_section *section;
    HR_LIST(const hr_record *) finished;
    hr_node *recipe; /* NULL if no result can be read */

    double seconds, deadline;
    size_t last_byte;
    bool ample;    /* there is time for more and larger pictures */
    uint32_t side; /* the most pixels along an image */

    hr_result_reader *reader; /* the last opened */
    char *reader_name;
    bool hurried;     /* more time would have given more */
    hr_error trouble; /* why the first missing picture is missing */
} hr_panel;

bool hr_panel_has_room(const hr_panel *panel);

/* Whether to begin what will take about `seconds`. The first picture of its kind may overrun. */
bool hr_panel_affords(hr_panel *panel, double seconds, bool is_first);

/* For work that was sized to fit the time: false only once it has taken far longer. */
bool hr_panel_keeps_up(hr_panel *panel);

/* Sample `number` of `count`, spread evenly over the finished inputs: its place among them. */
size_t hr_panel_sample(const hr_panel *panel, size_t number, size_t count);

/* The record's result, until another is opened; or NULL, with the cause noted. */
hr_result_reader *hr_panel_open(hr_panel *panel, const hr_record *record);

/* From the open result. `field` may be NULL, which gives false as a failure does. */
bool hr_panel_read(hr_panel *panel, const hr_stored_field *field, uint64_t first, size_t rows,
                   hr_type type, void *values);

/* A field of the open result with `width` numbers in a row, or NULL. */
const hr_stored_field *hr_panel_field(const hr_panel *panel, const char *table, const char *name,
                                      uint32_t width);

/* Up to `most` evenly spaced rows as float64, for the caller to free. Sets `*count`. */
double *hr_panel_read_thinned(hr_panel *panel, const hr_stored_field *field, size_t most,
                              size_t *count);

/* Where the input that gave the result is now, for the caller to free; or NULL, with the cause
 * noted. It may read the whole input. */
char *hr_panel_find_input(hr_panel *panel, const hr_source *source, const hr_record *record);

/* About the time to read the whole input. */
double hr_seconds_to_read(const hr_record *record);

void hr_panel_note(hr_panel *panel, const char *name, const char *cause);

/* map.c, images.c and recordings.c */
void hr_show_tiles(hr_panel *panel);
void hr_show_images(hr_panel *panel);
void hr_show_recordings(hr_panel *panel);

/* boxes.c and pixels.c: the figures of one row of the open result's `table`. */

/* Its picture, with its boxes. `rgb` is NULL if the input could not be had. */
void hr_show_picture(hr_panel *panel, const char *table, uint64_t row, const uint8_t *rgb,
                     const uint32_t size[2], const char *caption);

/* Its flow and depth, and if asked its tensor. */
void hr_show_pixel_fields(hr_panel *panel, const char *table, uint64_t row, bool with_tensor);

/* The number of its boxes. */
uint64_t hr_count_boxes(hr_panel *panel, const char *table, uint64_t row);

/* signals.c and paths.c, of the open result. */
void hr_show_signals(hr_panel *panel);
void hr_show_paths(hr_panel *panel);
