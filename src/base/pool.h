/* Threads that run tasks and, when free, help with the loops inside other tasks. Reading, computing
 * and writing therefore overlap while never using more cores than the pool has threads. Idle
 * threads sleep. */
#pragma once

#include <stddef.h>

typedef struct hr_pool hr_pool;

hr_pool *hr_pool_create(int threads);

/* Finishes the tasks submitted, then ends the threads. Accepts NULL. */
void hr_pool_destroy(hr_pool *pool);

/* Tasks start in the order of their submission. */
void hr_pool_submit(hr_pool *pool, void (*task)(void *context), void *context);

/* The most threads that a loop started by the calling thread can have, itself included. */
int hr_pool_width(const hr_pool *pool);

/* Calls body(context, i) for each i below `count` and returns when all have ended. The caller takes
 * part, so a thread outside the pool gets N threads from a pool of N - 1, and a NULL pool is a
 * plain loop. Taking an index costs a lock: give each some tens of microseconds of work. */
void hr_parallel_for(hr_pool *pool, size_t count, void (*body)(void *context, size_t index),
                     void *context);

/* A per-thread label that a loop's helpers inherit from its caller, so that a crash on any thread
 * can be traced to the work it was doing. Reading it is async-signal-safe. */
void hr_set_thread_work(const void *work);
const void *hr_thread_work(void);
