/* One pass over a video's packets, and the working out of its timeline from that. */
#pragma once

#include "formats/video/demuxer.h"
#include "formats/video/syntax.h"
#include "kernels/colour/colour.h"

typedef struct {
    int64_t pts, dts, position, order;
    int32_t size, duration;
    uint16_t flags;      /* HR_PACKET_... */
    uint16_t setup;      /* an entry's, in `setups` */
    bool follows_loss;   /* of a part of the container */
    bool is_marked_key;  /* by the container */
    uint8_t lead_length; /* an entry's: of the packets after it, the last that is shown before it */
} hr_scanned_packet;

/* From this frame on, the file's clock, in seconds, plus `offset` is the timeline's. */
typedef struct {
    size_t frame;
    double offset;
} hr_epoch;

typedef struct hr_scan {
    hr_demuxer demuxer; /* at the file's end */
    HR_LIST(hr_scanned_packet) packets;
    AVPacket *first_packet;
    HR_LIST(hr_bytes) setups;
    bool orders_are_distinct, has_fields;
    bool is_truncated;    /* the container shows that its end is missing */
    bool last_is_suspect; /* the last packet may be only a part of itself */
    bool has_holes;       /* the demuxer has skipped bytes that it could not understand */
    int reordering;       /* the most frames that are stored before one and shown after it */
    hr_turn turn;
    HR_LIST(hr_epoch) epochs; /* a new one begins wherever the file's clock goes back */
} hr_scan;

/* A clock that goes back by more than this many seconds has been reset. */
#define HR_CLOCK_RESET 0.25

/* The scan is the caller's to free even on failure. */
hr_status hr_scan_file(const char *path, hr_scan *scan, hr_error *error);
void hr_scan_free(hr_scan *scan);

hr_bookmark hr_scan_bookmark(const hr_scan *scan, size_t packet);

/* What to put before a packet, to start decoding there. */
const hr_bytes *hr_scan_setup(const hr_scan *scan, size_t packet);

/* Gives the timeline's frames their times, and the scan its epochs. */
void hr_set_times(hr_timeline *timeline);
