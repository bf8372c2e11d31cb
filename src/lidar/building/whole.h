/* What `buildings` has made of one building, for the steps after it. */
#pragma once

#include "job/object_step.h"
#include "lidar/building/building.h"

#define HR_BUILDINGS "buildings"

typedef struct {
    double origin[3]; /* of `points`, in the world's metres */
    hr_building_points points;
    hr_building building;
    bool is_measured;
} hr_whole_building;

enum { HR_WHOLE_BYTES_PER_POINT = sizeof(double[3]) + sizeof(uint8_t) };

static inline const hr_whole_building *hr_call_building(const hr_step_call *call)
{
    return call->tile->cache->data;
}

/* In the input's own units. */
static inline double hr_building_coordinate(const hr_step_call *call, int axis, double local)
{
    return (hr_call_building(call)->origin[axis] + local) / call->metres_per_unit[axis];
}

/* These set one of the step's fields in the building's row. The second takes over `text`. */
void hr_set_building_value(const hr_step_call *call, const char *field, const void *value);
void hr_set_building_text(const hr_step_call *call, const char *field, char *text);

/* Logs that the building, by its id and place, could not be given `what`. */
void hr_name_building(const hr_step_call *call, const char *what, const char *cause);

/* The finder's `run` on objects: measures the building, and writes its row. */
hr_status hr_describe_building(const hr_step_call *call, hr_error *error);
