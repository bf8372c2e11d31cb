/* A stretch of a timeline, as a reader gets it. */
#pragma once

#include "formats/video/scan.h"

/* These three are stored as they are, and have no padding. */
typedef struct {
    hr_bookmark start;
    uint64_t first_index; /* of its first frame, in the timeline */
    uint32_t packet_count, frame_count, setup_bytes;
    uint32_t height, width;
    int32_t stream, codec, reordering;
    uint8_t transposed, flips_x, flips_y, has_fields, unused[4];
} hr_segment_head;

typedef struct {
    uint16_t flags; /* HR_PACKET_... */
    uint16_t size;  /* its low bits, to notice reading out of step */
} hr_segment_packet;

typedef struct {
    double time;
    uint32_t packet; /* counted from the segment's first */
    uint32_t is_kept;
} hr_segment_frame;

typedef struct {
    hr_segment_head head;
    hr_segment_packet *packets;
    hr_segment_frame *frames;
    hr_bytes setup;
} hr_segment;

/* The segment is the caller's to free even on failure. */
hr_status hr_segment_unpack(const hr_bytes *bytes, hr_segment *segment, hr_error *error);
void hr_segment_free(hr_segment *segment);

/* For each packet, whether the kept frames from `first_frame` on need it. The caller frees this. */
bool *hr_segment_needs(const hr_segment *segment, size_t first_frame);
