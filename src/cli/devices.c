#include <sched.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/commands.h"
#include "kernels/device/device.h"

static void print_cpu(void)
{
    cpu_set_t allowed[8]; /* room for 8192 */
    CPU_ZERO_S(sizeof allowed, allowed);
    sched_getaffinity(0, sizeof allowed, allowed);
    size_t threads = (size_t)CPU_COUNT_S(sizeof allowed, allowed);
    printf("CPU: %zu thread%s, vector set %s\n", threads, hr_plural(threads),
           hr_isa_name(hr_best_isa()));
}

static void print_gpu(int ordinal)
{
    hr_device_info info;
    hr_error error;
    if (hr_device_describe(ordinal, &info, &error) != HR_OK) {
        printf("GPU %d: not usable: %s\n", ordinal, error.text);
        return;
    }
    printf("GPU %d: %s, compute capability %d.%d, %s free of %s\n", ordinal, info.name, info.major,
           info.minor, hr_size_text((double)info.free_bytes).text,
           hr_size_text((double)info.total_bytes).text);
}

static int run(int argc, char **argv)
{
    if (argc > 1)
        return hr_usage_error("devices", "unexpected argument '%s'", argv[1]);
    print_cpu();
    hr_error why_none;
    int count = hr_device_count(&why_none);
    if (count == 0)
        printf("no GPU: %s\n", why_none.text);
    for (int ordinal = 0; ordinal < count; ordinal++)
        print_gpu(ordinal);
    return HR_EXIT_OK;
}

const hr_command hr_command_devices = {
    .name = "devices",
    .summary = "list this machine's CPU and GPUs",
    .usage = "usage: harrow devices\n\n"
             "Lists the CPU threads that this process may use and their vector set, then each\n"
             "GPU's name, compute capability and free memory, or why there is no GPU.\n"
             "The exit status is 0 either way.\n",
    .run = run,
};
