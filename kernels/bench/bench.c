#include "kernels/bench/bench.h"

#include <getopt.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "kernels/bench/timing.h"
#include "kernels/device/device.h"

const char hr_bench_usage[] =
    "usage: harrow bench [KERNEL]... [--device auto|cuda|cpu] [--threads N] [--items N]...\n"
    "                    [--seconds S]\n\n"
    "Times each kernel on each path of this machine, with the data already in place. The last\n"
    "column is the kernel's input and output per second, as a share of what a plain copy moves.\n\n"
    "  --device   `auto` (the default) adds the first GPU to the CPU paths if there is one,\n"
    "             `cuda` fails if there is none, and `cpu` leaves it out\n"
    "  --threads  for the CPU paths; by default, all that this process may use\n"
    "  --items    a batch size; by default 1e4, 1e5 and 1e6, and on a GPU also 1e7\n"
    "  --seconds  how long to repeat each measurement, of which the best counts; by default 0.3\n";

typedef struct {
    HR_LIST(const hr_kernel *) kernels;
    HR_LIST(size_t) sizes;
    bool wants_gpu, needs_gpu;
    int threads;
    double seconds;
} request;

static hr_status parse_number(const char *option, double least, double most, double *value,
                              hr_error *error)
{
    char *end = NULL;
    *value = strtod(optarg, &end);
    if (end == optarg || *end || !(*value >= least && *value <= most))
        return HR_FAIL(error, HR_BAD_USAGE, "%s takes a number from %g to %g, not '%s'", option,
                       least, most, optarg);
    return HR_OK;
}

static hr_status parse_option(int option, const char *word, request *r, hr_error *error)
{
    double number = 0;
    switch (option) {
    case 'd':
        r->needs_gpu = hr_equal(optarg, "cuda");
        r->wants_gpu = r->needs_gpu || hr_equal(optarg, "auto");
        if (!r->wants_gpu && !hr_equal(optarg, "cpu"))
            return HR_FAIL(error, HR_BAD_USAGE, "--device takes auto, cuda or cpu, not '%s'",
                           optarg);
        return HR_OK;
    case 't':
        HR_TRY(parse_number("--threads", 1, 4096, &number, error));
        r->threads = (int)number;
        return HR_OK;
    case 'i':
        HR_TRY(parse_number("--items", 1, 1e9, &number, error));
        HR_PUSH(r->sizes, (size_t)number);
        return HR_OK;
    case 's':
        return parse_number("--seconds", 0, 3600, &r->seconds, error);
    case ':':
        return HR_FAIL(error, HR_BAD_USAGE, "%s needs a value", word);
    default:
        return HR_FAIL(error, HR_BAD_USAGE, "unknown option '%s'", word);
    }
}

static hr_status choose_kernel(const char *name, request *r, hr_error *error)
{
    for (const hr_kernel *const *kernel = hr_kernels; *kernel; kernel++)
        if (hr_equal(name, (*kernel)->name)) {
            HR_PUSH(r->kernels, *kernel);
            return HR_OK;
        }
    return HR_FAIL(error, HR_BAD_USAGE, "there is no kernel '%s'", name);
}

static hr_status parse(int argc, char **argv, request *r, hr_error *error)
{
    static const struct option options[] = {{"device", required_argument, NULL, 'd'},
                                            {"threads", required_argument, NULL, 't'},
                                            {"items", required_argument, NULL, 'i'},
                                            {"seconds", required_argument, NULL, 's'},
                                            {0}};
    for (int option; (option = getopt_long(argc, argv, ":", options, NULL)) != -1;)
        HR_TRY(parse_option(option, argv[optind - 1], r, error));
    for (int i = optind; i < argc; i++)
        HR_TRY(choose_kernel(argv[i], r, error));
    for (const hr_kernel *const *kernel = hr_kernels; *kernel && optind == argc; kernel++)
        HR_PUSH(r->kernels, *kernel);
    return HR_OK;
}

