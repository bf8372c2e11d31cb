/* One round's state, shared by dispatch.c, which turns the schedule's actions into orders, and
 * round.c, which takes the reports. */
#pragma once

#include "run/coordinator/coordinator.h"
#include "run/coordinator/progress.h"

typedef enum { HR_NOT_STORED, HR_STASHED, HR_APPENDING, HR_APPENDED } hr_storage;

typedef struct {
    int rim_rank;
    hr_storage storage;
    hr_box box;

} hr_live_part;

/* An input from its first load until it is neither being worked on nor lending. */
typedef struct {
    uint32_t loaded_parts, released_parts;
    uint32_t tasks; /* loads, computes, appends and a publication that have not been reported */
    bool load_failed;
    bool abandoned; /* failed, or left for the next round */
    bool awaits_result;
    int assembling_rank;
    hr_key_builder key;
    hr_footprint *halos; /* of each unit */
    hr_sample *samples;  /* of each of several parts, until all are loaded */
    hr_cut *cuts;        /* NULL unless it is done in regions */
    uint32_t stored_parts;
    hr_live_part parts[];
} hr_live_input;

typedef struct {
    hr_coordinator *coordinator;
    const hr_plan *plan;
    hr_schedule *schedule;
    hr_live_input **live; /* by item */
    uint64_t least_memory;
    size_t tasks;
    hr_progress progress;
} hr_round;

/* An item with all that refers to it. */
typedef struct {
    uint32_t number, first_unit;
    const hr_item *item;
    const hr_pipeline *pipeline;
    hr_section *section;
    hr_record *record;
    hr_live_input *live;
} hr_round_input;

hr_round_input hr_round_item(const hr_round *round, uint32_t number);
hr_piece hr_round_piece(const hr_round_input *input, uint32_t unit);

/* Counts a task as begun (1) or reported (-1), and records whether the input is in flight. */
void hr_round_count_task(hr_round *round, const hr_round_input *input, int change);

/* The schedule's `act`. */
void hr_dispatch(void *context, hr_action action, uint32_t unit, int rank);

/* Orders the unit to be appended if it is stashed and the one before it has been appended. The
 * first of regions waits for them all. */
void hr_dispatch_append(hr_round *round, const hr_round_input *input, uint32_t unit);

void hr_live_input_free(hr_live_input *live); /* accepts NULL */

/* Frees an input's live state if nothing needs it any more. */
void hr_round_retire(hr_round *round, uint32_t item);

uint64_t hr_least_memory(const hr_coordinator *coordinator);
