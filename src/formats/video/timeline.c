/* From a scan's packets to the frames that they show. A run is what is shown from one entry to
 * before the next. The frames of a regular run follow from its packets' headers. Any other run is
 * decoded, so the timeline is never a guess. */
#include <stdlib.h>
#include <string.h>

#include "formats/hash.h"
#include "formats/video/decoder.h"
#include "formats/video/picture.h"
#include "formats/video/scan.h"

enum { MOST_REORDERING = 16 };

typedef struct {
    size_t entry, next_entry; /* packets; the second may be the stream's end */
} run;

typedef struct {
    int64_t order;
    uint32_t packet, stored_at;
} shown_packet;

typedef struct {
    hr_timeline *timeline;
    hr_scan *scan;
    HR_LIST(shown_packet) shown; /* of the run being looked at */
    bool saw_damage, is_near_irregular;
} builder;

static size_t entry_after(const hr_scan *scan, size_t packet)
{
    do
        packet++;
    while (packet < scan->packets.count && !(scan->packets.items[packet].flags & HR_PACKET_ENTRY));
    return packet;
}

/* The packet after the last that a run needs. */
static size_t end_of(const hr_scan *scan, run span)
{
    if (span.next_entry == scan->packets.count)
        return span.next_entry;
    size_t lead_length = scan->packets.items[span.next_entry].lead_length;
    return span.next_entry + (lead_length ? lead_length + 1 : 0);
}

static bool leads(const hr_scan *scan, size_t packet, size_t entry)
{
    const hr_scanned_packet *packets = scan->packets.items;
    return packet > entry && packet <= entry + packets[entry].lead_length &&
           packets[packet].order < packets[entry].order;
}

static bool belongs(const hr_scan *scan, run span, size_t packet)
{
    if (packet >= span.next_entry)
        return span.next_entry < scan->packets.count && leads(scan, packet, span.next_entry);
    return packet >= span.entry && (span.entry == 0 || !leads(scan, packet, span.entry));
}

static int compare_shown(const void *a, const void *b)
{
    const shown_packet *first = a, *second = b;
    if (first->order != second->order)
        return first->order < second->order ? -1 : 1;
    return first->packet < second->packet ? -1 : 1;
}

/* The headers' order stands unless the container's times claim another. */
static bool order_is_sound(builder *build, bool times_are_reordered)
{
    const hr_scanned_packet *packets = build->scan->packets.items;
    const shown_packet *shown = build->shown.items;
    int64_t reordering = 0;
    for (size_t i = 0; i < build->shown.count; i++) {
        reordering = HR_MAX(reordering, (int64_t)shown[i].stored_at - (int64_t)i);
        if (i == 0)
            continue;
        int64_t pts = packets[shown[i].packet].pts;
        if ((build->scan->orders_are_distinct && shown[i].order == shown[i - 1].order) ||
            (times_are_reordered && pts != AV_NOPTS_VALUE &&
             pts < packets[shown[i - 1].packet].pts))
            return false;
    }
    if (reordering > MOST_REORDERING)
        return false;
    build->scan->reordering = HR_MAX(build->scan->reordering, (int)reordering);
    return true;
}

/* If so, `shown` has the run's frames in order. */
static bool is_regular(builder *build, run span)
{
    const hr_scanned_packet *packets = build->scan->packets.items;
    if (!(packets[span.entry].flags & HR_PACKET_ENTRY))
        return false;
    bool times_are_reordered = false;
    int64_t last_pts = AV_NOPTS_VALUE;
    build->shown.count = 0;
    for (size_t i = span.entry; i < end_of(build->scan, span); i++) {
        bool is_own = belongs(build->scan, span, i);
        if (packets[i].flags & HR_PACKET_ODD && (is_own || i >= span.next_entry))
            return false;
        if (!is_own || packets[i].flags & HR_PACKET_SECOND_FIELD)
            continue;
        times_are_reordered |= packets[i].pts != AV_NOPTS_VALUE && packets[i].pts < last_pts;
        last_pts = packets[i].pts;
        HR_PUSH(build->shown,
                (shown_packet){packets[i].order, (uint32_t)i, (uint32_t)build->shown.count});
    }
    if (build->shown.count == 0)
        return false;
    qsort(build->shown.items, build->shown.count, sizeof(shown_packet), compare_shown);
    return build->shown.items[0].packet == span.entry && order_is_sound(build, times_are_reordered);
}

