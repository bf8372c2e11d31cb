/* A move goes in rounds. Each is one NCCL group of as many pieces of fields as fit the buffer, and
 * both ends cut the same pieces. Nothing is allocated after opening, as that can hang under NCCL.
 */
#include "kernels/device/library.cuh"
#include "kernels/device/nccl_api.cuh"

extern "C" {
#include "base/clock.h"
#include "base/log.h"
#include "kernels/device/link.h"
}

#include <chrono>
#include <future>
#include <stdlib.h>
#include <string.h>
#include <sysexits.h>
#include <vector>

namespace
{

constexpr size_t PIECE_ALIGNMENT = 256;

/* Every connection costs device memory, and ranks mostly trade with those of a similar number. The
 * others connect on first use, which is safe because both ends then wait for nothing else. */
constexpr int WARM_DISTANCE = 8;

struct nccl_library {
    hr_status status;
    hr_error error;
    nccl::get_unique_id *ncclGetUniqueId;
    nccl::init_rank_config *ncclCommInitRankConfig;
    nccl::get_async_error *ncclCommGetAsyncError;
    nccl::abort *ncclCommAbort;
    nccl::group_edge *ncclGroupStart, *ncclGroupEnd;
    nccl::send *ncclSend;
    nccl::receive *ncclRecv;
    nccl::get_error_string *ncclGetErrorString;
    nccl::get_last_error *ncclGetLastError;
};

nccl_library load_nccl()
{
    nccl_library loaded = {};
    loaded.status = hr_load_library(
        "libnccl.so.2",
        {HR_SYMBOL(loaded, ncclGetUniqueId), HR_SYMBOL(loaded, ncclCommInitRankConfig),
         HR_SYMBOL(loaded, ncclCommGetAsyncError), HR_SYMBOL(loaded, ncclCommAbort),
         HR_SYMBOL(loaded, ncclGroupStart), HR_SYMBOL(loaded, ncclGroupEnd),
         HR_SYMBOL(loaded, ncclSend), HR_SYMBOL(loaded, ncclRecv),
         HR_SYMBOL(loaded, ncclGetErrorString), HR_SYMBOL(loaded, ncclGetLastError)},
        &loaded.error);
    return loaded;
}

const nccl_library &library()
{
    static const nccl_library loaded = load_nccl();
    return loaded;
}

hr_status nccl_status(nccl::result result, hr_error *error)
{
    if (result == nccl::SUCCESS || result == nccl::IN_PROGRESS)
        return HR_OK;
    const char *detail = library().ncclGetLastError(nullptr);
    return HR_FAIL(error, HR_DEVICE_FAULT, "%s%s%s", library().ncclGetErrorString(result),
                   *detail ? ": " : "", detail);
}

/* NCCL has no 16-bit integers, but it moves any type's bits untouched. */
nccl::data_type nccl_type(hr_type type)
{
    constexpr nccl::data_type by_type[] = {
        nccl::UINT8, nccl::INT8,   nccl::FLOAT16, nccl::FLOAT16, nccl::UINT32,
        nccl::INT32, nccl::UINT64, nccl::INT64,   nccl::FLOAT32, nccl::FLOAT64};
    static_assert(HR_COUNT_OF(by_type) == HR_F64 + 1);
    return by_type[type];
}

} // namespace

struct link_piece {
    const hr_field *field;
    size_t offset, bytes; /* in the field */
    char *device;

    size_t count() const
    {
        return bytes / hr_type_size(field->type);
    }
};

struct link_direction {
    char *buffer;
    hr_link_end end;
    size_t field, offset; /* where the next round starts */
    std::vector<link_piece> round;

    void start(hr_link_end next)
    {
        end = next;
        field = offset = 0;
        round.clear();
    }

    void cut_round(size_t buffer_bytes)
    {
        round.clear();
        for (size_t used = 0;
             end.table && field < end.table->fields.count && used < buffer_bytes;) {
            const hr_field *next = &end.table->fields.items[field];
            size_t left = end.table->rows * hr_field_row_bytes(next) - offset;
            size_t bytes = HR_MIN(left, buffer_bytes - used);
            if (bytes > 0)
                round.push_back({next, offset, bytes, buffer + used});
            used += HR_DIVIDE_UP(bytes, PIECE_ALIGNMENT) * PIECE_ALIGNMENT;
            offset = bytes == left ? 0 : offset + bytes;
            field += bytes == left;
        }
    }
};

