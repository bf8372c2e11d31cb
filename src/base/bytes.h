/* Building and reading messages and records. Values are in the machine's own byte order. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/memory.h"

typedef HR_LIST(unsigned char) hr_bytes;

void hr_put(hr_bytes *bytes, const void *data, size_t size);
void hr_put_text(hr_bytes *bytes, const char *text);
#define HR_PUT(bytes, value) hr_put(bytes, &(value), sizeof(value))

/* With their size before them, for hr_take_bytes. */
void hr_put_bytes(hr_bytes *bytes, const hr_bytes *more);

/* As hr_put_text, for readers that must decode it: a byte that is not UTF-8 becomes \xNN. */
void hr_put_as_utf8(hr_bytes *bytes, const char *text);

/* Reading past the end gives zeros and empty strings, and sets `overrun`. */
typedef struct {
    const unsigned char *next;
    size_t left;
    bool overrun;
} hr_cursor;

hr_cursor hr_cursor_over(const hr_bytes *bytes);
void hr_take(hr_cursor *cursor, void *data, size_t size);
#define HR_TAKE(cursor, value) hr_take(cursor, &(value), sizeof(value))

/* Both point into the bytes being read. */
const char *hr_take_text(hr_cursor *cursor);
hr_bytes hr_take_bytes(hr_cursor *cursor);
