/* Two kinds of allocation. Bookkeeping (names, lists, messages) never returns NULL: a process that
 * cannot get it ends, and the run is resumed. Anything sized by an input's content goes through
 * hr_alloc_data, whose failure costs only that input. Both are released with free(). */
#pragma once

#include <stddef.h>

#include "base/error.h"

#define HR_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define HR_MIN(a, b) ((a) < (b) ? (a) : (b))
#define HR_MAX(a, b) ((a) > (b) ? (a) : (b))
#define HR_DIVIDE_UP(a, b) (((a) + (b)-1) / (b))

/* Passes on the result of a bookkeeping allocation, such as strdup's. */
void *hr_must(void *allocated) __attribute__((returns_nonnull));

/* Zeroed bookkeeping. */
void *hr_alloc(size_t count, size_t size) __attribute__((returns_nonnull));
#define HR_NEW(type, count) ((type *)hr_alloc(count, sizeof(type)))

/* Uninitialised and aligned to 64 bytes; never NULL for a count of 0. On failure it returns NULL
 * with a message for HR_NO_MEMORY. */
void *hr_alloc_data(size_t count, size_t size, hr_error *error);

/* A growable array; all zeros is empty, and free(list.items) releases it. */
#define HR_LIST(type)                                                                              \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Evaluates `list` more than once. */
#define HR_PUSH(list, ...)                                                                         \
    do {                                                                                           \
        (list).items = (__typeof__((list).items))hr_grow(                                          \
            (list).items, &(list).capacity, (list).count + 1, sizeof(__typeof__(*(list).items)));  \
        (list).items[(list).count] = (__VA_ARGS__);                                                \
        (list).count++;                                                                            \
    } while (0)

/* Returns `items`, moved if need be, with room for `needed` of them. */
void *hr_grow(void *items, size_t *capacity, size_t needed, size_t size)
    __attribute__((returns_nonnull));
