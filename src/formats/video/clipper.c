/* A clip's packets are the source's own, but their times are the timeline's, so that a source whose
 * own are missing or wrong still gives a clip that plays. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "formats/video/audio.h"

typedef struct {
    const char *extension, *muxer;
} container;

static const container mp4 = {"mp4", "mp4"}, mov = {"mov", "mov"}, webm = {"webm", "webm"},
                       mkv = {"mkv", "matroska"};

struct hr_clipper {
    hr_timeline timeline;
    hr_audio audio;
    const container *container;
    double *shown_at; /* for each packet, its frame's time; NaN if it has none */
};

static bool takes(const container *kind, const AVStream *stream)
{
    const AVOutputFormat *format = hr_av.av_guess_format(kind->muxer, NULL, NULL);
    if (!stream)
        return true;
    /* Few players can read the uncompressed sound that recent muxers allow in an MP4. */
    enum AVCodecID codec = stream->codecpar->codec_id;
    bool is_pcm = codec >= AV_CODEC_ID_PCM_S16LE && codec < AV_CODEC_ID_ADPCM_IMA_QT;
    return format && !(kind == &mp4 && is_pcm) &&
           hr_av.avformat_query_codec(format, codec, FF_COMPLIANCE_NORMAL) == 1;
}

/* The source's own kind if that is one of the four, else the commonest that fits. */
static const container *choose_container(const hr_clipper *clipper)
{
    const hr_demuxer *video = &clipper->timeline.scan->demuxer;
    const char *dot = strrchr(video->path, '.');
    const container *const kinds[] = {&mp4, &mov, &webm, &mkv};
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < HR_COUNT_OF(kinds); i++)
            if ((pass == 1 || (dot && strcasecmp(dot + 1, kinds[i]->extension) == 0)) &&
                takes(kinds[i], video->stream) && takes(kinds[i], clipper->audio.demuxer.stream))
                return kinds[i];
    return &mkv;
}

hr_status hr_clipper_open(const char *path, hr_clipper **opened, hr_error *error)
{
    hr_clipper *clipper = *opened = HR_NEW(hr_clipper, 1);
    const hr_timeline *timeline = &clipper->timeline;
    HR_TRY(hr_timeline_read(path, &clipper->timeline, error));
    HR_TRY(hr_audio_open(timeline->scan, &clipper->audio, error));
    clipper->container = choose_container(clipper);
    clipper->shown_at = hr_alloc_data(timeline->scan->packets.count, sizeof(double), error);
    if (!clipper->shown_at)
        return HR_NO_MEMORY;
    for (size_t i = 0; i < timeline->scan->packets.count; i++)
        clipper->shown_at[i] = NAN;
    for (size_t i = timeline->frames.count; i-- > 0;)
        clipper->shown_at[timeline->frames.items[i].packet] = timeline->frames.items[i].time;
    return HR_OK;
}

void hr_clipper_close(hr_clipper *clipper)
{
    if (!clipper)
        return;
    hr_demuxer_close(&clipper->audio.demuxer);
    hr_timeline_free(&clipper->timeline);
    free(clipper->shown_at);
    free(clipper);
}

const char *hr_clipper_extension(const hr_clipper *clipper)
{
    return clipper->container->extension;
}

typedef struct {
    size_t number;
    double shown, stored; /* seconds from the clip's start */
} clip_packet;

typedef struct {
    hr_clipper *clipper;
    double start, end, last_step; /* on the timeline's clock */
    HR_LIST(clip_packet) packets;
    hr_demuxer video;
    AVFormatContext *output;
    int64_t last_dts[2];
} clip;

static bool can_start(const hr_timeline *timeline, size_t frame)
{
    const hr_timeline_frame *shown = &timeline->frames.items[frame];
    /* A player needs no exact pictures, so the container's word will do where no set-up is due. */
    return shown->is_entry || (timeline->scan->packets.items[shown->packet].is_marked_key &&
                               timeline->scan->setups.count == 1);
}

/* Sets the clip's times, and its range of packets. It ends where no stored frame is left unshown.
 */
