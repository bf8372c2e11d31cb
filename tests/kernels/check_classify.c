/* The references are a generated street whose classes are known, clues found by brute force, and
 * the network in double precision. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/classify/context.h"
#include "tests/kernels/check.h"

typedef struct {
    double at[3];
    float height;
    uint8_t truth, number, returns;
} echo;

typedef HR_LIST(echo) cloud;

typedef struct {
    uint8_t *classes, *inputs;
    float *confidence;
} verdict;

/* The street straddles both axes, on a slope. */
static const double west = -11.3, south = -8.7, lot_length = 24, street_width = 18;

static void add_echo(cloud *points, double x, double y, double height, int truth, int number,
                     int returns)
{
    echo point = {{west + x, south + y, 0.05 * x - 2 + height},
                  (float)height,
                  (uint8_t)truth,
                  (uint8_t)number,
                  (uint8_t)returns};
    HR_PUSH(*points, point);
}

/* Each lot has a gabled house, a tree and a car. */
static void add_pulse(hr_random *random, cloud *points, double x, double y)
{
    const double along = fmod(x, lot_length), error = hr_random_between(random, -0.03, 0.03);
    const double from_trunk = hypot(along - 18.5, y - 7) / 4;
    if (along > 2 && along < 12 && y > 2 && y < 11) {
        add_echo(points, x, y, 8 - 0.7 * fabs(y - 6.5) + error, HR_CLASS_BUILDING, 1, 1);
    } else if (along > 4 && along < 8.4 && y > 14.5 && y < 16.3) {
        double height = 1.5 - 0.3 * fmax(fabs(along - 6) - 0.7, 0);
        add_echo(points, x, y, height + error, HR_CLASS_OTHER, 1, 1);
    } else if (from_trunk < 1) {
        double height =
            5 + 6 * sqrt(1 - from_trunk * from_trunk) * hr_random_between(random, 0.5, 1);
        int returns = 1 + (int)hr_random_below(random, 2);
        add_echo(points, x, y, height, HR_CLASS_HIGH_VEGETATION, 1, returns);
        if (returns == 2)
            add_echo(points, x, y, error, HR_CLASS_GROUND, 2, 2);
    } else {
        add_echo(points, x, y, error, HR_CLASS_GROUND, 1, 1);
    }
}

static cloud make_street(hr_random *random, int lots, double density)
{
    cloud points = {0};
    for (int left = (int)(lots * lot_length * street_width * density); left > 0; left--) {
        double x = hr_random_between(random, 0, lots * lot_length);
        add_pulse(random, &points, x, hr_random_between(random, 0, street_width));
    }
    return points;
}

static check_array column_of(const check_path *path, const cloud *points, size_t offset,
                             size_t size)
{
    char *values = hr_alloc(points->count, size);
    for (size_t i = 0; i < points->count; i++)
        memcpy(values + i * size, (const char *)&points->items[i] + offset, size);
    check_array array = check_array_make(path, values, points->count * size);
    free(values);
    return array;
}

static check_array flags_of(const check_path *path, const cloud *points, int truth)
{
    uint8_t *flags = hr_alloc(points->count, 1);
    for (size_t i = 0; i < points->count; i++)
        flags[i] = points->items[i].truth == truth;
    check_array array = check_array_make(path, flags, points->count);
    free(flags);
    return array;
}

static void *copy_of(const check_array *array)
{
    return memcpy(hr_alloc(array->bytes, 1), array->host, array->bytes);
}

/* Source classes above 7 are preserved. */
static verdict classify_on(checker *check, const check_path *path, const cloud *points,
                           size_t wanted, hr_status expected)
{
    check_array arrays[] = {
        column_of(path, points, offsetof(echo, at), sizeof(double[3])),
        flags_of(path, points, HR_CLASS_GROUND),
        column_of(path, points, offsetof(echo, height), sizeof(float)),
        flags_of(path, points, HR_CLASS_NOISE),
        column_of(path, points, offsetof(echo, number), 1),
        column_of(path, points, offsetof(echo, returns), 1),
        column_of(path, points, offsetof(echo, truth), 1),
        check_array_make(path, NULL, wanted),
        check_array_make(path, NULL, wanted * sizeof(float)),
        check_array_make(path, NULL, wanted * HR_INPUTS),
    };
    const hr_classify_args args = {arrays[0].data,
                                   arrays[1].data,
                                   arrays[2].data,
                                   arrays[3].data,
                                   arrays[4].data,
                                   arrays[5].data,
                                   arrays[6].data,
                                   .rows = points->count,
                                   .wanted_rows = wanted,
                                   .preserved = {UINT64_MAX << 8, UINT64_MAX, 0, UINT64_MAX},
                                   .medium_from = 0.5F,
                                   .high_from = 1.5F,
                                   .classes = arrays[7].data,
                                   .confidence = arrays[8].data};
    hr_error error = {""};
    hr_status status =
        hr_classify_with(&path->exec, &args, hr_fitted_networks, HR_ROUNDS, arrays[9].data, &error);
    check_that(check, path, status == expected, "status %d: %s", status, error.text);
    for (size_t i = 0; i < HR_COUNT_OF(arrays); i++)
        check_array_fetch(check, &arrays[i]);
    verdict found = {copy_of(&arrays[7]), copy_of(&arrays[9]), copy_of(&arrays[8])};
    for (size_t i = 0; i < HR_COUNT_OF(arrays); i++)
        check_array_free(&arrays[i]);
    return found;
}

