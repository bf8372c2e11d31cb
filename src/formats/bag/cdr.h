/* CDR, in which ROS 2 serialises messages: four bytes that give the byte order, then the fields,
 * each number aligned to its size. */
#pragma once

#include "base/bytes.h"
#include "formats/bag/bag.h"

/* Whatever is not there reads as zeros, and sets `cursor.overrun`. */
typedef struct {
    hr_cursor cursor;
    size_t size, widest_alignment;
    bool big_endian;
} hr_cdr;

hr_cdr hr_cdr_over(hr_span message);
uint64_t hr_cdr_number(hr_cdr *cdr, size_t size);
void hr_cdr_doubles(hr_cdr *cdr, double *values, size_t count);
hr_span hr_cdr_bytes(hr_cdr *cdr);
hr_span hr_cdr_text(hr_cdr *cdr); /* without its NUL */

/* Writing is little-endian. This empties `message` first. */
void hr_cdr_begin(hr_bytes *message);
void hr_cdr_put_number(hr_bytes *message, uint64_t value, size_t size);
void hr_cdr_put_floats(hr_bytes *message, const float *values, size_t count);
void hr_cdr_put_doubles(hr_bytes *message, const double *values, size_t count); /* NULL for zeros */
void hr_cdr_put_text(hr_bytes *message, const char *text);
