#include "formats/video/nal.h"

#include <stdlib.h>
#include <string.h>

enum { H264_SLICE = 1, H264_IDR = 5, H264_SEI = 6, H264_SPS = 7, H264_PPS = 8 };
enum { SEI_USER_DATA = 5, SEI_RECOVERY_POINT = 6 };
enum { HEVC_BLA = 16, HEVC_CRA = 21, HEVC_VPS = 32, HEVC_PPS = 34, HEVC_END = 36, HEVC_LAST = 37 };

/* Past this many different parameter sets, no more entries are found. */
enum { MOST_SETS = 512, SET_KINDS = 3 };

typedef struct {
    int kind; /* a set may refer to those of a lower kind */
    hr_bytes unit;
} parameter_set;

struct hr_nal_state {
    bool is_hevc;
    size_t length_bytes; /* before each unit; 0 where start codes part them */
    AVCodecContext *context;
    AVCodecParserContext *parser;
    HR_LIST(parameter_set) sets; /* the most recent last */
    bool lost_sets, sequence_ended;
    int highest_layer;  /* temporal */
    int64_t period;     /* of picture order counts */
    int unpaired_field; /* the last packet's structure, if it waits for its other field */
};

/* What the units of one packet have shown. */
typedef struct {
    int pictures;
    bool is_malformed, is_reference, sets_up, restarts, is_entry, ends_sequence, drops_frames;
} findings;

hr_nal_state *hr_nal_open(const AVCodecParameters *codec)
{
    hr_nal_state *state = HR_NEW(hr_nal_state, 1);
    state->is_hevc = codec->codec_id == AV_CODEC_ID_HEVC;
    state->context = hr_must(hr_av.avcodec_alloc_context3(NULL));
    state->parser = hr_av.av_parser_init((int)codec->codec_id);
    if (!state->parser || hr_av.avcodec_parameters_to_context(state->context, codec) < 0) {
        hr_nal_close(state);
        return NULL;
    }
    state->parser->flags |= PARSER_FLAG_COMPLETE_FRAMES;
    const uint8_t *record = codec->extradata;
    if (!state->is_hevc && codec->extradata_size >= 7 && record[0] == 1)
        state->length_bytes = (record[4] & 3U) + 1;
    if (state->is_hevc && codec->extradata_size >= 23 && (record[0] || record[1] || record[2] > 1))
        state->length_bytes = (record[21] & 3U) + 1;
    return state;
}

void hr_nal_close(hr_nal_state *state)
{
    if (!state)
        return;
    for (size_t i = 0; i < state->sets.count; i++)
        free(state->sets.items[i].unit.items);
    free(state->sets.items);
    hr_av.av_parser_close(state->parser);
    hr_av.avcodec_free_context(&state->context);
    free(state);
}

const uint8_t *hr_after_start_code(const uint8_t *from, const uint8_t *end)
{
    for (const uint8_t *one = from + 2; end - one > 1; one++) {
        one = memchr(one, 1, (size_t)(end - one - 1));
        if (!one)
            break;
        if (one[-1] == 0 && one[-2] == 0)
            return one + 1;
    }
    return NULL;
}

static void remember(hr_nal_state *state, int kind, const uint8_t *unit, size_t size,
                     findings *found)
{
    found->sets_up = true;
    parameter_set *sets = state->sets.items, set = {.kind = kind};
    for (size_t i = 0; i < state->sets.count; i++) {
        if (sets[i].unit.count != size || memcmp(sets[i].unit.items, unit, size) != 0)
            continue;
        set = sets[i];
        memmove(sets + i, sets + i + 1, (state->sets.count - i - 1) * sizeof set);
        sets[state->sets.count - 1] = set;
        return;
    }
    state->lost_sets |= state->sets.count == MOST_SETS;
    if (state->lost_sets)
        return;
    hr_put(&set.unit, unit, size);
    HR_PUSH(state->sets, set);
}

