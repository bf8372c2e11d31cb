#include "video/pairing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/order.h"

/* Seconds, where neither camera has two frames to tell its own. */
static const double ASSUMED_INTERVAL = 0.1;

hr_status hr_find_right(const char *option, const hr_input *input, char **path, hr_error *error)
{
    *path = hr_companion_path(option, input);
    if (hr_equal(*path, input->path))
        return HR_FAIL(error, HR_BAD_INPUT,
                       "'right' names this very input; list only the left camera's as inputs");
    return HR_OK;
}

hr_status hr_check_right_size(const hr_cutting *cutting, uint32_t height, uint32_t width,
                              hr_error *error)
{
    if (height != cutting->height || width != cutting->width)
        return HR_FAIL(error, HR_BAD_INPUT, "its frames are %ux%u, but the left ones are %ux%u",
                       width, height, cutting->width, cutting->height);
    return HR_OK;
}

/* The median, or NaN if the clock never moves. */
static double usual_interval(hr_times times)
{
    double *intervals = HR_NEW(double, times.count);
    size_t count = 0;
    for (size_t i = 1; i < times.count; i++)
        if (times.at[i] > times.at[i - 1])
            intervals[count++] = times.at[i] - times.at[i - 1];
    qsort(intervals, count, sizeof *intervals, hr_order_doubles);
    double median = count > 0 ? intervals[(count - 1) / 2] : NAN;
    free(intervals);
    return median;
}

static bool next_is_nearer(hr_times times, size_t i, double target)
{
    return i + 1 < times.count && fabs(times.at[i + 1] - target) < fabs(times.at[i] - target);
}

size_t hr_pair_by_time(hr_times left, hr_times right, size_t *partners)
{
    double interval = fmin(usual_interval(left), usual_interval(right));
    double limit = (isnan(interval) ? ASSUMED_INTERVAL : interval) * (0.5 - 1e-6);
    for (size_t i = 0; i < left.count; i++)
        partners[i] = HR_NO_PARTNER;
    size_t pairs = 0;
    for (size_t i = 0, j = 0; i < left.count && j < right.count;) {
        double lead = right.at[j] - left.at[i];
        if (lead >= limit || next_is_nearer(left, i, right.at[j])) {
            i++;
        } else if (-lead >= limit || next_is_nearer(right, j, left.at[i])) {
            j++;
        } else {
            partners[i++] = j++;
            pairs++;
        }
    }
    return pairs;
}

hr_status hr_note_pairs(const hr_input *input, size_t left_frames, size_t pairs,
                        hr_cutting *cutting, hr_error *error)
{
    if (pairs == 0)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "none of its frames has a right frame taken at the same time");
    if (pairs == left_frames)
        return HR_OK;
    char *count = hr_format("%zu", left_frames - pairs);
    hr_log_warning("%s: no right frame goes with %s of its %zu frames; those are left out",
                   input->name, count, left_frames);
    hr_attributes_add(&cutting->attributes, "unpaired_frames", count);
    free(count);
    return HR_OK;
}

hr_status hr_add_pair(hr_pictures *pictures, const uint8_t *left, const uint8_t *right,
                      uint32_t height, uint32_t width, hr_error *error)
{
    HR_TRY(hr_pictures_add(pictures, height, width, error));
    hr_picture added = pictures->list.items[pictures->list.count - 1];
    const uint8_t *from[HR_EYES] = {left, right};
    for (int eye = HR_LEFT; eye < HR_EYES; eye++) {
        uint8_t *to = pictures->pixels + (eye ? hr_right_picture(added) : added).offset;
        if (pictures->stream)
            HR_TRY(hr_device_copy(pictures->stream, to, from[eye], hr_picture_bytes(added), error));
        else
            memcpy(to, from[eye], hr_picture_bytes(added));
    }
    return HR_OK;
}
