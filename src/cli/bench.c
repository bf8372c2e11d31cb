#include "kernels/bench/bench.h"

#include "base/log.h"
#include "cli/commands.h"

static int run(int argc, char **argv)
{
    hr_error error;
    hr_status status = hr_bench(argc, argv, &error);
    if (status == HR_OK)
        return HR_EXIT_OK;
    if (status == HR_BAD_USAGE)
        return hr_usage_error("bench", "%s", error.text);
    hr_log_error("%s", error.text);
    return HR_EXIT_FAILED;
}

const hr_command hr_command_bench = {
    .name = "bench",
    .summary = "time the kernels on this machine",
    .usage = hr_bench_usage,
    .run = run,
};
