#include "lidar/imagery/atlas.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* A reprojected box is found from a grid of places in it, and grown by a share of its size. */
enum { GRID_SIDE = 17, GRID_PLACES = GRID_SIDE * GRID_SIDE };
static const double BULGE = 1e-3;

/* Two CRSs that put a photo's corners this close, in metres, are the same but for their spelling.
 */
static const double SAME_PLACE = 1e-3;

typedef struct {
    char *from, *to;
    hr_reprojection *reprojection;
} known_way;

struct hr_atlas {
    pthread_mutex_t lock;
    HR_LIST(hr_mosaic *) mosaics;
    HR_LIST(known_way) ways;
};

hr_atlas *hr_atlas_create(void)
{
    hr_atlas *atlas = HR_NEW(hr_atlas, 1);
    pthread_mutex_init(&atlas->lock, NULL);
    return atlas;
}

void hr_atlas_destroy(hr_atlas *atlas)
{
    if (!atlas)
        return;
    for (size_t i = 0; i < atlas->mosaics.count; i++) {
        hr_mosaic_free(atlas->mosaics.items[i]);
        free(atlas->mosaics.items[i]);
    }
    for (size_t i = 0; i < atlas->ways.count; i++) {
        hr_reprojection_destroy(atlas->ways.items[i].reprojection);
        free(atlas->ways.items[i].from);
        free(atlas->ways.items[i].to);
    }
    free((void *)atlas->mosaics.items);
    free(atlas->ways.items);
    pthread_mutex_destroy(&atlas->lock);
    free(atlas);
}

static hr_status recall_mosaic(hr_atlas *atlas, const char *pattern, const hr_mosaic **mosaic,
                               hr_error *error)
{
    for (size_t i = 0; i < atlas->mosaics.count; i++) {
        *mosaic = atlas->mosaics.items[i];
        if (hr_equal((*mosaic)->pattern, pattern))
            return HR_OK;
    }
    hr_mosaic *found = HR_NEW(hr_mosaic, 1);
    hr_status status = hr_mosaic_find(pattern, found, error);
    if (status != HR_OK) {
        hr_mosaic_free(found);
        free(found);
        return status;
    }
    HR_PUSH(atlas->mosaics, found);
    *mosaic = found;
    return HR_OK;
}

hr_status hr_atlas_mosaic(hr_atlas *atlas, const char *pattern, const hr_mosaic **mosaic,
                          hr_error *error)
{
    pthread_mutex_lock(&atlas->lock);
    hr_status status = recall_mosaic(atlas, pattern, mosaic, error);
    pthread_mutex_unlock(&atlas->lock);
    return status;
}

static hr_reprojection *recall_way(hr_atlas *atlas, const char *from, const char *to)
{
    pthread_mutex_lock(&atlas->lock);
    size_t i = 0;
    while (i < atlas->ways.count &&
           !(hr_equal(atlas->ways.items[i].from, from) && hr_equal(atlas->ways.items[i].to, to)))
        i++;
    if (i == atlas->ways.count)
        HR_PUSH(atlas->ways,
                (known_way){hr_copy(from), hr_copy(to), hr_reprojection_create(from, to)});
    hr_reprojection *found = atlas->ways.items[i].reprojection;
    pthread_mutex_unlock(&atlas->lock);
    return found;
}

hr_status hr_follow_route(hr_route route, hr_pool *pool, double *xy, size_t count, hr_error *error)
{
    for (size_t i = 0; i < 2 * count; i++)
        xy[i] *= route.factor;
    return route.reprojection ? hr_reproject(route.reprojection, pool, xy, count, error) : HR_OK;
}

