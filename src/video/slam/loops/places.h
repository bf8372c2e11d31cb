/* Recognising places: an index of keyframes' descriptors, which needs no vocabulary. */
#pragma once

#include "video/slam/keyframe.h"

typedef struct hr_places hr_places;

/* Starts empty. Its size is bounded, however many keyframes there are. */
hr_status hr_places_open(const hr_keyframes *keyframes, hr_places **opened, hr_error *error);
void hr_places_close(hr_places *places); /* accepts NULL */

/* Each keyframe at most once. */
void hr_places_add(hr_places *places, uint32_t keyframe);

typedef struct {
    uint32_t keyframe;
    uint32_t votes; /* features that have their like in it */
} hr_likeness;

enum { HR_MOST_LIKENESSES = 64 };

/* The keyframes in the index that look most like this one, best first; returns how many. The time
 * that it takes does not grow with the index. */
size_t hr_places_find(hr_places *places, uint32_t keyframe, hr_likeness found[HR_MOST_LIKENESSES]);
