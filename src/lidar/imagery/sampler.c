#include "lidar/imagery/sampler.h"

#include <stdlib.h>
#include <string.h>

#include "lidar/imagery/taps.h"

_Static_assert((int)HR_RASTER_CHANNELS == (int)HR_DRAPE_CHANNELS, "pixels pass as they are");

/* A patch has a rim of one pixel, for bilinear sampling. */
enum { SIDE = HR_PATCH_SIDE + 2, PIXELS = SIDE * SIDE, OPEN_PHOTOS = 6 };

typedef struct {
    hr_drape_patch view;
    uint16_t levels[HR_DRAPE_CHANNELS * PIXELS];
    uint8_t valid[PIXELS];
} patch;

typedef struct {
    const hr_photo *photo;
    hr_raster_reader *reader;
} open_photo;

typedef struct {
    const hr_sampling *sampling;
    const hr_sampled_points *points;
    hr_drape_sample *samples;
    size_t coloured;
    hr_nearby_photos nearby;
    open_photo open[OPEN_PHOTOS]; /* the last used first */
    patch own, lent;
    /* The pixels of `own` that its taps need and its photo lacks. */
    uint8_t is_gap[PIXELS];
    uint32_t gaps[PIXELS];
    double gap_places[2 * PIXELS];
    hr_error *error;
} sampler;

static hr_status bring_to_front(sampler *self, const hr_photo *photo)
{
    size_t at = 0;
    while (at < OPEN_PHOTOS - 1 && self->open[at].photo != photo)
        at++;
    open_photo found = self->open[at];
    memmove(self->open + 1, self->open, at * sizeof found);
    self->open[0] = found;
    if (found.photo == photo)
        return HR_OK;
    hr_raster_close(found.reader);
    self->open[0] = (open_photo){photo, NULL};
    return hr_raster_open(photo->path, &self->sampling->bands, &self->open[0].reader, self->error);
}

/* Reads the patch that the tap is in. */
static hr_status read_patch(sampler *self, const hr_photo *photo, hr_tap tap, patch *to)
{
    int rim = self->sampling->bilinear;
    int left = tap.x - tap.x % HR_PATCH_SIDE, top = tap.y - tap.y % HR_PATCH_SIDE;
    to->view = (hr_drape_patch){left - 1, top - 1, SIDE, SIDE, to->levels, to->valid, rim};
    memset(to->valid, 0, sizeof to->valid);

    hr_raster_window window = {HR_MAX(left - rim, 0), HR_MAX(top - rim, 0), .pitch = SIDE};
    window.width = left - window.left + HR_MIN(HR_PATCH_SIDE + rim, photo->header.width - left);
    window.height = top - window.top + HR_MIN(HR_PATCH_SIDE + rim, photo->header.height - top);
    size_t first = hr_drape_pixel(&to->view, (hr_tap){.x = window.left, .y = window.top});
    window.levels = to->levels + HR_DRAPE_CHANNELS * first;
    window.valid = to->valid + first;
    hr_status status = bring_to_front(self, photo);
    if (status == HR_OK)
        status = hr_raster_read(self->open[0].reader, &window, self->error);
    if (status != HR_OK)
        hr_error_prefix(self->error, "%s", photo->path);
    return status;
}

/* Moves the taps on valid pixels to the front, marks their places as done, and counts them. */
static size_t claim_taps(const patch *from, hr_tap *taps, size_t count, hr_places *places)
{
    size_t claimed = 0;
    for (size_t i = 0; i < count; i++) {
        if (!from->valid[hr_drape_pixel(&from->view, taps[i])])
            continue;
        places->done[taps[i].row] = 1;
        taps[claimed++] = taps[i];
    }
    return claimed;
}

static hr_status borrow_pixels(sampler *self, const hr_photo *lender, hr_places *gaps)
{
    size_t count;
    HR_TRY(hr_find_taps(gaps, lender, &count, self->error));
    for (size_t first = 0, some; first < count; first += some) {
        hr_tap *taps = gaps->taps + first;
        some = hr_taps_in_patch(taps, count - first);
        HR_TRY(read_patch(self, lender, *taps, &self->lent));
        size_t claimed = claim_taps(&self->lent, taps, some, gaps);
        for (size_t i = 0; i < claimed; i++) {
            size_t from = hr_drape_pixel(&self->lent.view, taps[i]), to = self->gaps[taps[i].row];
            memcpy(self->own.levels + HR_DRAPE_CHANNELS * to,
                   self->lent.levels + HR_DRAPE_CHANNELS * from,
                   HR_DRAPE_CHANNELS * sizeof(uint16_t));
            self->own.valid[to] = 1;
        }
    }
    return HR_OK;
}

