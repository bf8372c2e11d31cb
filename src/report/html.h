/* Writing HTML and SVG. */
#pragma once

#include <stdint.h>

#include "base/bytes.h"
#include "base/text.h"

/* Like printf with %s, %d, %zu, %f and %g, except that every %s is escaped: it stays text in an
 * element or a quoted attribute. Only the format is markup. */
void hr_html(hr_bytes *html, const char *format, ...) HR_PRINTF(2);

/* One command of an SVG path, to the nearest whole unit. */
void hr_html_path_to(hr_bytes *html, char command, double x, double y);

void hr_html_base64(hr_bytes *html, const hr_bytes *data);

hr_short_text hr_grouped_text(uint64_t number); /* "100,000" */
hr_short_text hr_seconds_text(double seconds);  /* as hr_duration_text, and "12 ms" */
hr_short_text hr_number_text(double number);    /* three digits, or all before the point */

/* The greatest of 1, 2 or 5 times a power of ten that is at most `limit`. */
double hr_round_step(double limit);

/* A row of a chart's grid, with round times or row numbers from 0. */
void hr_show_axis(hr_bytes *html, double span, bool in_seconds);
