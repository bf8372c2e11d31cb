#include <stdlib.h>

#include "kernels/boxes/arithmetic.h"

enum { BLOCK = 512 }; /* items that are screened at once */

typedef struct {
    uint32_t rank, item;
    int32_t label;
} ranked_item;

typedef struct {
    const hr_raw_boxes *raw;
    const hr_box_rules *rules;
    const hr_box_mapping *mappings;
    ranked_item *ranked; /* room for every item */
    hr_found_box *found;
    uint32_t *counts;
} decoding;

/* Nearly all of a detector's items score far too low. This sets bounds[i] to at least the score of
 * item first + i, in a way that is quicker than scoring it. */
static void screen(const hr_raw_boxes *raw, size_t picture, size_t first, size_t count,
                   float *restrict bounds)
{
    const hr_strided *scores = &raw->scores;
    bool lies_by_class = raw->scoring == HR_SCORES_BEST && scores->type == HR_F32 &&
                         scores->candidate_stride == 1 && !raw->objectness.values;
    for (size_t i = 0; i < count; i++)
        bounds[i] = lies_by_class ? 0.0F : INFINITY;
    for (uint32_t label = 0; lies_by_class && label < raw->classes; label++) {
        const float *row = (const float *)scores->values + scores->first +
                           picture * scores->picture_stride + label * scores->value_stride + first;
        for (size_t i = 0; i < count; i++)
            bounds[i] = row[i] > bounds[i] ? row[i] : bounds[i];
    }
}

static int compare_ranks(const void *left, const void *right)
{
    const ranked_item *a = left, *b = right;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return (a->item > b->item) - (a->item < b->item);
}

static size_t rank_items(const hr_raw_boxes *raw, float threshold, size_t picture,
                         ranked_item *ranked)
{
    size_t items = hr_box_items(raw), count = 0;
    for (size_t first = 0; first < items; first += BLOCK) {
        float bounds[BLOCK];
        size_t block = HR_MIN(items - first, (size_t)BLOCK);
        screen(raw, picture, first, block, bounds);
        for (size_t i = 0; i < block; i++) {
            if (bounds[i] <= threshold)
                continue;
            uint32_t item = (uint32_t)(first + i);
            hr_scored scored = hr_score_item(raw, threshold, picture, item);
            if (scored.score > threshold)
                ranked[count++] = (ranked_item){hr_rank_of(scored.score), item, scored.label};
        }
    }
    qsort(ranked, count, sizeof *ranked, compare_ranks);
    return HR_MIN(count, raw->candidates);
}

static void decode_picture(void *context, size_t picture)
{
    const decoding *d = context;
    const hr_box_rules *rules = d->rules;
    ranked_item *ranked = d->ranked + picture * hr_box_items(d->raw);
    hr_found_box *found = d->found + picture * rules->most;
    size_t count = rank_items(d->raw, rules->threshold, picture, ranked);
    uint32_t kept = 0;
    for (size_t i = 0; i < count && kept < rules->most; i++) {
        hr_found_box box =
            hr_box_of_item(d->raw, rules, picture, ranked[i].item, ranked[i].rank, ranked[i].label);
        bool stays = box.label >= 0;
        for (uint32_t k = 0; rules->suppresses && stays && k < kept; k++)
            stays = !hr_suppresses(rules, &found[k], &box);
        if (stays)
            found[kept++] = box;
    }
    for (uint32_t k = 0; k < kept; k++)
        hr_map_to_source(&d->mappings[picture], rules->clips, &found[k]);
    d->counts[picture] = kept;
}

hr_status hr_decode_boxes(const hr_exec *exec, const hr_raw_boxes *raw, const hr_box_rules *rules,
                          const hr_box_mapping *mappings, size_t pictures, hr_found_box *found,
                          uint32_t *counts, hr_error *error)
{
    size_t items = hr_box_items(raw);
    memset(counts, 0, pictures * sizeof *counts);
    if (items == 0 || pictures == 0 || rules->most == 0)
        return HR_OK;
    if (items > HR_MOST_BOX_ITEMS / pictures)
        return HR_FAIL(error, HR_BAD_INPUT, "the model gives more than %d scores at once",
                       HR_MOST_BOX_ITEMS);
    if (exec->stream)
        return hr_decode_boxes_cuda(exec->stream, raw, rules, mappings, pictures, found, counts,
                                    error);
    ranked_item *ranked = hr_alloc_data(pictures * items, sizeof *ranked, error);
    if (!ranked)
        return HR_NO_MEMORY;
    decoding d = {raw, rules, mappings, ranked, found, counts};
    hr_parallel_for(exec->pool, pictures, decode_picture, &d);
    free(ranked);
    return HR_OK;
}
