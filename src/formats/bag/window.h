/* Reading parts of a file that may be far larger than memory, or cut short. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* The most that one message or one chunk may hold. */
enum { HR_MOST_BAG_BLOCK = 1 << 30 };

/* The first failure that is the machine's and not the file's. Readers go on as if they had met
 * damage, and the bag reports this instead. */
typedef struct {
    hr_status status;
    hr_error error;
} hr_fault;

typedef struct {
    uint8_t *data;
    size_t capacity;
} hr_buffer;

/* Keeps the contents. */
bool hr_buffer_fit(hr_buffer *buffer, size_t size, hr_fault *fault);

typedef struct {
    int descriptor; /* owned; -1 for a file with nothing in it */
    uint64_t size;
    size_t least_read;
    hr_fault *fault;
    hr_buffer buffer;
    uint64_t start;
    size_t filled;
} hr_window;

hr_window hr_window_over(int descriptor, hr_fault *fault);
void hr_window_close(hr_window *window);

/* Lasts until the next view. NULL if the file does not have all of those bytes. */
const uint8_t *hr_window_view(hr_window *window, uint64_t offset, uint64_t size);

/* After a power loss a file may be as long as was meant, with zeros for what never got there. This
 * ends it before its final zeros, if there are at least `least` of them. */
void hr_window_drop_zeros(hr_window *window, uint64_t least);

/* Opens a regular file for reading, or gives -1 with errno set. */
int hr_open_regular(const char *path);
