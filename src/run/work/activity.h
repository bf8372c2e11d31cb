/* What one rank did during a run, in the same space however long that was. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A moment with several kinds of work is shared among the first four. It counts for one of the last
 * two only if there is nothing else, since only then does that hold the rank up. */
typedef enum {
    HR_EXAMINING,
    HR_READING,
    HR_COMPUTING,
    HR_EXPORTING,
    HR_WRITING,
    HR_EXCHANGING,
    HR_WORK_KINDS
} hr_work_kind;

enum { HR_ACTIVITY_SLOTS = 256 };

typedef struct {
    float work[HR_WORK_KINDS]; /* seconds; the rest of the slot was idle */
    float cpu, gpu;            /* seconds, the first summed over threads */
} hr_activity_slot;

/* Stored byte for byte: a change here is a new version of the account's file. */
typedef struct {
    double seconds, slot_seconds; /* all zeros for a rank that did not say */
    uint64_t memory_budget, peak_memory;
    uint64_t gpu_budget, peak_gpu_memory; /* 0 on the CPU */
    uint64_t threads;
    char host[64], gpu[64];
    hr_activity_slot slots[HR_ACTIVITY_SLOTS];
} hr_activity;

/* Any thread may use it. */
typedef struct hr_recorder hr_recorder;
struct hr_device;

hr_recorder *hr_recorder_create(int threads, uint64_t memory_budget, struct hr_device *device);
void hr_recorder_destroy(hr_recorder *self);

/* `change` is 1 as a piece of work begins, and -1 as it ends. */
void hr_recorder_note(hr_recorder *self, hr_work_kind kind, int change);

/* Reads the meters if that is due, and notes whether a transfer is under way. */
void hr_recorder_tick(hr_recorder *self, bool transferring);

void hr_recorder_read(hr_recorder *self, hr_activity *activity);
