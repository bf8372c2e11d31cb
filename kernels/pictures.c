#include "kernels/pictures.h"

#include <stdlib.h>
#include <string.h>

static size_t room_for(const hr_pictures *pictures, hr_picture picture)
{
    return HR_DIVIDE_UP(hr_picture_span(picture, pictures->holds_pairs), HR_PICTURE_ALIGNMENT) *
           HR_PICTURE_ALIGNMENT;
}

static hr_status copy(const hr_pictures *pictures, void *to, const void *from, size_t bytes,
                      hr_error *error)
{
    if (pictures->stream)
        return hr_device_copy(pictures->stream, to, from, bytes, error);
    memcpy(to, from, bytes);
    return HR_OK;
}

static void release(const hr_pictures *pictures, void *pixels)
{
    if (pictures->stream)
        hr_device_free(pictures->stream, pixels);
    else
        free(pixels);
}

static hr_status reserve(hr_pictures *pictures, size_t bytes, hr_error *error)
{
    if (bytes <= pictures->capacity)
        return HR_OK;
    size_t capacity = HR_MAX(bytes, pictures->capacity + pictures->capacity / 2);
    void *larger = NULL;
    if (pictures->stream)
        HR_TRY(hr_device_alloc(pictures->stream, capacity, &larger, error));
    else if (!(larger = hr_alloc_data(capacity, 1, error)))
        return HR_NO_MEMORY;
    hr_status status =
        pictures->used ? copy(pictures, larger, pictures->pixels, pictures->used, error) : HR_OK;
    release(pictures, pictures->pixels);
    pictures->pixels = larger;
    pictures->capacity = capacity;
    return status;
}

hr_status hr_pictures_reserve(hr_pictures *pictures, size_t count, uint32_t height, uint32_t width,
                              hr_error *error)
{
    size_t each = room_for(pictures, (hr_picture){0, height, width});
    return reserve(pictures, count * each + HR_PICTURE_ALIGNMENT, error);
}

hr_status hr_pictures_add(hr_pictures *pictures, uint32_t height, uint32_t width, hr_error *error)
{
    hr_picture picture = {pictures->used, height, width};
    HR_TRY(reserve(pictures, pictures->used + room_for(pictures, picture) + HR_PICTURE_ALIGNMENT,
                   error));
    pictures->used += room_for(pictures, picture);
    HR_PUSH(pictures->list, picture);
    return HR_OK;
}

hr_status hr_pictures_add_copy(hr_pictures *pictures, const uint8_t *pixels, uint32_t height,
                               uint32_t width, hr_error *error)
{
    HR_TRY(hr_pictures_add(pictures, height, width, error));
    hr_picture added = pictures->list.items[pictures->list.count - 1];
    uint8_t *place = pictures->pixels + added.offset;
    size_t bytes = hr_picture_span(added, pictures->holds_pairs);
    if (pictures->stream)
        return hr_upload(pictures->stream, place, pixels, bytes, error);
    memcpy(place, pixels, bytes);
    return HR_OK;
}

hr_status hr_pictures_restart(hr_pictures *pictures, bool keep_last, hr_error *error)
{
    size_t count = pictures->list.count;
    pictures->list.count = pictures->used = 0;
    if (!keep_last || count == 0)
        return HR_OK;
    hr_picture last = pictures->list.items[count - 1];
    HR_PUSH(pictures->list, (hr_picture){0, last.height, last.width});
    pictures->used = room_for(pictures, last);
    /* Frames have one size, so the two places do not overlap. */
    return last.offset ? copy(pictures, pictures->pixels, pictures->pixels + last.offset,
                              hr_picture_span(last, pictures->holds_pairs), error)
                       : HR_OK;
}

void hr_pictures_free(hr_pictures *pictures)
{
    release(pictures, pictures->pixels);
    free(pictures->list.items);
    *pictures = (hr_pictures){0};
}
