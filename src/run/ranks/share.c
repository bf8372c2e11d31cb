#include "run/ranks/share.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "run/ranks/launcher.h"
#include "run/ranks/portion.h"

/* The rest is for libraries, buffers that the budget does not count, and the page cache. */
static const double budget_fraction = 0.7;

/* What a rank has to choose from. */
typedef struct {
    int host;
    hr_allowance allowance;
    int gpu_count;
    char visible_gpus[128];
} prospect;

typedef struct {
    bool wanted;
    unsigned char uuid[16];
} gpu_claim;

/* What a rank took, for rank 0 to report. */
typedef struct {
    int threads, bound_cores, unused_cores;
    bool on_gpu, shares_gpu;
    char detail[256]; /* the GPU's name, or why there is none */
} outcome;

static hr_portion take_portion(const prospect *all, hr_place place)
{
    hr_allowance *ranks = HR_NEW(hr_allowance, (size_t)place.local_size);
    size_t count = 0;
    for (int rank = 0; rank < place.size; rank++)
        if (all[rank].host == place.host)
            ranks[count++] = all[rank].allowance;
    hr_portion portion = hr_divide_host(ranks, count, (size_t)place.local_rank);
    free(ranks);
    return portion;
}

/* The ranks of a host that see the same GPUs take them in turn; -1 if this one sees none. */
static int choose_gpu(const prospect *all, hr_place place)
{
    const prospect *mine = &all[place.rank];
    int earlier = 0;
    for (int rank = 0; rank < place.rank; rank++)
        earlier += all[rank].host == mine->host && all[rank].gpu_count == mine->gpu_count &&
                   hr_equal(all[rank].visible_gpus, mine->visible_gpus);
    return mine->gpu_count > 0 ? earlier % mine->gpu_count : -1;
}

/* Collective. Leaves the cause in `why_none` if it returns NULL. */
static hr_device *open_gpu(hr_world *world, int ordinal, const hr_settings *settings, bool *shared,
                           hr_error *why_none)
{
    hr_device_info info = {0};
    gpu_claim mine = {ordinal >= 0 && hr_device_describe(ordinal, &info, why_none) == HR_OK, {0}};
    memcpy(mine.uuid, info.uuid, sizeof mine.uuid);
    gpu_claim *all = hr_world_gather(world, &mine, sizeof mine);
    hr_place place = hr_world_place(world);
    int sharers = 1;
    for (int rank = 0; rank < place.size; rank++)
        sharers += rank != place.rank && memcmp(&all[rank], &mine, sizeof mine) == 0;
    free(all);

    hr_device_settings device_settings = {.memory_fraction = settings->memory_fraction / sharers,
                                          .pin_memory = settings->pin_memory,
                                          .streams = settings->streams};
    hr_device *device = NULL;
    if (!mine.wanted || hr_device_open(ordinal, &device_settings, &device, why_none) != HR_OK)
        return NULL;
    *shared = sharers > 1;
    return device;
}

static char *describe_devices(const outcome *all, int size, const hr_settings *settings)
{
    int on_gpu = 0;
    int first_on_cpu = -1;
    const outcome *first_on_gpu = NULL;
    const char *sharing = "";
    for (int rank = size - 1; rank >= 0; rank--) {
        on_gpu += all[rank].on_gpu;
        if (all[rank].on_gpu)
            first_on_gpu = &all[rank];
        else
            first_on_cpu = rank;
        if (all[rank].shares_gpu)
            sharing = ", shared between ranks";
    }
    if (settings->device == HR_DEVICE_CPU)
        return hr_copy("on cpu");
    if (!first_on_gpu)
        return hr_format("on cpu (no GPU: %s)", all[0].detail);
    if (first_on_cpu < 0)
        return hr_format("on cuda (%s%s)", first_on_gpu->detail, sharing);
    return hr_format("with %d on cuda (%s%s) and %d on cpu (rank %d has no GPU: %s)", on_gpu,
                     first_on_gpu->detail, sharing, size - on_gpu, first_on_cpu,
                     all[first_on_cpu].detail);
}

static void warn_of_binding(const outcome *all, int size, const hr_settings *settings)
{
    hr_launcher_kind launcher = hr_find_launcher().kind;
    const char *fix = launcher == HR_SRUN ? "give srun --cpus-per-task, or --cpu-bind=none"
                                          : "start mpirun with --bind-to none";
    for (int rank = 0; rank < size && launcher != HR_NO_LAUNCHER; rank++) {
        const outcome *took = &all[rank];
        if (took->unused_cores == 0 || (settings->threads && took->threads <= took->bound_cores))
            continue;
        hr_log_warning("rank %d is bound to %d core%s, and its host has %d more unused; %s", rank,
                       took->bound_cores, hr_plural((size_t)took->bound_cores), took->unused_cores,
                       fix);
        return;
    }
}

static void report(const outcome *all, int size, const hr_settings *settings)
{
    int fewest = all[0].threads;
    int most = all[0].threads;
    for (int rank = 1; rank < size; rank++) {
        fewest = HR_MIN(fewest, all[rank].threads);
        most = HR_MAX(most, all[rank].threads);
    }
    char *threads = fewest == most ? hr_format("%d", most) : hr_format("%d-%d", fewest, most);
    char *devices = describe_devices(all, size, settings);
    hr_log("%d rank%s × %s thread%s %s", size, hr_plural((size_t)size), threads,
           hr_plural((size_t)most), devices);
    free(threads);
    free(devices);
    warn_of_binding(all, size, settings);
}

static hr_status require_gpus(const outcome *all, int size, hr_error *error)
{
    for (int rank = 0; rank < size; rank++)
        if (!all[rank].on_gpu)
            return HR_FAIL(error, HR_BAD_USAGE,
                           "the device is cuda, but rank %d has no GPU: %s; use --device auto or "
                           "cpu to run without one",
                           rank, all[rank].detail);
    return HR_OK;
}

hr_status hr_take_share(hr_world *world, const hr_settings *settings, hr_share *share,
                        hr_error *error)
{
    hr_place place = hr_world_place(world);
    hr_error why_none = {0};
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    prospect mine = {.host = place.host, .allowance = hr_read_allowance("")};
    mine.gpu_count = settings->device == HR_DEVICE_CPU ? 0 : hr_device_count(&why_none);
    snprintf(mine.visible_gpus, sizeof mine.visible_gpus, "%s", visible ? visible : "");
    prospect *prospects = hr_world_gather(world, &mine, sizeof mine);
    hr_portion portion = take_portion(prospects, place);
    int ordinal = choose_gpu(prospects, place);
    free(prospects);

    outcome took = {.threads = settings->threads > 0 ? settings->threads : portion.threads,
                    .bound_cores = hr_cores_count(&mine.allowance.bound),
                    .unused_cores = portion.unused_cores};
    *share = (hr_share){took.threads, settings->memory,
                        open_gpu(world, ordinal, settings, &took.shares_gpu, &why_none)};
    if (share->memory == 0)
        share->memory = (uint64_t)(budget_fraction * (double)portion.bytes);
    took.on_gpu = share->device != NULL;
    snprintf(took.detail, sizeof took.detail, "%.255s",
             share->device ? hr_device_about(share->device)->name : why_none.text);

    outcome *outcomes = hr_world_gather(world, &took, sizeof took);
    hr_status status =
        settings->device == HR_DEVICE_CUDA ? require_gpus(outcomes, place.size, error) : HR_OK;
    if (status != HR_OK) {
        hr_device_close(share->device);
        share->device = NULL;
    } else if (place.rank == 0) {
        report(outcomes, place.size, settings);
    }
    free(outcomes);
    return status;
}
