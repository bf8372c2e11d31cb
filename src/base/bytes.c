#include "base/bytes.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

void hr_put(hr_bytes *bytes, const void *data, size_t size)
{
    bytes->items = hr_grow(bytes->items, &bytes->capacity, bytes->count + size, 1);
    if (size > 0)
        memcpy(bytes->items + bytes->count, data, size);
    bytes->count += size;
}

void hr_put_text(hr_bytes *bytes, const char *text)
{
    hr_put(bytes, text, strlen(text) + 1);
}

void hr_put_bytes(hr_bytes *bytes, const hr_bytes *more)
{
    uint64_t size = more->count;
    HR_PUT(bytes, size);
    hr_put(bytes, more->items, more->count);
}

/* The length of the well-formed UTF-8 character at `text`, or 0. */
static size_t character_length(const unsigned char *text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*text < 0x80)
        return *text != 0;
    size_t length = (size_t)__builtin_clz(~((unsigned)*text << 24));
    if (length < 2 || length > 4)
        return 0;
    uint32_t code = *text & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

void hr_put_as_utf8(hr_bytes *bytes, const char *text)
{
    const unsigned char *next = (const unsigned char *)(text ? text : "");
    for (;; next++) {
        const unsigned char *start = next;
        for (size_t length; (length = character_length(next)) > 0;)
            next += length;
        hr_put(bytes, start, (size_t)(next - start) + (*next == 0));
        if (*next == 0)
            return;
        char escaped[sizeof "\\xNN"];
        hr_put(bytes, escaped, (size_t)snprintf(escaped, sizeof escaped, "\\x%02x", *next));
    }
}

hr_cursor hr_cursor_over(const hr_bytes *bytes)
{
    return (hr_cursor){.next = bytes->items, .left = bytes->count};
}

void hr_take(hr_cursor *cursor, void *data, size_t size)
{
    if (size > cursor->left) {
        *cursor = (hr_cursor){.overrun = true};
        memset(data, 0, size);
    } else if (size > 0) {
        memcpy(data, cursor->next, size);
        cursor->next += size;
        cursor->left -= size;
    }
}

hr_bytes hr_take_bytes(hr_cursor *cursor)
{
    uint64_t size;
    HR_TAKE(cursor, size);
    if (size > cursor->left)
        *cursor = (hr_cursor){.overrun = true};
    if (cursor->overrun || size == 0)
        return (hr_bytes){0};
    hr_bytes taken = {.items = (unsigned char *)cursor->next, .count = size};
    cursor->next += size;
    cursor->left -= size;
    return taken;
}

const char *hr_take_text(hr_cursor *cursor)
{
    const char *text = (const char *)cursor->next;
    size_t length = cursor->left > 0 ? strnlen(text, cursor->left) : 0;
    if (length == cursor->left) {
        *cursor = (hr_cursor){.overrun = true};
        return "";
    }
    cursor->next += length + 1;
    cursor->left -= length + 1;
    return text;
}
