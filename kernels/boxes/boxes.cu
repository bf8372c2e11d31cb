/* hr_decode_boxes on the device. A thread scores each item, one stable sort ranks those of all
 * pictures, and a block for each picture then takes its best in rounds. Only the boxes that stay
 * come back to the host. */
#include "kernels/device/primitives.cuh"

extern "C" {
#include "kernels/boxes/arithmetic.h"
}

namespace
{

constexpr unsigned ROUND = 128; /* items, and threads in a block */
constexpr unsigned WORDS = ROUND / HR_WARP_SIZE;
constexpr int RANK_BITS = 31;

struct ranking {
    const uint64_t *keys; /* the picture above the rank, in order */
    const uint32_t *items;
    const int32_t *labels; /* not in order, but by picture and item */
};

__global__ void score_items(hr_raw_boxes raw, float threshold, uint32_t count, uint64_t *keys,
                            uint32_t *items, int32_t *labels)
{
    size_t at = hr_grid_index();
    if (at >= count)
        return;
    uint32_t each = (uint32_t)hr_box_items(&raw);
    uint32_t picture = (uint32_t)at / each, item = (uint32_t)at % each;
    hr_scored scored = hr_score_item(&raw, threshold, picture, item);
    uint32_t rank = scored.score > threshold ? hr_rank_of(scored.score) : (uint32_t)HR_UNRANKED;
    keys[at] = (uint64_t)picture << RANK_BITS | rank;
    items[at] = item;
    labels[at] = scored.label;
}

struct round_state {
    hr_found_box boxes[ROUND];
    uint32_t rivals[ROUND][WORDS]; /* the earlier boxes of the round that would suppress each */
    uint32_t standing[WORDS];      /* those that no box of an earlier round suppresses */
    uint32_t staying[WORDS];
};

__device__ void find_rivals(const hr_box_rules &rules, round_state &round, const hr_found_box &box)
{
    for (unsigned word = 0; word < WORDS; word++) {
        uint32_t rivals = 0;
        uint32_t others = rules.suppresses && box.label >= 0 ? round.standing[word] : 0;
        for (; others != 0; others &= others - 1) {
            unsigned bit = __ffs((int)others) - 1, other = word * HR_WARP_SIZE + bit;
            if (other < threadIdx.x && hr_suppresses(&rules, &round.boxes[other], &box))
                rivals |= 1U << bit;
        }
        round.rivals[threadIdx.x][word] = rivals;
    }
}

/* The one serial part: a box stays unless a rival has. */
__device__ void settle(round_state &round)
{
    uint32_t staying[WORDS] = {};
#pragma unroll
    for (unsigned word = 0; word < WORDS; word++) {
        for (uint32_t left = round.standing[word]; left != 0; left &= left - 1) {
            unsigned bit = __ffs((int)left) - 1;
            uint32_t beaten = 0;
#pragma unroll
            for (unsigned earlier = 0; earlier <= word; earlier++)
                beaten |= round.rivals[word * HR_WARP_SIZE + bit][earlier] & staying[earlier];
            staying[word] |= (beaten == 0 ? 1U : 0U) << bit;
        }
        round.staying[word] = staying[word];
    }
}

/* Appends the threads' boxes that stay to the `kept` in `found`, and returns the new number. */
__device__ uint32_t play_round(const hr_box_rules &rules, round_state &round, hr_found_box box,
                               hr_found_box *found, uint32_t kept)
{
    for (uint32_t k = 0; rules.suppresses && box.label >= 0 && k < kept; k++)
        if (hr_suppresses(&rules, &found[k], &box))
            box.label = -1;
    unsigned own_word = threadIdx.x / HR_WARP_SIZE, own_bit = 1U << threadIdx.x % HR_WARP_SIZE;
    uint32_t standing = __ballot_sync(HR_WHOLE_WARP, box.label >= 0);
    if (own_bit == 1)
        round.standing[own_word] = standing;
    round.boxes[threadIdx.x] = box;
    __syncthreads();
    find_rivals(rules, round, box);
    __syncthreads();
    if (threadIdx.x == 0)
        settle(round);
    __syncthreads();
    uint32_t place = kept + __popc(round.staying[own_word] & (own_bit - 1));
    for (unsigned word = 0; word < WORDS; word++) {
        place += word < own_word ? __popc(round.staying[word]) : 0;
        kept += __popc(round.staying[word]);
    }
    if ((round.staying[own_word] & own_bit) && place < rules.most)
        found[place] = box;
    return HR_MIN(kept, rules.most);
}

__global__ void __launch_bounds__(ROUND)
    select_boxes(hr_raw_boxes raw, hr_box_rules rules, ranking ranked,
                 const hr_box_mapping *mappings, hr_found_box *found, uint32_t *counts)
{
    __shared__ round_state round;
    size_t picture = blockIdx.x, start = picture * hr_box_items(&raw);
    found += picture * rules.most;
    uint32_t kept = 0;
    for (uint32_t at = threadIdx.x;; at += ROUND) {
        uint32_t rank = HR_UNRANKED;
        if (at < raw.candidates)
            rank = (uint32_t)ranked.keys[start + at] & HR_UNRANKED;
        /* Also the barrier between one round's writes and the next one's reads. */
        if (!__syncthreads_or(rank != HR_UNRANKED && kept < rules.most))
            break;
        hr_found_box box = {{0, 0, 0, 0}, 0, -1};
        if (rank != HR_UNRANKED) {
            uint32_t item = ranked.items[start + at];
            box = hr_box_of_item(&raw, &rules, picture, item, rank, ranked.labels[start + item]);
        }
        kept = play_round(rules, round, box, found, kept);
    }
    for (uint32_t k = threadIdx.x; k < kept; k += ROUND)
        hr_map_to_source(&mappings[picture], rules.clips, &found[k]);
    if (threadIdx.x == 0)
        counts[picture] = kept;
}

template <typename T>
hr_status upload(hr_stream *stream, hr_scratch<T> &to, const T *from, size_t count, hr_error *error)
{
    HR_TRY(to.allocate(count, error));
    return hr_upload(stream, to.get(), from, count * sizeof(T), error);
}

hr_status choose_boxes(hr_stream *stream, const hr_raw_boxes &raw, hr_box_rules rules,
                       ranking ranked, const hr_box_mapping *mappings, size_t pictures,
                       hr_found_box *found, uint32_t *counts, hr_error *error)
{
    hr_scratch<uint8_t> wanted(stream);
    hr_scratch<hr_box_mapping> own_mappings(stream);
    hr_scratch<hr_found_box> boxes(stream);
    hr_scratch<uint32_t> own_counts(stream);
    if (rules.wanted) {
        HR_TRY(upload(stream, wanted, rules.wanted, rules.wanted_count, error));
        rules.wanted = wanted.get();
    }
    HR_TRY(upload(stream, own_mappings, mappings, pictures, error));
    HR_TRY(boxes.allocate(pictures * rules.most, error));
    HR_TRY(own_counts.allocate(pictures, error));
    HR_TRY(hr_launch(stream, "select boxes", {dim3((unsigned)pictures), dim3(ROUND)}, error,
                     select_boxes, raw, rules, ranked, own_mappings.get(), boxes.get(),
                     own_counts.get()));
    HR_TRY(hr_download(stream, counts, own_counts.get(), pictures * sizeof *counts, error));
    size_t used = (pictures - 1) * rules.most + counts[pictures - 1];
    return hr_download(stream, found, boxes.get(), used * sizeof *found, error);
}

} // namespace

