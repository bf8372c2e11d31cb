#include "video/slam/view.h"

#include <stdlib.h>

/* About five times what sensor noise of two grey levels gives. */
enum { WEAKEST_CORNER = 80, SMALLEST_CELL = 6 };

/* In a dim picture, corners count down to a share of one of the strongest, or to this. */
enum { WEAKEST_DIM_CORNER = 24, DIM_SHARE = 32, STRONGEST = 12 };

/* A patch is cut anew once it has stretched, or its likeness fallen, this far. */
static const float MOST_STRETCH = 0.2F, STALE_LIKENESS = 0.93F;

hr_status hr_view_create(const hr_exec *exec, hr_picture size, hr_camera camera, hr_view *view,
                         hr_error *error)
{
    *view = (hr_view){0};
    HR_TRY(hr_pyramid_create(exec, size.height, size.width, &view->left, error));
    double shrink = view->left.shrink, offset = (shrink - 1) / 2;
    view->camera = (hr_camera){camera.fx / shrink,
                               camera.fy / shrink,
                               (camera.cx - offset) / shrink,
                               (camera.cy - offset) / shrink,
                               (camera.right_cx - offset) / shrink,
                               camera.baseline};
    return camera.baseline > 0
               ? hr_pyramid_create(exec, size.height, size.width, &view->right, error)
               : HR_OK;
}

void hr_view_free(const hr_exec *exec, hr_view *view)
{
    hr_pyramid_free(exec, &view->left);
    hr_pyramid_free(exec, &view->right);
    free(view->corners);
    free(view->descriptors);
}

/* The side of the squares of which `count` cover the frame. */
static int32_t cell_for(const hr_view *view, double count)
{
    hr_plane plane = view->left.levels[0];
    return (int32_t)fmax(sqrt((double)plane.width * plane.height / count), SMALLEST_CELL);
}

static int by_strength(const void *first, const void *second)
{
    const hr_corner *a = first, *b = second;
    if (a->strength != b->strength)
        return a->strength > b->strength ? -1 : 1;
    return a->y != b->y ? a->y - b->y : a->x - b->x;
}

/* Of corners in order of strength. A picture that has no clear ones may be all noise. */
static size_t count_strong(const hr_corner *corners, size_t count)
{
    bool has_clear = count > STRONGEST && corners[STRONGEST].strength >= WEAKEST_CORNER;
    double weakest = has_clear
                         ? fmin((double)corners[STRONGEST].strength / DIM_SHARE, WEAKEST_CORNER)
                         : WEAKEST_CORNER;
    while (count > 0 && corners[count - 1].strength < weakest)
        count--;
    return count;
}

static hr_status list_corners(const hr_exec *exec, size_t wanted, hr_view *view, hr_error *error)
{
    hr_plane plane = view->left.levels[0];
    int32_t cell = cell_for(view, 2.5 * (double)wanted);
    size_t cells = (size_t)hr_cells_along(plane.width, cell) * hr_cells_along(plane.height, cell);
    if (!view->corners) {
        view->corners = HR_NEW(hr_spot, cells);
        view->descriptors = HR_NEW(hr_descriptor, cells);
    }
    hr_corner *corners = HR_NEW(hr_corner, cells);
    hr_status status = hr_find_corners(exec, plane, cell, corners, error);
    view->corner_count = 0;
    for (size_t i = 0; i < cells; i++)
        if (corners[i].strength >= WEAKEST_DIM_CORNER)
            corners[view->corner_count++] = corners[i];
    qsort(corners, view->corner_count, sizeof *corners, by_strength);
    view->corner_count = count_strong(corners, view->corner_count);
    for (size_t i = 0; i < view->corner_count; i++)
        view->corners[i] = (hr_spot){corners[i].x, corners[i].y};
    free(corners);
    return status;
}

hr_status hr_view_look(const hr_exec *exec, const uint8_t *pixels, hr_picture picture,
                       size_t wanted, hr_view *view, hr_error *error)
{
    HR_TRY(hr_pyramid_fill(exec, pixels, picture, false, &view->left, error));
    if (view->camera.baseline > 0)
        HR_TRY(hr_pyramid_fill(exec, pixels, hr_right_picture(picture), true, &view->right, error));
    HR_TRY(list_corners(exec, wanted, view, error));
    return hr_describe_spots(exec, &view->left, view->corners, view->corner_count,
                             view->descriptors, error);
}

/* Squares, each of which holds one feature at most. */
typedef struct {
    int32_t cell, across;
    bool *taken;
} grid;

static grid grid_of(const hr_view *view, int32_t cell)
{
    hr_plane plane = view->left.levels[0];
    int32_t across = plane.width / cell + 1;
    return (grid){cell, across, HR_NEW(bool, (size_t)across *(plane.height / cell + 1))};
}

