#include "formats/bag/window.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

bool hr_buffer_fit(hr_buffer *buffer, size_t size, hr_fault *fault)
{
    if (buffer->data && size <= buffer->capacity)
        return true;
    size_t capacity = HR_MAX(size + size / 8, (size_t)4096);
    uint8_t *larger = realloc(buffer->data, capacity);
    if (!larger) {
        fault->status = HR_FAIL(&fault->error, HR_NO_MEMORY, "there is no memory for %s of it",
                                hr_size_text((double)size).text);
        return false;
    }
    *buffer = (hr_buffer){larger, capacity};
    return true;
}

int hr_open_regular(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat info;
    if (descriptor < 0 || fstat(descriptor, &info) != 0 || S_ISREG(info.st_mode))
        return descriptor;
    close(descriptor);
    errno = S_ISDIR(info.st_mode) ? EISDIR : ESPIPE;
    return -1;
}

hr_window hr_window_over(int descriptor, hr_fault *fault)
{
    struct stat info;
    uint64_t size = descriptor >= 0 && fstat(descriptor, &info) == 0 ? (uint64_t)info.st_size : 0;
    return (hr_window){.descriptor = descriptor, .size = size, .least_read = 8192, .fault = fault};
}

void hr_window_close(hr_window *window)
{
    if (window->descriptor >= 0)
        close(window->descriptor);
    free(window->buffer.data);
    *window = (hr_window){.descriptor = -1};
}

static bool fill(hr_window *window, size_t size)
{
    while (window->filled < size) {
        ssize_t got = pread(window->descriptor, window->buffer.data + window->filled,
                            size - window->filled, (off_t)(window->start + window->filled));
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0) {
            window->fault->status =
                HR_FAIL(&window->fault->error, HR_BAD_INPUT, "cannot read it: %s",
                        got < 0 ? strerror(errno) : "it became shorter");
            return false;
        }
        window->filled += (size_t)got;
    }
    return true;
}

const uint8_t *hr_window_view(hr_window *window, uint64_t offset, uint64_t size)
{
    if (offset > window->size || size > window->size - offset || size > HR_MOST_BAG_BLOCK ||
        window->fault->status != HR_OK)
        return NULL;
    if (window->filled && offset >= window->start &&
        offset + size <= window->start + window->filled)
        return window->buffer.data + (offset - window->start);
    size_t wanted = HR_MIN(HR_MAX(size, window->least_read), window->size - offset);
    window->start = offset;
    window->filled = 0;
    bool is_read = hr_buffer_fit(&window->buffer, wanted, window->fault) && fill(window, wanted);
    return is_read ? window->buffer.data : NULL;
}

void hr_window_drop_zeros(hr_window *window, uint64_t least)
{
    uint64_t end = window->size;
    for (size_t kept = 0; kept == 0 && end > 0;) {
        size_t size = HR_MIN(end, (uint64_t)65536);
        const uint8_t *piece = hr_window_view(window, end - size, size);
        if (!piece)
            return;
        for (kept = size; kept > 0 && piece[kept - 1] == 0;)
            kept--;
        end -= size - kept;
    }
    if (window->size - end >= least)
        window->size = end;
}
