#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/text.h"
#include "kernels/bench/list.h"
#include "kernels/device/device.h"
#include "tests/kernels/check.h"

static const kernel_check *const checks[] = {
    &check_features,   &check_denoise,   &check_curvature,
    &check_radiometry, &check_neighbors, &check_nearest,
    &check_voxelize,   &check_ground,    &check_boxes,
    &check_classify,   &check_poisson,   &check_flow,
    &check_motion,     &check_stereo,    &check_rectify,
    &check_stats,      &check_colour,    &check_demosaic,
    &check_preprocess, &check_drape,     &check_graph,
    &check_angle,      &check_rms,       &check_corners,
    &check_match,      &check_ransac,    NULL,
};

static const char usage[] =
    "usage: kernel-check [KERNEL] [--seed N] [--require-gpu]\n\n"
    "  --seed         repeats the run that printed it; by default each run has a new one\n"
    "  --require-gpu  makes a missing GPU a failure\n";

typedef struct {
    uint64_t seed;
    bool require_gpu;
    const char *only;
} request;

static bool parse(int argc, char **argv, request *r)
{
    static const struct option options[] = {
        {"seed", required_argument, NULL, 's'}, {"require-gpu", no_argument, NULL, 'g'}, {0}};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        char *end = NULL;
        if (option == 's')
            r->seed = strtoull(optarg, &end, 10);
        r->require_gpu |= option == 'g';
        if (option == '?' || (end && *end))
            return false;
    }
    r->only = argv[optind];
    return argc - optind <= 1;
}

static const kernel_check *find_check(const char *kernel)
{
    for (const kernel_check *const *check = checks; *check; check++)
        if (hr_equal((*check)->kernel, kernel))
            return *check;
    return NULL;
}

static bool is_claimed(const char *cuda_file)
{
    for (const hr_kernel *const *kernel = hr_kernels; *kernel; kernel++) {
        const kernel_check *check = find_check((*kernel)->name);
        for (size_t i = 0; check && check->cuda_files[i]; i++)
            if (hr_equal(check->cuda_files[i], cuda_file))
                return true;
    }
    return false;
}

static int count_unchecked_files(void)
{
    static const char *const cuda_files[] = {HARROW_CUDA_FILES};
    int unchecked = 0;
    for (size_t i = 0; i < HR_COUNT_OF(cuda_files); i++) {
        if (!is_claimed(cuda_files[i])) {
            printf("FAILED: no listed kernel has a check that claims kernels/%s\n", cuda_files[i]);
            unchecked++;
        }
    }
    return unchecked;
}

/* Plain C alone, then each instruction set on the pool, then the device. */
static int list_paths(hr_pool *pool, hr_stream *stream, check_path *paths)
{
    int count = 0;
    paths[count++] = (check_path){.name = "plain"};
    for (int isa = 0; isa < HR_ISA_COUNT; isa++) {
        if (!hr_isa_is_supported((hr_isa)isa)) {
            printf("not run: %s, which this processor lacks\n", hr_isa_name((hr_isa)isa));
            continue;
        }
        check_path *path = &paths[count++];
        path->exec = (hr_exec){.pool = pool, .isa = (hr_isa)isa};
        snprintf(path->name, sizeof path->name, "%s+threads", hr_isa_name((hr_isa)isa));
    }
    if (stream)
        paths[count++] = (check_path){.name = "cuda", .exec = {.stream = stream}};
    return count;
}

static bool passes(const char *kernel, uint64_t seed, const check_path *paths, int path_count)
{
    const kernel_check *found = find_check(kernel);
    if (!found) {
        printf("FAILED: the kernel '%s' has no check\n", kernel);
        return false;
    }
    checker check = {.random = {seed}, .paths = paths, .path_count = path_count};
    found->run(&check);
    bool passed = check.failures == 0 && check.cases > 0;
    printf("%s: %s, %d cases on", kernel, passed ? "ok" : "FAILED", check.cases);
    for (int i = 0; i < path_count; i++)
        printf(" %s", paths[i].name);
    putchar('\n');
    return passed;
}

static int count_failed_kernels(const request *r, hr_device *device)
{
    hr_pool *pool = hr_pool_create(2);
    hr_stream *stream = device ? hr_stream_acquire(device) : NULL;
    check_path paths[HR_ISA_COUNT + 2];
    int path_count = list_paths(pool, stream, paths);
    int failed = 0;
    if (r->only)
        failed += !passes(r->only, r->seed, paths, path_count);
    for (const hr_kernel *const *kernel = hr_kernels; *kernel && !r->only; kernel++)
        failed += !passes((*kernel)->name, r->seed, paths, path_count);
    if (device) {
        if (hr_device_allocated(device) > 0) {
            printf("FAILED: %zu bytes were left on the device\n", hr_device_allocated(device));
            failed++;
        }
        hr_stream_release(stream);
    }
    hr_pool_destroy(pool);
    return failed;
}

int main(int argc, char **argv)
{
    request r = {.seed = (uint64_t)time(NULL)};
    if (!parse(argc, argv, &r)) {
        fputs(usage, stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("seed %" PRIu64 "\n", r.seed);
    int failed = count_unchecked_files();

    hr_device *device = NULL;
    hr_error error;
    if (hr_device_count(&error) == 0) {
        printf("%s: cuda, as there is no GPU: %s\n", r.require_gpu ? "FAILED" : "not run",
               error.text);
        failed += r.require_gpu;
    } else if (hr_device_open(0, &(hr_device_settings){0.5, true, 1}, &device, &error) != HR_OK) {
        printf("FAILED: %s\n", error.text);
        failed++;
    } else {
        printf("cuda is %s\n", hr_device_about(device)->name);
    }
    failed += count_failed_kernels(&r, device);
    hr_device_close(device);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