hr_bytes hr_nal_setup(const hr_nal_state *state)
{
    hr_bytes setup = {0};
    for (int kind = 0; kind < SET_KINDS; kind++) {
        for (size_t i = 0; i < state->sets.count; i++) {
            const parameter_set *set = &state->sets.items[i];
            if (set->kind != kind)
                continue;
            size_t prefix = state->length_bytes ? set->unit.count : 1;
            for (size_t left = state->length_bytes ? state->length_bytes : 4; left-- > 0;)
                HR_PUSH(setup, (unsigned char)(prefix >> (8 * left)));
            hr_put(&setup, set->unit.items, set->unit.count);
        }
    }
    return setup;
}

/* Reads a unit's payload, without the bytes that keep start codes out of it. */
typedef struct {
    const uint8_t *next, *end;
    int zeros;
} payload;

static unsigned take_byte(payload *from)
{
    if (from->zeros >= 2 && from->next < from->end && *from->next == 3) {
        from->next++;
        from->zeros = 0;
    }
    unsigned byte = from->next < from->end ? *from->next++ : 0;
    from->zeros = byte ? 0 : from->zeros + 1;
    return byte;
}

static size_t take_sum(payload *from)
{
    size_t sum = 0;
    for (unsigned byte = 255; byte == 255; sum += byte)
        byte = take_byte(from);
    return sum;
}

static void read_h264_messages(hr_nal_state *state, const uint8_t *unit, size_t size,
                               findings *found)
{
    for (payload from = {unit + 1, unit + size, 0}; from.end - from.next > 2;) {
        size_t type = take_sum(&from), length = take_sum(&from);
        /* The first two bits say that recovery is immediate, and exact. */
        if (type == SEI_RECOVERY_POINT && from.next < from.end && *from.next >> 6 == 3)
            found->is_entry = true;
        /* The decoder works round faults of the x264 version that this names. */
        if (type == SEI_USER_DATA && memmem(unit, size, "x264 - core", 11))
            remember(state, SET_KINDS - 1, unit, size, found);
        for (; length > 0 && from.next < from.end; length--)
            take_byte(&from);
    }
}

static void read_h264_unit(hr_nal_state *state, const uint8_t *unit, size_t size, findings *found)
{
    int type = unit[0] & 31;
    if (type == H264_SEI)
        read_h264_messages(state, unit, size, found);
    if (type == H264_SPS || type == H264_PPS)
        remember(state, type - H264_SPS, unit, size, found);
    if (type < H264_SLICE || type > H264_IDR || size < 2)
        return;
    found->is_malformed |= type != H264_SLICE && type != H264_IDR; /* data partitions */
    found->pictures += unit[1] >> 7;                               /* at macroblock 0 */
    found->is_reference |= unit[0] >> 5 != 0;
    found->restarts |= type == H264_IDR;
}

static void read_hevc_unit(hr_nal_state *state, const uint8_t *unit, size_t size, findings *found)
{
    if (size < 2 || (unit[0] & 1) || unit[1] >> 3) /* of a layer that is not decoded */
        return;
    int type = unit[0] >> 1, layer = (unit[1] & 7) - 1;
    if (type >= HEVC_VPS && type <= HEVC_PPS)
        remember(state, type - HEVC_VPS, unit, size, found);
    found->ends_sequence |= type == HEVC_END || type == HEVC_LAST;
    if (type >= HEVC_VPS || size < 3)
        return;
    state->highest_layer = HR_MAX(state->highest_layer, layer);
    found->is_malformed |= type > HEVC_CRA || (type > 9 && type < HEVC_BLA) || layer < 0;
    found->pictures += unit[2] >> 7;
    found->is_reference |= type >= HEVC_BLA || type % 2 == 1 || layer < state->highest_layer;
    if (type < HEVC_BLA)
        return;
    found->is_entry = true;
    found->restarts = type != HEVC_CRA;
    /* Frames that wait to be shown are thrown away here, or those that lead this one. */
    found->drops_frames = type == HEVC_CRA ? state->sequence_ended || found->ends_sequence
                                           : type == HEVC_BLA || (unit[2] & 0x40);
}

