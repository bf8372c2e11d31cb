#include <stdlib.h>

#include "base/clock.h"
#include "run/folder/layout.h"
#include "run/plan/budget.h"
#include "run/stop_signals.h"
#include "run/work/worker_state.h"

/* MPI cannot be slept on, so a rank polls: soon after something happened, then ever more rarely. */
static const double SHORTEST_PAUSE = 100e-6, LONGEST_PAUSE = 4e-3, PAUSE_ALONE = 0.1;

/* They append stashed parts and sync results. Syncs that overlap share a journal commit. */
enum { PUBLISHING_THREADS = 4 };

hr_worker *hr_worker_create(const hr_job *job, hr_world *world, hr_exchange *exchange,
                            const hr_share *share)
{
    const hr_settings *settings = &job->settings;
    char *scratch =
        settings->scratch ? hr_copy(settings->scratch) : hr_private_path(settings->output, "parts");
    hr_worker *worker = HR_NEW(hr_worker, 1);
    worker->workshop = (hr_workshop){
        .job = job,
        .share = *share,
        .isa = settings->simd ? (hr_isa)(settings->simd - 1) : hr_best_isa(),
        .pool = hr_pool_create(share->threads),
        .states = hr_stage_states_create(share->device),
        .rims = hr_rims_create(hr_rim_memory(share->memory), scratch),
        .scratch = scratch,
    };
    worker->world = world;
    worker->exchange = exchange;
    worker->recorder = hr_recorder_create(share->threads, share->memory, share->device);
    worker->rank = hr_world_place(world).rank;
    worker->lending = hr_pool_create(1);
    worker->publishing = hr_pool_create(PUBLISHING_THREADS);
    LIST_INIT(&worker->tasks);
    STAILQ_INIT(&worker->finished);
    pthread_mutex_init(&worker->lock, NULL);
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&worker->task_finished, &steady);
    pthread_condattr_destroy(&steady);
    worker->last_watch = hr_now();
    return worker;
}

void hr_worker_destroy(hr_worker *worker)
{
    hr_pool_destroy(worker->workshop.pool);
    hr_pool_destroy(worker->publishing);
    hr_clear_slots(worker);
    hr_pool_destroy(worker->lending);
    for (hr_task *task = LIST_FIRST(&worker->tasks), *next; task; task = next) {
        next = LIST_NEXT(task, link);
        hr_task_destroy(task);
    }
    hr_recorder_destroy(worker->recorder);
    free(worker->workshop.scratch);
    free(worker->frames.items);
    hr_stage_states_destroy(worker->workshop.states);
    hr_rims_destroy(worker->workshop.rims);
    pthread_cond_destroy(&worker->task_finished);
    pthread_mutex_destroy(&worker->lock);
    free(worker);
}

hr_pool *hr_worker_pool(const hr_worker *worker)
{
    return worker->workshop.pool;
}

hr_task *hr_task_create(hr_worker *worker, hr_message_kind kind, hr_bytes *message)
{
    hr_task *task = HR_NEW(hr_task, 1);
    task->worker = worker;
    task->workshop = &worker->workshop;
    task->kind = kind;
    task->message = *message;
    *message = (hr_bytes){0};
    task->rest = hr_cursor_over(&task->message);
    HR_TAKE(&task->rest, kind);
    LIST_INSERT_HEAD(&worker->tasks, task, link);
    return task;
}

void hr_task_destroy(hr_task *task)
{
    LIST_REMOVE(task, link);
    for (size_t i = 0; i < task->borders.count; i++)
        hr_table_free(&task->borders.items[i].table);
    if (task->outgoing)
        hr_table_free(task->outgoing);
    free(task->outgoing);
    hr_table_free(&task->frames[HR_FIRST_FRAME]);
    hr_table_free(&task->frames[HR_LAST_FRAME]);
    free(task->borders.items);
    free(task->report.items);
    free(task->message.items);
    free(task);
}

void hr_task_moves_on(hr_task *task, const hr_work_label *work)
{
    hr_set_thread_work(work);
    atomic_store(&task->blamed, work);
    atomic_store(&task->moved_on, true);
}

static hr_work_kind kind_of_work(const hr_task *task)
{
    if (task->writes)
        return HR_WRITING;
    switch (task->kind) {
    case HR_ORDER_EXAMINE:
    case HR_ORDER_CUT:
        return HR_EXAMINING;
    case HR_ORDER_LOAD:
        return HR_READING;
    case HR_ORDER_LEND:
        return HR_EXCHANGING;
    case HR_ORDER_EXPORT:
        return HR_EXPORTING;
    default:
        return HR_COMPUTING;
    }
}