/* For a missing reference an H.264 decoder puts any picture that it holds, even one from before a
 * recovery point. So there is no cut at one beside an irregular run, or in a damaged file. */
static bool may_reach_back(const hr_scan *scan, size_t entry)
{
    return scan->demuxer.stream->codecpar->codec_id == AV_CODEC_ID_H264 &&
           !(scan->packets.items[entry].flags & HR_PACKET_CLOSED);
}

static void add_frame(builder *build, size_t packet, run span)
{
    hr_timeline *timeline = build->timeline;
    if (build->scan->packets.items[packet].flags & HR_PACKET_HIDDEN)
        return;
    size_t count = timeline->frames.count;
    bool is_entry =
        count == 0 ||
        (packet == span.entry && packet > 0 && timeline->frames.items[count - 1].packet != packet &&
         !(build->is_near_irregular && may_reach_back(build->scan, packet)));
    HR_PUSH(timeline->frames, (hr_timeline_frame){0, (uint32_t)packet, is_entry});
}

typedef enum { FRAMES, FIRST_SIZE, LAST_PICTURE, LAST_PICTURE_PADDED } aim;

typedef struct {
    builder *build;
    run span;
    aim aim;
    uint64_t last_picture; /* a hash of the frame in the file's last packet */
    hr_demuxer demuxer;
    hr_decoder decoder;
    bool has_frame, has_ended;
} trial;

static void take_size(const trial *attempt)
{
    const AVFrame *frame = attempt->decoder.frame;
    hr_timeline *timeline = attempt->build->timeline;
    const int32_t *matrix = hr_display_matrix(timeline->scan->demuxer.stream);
    const AVFrameSideData *own = hr_av.av_frame_get_side_data(frame, AV_FRAME_DATA_DISPLAYMATRIX);
    if (!matrix && own && own->size >= 9 * sizeof *matrix)
        matrix = (const int32_t *)own->data;
    hr_turn turn = timeline->scan->turn = hr_turn_of(matrix);
    timeline->height = (uint32_t)(turn.transposed ? frame->width : frame->height);
    timeline->width = (uint32_t)(turn.transposed ? frame->height : frame->width);
}

/* A decoder cannot always tell that the last packet was cut short. */
static bool is_cut_short(const trial *attempt, size_t packet)
{
    const hr_scan *scan = attempt->build->scan;
    size_t last = scan->packets.count - 1;
    bool is_last = packet == last ||
                   (packet + 1 == last && scan->packets.items[last].flags & HR_PACKET_SECOND_FIELD);
    enum AVCodecID codec = attempt->decoder.context->codec_id;
    bool would_tell = codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_MPEG2VIDEO;
    bool is_stream = hr_demuxer_is_byte_stream(&scan->demuxer);
    bool is_half = packet == last && scan->packets.items[last].flags & HR_PACKET_FIELD;
    return is_last && (is_half || hr_decoder_frame_is_spoilt(&attempt->decoder) ||
                       (scan->last_is_suspect && !(is_stream && would_tell)));
}

static void take_frame(trial *attempt)
{
    builder *build = attempt->build;
    int64_t number = attempt->decoder.frame->pts;
    if (build->timeline->height == 0)
        take_size(attempt);
    attempt->has_frame = true;
    const AVFrame *frame = attempt->decoder.frame;
    if (attempt->aim >= LAST_PICTURE && (size_t)number + 1 == build->scan->packets.count)
        for (ptrdiff_t y = 0; y < frame->height; y++)
            attempt->last_picture = hr_hash(frame->data[0] + y * frame->linesize[0],
                                            (size_t)frame->width, attempt->last_picture);
    if (attempt->aim != FRAMES || number < 0 || (size_t)number >= build->scan->packets.count ||
        !belongs(build->scan, attempt->span, (size_t)number))
        return;
    /* The few frames after such a one go with it, so that the numbers have no gap. */
    attempt->has_ended |= is_cut_short(attempt, (size_t)number);
    if (attempt->has_ended) {
        build->scan->is_truncated = true;
        return;
    }
    build->saw_damage |= hr_decoder_frame_is_spoilt(&attempt->decoder);
    add_frame(build, (size_t)number, attempt->span);
}

