/* Where data lies, seen from above, in metres. */
#pragma once

#include <math.h>
#include <stdbool.h>

/* Edges belong to the box. */
typedef struct {
    double low[2], high[2];
} hr_box;

/* Touches nothing, and lies within every box. */
static inline hr_box hr_box_empty(void)
{
    return (hr_box){{INFINITY, INFINITY}, {-INFINITY, -INFINITY}};
}

static inline bool hr_box_is_empty(hr_box box)
{
    return !(box.low[0] <= box.high[0] && box.low[1] <= box.high[1]);
}

static inline hr_box hr_box_grown(hr_box box, double margin)
{
    return (hr_box){{box.low[0] - margin, box.low[1] - margin},
                    {box.high[0] + margin, box.high[1] + margin}};
}

static inline hr_box hr_box_union(hr_box a, hr_box b)
{
    for (int axis = 0; axis < 2; axis++) {
        a.low[axis] = b.low[axis] < a.low[axis] ? b.low[axis] : a.low[axis];
        a.high[axis] = b.high[axis] > a.high[axis] ? b.high[axis] : a.high[axis];
    }
    return a;
}

static inline bool hr_boxes_touch(hr_box a, hr_box b)
{
    return a.low[0] <= b.high[0] && b.low[0] <= a.high[0] && a.low[1] <= b.high[1] &&
           b.low[1] <= a.high[1];
}

static inline bool hr_box_within(hr_box inner, hr_box outer)
{
    return inner.low[0] >= outer.low[0] && inner.high[0] <= outer.high[0] &&
           inner.low[1] >= outer.low[1] && inner.high[1] <= outer.high[1];
}