static void forget(verdict found)
{
    free(found.classes);
    free(found.inputs);
    free(found.confidence);
}

static bool agree(verdict a, verdict b, size_t rows)
{
    return memcmp(a.classes, b.classes, rows) == 0 &&
           memcmp(a.inputs, b.inputs, rows * HR_INPUTS) == 0 &&
           memcmp((const void *)a.confidence, (const void *)b.confidence, rows * sizeof(float)) ==
               0;
}

static verdict classify_everywhere(checker *check, const cloud *points, size_t wanted)
{
    verdict plain = classify_on(check, check->paths, points, wanted, HR_OK);
    for (size_t i = 0; i < wanted; i++)
        if (!check_that(check, check->paths, plain.confidence[i] > 0 && plain.confidence[i] <= 1,
                        "row %zu has a confidence of %g", i, (double)plain.confidence[i]))
            break;
    for (int p = 1; p < check->path_count; p++) {
        verdict other = classify_on(check, &check->paths[p], points, wanted, HR_OK);
        check_that(check, &check->paths[p], agree(plain, other, wanted),
                   "differs from the plain path");
        forget(other);
    }
    return plain;
}

static void expect_share(checker *check, const cloud *points, verdict found, int truth,
                         double least)
{
    double all = 0, right = 0;
    for (size_t i = 0; i < points->count; i++) {
        all += points->items[i].truth == truth;
        right += points->items[i].truth == truth && found.classes[i] == truth;
    }
    check_that(check, check->paths, right >= least * all, "found %g of the %g points of class %d",
               right, all, truth);
}

static double best_chance(const hr_network *network, const uint8_t *inputs)
{
    double total = 0, best = 0;
    for (int kind = 0; kind < HR_KINDS; kind++) {
        double score = network->output_bias[kind];
        for (int unit = 0; unit < HR_HIDDEN; unit++) {
            double sum = network->hidden_bias[unit];
            for (int i = 0; i < HR_INPUTS; i++)
                sum += inputs[i] * (double)network->hidden[i][unit];
            score += fmax(sum, 0) * (double)network->output[unit][kind];
        }
        total += exp(score);
        best = fmax(best, exp(score));
    }
    return best / total;
}

static double cell_of(const echo *point, int axis)
{
    return floor(rint(point->at[axis] * HR_STEPS_PER_METRE) / HR_VOXEL_STEPS);
}

static void check_row(checker *check, const cloud *points, verdict found, size_t row)
{
    const echo *own = &points->items[row];
    double members = 0, height = 0, passed = 0;
    bool ground_beneath = false;
    for (const echo *other = points->items; other < points->items + points->count; other++) {
        if (cell_of(other, 0) != cell_of(own, 0) || cell_of(other, 1) != cell_of(own, 1))
            continue;
        ground_beneath |= other->truth == HR_CLASS_GROUND;
        if (other->truth != HR_CLASS_GROUND && cell_of(other, 2) == cell_of(own, 2)) {
            members++;
            height += (double)other->height;
            passed += other->number < other->returns;
        }
    }
    const uint8_t *inputs = found.inputs + row * HR_INPUTS;
    check_that(check, check->paths,
               check_is_near(inputs[HR_CLUE_HEIGHT], 255 * height / members / 12, 0.6) &&
                   check_is_near(inputs[HR_CLUE_PASSED], 255 * passed / members, 0.6) &&
                   inputs[HR_CLUE_GROUND_BENEATH] == 255 * ground_beneath,
               "row %zu is in the wrong voxel or column", row);
    double chance = best_chance(&hr_fitted_networks[HR_ROUNDS - 1], inputs);
    check_that(check, check->paths, check_is_near(found.confidence[row], chance, 0.005),
               "row %zu has a confidence of %g, not %g", row, (double)found.confidence[row],
               chance);
}

/* Its own seed, as the shares that it expects are not certain of every street. */
static void check_street(checker *check, double density, bool has_returns)
{
    check_case(check, "a street at %g points a square metre, returns %d", density, has_returns);
    hr_random random = {1};
    cloud points = make_street(&random, 1, density);
    for (size_t i = 0; i < points.count && !has_returns; i++)
        points.items[i].number = points.items[i].returns = 0;
    verdict found = classify_everywhere(check, &points, points.count);
    expect_share(check, &points, found, HR_CLASS_GROUND, 1);
    expect_share(check, &points, found, HR_CLASS_BUILDING, 0.98);
    expect_share(check, &points, found, HR_CLASS_HIGH_VEGETATION, 0.98);
    expect_share(check, &points, found, HR_CLASS_OTHER, density > 5 ? 0.9 : 0);
    for (size_t row = 0; row < HR_MIN(points.count, 150); row++)
        if (points.items[row].truth != HR_CLASS_GROUND)
            check_row(check, &points, found, row);
    forget(found);
    free(points.items);
}

