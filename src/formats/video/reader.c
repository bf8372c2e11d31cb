/* Decodes one segment. It starts in the quickest way. At a sign of damage, whose concealment
 * depends on the decoder's threads and past, it starts again in a way nearer to one sequential
 * decode. */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "formats/video/decoder.h"
#include "formats/video/picture.h"
#include "formats/video/segment.h"

typedef enum {
    QUICKLY,       /* with threads, or on the device */
    ON_ONE_THREAD, /* of the host */
    FROM_THE_START /* of the file, on one thread */
} manner;

struct hr_video_reader {
    const char *path;
    hr_video_settings settings;
    hr_segment segment;
    hr_painter painter;
    bool *is_shown;   /* for each packet, whether one of the segment's frames is in it */
    size_t next, end; /* frames: the first not yet dealt with, and that after the last kept */
    bool gave_frame;
    char *damage;

    /* One pass over the packets. */
    manner manner;
    bool is_running, on_device, is_draining;
    hr_demuxer demuxer;
    hr_decoder decoder;
    bool *needs;
    uint64_t packet, packet_end; /* numbers in the stream */
    size_t seen;                 /* frames before this have come out, or never will */
    int errors_in_a_row;
};

hr_status hr_video_open(const char *path, const hr_bytes *segment,
                        const hr_video_settings *settings, hr_video_reader **opened,
                        hr_error *error)
{
    hr_video_reader *reader = *opened = HR_NEW(hr_video_reader, 1);
    *reader = (hr_video_reader){.path = path, .settings = *settings};
    HR_TRY(hr_video_load(error));
    HR_TRY(hr_segment_unpack(segment, &reader->segment, error));
    const hr_segment_head *head = &reader->segment.head;
    reader->painter = (hr_painter){.height = head->height,
                                   .width = head->width,
                                   .turn = {head->transposed, head->flips_x, head->flips_y}};
    reader->is_shown = HR_NEW(bool, head->packet_count);
    for (size_t i = 0; i < head->frame_count; i++) {
        reader->is_shown[reader->segment.frames[i].packet] = true;
        reader->end = reader->segment.frames[i].is_kept ? i + 1 : reader->end;
    }
    reader->next = settings->last_only && reader->end > 0 ? reader->end - 1 : 0;
    return HR_OK;
}

static void stop(hr_video_reader *reader)
{
    hr_decoder_close(&reader->decoder);
    hr_demuxer_close(&reader->demuxer);
    free(reader->needs);
    reader->needs = NULL;
    reader->is_running = false;
}

void hr_video_close(hr_video_reader *reader)
{
    if (!reader)
        return;
    stop(reader);
    hr_painter_free(&reader->painter);
    hr_segment_free(&reader->segment);
    free(reader->is_shown);
    free(reader->damage);
    free(reader);
}

const char *hr_video_damage(const hr_video_reader *reader)
{
    return reader->damage;
}

static void warn_of_fallback(const hr_video_reader *reader, const char *cause)
{
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&has_warned))
        hr_log_warning("`decoder: gpu` falls back to the CPU for %s, and any others like it: %s",
                       reader->path, cause);
}

static hr_status open_decoder(hr_video_reader *reader, bool has_device, hr_error *error)
{
    hr_decoder_settings settings = {reader->manner == QUICKLY ? reader->settings.threads : 1,
                                    reader->segment.head.reordering,
                                    reader->segment.head.has_fields, false};
    reader->on_device = false;
    if (reader->manner == QUICKLY && reader->settings.wants_device) {
        settings.on_device = true;
        hr_error_set(error, "this rank has no GPU");
        reader->on_device = has_device && hr_decoder_open(reader->demuxer.stream, settings,
                                                          &reader->decoder, error) == HR_OK;
        if (reader->on_device)
            return HR_OK;
        warn_of_fallback(reader, error->text);
        hr_decoder_close(&reader->decoder);
        settings.on_device = false;
    }
    if (settings.threads <= 1)
        reader->manner = HR_MAX(reader->manner, ON_ONE_THREAD);
    return hr_decoder_open(reader->demuxer.stream, settings, &reader->decoder, error);
}

