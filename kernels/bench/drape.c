#include "kernels/drape/drape.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/random.h"
#include "kernels/bench/list.h"

/* About 25 points a square metre on pixels of 20 cm. */
enum { SIDE = 258, PIXELS = SIDE * SIDE, TAPS_PER_PATCH = 1 << 16 };

static void make_input(void *input, size_t items)
{
    memset(input, 0, items * sizeof(hr_tap));
}

typedef struct {
    uint16_t levels[HR_DRAPE_CHANNELS * PIXELS];
    uint8_t valid[PIXELS];
    hr_tap taps[TAPS_PER_PATCH];
} scene;

/* The kernel takes its patches and taps from the host, so they are made here. */
static hr_status run(const hr_exec *exec, const void *input, void *output, size_t items,
                     hr_error *error)
{
    (void)input;
    scene *made = HR_NEW(scene, 1);
    memset(made->levels, 0x55, sizeof made->levels);
    memset(made->valid, 1, sizeof made->valid);
    hr_random random = {1};
    for (uint32_t row = 0; row < TAPS_PER_PATCH; row++) {
        uint64_t bits = hr_random_bits(&random);
        made->taps[row] = (hr_tap){row, (uint8_t)bits, (uint8_t)(bits >> 8), (uint16_t)(bits >> 16),
                                   (uint16_t)(bits >> 32)};
    }
    hr_drape_patch patch = {-1, -1, SIDE, SIDE, made->levels, made->valid, true};
    hr_status status = HR_OK;
    for (size_t first = 0; first < items && status == HR_OK; first += TAPS_PER_PATCH)
        status = hr_drape(exec, &patch, made->taps, HR_MIN(items - first, (size_t)TAPS_PER_PATCH),
                          (hr_drape_sample *)output + first, error);
    free(made);
    return status;
}

const hr_kernel hr_kernel_drape = {
    .name = "drape",
    .items = "points",
    .input_bytes = sizeof(hr_tap),
    .output_bytes = sizeof(hr_drape_sample),
    .make_input = make_input,
    .run = run,
};