/* Sends a packet, or NULL at the end, and takes the frames that follow. Returns whether all went
 * well. */
static bool exchange(trial *attempt, AVPacket *packet, size_t number)
{
    enum { MOST_ERRORS = 64 };
    const hr_bytes *setup =
        number == attempt->span.entry ? hr_scan_setup(attempt->build->scan, number) : NULL;
    int errors = hr_decoder_send(&attempt->decoder, packet, number, setup) < 0;
    while (errors < MOST_ERRORS) {
        int result = hr_decoder_receive(&attempt->decoder);
        if (result == AVERROR(EAGAIN) || result == AVERROR_EOF)
            break;
        if (result < 0)
            errors++;
        else
            take_frame(attempt);
    }
    return errors == 0;
}

static hr_status pad(AVPacket *packet, hr_error *error)
{
    enum { BYTES = 64 };
    int result = hr_av.av_packet_make_writable(packet);
    if (result >= 0)
        result = hr_av.av_grow_packet(packet, BYTES);
    if (result < 0)
        return hr_av_failed(result, "decode a frame", error);
    memset(packet->data + packet->size - BYTES, 0xa5, BYTES);
    return HR_OK;
}

static hr_status decode_packets(trial *attempt, hr_error *error)
{
    hr_scan *scan = attempt->build->scan;
    const AVStream *stream = scan->demuxer.stream;
    run span = attempt->span;
    HR_TRY(hr_decoder_open(stream,
                           (hr_decoder_settings){1, scan->reordering, scan->has_fields, false},
                           &attempt->decoder, error));
    /* Opening a long file again would double the memory of its index. */
    if (attempt->aim == FIRST_SIZE && span.entry == 0 && !scan->has_fields) {
        exchange(attempt, scan->first_packet, 0);
        exchange(attempt, NULL, SIZE_MAX);
        return HR_OK;
    }
    hr_bookmark bookmark = hr_scan_bookmark(scan, span.entry);
    HR_TRY(hr_demuxer_open_at(scan->demuxer.path, stream->index, stream->codecpar->codec_id,
                              &bookmark, &attempt->demuxer, error));
    /* What comes before a recording's first entry is not expected to decode. */
    bool has_begun = false, ended = false;
    for (size_t i = span.entry; i < end_of(scan, span); i++) {
        HR_TRY(hr_demuxer_next(&attempt->demuxer, &ended, error));
        if (ended)
            return HR_FAIL(error, HR_BAD_INPUT, "it changed while it was being read");
        const hr_scanned_packet *packet = &scan->packets.items[i];
        has_begun |= packet->flags & HR_PACKET_ENTRY || attempt->has_frame;
        if (attempt->aim == LAST_PICTURE_PADDED && i + 1 == scan->packets.count)
            HR_TRY(pad(attempt->demuxer.packet, error));
        bool went_well = exchange(attempt, attempt->demuxer.packet, i);
        if (attempt->aim == FIRST_SIZE && (i > span.entry || !(packet->flags & HR_PACKET_FIELD)))
            break;
        if (attempt->aim != FRAMES)
            continue;
        if (!went_well && has_begun && i + 1 == scan->packets.count)
            scan->is_truncated = true;
        else if (!went_well && has_begun && belongs(scan, span, i))
            attempt->build->saw_damage |= attempt->has_frame || packet->flags & HR_PACKET_ODD;
    }
    exchange(attempt, NULL, SIZE_MAX);
    return HR_OK;
}

static hr_status decode(builder *build, run span, aim wanted, uint64_t *last_picture,
                        hr_error *error)
{
    trial attempt = {.build = build, .span = span, .aim = wanted};
    hr_status status = decode_packets(&attempt, error);
    if (last_picture)
        *last_picture = attempt.last_picture;
    hr_decoder_close(&attempt.decoder);
    hr_demuxer_close(&attempt.demuxer);
    return status;
}

/* The HEVC decoder reads past the end of a packet that was cut short, and says nothing. Only then
 * do bytes that are put there change the picture. */
