#include "run/ranks/mailbox.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

enum { MESSAGE_TAG = 0 };

typedef struct {
    int from;
    hr_bytes message;
    MPI_Request request;
} incoming;

struct hr_mailbox {
    MPI_Comm communicator;
    uint64_t *posted_to; /* messages so far, by rank */
    uint64_t received;
    HR_LIST(MPI_Request) sends;
    HR_LIST(unsigned char *) send_buffers; /* in step with `sends` */
    HR_LIST(int) completed;                /* MPI_Testsome's output */
    HR_LIST(incoming) receives;            /* in the order of matching */
};

void hr_back_off(double *pause)
{
    *pause = HR_MIN(*pause * 1.1 + 10e-6, 2e-3);
    hr_sleep(*pause);
}

bool hr_request_is_done(MPI_Request *request)
{
    int done = 0;
    MPI_Test(request, &done, MPI_STATUS_IGNORE);
    return done;
}

void hr_request_await(MPI_Request *request)
{
    double pause = 0;
    while (!hr_request_is_done(request))
        hr_back_off(&pause);
}

hr_mailbox *hr_mailbox_open(void)
{
    hr_mailbox *mailbox = HR_NEW(hr_mailbox, 1);
    MPI_Request request;
    MPI_Comm_idup(MPI_COMM_WORLD, &mailbox->communicator, &request);
    hr_request_await(&request);
    int size;
    MPI_Comm_size(mailbox->communicator, &size);
    mailbox->posted_to = HR_NEW(uint64_t, (size_t)size);
    return mailbox;
}

MPI_Comm hr_mailbox_communicator(const hr_mailbox *mailbox)
{
    return mailbox->communicator;
}

/* A run of bytes as MPI takes it: a long one is a single item of a type made for it. */
typedef struct {
    int count;
    MPI_Datatype type;
} extent;

static extent extent_of(size_t bytes)
{
    if (bytes <= HR_MPI_PART_BYTES)
        return (extent){(int)bytes, MPI_BYTE};
    size_t rest = bytes % HR_MPI_PART_BYTES;
    int counts[] = {(int)(bytes / HR_MPI_PART_BYTES), (int)rest};
    MPI_Aint offsets[] = {0, (MPI_Aint)(bytes - rest)};
    MPI_Datatype types[] = {MPI_DATATYPE_NULL, MPI_BYTE};
    extent whole = {.count = 1};
    MPI_Type_contiguous(HR_MPI_PART_BYTES, MPI_BYTE, &types[0]);
    MPI_Type_create_struct(2, counts, offsets, types, &whole.type);
    MPI_Type_commit(&whole.type);
    MPI_Type_free(&types[0]);
    return whole;
}

static void extent_free(extent *span)
{
    if (span->type != MPI_BYTE)
        MPI_Type_free(&span->type);
}

void hr_mailbox_post(hr_mailbox *mailbox, int to, hr_bytes *message)
{
    HR_PUSH(mailbox->sends, MPI_REQUEST_NULL);
    HR_PUSH(mailbox->send_buffers, message->items);
    extent span = extent_of(message->count);
    MPI_Isend(message->items, span.count, span.type, to, MESSAGE_TAG, mailbox->communicator,
              &mailbox->sends.items[mailbox->sends.count - 1]);
    extent_free(&span);
    mailbox->posted_to[to]++;
    *message = (hr_bytes){0};
}

static void free_sent(hr_mailbox *mailbox)
{
    size_t count = mailbox->sends.count;
    if (count == 0)
        return;
    mailbox->completed.items =
        hr_grow(mailbox->completed.items, &mailbox->completed.capacity, count, sizeof(int));
    int completed = 0;
    MPI_Testsome((int)count, mailbox->sends.items, &completed, mailbox->completed.items,
                 MPI_STATUSES_IGNORE);
    if (completed == 0)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (mailbox->sends.items[i] == MPI_REQUEST_NULL) {
            free(mailbox->send_buffers.items[i]);
        } else {
            mailbox->sends.items[kept] = mailbox->sends.items[i];
            mailbox->send_buffers.items[kept++] = mailbox->send_buffers.items[i];
        }
    }
    mailbox->sends.count = mailbox->send_buffers.count = kept;
}