static void choose_stretch(clip *out, double start, double end, size_t *first_packet,
                           size_t *end_packet)
{
    const hr_timeline *timeline = &out->clipper->timeline;
    const hr_timeline_frame *frames = timeline->frames.items;
    size_t count = timeline->frames.count, first = 0, last, last_packet = 0;
    for (size_t i = 0; i < count && frames[i].time <= start; i++)
        first = can_start(timeline, i) ? i : first;
    for (last = first;; last++) {
        last_packet = HR_MAX(last_packet, (size_t)frames[last].packet);
        bool has_more = last + 1 < count && frames[last + 1].time <= end;
        for (size_t i = last + 1; i < HR_MIN(count, last + 32); i++)
            has_more |= frames[i].packet <= last_packet;
        if (!has_more)
            break;
    }
    size_t after = HR_MIN(last + 1, count - 1);
    out->last_step = after > 0 ? frames[after].time - frames[after - 1].time : 0.04;
    out->start = frames[first].time;
    out->end = frames[last].time + out->last_step;
    *first_packet = frames[first].packet;
    while (first == 0 && *first_packet > 0 &&
           !timeline->scan->packets.items[*first_packet].is_marked_key)
        --*first_packet;
    *end_packet = last_packet + 1;
    if (*end_packet < timeline->scan->packets.count &&
        timeline->scan->packets.items[*end_packet].flags & HR_PACKET_SECOND_FIELD)
        ++*end_packet;
}

