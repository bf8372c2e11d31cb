/* The worker's inside, shared by worker.c, which keeps it moving, and orders.c. */
#pragma once

#include <pthread.h>

#include "run/work/activity.h"
#include "run/work/task.h"
#include "run/work/worker.h"

/* What this rank has of one unit. An input's assembly is with its first unit. */
typedef struct {
    hr_loaded *held;
    hr_rim *rim;
    hr_assembly *assembly;
} hr_slot;

/* A frame at the end of a segment, as a table of one row, until its seam is ordered. */
typedef struct {
    uint32_t number, segment;
    hr_frame_end end;
    hr_table frame;
} hr_kept_frame;

struct hr_worker {
    hr_workshop workshop;
    hr_world *world;
    hr_exchange *exchange;
    hr_recorder *recorder;
    int rank;
    /* Beside the workshop's pool, for what must not wait behind a long compute or hold one up. The
     * one lending thread also releases rims, which is what keeps it from cutting a released one. */
    hr_pool *lending, *publishing;

    hr_slot **slots; /* by unit; NULL where it has nothing */
    size_t slot_count;
    HR_LIST(hr_kept_frame) frames;
    LIST_HEAD(, hr_task) tasks;

    pthread_mutex_t lock;
    pthread_cond_t task_finished;
    STAILQ_HEAD(, hr_task) finished;

    double pause, last_watch;
    bool signal_reported, stopping;
};

/* Takes the message's bytes. */
hr_task *hr_task_create(hr_worker *worker, hr_message_kind kind, hr_bytes *message);
void hr_task_start(hr_task *task, hr_pool *pool, void (*run)(hr_task *));
void hr_task_destroy(hr_task *task);

/* Takes the path and the name from the task's order. */
void hr_task_take_input(hr_task *task, uint32_t pipeline);

void hr_take_order(hr_worker *worker, hr_message_kind kind, hr_bytes *message);
void hr_take_arrival(hr_worker *worker, hr_arrival *arrival);

/* Passes on what a task has made, and destroys it or starts its next stage. */
void hr_conclude_task(hr_worker *worker, hr_task *task);

void hr_clear_slots(hr_worker *worker);
void hr_tell_activity(hr_worker *worker);
