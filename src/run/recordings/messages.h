/* The orders and reports for recordings. `number` is a recording's in the round. Every order for
 * one recording goes on with its path and name, and every report with the cause and the figures. */
#pragma once

#include "kernels/camera.h"
#include "run/folder/record.h"

/* What the parts of one recording have in common. */
typedef struct {
    uint64_t key;       /* covers all that decides them */
    uint64_t most_rows; /* 0 without pictures */
    uint32_t segments;
    uint32_t height, width;
    hr_camera camera;
} hr_decoding;

typedef struct {
    uint32_t pipeline, number;
    int level;     /* of the outcomes being gathered; the pipeline's `levels` for none */
    hr_key key;    /* with the outcomes below that level; no content if it is not known */
    hr_key result; /* the existing result's; all zeros if there is none */
    uint32_t decoding_companions;
} hr_cut_order;

/* Those of a segment's frames, in the recording's wide file. */
typedef struct {
    uint64_t first, end;
} hr_slots;

enum { HR_LACKS_BODY = 1, HR_LACKS_SEAM = 2 };

/* Then each stage's summary if the result had them. Else the description, and for each segment its
 * bytes, its hr_slots and a uint8_t of what it lacks. */
typedef struct {
    uint32_t number;
    hr_status status;
    uint64_t content;
    hr_decoding decoding;
    bool summarised;
    bool wide_in_result; /* so the parts need not have those fields */
} hr_cut_report;

/* For a segment's body and its seam. Then its bytes, and for a seam those of the segment before.
 * If the pipeline may be calibrated, a segment's bytes are the source's and then an hr_rig. */
typedef struct {
    uint32_t pipeline, number, segment;
    hr_decoding decoding;
    hr_slots slots;
    int threads;
    bool keep_first, keep_last; /* frames of a body, for seams to come */
    int from;                   /* the rank that has a seam's earlier frame; -1 if none has */
    uint64_t transfer;
} hr_segment_order;

typedef struct {
    uint32_t number, segment;
    hr_status status;
} hr_segment_report;

/* Sends the last frame of the segment. */
typedef struct {
    uint32_t number, segment;
    int to;
    uint64_t transfer;
} hr_pass_frame_order;

/* Then each stage's outcome, a uint64_t hash of the outcomes below each level up to this one, and
 * the recordings. */
typedef struct {
    uint32_t pipeline, recordings;
    int level;
} hr_finish_order;

/* Then path, name, description, and the parts' ids. */
typedef struct {
    uint32_t number, parts;
    hr_key key;
    hr_stamp stamp; /* that the input must still have */
    hr_decoding decoding;
    bool wide_in_result;
} hr_finish_item;

/* The report is the order's struct, the figures, and for each recording this, the cause, the damage
 * and each stage's summary. */
typedef struct {
    uint32_t number;
    hr_status status;
    bool lost_work; /* something stored was damaged, so another try may succeed */
    hr_stamp result;
} hr_finish_report;
