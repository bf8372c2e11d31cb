#include "run/work/activity.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "kernels/device/device.h"

static const double FIRST_SLOT_SECONDS = 1e-3;

struct hr_recorder {
    pthread_mutex_t lock;
    hr_activity activity;
    hr_device *device;
    double start;
    int running[HR_WORK_KINDS];
    bool transferring;
    double metered_at, cpu_seconds, gpu_seconds;
};

static double process_cpu_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec + 1e-9 * (double)used.tv_nsec;
}

/* getrusage's figure would start at the parent's. */
static uint64_t peak_resident_bytes(void)
{
    uint64_t bytes = 0;
    FILE *status = fopen("/proc/self/status", "re");
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (strncmp(line, "VmHWM:", 6) == 0)
            bytes = 1024 * strtoull(line + 6, NULL, 10);
    if (status)
        fclose(status);
    return bytes;
}

hr_recorder *hr_recorder_create(int threads, uint64_t memory_budget, hr_device *device)
{
    hr_recorder *self = HR_NEW(hr_recorder, 1);
    pthread_mutex_init(&self->lock, NULL);
    hr_activity *activity = &self->activity;
    activity->slot_seconds = FIRST_SLOT_SECONDS;
    activity->threads = (uint64_t)threads;
    activity->memory_budget = memory_budget;
    gethostname(activity->host, sizeof activity->host - 1);
    if (device) {
        activity->gpu_budget = hr_device_budget(device);
        snprintf(activity->gpu, sizeof activity->gpu, "%.63s", hr_device_about(device)->name);
    }
    self->device = device;
    self->cpu_seconds = process_cpu_seconds();
    self->start = hr_now();
    return self;
}

void hr_recorder_destroy(hr_recorder *self)
{
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static void add_slot(hr_activity_slot *sum, const hr_activity_slot *more, double factor)
{
    for (int kind = 0; kind < HR_WORK_KINDS; kind++)
        sum->work[kind] += (float)(more->work[kind] * factor);
    sum->cpu += (float)(more->cpu * factor);
    sum->gpu += (float)(more->gpu * factor);
}

static void double_the_slots(hr_activity *activity)
{
    for (size_t i = 1; i < HR_ACTIVITY_SLOTS; i++) {
        add_slot(&activity->slots[i / 2], &activity->slots[i], 1);
        activity->slots[i] = (hr_activity_slot){0};
    }
    activity->slot_seconds *= 2;
}

/* `rates` are for each second between the two times. */
static void spread(hr_activity *activity, double from, double to, const hr_activity_slot *rates)
{
    while (to >= activity->slot_seconds * HR_ACTIVITY_SLOTS)
        double_the_slots(activity);
    double width = activity->slot_seconds;
    for (size_t i = (size_t)(from / width); i < HR_ACTIVITY_SLOTS && (double)i * width < to; i++)
        add_slot(&activity->slots[i], rates,
                 HR_MIN(to, (double)(i + 1) * width) - HR_MAX(from, (double)i * width));
}

static hr_activity_slot shares_of_work(const hr_recorder *self)
{
    hr_activity_slot shares = {0};
    int foremost = 0;
    for (int kind = 0; kind < HR_WRITING; kind++)
        foremost += self->running[kind];
    for (int kind = 0; foremost > 0 && kind < HR_WRITING; kind++)
        shares.work[kind] = (float)self->running[kind] / (float)foremost;
    if (foremost == 0 && self->running[HR_WRITING] > 0)
        shares.work[HR_WRITING] = 1;
    else if (foremost == 0 && (self->running[HR_EXCHANGING] > 0 || self->transferring))
        shares.work[HR_EXCHANGING] = 1;
    return shares;
}

static void read_meters(hr_recorder *self, double now)
{
    hr_activity *activity = &self->activity;
    double cpu = process_cpu_seconds(), elapsed = now - self->metered_at;
    hr_activity_slot rates = {.cpu = (float)((cpu - self->cpu_seconds) / elapsed)};
    if (self->device) {
        hr_device_usage usage = hr_device_used(self->device);
        activity->peak_gpu_memory = usage.peak_allocated;
        rates.gpu = (float)((usage.held_seconds - self->gpu_seconds) / elapsed);
        self->gpu_seconds = usage.held_seconds;
    }
    spread(activity, self->metered_at, now, &rates);
    self->cpu_seconds = cpu;
    self->metered_at = now;
}

/* The meters cost a system call, so they are read about once a slot. */
static void catch_up(hr_recorder *self, bool always_meter)
{
    hr_activity *activity = &self->activity;
    double now = hr_now() - self->start;
    hr_activity_slot shares = shares_of_work(self);
    spread(activity, activity->seconds, now, &shares);
    activity->seconds = now;
    if (now - self->metered_at > (always_meter ? 0 : activity->slot_seconds))
        read_meters(self, now);
}

void hr_recorder_note(hr_recorder *self, hr_work_kind kind, int change)
{
    pthread_mutex_lock(&self->lock);
    catch_up(self, false);
    self->running[kind] += change;
    pthread_mutex_unlock(&self->lock);
}

void hr_recorder_tick(hr_recorder *self, bool transferring)
{
    pthread_mutex_lock(&self->lock);
    catch_up(self, false);
    self->transferring = transferring;
    pthread_mutex_unlock(&self->lock);
}

void hr_recorder_read(hr_recorder *self, hr_activity *activity)
{
    pthread_mutex_lock(&self->lock);
    catch_up(self, true);
    *activity = self->activity;
    pthread_mutex_unlock(&self->lock);
    activity->peak_memory = peak_resident_bytes();
}
