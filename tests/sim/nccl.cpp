/* NCCL's sends and receives, between processes, through shared memory. It is stricter than NCCL:
 * both ends must agree on each operation's count and type, a send ends only once it is received,
 * calls stay in progress for a while, an abort waits for every other member's, and a sender that
 * aborts leaves its receiver with rubbish. */
#include "tests/sim/machine.h"

#include "kernels/device/nccl_api.cuh"

#include <atomic>
#include <cstdio>
#include <cstring>
#include <fcntl.h>
#include <memory>
#include <set>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>

using sim::misuse;

namespace
{

constexpr int MAX_MEMBERS = 32;

/* Holds one chunk at a time, from one member to another. */
struct channel {
    std::atomic<bool> sender_connected, receiver_connected, full;
    size_t count; /* of the whole operation */
    nccl::data_type type;
    unsigned char chunk[1 << 20];
};

struct meeting {
    struct {
        std::atomic<bool> joined, aborted;
        int members;
        char uuid[16];
    } member[MAX_MEMBERS];
    channel channels[MAX_MEMBERS][MAX_MEMBERS];
};

struct operation {
    bool sending;
    const void *data;
    size_t count;
    nccl::data_type type;
    int peer;
    size_t moved; /* bytes */
    bool ended;

    size_t bytes() const
    {
        constexpr size_t sizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8};
        return count * sizes[type];
    }
};

struct group {
    nccl::communicator *comm;
    cudaStream_t stream;
    std::vector<operation> operations;
    bool fails, stalls;
};

__thread int group_depth;
__thread group *open_group;

} // namespace

struct nccl::communicator {
    meeting *shared;
    int member, members, device;
    std::thread::id thread;
    nccl::result state;
    bool aborted;
    std::shared_ptr<group> unlaunched;
};