static hr_status print_kernel(const request *r, const hr_stopwatch *watch, const hr_kernel *kernel,
                              double bandwidth, hr_error *error)
{
    static const size_t usual_sizes[] = {10000, 100000, 1000000, 10000000};
    const bool on_gpu = watch->exec.stream != NULL;
    const size_t *sizes = r->sizes.count ? r->sizes.items : usual_sizes;
    const size_t count = r->sizes.count ? r->sizes.count : HR_COUNT_OF(usual_sizes) - !on_gpu;
    for (size_t i = 0; i < count; i++) {
        double seconds = 0;
        HR_TRY(hr_time_kernel(watch, kernel, sizes[i], &seconds, error));
        double rate = (double)sizes[i] / seconds;
        double traffic = rate * (double)(kernel->input_bytes + kernel->output_bytes);
        printf("%-12s %-7s %10zu %-7s %10.3f %11.2f %9.1f%%\n", kernel->name,
               on_gpu ? "cuda" : hr_isa_name(watch->exec.isa), sizes[i], kernel->items,
               1e3 * seconds, rate / 1e6, 100 * traffic / bandwidth);
        fflush(stdout);
    }
    return HR_OK;
}

/* `gpu` has no stream if there is none. */
static hr_status print_table(const request *r, hr_stopwatch cpu, const hr_stopwatch *gpu,
                             const char *gpu_name, hr_error *error)
{
    double cpu_bandwidth = 0, gpu_bandwidth = 0;
    HR_TRY(hr_measure_bandwidth(&cpu, &cpu_bandwidth, error));
    printf("CPU: %d thread%s, copying at %.1f GB/s\n", r->threads, hr_plural((size_t)r->threads),
           cpu_bandwidth / 1e9);
    if (gpu->exec.stream) {
        HR_TRY(hr_measure_bandwidth(gpu, &gpu_bandwidth, error));
        printf("GPU: %s, copying at %.1f GB/s\n", gpu_name, gpu_bandwidth / 1e9);
    }
    printf("\n%-12s %-7s %10s %-7s %10s %11s %10s\n", "kernel", "path", "batch", "", "ms",
           "M items/s", "bandwidth");
    for (size_t i = 0; i < r->kernels.count; i++) {
        for (int isa = 0; isa < HR_ISA_COUNT; isa++) {
            cpu.exec.isa = (hr_isa)isa;
            if (hr_isa_is_supported(cpu.exec.isa))
                HR_TRY(print_kernel(r, &cpu, r->kernels.items[i], cpu_bandwidth, error));
        }
        if (gpu->exec.stream)
            HR_TRY(print_kernel(r, gpu, r->kernels.items[i], gpu_bandwidth, error));
    }
    return HR_OK;
}

static hr_status open_gpu(const request *r, hr_device **device, hr_error *error)
{
    if (!r->wants_gpu)
        return HR_OK;
    hr_error why_none;
    if (hr_device_count(&why_none) > 0)
        return hr_device_open(0, &(hr_device_settings){0.9, true, 1}, device, error);
    if (r->needs_gpu)
        return HR_FAIL(error, HR_DEVICE_FAULT, "there is no GPU: %s", why_none.text);
    printf("no GPU: %s\n", why_none.text);
    return HR_OK;
}

static hr_status run(const request *r, hr_error *error)
{
    hr_device *device = NULL;
    HR_TRY(open_gpu(r, &device, error));
    hr_stopwatch cpu = {{.pool = hr_pool_create(r->threads - 1)}, r->seconds};
    hr_stopwatch gpu = {{.stream = device ? hr_stream_acquire(device) : NULL}, r->seconds};
    hr_status status =
        print_table(r, cpu, &gpu, device ? hr_device_about(device)->name : "", error);
    if (device)
        hr_stream_release(gpu.exec.stream);
    hr_device_close(device);
    hr_pool_destroy(cpu.exec.pool);
    return status;
}

static int usable_threads(void)
{
    cpu_set_t allowed[8]; /* room for 8192 */
    return sched_getaffinity(0, sizeof allowed, allowed) == 0 ? CPU_COUNT_S(sizeof allowed, allowed)
                                                              : 1;
}

hr_status hr_bench(int argc, char **argv, hr_error *error)
{
    request r = {.wants_gpu = true, .threads = usable_threads(), .seconds = 0.3};
    hr_status status = parse(argc, argv, &r, error);
    if (status == HR_OK)
        status = run(&r, error);
    free(r.kernels.items);
    free(r.sizes.items);
    return status;
}
