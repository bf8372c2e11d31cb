/* Ordered messages of any size over MPI, and waiting that does not spin. The world and the exchange
 * each have a mailbox, so neither sees the other's messages. */
#pragma once

#include <mpi.h>

#include "base/bytes.h"

/* MPI counts are ints, so anything longer travels in parts. */
enum { HR_MPI_PART_BYTES = 1 << 30 };

/* Sleeps a little longer, up to 2 ms, on each call with the same `pause`, which starts at 0. */
void hr_back_off(double *pause);

bool hr_request_is_done(MPI_Request *request);
void hr_request_await(MPI_Request *request);

typedef struct hr_mailbox hr_mailbox;

/* Collective over all ranks. */
hr_mailbox *hr_mailbox_open(void);

/* The mailbox's own communicator. Tags from HR_FIRST_FREE_TAG on are the caller's. */
MPI_Comm hr_mailbox_communicator(const hr_mailbox *mailbox);
enum { HR_FIRST_FREE_TAG = 1 };

/* As hr_world_post and hr_world_receive. */
void hr_mailbox_post(hr_mailbox *mailbox, int to, hr_bytes *message);
bool hr_mailbox_receive(hr_mailbox *mailbox, int *from, hr_bytes *message);

/* Waits up to `seconds` for posted messages to leave, which they do only during calls to MPI. */
void hr_mailbox_flush(hr_mailbox *mailbox, double seconds);

/* Collective. Nothing may be posted from now on. Hands each message still on its way here to
 * `handle`, which may be NULL, and waits for those posted here to leave. */
void hr_mailbox_drain(hr_mailbox *mailbox,
                      void (*handle)(void *context, int from, const hr_bytes *message),
                      void *context);

/* Collective, after draining. */
void hr_mailbox_close(hr_mailbox *mailbox);
