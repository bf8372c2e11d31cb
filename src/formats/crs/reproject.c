#include "formats/crs/reproject.h"

#include <math.h>
#include <proj.h>
#include <proj_experimental.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/text.h"

enum { POINTS_PER_TASK = 1 << 14 };

/* For one thread at a time. Making one takes tens of milliseconds, so they are used again. */
typedef struct {
    PJ_CONTEXT *context;
    PJ *operation; /* NULL if there is none */
} mover;

struct hr_reprojection {
    char *from, *to;
    pthread_mutex_t lock;
    HR_LIST(mover) idle;
};

static void ignore_message(void *context, int level, const char *message)
{
    (void)context, (void)level, (void)message;
}

static PJ *horizontal_crs(PJ_CONTEXT *context, const char *wkt)
{
    PJ *whole = proj_create_from_wkt(context, wkt, (const char *[]){"STRICT=NO", NULL}, NULL, NULL);
    PJ *flat = whole ? proj_crs_demote_to_2D(context, NULL, whole) : NULL;
    proj_destroy(whole);
    return flat;
}

static mover make_mover(const hr_reprojection *self)
{
    PJ_CONTEXT *context = hr_must(proj_context_create());
    proj_log_func(context, NULL, ignore_message);
    proj_context_set_enable_network(context, false);
    PJ *from = horizontal_crs(context, self->from), *to = horizontal_crs(context, self->to);
    PJ *found = from && to ? proj_create_crs_to_crs_from_pj(context, from, to, NULL, NULL) : NULL;
    mover made = {context, found ? proj_normalize_for_visualization(context, found) : NULL};
    proj_destroy(found);
    proj_destroy(from);
    proj_destroy(to);
    return made;
}

static mover take_mover(hr_reprojection *self)
{
    pthread_mutex_lock(&self->lock);
    mover taken = self->idle.count > 0 ? self->idle.items[--self->idle.count] : (mover){0};
    pthread_mutex_unlock(&self->lock);
    return taken.context ? taken : make_mover(self);
}

hr_reprojection *hr_reprojection_create(const char *from, const char *to)
{
    hr_reprojection *self = HR_NEW(hr_reprojection, 1);
    *self = (hr_reprojection){hr_copy(from), hr_copy(to), .lock = PTHREAD_MUTEX_INITIALIZER};
    return self;
}

void hr_reprojection_destroy(hr_reprojection *reprojection)
{
    if (!reprojection)
        return;
    for (size_t i = 0; i < reprojection->idle.count; i++) {
        proj_destroy(reprojection->idle.items[i].operation);
        proj_context_destroy(reprojection->idle.items[i].context);
    }
    free(reprojection->idle.items);
    free(reprojection->from);
    free(reprojection->to);
    free(reprojection);
}

typedef struct {
    hr_reprojection *reprojection;
    double *xy;
    size_t count;
    atomic_bool has_no_way;
} moving;

static void move_some(void *context, size_t index)
{
    moving *all = context;
    hr_reprojection *self = all->reprojection;
    mover one = take_mover(self);
    size_t first = index * POINTS_PER_TASK, end = HR_MIN(first + POINTS_PER_TASK, all->count);
    for (double *xy = all->xy + 2 * first; one.operation && xy < all->xy + 2 * end; xy += 2) {
        proj_errno_reset(one.operation);
        PJ_COORD moved = proj_trans(one.operation, PJ_FWD, proj_coord(xy[0], xy[1], 0, HUGE_VAL));
        xy[0] = moved.xy.x;
        xy[1] = moved.xy.y;
    }
    if (!one.operation)
        atomic_store(&all->has_no_way, true);
    pthread_mutex_lock(&self->lock);
    HR_PUSH(self->idle, one);
    pthread_mutex_unlock(&self->lock);
}

hr_status hr_reproject(hr_reprojection *reprojection, hr_pool *pool, double *xy, size_t count,
                       hr_error *error)
{
    moving all = {.reprojection = reprojection, .count = count};
    all.xy = xy;
    hr_parallel_for(pool, HR_DIVIDE_UP(count, POINTS_PER_TASK), move_some, &all);
    if (atomic_load(&all.has_no_way))
        return HR_FAIL(error, HR_BAD_INPUT, "PROJ knows no way from the points' CRS to its own");
    return HR_OK;
}