static bool *square_at(const grid *g, hr_spot spot)
{
    return &g->taken[(int32_t)spot.y / g->cell * g->across + (int32_t)spot.x / g->cell];
}

/* Also takes the squares just beside it, lest one corner be followed twice. */
static void take_squares(const grid *g, hr_spot spot)
{
    for (int corner = 0; corner < 4; corner++)
        *square_at(g, (hr_spot){spot.x + (corner % 2 ? 2 : -2), spot.y + (corner / 2 ? 2 : -2)}) =
            true;
}

static void add_corners(const hr_view *view, int32_t cell, size_t most, hr_feature_list *features)
{
    grid squares = grid_of(view, cell);
    for (size_t i = 0; i < features->count; i++)
        take_squares(&squares, features->items[i].warp.spot);
    for (size_t i = 0; i < view->corner_count && features->count < most; i++) {
        if (*square_at(&squares, view->corners[i]))
            continue;
        take_squares(&squares, view->corners[i]);
        HR_PUSH(*features, (hr_feature){.descriptor = view->descriptors[i],
                                        .warp = {view->corners[i], 1, 0, 0, 1, 0},
                                        .disparity = NAN,
                                        .is_new_since_key = true});
    }
    free(squares.taken);
}

void hr_replenish(const hr_view *view, size_t wanted, hr_feature_list *features)
{
    grid squares = grid_of(view, cell_for(view, 8 * (double)wanted));
    size_t left = 0;
    for (size_t i = 0; i < features->count; i++) {
        bool *taken = square_at(&squares, features->items[i].warp.spot);
        if (!*taken)
            features->items[left++] = features->items[i];
        *taken = true;
    }
    features->count = left;
    free(squares.taken);
    /* Evenly at first, and closer where only a part of the frame has texture. */
    add_corners(view, cell_for(view, 1.2 * (double)wanted), wanted, features);
    add_corners(view, cell_for(view, 4 * (double)wanted), wanted * 5 / 6, features);
}

static bool is_stale(const hr_warp *w)
{
    float stretch =
        fmaxf(fmaxf(fabsf(w->xx - 1), fabsf(w->yy - 1)), fmaxf(fabsf(w->xy), fabsf(w->yx)));
    return stretch > MOST_STRETCH || w->likeness < STALE_LIKENESS;
}

static hr_status refresh_looks(const hr_exec *exec, const hr_view *view, hr_feature_list *features,
                               hr_error *error)
{
    hr_spot *spots = HR_NEW(hr_spot, features->count);
    hr_look *looks = HR_NEW(hr_look, features->count);
    for (size_t i = 0; i < features->count; i++)
        spots[i] = features->items[i].warp.spot;
    hr_status status = hr_cut_looks(exec, &view->left, spots, features->count, looks, error);
    for (size_t i = 0; i < features->count; i++) {
        hr_feature *feature = &features->items[i];
        if (is_stale(&feature->warp))
            feature->warp = (hr_warp){spots[i], 1, 0, 0, 1, 1};
        else
            looks[i].levels[0] = feature->look.levels[0];
        feature->look = looks[i];
    }
    free(looks);
    free(spots);
    return status;
}

/* Near its last depth if it has one, and else up to a third of the frame's width. */
static hr_row_search row_search_of(const hr_view *view, const hr_feature *feature)
{
    double farthest = view->camera.cx - view->camera.right_cx;
    double last = feature->disparity - farthest;
    double least = isnan(last) ? 0 : fmax(0.6 * last, 0);
    double most = isnan(last) ? view->left.levels[0].width / 3.0 : 1.6 * last;
    return (hr_row_search){feature->warp.spot, (int32_t)(farthest + least) - 4,
                           (int32_t)(farthest + most) + 4};
}

hr_status hr_refresh(const hr_exec *exec, const hr_view *view, hr_feature_list *features,
                     hr_error *error)
{
    HR_TRY(refresh_looks(exec, view, features, error));
    if (view->camera.baseline == 0)
        return HR_OK;
    hr_row_search *searches = HR_NEW(hr_row_search, features->count);
    float *disparities = HR_NEW(float, features->count);
    for (size_t i = 0; i < features->count; i++)
        searches[i] = row_search_of(view, &features->items[i]);
    hr_status status = hr_find_disparities(exec, view->left.levels[0], view->right.levels[0],
                                           searches, features->count, disparities, error);
    double least = view->camera.cx - view->camera.right_cx - 1;
    for (size_t i = 0; i < features->count; i++)
        features->items[i].disparity = disparities[i] > least ? disparities[i] : NAN;
    free(disparities);
    free(searches);
    return status;
}
