/* What a packet's headers tell of its picture, with no decoding. */
#pragma once

#include "formats/video/ffmpeg.h"

enum {
    /* With its setup, the pictures shown from this one on need no earlier packet. */
    HR_PACKET_ENTRY = 1 << 0,
    /* An entry after which no picture at all refers to an earlier one. */
    HR_PACKET_CLOSED = 1 << 1,
    /* No other packet depends on it. */
    HR_PACKET_DISPOSABLE = 1 << 2,
    /* It changes how later packets are decoded, even beyond an entry. */
    HR_PACKET_SETS_UP = 1 << 3,
    /* It completes the frame that the packet before began. */
    HR_PACKET_SECOND_FIELD = 1 << 4,
    /* Only decoding can tell which frames come of it and its neighbours. */
    HR_PACKET_ODD = 1 << 5,
    /* It holds half a frame. */
    HR_PACKET_FIELD = 1 << 6,
    /* An edit list leaves its frame out. */
    HR_PACKET_HIDDEN = 1 << 7,
    /* The timeline has its frames from decoding it, so a reader may not leave it out. */
    HR_PACKET_DECODED = 1 << 8,
};

typedef struct {
    unsigned flags;
    int64_t order; /* rises as pictures are shown; among equals the earlier packet is first */
} hr_packet_facts;

typedef struct hr_syntax hr_syntax;

hr_syntax *hr_syntax_open(const AVCodecParameters *codec);
void hr_syntax_close(hr_syntax *syntax); /* accepts NULL */

/* Takes every packet in turn. A packet of an unknown codec is odd. */
hr_packet_facts hr_syntax_inspect(hr_syntax *syntax, const AVPacket *packet);

/* Whether two pictures cannot rightly have the same order. */
bool hr_syntax_counts_pictures(const hr_syntax *syntax);

/* The parameter sets that packets have carried so far, as bytes to put before an entry's. */
hr_bytes hr_syntax_setup(const hr_syntax *syntax);

/* Puts such bytes before a packet's own. Returns 0 or FFmpeg's error. */
int hr_prepend_setup(AVPacket *packet, const hr_bytes *setup);