namespace
{

/* Never freed, so that a use after the abort is recognised. */
std::set<nccl::communicator *> &communicators()
{
    static auto &all = *new std::set<nccl::communicator *>;
    return all;
}

nccl::communicator *checked(nccl::communicator *comm)
{
    if (!communicators().count(comm) || comm->aborted)
        misuse("NCCL was given a communicator that is aborted or was never made");
    if (comm->thread != std::this_thread::get_id())
        misuse("NCCL was called from a second thread");
    return comm;
}

channel &channel_of(const nccl::communicator *comm, const operation &op)
{
    return op.sending ? comm->shared->channels[comm->member][op.peer]
                      : comm->shared->channels[op.peer][comm->member];
}

void advance_send(channel &way, operation &op)
{
    if (way.full)
        return;
    size_t bytes = std::min(op.bytes() - op.moved, sizeof way.chunk);
    auto *data = static_cast<const char *>(sim::resolve(op.data, op.bytes(), "ncclSend"));
    op.ended = bytes == 0;
    if (op.ended)
        return;
    way.count = op.count;
    way.type = op.type;
    memcpy(way.chunk, data + op.moved, bytes);
    op.moved += bytes;
    way.full = true;
}

void advance_receive(channel &way, operation &op, bool sender_aborted)
{
    auto *data = static_cast<char *>(sim::resolve(op.data, op.bytes(), "ncclRecv"));
    if (way.full) {
        if (way.count != op.count || way.type != op.type)
            misuse("NCCL mismatch: member %d sends %zu of type %d where %zu of type %d are awaited",
                   op.peer, way.count, way.type, op.count, op.type);
        size_t bytes = std::min(op.bytes() - op.moved, sizeof way.chunk);
        memcpy(data + op.moved, way.chunk, bytes);
        op.moved += bytes;
        way.full = false;
    } else if (sender_aborted) {
        memset(data + op.moved, sim::POISON, op.bytes() - op.moved);
        op.moved = op.bytes();
    }
    op.ended = op.moved == op.bytes();
}

/* The group's kernel. Operations advance together, but in order on any one channel. */
bool run(group &work)
{
    nccl::communicator *comm = work.comm;
    if (comm->aborted)
        return true;
    if (work.fails)
        comm->state = nccl::SYSTEM_ERROR;
    if (work.fails || work.stalls)
        return false;
    std::set<std::pair<int, bool>> occupied;
    for (operation &op : work.operations) {
        channel &way = channel_of(comm, op);
        std::pair<int, bool> end(op.peer, op.sending);
        if (op.ended || occupied.count(end))
            continue;
        if (op.sending)
            advance_send(way, op);
        else
            advance_receive(way, op, comm->shared->member[op.peer].aborted);
        if (!op.ended)
            occupied.insert(end);
    }
    return occupied.empty();
}

nccl::result meet(const nccl::communicator *comm)
{
    const auto *all = comm->shared->member;
    for (int i = 0; i < comm->members; i++) {
        if (!all[i].joined)
            return nccl::IN_PROGRESS;
        if (all[i].members != comm->members)
            misuse("NCCL's members disagree on their number");
        for (int earlier = 0; earlier < i; earlier++)
            if (memcmp(all[i].uuid, all[earlier].uuid, sizeof all->uuid) == 0)
                misuse("NCCL was given two members on one GPU");
    }
    return nccl::SUCCESS;
}

/* A first operation with a peer waits for the peer's, and only then is the kernel queued. */
nccl::result launch(nccl::communicator *comm)
{
    for (const operation &op : comm->unlaunched->operations)
        if (!channel_of(comm, op).sender_connected || !channel_of(comm, op).receiver_connected)
            return nccl::IN_PROGRESS;
    std::shared_ptr<group> work = std::move(comm->unlaunched);
    cudaError_t queued = sim::enqueue(work->stream, [work] { return run(*work); });
    return queued == cudaSuccess ? nccl::SUCCESS : nccl::SYSTEM_ERROR;
}

nccl::result submit(const std::shared_ptr<group> &work)
{
    nccl::communicator *comm = work->comm;
    long unmatched = 0;
    for (const operation &op : work->operations) {
        channel &way = channel_of(comm, op);
        (op.sending ? way.sender_connected : way.receiver_connected) = true;
        if (op.peer == comm->member)
            unmatched += op.sending ? 1 : -1;
    }
    if (unmatched != 0)
        misuse("NCCL needs a member's send to itself and its receive in one group");
    work->fails = sim::is_injected("HARROW_SIM_FAIL_NCCL", comm->device);
    work->stalls = sim::is_injected("HARROW_SIM_STALL_NCCL", comm->device);
    comm->unlaunched = work;
    return comm->state = nccl::IN_PROGRESS;
}

} // namespace

extern "C" {

nccl::get_unique_id ncclGetUniqueId;
nccl::init_rank_config ncclCommInitRankConfig;
nccl::get_async_error ncclCommGetAsyncError;
nccl::abort ncclCommAbort;
nccl::group_edge ncclGroupStart, ncclGroupEnd;
nccl::send ncclSend;
nccl::receive ncclRecv;
nccl::get_error_string ncclGetErrorString;
nccl::get_last_error ncclGetLastError;

/* The id is a path to an anonymous file, which leaves nothing behind however the members end. */
nccl::result ncclGetUniqueId(nccl::unique_id *id)
{
    int file = memfd_create("nccl", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, sizeof(meeting)) != 0)
        return nccl::SYSTEM_ERROR;
    *id = {};
    snprintf(id->bytes, sizeof id->bytes, "/proc/%d/fd/%d", getpid(), file);
    return nccl::SUCCESS;
}

