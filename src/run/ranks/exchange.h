/* Carries tables between ranks: over NCCL between distinct GPUs, over MPI otherwise. Only the
 * world's thread may use it, and only opening and closing block. */
#pragma once

#include "base/table.h"
#include "job/job.h"
#include "kernels/device/device.h"
#include "run/ranks/world.h"

typedef struct hr_exchange hr_exchange;

typedef struct {
    uint64_t number;
    int from, to; /* two different ranks */
} hr_transfer;

/* Collective. `device` is NULL on a CPU rank. Where NCCL cannot start, it warns and uses MPI. */
hr_exchange *hr_exchange_open(hr_world *world, hr_device *device, const hr_settings *settings);

/* Collective. Abandons whatever is still under way. */
void hr_exchange_close(hr_exchange *exchange);

/* "nccl", "mpi" or "nccl+mpi", over all pairs of ranks; "mpi" once NCCL has been abandoned. */
const char *hr_exchange_transport(const hr_exchange *exchange);

/* Both ends are told of each transfer, at any time, and each rank in ascending order of number.
 * The deadline, `exchange_timeout`, runs from when the receiver is told. */
void hr_exchange_announce(hr_exchange *exchange, hr_transfer transfer);

/* The sender gives an announced transfer its table, whose fields may be on the host or the device
 * and which the exchange then owns; or NULL if it has none. Work that writes the fields must
 * have finished. Transfers may be supplied in any order, and a late one holds up no other. */
void hr_exchange_supply(hr_exchange *exchange, uint64_t number, hr_table *table);

/* Every transfer announced to its receiver gives exactly one arrival, within the deadline. */
typedef struct {
    uint64_t number;
    bool lost;      /* not supplied, failed or late; the table is empty */
    hr_table table; /* the caller's, with its fields on the host */
} hr_arrival;

/* Moves transfers along, and returns true for each one that has ended at this receiver. */
bool hr_exchange_poll(hr_exchange *exchange, hr_arrival *arrival);

/* Whether data is moving, so that polling again soon is worth a core's time. */
bool hr_exchange_is_busy(const hr_exchange *exchange);
