#include "run/ranks/world.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "run/ranks/launcher.h"
#include "run/ranks/mailbox.h"

#if defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5
static const bool library_speaks_pmi = false;
#else
static const bool library_speaks_pmi = true;
#endif

struct hr_world {
    hr_place place;
    hr_mailbox *mailbox; /* NULL without MPI */
    pid_t mpirun;        /* the parent, if that is what started us; else 0 */
    bool owns_mpi;
    HR_LIST(hr_bytes) to_self;
    size_t next_to_self;
};

bool hr_world_was_launched(void)
{
    return hr_find_launcher().kind != HR_NO_LAUNCHER;
}

static hr_place find_place(void)
{
    hr_place place;
    MPI_Comm_rank(MPI_COMM_WORLD, &place.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &place.size);
    /* These spin, but only briefly: the ranks have just left MPI_Init together. */
    MPI_Comm host;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, place.rank, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &place.local_rank);
    MPI_Comm_size(host, &place.local_size);
    place.host = place.rank;
    MPI_Bcast(&place.host, 1, MPI_INT, 0, host);
    MPI_Comm_free(&host);
    return place;
}

hr_status hr_start_mpi(hr_error *error)
{
    hr_launcher launcher = hr_find_launcher();
    if (launcher.kind != HR_MPIRUN && !launcher.has_pmix &&
        !(launcher.has_pmi && library_speaks_pmi))
        return hr_refuse_unconnected(&launcher, error);
    int threading, size;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size >= launcher.copies && threading >= MPI_THREAD_FUNNELED)
        return HR_OK;
    MPI_Finalize();
    if (size < launcher.copies)
        return hr_refuse_unconnected(&launcher, error);
    return HR_FAIL(error, HR_BAD_USAGE, "this MPI library was built without support for threads");
}

hr_world *hr_world_create(hr_mpi_use use, pid_t mpirun)
{
    hr_world *world = HR_NEW(hr_world, 1);
    world->place = use == HR_WITHOUT_MPI ? (hr_place){.size = 1, .local_size = 1} : find_place();
    world->owns_mpi = use == HR_OWNING_MPI;
    world->mpirun = mpirun;
    world->mailbox = use == HR_WITHOUT_MPI ? NULL : hr_mailbox_open();
    return world;
}

void hr_world_close(hr_world *world)
{
    if (!world)
        return;
    if (world->mailbox) {
        hr_mailbox_drain(world->mailbox, NULL, NULL);
        hr_mailbox_close(world->mailbox);
    }
    if (world->owns_mpi)
        MPI_Finalize();
    for (size_t i = world->next_to_self; i < world->to_self.count; i++)
        free(world->to_self.items[i].items);
    free(world->to_self.items);
    free(world);
}

hr_place hr_world_place(const hr_world *world)
{
    return world->place;
}

hr_status hr_world_agree(hr_world *world, hr_status status, hr_error *error)
{
    if (!world->mailbox)
        return status;
    MPI_Comm communicator = hr_mailbox_communicator(world->mailbox);
    MPI_Request request;
    int first_failed = status == HR_OK ? INT_MAX : world->place.rank;
    MPI_Iallreduce(MPI_IN_PLACE, &first_failed, 1, MPI_INT, MPI_MIN, communicator, &request);
    hr_request_await(&request);
    if (first_failed == INT_MAX)
        return HR_OK;

    struct {
        hr_status status;
        hr_error error;
    } failure = {.status = status};
    if (status != HR_OK)
        hr_error_set(&failure.error, "%s", error->text);
    MPI_Ibcast(&failure, sizeof failure, MPI_BYTE, first_failed, communicator, &request);
    hr_request_await(&request);
    *error = failure.error;
    return failure.status;
}

void *hr_world_gather(hr_world *world, const void *mine, size_t size)
{
    void *all = hr_alloc((size_t)world->place.size, size);
    if (!world->mailbox)
        return memcpy(all, mine, size);
    MPI_Request request;
    MPI_Iallgather(mine, (int)size, MPI_BYTE, all, (int)size, MPI_BYTE,
                   hr_mailbox_communicator(world->mailbox), &request);
    hr_request_await(&request);
    return all;
}

void hr_world_post(hr_world *world, int to, hr_bytes *message)
{
    if (to == world->place.rank) {
        HR_PUSH(world->to_self, *message);
        *message = (hr_bytes){0};
    } else {
        hr_mailbox_post(world->mailbox, to, message);
    }
}

bool hr_world_receive(hr_world *world, int *from, hr_bytes *message)
{
    /* The ranks of a killed mpirun would otherwise live on, and hold the folder against the rerun.
     */
    if (world->mpirun && getppid() != world->mpirun)
        raise(SIGKILL);
    /* Other ranks come first, or a rank that keeps answering itself would never hear them. */
    if (world->mailbox && hr_mailbox_receive(world->mailbox, from, message))
        return true;
    if (world->next_to_self == world->to_self.count)
        return false;
    *from = world->place.rank;
    *message = world->to_self.items[world->next_to_self++];
    size_t left = world->to_self.count - world->next_to_self;
    if (left <= world->next_to_self) {
        memmove(world->to_self.items, world->to_self.items + world->next_to_self,
                left * sizeof(hr_bytes));
        world->to_self.count = left;
        world->next_to_self = 0;
    }
    return true;
}
