/* The signal kernels against long double and the C library, over stretches of several recordings.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/signals/signals.h"
#include "tests/kernels/check.h"

enum { MOST_RECORDINGS = 140 };

typedef enum { FORMULA, DIFFERENCE, FLAG, RMS } operation;

typedef struct {
    operation kind;
    hr_formula formula; /* its signals are on the host; the other operations take the first */
    uint32_t window;
    hr_signal_rows rows;
    size_t length;
    uint64_t starts[MOST_RECORDINGS + 1];
    double *values[HR_MOST_OPERANDS]; /* what the signals stand for */
} trial;

static const double THRESHOLD = 3;

/* Small whole numbers make ties, arms without length and exact right angles common. */
static void make_signal(checker *check, trial *t, int operand)
{
    static const hr_type types[] = {HR_F64, HR_F64, HR_F64, HR_F32, HR_I64, HR_U8};
    hr_random *random = &check->random;
    hr_type type = types[hr_random_below(random, HR_COUNT_OF(types))];
    bool is_constant = operand > 0 && hr_random_below(random, 6) == 0;
    double *values = t->values[operand] = HR_NEW(double, t->length);
    void *stored = hr_alloc(t->length, hr_type_size(type));
    for (size_t i = 0; i < t->length; i++) {
        double value = is_constant ? 2 : (double)hr_random_below(random, 5);
        if (!is_constant && (type == HR_F64 || type == HR_F32) && i % 4 > 0)
            value = hr_random_below(random, 9) == 0 || i % 500 > 480
                        ? -NAN
                        : (float)hr_random_between(random, -200, 200);
        values[i] = type == HR_F64 && i % 4 == 3 && !is_constant ? value / 3 : value;
        if (type == HR_F64)
            ((double *)stored)[i] = values[i];
        else if (type == HR_F32)
            ((float *)stored)[i] = (float)value;
        else if (type == HR_I64)
            ((int64_t *)stored)[i] = (int64_t)value;
        else
            ((uint8_t *)stored)[i] = (uint8_t)value;
    }
    t->formula.of[operand] = (hr_signal){is_constant ? NULL : stored, type, 2};
    if (is_constant)
        free(stored);
}

static void lay_out(checker *check, trial *t, size_t recordings, size_t longest)
{
    for (size_t i = 0; i < recordings; i++)
        t->starts[i + 1] = t->starts[i] + (recordings == 1 ? longest
                                           : i == 1        ? 0
                                                    : 1 + hr_random_below(&check->random, longest));
    t->length = t->starts[recordings];
    t->rows = (hr_signal_rows){hr_random_below(&check->random, 2) * t->length / 8,
                               t->length - hr_random_below(&check->random, 2) * t->length / 8,
                               t->starts, recordings};
    for (int i = 0; i < t->formula.operands; i++)
        make_signal(check, t, i);
}

static long double expected_formula(const hr_formula *formula, const long double *v)
{
    const hr_curve *curve = &formula->curve;
    hr_range range = formula->scale.range;
    if (formula->kind == HR_FORMULA_DISTANCE)
        return hypotl(v[0] - v[2], v[1] - v[3]);
    if (formula->kind == HR_FORMULA_ANGLE) {
        long double turn =
            fabsl(atan2l(v[3] - v[1], v[2] - v[0]) - atan2l(v[5] - v[1], v[4] - v[0]));
        bool has_arms =
            hypotl(v[3] - v[1], v[2] - v[0]) > 0 && hypotl(v[5] - v[1], v[4] - v[0]) > 0;
        return has_arms ? 180 - fabsl(180 - turn * 180 / M_PIl) : NAN;
    }
    if (formula->kind == HR_FORMULA_PRODUCT || isnan(v[0]))
        return v[0] * v[1] * v[2] * v[3] * v[4] * v[5];
    if (formula->kind == HR_FORMULA_PERCENTAGE)
        return range.least == range.greatest ? 0
               : v[0] < range.least          ? formula->scale.below
               : v[0] > range.greatest
                   ? formula->scale.above
                   : 100 * (v[0] - range.least) / (range.greatest - range.least);
    long double x = fminl(fmaxl(v[0] - curve->centre, curve->at[0]), curve->at[curve->knots - 1]);
    int i = 0;
    while (x > curve->at[i + 1])
        i++;
    long double share = (x - curve->at[i]) / (curve->at[i + 1] - curve->at[i]);
    return (1 - share) * curve->value[i] + share * curve->value[i + 1];
}

