/* Compares each result's key with the one it should have, and lays out a round of work. */
#pragma once

#include "job/job.h"
#include "run/folder/ledger.h"
#include "run/plan/box_tree.h"
#include "run/plan/schedule.h"

typedef enum {
    HR_UP_TO_DATE,
    HR_NEW_INPUT,
    HR_INPUT_CHANGED,
    HR_OPTIONS_CHANGED,
    HR_NEIGHBOURS_CHANGED,
    HR_OUTCOME_CHANGED,
    HR_RESULT_LOST,
    HR_FAILED_BEFORE,
} hr_reason;

const char *hr_reason_text(hr_reason reason);

/* Why the record's result is not the one with the key expected. */
hr_reason hr_reason_for(const hr_record *record, hr_key expected);

typedef struct {
    HR_LIST(hr_item) items;
    hr_indices neighbours;
    size_t wanted_count;
    uint64_t wanted_rows;
} hr_plan;

void hr_plan_free(hr_plan *plan);

typedef struct {
    hr_ledger *ledger;
    hr_section *section;
    const hr_pipeline *pipeline;
    uint32_t pipeline_number;
    bool suspects_only;
    const char *output;
} hr_plan_request;

/* Brings the section's states up to date, and adds its selected inputs that need work, with their
 * neighbours. Refuses, with HR_BAD_USAGE, inputs that overlap too much to be tiles. */
hr_status hr_plan_add(hr_plan *plan, const hr_plan_request *request, hr_error *error);

/* Cuts the items into parts, once all pipelines have been added. `sections` follows the job's
 * pipelines, and `memory` is the least that any rank has. */
void hr_plan_size(hr_plan *plan, const hr_job *job, hr_section *const *sections, uint64_t memory,
                  int ranks);

/* Whether it can be another input's neighbour. */
bool hr_is_placed(const hr_record *record);

/* The distance within which another input is a neighbour; 0 if none ever is. */
double hr_neighbour_reach(const hr_pipeline *pipeline);

/* Builds the key of one input's result from its neighbours, given in any order. */
typedef struct {
    hr_key key;
    const hr_record *broken; /* the first by name of the broken neighbours */
    size_t broken_count;
} hr_key_builder;

hr_key_builder hr_key_begin(const hr_record *record, uint64_t recipe);
void hr_key_add_neighbour(hr_key_builder *builder, const hr_record *neighbour);

/* For the caller to free; empty if no neighbour is broken. */
char *hr_partial_cause(const hr_key_builder *builder);

/* Marks the record done, or partial with the cause. */
void hr_record_finish(hr_record *record, const hr_key_builder *builder);
