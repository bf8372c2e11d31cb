#include "run/ranks/portion.h"

#include <stdbool.h>
#include <stdlib.h>

#include "base/memory.h"

static bool has_core(const hr_cores *cores, size_t core)
{
    return cores->bits[core / 64] >> core % 64 & 1;
}

static const hr_limit *limit_in(const hr_allowance *rank, uint64_t group)
{
    for (int i = 0; i < rank->limit_count; i++)
        if (rank->limits[i].group == group)
            return &rank->limits[i];
    return NULL;
}

static size_t count_under(const hr_allowance *ranks, size_t count, const hr_limit *limit)
{
    size_t under = 0;
    for (size_t rank = 0; rank < count; rank++)
        under += limit_in(&ranks[rank], limit->group) != NULL;
    return under;
}

/* Each core goes to whichever of the ranks bound to it has fewest so far, starting with the cores
 * that fewest ranks can use. Ties go to the later rank, as rank 0 also coordinates. */
static void deal_cores(const hr_allowance *ranks, size_t count, int *threads)
{
    size_t *claims = HR_NEW(size_t, HR_MAX_CORES);
    for (size_t rank = 0; rank < count; rank++)
        for (size_t core = 0; core < HR_MAX_CORES; core++)
            claims[core] += has_core(&ranks[rank].bound, core);
    for (size_t contenders = 1; contenders <= count; contenders++) {
        for (size_t core = 0; core < HR_MAX_CORES; core++) {
            if (claims[core] != contenders)
                continue;
            size_t poorest = count;
            for (size_t rank = 0; rank < count; rank++)
                if (has_core(&ranks[rank].bound, core) &&
                    (poorest == count || threads[rank] <= threads[poorest]))
                    poorest = rank;
            threads[poorest]++;
        }
    }
    free(claims);
}

/* Takes threads from the richest ranks under a limit until they fit it, or each has one left. */
static void fit_limit(const hr_allowance *ranks, size_t count, const hr_limit *limit, int *threads)
{
    while (limit->cores > 0) {
        uint64_t total = 0;
        size_t richest = count;
        for (size_t rank = 0; rank < count; rank++) {
            if (!limit_in(&ranks[rank], limit->group))
                continue;
            total += (uint64_t)threads[rank];
            if (richest == count || threads[rank] > threads[richest])
                richest = rank;
        }
        if (total <= limit->cores || threads[richest] <= 1)
            return;
        threads[richest]--;
    }
}

static void divide_cores(const hr_allowance *ranks, size_t count, int *threads)
{
    deal_cores(ranks, count, threads);
    for (size_t rank = 0; rank < count; rank++)
        threads[rank] = HR_MAX(threads[rank], 1);
    /* Ranks' own limits come first, so that what they cannot use of a shared one goes to others. */
    for (int shared = 0; shared <= 1; shared++)
        for (size_t rank = 0; rank < count; rank++)
            for (int i = 0; i < ranks[rank].limit_count; i++)
                if ((count_under(ranks, count, &ranks[rank].limits[i]) > 1) == shared)
                    fit_limit(ranks, count, &ranks[rank].limits[i], threads);
}

static uint64_t divide_memory(const hr_allowance *ranks, size_t count, size_t index)
{
    uint64_t bytes = UINT64_MAX;
    for (int i = 0; i < ranks[index].limit_count; i++) {
        const hr_limit *limit = &ranks[index].limits[i];
        size_t sharers = count_under(ranks, count, limit);
        if (limit->bytes > 0)
            bytes = HR_MIN(bytes, limit->bytes / HR_MAX(sharers, 1));
    }
    return bytes;
}

hr_portion hr_divide_host(const hr_allowance *ranks, size_t count, size_t index)
{
    int *threads = HR_NEW(int, count);
    divide_cores(ranks, count, threads);

    hr_allowance *unbound = HR_NEW(hr_allowance, count);
    for (size_t rank = 0; rank < count; rank++) {
        unbound[rank] = ranks[rank];
        for (size_t i = 0; i < HR_COUNT_OF(unbound->bound.bits); i++)
            unbound[rank].bound.bits[i] |= ranks[rank].offered.bits[i];
    }
    int *unbound_threads = HR_NEW(int, count);
    divide_cores(unbound, count, unbound_threads);
    int unused = 0;
    for (size_t rank = 0; rank < count; rank++)
        unused += unbound_threads[rank] - threads[rank];

    hr_portion portion = {threads[index], divide_memory(ranks, count, index), HR_MAX(unused, 0)};
    free(threads);
    free(unbound);
    free(unbound_threads);
    return portion;
}
