/* Moves tables from GPU to GPU over NCCL, one at a time in each direction, without blocking. NCCL
 * has no tags and checks nothing, so both ends must have agreed by other means on what comes next
 * and on its rows and fields. One thread makes all the calls. */
#pragma once

#include "base/table.h"
#include "kernels/device/device.h"

typedef struct hr_link hr_link;

/* Made by one member and handed to all. */
typedef struct {
    char bytes[128];
} hr_link_id;

/* Whether NCCL's library loads. */
HR_CUDA_ENTRY bool hr_link_is_available(hr_error *why_not);

HR_CUDA_ENTRY hr_status hr_link_new_id(hr_link_id *id, hr_error *error);

typedef struct {
    hr_link_id id;
    int member, members; /* each has a GPU of its own */
    size_t buffer_bytes; /* on the device, for each direction; longer tables take several rounds */
    double timeout;      /* seconds for which one round may stall */
    double patience;     /* seconds for opening, and for closing */

    /* Asked now and then while opening, which fails at once if it says so. May be NULL. */
    bool (*is_called_off)(void *context);
    void *context;
} hr_link_settings;

/* Collective, and asleep while it waits. Connects and tries the nearer members. Close the link even
 * after a failure, unless it is NULL. */
HR_CUDA_ENTRY hr_status hr_link_open(hr_device *device, const hr_link_settings *settings,
                                     hr_link **link, hr_error *error);

/* Abandons what is under way. NCCL may wait here until the host's other members close too, so they
 * must already have been told to. If it hangs, the process ends with the status for a run to be
 * resumed. */
HR_CUDA_ENTRY void hr_link_close(hr_link *link);

/* One direction of a move; without a table there is none. */
typedef struct {
    int member;
    const hr_table *table;
} hr_link_end;

/* Sends fields straight from the device where they are on it, and receives into the host's. A
 * member that sends to itself receives in the same call. The previous move must have ended, and
 * the tables must last until this one has. */
HR_CUDA_ENTRY void hr_link_start(hr_link *link, hr_link_end send, hr_link_end receive);

typedef enum { HR_LINK_MOVING, HR_LINK_IDLE, HR_LINK_FAILED } hr_link_state;

/* A link that has failed can only be closed. Received data counts only once the sender has seen
 * its own end finish: a send that is abandoned may deliver anything. */
HR_CUDA_ENTRY hr_link_state hr_link_poll(hr_link *link, hr_error *error);
