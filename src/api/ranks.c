#include "api/ranks.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "run/ranks/launcher.h"
#include "run/ranks/mailbox.h"

/* How long a rank that exits with a failure waits for the others to exit too. */
static const double PATIENCE = 2;

typedef struct {
    pid_t process;
    MPI_Comm communicator;
} started_mpi;

/* MPI_Finalize waits for all ranks. If one has failed alone, the others may be waiting for it in
 * turn, and leaving without it makes the launcher end them. */
static void end_mpi(int exit_status, void *context)
{
    started_mpi started = *(started_mpi *)context;
    free(context);
    int has_ended;
    MPI_Finalized(&has_ended);
    if (has_ended || getpid() != started.process)
        return;
    MPI_Request all_here;
    MPI_Ibarrier(started.communicator, &all_here);
    double pause = 0, deadline = hr_now() + PATIENCE;
    while (!hr_request_is_done(&all_here)) {
        if (exit_status != 0 && hr_now() > deadline)
            return;
        hr_back_off(&pause);
    }
    MPI_Comm_free(&started.communicator);
    MPI_Finalize();
}

static hr_status start_mpi(hr_error *error)
{
    HR_TRY(hr_start_mpi(error));
    started_mpi *started = HR_NEW(started_mpi, 1);
    started->process = getpid();
    MPI_Comm_dup(MPI_COMM_WORLD, &started->communicator);
    on_exit(end_mpi, started);
    return HR_OK;
}

hr_status hr_join_world(hr_world **world, hr_error *error)
{
    int has_started, has_ended, size = 1;
    MPI_Initialized(&has_started);
    MPI_Finalized(&has_ended);
    bool has_company = hr_find_launcher().copies != 1;
    if (has_company && has_ended)
        return HR_FAIL(error, HR_BAD_USAGE,
                       "MPI has been ended; run the job before MPI_Finalize, or with HARROW_ALONE");
    if (has_company && !has_started)
        HR_TRY(start_mpi(error));
    if ((has_company || has_started) && !has_ended)
        MPI_Comm_size(MPI_COMM_WORLD, &size);
    *world = hr_world_create(size > 1 ? HR_BORROWING_MPI : HR_WITHOUT_MPI, 0);
    return HR_OK;
}