void hr_tell_activity(hr_worker *worker)
{
    hr_activity activity;
    hr_recorder_read(worker->recorder, &activity);
    hr_bytes report = HR_MESSAGE(HR_REPORT_ACTIVITY, activity);
    hr_world_post(worker->world, 0, &report);
}

static void run_task(void *context)
{
    hr_task *task = context;
    hr_worker *worker = task->worker;
    /* A slow disk is not the input's doing. */
    bool blamed = task->label.input && task->run != hr_publish;
    hr_task_moves_on(task, blamed ? &task->label : NULL);
    hr_work_kind kind = kind_of_work(task);
    hr_recorder_note(worker->recorder, kind, 1);
    task->run(task);
    hr_recorder_note(worker->recorder, kind, -1);
    hr_task_moves_on(task, NULL);
    pthread_mutex_lock(&worker->lock);
    STAILQ_INSERT_TAIL(&worker->finished, task, finished_link);
    pthread_cond_signal(&worker->task_finished);
    pthread_mutex_unlock(&worker->lock);
}

void hr_task_start(hr_task *task, hr_pool *pool, void (*run)(hr_task *))
{
    task->run = run;
    task->writes = pool == task->worker->publishing;
    hr_pool_submit(pool, run_task, task);
}

static bool conclude_finished_task(hr_worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    hr_task *task = STAILQ_FIRST(&worker->finished);
    if (task)
        STAILQ_REMOVE_HEAD(&worker->finished, finished_link);
    pthread_mutex_unlock(&worker->lock);
    if (task)
        hr_conclude_task(worker, task);
    return task != NULL;
}

/* Time counts only while this thread runs, so that a suspended job does not seem hung. */
static void watch_for_hangs(hr_worker *worker)
{
    double now = hr_now(), elapsed = now - worker->last_watch;
    double timeout = worker->workshop.job->settings.unit_timeout;
    if (elapsed < PAUSE_ALONE)
        return;
    worker->last_watch = now;
    hr_task *task;
    LIST_FOREACH(task, &worker->tasks, link)
    {
        const hr_work_label *work = atomic_load(&task->blamed);
        if (atomic_exchange(&task->moved_on, false))
            task->running_seconds = 0;
        else if (work && (task->running_seconds += HR_MIN(elapsed, 1)) > timeout && timeout > 0)
            hr_die_of_hang(work, timeout);
    }
}

static void report_stop_signal(hr_worker *worker)
{
    if (worker->signal_reported || !hr_stop_was_signalled())
        return;
    worker->signal_reported = true;
    hr_bytes report = hr_message(HR_REPORT_SIGNALLED, NULL, 0);
    hr_world_post(worker->world, 0, &report);
}

static void rest(hr_worker *worker)
{
    bool transferring = hr_exchange_is_busy(worker->exchange);
    hr_recorder_tick(worker->recorder, transferring);
    worker->pause = transferring ? 0 : worker->pause * 3;
    worker->pause = HR_MIN(HR_MAX(worker->pause, SHORTEST_PAUSE), LONGEST_PAUSE);
    bool alone = hr_world_place(worker->world).size == 1;
    struct timespec until = hr_timespec(hr_now() + (alone ? PAUSE_ALONE : worker->pause));
    pthread_mutex_lock(&worker->lock);
    if (STAILQ_EMPTY(&worker->finished))
        pthread_cond_timedwait(&worker->task_finished, &worker->lock, &until);
    pthread_mutex_unlock(&worker->lock);
}

bool hr_worker_await_report(hr_worker *worker, int *from, hr_bytes *report)
{
    while (!worker->stopping) {
        watch_for_hangs(worker);
        report_stop_signal(worker);
        hr_arrival arrival;
        if (hr_exchange_poll(worker->exchange, &arrival)) {
            hr_take_arrival(worker, &arrival);
        } else if (conclude_finished_task(worker)) {
        } else if (hr_world_receive(worker->world, from, report)) {
            worker->pause = 0;
            hr_message_kind kind;
            hr_cursor cursor = hr_cursor_over(report);
            HR_TAKE(&cursor, kind);
            if (kind > HR_ORDER_STOP)
                return true;
            hr_take_order(worker, kind, report);
        } else {
            rest(worker);
            break;
        }
        worker->pause = 0;
    }
    return false;
}

void hr_worker_serve(hr_worker *worker)
{
    int from;
    hr_bytes never_sent;
    while (!worker->stopping)
        hr_worker_await_report(worker, &from, &never_sent);
}
