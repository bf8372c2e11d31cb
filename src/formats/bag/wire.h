/* Numbers in a stated byte order. Reading past the end gives zeros and sets `overrun`. */
#pragma once

#include <string.h>

#include "base/bytes.h"
#include "formats/bag/bag.h"

static inline hr_cursor hr_cursor_on(const uint8_t *data, size_t size)
{
    return (hr_cursor){data, data ? size : 0, !data};
}

static inline uint64_t hr_number_at(const uint8_t *data, size_t size, bool big_endian)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | data[big_endian ? i : size - 1 - i];
    return value;
}

static inline hr_span hr_take_span(hr_cursor *cursor, uint64_t size)
{
    if (cursor->overrun || size > cursor->left) {
        *cursor = (hr_cursor){.overrun = true};
        return (hr_span){(const uint8_t *)"", 0};
    }
    hr_span span = {cursor->next, (size_t)size};
    cursor->next += size;
    cursor->left -= size;
    return span;
}

static inline uint64_t hr_take_number(hr_cursor *cursor, size_t size, bool big_endian)
{
    hr_span span = hr_take_span(cursor, size);
    return hr_number_at(span.data, span.size, big_endian);
}

static inline uint64_t hr_take_little(hr_cursor *cursor, size_t size)
{
    return hr_take_number(cursor, size, false);
}

/* MCAP's strings, arrays and maps: a length of four bytes, then as many. */
static inline hr_span hr_take_counted(hr_cursor *cursor)
{
    return hr_take_span(cursor, hr_take_little(cursor, 4));
}

static inline bool hr_span_is(hr_span span, const char *text)
{
    return span.size == strlen(text) && memcmp(span.data, text, span.size) == 0;
}

static inline void hr_put_little(hr_bytes *bytes, uint64_t value, size_t size)
{
    uint8_t digits[8] = {0};
    for (size_t i = 0; i < size; i++)
        digits[i] = (uint8_t)(value >> 8 * i);
    hr_put(bytes, digits, size);
}
