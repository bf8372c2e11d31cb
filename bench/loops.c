/* Times loop closing on full-size keyframes of scattered landmarks, without any pictures:
 *
 *     bench_loops KEYFRAMES LAPS stereo|mono
 *
 * The keyframes lie a metre apart on a circle. It prints one line of JSON. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#include "base/text.h"
#include "tests/support/landmarks.h"

static double worst_error(const journey *made)
{
    double worst = 0;
    for (size_t k = 0; k < made->keyframes.count; k++)
        worst = fmax(worst, journey_error(made, k));
    return worst;
}

int main(int argc, char **argv)
{
    size_t count = argc == 4 ? strtoul(argv[1], NULL, 10) : 0;
    if (count < 2) {
        fputs("usage: bench_loops KEYFRAMES LAPS stereo|mono\n", stderr);
        return 2;
    }
    bool is_metric = hr_equal(argv[3], "stereo");
    journey made = journey_make((journey_plan){.count = count,
                                               .distance = (double)count,
                                               .turn = 360 * strtod(argv[2], NULL),
                                               .is_metric = is_metric,
                                               .features = 600,
                                               .yaw_drift = 2e-5,
                                               .scale_drift = is_metric ? 0 : 5e-5});
    double before = worst_error(&made);
    hr_error error;
    clock_t start = clock();
    if (hr_close_loops(&(hr_exec){.isa = hr_best_isa()}, &made.keyframes, made.placements,
                       &made.loops, &error) != HR_OK) {
        fprintf(stderr, "%s\n", error.text);
        return 1;
    }
    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("{\"seconds\": %.2f, \"peak_mib\": %ld, \"loops\": %zu, \"worst_before\": %.3f, "
           "\"worst_after\": %.3f}\n",
           seconds, usage.ru_maxrss / 1024, made.loops.count, before, worst_error(&made));
    journey_free(&made);
    return 0;
}
