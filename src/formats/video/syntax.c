#include "formats/video/syntax.h"

#include <stdlib.h>
#include <string.h>

#include "formats/video/nal.h"

enum { SELF_CONTAINED = HR_PACKET_ENTRY | HR_PACKET_CLOSED };

struct hr_syntax {
    enum AVCodecID codec;
    hr_nal_state *nal;
    int64_t packets, anchors;
    ptrdiff_t first_header_size; /* MPEG-4 */
    bool is_changed;             /* a packet has brought a new set-up or palette beside its data */
};

hr_syntax *hr_syntax_open(const AVCodecParameters *codec)
{
    hr_syntax *syntax = HR_NEW(hr_syntax, 1);
    syntax->codec = codec->codec_id;
    if (syntax->codec == AV_CODEC_ID_H264 || syntax->codec == AV_CODEC_ID_HEVC)
        syntax->nal = hr_nal_open(codec);
    return syntax;
}

void hr_syntax_close(hr_syntax *syntax)
{
    if (syntax)
        hr_nal_close(syntax->nal);
    free(syntax);
}

/* A B-picture is shown before the I- or P-picture that was stored before it. */
static hr_packet_facts mpeg_picture(hr_syntax *syntax, bool is_b, unsigned flags)
{
    syntax->anchors += !is_b;
    if (is_b && !(flags & HR_PACKET_SETS_UP))
        flags |= HR_PACKET_DISPOSABLE;
    return (hr_packet_facts){flags, 2 * syntax->anchors + !is_b};
}

static hr_packet_facts inspect_mpeg2(hr_syntax *syntax, const uint8_t *next, const uint8_t *end)
{
    enum { PICTURE = 0x00, SEQUENCE = 0xb3, EXTENSION = 0xb5, SEQUENCE_END = 0xb7 };
    enum { MATRICES = 3, CODING = 8, I = 1, B = 3, FRAME = 3 };
    int type = 0, pictures = 0, fields = 0;
    bool has_header = false;
    unsigned flags = 0;
    while ((next = hr_after_start_code(next, end))) {
        if (*next == PICTURE && pictures++ == 0)
            type = next[2] >> 3 & 7;
        if (*next == EXTENSION && next[1] >> 4 == CODING)
            fields += (next[3] & 3) != FRAME;
        has_header |= *next == SEQUENCE;
        if (*next == SEQUENCE || *next == SEQUENCE_END ||
            (*next == EXTENSION && next[1] >> 4 == MATRICES))
            flags |= HR_PACKET_SETS_UP;
    }
    if (pictures != (fields ? 2 : 1) || fields == 1 || type < I || type > B)
        flags |= HR_PACKET_ODD;
    if (type == I && has_header)
        flags |= SELF_CONTAINED;
    return mpeg_picture(syntax, type == B, flags);
}

static hr_packet_facts inspect_mpeg4(hr_syntax *syntax, const uint8_t *data, const uint8_t *end)
{
    enum { GROUP = 0xb3, PLANE = 0xb6, I = 0, B = 2, LONGEST_UNCODED = 5 };
    ptrdiff_t header_size = -1;
    int type = -1, pictures = 0;
    unsigned flags = 0;
    for (const uint8_t *next = data; (next = hr_after_start_code(next, end));) {
        if (header_size < 0 && (*next == GROUP || *next == PLANE))
            header_size = next - 3 - data;
        if (*next != PLANE)
            continue;
        type = next[1] >> 6;
        pictures++;
        flags |= end - next <= LONGEST_UNCODED ? HR_PACKET_ODD : 0;
    }
    if (syntax->packets == 0)
        syntax->first_header_size = header_size;
    flags |= (pictures != 1 ? HR_PACKET_ODD : 0) | (header_size > 0 ? HR_PACKET_SETS_UP : 0);
    /* The header names the encoder, whose faults the decoder works round. */
    if (type == I && header_size == syntax->first_header_size)
        flags |= SELF_CONTAINED;
    return mpeg_picture(syntax, type == B, flags);
}

static unsigned inspect_vp8(const uint8_t *data)
{
    return !(data[0] & 0x10) ? HR_PACKET_ODD : data[0] & 1 ? 0 : SELF_CONTAINED;
}

static unsigned inspect_vp9(const uint8_t *data, const uint8_t *end)
{
    bool is_superframe = (end[-1] & 0xe0) == 0xc0; /* hidden frames, then a shown one */
    unsigned bits = (data[0] & 0x30) == 0x30 ? data[0] << 1 : data[0];
    bool repeats_frame = bits & 8, is_inter = bits & 4, is_shown = bits & 2;
    if (data[0] >> 6 != 2 || !(repeats_frame || is_shown || is_superframe))
        return HR_PACKET_ODD;
    return !repeats_frame && !is_inter && is_shown ? SELF_CONTAINED : 0;
}