static void read_unit(hr_nal_state *state, const uint8_t *unit, size_t size, findings *found)
{
    while (size > 0 && unit[size - 1] == 0)
        size--;
    if (size == 0)
        return;
    if (unit[0] & 0x80)
        found->is_malformed = true;
    else if (state->is_hevc)
        read_hevc_unit(state, unit, size, found);
    else
        read_h264_unit(state, unit, size, found);
}

static findings read_units(hr_nal_state *state, const uint8_t *next, const uint8_t *end)
{
    findings found = {0};
    if (!state->length_bytes) {
        for (const uint8_t *unit = hr_after_start_code(next, end); unit; unit = next) {
            next = hr_after_start_code(unit, end);
            read_unit(state, unit, (size_t)((next ? next - 3 : end) - unit), &found);
        }
        return found;
    }
    while ((size_t)(end - next) > state->length_bytes && !found.is_malformed) {
        size_t size = 0;
        for (size_t i = 0; i < state->length_bytes; i++)
            size = size << 8 | *next++;
        found.is_malformed = size == 0 || size > (size_t)(end - next);
        if (found.is_malformed)
            break;
        read_unit(state, next, size, &found);
        next += size;
    }
    return found;
}

/* Two fields in one packet are a frame. In two packets they are one if their parities differ. */
static unsigned pair_fields(hr_nal_state *state, int pictures)
{
    int structure = (int)state->parser->picture_structure, waiting = state->unpaired_field;
    bool is_field = !state->is_hevc && (structure == AV_PICTURE_STRUCTURE_TOP_FIELD ||
                                        structure == AV_PICTURE_STRUCTURE_BOTTOM_FIELD);
    state->unpaired_field = 0;
    if (pictures != 1 || !is_field)
        return pictures != (is_field ? 2 : 1) ? HR_PACKET_ODD : 0;
    if (waiting && waiting != structure)
        return HR_PACKET_FIELD | HR_PACKET_SECOND_FIELD;
    state->unpaired_field = structure;
    return HR_PACKET_FIELD;
}

hr_packet_facts hr_nal_inspect(hr_nal_state *state, const AVPacket *packet)
{
    findings found = read_units(state, packet->data, packet->data + packet->size);
    AVCodecParserContext *parser = state->parser;
    uint8_t *whole;
    int whole_size;
    parser->output_picture_number = INT_MIN;
    hr_av.av_parser_parse2(parser, state->context, &whole, &whole_size, packet->data, packet->size,
                           AV_NOPTS_VALUE, AV_NOPTS_VALUE, -1);
    if (found.restarts && parser->output_picture_number == 0)
        state->unpaired_field = 0;
    unsigned flags = pair_fields(state, found.pictures);
    if (found.is_malformed || found.drops_frames || parser->output_picture_number == INT_MIN)
        flags |= HR_PACKET_ODD;
    state->sequence_ended = found.ends_sequence || (state->sequence_ended && !found.pictures);
    state->period += found.restarts || found.drops_frames;

    bool is_intra = state->is_hevc || parser->pict_type == AV_PICTURE_TYPE_I;
    bool is_entry = found.restarts || (found.is_entry && is_intra && found.is_reference);
    if (is_entry && !state->lost_sets && !(flags & HR_PACKET_SECOND_FIELD))
        flags |= HR_PACKET_ENTRY | (found.restarts ? HR_PACKET_CLOSED : 0);
    if (found.sets_up || found.ends_sequence)
        flags |= HR_PACKET_SETS_UP;
    else if (!found.is_reference)
        flags |= HR_PACKET_DISPOSABLE;
    return (hr_packet_facts){flags, state->period * (1LL << 32) + parser->output_picture_number};
}
