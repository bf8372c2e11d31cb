#include <stdlib.h>

#include "base/random.h"
#include "kernels/bench/list.h"
#include "kernels/boxes/boxes.h"

/* As YOLO gives them, with few classes so that 1e7 candidates fit in memory. */
enum { CLASSES = 16, VALUES = 4 + CLASSES, CANDIDATES = 8400, MOST = 300, SIDE = 640 };

/* One candidate in a hundred sees one of a picture's ten objects. */
static void make_candidates(void *input, size_t items)
{
    size_t each = HR_MIN(items, (size_t)CANDIDATES);
    hr_random random = {1};
    for (size_t i = 0; i < items / each * each; i++) {
        float *values = (float *)input + i / each * each * VALUES + i % each;
        size_t object = hr_random_below(&random, 10);
        for (size_t v = 0; v < 4; v++)
            values[v * each] = (float)((v < 2 ? 60 * object : 80) + hr_random_below(&random, 8));
        for (size_t v = 4; v < VALUES; v++)
            values[v * each] = (float)hr_random_between(&random, 0, 0.01);
        if (hr_random_below(&random, 100) == 0)
            values[(4 + object) * each] = (float)hr_random_between(&random, 0.3, 1);
    }
}

static hr_status run(const hr_exec *exec, const void *input, void *output, size_t items,
                     hr_error *error)
{
    (void)output;
    size_t each = HR_MIN(items, (size_t)CANDIDATES), pictures = items / each;
    hr_raw_boxes raw = {
        .boxes = {input, HR_F32, 0, each * VALUES, 1, each},
        .scores = {input, HR_F32, 4 * each, each * VALUES, 1, each},
        .scoring = HR_SCORES_BEST,
        .centred = true,
        .candidates = (uint32_t)each,
        .classes = CLASSES,
    };
    hr_box_rules rules = {.threshold = 0.25F, .suppresses = true, .iou = 0.7F, .most = MOST};
    hr_box_mapping *mappings = HR_NEW(hr_box_mapping, pictures);
    for (size_t i = 0; i < pictures; i++)
        mappings[i] = (hr_box_mapping){{0, 0}, {1, 1}, {SIDE, SIDE}};
    hr_found_box *found = HR_NEW(hr_found_box, pictures * MOST);
    uint32_t *counts = HR_NEW(uint32_t, pictures);
    hr_status status =
        hr_decode_boxes(exec, &raw, &rules, mappings, pictures, found, counts, error);
    free(counts);
    free(found);
    free(mappings);
    return status;
}

const hr_kernel hr_kernel_boxes = {
    .name = "boxes",
    .items = "boxes",
    .input_bytes = VALUES * sizeof(float),
    .make_input = make_candidates,
    .run = run,
};
