/* The real scheduler on a simulated clock.
 * usage: bench_scheduler LOAD_NS COMPUTE_NS REPORT_US
 * bench/scaling.py measures those costs (per point, per point and per report) and passes them. */
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "tests/support/cluster_model.h"

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: bench_scheduler LOAD_NS COMPUTE_NS REPORT_US\n", stderr);
        return 2;
    }
    const struct {
        int side, ranks;
        double gibibytes;
    } cases[] = {{8, 2, 16},     {8, 4, 16},     {100, 32, 16},
                 {317, 256, 64}, {317, 256, 16}, {317, 256, 4}};
    puts("| Tiles | Ranks | GiB a rank | Busy | Decodes a tile | Scheduler's µs a unit |\n"
         "|---|---|---|---|---|---|");
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        cluster_model model = {.columns = cases[i].side,
                               .rows = cases[i].side,
                               .points = 5e6,
                               .unevenness = 20,
                               .ranks = cases[i].ranks,
                               .memory = cases[i].gibibytes * (1 << 30),
                               .load_seconds = 1e-9 * strtod(argv[1], NULL),
                               .compute_seconds = 1e-9 * strtod(argv[2], NULL),
                               .jitter = 0.3,
                               .message_seconds = 4e-3,
                               .report_seconds = 1e-6 * strtod(argv[3], NULL)};
        cluster_outcome outcome = simulate_cluster(&model);
        if (outcome.fault) {
            fprintf(stderr, "the scheduler broke the rule that %s\n", outcome.fault);
            return 1;
        }
        double units = (double)outcome.units;
        printf("| %zu | %d | %g | %.1f%% | %.3f | %.1f |\n", outcome.units, model.ranks,
               cases[i].gibibytes, 100 * outcome.busy_share, (double)outcome.loads / units,
               1e6 * outcome.scheduler_seconds / units);
    }
    return 0;
}
