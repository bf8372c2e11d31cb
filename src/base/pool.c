#include "base/pool.h"

#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/memory.h"

enum { SIGNAL_STACK_BYTES = 64 << 10 };

typedef struct loop {
    void (*body)(void *context, size_t index);
    void *context;
    const void *work;
    size_t count, taken, ended;
    pthread_cond_t all_ended;
    TAILQ_ENTRY(loop) link;
} loop;

typedef struct queued_task {
    void (*run)(void *context);
    void *context;
    STAILQ_ENTRY(queued_task) link;
} queued_task;

struct hr_pool {
    pthread_mutex_t lock;
    pthread_cond_t work_arrived;
    TAILQ_HEAD(, loop) loops; /* those with indices left, oldest first */
    STAILQ_HEAD(, queued_task) tasks;
    bool closing;
    int thread_count;
    pthread_t *threads;
};

static _Thread_local const hr_pool *own_pool;
static _Thread_local const void *own_work;

void hr_set_thread_work(const void *work)
{
    own_work = work;
}

const void *hr_thread_work(void)
{
    return own_work;
}

/* Called, and returns, with the lock held. */
static void run_one_index(hr_pool *pool, loop *open)
{
    size_t index = open->taken++;
    if (open->taken == open->count)
        TAILQ_REMOVE(&pool->loops, open, link);
    pthread_mutex_unlock(&pool->lock);
    const void *earlier_work = own_work;
    own_work = open->work;
    open->body(open->context, index);
    own_work = earlier_work;
    pthread_mutex_lock(&pool->lock);
    if (++open->ended == open->count)
        pthread_cond_signal(&open->all_ended);
}

/* Loops come before tasks: finishing what has started frees its memory soonest. */
static void *serve(void *argument)
{
    hr_pool *pool = argument;
    own_pool = pool;
    /* A program that calls the library may have a locale with a decimal comma. */
    locale_t plain = hr_must(newlocale(LC_ALL_MASK, "C", NULL));
    uselocale(plain);
    /* A crash's handler needs room of its own when the cause is a full stack. */
    stack_t spare = {.ss_sp = hr_must(malloc(SIGNAL_STACK_BYTES)), .ss_size = SIGNAL_STACK_BYTES},
            former;
    sigaltstack(&spare, &former);
    pthread_mutex_lock(&pool->lock);
    for (;;) {
        queued_task *task = STAILQ_FIRST(&pool->tasks);
        if (!TAILQ_EMPTY(&pool->loops)) {
            run_one_index(pool, TAILQ_FIRST(&pool->loops));
        } else if (task) {
            STAILQ_REMOVE_HEAD(&pool->tasks, link);
            pthread_mutex_unlock(&pool->lock);
            task->run(task->context);
            free(task);
            pthread_mutex_lock(&pool->lock);
        } else if (pool->closing) {
            break;
        } else {
            pthread_cond_wait(&pool->work_arrived, &pool->lock);
        }
    }
    pthread_mutex_unlock(&pool->lock);
    sigaltstack(&former, NULL);
    free(spare.ss_sp);
    uselocale(LC_GLOBAL_LOCALE);
    freelocale(plain);
    return NULL;
}

hr_pool *hr_pool_create(int threads)
{
    hr_pool *pool = HR_NEW(hr_pool, 1);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->work_arrived, NULL);
    TAILQ_INIT(&pool->loops);
    STAILQ_INIT(&pool->tasks);
    pool->thread_count = threads;
    pool->threads = HR_NEW(pthread_t, (size_t)threads);
    for (int i = 0; i < threads; i++)
        hr_must(pthread_create(&pool->threads[i], NULL, serve, pool) == 0 ? pool : NULL);
    return pool;
}

void hr_pool_destroy(hr_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->work_arrived);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->work_arrived);
    pthread_mutex_destroy(&pool->lock);
    free(pool->threads);
    free(pool);
}

void hr_pool_submit(hr_pool *pool, void (*task)(void *context), void *context)
{
    queued_task *queued = HR_NEW(queued_task, 1);
    queued->run = task;
    queued->context = context;
    pthread_mutex_lock(&pool->lock);
    STAILQ_INSERT_TAIL(&pool->tasks, queued, link);
    pthread_cond_signal(&pool->work_arrived);
    pthread_mutex_unlock(&pool->lock);
}

int hr_pool_width(const hr_pool *pool)
{
    return pool ? pool->thread_count + (own_pool != pool) : 1;
}

void hr_parallel_for(hr_pool *pool, size_t count, void (*body)(void *context, size_t index),
                     void *context)
{
    if (!pool || count < 2 || hr_pool_width(pool) == 1) {
        for (size_t i = 0; i < count; i++)
            body(context, i);
        return;
    }
    loop own = {.body = body, .context = context, .work = own_work, .count = count};
    pthread_cond_init(&own.all_ended, NULL);
    pthread_mutex_lock(&pool->lock);
    TAILQ_INSERT_TAIL(&pool->loops, &own, link);
    pthread_cond_broadcast(&pool->work_arrived);
    while (own.taken < count)
        run_one_index(pool, &own);
    while (own.ended < count)
        pthread_cond_wait(&own.all_ended, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_destroy(&own.all_ended);
}
