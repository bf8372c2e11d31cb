#pragma once

#include "formats/image/codec.h"

/* Both give 0 if there is none, or the metadata is damaged. */
int hr_exif_orientation(hr_span exif);
int hr_xmp_orientation(hr_span xmp);

static inline bool hr_is_turned(int orientation)
{
    return orientation >= 2 && orientation <= 8;
}

static inline bool hr_is_sideways(int orientation)
{
    return orientation >= 5 && orientation <= 8;
}

void hr_turn_upright(const hr_image_header *header, const uint8_t *stored, uint8_t *upright);
