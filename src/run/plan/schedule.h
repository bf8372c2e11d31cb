/* Decides which rank does what next. It does no I/O and reads no clock, so that it can be driven by
 * a simulated cluster as well as a real one.
 *
 * A unit is one part of an input. The rank that loads a unit holds it until every part of it and of
 * its neighbours has been loaded somewhere, and then computes it. That rank also keeps the unit's
 * rim, from which neighbours get their borders, until all of those have been computed. A unit that
 * cannot be held is dropped and loaded again when it is ready, so none is loaded more than twice.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An input's place in one round of work. */
typedef struct {
    uint64_t rows;
    uint64_t held_bytes; /* of one loaded part */
    uint64_t work_bytes; /* on top of that while it is computed */
    size_t first_neighbour;
    uint32_t neighbour_count;
    uint32_t parts; /* 0 for a neighbour that is known to be broken */
    uint32_t pipeline, record;
    uint16_t sharers; /* ranks that its parts are dealt to in turn, so that they end in order */
    bool wanted;      /* else it only lends its halo, and is loaded only if that is needed */
    uint8_t reason;   /* hr_reason */
} hr_item;

typedef struct {
    uint64_t memory; /* for held and computing units */
    int depth;       /* how many loads and computes it may have at once */
} hr_rank_limits;

typedef enum {
    HR_DO_LOAD,
    HR_DO_RELOAD,  /* its rim is already kept */
    HR_DO_COMPUTE, /* frees the unit too */
    HR_DO_DROP,    /* free the unit, keep its rim */
    HR_DO_RELEASE, /* free its rim */
} hr_action;

typedef struct {
    /* Wanted items are worked through in their order here. Being neighbours is mutual. */
    const hr_item *items;
    size_t item_count;
    const uint32_t *neighbours; /* indices of items */
    const hr_rank_limits *ranks;
    int rank_count;
    /* Must not change the schedule. A rank carries out its actions in the order given. */
    void (*act)(void *context, hr_action action, uint32_t unit, int rank);
    void *context;
} hr_schedule_spec;

typedef struct hr_schedule hr_schedule;

/* The spec's arrays must outlive the schedule. */
hr_schedule *hr_schedule_create(const hr_schedule_spec *spec);
void hr_schedule_destroy(hr_schedule *schedule);

/* An item's units are numbered consecutively. */
uint32_t hr_schedule_unit_count(const hr_schedule *schedule);
uint32_t hr_schedule_first_unit(const hr_schedule *schedule, uint32_t item);
uint32_t hr_schedule_item_of(const hr_schedule *schedule, uint32_t index);

/* Gives every rank what it can take on now. If nothing is under way afterwards, all is done. */
void hr_schedule_hand_out(hr_schedule *schedule);

/* Reports the end of a load, a reload or a compute, whether or not it succeeded. */
void hr_schedule_ended(hr_schedule *schedule, uint32_t index);

/* No further part of the item will be computed. It still lends its halo. */
void hr_schedule_give_up(hr_schedule *schedule, uint32_t item);