static hr_status start(hr_video_reader *reader, bool has_device, hr_error *error)
{
    const hr_segment_head *head = &reader->segment.head;
    hr_bookmark from = reader->manner == FROM_THE_START ? (hr_bookmark){0} : head->start;
    HR_TRY(hr_demuxer_open_at(reader->path, head->stream, (enum AVCodecID)head->codec, &from,
                              &reader->demuxer, error));
    HR_TRY(open_decoder(reader, has_device, error));
    /* After damage, what is decoded must not depend on where this pass takes up. */
    reader->needs =
        hr_segment_needs(&reader->segment, reader->settings.last_only ? reader->next : 0);
    size_t needed = head->packet_count;
    while (needed > 0 && !reader->needs[needed - 1])
        needed--;
    reader->packet = from.number;
    reader->packet_end = head->start.number + needed;
    reader->seen = 0;
    reader->errors_in_a_row = 0;
    reader->is_draining = false;
    reader->is_running = true;
    return HR_OK;
}

static void start_again(hr_video_reader *reader, manner way)
{
    if (reader->on_device)
        warn_of_fallback(reader, "NVDEC could not decode all of it");
    reader->manner = way;
    stop(reader);
}

/* Answers a fault in one of the segment's frames. Returns false if the pass was ended for it. */
static bool bear_fault(hr_video_reader *reader, size_t frame)
{
    const hr_segment_head *head = &reader->segment.head;
    /* A damaged entry is patched up from the picture before it. */
    if (frame == 0 && head->start.number > 0 && reader->manner != FROM_THE_START &&
        !reader->on_device && head->codec != AV_CODEC_ID_HEVC && head->codec != AV_CODEC_ID_MJPEG)
        start_again(reader, FROM_THE_START);
    else if (reader->manner == QUICKLY)
        start_again(reader, ON_ONE_THREAD);
    else if (!reader->damage)
        reader->damage = hr_format("the recording is damaged at frame %" PRIu64 " (%.3f s)",
                                   head->first_index + frame, reader->segment.frames[frame].time);
    return reader->is_running;
}

/* Passes over frames that have not come out, up to `end`. */
static bool bear_losses(hr_video_reader *reader, size_t end)
{
    for (; reader->seen < end; reader->seen++)
        if (reader->needs[reader->segment.frames[reader->seen].packet] &&
            !bear_fault(reader, reader->seen))
            return false;
    return true;
}

static hr_status feed(hr_video_reader *reader, hr_error *error)
{
    const hr_segment *segment = &reader->segment;
    uint64_t first = segment->head.start.number;
    if (reader->packet >= reader->packet_end) {
        reader->is_draining = true;
        hr_decoder_send(&reader->decoder, NULL, 0, NULL);
        return HR_OK;
    }
    bool ended;
    uint64_t number = reader->packet++;
    AVPacket *packet = reader->demuxer.packet;
    HR_TRY(hr_demuxer_next(&reader->demuxer, &ended, error));
    if (ended ||
        (number >= first && (uint16_t)packet->size != segment->packets[number - first].size)) {
        if (reader->manner == FROM_THE_START)
            return HR_FAIL(error, HR_BAD_INPUT, "it changed while it was being read");
        start_again(reader, FROM_THE_START);
        return HR_OK;
    }
    if (number >= first && !reader->needs[number - first])
        return HR_OK;
    bool is_fresh = number == first && reader->manner != FROM_THE_START;
    int result =
        hr_decoder_send(&reader->decoder, packet, number, is_fresh ? &segment->setup : NULL);
    if (result == AVERROR(ENOMEM) && !reader->on_device)
        return hr_av_failed(result, "decode a frame", error);
    return HR_OK;
}

