/* One table's data on its way over MPI, from host memory to host memory. It goes a few parts at a
 * time, so that no poll takes long and a short table overtakes a long one. */
#pragma once

#include <mpi.h>

#include "base/table.h"

enum { HR_FLIGHT_WINDOW = 4 };

/* Set the first five members and zero the rest. Both ends' tables have the same rows and fields. */
typedef struct {
    const hr_table *table;
    MPI_Comm communicator;
    int peer;
    int tag; /* unique among the flights to one receiver */
    bool sending;

    size_t field, offset; /* where the next part starts */
    int pending;
    MPI_Request requests[HR_FLIGHT_WINDOW];
} hr_flight;

/* True once all has left or arrived. MPI cannot call a flight back, so until then the table must
 * stay and both ends must keep advancing it. */
bool hr_flight_advance(hr_flight *flight);