static double expected_at(const trial *t, size_t row)
{
    const uint64_t *start = t->starts;
    while (start[1] <= row)
        start++;
    const double *values = t->values[0];
    long double of[HR_MOST_OPERANDS], sum = 0, count = 0;
    for (int i = 0; i < HR_MOST_OPERANDS; i++)
        of[i] = i < t->formula.operands ? t->values[i][row] : 1;
    if (t->kind == FORMULA)
        return (double)expected_formula(&t->formula, of);
    double difference = row == *start ? NAN : values[row] - values[row - 1];
    if (t->kind != RMS)
        return t->kind == FLAG ? fabs(difference) > THRESHOLD : difference;
    for (int64_t i = 0; i < t->window; i++) {
        int64_t at = (int64_t)row - t->window / 2 + i;
        double value = values[HR_MIN(HR_MAX(at, (int64_t)start[0]), (int64_t)start[1] - 1)];
        if (!isnan(value)) {
            sum += (long double)value * value;
            count++;
        }
    }
    return (double)sqrtl(sum / count);
}

static void check_range(checker *check, const check_path *path, const trial *t, hr_signal signal)
{
    hr_range valid = {t->length % 2 ? 0 : -150, 120}, expected = {INFINITY, -INFINITY}, found;
    for (size_t row = t->rows.first; row < t->rows.end; row++) {
        double value = t->values[0][row];
        if (value >= valid.least && value <= valid.greatest)
            expected = (hr_range){fmin(expected.least, value), fmax(expected.greatest, value)};
    }
    hr_error error = {""};
    hr_status status = hr_signal_range(&path->exec, signal, t->rows, valid, &found, &error);
    check_that(check, path,
               status == HR_OK && found.least == expected.least &&
                   found.greatest == expected.greatest,
               "the range is wrong %s", error.text);
}

static check_array compute(checker *check, const check_path *path, const trial *t)
{
    hr_formula formula = t->formula;
    check_array columns[HR_MOST_OPERANDS] = {0};
    for (int i = 0; i < formula.operands; i++) {
        hr_signal *signal = &formula.of[i];
        if (signal->values)
            columns[i] =
                check_array_make(path, signal->values, t->length * hr_type_size(signal->type));
        signal->values = columns[i].data;
    }
    check_array out =
        check_array_make(path, NULL, t->length * (t->kind == FLAG ? 1 : sizeof(double)));
    const hr_exec *exec = &path->exec;
    hr_error error = {""};
    hr_status status =
        t->kind == FORMULA ? hr_signal_formula(exec, &formula, t->rows, out.data, &error)
        : t->kind == RMS ? hr_signal_rms(exec, formula.of[0], t->rows, t->window, out.data, &error)
                         : hr_signal_difference(exec, formula.of[0], t->rows, THRESHOLD,
                                                t->kind == FLAG ? NULL : out.data,
                                                t->kind == FLAG ? out.data : NULL, &error);
    check_that(check, path, status == HR_OK, "%s", error.text);
    if (t->kind == DIFFERENCE)
        check_range(check, path, t, formula.of[0]);
    check_array_fetch(check, &out);
    for (int i = 0; i < formula.operands; i++)
        check_array_free(&columns[i]);
    return out;
}

