#include "formats/video/segment.h"

#include <stdlib.h>

/* The packet after the last that the frames need. Frames that only decoding could place may also
 * depend on the packets that follow their own. */
static size_t end_of_packets(const hr_timeline *timeline, size_t first, size_t end)
{
    const hr_scan *scan = timeline->scan;
    size_t last = 0;
    size_t limit =
        end < timeline->frames.count ? timeline->frames.items[end].packet : scan->packets.count;
    for (size_t i = first; i < end; i++)
        last = HR_MAX(last, (size_t)timeline->frames.items[i].packet);
    for (; last + 1 < scan->packets.count; last++) {
        unsigned next = scan->packets.items[last + 1].flags;
        if (!(next & HR_PACKET_SECOND_FIELD) && !(next & HR_PACKET_DECODED && last + 1 < limit))
            break;
    }
    return last + 1;
}

hr_bytes hr_timeline_segment(const hr_timeline *timeline, size_t first, size_t end,
                             const bool *kept)
{
    const hr_scan *scan = timeline->scan;
    size_t start = first ? timeline->frames.items[first].packet : 0;
    const hr_bytes *setup = hr_scan_setup(scan, start);
    hr_segment_head head = {
        .start = hr_scan_bookmark(scan, start),
        .first_index = first,
        .packet_count = (uint32_t)(end_of_packets(timeline, first, end) - start),
        .frame_count = (uint32_t)(end - first),
        .setup_bytes = (uint32_t)setup->count,
        .height = timeline->height,
        .width = timeline->width,
        .stream = scan->demuxer.stream->index,
        .codec = (int32_t)scan->demuxer.stream->codecpar->codec_id,
        .reordering = HR_MAX(scan->reordering, scan->demuxer.stream->codecpar->video_delay),
        .has_fields = scan->has_fields,
        .transposed = scan->turn.transposed,
        .flips_x = scan->turn.flips_x,
        .flips_y = scan->turn.flips_y,
    };
    hr_bytes bytes = {0};
    HR_PUT(&bytes, head);
    for (size_t i = start; i < start + head.packet_count; i++) {
        hr_segment_packet packet = {scan->packets.items[i].flags,
                                    (uint16_t)scan->packets.items[i].size};
        HR_PUT(&bytes, packet);
    }
    for (size_t i = first; i < end; i++) {
        const hr_timeline_frame *shown = &timeline->frames.items[i];
        hr_segment_frame frame = {shown->time, (uint32_t)(shown->packet - start), kept[i]};
        HR_PUT(&bytes, frame);
    }
    if (setup->count > 0)
        hr_put(&bytes, setup->items, setup->count);
    return bytes;
}

hr_status hr_segment_unpack(const hr_bytes *bytes, hr_segment *segment, hr_error *error)
{
    hr_segment_head *head = &segment->head;
    hr_cursor cursor = hr_cursor_over(bytes);
    HR_TAKE(&cursor, *head);
    size_t packet_bytes = head->packet_count * sizeof(hr_segment_packet);
    size_t frame_bytes = head->frame_count * sizeof(hr_segment_frame);
    bool is_whole = !cursor.overrun && head->packet_count > 0 && head->frame_count > 0 &&
                    cursor.left == packet_bytes + frame_bytes + head->setup_bytes;
    if (is_whole) {
        segment->packets = hr_alloc(packet_bytes, 1);
        segment->frames = hr_alloc(frame_bytes, 1);
        hr_take(&cursor, segment->packets, packet_bytes);
        hr_take(&cursor, segment->frames, frame_bytes);
        if (cursor.left > 0)
            hr_put(&segment->setup, cursor.next, cursor.left);
    }
    for (size_t i = 0; is_whole && i < head->frame_count; i++)
        is_whole = segment->frames[i].packet < head->packet_count;
    return is_whole ? HR_OK : HR_FAIL(error, HR_BAD_INPUT, "the plan of a segment is damaged");
}

void hr_segment_free(hr_segment *segment)
{
    free(segment->packets);
    free(segment->frames);
    free(segment->setup.items);
}

bool *hr_segment_needs(const hr_segment *segment, size_t first_frame)
{
    size_t count = segment->head.packet_count;
    bool *needs = HR_NEW(bool, count), is_referred_to = false;
    for (size_t i = first_frame; i < segment->head.frame_count; i++)
        needs[segment->frames[i].packet] |= segment->frames[i].is_kept;
    for (size_t i = 1; i < count; i++)
        needs[i] |= needs[i - 1] && segment->packets[i].flags & HR_PACKET_SECOND_FIELD;
    bool any_later = false;
    for (size_t i = count; i-- > 0;) {
        unsigned flags = segment->packets[i].flags;
        bool ends_pair = i + 1 < count && segment->packets[i + 1].flags & HR_PACKET_SECOND_FIELD;
        /* A set-up may be needed beyond the next entry; the first packet carries all earlier. */
        needs[i] |= flags & HR_PACKET_DECODED || (ends_pair && needs[i + 1]) ||
                    (is_referred_to && !(flags & HR_PACKET_DISPOSABLE)) ||
                    (any_later && (flags & HR_PACKET_SETS_UP || (i == 0 && segment->setup.count)));
        any_later |= needs[i];
        is_referred_to = (is_referred_to || needs[i]) && !(flags & HR_PACKET_CLOSED);
    }
    /* Half a frame would be joined to whatever field came next. */
    for (size_t i = 1; i < count; i++)
        needs[i] |= needs[i - 1] && segment->packets[i].flags & HR_PACKET_SECOND_FIELD;
    return needs;
}