struct hr_link {
    hr_link_settings settings;
    hr_stream *stream; /* its own, or other work could be stuck behind a stalled transfer */
    nccl::communicator *communicator;
    void *buffers;
    link_direction out, in;
    bool in_round;
    double round_started;
};

static hr_status stage_outgoing(hr_link *link, hr_error *error)
{
    for (link_piece &part : link->out.round) {
        const hr_field *field = part.field;
        if (field->device)
            part.device = static_cast<char *>(field->device) + part.offset;
        else
            HR_TRY(hr_upload(link->stream, part.device,
                             static_cast<const char *>(field->host) + part.offset, part.bytes,
                             error));
    }
    return HR_OK;
}

static hr_status post_pieces(hr_link *link, hr_error *error)
{
    cudaStream_t stream = hr_cuda_stream(link->stream);
    for (const link_piece &part : link->out.round)
        HR_TRY(
            nccl_status(library().ncclSend(part.device, part.count(), nccl_type(part.field->type),
                                           link->out.end.member, link->communicator, stream),
                        error));
    for (const link_piece &part : link->in.round)
        HR_TRY(
            nccl_status(library().ncclRecv(part.device, part.count(), nccl_type(part.field->type),
                                           link->in.end.member, link->communicator, stream),
                        error));
    return HR_OK;
}

static hr_status start_round(hr_link *link, hr_error *error)
{
    link->out.cut_round(link->settings.buffer_bytes);
    link->in.cut_round(link->settings.buffer_bytes);
    link->in_round = !link->out.round.empty() || !link->in.round.empty();
    if (!link->in_round)
        return HR_OK;
    link->round_started = hr_now();
    HR_TRY(stage_outgoing(link, error));
    HR_TRY(nccl_status(library().ncclGroupStart(), error));
    hr_status posted = post_pieces(link, error);
    nccl::result ended = library().ncclGroupEnd();
    return posted != HR_OK ? posted : nccl_status(ended, error);
}

/* While a call is in progress its kernel may not be queued yet, so an idle stream means nothing. */
static hr_status poll_round(hr_link *link, bool *ended, hr_error *error)
{
    *ended = false;
    nccl::result state = nccl::SUCCESS;
    HR_TRY(nccl_status(library().ncclCommGetAsyncError(link->communicator, &state), error));
    HR_TRY(nccl_status(state, error));
    if (state == nccl::IN_PROGRESS)
        return HR_OK;
    HR_TRY(hr_stream_poll(link->stream, ended, error));
    if (!*ended)
        return HR_OK;
    /* A kernel also ends when its connection fails. */
    HR_TRY(nccl_status(library().ncclCommGetAsyncError(link->communicator, &state), error));
    return nccl_status(state, error);
}

static hr_status advance(hr_link *link, double timeout, hr_error *error)
{
    if (link->in_round) {
        bool ended;
        HR_TRY(poll_round(link, &ended, error));
        if (!ended && hr_now() - link->round_started > timeout)
            return HR_FAIL(error, HR_DEVICE_FAULT, "no answer within %.3g s", timeout);
        if (!ended)
            return HR_OK;
        for (const link_piece &part : link->in.round)
            HR_TRY(hr_download(link->stream, static_cast<char *>(part.field->host) + part.offset,
                               part.device, part.bytes, error));
    }
    return start_round(link, error);
}

void hr_link_start(hr_link *link, hr_link_end send, hr_link_end receive)
{
    link->out.start(send);
    link->in.start(receive);
}

hr_link_state hr_link_poll(hr_link *link, hr_error *error)
{
    if (advance(link, link->settings.timeout, error) != HR_OK)
        return HR_LINK_FAILED;
    return link->in_round ? HR_LINK_MOVING : HR_LINK_IDLE;
}

static hr_status await_idle(hr_link *link, hr_error *error)
{
    for (;; hr_sleep(200e-6)) {
        HR_TRY(advance(link, link->settings.patience, error));
        if (!link->in_round)
            return HR_OK;
        if (link->settings.is_called_off && link->settings.is_called_off(link->settings.context))
            return HR_FAIL(error, HR_DEVICE_FAULT, "opening was called off");
    }
}

