#include <math.h>
#include <stdlib.h>

#include "base/random.h"
#include "signal/spans.h"
#include "tests/support/testing.h"

static hr_error error;

static const double tenths[] = {0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9};
static const hr_timeline even = {tenths, HR_COUNT_OF(tenths)};

/* `expected` has a letter for each row of a span, a new one for each span, and else a dot. */
static void assert_spans(hr_timeline timeline, const double *values, hr_span_rule rule,
                         const char *expected)
{
    hr_spans spans = {0};
    hr_find_spans(timeline, values, rule, &spans);
    char drawn[16] = "";
    for (size_t row = 0; row < timeline.rows; row++)
        drawn[row] = '.';
    for (size_t i = 0; i < spans.count; i++)
        for (size_t row = spans.items[i].first; row < spans.items[i].end; row++)
            drawn[row] = (char)('a' + i);
    assert_string_equal(drawn, expected);
    free(spans.items);
}

static void thresholds_are_strict_and_nan_never_passes(void **state)
{
    (void)state;
    const double values[] = {5, 1, 2, 3, NAN, 3, -INFINITY, 0, 4, INFINITY};
    assert_spans(even, values, (hr_span_rule){2, .below = NAN}, "a..b.c..dd");
    assert_spans(even, values, (hr_span_rule){NAN, .below = 2}, ".a....bb..");
    assert_spans(even, values, (hr_span_rule){1, .below = 4}, "..aa.b....");
    assert_spans(even, values, (hr_span_rule){4, .below = 1}, "a.....bb.c");
    assert_spans((hr_timeline){tenths, 1}, values, (hr_span_rule){2, .below = NAN}, "a");
    assert_spans((hr_timeline){tenths, 0}, values, (hr_span_rule){2, .below = NAN}, "");
}

static void gaps_are_merged_before_lengths_are_judged(void **state)
{
    (void)state;
    const double values[] = {1, NAN, 1, 0, 0, 1, 0, 0, 1, 1};
    assert_spans(even, values, (hr_span_rule){0, NAN, 0.1, 0}, "aaa..b..cc");
    assert_spans(even, values, (hr_span_rule){0, NAN, 0.2, 0}, "aaaaaaaaaa");
    assert_spans(even, values, (hr_span_rule){0, NAN, 0, 0.1}, "a.b..c..dd");
    assert_spans(even, values, (hr_span_rule){0, NAN, 0, 0.2}, "........aa");
    assert_spans(even, values, (hr_span_rule){0, NAN, 0.1, 0.3}, "aaa.......");
}

static void lengths_are_seconds_whatever_the_frame_rate(void **state)
{
    (void)state;
    const double time[] = {0, 0.01, 0.02, 0.03, 1, 2, 2.5}, values[] = {1, 1, 0, 1, 0, 0, 1};
    hr_timeline uneven = {time, HR_COUNT_OF(time)};
    assert_spans(uneven, values, (hr_span_rule){0, NAN, 0, 0.5}, "...a..b");
    assert_spans(uneven, values, (hr_span_rule){0, NAN, 1, 0}, "aaaa..b");
    assert_true(hr_row_end(uneven, 6) == 3);
}

static void smoothing_is_the_mean_of_a_window_in_time(void **state)
{
    (void)state;
    enum { ROWS = 500 };
    double time[ROWS], values[ROWS], smoothed[ROWS];
    hr_random random = {3};
    for (int i = 0; i < ROWS; i++) {
        time[i] = i ? time[i - 1] + hr_random_between(&random, 0.01, i % 50 ? 0.05 : 3) : 0;
        values[i] = i % 7 == 0 ? NAN : i == 99 ? 1e200 : hr_random_between(&random, 1, 2);
    }
    hr_timeline timeline = {time, ROWS};
    static const double windows[] = {0.001, 0.3, 5, 1e4};
    for (size_t w = 0; w < HR_COUNT_OF(windows); w++) {
        assert_ok(hr_smooth(timeline, values, windows[w], smoothed, &error));
        for (int i = 0; i < ROWS; i++) {
            double sum = 0, weight = 0;
            for (size_t j = 0; j < ROWS; j++) {
                if (isnan(values[j]) || fabs(time[j] - time[i]) > windows[w] / 2)
                    continue;
                double length = fmin(hr_row_end(timeline, j) - time[j], windows[w] / 2);
                sum += length * values[j];
                weight += length;
            }
            assert_true(weight ? fabs(smoothed[i] * weight / sum - 1) < 1e-5 : isnan(smoothed[i]));
        }
    }
}

static void a_constant_stretch_stays_exact(void **state)
{
    (void)state;
    const double values[] = {-INFINITY, 0.7, 0.7, 0.7, 0.7, 0.7, 0.7, 0.7, 0.7, 0.7};
    double smoothed[10];
    assert_ok(hr_smooth(even, values, 0.4, smoothed, &error));
    assert_true(smoothed[2] == -INFINITY);
    assert_memory_equal(smoothed + 3, values + 3, 7 * sizeof *values);
}

static void assert_backing(hr_cue cue, const double *values, double first, double second)
{
    static const double loud[] = {0, 0, 4, 0, 0, 0, 0, 2, 0, 0};
    hr_spans spans = {0};
    hr_find_spans(even, loud, (hr_span_rule){0, .below = NAN}, &spans);
    assert_ok(hr_score_spans(even, values, cue, 0.1, &spans, &error));
    assert_int_equal(spans.count, 2);
    assert_int_equal(spans.items[1].peak, 7);
    assert_true(spans.items[0].score == 1 + first && spans.items[1].score == 0.5 + second);
    free(spans.items);
}

static void other_signals_back_an_event_from_nearby(void **state)
{
    (void)state;
    const double motion[] = {9, NAN, 1, 1, 1, 1, 1, 1, 5, 1},
                 count[] = {1, 1, 1, 2, 2, 2, 2, 1, 0, 0};
    const double unknown[] = {NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
    assert_backing(HR_CUE_HIGH, motion, 0, 0.5);
    assert_backing(HR_CUE_LOW, motion, 0, 0);
    assert_backing(HR_CUE_LOW, count, 0, 1);
    assert_backing(HR_CUE_FALLING, count, 0, 1);
    assert_backing(HR_CUE_RISING, count, 0.5, 0);
    for (int cue = 0; cue < HR_CUE_COUNT; cue++)
        assert_backing((hr_cue)cue, unknown, 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thresholds_are_strict_and_nan_never_passes),
        cmocka_unit_test(gaps_are_merged_before_lengths_are_judged),
        cmocka_unit_test(lengths_are_seconds_whatever_the_frame_rate),
        cmocka_unit_test(smoothing_is_the_mean_of_a_window_in_time),
        cmocka_unit_test(a_constant_stretch_stays_exact),
        cmocka_unit_test(other_signals_back_an_event_from_nearby),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
