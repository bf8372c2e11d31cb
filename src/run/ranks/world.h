/* The ranks of a run and the messages between them. Only the thread that opened the world may use
 * it. A process that no launcher started is a world of one, and never starts MPI. */
#pragma once

#include <sys/types.h>

#include "base/bytes.h"
#include "base/error.h"

typedef struct hr_world hr_world;

typedef struct {
    int rank, size;
    int local_rank, local_size; /* among the ranks of this host */
    int host;                   /* the lowest rank on it */
} hr_place;

/* Whether mpirun or srun started this process as one of its ranks. */
bool hr_world_was_launched(void);

/* Collective. Starts MPI if it is needed, for closing to end. Refuses, with HR_BAD_USAGE and the
 * fix, copies that were started unconnected. For programs only: it comes with startup.c. */
hr_status hr_world_open(hr_world **world, hr_error *error);

/* Collective. Starts MPI among a launcher's copies, and refuses as hr_world_open does. */
hr_status hr_start_mpi(hr_error *error);

typedef enum {
    HR_WITHOUT_MPI, /* a world of one */
    HR_BORROWING_MPI,
    HR_OWNING_MPI, /* closing the world ends it */
} hr_mpi_use;

/* Collective over MPI_COMM_WORLD, if it uses MPI, which must have been started. Unless `mpirun` is
 * 0, the process is killed once that is no longer its parent. */
hr_world *hr_world_create(hr_mpi_use use, pid_t mpirun);

/* Collective. Waits for posted messages to leave, and discards those that nobody received. */
void hr_world_close(hr_world *world);

hr_place hr_world_place(const hr_world *world);

/* Collective, and asleep while it waits. Every rank gets the status and message of the lowest rank
 * that failed, or HR_OK. */
hr_status hr_world_agree(hr_world *world, hr_status status, hr_error *error);

/* Collective, and asleep while it waits. Returns every rank's `size` bytes in the order of ranks,
 * for the caller to free. */
void *hr_world_gather(hr_world *world, const void *mine, size_t size);

/* Takes the message's bytes and never blocks. Messages from one rank to another, itself included,
 * arrive in order. */
void hr_world_post(hr_world *world, int to, hr_bytes *message);

/* Never blocks. The caller frees message->items. */
bool hr_world_receive(hr_world *world, int *from, hr_bytes *message);
