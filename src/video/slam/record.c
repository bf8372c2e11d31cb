#include "video/slam/record.h"

static const double TWIN_PIXELS = 1.5;

uint16_t hr_find_twin(const hr_camera *camera, const hr_observation *own, size_t count, bool *taken,
                      hr_sighting seen)
{
    for (size_t i = 0; i < count; i++) {
        double x = (own[i].seen.x - seen.x) * camera->fx, y = (own[i].seen.y - seen.y) * camera->fy;
        if (!taken[i] && x * x + y * y <= TWIN_PIXELS * TWIN_PIXELS) {
            taken[i] = true;
            return (uint16_t)i;
        }
    }
    return HR_NO_OBSERVATION;
}
