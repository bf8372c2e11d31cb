#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/boxes/boxes.h"
#include "kernels/boxes/mask.h"
#include "tests/kernels/check.h"

/* A candidate's values: a box, an objectness or a label, then scores. All are exact in every type,
 * and coarse, so that ties are common and rounding decides nothing. */
enum { EXTRA = 4, FIRST_SCORE = 5, MOST_CLASSES = 9 };

typedef struct {
    hr_raw_boxes raw;
    hr_box_rules rules;
    size_t pictures, width;
    bool has_objectness;
    double *values; /* by picture, candidate and value */
    hr_box_mapping mappings[3];
    uint8_t wanted[MOST_CLASSES];
} boxes_case;

typedef struct {
    double corners[4], score;
    int label;
    size_t order;
} expected_box;

static double draw_value(hr_random *random, const boxes_case *data, size_t which)
{
    if (hr_random_below(random, 400) == 0)
        return NAN;
    if (which < EXTRA) {
        double size = 8 + 2 * (double)hr_random_below(random, 8);
        return which < 2 ? (double)hr_random_below(random, 24)
                         : size + (data->raw.centred ? 0 : 16);
    }
    if (which == EXTRA && data->raw.scoring == HR_SCORES_LISTED)
        return (double)hr_random_below(random, data->raw.classes + 1) - 1;
    if (data->raw.scoring >= HR_SCORES_SOFTMAX) /* some beyond the range of the exponential */
        return hr_random_below(random, 50) == 0 ? -120
                                                : (double)hr_random_below(random, 49) / 4 - 8;
    return (double)hr_random_below(random, 65) / 64;
}

static uint16_t exact_half(double value)
{
    int exponent = 0;
    double fraction = frexp(fabs(value), &exponent);
    if (isnan(value) || value == 0)
        return value == 0 ? 0 : 0x7e00;
    return (value < 0 ? 0x8000 : 0) | (exponent + 14) << 10 | ((int)(fraction * 2048) & 1023);
}

static void *lay_out(const boxes_case *data, size_t *bytes)
{
    const hr_strided *part = &data->raw.boxes;
    size_t count = data->pictures * data->raw.candidates * data->width;
    void *laid = hr_alloc(count, hr_type_size(part->type));
    for (size_t i = 0; i < count; i++) {
        size_t row = i / data->width;
        size_t at = row / data->raw.candidates * part->picture_stride +
                    row % data->raw.candidates * part->candidate_stride +
                    i % data->width * part->value_stride;
        if (part->type == HR_F16)
            ((uint16_t *)laid)[at] = exact_half(data->values[i]);
        else if (part->type == HR_F32)
            ((float *)laid)[at] = (float)data->values[i];
        else
            ((double *)laid)[at] = data->values[i];
    }
    *bytes = count * hr_type_size(part->type);
    return laid;
}

/* `label` is the pair's for HR_SCORES_SIGMOID, and is otherwise set. */
static double reference_score(const boxes_case *data, const double *values, int *label)
{
    const double *scores = values + FIRST_SCORE;
    if (data->raw.scoring == HR_SCORES_SIGMOID)
        return 1 / (1 + exp(-scores[*label]));
    if (data->raw.scoring == HR_SCORES_LISTED) {
        *label = isnan(values[EXTRA]) ? -1 : (int)values[EXTRA];
        return scores[0];
    }
    double best = -INFINITY, sum = exp(scores[data->raw.classes]);
    for (uint32_t i = 0; i < data->raw.classes; i++) {
        *label = scores[i] > best ? (int)i : *label;
        best = fmax(best, scores[i]);
        sum += exp(scores[i]);
    }
    if (data->raw.scoring == HR_SCORES_SOFTMAX)
        return exp(best) / sum;
    return data->has_objectness ? best * values[EXTRA] : best;
}

static int by_score(const void *left, const void *right)
{
    const expected_box *a = left, *b = right;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

static double overlap(const double *a, const double *b)
{
    double shared =
        fmax(0, fmin(a[2], b[2]) - fmax(a[0], b[0])) * fmax(0, fmin(a[3], b[3]) - fmax(a[1], b[1]));
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared);
}

static size_t reference_candidates(const boxes_case *data, size_t picture, expected_box *boxes)
{
    size_t count = 0, pairs = data->raw.scoring == HR_SCORES_SIGMOID ? data->raw.classes : 1;
    for (size_t i = 0; i < data->raw.candidates * pairs; i++) {
        const double *v = data->values + (picture * data->raw.candidates + i / pairs) * data->width;
        expected_box box = {{v[0], v[1], v[2], v[3]}, 0, (int)(i % pairs), i};
        if (data->raw.centred)
            memcpy(box.corners,
                   (double[]){v[0] - v[2] / 2, v[1] - v[3] / 2, v[0] + v[2] / 2, v[1] + v[3] / 2},
                   sizeof box.corners);
        box.score = reference_score(data, v, &box.label);
        if (isnan(v[0] + v[1] + v[2] + v[3]))
            box.label = -1;
        if (box.score > data->rules.threshold)
            boxes[count++] = box;
    }
    qsort(boxes, count, sizeof *boxes, by_score);
    return HR_MIN(count, data->raw.candidates);
}