/* Every member sends its number `distance` places on, and checks the one that it gets. */
static hr_status greet(hr_link *link, int distance, hr_error *error)
{
    int members = link->settings.members;
    int32_t numbers[2] = {link->settings.member, -1};
    hr_field fields[2] = {};
    hr_table tables[2] = {};
    for (int i = 0; i < 2; i++) {
        fields[i].type = HR_I32;
        fields[i].width = 1;
        fields[i].host = &numbers[i];
        tables[i].rows = 1;
        tables[i].fields.items = &fields[i];
        tables[i].fields.count = 1;
    }
    int to = (numbers[0] + distance) % members;
    int from = (numbers[0] + members - distance) % members;
    hr_link_start(link, {to, &tables[0]}, {from, &tables[1]});
    hr_status status = await_idle(link, error);
    hr_link_start(link, {}, {});
    if (status == HR_OK && numbers[1] != from)
        return HR_FAIL(error, HR_DEVICE_FAULT, "a trial transfer arrived changed");
    return status;
}

static hr_status connect(hr_link *link, hr_error *error)
{
    const hr_link_settings &settings = link->settings;
    HR_TRY(hr_device_alloc(link->stream, 2 * settings.buffer_bytes, &link->buffers, error));
    HR_TRY(hr_stream_wait(link->stream, error));
    link->out.buffer = static_cast<char *>(link->buffers);
    link->in.buffer = link->out.buffer + settings.buffer_bytes;

    nccl::unique_id id;
    static_assert(sizeof id == sizeof settings.id);
    memcpy(&id, &settings.id, sizeof id);
    nccl::config config;
    config.blocking = 0; /* or it could not be aborted safely */
    HR_TRY(nccl_status(library().ncclCommInitRankConfig(&link->communicator, settings.members, id,
                                                        settings.member, &config),
                       error));
    link->in_round = true; /* an empty one, which ends when the communicator is ready */
    link->round_started = hr_now();
    HR_TRY(await_idle(link, error));

    for (int distance = 1; distance < settings.members; distance++)
        if (HR_MIN(distance, settings.members - distance) <= WARM_DISTANCE)
            HR_TRY(greet(link, distance, error));
    return HR_OK;
}

bool hr_link_is_available(hr_error *why_not)
{
    if (library().status != HR_OK)
        *why_not = library().error;
    return library().status == HR_OK;
}

hr_status hr_link_new_id(hr_link_id *id, hr_error *error)
{
    if (!hr_link_is_available(error))
        return library().status;
    nccl::unique_id made;
    HR_TRY(nccl_status(library().ncclGetUniqueId(&made), error));
    memcpy(id, &made, sizeof *id);
    return HR_OK;
}

hr_status hr_link_open(hr_device *device, const hr_link_settings *settings, hr_link **link,
                       hr_error *error)
{
    *link = nullptr;
    if (!hr_link_is_available(error))
        return library().status;
    hr_stream *stream = nullptr;
    HR_TRY(hr_stream_open(device, &stream, error));
    hr_link *opened = *link = new hr_link();
    opened->settings = *settings;
    opened->settings.buffer_bytes =
        HR_DIVIDE_UP(HR_MAX(settings->buffer_bytes, 1), PIECE_ALIGNMENT) * PIECE_ALIGNMENT;
    opened->stream = stream;
    return connect(opened, error);
}

void hr_link_close(hr_link *link)
{
    std::promise<void> closed;
    std::chrono::duration<double> patience(link->settings.patience);
    auto watchdog = std::async(std::launch::async, [patience, done = closed.get_future()] {
        if (done.wait_for(patience) == std::future_status::timeout) {
            hr_log_error(
                "NCCL hangs; run again to resume, with `--set transport=mpi` if it recurs");
            _Exit(EX_TEMPFAIL);
        }
    });
    /* Unlike destroying, this ends the kernels that are waiting. */
    if (link->communicator)
        library().ncclCommAbort(link->communicator);
    hr_device_free(link->stream, link->buffers);
    hr_stream_close(link->stream);
    closed.set_value();
    delete link;
}
