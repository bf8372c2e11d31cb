/* A transfer is a short talk over MPI, and then its data:
 *
 *     sender                            receiver
 *     OFFER (rows, fields, route)  ->   allocates
 *                                  <-   ACCEPT; or RELEASE, if it is late or has no room
 *     over MPI:  a flight          ->
 *     over NCCL: a turn, SENT      ->
 *                                  <-   RELEASE; or OFFER_AGAIN, if NCCL has been abandoned
 *
 * Only the receiver keeps a deadline. When that passes after ACCEPT, the loss is reported at once
 * but the transfer runs its course, into memory that nobody else is given. */
#include "run/ranks/exchange.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "kernels/device/resident.h"
#include "run/ranks/flight.h"
#include "run/ranks/mailbox.h"
#include "run/ranks/turns.h"

enum { LAST_TAG = 32767 }; /* the least that MPI guarantees */

/* An answer usually follows a message within this many seconds. */
static const double answer_time = 0.005;

/* Seconds for MPI to connect to ranks that it has not yet spoken to. */
static const double longest_flush = 5;

typedef enum {
    OFFER,
    ACCEPT,
    RELEASE,
    OFFER_AGAIN,
    COMMITTED, /* to a turn */
    SENT,
    ABANDON_NCCL,
} note_kind;

typedef enum { NO_DATA, OVER_MPI, OVER_NCCL } route;

typedef struct {
    uint64_t number;
    note_kind kind;
    int detail; /* OFFER: the route; ACCEPT: the flight's tag */
} note;

/* This rank's end of a transfer. */
typedef struct {
    uint64_t number;
    int peer;
    bool sending;
    enum { ANNOUNCED, OFFERED, ACCEPTED } stage;
    route route;
    hr_table table;
    hr_flight flight;

    double deadline;
    bool reported;          /* its arrival has been queued */
    bool turn_begun;        /* this end has committed to its turn */
    bool turn_ended, whole; /* here, and at the sender */
} transfer_end;

typedef HR_LIST(transfer_end *) transfer_ends;

typedef struct {
    uint64_t number;
    hr_bytes message;
} early_offer;

struct hr_exchange {
    hr_place place;
    double timeout;
    hr_mailbox *mailbox; /* NULL in a world of one */
    hr_device *device;   /* NULL on a CPU rank */
    hr_stream *stream;   /* its own, if it could make one */
    hr_turns *turns;
    enum { OPEN, CLOSING, DRAINING } phase;

    transfer_ends ends; /* by ascending number, and so by deadline */
    transfer_ends flying;
    uint64_t unannounced; /* the numbers from here on */
    uint64_t unexpired;   /* no deadline is outstanding below this number */
    HR_LIST(early_offer) early_offers;
    HR_LIST(hr_arrival) arrivals;
    int last_tag;
    double last_talk;
};

#define REMOVE_AT(list, index)                                                                     \
    remove_at((list).items, &(list).count, index, sizeof(__typeof__(*(list).items)))

static void remove_at(void *items, size_t *count, size_t index, size_t size)
{
    char *gap = (char *)items + index * size;
    memmove(gap, gap + size, (--*count - index) * size);
}