static int compare_times(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

/* Decoding times are the showing times in order, made early enough for every packet. */
static void set_decoding_times(clip *out)
{
    size_t count = out->packets.count;
    double *sorted = HR_NEW(double, count), lead = 0;
    for (size_t i = 0; i < count; i++)
        sorted[i] = out->packets.items[i].shown;
    qsort(sorted, count, sizeof *sorted, compare_times);
    for (size_t i = 0; i < count; i++)
        lead = fmax(lead, sorted[i] - out->packets.items[i].shown);
    for (size_t i = 0; i < count; i++)
        out->packets.items[i].stored = sorted[i] - lead;
    free(sorted);
}

static void list_packets(clip *out, size_t first, size_t end)
{
    const hr_timeline *timeline = &out->clipper->timeline;
    const hr_scanned_packet *packets = timeline->scan->packets.items;
    double time = out->start;
    for (size_t i = first; i < end; i++) {
        if (!isnan(out->clipper->shown_at[i]))
            time = out->clipper->shown_at[i];
        else if (packets[i].flags & HR_PACKET_HIDDEN && packets[i].pts != AV_NOPTS_VALUE)
            time = (double)packets[i].pts * timeline->tick + timeline->scan->epochs.items[0].offset;
        else
            time += out->last_step / 2;
        /* Pictures that lead the first keyframe cannot be decoded. */
        bool leads = i > first && i <= first + packets[first].lead_length &&
                     packets[i].order < packets[first].order;
        if (!leads)
            HR_PUSH(out->packets, (clip_packet){i, time - out->start, 0});
    }
    set_decoding_times(out);
}

static int add_stream(clip *out, const AVStream *source, AVRational time_base)
{
    AVStream *stream = hr_must(hr_av.avformat_new_stream(out->output, NULL));
    int result = hr_av.avcodec_parameters_copy(stream->codecpar, source->codecpar);
    /* Apple's players know HEVC by this tag alone. */
    if (source->codecpar->codec_tag != MKTAG('h', 'v', 'c', '1'))
        stream->codecpar->codec_tag = 0;
    stream->time_base = time_base;
    stream->sample_aspect_ratio = source->sample_aspect_ratio;
#if !HR_FFMPEG_6_1
    const int32_t *matrix = hr_display_matrix(source);
    size_t size = 9 * sizeof *matrix;
    if (matrix)
        memcpy(hr_must(hr_av.av_stream_new_side_data(stream, AV_PKT_DATA_DISPLAYMATRIX, size)),
               matrix, size);
#endif
    return result;
}

static hr_status writing_failed(const clip *out, int result, hr_error *error)
{
    hr_status status = hr_av_failed(result, "write a clip", error);
    return !out->output->pb || out->output->pb->error < 0 ? HR_OUTPUT_FAILED : status;
}

static hr_status begin_file(clip *out, const char *path, hr_error *error)
{
    const AVStream *video = out->clipper->timeline.scan->demuxer.stream;
    const AVStream *audio = out->clipper->audio.demuxer.stream;
    int result = hr_av.avformat_alloc_output_context2(&out->output, NULL,
                                                      out->clipper->container->muxer, NULL);
    if (result < 0)
        return hr_av_failed(result, "write a clip", error);
    out->output->flags |= AVFMT_FLAG_BITEXACT; /* no date and no random identifier */
    result = add_stream(out, video, (AVRational){1, 90000});
    if (result >= 0 && audio)
        result = add_stream(out, audio, (AVRational){1, HR_MAX(audio->codecpar->sample_rate, 1)});
    char *address = hr_format("file:%s", path);
    if (result >= 0)
        result = hr_av.avio_open(&out->output->pb, address, AVIO_FLAG_WRITE);
    free(address);
    if (result >= 0)
        result = hr_av.avformat_write_header(out->output, NULL);
    return result < 0 ? writing_failed(out, result, error) : HR_OK;
}

static hr_status put(clip *out, int stream, AVPacket *packet, clip_packet times, double duration,
                     hr_error *error)
{
    double tick = av_q2d(out->output->streams[stream]->time_base);
    packet->stream_index = stream;
    packet->dts = out->last_dts[stream] =
        HR_MAX(llround(times.stored / tick), out->last_dts[stream] + 1);
    packet->pts = HR_MAX(llround(times.shown / tick), packet->dts);
    packet->duration = llround(duration / tick);
    packet->flags &= AV_PKT_FLAG_KEY;
    packet->pos = -1;
    int result = hr_av.av_interleaved_write_frame(out->output, packet);
    return result < 0 ? writing_failed(out, result, error) : HR_OK;
}

/* Copies the sound up to a time on the timeline's clock. */
static hr_status copy_sound(clip *out, double until, hr_error *error)
{
    hr_audio *audio = &out->clipper->audio;
    for (;;) {
        HR_TRY(hr_audio_next(audio, error));
        audio->demuxer.holds_packet = audio->time >= until;
        if (audio->has_ended || audio->demuxer.holds_packet)
            return HR_OK;
        AVPacket *packet = audio->demuxer.packet;
        double time = audio->time - out->start;
        double duration = (double)packet->duration * av_q2d(audio->demuxer.stream->time_base);
        if (time > -1e-6)
            HR_TRY(put(out, 1, packet, (clip_packet){0, time, time}, duration, error));
    }
}

static hr_status copy_packets(clip *out, hr_error *error)
{
    const hr_scan *scan = out->clipper->timeline.scan;
    size_t number = out->packets.items[0].number;
    for (size_t i = 0; i < out->packets.count; i++) {
        clip_packet next = out->packets.items[i];
        HR_TRY(copy_sound(out, out->start + next.stored, error));
        bool ended = false;
        for (; number <= next.number && !ended; number++)
            HR_TRY(hr_demuxer_next(&out->video, &ended, error));
        if (ended)
            return HR_FAIL(error, HR_BAD_INPUT, "it changed while it was being read");
        AVPacket *packet = out->video.packet;
        if (i == 0 && hr_prepend_setup(packet, hr_scan_setup(scan, next.number)) < 0)
            return hr_av_failed(AVERROR(ENOMEM), "write a clip", error);
        packet->flags |= i == 0 ? AV_PKT_FLAG_KEY : 0;
        HR_TRY(put(out, 0, packet, next, out->last_step, error));
    }
    HR_TRY(copy_sound(out, out->end, error));
    int result = hr_av.av_write_trailer(out->output);
    if (result >= 0)
        result = hr_av.avio_closep(&out->output->pb);
    return result < 0 ? writing_failed(out, result, error) : HR_OK;
}

static hr_status write_clip(clip *out, const char *path, hr_error *error)
{
    const hr_scan *scan = out->clipper->timeline.scan;
    const AVStream *stream = scan->demuxer.stream;
    hr_bookmark bookmark = hr_scan_bookmark(scan, out->packets.items[0].number);
    HR_TRY(hr_demuxer_open_at(scan->demuxer.path, stream->index, stream->codecpar->codec_id,
                              &bookmark, &out->video, error));
    HR_TRY(hr_audio_go_before(&out->clipper->audio, out->start, error));
    HR_TRY(begin_file(out, path, error));
    return copy_packets(out, error);
}

hr_status hr_clipper_write(hr_clipper *clipper, double start, double end, const char *path,
                           hr_error *error)
{
    clip out = {.clipper = clipper, .last_dts = {INT64_MIN, INT64_MIN}};
    size_t first_packet, end_packet;
    choose_stretch(&out, start, end, &first_packet, &end_packet);
    list_packets(&out, first_packet, end_packet);
    hr_status status = out.packets.count > 0
                           ? write_clip(&out, path, error)
                           : HR_FAIL(error, HR_BAD_INPUT, "it has no frames at %g s", start);
    if (out.output)
        hr_av.avio_closep(&out.output->pb);
    hr_av.avformat_free_context(out.output);
    hr_demuxer_close(&out.video);
    free(out.packets.items);
    return status;
}
