/* When a bag's frames were taken. Header stamps say so, unless they are of no use. */
#include <stdlib.h>

#include "video/bag/bag_source.h"

/* Frames arrive out of order by less than this; a stamp further back is a clock that was reset. */
static const int64_t LONGEST_DELAY = 2000000000;

/* Beyond the recorder's clock, which a simulation may outrun. More is a clock that was set. */
static const double LONGEST_LEAP = 86400e9;

static int order_of(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int compare_arrivals(const void *first, const void *second)
{
    const hr_bag_frame *a = first, *b = second;
    int orders[] = {order_of(a->logged, b->logged), order_of(a->place.file, b->place.file),
                    order_of((int64_t)a->place.block, (int64_t)b->place.block),
                    order_of((int64_t)a->place.offset, (int64_t)b->place.offset)};
    for (size_t i = 0; i < HR_COUNT_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return 0;
}

static int compare_stamps(const void *first, const void *second)
{
    const hr_bag_frame *a = first, *b = second;
    return a->stamp != b->stamp ? order_of(a->stamp, b->stamp) : compare_arrivals(a, b);
}

/* A simulation's clock starts at 0, which is then a stamp like the next one. */
static bool starts_at_zero(const hr_bag_frame *frames, size_t count)
{
    return count > 1 && frames[1].stamp > 0 && frames[1].stamp <= LONGEST_DELAY;
}

/* A frame without a stamp is taken to have been as long on its way as the last one that had a
 * stamp, or else the first. Returns false if none has. */
static bool fill_missing_stamps(hr_bag_frame *frames, size_t count)
{
    size_t known = 0;
    while (known < count && frames[known].stamp == 0)
        known++;
    for (size_t i = starts_at_zero(frames, count); i < count; i++) {
        if (known == count)
            frames[i].stamp = frames[i].logged;
        else if (frames[i].stamp != 0)
            known = i;
        else /* unsigned, as a damaged time must only wrap */
            frames[i].stamp = (int64_t)((uint64_t)frames[known].stamp +
                                        (uint64_t)(frames[i].logged - frames[known].logged));
    }
    return known < count;
}

static const char *find_trouble(hr_bag_frame *frames, size_t count)
{
    if (!fill_missing_stamps(frames, count))
        return "are all zero";
    bool moves = count == 1;
    int64_t latest = frames[0].stamp;
    for (size_t i = 1; i < count; i++) {
        if (frames[i].stamp < latest &&
            (uint64_t)latest - (uint64_t)frames[i].stamp > (uint64_t)LONGEST_DELAY)
            return "go back by more than 2 s";
        if ((double)frames[i].stamp - (double)latest >
            (double)(frames[i].logged - frames[i - 1].logged) + LONGEST_LEAP)
            return "leap ahead by more than a day";
        moves |= frames[i].stamp != frames[0].stamp;
        latest = HR_MAX(latest, frames[i].stamp);
    }
    return moves ? NULL : "never change";
}

static double seconds_between(int64_t from, int64_t to)
{
    return to >= from ? (double)((uint64_t)to - (uint64_t)from) / 1e9
                      : -(double)((uint64_t)from - (uint64_t)to) / 1e9;
}

const char *hr_time_frames(hr_topic_frames *const cameras[HR_EYES], double *seconds[HR_EYES])
{
    const char *trouble = NULL;
    int eyes = cameras[HR_RIGHT] ? HR_EYES : 1;
    for (int eye = HR_LEFT; eye < eyes; eye++) {
        hr_bag_frame *frames = cameras[eye]->frames.items;
        qsort(frames, cameras[eye]->frames.count, sizeof *frames, compare_arrivals);
        const char *own = find_trouble(frames, cameras[eye]->frames.count);
        trouble = trouble ? trouble : own;
    }
    for (int eye = HR_LEFT; eye < eyes; eye++) {
        hr_bag_frame *frames = cameras[eye]->frames.items, *first = cameras[HR_LEFT]->frames.items;
        size_t count = cameras[eye]->frames.count;
        if (!trouble)
            qsort(frames, count, sizeof *frames, compare_stamps);
        seconds[eye] = HR_NEW(double, count);
        for (size_t i = 0; i < count; i++)
            seconds[eye][i] = trouble ? seconds_between(first->logged, frames[i].logged)
                                      : seconds_between(first->stamp, frames[i].stamp);
    }
    return trouble;
}