static void compare_with_reference(checker *check, const trial *t, const check_array *out)
{
    size_t size = out->bytes / t->length;
    for (size_t row = 0; row < t->length; row++) {
        const unsigned char *bytes = (const unsigned char *)out->host + row * size;
        double got = t->kind == FLAG ? *bytes : ((const double *)out->host)[row];
        double expected = expected_at(t, row);
        bool holds = row >= t->rows.first && row < t->rows.end
                         ? check_is_near(got, expected, 1e-12 + 1e-14 * fabs(expected))
                         : bytes[0] == CHECK_POISON && bytes[size - 1] == CHECK_POISON;
        if (!check_that(check, check->paths, holds, "row %zu is %.17g, not %.17g", row, got,
                        expected))
            return;
    }
}

static void try_on_all_paths(checker *check, trial t, size_t recordings, size_t longest)
{
    check_case(check, "operation %d, formula %d, window %u, %zu recordings of up to %zu", t.kind,
               t.formula.kind, t.window, recordings, longest);
    lay_out(check, &t, recordings, longest);
    check_array first = compute(check, check->paths, &t);
    compare_with_reference(check, &t, &first);
    for (int i = 1; i < check->path_count; i++) {
        check_array other = compute(check, &check->paths[i], &t);
        check_that(check, &check->paths[i], memcmp(first.host, other.host, first.bytes) == 0,
                   "differs from the plain path");
        check_array_free(&other);
    }
    check_array_free(&first);
    for (int i = 0; i < t.formula.operands; i++) {
        free((void *)t.formula.of[i].values);
        free(t.values[i]);
    }
}

static void run_rows(checker *check)
{
    const double at[] = {-100, 0, 2, 150}, values[] = {0.5, 1, 2, -1};
    const trial trials[] = {
        {.formula = {HR_FORMULA_DISTANCE, .operands = 4}},
        {.formula = {HR_FORMULA_ANGLE, .operands = 6}},
        {.formula = {HR_FORMULA_PERCENTAGE, 1, .scale = {{1, 4}, -1, 101}}},
        {.formula = {HR_FORMULA_PERCENTAGE, 1, .scale = {{-50, 70}, NAN, NAN}}},
        {.formula = {HR_FORMULA_PERCENTAGE, 1, .scale = {{2, 2}, -1, 101}}},
        {.formula = {HR_FORMULA_CURVE, 1, .curve = hr_curve_through(1, at, values, 3)}},
        {.formula = {HR_FORMULA_CURVE, 1, .curve = hr_curve_through(-7, at, values, 4)}},
        {.formula = {HR_FORMULA_PRODUCT, .operands = 2}},
        {.formula = {HR_FORMULA_PRODUCT, .operands = 6}},
        {DIFFERENCE, .formula.operands = 1},
        {FLAG, .formula.operands = 1},
    };
    for (size_t i = 0; i < HR_COUNT_OF(trials); i++) {
        try_on_all_paths(check, trials[i], 1, 1);
        try_on_all_paths(check, trials[i], 5, 900);
        try_on_all_paths(check, trials[i], MOST_RECORDINGS, 3);
    }
    try_on_all_paths(check, trials[1], 1, 45001);
    try_on_all_paths(check, (trial){DIFFERENCE, .formula.operands = 1}, 1, 45001);
}

static void run_rms(checker *check)
{
    static const uint32_t windows[] = {1, 2, 5, 12, 31, 1023, 1024, 1025, 2048, 2500};
    for (size_t i = 0; i < HR_COUNT_OF(windows); i++) {
        trial t = {RMS, .formula.operands = 1, .window = windows[i]};
        try_on_all_paths(check, t, 1, 1);
        try_on_all_paths(check, t, 4, 700);
        try_on_all_paths(check, t, 1, windows[i] == 12 ? 45001 : windows[i] == 1025 ? 3000 : 1500);
    }
    try_on_all_paths(check, (trial){RMS, .formula.operands = 1, .window = 4}, MOST_RECORDINGS, 3);
}

static const char *const cuda_files[] = {"signals/signals.cu", NULL};

const kernel_check check_angle = {"angle", cuda_files, run_rows};
const kernel_check check_rms = {"rms", cuda_files, run_rms};
