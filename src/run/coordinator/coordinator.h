/* The coordinator: surveys the inputs, plans, sees rounds of work through and writes the index. It
 * runs on rank 0's world thread, between that rank's own messages. */
#pragma once

#include "run/folder/lock.h"
#include "run/messages.h"
#include "run/plan/plan.h"
#include "run/run.h"
#include "run/work/worker.h"

/* What a rank has to work with. */
typedef struct {
    uint64_t memory;
    int threads;
    int has_device;
} hr_rank_offer;

typedef struct {
    size_t awaited, files;
    bool failed; /* for a pipeline as a whole, so that no input carries the cause */
    bool sweeping;
    uint32_t pipeline, record; /* how far the sweep has come */
} hr_export_progress;

typedef struct {
    /* Given. */
    const hr_job *job;
    const hr_run_options *options;
    hr_world *world;
    const hr_exchange *exchange;
    hr_worker *worker;
    const hr_rank_offer *offers;
    int ranks;
    double start;

    hr_lock *lock;
    hr_ledger ledger;
    hr_section **sections; /* for each of the job's pipelines */
    hr_bytes report;       /* the one in hand */
    uint64_t transfers;    /* numbered so far */
    hr_export_progress exports;
    double deadline, longest_task;
    bool in_round, computed_any;
    bool stopping; /* nothing new is begun */
    bool faulted;  /* the reason for that is a fault, not a request */
    bool refused;  /* and the same command would meet it again */
} hr_coordinator;

hr_run_outcome hr_coordinate(hr_coordinator *self);

static inline bool hr_redoes_everything(const hr_coordinator *self)
{
    return self->options->force && !self->options->prune;
}

/* link.c */

/* Takes the message's bytes. */
void hr_send(hr_coordinator *self, int rank, hr_bytes message);
void hr_send_to_all(hr_coordinator *self, hr_message_kind kind, const void *body, size_t size);

/* Every round lies between these. `units` is the number that workers may hold. */
void hr_begin_round(hr_coordinator *self, uint64_t units);
void hr_end_round(hr_coordinator *self);

/* Adds the input's path and name to a message. */
void hr_put_input(hr_bytes *message, const hr_section *section, const hr_record *record);

typedef struct {
    hr_message_kind kind;
    int from;
    hr_cursor body; /* good until the next report */
} hr_report;

/* Flushes the ledger and minds signals and the clock. Returns false if no report came soon. */
bool hr_next_report(hr_coordinator *self, hr_report *report);

/* Stops the run if its time limit is near. */
void hr_mind_the_clock(hr_coordinator *self);

/* Records the run's figures so far, for `harrow status`. */
void hr_note_figures(hr_coordinator *self);

/* Logs the first fault, and begins nothing more. */
void hr_stop_for_fault(hr_coordinator *self, const char *cause);

/* figures.c: takes a task's hr_work_figures and its stages' times, and returns how long it took. */
double hr_take_work_figures(hr_coordinator *self, uint32_t pipeline, const char *name,
                            hr_cursor *body);

/* survey.c: locks the folder and learns where every input stands. A fault or a stop is no failure:
 * it only sets `stopping`. */
hr_status hr_survey(hr_coordinator *self, hr_error *error);

/* round.c: carries out a plan; `singly` gives each rank one task at a time. */
void hr_run_round(hr_coordinator *self, const hr_plan *plan, bool singly);

/* outcomes.c: combines the summaries of one pipeline-scope stage over all finished inputs. */
hr_status hr_conclude_stage(hr_coordinator *coordinator, uint32_t pipeline, uint32_t stage_number,
                            hr_outcomes *outcomes, hr_error *error);

/* exports.c */

/* Has a rank export a record whose final result has just been published. Whatever is not ordered
 * here is left for the sweep. */
void hr_order_export(hr_coordinator *self, uint32_t pipeline, uint32_t record, int rank);
void hr_take_export_report(hr_coordinator *self, hr_report *report);

/* Waits for those orders, when no other report is due. With `sweep` it then brings every export up
 * to date, and returns whether it got through them. */
bool hr_finish_exports(hr_coordinator *self, bool sweep);

/* index.c: brings index.h5 up to date, with the pipeline-wide tables if the run is `complete`. */
hr_status hr_write_index(hr_coordinator *self, bool complete, hr_error *error);

/* account.c: asks the ranks what they did, and leaves the report. */
void hr_give_account(hr_coordinator *self, bool complete);

/* forecast.c: logs how much there is to do, of the plan's tiles and of all else, and in a dry run
 * prints each input with its reason. */
void hr_forecast(hr_coordinator *self, const hr_plan *plan);
