/* Going through a recording's keyframes for places that were seen before. */
#pragma once

#include "video/slam/loops/verify.h"

typedef HR_LIST(hr_revisit) hr_revisits;

/* Adds them in the order of their later keyframes. Of those, each has at most one in its own piece
 * and a few in others. */
hr_status hr_find_revisits(const hr_exec *exec, const hr_route *route, hr_revisits *revisits,
                           hr_error *error);

/* By how much two revisits between the same two pieces disagree on where the first one's later
 * keyframe lies, as a change of view. */
double hr_revisit_disagreement(const hr_route *route, const hr_revisit *a, const hr_revisit *b);

/* Takes the world of the later keyframe's piece to that of the earlier one's. */
hr_similarity hr_revisit_bridge(const hr_route *route, const hr_revisit *revisit);

/* More disagreement than this is not put down to drift. */
#define HR_MOST_DISAGREEMENT 0.15
