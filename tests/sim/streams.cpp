/* Streams and events. Work runs only when something waits for it, and only as far as it must. */
#include "tests/sim/machine.h"

#include <deque>
#include <thread>

struct CUstream_st {
    int device;
    bool destroyed;
    std::deque<std::function<bool()>> queue;
    uint64_t queued, done;
    uint64_t polled; /* the furthest point that has been asked about */
};

/* A point in a stream; one that was never recorded counts as reached. */
struct CUevent_st {
    int device;
    cudaStream_t stream;
    uint64_t position;
};

namespace sim
{

static int working;

static cudaStream_t checked(cudaStream_t stream)
{
    if (!stream || stream->destroyed)
        misuse("a call names %s stream", stream ? "a destroyed" : "the default");
    return stream;
}

int device_of(cudaStream_t stream)
{
    return checked(stream)->device;
}

int working_device()
{
    return working;
}

cudaError_t enqueue(cudaStream_t stream, std::function<bool()> work)
{
    lock hold(machine);
    if (fault)
        return noted(fault);
    checked(stream)->queue.push_back(std::move(work));
    stream->queued++;
    return cudaSuccess;
}

static CUevent_st end_of(cudaStream_t stream)
{
    lock hold(machine);
    return {device_of(stream), stream, stream->queued};
}

static cudaError_t advance_to(CUevent_st point)
{
    lock hold(machine);
    cudaStream_t stream = point.stream;
    while (!fault && stream && stream->done < point.position) {
        working = stream->device;
        if (!stream->queue.front()())
            return cudaErrorNotReady;
        stream->queue.pop_front();
        stream->done++;
    }
    return noted(fault);
}

static cudaError_t wait_for(CUevent_st point)
{
    cudaError_t result = advance_to(point);
    for (; result == cudaErrorNotReady; result = advance_to(point))
        std::this_thread::sleep_for(std::chrono::microseconds(200));
    return result;
}

/* Work is never ready when it is first asked about. */
static cudaError_t poll(CUevent_st point)
{
    lock hold(machine);
    cudaStream_t stream = point.stream;
    if (fault || !stream || point.position <= std::max(stream->polled, stream->done))
        return advance_to(point);
    stream->polled = point.position;
    return cudaErrorNotReady;
}

} // namespace sim

using namespace sim;

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned, int)
{
    /* Kept for good, since an event may outlive its stream. */
    static auto &streams = *new std::deque<CUstream_st>;
    lock hold(machine);
    if (fault)
        return noted(fault);
    *stream = &streams.emplace_back();
    (*stream)->device = current_device();
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    cudaError_t result = advance_to(end_of(stream));
    lock hold(machine);
    stream->destroyed = true;
    return result == cudaErrorNotReady ? cudaSuccess : result;
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    return noted(poll(end_of(stream)));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    return wait_for(end_of(stream));
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned)
{
    return enqueue(stream, [point = *event] { return advance_to(point) != cudaErrorNotReady; });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned)
{
    *event = new CUevent_st{current_device(), nullptr, 0};
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    delete event;
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    lock hold(machine);
    if (event->device != device_of(stream))
        return noted(cudaErrorInvalidResourceHandle);
    *event = end_of(stream);
    return noted(fault);
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    return noted(poll(*event));
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    return wait_for(*event);
}