/* Each box that stays strikes out those after it. */
static size_t reference(const boxes_case *data, size_t picture, expected_box *boxes)
{
    const hr_box_rules *rules = &data->rules;
    size_t count = reference_candidates(data, picture, boxes), kept = 0;
    for (size_t i = 0; i < count; i++) {
        int label = boxes[i].label;
        if (label < 0 ||
            (rules->wanted && (label >= (int)rules->wanted_count || !data->wanted[label])))
            continue;
        for (size_t j = i + 1; rules->suppresses && j < count; j++)
            if ((rules->across_classes || boxes[j].label == label) &&
                overlap(boxes[i].corners, boxes[j].corners) > rules->iou)
                boxes[j].label = -1;
        boxes[kept++] = boxes[i];
    }
    return HR_MIN(kept, rules->most);
}

static bool is_box(const boxes_case *data, size_t picture, const hr_found_box *got,
                   const expected_box *expected)
{
    const hr_box_mapping *mapping = &data->mappings[picture];
    bool same = got->label == expected->label && check_is_near(got->score, expected->score, 1e-6);
    for (int i = 0; i < 4; i++) {
        double at = (expected->corners[i] - mapping->origin[i % 2]) * mapping->scale[i % 2];
        at = data->rules.clips ? fmin(fmax(at, 0), mapping->limit[i % 2]) : at;
        same &= check_is_near(got->corners[i], at, 1e-4);
    }
    return same;
}

static void check_picture(checker *check, const boxes_case *data, size_t picture,
                          const hr_found_box *found, uint32_t count)
{
    expected_box *expected = HR_NEW(expected_box, (size_t)data->raw.candidates * MOST_CLASSES);
    size_t expected_count = reference(data, picture, expected);
    bool agrees = check_that(check, check->paths, count == expected_count, "%u boxes, not %zu",
                             count, expected_count);
    for (size_t i = 0; agrees && i < count; i++) {
        /* Softmaxes that are equal but for rounding may come in either order. */
        agrees = false;
        for (size_t j = 0; j < count; j++)
            if (j == i || data->raw.scoring == HR_SCORES_SOFTMAX)
                agrees |= is_box(data, picture, &found[i], &expected[j]);
        agrees &= check_is_near(found[i].score, expected[i].score, 1e-6);
        check_that(check, check->paths, agrees, "box %zu of picture %zu is wrong", i, picture);
    }
    free(expected);
}

static void run_on_path(checker *check, const check_path *path, const boxes_case *data,
                        hr_found_box *found, uint32_t *counts)
{
    size_t bytes = 0;
    void *laid = lay_out(data, &bytes);
    check_array values = check_array_make(path, laid, bytes);
    hr_raw_boxes raw = data->raw;
    raw.boxes.values = values.data;
    raw.scores = raw.labels = raw.boxes;
    raw.labels.first = EXTRA * raw.boxes.value_stride;
    raw.scores.first = FIRST_SCORE * raw.boxes.value_stride;
    if (data->has_objectness)
        raw.objectness = raw.labels;
    hr_error error = {""};
    hr_status status = hr_decode_boxes(&path->exec, &raw, &data->rules, data->mappings,
                                       data->pictures, found, counts, &error);
    check_that(check, path, status == HR_OK, "%s", error.text);
    check_array_fetch(check, &values);
    check_array_free(&values);
    free(laid);
}

static void check_paths(checker *check, const boxes_case *data)
{
    size_t most = data->rules.most;
    hr_found_box *plain = HR_NEW(hr_found_box, 3 * most), *found = HR_NEW(hr_found_box, 3 * most);
    uint32_t plain_counts[3], counts[3];
    run_on_path(check, check->paths, data, plain, plain_counts);
    for (size_t i = 0; i < data->pictures; i++)
        check_picture(check, data, i, plain + i * most, plain_counts[i]);
    for (int p = 1; p < check->path_count; p++) {
        run_on_path(check, &check->paths[p], data, found, counts);
        for (size_t i = 0; i < data->pictures; i++)
            check_that(check, &check->paths[p],
                       counts[i] == plain_counts[i] &&
                           memcmp((const void *)(found + i * most),
                                  (const void *)(plain + i * most), counts[i] * sizeof *found) == 0,
                       "differs from the plain path");
    }
    free(found);
    free(plain);
}

