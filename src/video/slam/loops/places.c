/* Several hash tables, each keyed by a different few of a descriptor's bits. Two sightings of one
 * corner differ in about a tenth of their bits, so they often share a key in some table. */
#include "video/slam/loops/places.h"

#include <stdlib.h>
#include <string.h>

enum { WORDS = 4, TABLES = 2 * WORDS, LEAST_KEY_BITS = 14, MOST_KEY_BITS = 24 };
enum { MOST_ENTRIES = 2000000, LEAST_PER_KEYFRAME = 32, MOST_PER_KEYFRAME = 300 };

/* A bucket that is longer holds a look too common to tell places apart. */
enum { MOST_VISITS = 24, MOST_DISTANCE = 48, LEAST_VOTES = 5 };

/* Entries count from 1. */
typedef struct {
    hr_descriptor descriptor;
    uint32_t next[TABLES];
} entry;

typedef struct {
    uint32_t votes;
    uint32_t last_voter; /* a feature, from 1 */
} tally;

struct hr_places {
    const hr_keyframes *keyframes;
    uint32_t quota; /* of entries for a keyframe; keyframe k's start at 1 + k × quota */
    int bucket_bits;
    uint64_t masks[TABLES]; /* of word `table % WORDS` */
    uint32_t *buckets;      /* for each table, the newest entry */
    entry *entries;
    tally *tallies; /* for each keyframe */
    HR_LIST(uint32_t) voted_for;
};

/* Keys are made of the bits that split this recording's descriptors most evenly. */
static void choose_masks(hr_places *places, int key_bits)
{
    const hr_keyframes *keyframes = places->keyframes;
    int64_t bias[WORDS][64] = {0};
    for (size_t k = 0; k < keyframes->count; k += 1 + keyframes->count / 32)
        for (uint32_t i = 0; i < keyframes->each[k].feature_count; i++)
            for (int bit = 0; bit < WORDS * 64; bit++)
                bias[bit / 64][bit % 64] +=
                    keyframes->each[k].descriptors[i].bits[bit / 64] >> bit % 64 & 1 ? 1 : -1;
    for (int turn = 0; turn < TABLES * key_bits; turn++) {
        int64_t *word = bias[turn % WORDS];
        int best = 0;
        for (int bit = 1; bit < 64; bit++)
            best = llabs(word[bit]) < llabs(word[best]) ? bit : best;
        places->masks[turn % TABLES] |= (uint64_t)1 << best;
        word[best] = INT64_MAX;
    }
}

hr_status hr_places_open(const hr_keyframes *keyframes, hr_places **opened, hr_error *error)
{
    hr_places *places = *opened = HR_NEW(hr_places, 1);
    places->keyframes = keyframes;
    for (size_t k = 0; k < keyframes->count; k++)
        places->quota = HR_MAX(places->quota, keyframes->each[k].feature_count);
    size_t share = HR_MAX(MOST_ENTRIES / HR_MAX(keyframes->count, 1), LEAST_PER_KEYFRAME);
    places->quota = (uint32_t)HR_MIN(places->quota, HR_MIN(share, MOST_PER_KEYFRAME));
    size_t capacity = 1 + keyframes->count * places->quota;
    int bits = 64 - __builtin_clzll(capacity);
    choose_masks(places, HR_MAX(LEAST_KEY_BITS, HR_MIN(bits + 1, MOST_KEY_BITS)));
    places->bucket_bits = HR_MAX(bits - 1, 1);
    places->tallies = HR_NEW(tally, keyframes->count);
    places->entries = hr_alloc_data(capacity, sizeof(entry), error);
    places->buckets = hr_alloc_data((size_t)TABLES << places->bucket_bits, sizeof(uint32_t), error);
    if (!places->entries || !places->buckets)
        return HR_NO_MEMORY;
    memset(places->buckets, 0, sizeof(uint32_t) * TABLES << places->bucket_bits);
    return HR_OK;
}

void hr_places_close(hr_places *places)
{
    if (!places)
        return;
    free(places->voted_for.items);
    free(places->tallies);
    free(places->entries);
    free(places->buckets);
    free(places);
}

static uint32_t *bucket_of(const hr_places *places, int table, const hr_descriptor *descriptor)
{
    uint64_t key = (descriptor->bits[table % WORDS] & places->masks[table]) * 0x9e3779b97f4a7c15U;
    key = (key ^ key >> 32) * 0xbf58476d1ce4e5b9U;
    return places->buckets + ((size_t)table << places->bucket_bits) +
           (key >> (64 - places->bucket_bits));
}

void hr_places_add(hr_places *places, uint32_t keyframe)
{
    const hr_keyframe *added = &places->keyframes->each[keyframe];
    uint32_t count = HR_MIN(added->feature_count, places->quota);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t number = 1 + keyframe * places->quota + i;
        entry *made = &places->entries[number];
        made->descriptor = added->descriptors[(uint64_t)i * added->feature_count / count];
        for (int table = 0; table < TABLES; table++) {
            uint32_t *bucket = bucket_of(places, table, &made->descriptor);
            made->next[table] = *bucket;
            *bucket = number;
        }
    }
}

static void cast_vote(hr_places *places, uint32_t keyframe, uint32_t voter)
{
    tally *count = &places->tallies[keyframe];
    if (count->votes == 0)
        HR_PUSH(places->voted_for, keyframe);
    count->votes += count->last_voter != voter;
    count->last_voter = voter;
}

/* Walks all the tables in step, so that their cache misses overlap. */
static void vote(hr_places *places, const hr_descriptor *descriptor, uint32_t voter)
{
    uint32_t at[TABLES];
    for (int table = 0; table < TABLES; table++)
        at[table] = *bucket_of(places, table, descriptor);
    for (uint32_t visit = 0, any = 1; visit < MOST_VISITS && any; visit++) {
        for (int table = 0; table < TABLES; table++)
            __builtin_prefetch(&places->entries[at[table]]);
        any = 0;
        for (int table = 0; table < TABLES; table++) {
            if (at[table] == 0)
                continue;
            const entry *met = &places->entries[at[table]];
            uint64_t difference =
                met->descriptor.bits[table % WORDS] ^ descriptor->bits[table % WORDS];
            if ((difference & places->masks[table]) == 0 &&
                hr_descriptor_distance(&met->descriptor, descriptor) <= MOST_DISTANCE)
                cast_vote(places, (at[table] - 1) / places->quota, voter);
            any |= at[table] = met->next[table];
        }
    }
}

static bool outranks(hr_likeness a, hr_likeness b)
{
    return a.votes != b.votes ? a.votes > b.votes : a.keyframe < b.keyframe;
}

size_t hr_places_find(hr_places *places, uint32_t keyframe, hr_likeness found[HR_MOST_LIKENESSES])
{
    const hr_keyframe *sought = &places->keyframes->each[keyframe];
    for (uint32_t i = 0; i < sought->feature_count; i++)
        vote(places, &sought->descriptors[i], i + 1);
    size_t count = 0;
    for (size_t i = 0; i < places->voted_for.count; i++) {
        uint32_t other = places->voted_for.items[i];
        hr_likeness like = {other, places->tallies[other].votes};
        places->tallies[other] = (tally){0};
        if (like.votes < LEAST_VOTES ||
            (count == HR_MOST_LIKENESSES && !outranks(like, found[count - 1])))
            continue;
        size_t at = count < HR_MOST_LIKENESSES ? count++ : count - 1;
        for (; at > 0 && outranks(like, found[at - 1]); at--)
            found[at] = found[at - 1];
        found[at] = like;
    }
    places->voted_for.count = 0;
    return count;
}
