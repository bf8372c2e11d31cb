#include "video/slam/trouble.h"

#include "base/log.h"

enum { FEW_FEATURES = 50 };

/* A share of the picture. A crop moves the principal point too, but seldom both ways. */
static const double MOST_OFF_CENTRE = 0.12;

static const char *likely_cause(const hr_trail *trail)
{
    size_t lost = 0, seen = 0, with_depth = 0;
    for (size_t row = 0; row < trail->frame_count; row++) {
        const hr_trail_frame *frame = &trail->frames[row];
        if (frame->piece != HR_NO_PIECE)
            continue;
        lost++;
        seen += frame->own_count;
        for (size_t i = 0; i < frame->own_count; i++)
            with_depth += !isnan(frame->observations[i].seen.inverse_depth);
    }
    if (seen < FEW_FEATURES * lost)
        return "they are too dark, blurred or plain";
    if (trail->optics.baseline > 0 && 5 * with_depth < seen)
        return "their left and right pictures do not match; the cameras may be swapped, or the "
               "calibration another's";
    return "the view changes too much from one frame to the next";
}

/* KITTI's files do not say what size of picture they are for. */
static void check_centre(const char *name, const hr_snapshot *snapshot)
{
    double x = snapshot->cx / (double)snapshot->width, y = snapshot->cy / (double)snapshot->height;
    if (fmin(fabs(x - 0.5), fabs(y - 0.5)) > MOST_OFF_CENTRE)
        hr_log_warning(
            "%s: its calibration puts the centre at %.0f%% of the width and %.0f%% of the "
            "height; if that is for another size of picture, the poses are wrong",
            name, 100 * x, 100 * y);
}

void hr_warn_of_trouble(const char *name, const hr_trail *trail)
{
    size_t lost = 0;
    for (size_t row = 0; row < trail->frame_count; row++)
        lost += trail->frames[row].piece == HR_NO_PIECE;
    if (2 * lost > trail->frame_count)
        hr_log_warning("%s: slam lost %zu of its %zu frames: %s", name, lost, trail->frame_count,
                       likely_cause(trail));
    for (size_t row = 0; row < trail->frame_count; row++) {
        if (trail->frames[row].snapshot) {
            check_centre(name, trail->frames[row].snapshot);
            break;
        }
    }
}
