/* One order being carried out. The worker prepares a task, one of its pools runs it, and the worker
 * then takes what it made; in between, only the task's own thread touches it. */
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>

#include "job/job.h"
#include "run/folder/crash_notes.h"
#include "run/messages.h"
#include "run/ranks/share.h"
#include "run/recordings/messages.h"
#include "run/shards/messages.h"
#include "run/work/assembly.h"
#include "run/work/rims.h"
#include "run/work/stages.h"
#include "run/work/states.h"

/* What all of a rank's tasks share. */
typedef struct {
    const hr_job *job;
    hr_share share;
    hr_isa isa;
    hr_pool *pool;
    hr_rims *rims;
    hr_stage_states *states;
    char *scratch;
    uint64_t token; /* of the round */
    atomic_bool winding_up;
} hr_workshop;

void hr_held_free(hr_loaded *held); /* accepts NULL */

typedef struct {
    hr_border_source source;
    const char *path, *name;
    const hr_rim *rim; /* if it is on this rank */
    bool arrived;
    hr_table table;
} hr_border;

typedef enum { HR_FIRST_FRAME, HR_LAST_FRAME } hr_frame_end;

typedef struct hr_task hr_task;
struct hr_task {
    const hr_workshop *workshop;
    void (*run)(hr_task *task);

    hr_message_kind kind;
    hr_bytes message;
    union {
        hr_piece piece; /* the first member of a load and of a compute too */
        hr_examine_order examine;
        hr_load_order load;
        hr_lend_order lend;
        hr_compute_order compute;
        hr_summarise_order summarise;
        hr_shard_order shard;
        hr_cut_order cut;
        hr_segment_order segment;
        hr_finish_order finish;
    } order;
    const hr_pipeline *pipeline;
    const char *path;
    hr_work_label label;
    const char *entry, *partial; /* of a compute */
    hr_cursor rest;              /* of the message */

    /* Given to it, or made by it, as its kind requires. */
    hr_loaded *held;
    hr_rim *rim;
    hr_assembly *assembly;
    HR_LIST(hr_border) borders;
    hr_table *outgoing; /* for the exchange; NULL if it could not be made */
    bool assembled;     /* it wrote the last part of a result */
    hr_table frames[2]; /* by hr_frame_end: a body's, or those on the two sides of a seam */
    /* If set, it runs next, on a thread that may wait for the disk, and makes the report. */
    void (*publish)(hr_task *task);
    void *work; /* for that */
    hr_bytes report;

    /* The worker's. */
    struct hr_worker *worker;
    size_t awaited_borders;
    bool writes;                           /* it is on a thread that waits for the disk */
    _Atomic(const hr_work_label *) blamed; /* while it runs */
    atomic_bool moved_on;
    double running_seconds;
    LIST_ENTRY(hr_task) link;
    STAILQ_ENTRY(hr_task) finished_link;
};

/* Starts the task's report: its struct, then the cause if `status` is a failure. */
#define HR_REPORT(task, kind, body, error)                                                         \
    ((task)->report = HR_MESSAGE(kind, body),                                                      \
     hr_put_text(&(task)->report, (body).status == HR_OK ? "" : (error).text))

/* Says whom a crash or a hang is to be blamed on from now on, if anyone, and starts the time for a
 * hang anew. */
void hr_task_moves_on(hr_task *task, const hr_work_label *work);

void hr_examine(hr_task *task);
void hr_write_shard(hr_task *task);
void hr_load(hr_task *task);
void hr_lend(hr_task *task);
void hr_compute(hr_task *task);
void hr_append(hr_task *task);
void hr_publish(hr_task *task);
void hr_summarise(hr_task *task);

/* Free its `seconds`. */
hr_unit_run hr_unit_run_for(const hr_task *task, hr_input input, const hr_loaded *loaded);

/* Decodes a piece of the run's input, and fails if its file is not the one that was planned for.
 * Any of the pipeline's `decoded` fields may be asked for. `loaded` is the run's, and the caller's
 * to free even on failure. */
hr_status hr_load_piece(hr_unit_run *run, const hr_piece *piece, const hr_field_specs *fields,
                        hr_loaded *loaded, hr_error *error);
void hr_loaded_free(hr_loaded *loaded);
