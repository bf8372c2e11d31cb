#include "formats/video/scan.h"

#include <libavutil/intreadwrite.h>
#include <stdlib.h>
#include <string.h>

/* No codec stores a picture further than this many packets from where it is shown. */
enum { WIDEST_REORDERING = 64 };

enum { ENTRY_FLAGS = HR_PACKET_ENTRY | HR_PACKET_CLOSED };

/* Returns the set-up's index, or -1 if there are too many. */
static int keep_setup(hr_scan *scan, hr_bytes setup)
{
    for (size_t i = scan->setups.count; i-- > 0;) {
        const hr_bytes *known = &scan->setups.items[i];
        if (known->count == setup.count &&
            (setup.count == 0 || memcmp(known->items, setup.items, setup.count) == 0)) {
            free(setup.items);
            return (int)i;
        }
    }
    if (scan->setups.count == 4096) {
        free(setup.items);
        return -1;
    }
    HR_PUSH(scan->setups, setup);
    return (int)scan->setups.count - 1;
}

static void add_packet(hr_scan *scan, hr_syntax *syntax, bool follows_hole)
{
    const AVPacket *packet = scan->demuxer.packet;
    hr_packet_facts facts = hr_syntax_inspect(syntax, packet);
    int setup = facts.flags & HR_PACKET_ENTRY ? keep_setup(scan, hr_syntax_setup(syntax)) : 0;
    if (follows_hole)
        facts.flags |= HR_PACKET_ODD;
    if (setup < 0 || facts.flags & HR_PACKET_ODD)
        facts.flags &= ~(ENTRY_FLAGS | HR_PACKET_DISPOSABLE);
    bool has_duration = packet->duration > 0 && packet->duration <= INT32_MAX;
    HR_PUSH(scan->packets, (hr_scanned_packet){
                               .pts = packet->pts,
                               .dts = packet->dts,
                               .position = packet->pos,
                               .order = facts.order,
                               .size = packet->size,
                               .duration = has_duration ? (int32_t)packet->duration : 0,
                               .flags = (uint16_t)facts.flags,
                               .setup = (uint16_t)HR_MAX(setup, 0),
                               .follows_loss = packet->flags & AV_PKT_FLAG_CORRUPT,
                               .is_marked_key = packet->flags & AV_PKT_FLAG_KEY,
                           });
    if (!scan->first_packet)
        scan->first_packet = hr_must(hr_av.av_packet_clone(packet));
    scan->has_fields |= facts.flags & HR_PACKET_FIELD;
    scan->last_is_suspect = packet->flags & AV_PKT_FLAG_CORRUPT;
}

static hr_status read_packets(hr_scan *scan, hr_syntax *syntax, hr_error *error)
{
    hr_demuxer *demuxer = &scan->demuxer;
    bool reports_holes = hr_demuxer_is(demuxer, "matroska"), ended = false;
    /* Studying the streams has read ahead, so a hole met then could be before any early packet. */
    bool has_early_hole = reports_holes && demuxer->complaints.errors > 0;
    for (unsigned errors = demuxer->complaints.errors;; errors = demuxer->complaints.errors) {
        HR_TRY(hr_demuxer_next(demuxer, &ended, error));
        if (ended)
            break;
        if (scan->packets.count == UINT32_MAX)
            return HR_FAIL(error, HR_BAD_INPUT, "it has over 4 billion frames");
        add_packet(scan, syntax,
                   (reports_holes && demuxer->complaints.errors > errors) ||
                       (has_early_hole && scan->packets.count < WIDEST_REORDERING));
    }
    scan->has_holes = reports_holes && demuxer->complaints.errors > 0;
    return HR_OK;
}

/* Whether an MP4's box of media, or an AVI's RIFF chunk, runs past the end of the file. */
static bool claims_more_bytes(const hr_demuxer *demuxer, uint64_t file_size)
{
    bool is_avi = hr_demuxer_is(demuxer, "avi"), claims_more = false;
    FILE *file = is_avi || hr_demuxer_is(demuxer, "mov") ? fopen(demuxer->path, "rbe") : NULL;
    if (!file)
        return false;
    uint8_t head[16];
    for (uint64_t at = 0; fseeko(file, (off_t)at, SEEK_SET) == 0 && fread(head, 16, 1, file);) {
        uint64_t size = is_avi               ? AV_RL32(head + 4) + 8ULL
                        : AV_RB32(head) == 1 ? AV_RB64(head + 8)
                                             : AV_RB32(head);
        if (size > file_size - at)
            claims_more = is_avi ? memcmp(head, "RIFF", 4) == 0 && AV_RL32(head + 4) != UINT32_MAX
                                 : !memcmp(head + 4, "mdat", 4) || !memcmp(head + 4, "moof", 4);
        if (size < 8 || size > file_size - at)
            break;
        at += size + (is_avi ? size % 2 : 0);
    }
    fclose(file);
    return claims_more;
}

static bool ends_within_ts_packet(const hr_scan *scan, int64_t file_size)
{
    int64_t unit = 0, last = scan->packets.items[scan->packets.count - 1].position;
    return hr_demuxer_is(&scan->demuxer, "mpegts") &&
           hr_av.av_opt_get_int(scan->demuxer.format->priv_data, "ts_packetsize", 0, &unit) >= 0 &&
           unit > 0 && file_size % unit != 0 && (file_size - last) % unit != 0;
}

