/* Frames take the times that FFmpeg's best-effort timestamps would give them, counted from the
 * first, with gaps filled and resets of the clock closed up. */
#include <math.h>
#include <stdlib.h>

#include "formats/video/scan.h"

static int compare_numbers(const void *a, const void *b)
{
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

typedef struct {
    const hr_timeline *timeline;
    const hr_scanned_packet *packets;
    uint32_t *stored; /* the frames' packets, in the file's order */
    size_t delay;     /* of the decoder, in frames */
} stamps;

static int64_t shown_stamp(const stamps *file, size_t frame)
{
    return file->packets[file->timeline->frames.items[frame].packet].pts;
}

/* The decoding time of the packet that makes a decoder give up the frame. */
static int64_t stored_stamp(const stamps *file, size_t frame)
{
    size_t at = frame + file->delay;
    return at < file->timeline->frames.count ? file->packets[file->stored[at]].dts : AV_NOPTS_VALUE;
}

static size_t count_faults(const stamps *file, int64_t (*stamp)(const stamps *, size_t))
{
    size_t faults = 0;
    int64_t last = AV_NOPTS_VALUE;
    for (size_t i = 0; i < file->timeline->frames.count; i++) {
        int64_t next = stamp(file, i);
        if (next == AV_NOPTS_VALUE)
            continue;
        faults += next < last;
        last = next;
    }
    return faults;
}

/* In ticks. A container without presentation times has no true durations either. */
static double duration_of(const stamps *file, size_t frame, double last_step, bool has_pts)
{
    const hr_scan *scan = file->timeline->scan;
    size_t at = file->timeline->frames.items[frame].packet;
    double duration = file->packets[at].duration;
    if (at + 1 < scan->packets.count && file->packets[at + 1].flags & HR_PACKET_SECOND_FIELD)
        duration += file->packets[at + 1].duration;
    if (last_step > 0 && (duration == 0 || (!has_pts && file->packets[at].dts != AV_NOPTS_VALUE)))
        return last_step;
    if (duration > 0)
        return duration;
    AVRational rate = hr_av.av_guess_frame_rate(scan->demuxer.format, scan->demuxer.stream, NULL);
    return (rate.num > 0 && rate.den > 0 ? 1 / av_q2d(rate) : 0.04) / file->timeline->tick;
}

void hr_set_times(hr_timeline *timeline)
{
    hr_scan *scan = timeline->scan;
    const AVStream *stream = scan->demuxer.stream;
    size_t count = timeline->frames.count;
    stamps file = {timeline, scan->packets.items, HR_NEW(uint32_t, count),
                   (size_t)HR_MAX(stream->codecpar->video_delay, 0)};
    for (size_t i = 0; i < count; i++)
        file.stored[i] = timeline->frames.items[i].packet;
    qsort(file.stored, count, sizeof *file.stored, compare_numbers);
    bool trusts_pts = count_faults(&file, shown_stamp) <= count_faults(&file, stored_stamp);

    timeline->tick = av_q2d(stream->time_base);
    double now = 0, step = 0, offset = NAN; /* in ticks, which a double holds exactly */
    for (size_t i = 0; i < count; i++) {
        int64_t stamp = trusts_pts ? shown_stamp(&file, i) : AV_NOPTS_VALUE;
        bool has_pts = stamp != AV_NOPTS_VALUE;
        stamp = has_pts ? stamp : stored_stamp(&file, i);
        double next = stamp == AV_NOPTS_VALUE ? NAN : (double)stamp + offset;
        if (!((now - next) * timeline->tick <= HR_CLOCK_RESET)) {
            next = i == 0 ? 0 : now + duration_of(&file, i - 1, step, has_pts);
            if (stamp != AV_NOPTS_VALUE) {
                offset = next - (double)stamp;
                HR_PUSH(scan->epochs, (hr_epoch){i, offset * timeline->tick});
            }
        }
        step = next > now ? next - now : step;
        now = fmax(now, next);
        timeline->frames.items[i].time = now * stream->time_base.num / stream->time_base.den;
    }
    if (scan->epochs.count == 0)
        HR_PUSH(scan->epochs, (hr_epoch){0, 0});
    timeline->origin = -scan->epochs.items[0].offset;
    free(file.stored);
}
