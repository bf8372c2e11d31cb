#include "formats/image/orientation.h"

#include <string.h>

#include "base/memory.h"

enum { ORIENTATION_TAG = 0x112, ENTRY_BYTES = 12, LONG_TYPE = 4, BLOCK = 32 };

int hr_exif_orientation(hr_span exif)
{
    while (exif.size >= 6 && memcmp(exif.data, "Exif\0", 6) == 0)
        exif = (hr_span){exif.data + 6, exif.size - 6};
    if (exif.size < 8 || (memcmp(exif.data, "II", 2) != 0 && memcmp(exif.data, "MM", 2) != 0))
        return 0;
    bool big = exif.data[0] == 'M';
    size_t at = hr_number_at(exif.data + 4, 4, big);
    if (at > exif.size - 2)
        return 0;
    size_t entries =
        HR_MIN(hr_number_at(exif.data + at, 2, big), (exif.size - at - 2) / ENTRY_BYTES);
    for (size_t i = 0; i < entries; i++) {
        const uint8_t *entry = exif.data + at + 2 + i * ENTRY_BYTES;
        if (hr_number_at(entry, 2, big) != ORIENTATION_TAG)
            continue;
        uint32_t value =
            hr_number_at(entry + 8, hr_number_at(entry + 2, 2, big) == LONG_TYPE ? 4 : 2, big);
        return value >= 1 && value <= 8 ? (int)value : 1;
    }
    return 0;
}

int hr_xmp_orientation(hr_span xmp)
{
    static const char *const forms[] = {"tiff:Orientation=\"", "tiff:Orientation>"};
    for (size_t i = 0; i < HR_COUNT_OF(forms) && xmp.size > 0; i++) {
        size_t length = strlen(forms[i]);
        const uint8_t *found = memmem(xmp.data, xmp.size - 1, forms[i], length);
        if (found && found[length] >= '1' && found[length] <= '8')
            return found[length] - '0';
    }
    return 0;
}

/* In square blocks, so that a quarter turn reads each line of the cache once. */
void hr_turn_upright(const hr_image_header *header, const uint8_t *stored, uint8_t *upright)
{
    int turn = header->orientation;
    bool from_right = turn == 2 || turn == 3 || turn == 7 || turn == 8;
    bool from_bottom = turn == 3 || turn == 4 || turn == 6 || turn == 7;
    ptrdiff_t row_bytes = (ptrdiff_t)header->width * 3;
    const uint8_t *corner = stored + (from_right ? row_bytes - 3 : 0) +
                            (from_bottom ? (header->height - 1) * row_bytes : 0);
    ptrdiff_t along = from_right ? -3 : 3, down = from_bottom ? -row_bytes : row_bytes;
    bool sideways = hr_is_sideways(turn);
    ptrdiff_t x_step = sideways ? down : along, y_step = sideways ? along : down;
    ptrdiff_t height = sideways ? header->width : header->height;
    ptrdiff_t width = sideways ? header->height : header->width;
    for (ptrdiff_t top = 0; top < height; top += BLOCK)
        for (ptrdiff_t left = 0; left < width; left += BLOCK)
            for (ptrdiff_t y = top; y < HR_MIN(top + BLOCK, height); y++)
                for (ptrdiff_t x = left; x < HR_MIN(left + BLOCK, width); x++)
                    memcpy(upright + (y * width + x) * 3, corner + y * y_step + x * x_step, 3);
}