static hr_status test_last_packet(builder *build, run span, hr_error *error)
{
    hr_scan *scan = build->scan;
    if (end_of(scan, span) < scan->packets.count || scan->last_is_suspect ||
        scan->demuxer.stream->codecpar->codec_id != AV_CODEC_ID_HEVC ||
        !hr_demuxer_is_byte_stream(&scan->demuxer))
        return HR_OK;
    uint64_t plain, padded;
    HR_TRY(decode(build, span, LAST_PICTURE, &plain, error));
    HR_TRY(decode(build, span, LAST_PICTURE_PADDED, &padded, error));
    scan->last_is_suspect = plain != padded;
    return HR_OK;
}

/* Neighbouring irregular runs are decoded as one, and a reader must later do just the same. */
static hr_status add_irregular_runs(builder *build, run *span, hr_error *error)
{
    hr_scan *scan = build->scan;
    while (span->next_entry < scan->packets.count) {
        run next = {span->next_entry, entry_after(scan, span->next_entry)};
        if (is_regular(build, next))
            break;
        span->next_entry = next.next_entry;
    }
    build->is_near_irregular = true;
    HR_TRY(test_last_packet(build, *span, error));
    HR_TRY(decode(build, *span, FRAMES, NULL, error));
    for (size_t i = span->entry; i < end_of(scan, *span); i++)
        scan->packets.items[i].flags |= HR_PACKET_DECODED;
    return HR_OK;
}

static hr_status add_frames(builder *build, hr_error *error)
{
    hr_scan *scan = build->scan;
    for (run span = {0}; span.entry < scan->packets.count; span.entry = span.next_entry) {
        span.next_entry = entry_after(scan, span.entry);
        if (!is_regular(build, span)) {
            HR_TRY(add_irregular_runs(build, &span, error));
            continue;
        }
        if (build->timeline->height == 0)
            HR_TRY(decode(build, span, FIRST_SIZE, NULL, error));
        /* Where even the entry cannot be decoded, the headers promise nothing. */
        if (build->timeline->height == 0) {
            HR_TRY(add_irregular_runs(build, &span, error));
            continue;
        }
        for (size_t i = 0; i < build->shown.count; i++)
            add_frame(build, build->shown.items[i].packet, span);
        build->is_near_irregular = false;
    }
    return HR_OK;
}

hr_status hr_timeline_read(const char *path, hr_timeline *timeline, hr_error *error)
{
    *timeline = (hr_timeline){.scan = HR_NEW(hr_scan, 1)};
    hr_scan *scan = timeline->scan;
    HR_TRY(hr_scan_file(path, scan, error));
    builder build = {.timeline = timeline, .scan = scan};
    hr_status status = add_frames(&build, error);
    free(build.shown.items);
    HR_TRY(status);
    if (timeline->frames.count == 0)
        return HR_FAIL(error, HR_BAD_INPUT, "%s",
                       scan->is_truncated ? "it is truncated before its first whole frame"
                                          : "none of its frames can be decoded");
    for (size_t i = 1; i < timeline->frames.count && (scan->has_holes || build.saw_damage); i++)
        timeline->frames.items[i].is_entry &=
            !may_reach_back(scan, timeline->frames.items[i].packet);
    hr_set_times(timeline);
    timeline->codec = hr_av.avcodec_get_name(scan->demuxer.stream->codecpar->codec_id);
    timeline->damage = scan->is_truncated ? "the recording is truncated; its intact frames are kept"
                       : scan->has_holes || build.saw_damage
                           ? "the recording is damaged, and some frames are missing or spoilt"
                           : NULL;
    return HR_OK;
}

void hr_timeline_free(hr_timeline *timeline)
{
    if (timeline->scan)
        hr_scan_free(timeline->scan);
    free(timeline->scan);
    free(timeline->frames.items);
    *timeline = (hr_timeline){0};
}

hr_status hr_video_frame_times(const char *path, double **times, size_t *count, hr_error *error)
{
    hr_timeline timeline;
    hr_status status = hr_timeline_read(path, &timeline, error);
    *count = timeline.frames.count;
    *times = status == HR_OK ? hr_alloc_data(*count, sizeof **times, error) : NULL;
    for (size_t i = 0; *times && i < *count; i++)
        (*times)[i] = timeline.frames.items[i].time;
    hr_timeline_free(&timeline);
    return status == HR_OK && !*times ? HR_NO_MEMORY : status;
}
