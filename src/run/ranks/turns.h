/* Takes turns on the NCCL link, so that it cannot deadlock. A rank is in at most one transfer at a
 * time. The lower rank of a pair commits itself first and says so; the higher one answers when it
 * is free, and both start. Ranks thus wait only for higher ranks, never in a circle, and no NCCL
 * kernel waits for a peer that is doing something else. The caller carries the messages. */
#pragma once

#include "base/table.h"
#include "kernels/device/device.h"
#include "run/ranks/world.h"

typedef struct hr_turns hr_turns;

/* Collective. Links the first rank on each GPU, among those that pass a device. Where that fails,
 * rank 0 warns and no rank is linked. */
hr_turns *hr_turns_open(hr_world *world, hr_device *device, double timeout);
void hr_turns_close(hr_turns *turns);

/* How many ranks are linked, and whether this one is to `peer`. */
int hr_turns_members(const hr_turns *turns);
bool hr_turns_reach(const hr_turns *turns, int peer);

/* Abandons the link and all turns, for good. It may wait for the other ranks to do the same. */
void hr_turns_stop(hr_turns *turns);

typedef struct {
    uint64_t number;
    int peer;
    bool sending;
    const hr_table *table; /* lasts until the turn has ended or been abandoned */
} hr_turn;

/* Both ends add a transfer, the higher rank before it hears of the lower one's commitment. */
void hr_turns_add(hr_turns *turns, hr_turn turn);
void hr_turns_peer_committed(hr_turns *turns, uint64_t number);

typedef enum {
    HR_TURN_NOTHING,
    HR_TURN_COMMITTED, /* tell the turn's peer */
    HR_TURN_ENDED,
    HR_TURN_FAILED, /* tell every rank to stop, and then stop */
} hr_turn_event;

hr_turn_event hr_turns_poll(hr_turns *turns, hr_turn *turn, hr_error *error);

bool hr_turns_are_busy(const hr_turns *turns);