/* The place of the first end whose number is at least `number`. */
static size_t position_of(const hr_exchange *exchange, uint64_t number)
{
    size_t low = 0;
    size_t high = exchange->ends.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (exchange->ends.items[middle]->number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static transfer_end *find_end(const hr_exchange *exchange, uint64_t number)
{
    size_t at = position_of(exchange, number);
    bool found = at < exchange->ends.count && exchange->ends.items[at]->number == number;
    return found ? exchange->ends.items[at] : NULL;
}

static hr_stream *borrow_stream(hr_exchange *exchange)
{
    return exchange->device && !exchange->stream ? hr_stream_acquire(exchange->device)
                                                 : exchange->stream;
}

static void return_stream(hr_exchange *exchange, hr_stream *stream)
{
    if (stream != exchange->stream)
        hr_stream_release(stream);
}

static void leave_device(hr_exchange *exchange, hr_table *table)
{
    hr_stream *stream = borrow_stream(exchange);
    if (stream)
        hr_table_leave_device(stream, table);
    return_stream(exchange, stream);
}

static void free_table(hr_exchange *exchange, hr_table *table)
{
    leave_device(exchange, table);
    hr_table_free(table);
}

static void forget(hr_exchange *exchange, transfer_end *end)
{
    REMOVE_AT(exchange->ends, position_of(exchange, end->number));
    free_table(exchange, &end->table);
    free(end);
}

static void post(hr_exchange *exchange, int to, hr_bytes *message)
{
    if (exchange->phase == DRAINING)
        free(message->items);
    else
        hr_mailbox_post(exchange->mailbox, to, message);
    exchange->last_talk = hr_now();
}

static void tell(hr_exchange *exchange, int to, note what)
{
    hr_bytes message = {0};
    HR_PUT(&message, what);
    post(exchange, to, &message);
}

static void put_layout(hr_bytes *message, const hr_table *table)
{
    HR_PUT(message, table->rows);
    HR_PUT(message, table->fields.count);
    for (size_t i = 0; i < table->fields.count; i++) {
        const hr_field *field = &table->fields.items[i];
        hr_put_text(message, field->name);
        HR_PUT(message, field->type);
        HR_PUT(message, field->width);
    }
}

static hr_status allocate_layout(hr_cursor *cursor, hr_table *table, hr_error *error)
{
    size_t count;
    HR_TAKE(cursor, table->rows);
    HR_TAKE(cursor, count);
    for (size_t i = 0; i < count; i++) {
        const char *name = hr_take_text(cursor);
        hr_type type;
        uint32_t width;
        HR_TAKE(cursor, type);
        HR_TAKE(cursor, width);
        if (!hr_table_add(table, name, type, width, error))
            return HR_NO_MEMORY;
    }
    return HR_OK;
}

static void warn(const hr_exchange *exchange, const char *what, const hr_error *error)
{
    if (exchange->phase == OPEN)
        hr_log_warning("rank %d %s: %s", exchange->place.rank, what, error->text);
}

/* The sender's side. */

static hr_status bring_to_host(hr_exchange *exchange, hr_table *table, hr_error *error)
{
    hr_stream *stream = borrow_stream(exchange);
    hr_status status = HR_OK;
    for (size_t i = 0; i < table->fields.count && status == HR_OK; i++)
        status = hr_field_to_host(stream, &table->fields.items[i], table->rows, error);
    return_stream(exchange, stream);
    leave_device(exchange, table);
    return status;
}

static void offer_nothing(hr_exchange *exchange, transfer_end *end)
{
    tell(exchange, end->peer, (note){end->number, OFFER, NO_DATA});
    forget(exchange, end);
}

static void offer(hr_exchange *exchange, transfer_end *end)
{
    bool linked = hr_turns_reach(exchange->turns, end->peer) && hr_table_bytes(&end->table) > 0;
    end->route = linked ? OVER_NCCL : OVER_MPI;
    end->stage = OFFERED;
    hr_error error;
    if (!linked && bring_to_host(exchange, &end->table, &error) != HR_OK) {
        warn(exchange, "cannot send a table", &error);
        offer_nothing(exchange, end);
        return;
    }
    note what = {end->number, OFFER, (int)end->route};
    hr_bytes message = {0};
    HR_PUT(&message, what);
    put_layout(&message, &end->table);
    post(exchange, end->peer, &message);
}

void hr_exchange_supply(hr_exchange *exchange, uint64_t number, hr_table *table)
{
    transfer_end *end = find_end(exchange, number);
    if (!end || !end->sending || end->stage != ANNOUNCED) {
        if (table)
            free_table(exchange, table);
    } else if (!table) {
        offer_nothing(exchange, end);
    } else {
        end->table = *table;
        *table = (hr_table){0};
        offer(exchange, end);
    }
}

/* Both sides. */

static void start_moving(hr_exchange *exchange, transfer_end *end, int tag)
{
    end->stage = ACCEPTED;
    if (end->route == OVER_MPI) {
        end->flight = (hr_flight){.table = &end->table,
                                  .communicator = hr_mailbox_communicator(exchange->mailbox),
                                  .peer = end->peer,
                                  .tag = tag,
                                  .sending = end->sending};
        HR_PUSH(exchange->flying, end);
    } else if (hr_turns_reach(exchange->turns, end->peer)) {
        hr_turns_add(exchange->turns, (hr_turn){end->number, end->peer, end->sending, &end->table});
    }
}

/* The receiver's side. */

static void report_lost(hr_exchange *exchange, transfer_end *end)
{
    if (!end->reported)
        HR_PUSH(exchange->arrivals, (hr_arrival){.number = end->number, .lost = true});
    end->reported = true;
}

static void deliver(hr_exchange *exchange, transfer_end *end)
{
    if (!end->reported) {
        HR_PUSH(exchange->arrivals, (hr_arrival){.number = end->number, .table = end->table});
        end->table = (hr_table){0};
    }
    forget(exchange, end);
}

static void give_up(hr_exchange *exchange, transfer_end *end)
{
    tell(exchange, end->peer, (note){end->number, RELEASE, 0});
    report_lost(exchange, end);
    forget(exchange, end);
}

/* 0 if every tag is taken. */
static int free_tag(hr_exchange *exchange)
{
    if (exchange->flying.count >= LAST_TAG)
        return 0;
    for (;;) {
        int tag = exchange->last_tag < LAST_TAG ? exchange->last_tag + 1 : HR_FIRST_FREE_TAG;
        exchange->last_tag = tag;
        bool taken = false;
        for (size_t i = 0; i < exchange->flying.count && !taken; i++)
            taken =
                !exchange->flying.items[i]->sending && exchange->flying.items[i]->flight.tag == tag;
        if (!taken)
            return tag;
    }
}

static void answer_offer(hr_exchange *exchange, transfer_end *end, route way, hr_cursor *layout)
{
    if (way == OVER_NCCL && !hr_turns_reach(exchange->turns, end->peer)) {
        tell(exchange, end->peer, (note){end->number, OFFER_AGAIN, 0});
        return;
    }
    int tag = free_tag(exchange);
    hr_error error;
    if (way == NO_DATA || tag == 0) {
        give_up(exchange, end);
    } else if (allocate_layout(layout, &end->table, &error) != HR_OK) {
        warn(exchange, "cannot receive a table", &error);
        give_up(exchange, end);
    } else {
        end->route = way;
        tell(exchange, end->peer, (note){end->number, ACCEPT, tag});
        start_moving(exchange, end, tag);
    }
}

static void deliver_if_confirmed(hr_exchange *exchange, transfer_end *end)
{
    if (end->turn_ended && end->whole) {
        tell(exchange, end->peer, (note){end->number, RELEASE, 0});
        deliver(exchange, end);
    }
}

static void expire(hr_exchange *exchange)
{
    double now = hr_now();
    for (size_t at; (at = position_of(exchange, exchange->unexpired)) < exchange->ends.count;) {
        transfer_end *end = exchange->ends.items[at];
        if (!end->sending && end->deadline > now)
            return;
        exchange->unexpired = end->number + 1;
        if (end->sending)
            continue;
        report_lost(exchange, end);
        if (end->stage != ACCEPTED)
            forget(exchange, end);
    }
}

/* Every rank passes the word on, so each hears it before anything that follows from it. A transfer
 * that was having its turn is lost, and those still waiting for theirs go over MPI. */
static void abandon_nccl(hr_exchange *exchange)
{
    if (hr_turns_members(exchange->turns) == 0)
        return;
    for (int rank = 0; rank < exchange->place.size; rank++)
        if (rank != exchange->place.rank)
            tell(exchange, rank, (note){.kind = ABANDON_NCCL});
    hr_mailbox_flush(exchange->mailbox, HR_MIN(exchange->timeout, longest_flush));
    hr_turns_stop(exchange->turns);
    for (size_t i = exchange->ends.count; i-- > 0;) {
        transfer_end *end = exchange->ends.items[i];
        if (end->sending || end->stage != ACCEPTED || end->route != OVER_NCCL)
            continue;
        if (end->turn_begun || end->reported) {
            give_up(exchange, end);
        } else {
            hr_table_free(&end->table);
            end->stage = ANNOUNCED;
            tell(exchange, end->peer, (note){end->number, OFFER_AGAIN, 0});
        }
    }
}

static void hear_of_transfer(hr_exchange *exchange, transfer_end *end, note heard, hr_cursor *rest)
{
    switch (heard.kind) {
    case OFFER:
        answer_offer(exchange, end, (route)heard.detail, rest);
        break;
    case ACCEPT:
        start_moving(exchange, end, heard.detail);
        break;
    case RELEASE:
        forget(exchange, end);
        break;
    case OFFER_AGAIN:
        offer(exchange, end);
        break;
    case COMMITTED:
        hr_turns_peer_committed(exchange->turns, end->number);
        break;
    case SENT:
        end->whole = true;
        deliver_if_confirmed(exchange, end);
        break;
    case ABANDON_NCCL:
        break;
    }
}

static void hear(void *context, int from, const hr_bytes *message)
{
    hr_exchange *exchange = context;
    hr_cursor cursor = hr_cursor_over(message);
    note heard;
    HR_TAKE(&cursor, heard);
    transfer_end *end = find_end(exchange, heard.number);
    if (exchange->phase == DRAINING && heard.kind != ACCEPT)
        return; /* only a flight that its receiver has begun must still be finished */
    if (heard.kind == ABANDON_NCCL) {
        abandon_nccl(exchange);
    } else if (end) {
        hear_of_transfer(exchange, end, heard, &cursor);
    } else if (heard.kind == OFFER && heard.number >= exchange->unannounced) {
        early_offer early = {.number = heard.number};
        hr_put(&early.message, message->items, message->count);
        HR_PUSH(exchange->early_offers, early);
    } else if (heard.kind == OFFER) {
        tell(exchange, from, (note){heard.number, RELEASE, 0});
    }
}

void hr_exchange_announce(hr_exchange *exchange, hr_transfer transfer)
{
    transfer_end *end = HR_NEW(transfer_end, 1);
    end->number = transfer.number;
    end->sending = transfer.from == exchange->place.rank;
    end->peer = end->sending ? transfer.to : transfer.from;
    end->deadline = hr_now() + exchange->timeout;
    HR_PUSH(exchange->ends, end);
    exchange->unannounced = transfer.number + 1;
    for (size_t i = 0; i < exchange->early_offers.count; i++) {
        early_offer early = exchange->early_offers.items[i];
        if (early.number == transfer.number) {
            REMOVE_AT(exchange->early_offers, i);
            hear(exchange, transfer.from, &early.message);
            free(early.message.items);
            break;
        }
    }
}

static void advance_turns(hr_exchange *exchange)
{
    hr_turn turn;
    hr_error error;
    for (hr_turn_event event; (event = hr_turns_poll(exchange->turns, &turn, &error));) {
        transfer_end *end = find_end(exchange, turn.number);
        if (event == HR_TURN_FAILED) {
            warn(exchange, "abandons NCCL, so transfers go on over MPI", &error);
            abandon_nccl(exchange);
        } else if (event == HR_TURN_COMMITTED) {
            end->turn_begun = true;
            tell(exchange, turn.peer, (note){turn.number, COMMITTED, 0});
        } else if (turn.sending) {
            tell(exchange, turn.peer, (note){turn.number, SENT, 0});
        } else {
            end->turn_ended = true;
            deliver_if_confirmed(exchange, end);
        }
    }
}

static void advance_flights(hr_exchange *exchange)
{
    size_t kept = 0;
    for (size_t i = 0; i < exchange->flying.count; i++) {
        transfer_end *end = exchange->flying.items[i];
        if (!hr_flight_advance(&end->flight))
            exchange->flying.items[kept++] = end;
        else if (end->sending)
            forget(exchange, end);
        else
            deliver(exchange, end);
    }
    exchange->flying.count = kept;
}

static void advance(hr_exchange *exchange)
{
    int from;
    hr_bytes message;
    while (hr_mailbox_receive(exchange->mailbox, &from, &message)) {
        hear(exchange, from, &message);
        free(message.items);
    }
    advance_turns(exchange);
    advance_flights(exchange);
    expire(exchange);
}

bool hr_exchange_poll(hr_exchange *exchange, hr_arrival *arrival)
{
    if (exchange->mailbox && exchange->arrivals.count == 0)
        advance(exchange);
    if (exchange->arrivals.count == 0)
        return false;
    *arrival = exchange->arrivals.items[0];
    REMOVE_AT(exchange->arrivals, 0);
    return true;
}

bool hr_exchange_is_busy(const hr_exchange *exchange)
{
    return exchange->mailbox && (exchange->flying.count > 0 || hr_turns_are_busy(exchange->turns) ||
                                 hr_now() - exchange->last_talk < answer_time);
}

hr_exchange *hr_exchange_open(hr_world *world, hr_device *device, const hr_settings *settings)
{
    hr_exchange *exchange = HR_NEW(hr_exchange, 1);
    exchange->place = hr_world_place(world);
    exchange->timeout = settings->exchange_timeout;
    if (exchange->place.size == 1)
        return exchange;
    exchange->mailbox = hr_mailbox_open();
    exchange->device = device;
    hr_error error;
    if (device && hr_stream_open(device, &exchange->stream, &error) != HR_OK)
        warn(exchange, "will use MPI only", &error);
    bool wants_nccl = exchange->stream && settings->transport != HR_TRANSPORT_MPI;
    exchange->turns = hr_turns_open(world, wants_nccl ? device : NULL, exchange->timeout);
    return exchange;
}

const char *hr_exchange_transport(const hr_exchange *exchange)
{
    int linked = exchange->turns ? hr_turns_members(exchange->turns) : 0;
    if (linked == 0)
        return "mpi";
    return linked == exchange->place.size ? "nccl" : "nccl+mpi";
}

/* Serves the other ranks until all are closing, and then lets the flights land. */
static void wind_down(hr_exchange *exchange)
{
    exchange->phase = CLOSING;
    MPI_Request all_closing;
    MPI_Ibarrier(hr_mailbox_communicator(exchange->mailbox), &all_closing);
    for (double pause = 0; !hr_request_is_done(&all_closing); hr_back_off(&pause)) {
        advance(exchange);
        if (hr_exchange_is_busy(exchange))
            pause = 0;
    }
    exchange->phase = DRAINING;
    hr_turns_stop(exchange->turns);
    hr_mailbox_drain(exchange->mailbox, hear, exchange);
    for (advance_flights(exchange); exchange->flying.count > 0; advance_flights(exchange))
        hr_sleep(100e-6);
    hr_mailbox_close(exchange->mailbox);
    hr_turns_close(exchange->turns);
}

void hr_exchange_close(hr_exchange *exchange)
{
    if (!exchange)
        return;
    if (exchange->mailbox)
        wind_down(exchange);
    while (exchange->ends.count > 0)
        forget(exchange, exchange->ends.items[exchange->ends.count - 1]);
    for (size_t i = 0; i < exchange->early_offers.count; i++)
        free(exchange->early_offers.items[i].message.items);
    for (size_t i = 0; i < exchange->arrivals.count; i++)
        hr_table_free(&exchange->arrivals.items[i].table);
    hr_stream_close(exchange->stream);
    free(exchange->ends.items);
    free(exchange->flying.items);
    free(exchange->early_offers.items);
    free(exchange->arrivals.items);
    free(exchange);
}
