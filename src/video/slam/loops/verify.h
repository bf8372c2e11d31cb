/* Whether two keyframes that look alike show one place. */
#pragma once

#include "video/slam/loops/route.h"

typedef struct {
    hr_graph_edge edge; /* from the earlier keyframe to the later */
    uint32_t agreeing;  /* features; 0 if no one motion explains enough of them */
    double share;       /* of those that the two should have in common */
    bool has_scale;     /* the ratio of their units of length was measured */
} hr_revisit;

/* Where a feature is first looked for. Near where odometry puts it is for one piece only: it fails
 * after much drift, but repeated texture does not mislead it. */
typedef enum { HR_MATCH_ANYWHERE, HR_MATCH_NEAR_ROUTE } hr_matching;

hr_status hr_verify_revisit(const hr_exec *exec, const hr_route *route, uint32_t earlier,
                            uint32_t later, hr_matching matching, hr_revisit *revisit,
                            hr_error *error);