/* A packet is a temporal unit, which shows exactly one frame. */
static unsigned inspect_av1(const uint8_t *next, const uint8_t *end)
{
    enum { SEQUENCE_HEADER = 1, FRAME_HEADER = 3, FRAME = 6, SHOWN_KEY_FRAME = 1 };
    bool has_header = false, has_frame = false, is_key = false;
    while (next < end) {
        unsigned header = *next, type = header >> 3, shift = 0;
        uint64_t size = 0;
        next += header & 4 ? 2 : 1;
        for (bool more = header & 2; more && next < end && shift < 56; shift += 7) {
            size |= (uint64_t)(*next & 127) << shift;
            more = *next++ >> 7;
        }
        if (type == 0 || type > 15 || next > end || size > (uint64_t)(end - next))
            return HR_PACKET_ODD;
        has_header |= type == SEQUENCE_HEADER;
        if ((type == FRAME || type == FRAME_HEADER) && !has_frame) {
            has_frame = true;
            is_key = has_header && *next >> 4 == SHOWN_KEY_FRAME;
        }
        next = header & 2 ? next + size : end;
    }
    return !has_frame ? HR_PACKET_ODD : is_key ? SELF_CONTAINED : has_header * HR_PACKET_SETS_UP;
}

/* Codecs whose pictures are shown in the order in which they are stored. */
static unsigned inspect_in_order(enum AVCodecID codec, const AVPacket *packet)
{
    const uint8_t *data = packet->data, *end = data + packet->size;
    switch (codec) {
    case AV_CODEC_ID_VP8:
        return inspect_vp8(data);
    case AV_CODEC_ID_VP9:
        return inspect_vp9(data, end);
    case AV_CODEC_ID_AV1:
        return inspect_av1(data, end);
    case AV_CODEC_ID_MJPEG:
        return data[0] == 0xff && data[1] == 0xd8 ? SELF_CONTAINED | HR_PACKET_DISPOSABLE
                                                  : HR_PACKET_ODD;
    case AV_CODEC_ID_FFV1:
    case AV_CODEC_ID_FLV1:
    case AV_CODEC_ID_H263:
    case AV_CODEC_ID_MSMPEG4V2:
    case AV_CODEC_ID_MSMPEG4V3:
    case AV_CODEC_ID_WMV1:
        return packet->flags & AV_PKT_FLAG_KEY ? SELF_CONTAINED : 0;
    default:
        break;
    }
    const AVCodecDescriptor *descriptor = hr_av.avcodec_descriptor_get(codec);
    bool is_intra =
        codec == AV_CODEC_ID_PNG || (descriptor && descriptor->props & AV_CODEC_PROP_INTRA_ONLY);
    return is_intra ? SELF_CONTAINED | HR_PACKET_DISPOSABLE : HR_PACKET_ODD;
}

/* FFmpeg pads a packet, so a header may be read a few bytes past its end. */
static hr_packet_facts inspect(hr_syntax *syntax, const AVPacket *packet)
{
    if (syntax->nal)
        return hr_nal_inspect(syntax->nal, packet);
    if (syntax->codec == AV_CODEC_ID_MPEG1VIDEO || syntax->codec == AV_CODEC_ID_MPEG2VIDEO)
        return inspect_mpeg2(syntax, packet->data, packet->data + packet->size);
    if (syntax->codec == AV_CODEC_ID_MPEG4)
        return inspect_mpeg4(syntax, packet->data, packet->data + packet->size);
    return (hr_packet_facts){inspect_in_order(syntax->codec, packet), syntax->packets};
}

hr_packet_facts hr_syntax_inspect(hr_syntax *syntax, const AVPacket *packet)
{
    hr_packet_facts facts = inspect(syntax, packet);
    bool changes = hr_av.av_packet_get_side_data(packet, AV_PKT_DATA_PALETTE, NULL) ||
                   hr_av.av_packet_get_side_data(packet, AV_PKT_DATA_NEW_EXTRADATA, NULL);
    syntax->is_changed |= changes;
    if (syntax->is_changed)
        facts.flags &= ~SELF_CONTAINED;
    if (changes || packet->flags & AV_PKT_FLAG_CORRUPT)
        facts.flags |= HR_PACKET_ODD;
    if (packet->flags & AV_PKT_FLAG_DISCARD)
        facts.flags |= HR_PACKET_HIDDEN;
    syntax->packets++;
    return facts;
}

bool hr_syntax_counts_pictures(const hr_syntax *syntax)
{
    return syntax->nal != NULL;
}

hr_bytes hr_syntax_setup(const hr_syntax *syntax)
{
    return syntax->nal ? hr_nal_setup(syntax->nal) : (hr_bytes){0};
}

int hr_prepend_setup(AVPacket *packet, const hr_bytes *setup)
{
    if (setup->count == 0)
        return 0;
    size_t own_size = (size_t)packet->size;
    int result = hr_av.av_packet_make_writable(packet);
    if (result >= 0)
        result = hr_av.av_grow_packet(packet, (int)setup->count);
    if (result < 0)
        return result;
    memmove(packet->data + setup->count, packet->data, own_size);
    memcpy(packet->data, setup->items, setup->count);
    return 0;
}