/* Takes the short route if the long one leads to the same places. */
static hr_status try_shortcut(const hr_photo *photo, hr_route shortcut, hr_route *route,
                              hr_error *error)
{
    double corners[8], moved[8];
    for (size_t i = 0; i < 4; i++)
        hr_photo_place(photo, i & 1 ? photo->header.width : 0, i & 2 ? photo->header.height : 0,
                       corners + 2 * i);
    for (size_t i = 0; i < 8; i++)
        moved[i] = corners[i] / shortcut.factor;
    HR_TRY(hr_follow_route(*route, NULL, moved, 4, error));
    for (size_t i = 0; i < 8; i++)
        if (!(fabs(moved[i] - corners[i]) * photo->crs.metres_per_unit < SAME_PLACE))
            return HR_OK;
    *route = shortcut;
    return HR_OK;
}

static double factor_to(const hr_point_frame *frame, const hr_crs_part *crs)
{
    return crs->metres_per_unit > 0 ? frame->metres_per_unit / crs->metres_per_unit : 1;
}

hr_status hr_atlas_route(hr_atlas *atlas, const hr_point_frame *frame, const hr_photo *photo,
                         hr_route *route, hr_error *error)
{
    bool is_planar = photo->kind == HR_CRS_PLANAR;
    *route = (hr_route){1, NULL};
    if (photo->kind == HR_CRS_NONE || (frame->crs.kind != HR_CRS_PLANAR && is_planar))
        return HR_OK;
    if (frame->crs.kind != HR_CRS_PLANAR)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "it is in %s, and the points have no CRS to reproject from",
                       photo->crs.name);
    hr_route shortcut = {factor_to(frame, &photo->crs), NULL};
    if (is_planar && photo->crs.identity == frame->crs.horizontal.identity) {
        *route = shortcut;
        return HR_OK;
    }
    *route = (hr_route){factor_to(frame, &frame->crs.horizontal),
                        recall_way(atlas, frame->wkt, photo->header.crs)};
    return is_planar ? try_shortcut(photo, shortcut, route, error) : HR_OK;
}

/* A box that stray points have stretched beyond a projection's domain could lie anywhere. */
static hr_status move_box(hr_route route, hr_box box, hr_box *moved, hr_error *error)
{
    double places[2 * GRID_PLACES];
    for (size_t i = 0; i < GRID_PLACES; i++) {
        size_t steps[2] = {i % GRID_SIDE, i / GRID_SIDE};
        for (size_t axis = 0; axis < 2; axis++)
            places[2 * i + axis] = box.low[axis] + (box.high[axis] - box.low[axis]) *
                                                       (double)steps[axis] / (GRID_SIDE - 1);
    }
    HR_TRY(hr_follow_route(route, NULL, places, GRID_PLACES, error));
    *moved = hr_box_of_places(places, GRID_PLACES);
    if (route.reprojection)
        *moved = hr_box_grown(
            *moved, BULGE * fmax(moved->high[0] - moved->low[0], moved->high[1] - moved->low[1]));
    for (size_t i = 0; i < HR_COUNT_OF(places); i++)
        if (!isfinite(places[i]))
            *moved = (hr_box){{-1e12, -1e12}, {1e12, 1e12}};
    return HR_OK;
}

hr_status hr_atlas_nearby(hr_atlas *atlas, const hr_mosaic *mosaic, const hr_point_frame *frame,
                          hr_box box, double margin, hr_nearby_photos *nearby, hr_error *error)
{
    hr_route last = {0};
    hr_box moved = hr_box_empty();
    for (size_t i = 0; i < mosaic->photos.count && !hr_box_is_empty(box); i++) {
        hr_nearby_photo one = {.photo = &mosaic->photos.items[i]};
        if (hr_atlas_route(atlas, frame, one.photo, &one.route, error) != HR_OK ||
            (!hr_routes_equal(one.route, last) &&
             move_box(one.route, box, &moved, error) != HR_OK)) {
            hr_error_prefix(error, "%s", one.photo->path);
            return HR_BAD_INPUT;
        }
        last = one.route;
        one.pixels = hr_box_grown(hr_photo_pixels(one.photo, moved), margin);
        if (hr_photo_is_near(one.photo, one.pixels, 0))
            HR_PUSH(*nearby, one);
    }
    return HR_OK;
}
