/* Finding the places that lie on a photo, and grouping them by the patch that is read for them.
 * Patches are fixed to the photo, so a pixel's value cannot depend on which points asked for it. */
#pragma once

#include "kernels/drape/drape.h"
#include "lidar/imagery/mosaic.h"

enum { HR_PATCH_SIDE = 256, HR_PLACES_PER_RUN = 4096 };

/* Places in a photo's CRS. */
typedef struct {
    size_t count;
    const double *xy;
    uint8_t *done; /* 1 for those that need no photo any more */
    hr_box *runs;  /* of each HR_PLACES_PER_RUN in turn, so that most can be passed over */
    hr_tap *taps;  /* room for `count` */
} hr_places;

/* Free `places` whatever the outcome. Call hr_places_moved once `xy` is set, or has changed. */
hr_status hr_places_create(const double *xy, size_t count, hr_places *places, hr_error *error);
void hr_places_moved(hr_places *places);
void hr_places_free(hr_places *places);

/* Sets the first `count` taps to the places on the photo that are not done, patch by patch from its
 * top down. */
hr_status hr_find_taps(hr_places *places, const hr_photo *photo, size_t *count, hr_error *error);

/* How many of the taps are in the first one's patch. */
size_t hr_taps_in_patch(const hr_tap *taps, size_t count);