nccl::result ncclCommInitRankConfig(nccl::communicator **made, int members, nccl::unique_id id,
                                    int member, nccl::config *settings)
{
    sim::lock hold(sim::machine);
    int device = sim::current_device();
    if (members > MAX_MEMBERS || member < 0 || member >= members)
        misuse("NCCL was asked for member %d of %d", member, members);
    if (!settings || settings->blocking)
        misuse("NCCL cannot safely abort a blocking communicator");
    for (const nccl::communicator *other : communicators())
        if (!other->aborted && other->device == device)
            misuse("NCCL was asked for a second communicator on one GPU");
    int file = open(id.bytes, O_RDWR | O_CLOEXEC);
    void *shared = mmap(nullptr, sizeof(meeting), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (shared == MAP_FAILED)
        return nccl::SYSTEM_ERROR;

    auto *comm = *made = new nccl::communicator{static_cast<meeting *>(shared),
                                                member,
                                                members,
                                                device,
                                                std::this_thread::get_id(),
                                                nccl::IN_PROGRESS,
                                                false,
                                                nullptr};
    communicators().insert(comm);
    if (sim::is_injected("HARROW_SIM_FAIL_NCCL_START", device))
        return comm->state = nccl::SYSTEM_ERROR;
    cudaDeviceProp properties = {};
    cudaGetDeviceProperties(&properties, device);
    auto &mine = comm->shared->member[member];
    memcpy(mine.uuid, properties.uuid.bytes, sizeof mine.uuid);
    mine.members = members;
    if (mine.joined.exchange(true))
        misuse("NCCL was given member %d twice", member);
    return nccl::IN_PROGRESS;
}

nccl::result ncclCommGetAsyncError(nccl::communicator *comm, nccl::result *state)
{
    sim::lock hold(sim::machine);
    if (checked(comm)->state == nccl::IN_PROGRESS && sim::random_below(2))
        comm->state = comm->unlaunched ? launch(comm) : meet(comm);
    *state = comm->state;
    return nccl::SUCCESS;
}

nccl::result ncclCommAbort(nccl::communicator *comm)
{
    std::unique_lock<std::recursive_mutex> hold(sim::machine);
    checked(comm)->aborted = true;
    comm->shared->member[comm->member].aborted = true;
    comm->unlaunched.reset();
    bool hangs = sim::is_injected("HARROW_SIM_STALL_NCCL_ABORT", comm->device);
    hold.unlock();
    for (const auto &other : comm->shared->member)
        while (hangs || (other.joined && !other.aborted))
            usleep(1000);
    munmap(comm->shared, sizeof(meeting));
    return nccl::SUCCESS;
}

nccl::result ncclGroupStart()
{
    group_depth++;
    return nccl::SUCCESS;
}

nccl::result ncclGroupEnd()
{
    sim::lock hold(sim::machine);
    if (group_depth == 0)
        misuse("NCCL was told to end a group that was not started");
    if (--group_depth > 0 || !open_group)
        return nccl::SUCCESS;
    std::shared_ptr<group> work(open_group);
    open_group = nullptr;
    return submit(work);
}

static nccl::result post(nccl::communicator *comm, cudaStream_t stream, const operation &op)
{
    sim::lock hold(sim::machine);
    if (checked(comm)->state != nccl::SUCCESS)
        misuse("NCCL was given work while its last call had not succeeded");
    if (op.peer < 0 || op.peer >= comm->members)
        misuse("NCCL was given peer %d of %d", op.peer, comm->members);
    if (!sim::is_device_address(op.data))
        misuse("NCCL was given host memory");
    if (sim::device_of(stream) != comm->device)
        misuse("NCCL was given a stream of another GPU");
    ncclGroupStart();
    if (!open_group)
        open_group = new group{comm, stream, {}, false, false};
    if (open_group->comm != comm || open_group->stream != stream)
        misuse("an NCCL group spans communicators or streams");
    open_group->operations.push_back(op);
    return ncclGroupEnd();
}

nccl::result ncclSend(const void *data, size_t count, nccl::data_type type, int peer,
                      nccl::communicator *comm, cudaStream_t stream)
{
    return post(comm, stream, {true, data, count, type, peer, 0, false});
}

nccl::result ncclRecv(void *data, size_t count, nccl::data_type type, int peer,
                      nccl::communicator *comm, cudaStream_t stream)
{
    return post(comm, stream, {false, data, count, type, peer, 0, false});
}

const char *ncclGetErrorString(nccl::result code)
{
    return code == nccl::SUCCESS ? "no error" : "unhandled system error";
}

const char *ncclGetLastError(nccl::communicator *)
{
    return "";
}
}
