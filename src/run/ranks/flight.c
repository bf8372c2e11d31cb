#include "run/ranks/flight.h"

enum { PART_BYTES = 2 << 20 };

static bool start_part(hr_flight *flight)
{
    const hr_table *table = flight->table;
    for (; flight->field < table->fields.count; flight->field++, flight->offset = 0) {
        const hr_field *field = &table->fields.items[flight->field];
        size_t left = table->rows * hr_field_row_bytes(field) - flight->offset;
        if (left == 0)
            continue;
        int bytes = (int)HR_MIN(left, PART_BYTES);
        char *part = (char *)field->host + flight->offset;
        MPI_Request *request = &flight->requests[flight->pending++];
        if (flight->sending)
            MPI_Isend(part, bytes, MPI_BYTE, flight->peer, flight->tag, flight->communicator,
                      request);
        else
            MPI_Irecv(part, bytes, MPI_BYTE, flight->peer, flight->tag, flight->communicator,
                      request);
        flight->offset += (size_t)bytes;
        return true;
    }
    return false;
}

static void fill_window(hr_flight *flight)
{
    while (flight->pending < HR_FLIGHT_WINDOW && start_part(flight))
        continue;
}

bool hr_flight_advance(hr_flight *flight)
{
    fill_window(flight);
    for (int i = flight->pending - 1; i >= 0; i--) {
        int done = 0;
        MPI_Test(&flight->requests[i], &done, MPI_STATUS_IGNORE);
        if (done)
            flight->requests[i] = flight->requests[--flight->pending];
    }
    fill_window(flight);
    return flight->pending == 0;
}