static void check_no_ground(checker *check)
{
    check_case(check, "no ground, and so no heights");
    hr_random random = {2};
    cloud street = make_street(&random, 1, 4), points = {0};
    for (size_t i = 0; i < street.count; i++) {
        street.items[i].height = NAN;
        if (street.items[i].truth != HR_CLASS_GROUND)
            HR_PUSH(points, street.items[i]);
    }
    verdict found = classify_everywhere(check, &points, points.count);
    expect_share(check, &points, found, HR_CLASS_BUILDING, 0.95);
    expect_share(check, &points, found, HR_CLASS_HIGH_VEGETATION, 0.95);
    forget(found);
    free(street.items);
    free(points.items);
}

/* The points of one stretch, with only what is within reach, in another order and among noise. */
static void check_seams(checker *check, double density)
{
    check_case(check, "a stretch of a street at %g points a square metre", density);
    cloud street = make_street(&check->random, 3, density), whole = {0}, part = {0};
    const double middle = hr_random_between(&check->random, 15, 35), half = 2;
    for (size_t i = 0; i < street.count; i++) {
        if (fabs(street.items[i].at[0] - middle) < half) {
            HR_PUSH(whole, street.items[i]);
            HR_PUSH(part, street.items[i]);
        }
    }
    const size_t wanted = whole.count;
    for (size_t i = 0; i < street.count; i++) {
        if (fabs(street.items[i].at[0] - middle) >= half)
            HR_PUSH(whole, street.items[i]);
        echo point = street.items[street.count - 1 - i];
        double away = fabs(point.at[0] - middle) - half;
        if (away >= 0 && away <= HR_CLASSIFY_REACH)
            HR_PUSH(part, point);
        point.at[2] += 1.5;
        point.truth = HR_CLASS_NOISE;
        if (i % 9 == 0)
            HR_PUSH(part, point);
    }
    /* With every row wanted, no work is left out as too remote. */
    verdict expected = classify_on(check, check->paths, &whole, whole.count, HR_OK);
    verdict found = classify_everywhere(check, &part, wanted);
    check_that(check, check->paths, agree(expected, found, wanted), "differs from the whole");
    forget(expected);
    forget(found);
    free(street.items);
    free(whole.items);
    free(part.items);
}

static void check_few(checker *check, const char *name, int truth, double height, int copies,
                      int expected)
{
    check_case(check, "%s", name);
    cloud points = {0};
    for (int i = 0; i < copies; i++)
        add_echo(&points, 0, 0, height, truth, 1, 1);
    verdict found = classify_everywhere(check, &points, points.count);
    for (int i = 0; i < copies; i++)
        check_that(check, check->paths, found.classes[i] == expected, "row %d has class %d", i,
                   found.classes[i]);
    forget(found);
    free(points.items);
}

static void check_extent(checker *check, double apart, hr_status expected)
{
    check_case(check, "two points %g m apart", apart);
    cloud points = {0};
    add_echo(&points, 0, 0, 3, HR_CLASS_OTHER, 1, 1);
    add_echo(&points, apart, apart, 0.9 * apart, HR_CLASS_OTHER, 1, 1);
    for (int p = 0; p < check->path_count; p++)
        forget(classify_on(check, &check->paths[p], &points, 2, expected));
    free(points.items);
}

static void run(checker *check)
{
    check_street(check, 1, true);
    check_street(check, 8, false);
    check_street(check, 20, true);
    check_no_ground(check);
    check_seams(check, 0.4);
    check_seams(check, 2);
    check_few(check, "no points", HR_CLASS_OTHER, 0, 0, 0);
    check_few(check, "only ground", HR_CLASS_GROUND, 0, 3, HR_CLASS_GROUND);
    check_few(check, "only noise", HR_CLASS_NOISE, 5, 33, HR_CLASS_NOISE);
    check_few(check, "duplicates far under the terrain", HR_CLASS_OTHER, -30, 300, HR_CLASS_NOISE);
    check_few(check, "a point far over any tree", HR_CLASS_OTHER, 400, 1, HR_CLASS_NOISE);
    check_few(check, "a preserved class", 17, 5, 2, 17);
    check_few(check, "the last preserved class", 255, 5, 2, 255);
    check_few(check, "a class that is not preserved", 130, -1.5, 2, HR_CLASS_NOISE);
    check_extent(check, 20000, HR_OK);
    check_extent(check, 30000, HR_BAD_INPUT);
    check_extent(check, (double)NAN, HR_BAD_INPUT);
}

const kernel_check check_classify = {
    .kernel = "classify",
    .cuda_files = (const char *const[]){"classify/device.cu", NULL},
    .run = run,
};
