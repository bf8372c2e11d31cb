/* Drives the real scheduler with a simulated clock, and checks each of its actions. */
#pragma once

#include "run/plan/schedule.h"

/* A grid of tiles, each the neighbour of the eight around it. */
typedef struct {
    int columns, rows;
    double points;     /* in a typical tile */
    double unevenness; /* the densest regions have this many times the points of the sparsest */
    double missing;    /* the share of tiles that are absent */
    double lending;    /* the share of tiles that only lend their halos */
    double failing;    /* the chance that a task gives up its tile */
    int most_parts;    /* each tile is cut into up to this many; 0 for 1 */

    int ranks;
    double memory; /* of each rank, in bytes */

    /* Each rank does one task at a time, in the order of their arrival. */
    double load_seconds, compute_seconds; /* for a point */
    double jitter;                        /* a task takes up to this share more or less */
    double message_seconds;               /* each way */
    double report_seconds;                /* the coordinator's own time for a report */
    uint64_t seed;
} cluster_model;

typedef struct {
    const char *fault; /* the first broken rule, or NULL */
    size_t units, loads, computes;
    size_t most_loads;        /* of any one unit */
    double busy_share;        /* of all ranks' time until the last one ends */
    double scheduler_seconds; /* really spent in the scheduler */
} cluster_outcome;

cluster_outcome simulate_cluster(const cluster_model *model);
