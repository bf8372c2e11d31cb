#include <stdlib.h>
#include <string.h>

#include "kernels/avx2.h"
#include "kernels/classify/context.h"
#include "kernels/classify/labels.h"
#include "kernels/classify/machine.h"
#include "kernels/points/cpu/path.h"

_Static_assert((int)HR_CLUE_COUNT == HR_CLUES && (int)HR_CONTEXT_END == HR_INPUTS,
               "the networks take every clue");

enum { ITEMS_PER_TASK = 2048, ROWS_PER_SORT_TASK = 1 << 17, MOST_DIGIT_BITS = 11 };

static hr_status allocate(const hr_exec *exec, size_t bytes, void **memory, hr_error *error)
{
    (void)exec;
    *memory = hr_alloc_data(bytes, 1, error);
    return *memory ? HR_OK : HR_NO_MEMORY;
}

static void release(const hr_exec *exec, void *memory)
{
    (void)exec;
    free(memory);
}

static hr_status copy(const hr_exec *exec, void *to, const void *from, size_t bytes,
                      hr_error *error)
{
    (void)exec, (void)error;
    memcpy(to, from, bytes);
    return HR_OK;
}

typedef struct {
    const hr_scene *scene;
    size_t items;
    const hr_points_path *path;
} pass_call;

/* The scene is copied so that the compiler knows that no store changes it. */
#define RUN_PASS(function, name)                                                                   \
    static void function(void *context, size_t task)                                               \
    {                                                                                              \
        const pass_call *call = context;                                                           \
        const hr_scene scene = *call->scene;                                                       \
        const size_t end = HR_MIN((task + 1) * ITEMS_PER_TASK, call->items);                       \
        for (size_t item = task * ITEMS_PER_TASK; item < end; item++)                              \
            hr_##name(&scene, item);                                                               \
    }