static void judge_end(hr_scan *scan)
{
    const hr_demuxer *demuxer = &scan->demuxer;
    int64_t file_size = hr_av.avio_size(demuxer->format->pb);
    bool is_ragged = ends_within_ts_packet(scan, file_size);
    bool is_stream = hr_demuxer_is_byte_stream(demuxer);
    hr_scanned_packet *last = &scan->packets.items[scan->packets.count - 1];
    bool lacks_field = last->flags & HR_PACKET_FIELD && !(last->flags & HR_PACKET_SECOND_FIELD);
    scan->is_truncated = is_ragged || lacks_field || (scan->last_is_suspect && !is_stream) ||
                         demuxer->stopped_early || demuxer->complaints.ended_early ||
                         claims_more_bytes(demuxer, (uint64_t)file_size);
    scan->last_is_suspect |= is_ragged;
    if (is_stream || scan->last_is_suspect) {
        last->flags = (last->flags | HR_PACKET_ODD) & ~(ENTRY_FLAGS | HR_PACKET_DISPOSABLE);
    }
}

/* An entry must be found again by its position, and be shown after all that is stored before it. */
static void confirm_entry(hr_scan *scan, size_t at)
{
    hr_scanned_packet *packets = scan->packets.items, *entry = &packets[at];
    bool holds = at == 0 || (entry->position >= 0 && entry->position != packets[at - 1].position);
    for (size_t back = 1; back <= HR_MIN(at, (size_t)WIDEST_REORDERING); back++)
        holds &=
            packets[at - back].order < entry->order || packets[at - back].flags & HR_PACKET_ODD;
    for (size_t on = 1; on <= WIDEST_REORDERING && at + on < scan->packets.count; on++) {
        if (packets[at + on].flags & HR_PACKET_ENTRY)
            break;
        bool is_leading = packets[at + on].flags & HR_PACKET_SECOND_FIELD
                              ? on > 1 && entry->lead_length == on - 1
                              : packets[at + on].order < entry->order;
        if (is_leading)
            entry->lead_length = (uint8_t)on;
    }
    if (entry->lead_length > 0)
        entry->flags &= ~HR_PACKET_CLOSED;
    if (!holds || entry->lead_length == WIDEST_REORDERING)
        entry->flags &= ~ENTRY_FLAGS;
}

/* A transport stream's counters also skip where two whole streams were joined. */
static bool is_near_a_start(const hr_scan *scan, size_t at)
{
    for (size_t i = at - HR_MIN(at, (size_t)1); i <= at + 2; i++)
        if (i >= scan->packets.count || scan->packets.items[i].is_marked_key)
            return true;
    return false;
}

static void confirm_packets(hr_scan *scan)
{
    hr_scanned_packet *packets = scan->packets.items;
    for (size_t i = 0; i < scan->packets.count; i++) {
        bool is_paired =
            packets[i].flags & HR_PACKET_SECOND_FIELD ||
            (i + 1 < scan->packets.count && packets[i + 1].flags & HR_PACKET_SECOND_FIELD);
        if (packets[i].flags & HR_PACKET_FIELD && !is_paired)
            packets[i].flags = (packets[i].flags | HR_PACKET_ODD) & ~ENTRY_FLAGS;
        if (packets[i].flags & HR_PACKET_ENTRY)
            confirm_entry(scan, i);
        scan->has_holes |= packets[i].follows_loss && !is_near_a_start(scan, i);
    }
}

hr_status hr_scan_file(const char *path, hr_scan *scan, hr_error *error)
{
    HR_TRY(hr_demuxer_open_video(path, true, &scan->demuxer, error));
    hr_demuxer_select(&scan->demuxer, scan->demuxer.stream->index);
    HR_PUSH(scan->setups, (hr_bytes){0});
    hr_syntax *syntax = hr_syntax_open(scan->demuxer.stream->codecpar);
    scan->orders_are_distinct = hr_syntax_counts_pictures(syntax);
    hr_status status = read_packets(scan, syntax, error);
    hr_syntax_close(syntax);
    HR_TRY(status);
    if (scan->packets.count == 0)
        return HR_FAIL(error, HR_BAD_INPUT, "it has no frames");
    judge_end(scan);
    confirm_packets(scan);
    return HR_OK;
}

void hr_scan_free(hr_scan *scan)
{
    hr_demuxer_close(&scan->demuxer);
    if (scan->first_packet)
        hr_av.av_packet_free(&scan->first_packet);
    for (size_t i = 0; i < scan->setups.count; i++)
        free(scan->setups.items[i].items);
    free(scan->setups.items);
    free(scan->packets.items);
    free(scan->epochs.items);
}

hr_bookmark hr_scan_bookmark(const hr_scan *scan, size_t packet)
{
    const hr_scanned_packet *found = &scan->packets.items[packet];
    hr_bookmark bookmark = {packet, found->position, found->pts, found->dts, found->size, -1};
    if (hr_demuxer_is(&scan->demuxer, "matroska") && found->pts != AV_NOPTS_VALUE) {
        const AVIndexEntry *cue = hr_av.avformat_index_get_entry_from_timestamp(
            scan->demuxer.stream, found->pts, AVSEEK_FLAG_BACKWARD);
        if (cue && cue->timestamp == found->pts)
            bookmark.cluster = cue->pos;
    }
    return bookmark;
}

const hr_bytes *hr_scan_setup(const hr_scan *scan, size_t packet)
{
    return &scan->setups.items[packet ? scan->packets.items[packet].setup : 0];
}
