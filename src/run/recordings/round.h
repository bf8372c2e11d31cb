/* One round over recordings, shared by dispatch.c, which gives out the work, and round.c, which
 * takes the reports. A round gathers one level of summaries or, once a pipeline has them all,
 * writes its results. */
#pragma once

#include "run/coordinator/coordinator.h"
#include "run/coordinator/progress.h"
#include "run/plan/judge.h"
#include "run/recordings/messages.h"
#include "run/recordings/outcomes.h"

typedef struct {
    hr_bytes bytes;
    hr_slots slots;
    uint8_t lacks;
    bool seam_ordered;
    int rank; /* that decoded its body in this round, or -1 */
} hr_segment;

/* A recording from its cutting until it is finished or has failed. */
typedef struct {
    hr_cut_report cut;
    hr_bytes details; /* the copy of the report that the description and the segments lie in */
    hr_bytes description;
    size_t parts_lacking;
    hr_segment segments[];
} hr_cut_recording_state;

typedef struct {
    hr_record *record;
    uint32_t pipeline;
    uint32_t tasks;
    uint32_t retries; /* each may find only one of several damaged parts */
    bool abandoned;
    hr_cut_recording_state *live;
} hr_wanted_recording;

/* Segments that one rank works along, and whose far end another may take. */
typedef struct {
    uint32_t number, first, end;
} hr_stretch;

typedef struct {
    HR_LIST(hr_stretch) stretches;
    int load;      /* the weights of its tasks */
    uint64_t held; /* bytes, by the recordings that it is finishing */
} hr_rank_queue;

typedef HR_LIST(uint32_t) hr_numbers;

typedef struct {
    hr_coordinator *coordinator;
    int level;
    const hr_judge *judges; /* for each pipeline */
    hr_outcome_book *books; /* likewise */
    HR_LIST(hr_wanted_recording) wanted;
    size_t suspects, next_wanted;
    hr_numbers to_retry, ready; /* the ready have all their parts */
    hr_rank_queue *ranks;
    size_t tasks, ended;
    hr_progress progress;
} hr_recording_round;

static inline const hr_pipeline *hr_pipeline_of(const hr_recording_round *round,
                                                const hr_wanted_recording *one)
{
    return &round->coordinator->job->pipelines.items[one->pipeline];
}

/* How much of a rank a task takes: decoding pictures takes a thread, and the rest is brief. */
int hr_task_weight(const hr_pipeline *pipeline, hr_message_kind order);

/* About the bytes that its steps hold while a recording, which has been cut, is finished. */
uint64_t hr_held_to_finish(const hr_recording_round *round, const hr_wanted_recording *one);

/* Counts a task as begun (1) or reported (-1), and records whether the input is in flight. */
void hr_count_recording_task(hr_recording_round *round, uint32_t number, int change);

void hr_hand_out_recordings(hr_recording_round *round);

/* Orders the seam before a segment, if it is lacking and the bodies on both sides are there. */
void hr_order_seam_if_ready(hr_recording_round *round, uint32_t number, uint32_t segment,
                            int spare_rank);