#define RUN_FIT(function, name, planes)                                                            \
    static void function(void *context, size_t task)                                               \
    {                                                                                              \
        const pass_call *call = context;                                                           \
        const hr_scene scene = *call->scene;                                                       \
        const size_t end = HR_MIN((task + 1) * ITEMS_PER_TASK, call->items);                       \
        size_t items[HR_QUERY_BATCH];                                                              \
        hr_sample samples[HR_QUERY_BATCH];                                                         \
        hr_symmetric scatters[HR_QUERY_BATCH];                                                     \
        hr_eigen eigens[HR_QUERY_BATCH];                                                           \
        for (size_t item = task * ITEMS_PER_TASK; item < end;) {                                   \
            int count = 0;                                                                         \
            for (; item < end && count + (planes) <= HR_QUERY_BATCH; item++) {                     \
                items[count] = item;                                                               \
                if (hr_sample_##name(&scene, item, samples + count, scatters + count))             \
                    count += (planes);                                                             \
            }                                                                                      \
            call->path->solve(scatters, count, eigens);                                            \
            for (int i = 0; i < count; i += (planes))                                              \
                hr_find_##name(&scene, items[i], samples + i, eigens + i);                         \
        }                                                                                          \
    }

#define PASS(name) RUN_PASS(name##_plain, name) HR_FOR_AVX2 RUN_PASS(name##_avx2, name)
#define FIT(name, planes)                                                                          \
    RUN_FIT(find_##name##_plain, name, planes) HR_FOR_AVX2 RUN_FIT(find_##name##_avx2, name, planes)
#include "kernels/classify/passes.def"

static hr_status run_pass(const hr_exec *exec, hr_scene_pass pass, const hr_scene *scene,
                          size_t items, hr_error *error)
{
    static void (*const bodies[][2])(void *, size_t) = {
#define PASS(name) {name##_plain, name##_avx2},
#define FIT(name, planes) PASS(find_##name)
#include "kernels/classify/passes.def"
    };
    (void)error;
    pass_call call = {scene, items, hr_points_path_for(exec->isa)};
    hr_parallel_for(exec->pool, HR_DIVIDE_UP(items, ITEMS_PER_TASK),
                    bodies[pass][exec->isa != HR_ISA_PLAIN], &call);
    return HR_OK;
}

/* One digit of a radix sort. */
typedef struct {
    hr_keyed_rows from, to;
    size_t count;
    int shift;
    uint32_t values;
    uint32_t *slots; /* `values` for each task: first counts, then places */
} digit;

static void count_digits(void *context, size_t task)
{
    const digit d = *(const digit *)context;
    uint32_t *counts = memset(d.slots + task * d.values, 0, d.values * sizeof *counts);
    const size_t end = HR_MIN((task + 1) * ROWS_PER_SORT_TASK, d.count);
    for (size_t i = task * ROWS_PER_SORT_TASK; i < end; i++)
        counts[(d.from.keys[i] >> d.shift) & (d.values - 1)]++;
}

static void move_by_digit(void *context, size_t task)
{
    const digit d = *(const digit *)context;
    uint32_t *places = d.slots + task * d.values;
    const size_t end = HR_MIN((task + 1) * ROWS_PER_SORT_TASK, d.count);
    for (size_t i = task * ROWS_PER_SORT_TASK; i < end; i++) {
        uint32_t place = places[(d.from.keys[i] >> d.shift) & (d.values - 1)]++;
        d.to.keys[place] = d.from.keys[i];
        d.to.rows[place] = d.from.rows[i];
    }
}

static hr_status sort(const hr_exec *exec, hr_keyed_rows *items, hr_keyed_rows *spare, size_t count,
                      int bits, hr_error *error)
{
    const size_t tasks = HR_DIVIDE_UP(count, ROWS_PER_SORT_TASK);
    const int digits = HR_DIVIDE_UP(bits, MOST_DIGIT_BITS), width = HR_DIVIDE_UP(bits, digits);
    digit d = {.count = count, .values = 1U << width};
    d.slots = hr_alloc_data(tasks * d.values, sizeof *d.slots, error);
    if (!d.slots)
        return HR_NO_MEMORY;
    for (; d.shift < bits; d.shift += width) {
        d.from = *items;
        d.to = *spare;
        hr_parallel_for(exec->pool, tasks, count_digits, &d);
        uint32_t place = 0;
        for (uint32_t value = 0; value < d.values; value++) {
            for (size_t task = 0; task < tasks; task++) {
                uint32_t found = d.slots[task * d.values + value];
                d.slots[task * d.values + value] = place;
                place += found;
            }
        }
        hr_parallel_for(exec->pool, tasks, move_by_digit, &d);
        *items = d.to;
        *spare = d.from;
    }
    free(d.slots);
    return HR_OK;
}

static hr_status accumulate(const hr_exec *exec, uint32_t *values, size_t count, hr_error *error)
{
    (void)exec, (void)error;
    for (size_t i = 1; i < count; i++)
        values[i] += values[i - 1];
    return HR_OK;
}

typedef struct {
    hr_tree tree;
    hr_links *links;
} linking;

static void store_batch(void *context, hr_neighbourhoods *batch)
{
    const linking *l = context;
    for (int i = 0; i < batch->size; i++) {
        const hr_found found = hr_found_in(batch, i, &l->tree, hr_link_reach());
        hr_store_links(&found, l->links);
    }
}

static hr_status link_centres(const hr_exec *exec, const hr_tree *tree, hr_links *links,
                              hr_error *error)
{
    (void)error;
    linking l = {*tree, links};
    hr_visit_nearest(exec, tree, hr_link_reach(), store_batch, &l);
    return HR_OK;
}

const hr_scene_machine *hr_scene_host(void)
{
    static const hr_scene_machine machine = {allocate, release, copy,       copy,
                                             run_pass, sort,    accumulate, link_centres};
    return &machine;
}