static size_t find_gaps(sampler *self, const hr_photo *photo, const hr_tap *taps, size_t count)
{
    const hr_drape_patch *view = &self->own.view;
    size_t found = 0;
    memset(self->is_gap, 0, sizeof self->is_gap);
    for (size_t i = 0; i < 4 * count; i++) {
        uint64_t weight;
        size_t at = hr_drape_corner(view, taps[i / 4], i % 4, &weight);
        if (view->valid[at] || self->is_gap[at] || weight == 0)
            continue;
        int column = view->left + (int)(at % SIDE), row = view->top + (int)(at / SIDE);
        hr_photo_place(photo, column + 0.5, row + 0.5, self->gap_places + 2 * found);
        self->is_gap[at] = 1;
        self->gaps[found++] = (uint32_t)at;
    }
    return found;
}

/* A lender has the owner's coordinates. It must also have pixels no finer than half of the owner's,
 * or whether it is among the nearby photos at all could depend on the block. */
static bool can_lend(const hr_nearby_photo *lender, const hr_nearby_photo *owner)
{
    double corner[2], origin[2], pixel[2];
    if (lender == owner || !hr_routes_equal(lender->route, owner->route))
        return false;
    hr_photo_place(owner->photo, 0, 0, corner);
    hr_photo_pixel(lender->photo, corner, origin);
    for (int row = -1; row <= 1; row += 2) {
        hr_photo_place(owner->photo, 1, row, corner);
        hr_photo_pixel(lender->photo, corner, pixel);
        if (fmax(fabs(pixel[0] - origin[0]), fabs(pixel[1] - origin[1])) >= 1.9)
            return false;
    }
    return true;
}

static hr_status fill_gaps(sampler *self, const hr_nearby_photo *owner, const hr_tap *taps,
                           size_t count)
{
    size_t found = find_gaps(self, owner->photo, taps, count);
    if (found == 0)
        return HR_OK;
    hr_places gaps;
    hr_status status = hr_places_create(self->gap_places, found, &gaps, self->error);
    if (status == HR_OK)
        hr_places_moved(&gaps);
    for (size_t i = 0; i < self->nearby.count && status == HR_OK; i++)
        if (can_lend(&self->nearby.items[i], owner))
            status = borrow_pixels(self, self->nearby.items[i].photo, &gaps);
    hr_places_free(&gaps);
    return status;
}

static hr_status sample_photo(sampler *self, const hr_nearby_photo *owner, hr_places *places)
{
    size_t count;
    HR_TRY(hr_find_taps(places, owner->photo, &count, self->error));
    for (size_t first = 0, some; first < count; first += some) {
        hr_tap *taps = places->taps + first;
        some = hr_taps_in_patch(taps, count - first);
        HR_TRY(read_patch(self, owner->photo, *taps, &self->own));
        size_t claimed = claim_taps(&self->own, taps, some, places);
        if (self->sampling->bilinear && self->nearby.count > 1)
            HR_TRY(fill_gaps(self, owner, taps, claimed));
        HR_TRY(hr_drape(self->points->exec, &self->own.view, taps, claimed, self->samples,
                        self->error));
        self->coloured += claimed;
    }
    return HR_OK;
}

static void copy_places(const hr_sampled_points *points, double *xy)
{
    for (size_t row = 0; row < points->count; row++)
        memcpy(xy + 2 * row, points->xyz + 3 * row, 2 * sizeof *xy);
}

static hr_status sample_photos(sampler *self, double *xy, hr_places *places)
{
    const hr_sampling *sampling = self->sampling;
    const hr_sampled_points *points = self->points;
    copy_places(points, xy);
    HR_TRY(hr_atlas_nearby(sampling->atlas, sampling->mosaic, &points->frame,
                           hr_box_of_places(xy, points->count), hr_sampling_margin(sampling),
                           &self->nearby, self->error));
    for (size_t i = 0; i < self->nearby.count && self->coloured < points->count; i++) {
        const hr_nearby_photo *photo = &self->nearby.items[i];
        if (i == 0 || !hr_routes_equal(photo->route, photo[-1].route)) {
            copy_places(points, xy);
            HR_TRY(
                hr_follow_route(photo->route, points->exec->pool, xy, points->count, self->error));
            hr_places_moved(places);
        }
        HR_TRY(sample_photo(self, photo, places));
    }
    if (self->coloured < points->count && sampling->mosaic->unreadable)
        return HR_FAIL(self->error, HR_BAD_INPUT, "some points are on no image, unless on %s",
                       sampling->mosaic->unreadable);
    return HR_OK;
}

hr_status hr_sample_mosaic(const hr_sampling *sampling, const hr_sampled_points *points,
                           hr_drape_sample *samples, size_t *coloured, hr_error *error)
{
    sampler *self = HR_NEW(sampler, 1);
    self->sampling = sampling;
    self->points = points;
    self->samples = samples;
    self->error = error;
    hr_places places = {0};
    double *xy = hr_alloc_data(points->count, 2 * sizeof(double), error);
    hr_status status = xy ? hr_places_create(xy, points->count, &places, error) : HR_NO_MEMORY;
    if (status == HR_OK)
        status = sample_photos(self, xy, &places);
    *coloured = self->coloured;
    for (size_t i = 0; i < OPEN_PHOTOS; i++)
        hr_raster_close(self->open[i].reader);
    hr_places_free(&places);
    free(xy);
    free(self->nearby.items);
    free(self);
    return status;
}