/* Which of the segment's frames the decoder has just given, or their count if none. */
static size_t identify(const hr_video_reader *reader)
{
    const hr_segment *segment = &reader->segment;
    uint64_t packet = (uint64_t)reader->decoder.frame->pts - segment->head.start.number;
    if (packet >= segment->head.packet_count || !reader->is_shown[packet])
        return segment->head.frame_count;
    size_t frame = reader->seen;
    while (frame < segment->head.frame_count && segment->frames[frame].packet != packet)
        frame++;
    return frame;
}

/* Returns whether the decoder's frame is the next one to give, as frame `seen - 1`. */
static bool accept_frame(hr_video_reader *reader)
{
    size_t frame = identify(reader);
    if (frame == reader->segment.head.frame_count || !bear_losses(reader, frame) ||
        (hr_decoder_frame_is_spoilt(&reader->decoder) && !bear_fault(reader, frame)))
        return false;
    if (reader->on_device && reader->decoder.frame->format != AV_PIX_FMT_CUDA)
        warn_of_fallback(reader, "NVDEC does not take its codec, size or pixel format");
    reader->seen = frame + 1;
    return frame >= reader->next && reader->segment.frames[frame].is_kept;
}

static void finish(hr_video_reader *reader)
{
    if (!bear_losses(reader, reader->segment.head.frame_count))
        return;
    stop(reader);
    /* If the last frame is lost, some earlier one is the last. */
    bool tries_all = reader->settings.last_only && !reader->gave_frame;
    reader->settings.last_only = false;
    reader->next = tries_all ? 0 : reader->end;
}

/* Errors of the decoder are not looked at: they show as frames that are lost or spoilt. */
static hr_status decode_next(hr_video_reader *reader, bool has_device, bool *found, hr_error *error)
{
    enum { MOST_ERRORS = 1000 };
    *found = false;
    while (!*found && (reader->is_running || reader->next < reader->end)) {
        if (!reader->is_running)
            HR_TRY(start(reader, has_device, error));
        int result = hr_decoder_receive(&reader->decoder);
        bool has_failed = result < 0 && result != AVERROR(EAGAIN) && result != AVERROR_EOF;
        reader->errors_in_a_row = has_failed ? reader->errors_in_a_row + 1 : 0;
        if (result == AVERROR(ENOMEM) && !reader->on_device)
            return hr_av_failed(result, "decode a frame", error);
        if (result >= 0)
            *found = accept_frame(reader);
        else if (result == AVERROR(EAGAIN) && !reader->is_draining)
            HR_TRY(feed(reader, error));
        else if (!has_failed || reader->errors_in_a_row > MOST_ERRORS)
            finish(reader);
    }
    return HR_OK;
}

hr_status hr_video_next(hr_video_reader *reader, hr_video_frame *frame, hr_pictures *pictures,
                        hr_error *error)
{
    const hr_segment *segment = &reader->segment;
    bool found;
    if (reader->settings.pictures) {
        HR_TRY(decode_next(reader, pictures && pictures->stream, &found, error));
        reader->next = found ? reader->seen - 1 : reader->next;
    } else {
        while (reader->next < reader->end && !segment->frames[reader->next].is_kept)
            reader->next++;
        found = reader->next < reader->end;
    }
    *frame = (hr_video_frame){.index = -1};
    if (!found)
        return HR_OK;
    hr_exec exec = {.pool = reader->settings.pool, .isa = reader->settings.isa};
    if (pictures && reader->settings.pictures)
        HR_TRY(hr_paint(&reader->painter, reader->decoder.frame, exec, pictures, error));
    *frame = (hr_video_frame){(int64_t)(segment->head.first_index + reader->next),
                              segment->frames[reader->next].time};
    reader->next++;
    reader->gave_frame = true;
    return HR_OK;
}
