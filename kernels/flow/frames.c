#include "kernels/flow/frames.h"

enum { MOST_PIXELS = 1 << 28, LONGEST_SIDE = 1 << 16 };

hr_status hr_check_frames(const hr_picture_view *pictures, hr_error *error)
{
    const hr_picture *first = pictures->each - pictures->has_previous;
    uint32_t width = first->width, height = first->height;
    if (HR_MIN(width, height) == 0 || HR_MAX(width, height) > LONGEST_SIDE ||
        (uint64_t)width * height > MOST_PIXELS)
        return HR_FAIL(
            error, HR_BAD_INPUT,
            "frames to compare may have 1 to %d pixels a side and %d in all, not %u x %u",
            LONGEST_SIDE, MOST_PIXELS, width, height);
    for (const hr_picture *frame = first; frame < pictures->each + pictures->count; frame++)
        if (frame->width != width || frame->height != height)
            return HR_FAIL(error, HR_BAD_INPUT, "the frames change size, from %u x %u to %u x %u",
                           width, height, frame->width, frame->height);
    return HR_OK;
}