hr_status hr_decode_boxes_cuda(hr_stream *stream, const hr_raw_boxes *raw,
                               const hr_box_rules *rules, const hr_box_mapping *mappings,
                               size_t pictures, hr_found_box *found, uint32_t *counts,
                               hr_error *error)
{
    size_t count = pictures * hr_box_items(raw);
    hr_scratch<uint64_t> keys(stream);
    hr_scratch<uint32_t> items(stream);
    hr_scratch<int32_t> labels(stream);
    HR_TRY(keys.allocate(2 * count, error));
    HR_TRY(items.allocate(2 * count, error));
    HR_TRY(labels.allocate(count, error));
    HR_TRY(hr_launch(stream, "score boxes", hr_grid_over(count), error, score_items, *raw,
                     rules->threshold, (uint32_t)count, keys.get(), items.get(), labels.get()));
    int bits = RANK_BITS;
    while ((pictures - 1) >> (bits - RANK_BITS) != 0)
        bits++;
    HR_TRY(hr_sort_pairs(stream, keys.get(), keys.get() + count, items.get(), items.get() + count,
                         count, 0, bits, error));
    ranking ranked = {keys.get() + count, items.get() + count, labels.get()};
    return choose_boxes(stream, *raw, *rules, ranked, mappings, pictures, found, counts, error);
}
