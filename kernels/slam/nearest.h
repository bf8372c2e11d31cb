/* What the drivers of hr_match_descriptors share. A rank is a distance and then an index, so that
 * the least is the first of the nearest. */
#pragma once

#include "kernels/slam/match.h"

enum { HR_RANK_SHIFT = 20, HR_NO_RANK = INT32_MAX };

typedef struct {
    uint32_t best, second;
} hr_two_ranks;

HR_INLINE uint32_t hr_rank_of(uint32_t distance, uint32_t index)
{
    return distance << HR_RANK_SHIFT | index;
}

HR_INLINE void hr_note_rank(hr_two_ranks *ranks, uint32_t rank)
{
    uint32_t worse = rank > ranks->best ? rank : ranks->best;
    ranks->second = worse < ranks->second ? worse : ranks->second;
    ranks->best = rank < ranks->best ? rank : ranks->best;
}

/* The two nearest of `to` for each of `from`, and the nearest of `from` for each of `to`. All is on
 * the host, and neither list is empty. */
HR_CUDA_ENTRY hr_status hr_rank_descriptors_cuda(hr_stream *stream, const hr_match_args *args,
                                                 hr_two_ranks *forward, uint32_t *backward,
                                                 hr_error *error);