void hr_mailbox_flush(hr_mailbox *mailbox, double seconds)
{
    double end = hr_now() + seconds;
    for (double pause = 0; mailbox->sends.count > 0 && hr_now() < end; hr_back_off(&pause))
        free_sent(mailbox);
}

static bool start_receiving(hr_mailbox *mailbox)
{
    int found = 0;
    MPI_Status status;
    /* Open MPI looks first and fetches afterwards, so only a second probe sees what just came. */
    for (int probe = 0; probe < 2 && !found; probe++)
        MPI_Iprobe(MPI_ANY_SOURCE, MESSAGE_TAG, mailbox->communicator, &found, &status);
    if (!found)
        return false;
    MPI_Count count;
    MPI_Get_elements_x(&status, MPI_BYTE, &count);
    size_t bytes = (size_t)count;
    hr_bytes message = {hr_must(malloc(HR_MAX(bytes, 1))), bytes, bytes};
    HR_PUSH(mailbox->receives, (incoming){status.MPI_SOURCE, message, MPI_REQUEST_NULL});
    extent span = extent_of(bytes);
    MPI_Irecv(message.items, span.count, span.type, status.MPI_SOURCE, MESSAGE_TAG,
              mailbox->communicator, &mailbox->receives.items[mailbox->receives.count - 1].request);
    extent_free(&span);
    return true;
}

/* A long message holds back only those from its own sender. */
static bool take_if_complete(hr_mailbox *mailbox, size_t index, int *from, hr_bytes *message)
{
    incoming *all = mailbox->receives.items;
    for (size_t i = 0; i < index; i++)
        if (all[i].from == all[index].from)
            return false;
    if (!hr_request_is_done(&all[index].request))
        return false;
    *from = all[index].from;
    *message = all[index].message;
    mailbox->receives.count--;
    memmove(&all[index], &all[index + 1], (mailbox->receives.count - index) * sizeof *all);
    mailbox->received++;
    return true;
}

bool hr_mailbox_receive(hr_mailbox *mailbox, int *from, hr_bytes *message)
{
    for (size_t i = 0; i < mailbox->receives.count || start_receiving(mailbox); i++)
        if (take_if_complete(mailbox, i, from, message))
            return true;
    free_sent(mailbox);
    return false;
}

void hr_mailbox_drain(hr_mailbox *mailbox,
                      void (*handle)(void *context, int from, const hr_bytes *message),
                      void *context)
{
    uint64_t expected = 0;
    MPI_Request counting;
    MPI_Ireduce_scatter_block(mailbox->posted_to, &expected, 1, MPI_UINT64_T, MPI_SUM,
                              mailbox->communicator, &counting);
    for (double pause = 0;; hr_back_off(&pause)) {
        int from;
        hr_bytes message;
        while (hr_mailbox_receive(mailbox, &from, &message)) {
            if (handle)
                handle(context, from, &message);
            free(message.items);
            pause = 0;
        }
        if (hr_request_is_done(&counting) && mailbox->received == expected &&
            mailbox->sends.count == 0)
            return;
    }
}

void hr_mailbox_close(hr_mailbox *mailbox)
{
    /* Nobody stops calling MPI while another rank's transfers may still need it to. */
    MPI_Request request;
    MPI_Ibarrier(mailbox->communicator, &request);
    hr_request_await(&request);
    MPI_Comm_free(&mailbox->communicator);
    free(mailbox->posted_to);
    free(mailbox->sends.items);
    free(mailbox->send_buffers.items);
    free(mailbox->completed.items);
    free(mailbox->receives.items);
    free(mailbox);
}
