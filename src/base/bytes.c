#include "base/bytes.h"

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
