#include "kernels/slam/match.h"

#include <stdlib.h>

#include "base/memory.h"
#include "kernels/slam/nearest.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { LANES = 8, WORDS = 8, PAIRS_PER_TASK = 1 << 17, MOST_TASKS = 16 };

/* Each task takes a stretch of `from`, and has a row of `backward` to itself. */
typedef struct {
    const hr_match_args *args;
    size_t tasks, padded_count;
    const uint32_t *woven; /* `to` in groups of LANES, word by word */
    hr_two_ranks *forward;
    uint32_t *backward;
} ranking;

static uint32_t first_of(const ranking *r, size_t task)
{
    return (uint32_t)(r->args->from_count * task / r->tasks);
}

static void rank_plain(void *context, size_t task)
{
    const ranking *r = context;
    uint32_t *backward = r->backward + task * r->padded_count;
    for (uint32_t i = first_of(r, task); i < first_of(r, task + 1); i++) {
        hr_two_ranks ranks = {HR_NO_RANK, HR_NO_RANK};
        for (uint32_t j = 0; j < r->args->to_count; j++) {
            uint32_t distance = hr_descriptor_distance(&r->args->from[i], &r->args->to[j]);
            hr_note_rank(&ranks, hr_rank_of(distance, j));
            backward[j] = HR_MIN(backward[j], hr_rank_of(distance, i));
        }
        r->forward[i] = ranks;
    }
}

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2")))

/* Counts bits by looking up each half of a byte. */
AVX2 static inline __m256i distances_avx2(const __m256i own[WORDS], const uint32_t *group)
{
    const __m256i bits = _mm256_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4, 0, 1, 1,
                                          2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4);
    const __m256i low = _mm256_set1_epi8(15);
    __m256i sums = _mm256_setzero_si256();
    for (int word = 0; word < WORDS; word++) {
        __m256i differing = own[word] ^ _mm256_loadu_si256((const __m256i *)group + word);
        sums = _mm256_add_epi8(sums, _mm256_shuffle_epi8(bits, differing & low));
        sums =
            _mm256_add_epi8(sums, _mm256_shuffle_epi8(bits, _mm256_srli_epi16(differing, 4) & low));
    }
    return _mm256_madd_epi16(_mm256_maddubs_epi16(sums, _mm256_set1_epi8(1)), _mm256_set1_epi16(1));
}

AVX2 static hr_two_ranks rank_one_avx2(const ranking *r, uint32_t i, uint32_t *backward)
{
    __m256i own[WORDS], none = _mm256_set1_epi32(HR_NO_RANK), best = none, second = none;
    for (int word = 0; word < WORDS; word++)
        own[word] = _mm256_set1_epi32((int)(r->args->from[i].bits[word / 2] >> word % 2 * 32));
    __m256i index = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    const __m256i last = _mm256_set1_epi32((int)r->args->to_count - 1);
    for (size_t j = 0; j < r->padded_count; j += LANES) {
        __m256i rank = _mm256_slli_epi32(distances_avx2(own, r->woven + j * WORDS), HR_RANK_SHIFT);
        __m256i *back = (__m256i *)(backward + j);
        _mm256_storeu_si256(
            back, _mm256_min_epu32(_mm256_loadu_si256(back), rank | _mm256_set1_epi32((int)i)));
        rank |= index | _mm256_cmpgt_epi32(index, last);
        second = _mm256_min_epu32(second, _mm256_max_epu32(best, rank));
        best = _mm256_min_epu32(best, rank);
        index = _mm256_add_epi32(index, _mm256_set1_epi32(LANES));
    }
    uint32_t lanes[2 * LANES];
    _mm256_storeu_si256((__m256i *)lanes, best);
    _mm256_storeu_si256((__m256i *)lanes + 1, second);
    hr_two_ranks ranks = {HR_NO_RANK, HR_NO_RANK};
    for (int lane = 0; lane < 2 * LANES; lane++)
        hr_note_rank(&ranks, lanes[lane]);
    return ranks;
}

static void rank_avx2(void *context, size_t task)
{
    const ranking *r = context;
    for (uint32_t i = first_of(r, task); i < first_of(r, task + 1); i++)
        r->forward[i] = rank_one_avx2(r, i, r->backward + task * r->padded_count);
}
#else
#define rank_avx2 rank_plain
#endif

static uint32_t *weave(const hr_match_args *args, size_t padded_count)
{
    uint32_t *woven = HR_NEW(uint32_t, padded_count * WORDS);
    for (size_t j = 0; j < args->to_count; j++)
        for (size_t word = 0; word < WORDS; word++)
            woven[(j / LANES * WORDS + word) * LANES + j % LANES] =
                (uint32_t)(args->to[j].bits[word / 2] >> word % 2 * 32);
    return woven;
}

static void rank_on_cpu(const hr_exec *exec, const hr_match_args *args, hr_two_ranks *forward,
                        uint32_t *backward)
{
    size_t tasks = HR_DIVIDE_UP((size_t)args->from_count * args->to_count, PAIRS_PER_TASK);
    size_t padded_count = HR_DIVIDE_UP((size_t)args->to_count, LANES) * LANES;
    tasks = HR_MIN(tasks, MOST_TASKS);
    uint32_t *woven = exec->isa == HR_ISA_PLAIN ? NULL : weave(args, padded_count);
    ranking r = {args, tasks, padded_count, woven, forward, HR_NEW(uint32_t, tasks * padded_count)};
    for (size_t j = 0; j < tasks * padded_count; j++)
        r.backward[j] = HR_NO_RANK;
    hr_parallel_for(exec->pool, tasks, woven ? rank_avx2 : rank_plain, &r);
    for (size_t task = 0; task < tasks; task++)
        for (size_t j = 0; j < args->to_count; j++) {
            uint32_t rank = r.backward[task * padded_count + j];
            backward[j] = task == 0 ? rank : HR_MIN(backward[j], rank);
        }
    free(r.backward);
    free(woven);
}

hr_status hr_match_descriptors(const hr_exec *exec, const hr_match_args *args, int32_t *matches,
                               hr_error *error)
{
    for (uint32_t i = 0; i < args->from_count; i++)
        matches[i] = HR_NO_MATCH;
    if (args->from_count == 0 || args->to_count == 0)
        return HR_OK;
    hr_two_ranks *forward = HR_NEW(hr_two_ranks, args->from_count);
    uint32_t *backward = HR_NEW(uint32_t, args->to_count);
    hr_status status = HR_OK;
    if (exec->stream)
        status = hr_rank_descriptors_cuda(exec->stream, args, forward, backward, error);
    else
        rank_on_cpu(exec, args, forward, backward);
    for (uint32_t i = 0; status == HR_OK && i < args->from_count; i++) {
        uint32_t j = forward[i].best % HR_MOST_DESCRIPTORS;
        uint32_t distance = forward[i].best >> HR_RANK_SHIFT;
        if (backward[j] == hr_rank_of(distance, i) && distance <= args->most_distance &&
            100 * distance <= args->most_percent * (forward[i].second >> HR_RANK_SHIFT))
            matches[i] = (int32_t)j;
    }
    free(forward);
    free(backward);
    return status;
}