static void check_scoring(checker *check, hr_scoring scoring, uint32_t candidates, unsigned variant)
{
    hr_random *random = &check->random;
    check_case(check, "scoring %d, %u candidates, variant %u", scoring, candidates, variant);
    uint32_t classes = 1 + (uint32_t)hr_random_below(random, MOST_CLASSES);
    bool by_class = variant % 2 == 0, has_ties = scoring == HR_SCORES_SOFTMAX;
    boxes_case data = {
        .raw = {.scoring = scoring, .centred = variant % 3 != 1, .candidates = candidates, classes},
        .rules = {.threshold = variant == 1 ? 0.0F : 0.4142F,
                  .suppresses = variant != 3 && !has_ties,
                  .across_classes = variant == 2,
                  .iou = 0.5F,
                  .clips = variant % 2,
                  .most = variant == 4 && !has_ties ? 140 : 2000},
        .pictures = 1 + hr_random_below(random, 3),
        .width = FIRST_SCORE + classes + 1,
        .has_objectness = scoring == HR_SCORES_BEST && variant >= 4,
    };
    if (has_ties && variant == 1)
        data.rules.threshold = 1e-7F;
    if (scoring == HR_SCORES_SIGMOID && variant == 1)
        data.rules.threshold = 1e-30F;
    data.raw.boxes = (hr_strided){.type = (hr_type[]){HR_F32, HR_F32, HR_F16, HR_F64}[variant % 4],
                                  .picture_stride = candidates * data.width,
                                  .candidate_stride = by_class ? 1 : data.width,
                                  .value_stride = by_class ? candidates : 1};
    if (variant == 5) {
        data.rules.wanted = data.wanted;
        data.rules.wanted_count = HR_MAX(classes - 1, 1);
        for (uint32_t i = 0; i < classes; i++)
            data.wanted[i] = i % 2 == 0;
    }
    for (int i = 0; i < 3; i++)
        data.mappings[i] = (hr_box_mapping){{2.0F * i, 3}, {1.5F, 0.75F + i}, {30, 20.0F + i}};
    size_t count = data.pictures * candidates * data.width;
    data.values = HR_NEW(double, count);
    for (size_t i = 0; i < count; i++)
        data.values[i] = draw_value(random, &data, i % data.width);
    check_paths(check, &data);
    free(data.values);
}

static void check_mask(checker *check, const check_path *path, hr_box_mask mask, const void *one)
{
    size_t size = hr_type_size(mask.type), count = (size_t)mask.height * mask.width;
    check_array values = check_array_make(path, NULL, count * size);
    hr_error error = {""};
    hr_status status = hr_fill_box_mask(&path->exec, &mask, values.data, &error);
    check_array_fetch(check, &values);
    char *expected = hr_alloc(count, size);
    for (size_t y = mask.top; y < mask.bottom; y++)
        for (size_t x = mask.left; x < mask.right; x++)
            memcpy(expected + (y * mask.width + x) * size, one, size);
    check_that(check, path, status == HR_OK && memcmp(values.host, expected, count * size) == 0,
               "the mask is wrong %s", error.text);
    free(expected);
    check_array_free(&values);
}

static void run(checker *check)
{
    static const uint32_t sizes[] = {1100, 300, 129, 128, 700, 257};
    for (int scoring = HR_SCORES_LISTED; scoring <= HR_SCORES_SIGMOID; scoring++) {
        check_scoring(check, (hr_scoring)scoring, 0, 0);
        check_scoring(check, (hr_scoring)scoring, 1, 1);
        for (unsigned variant = 0; variant < HR_COUNT_OF(sizes); variant++)
            check_scoring(check, (hr_scoring)scoring, sizes[variant], variant);
    }
    check_case(check, "masks");
    for (const check_path *path = check->paths; path < check->paths + check->path_count; path++) {
        check_mask(check, path, (hr_box_mask){17, 33, 0, 0, 17, 33, HR_I64}, &(int64_t){1});
        check_mask(check, path, (hr_box_mask){17, 33, 3, 0, 9, 20, HR_I32}, &(int32_t){1});
        check_mask(check, path, (hr_box_mask){9, 5, 0, 2, 8, 5, HR_F32}, &(float){1});
        check_mask(check, path, (hr_box_mask){9, 5, 1, 1, 2, 2, HR_F16}, &(uint16_t){0x3c00});
        check_mask(check, path, (hr_box_mask){1, 1, 0, 0, 1, 1, HR_U8}, &(uint8_t){1});
    }
}

const kernel_check check_boxes = {
    .kernel = "boxes",
    .cuda_files = (const char *const[]){"boxes/boxes.cu", "boxes/mask.cu", NULL},
    .run = run,
};
