#include "run/ranks/turns.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "kernels/device/link.h"
#include "run/ranks/mailbox.h"

/* The link's two buffers take at most a sixteenth of any member's budget. */
enum { LINK_BUFFER_BYTES = 16 << 20, BUDGETS_PER_BUFFER = 32 };

typedef struct {
    hr_turn turn;
    bool peer_committed;
} queued_turn;

struct hr_turns {
    int rank;
    hr_link *link; /* NULL if this rank is not linked */
    int members;
    size_t buffer_bytes;
    int *member_of; /* by rank; -1 for none */
    HR_LIST(queued_turn) queue;
    enum { FREE, COMMITTED, MOVING } state;
    queued_turn current;
};

typedef struct {
    size_t budget; /* 0 without a GPU */
    unsigned char uuid[16];
} candidate;

/* NCCL refuses two members on one GPU. */
static void choose_members(hr_turns *turns, hr_world *world, const hr_device *device)
{
    int size = hr_world_place(world).size;
    candidate mine = {.budget = device ? hr_device_budget(device) : 0};
    if (device)
        memcpy(mine.uuid, hr_device_about(device)->uuid, sizeof mine.uuid);
    candidate *all = hr_world_gather(world, &mine, sizeof mine);
    turns->buffer_bytes = LINK_BUFFER_BYTES;
    turns->member_of = HR_NEW(int, (size_t)size);
    for (int rank = 0; rank < size; rank++) {
        bool is_first = all[rank].budget > 0;
        for (int earlier = 0; earlier < rank && is_first; earlier++)
            is_first = memcmp(all[earlier].uuid, all[rank].uuid, sizeof mine.uuid) != 0;
        turns->member_of[rank] = is_first ? turns->members++ : -1;
        if (is_first)
            turns->buffer_bytes =
                HR_MIN(turns->buffer_bytes, all[rank].budget / BUDGETS_PER_BUFFER);
    }
    free(all);
}

static hr_status agree_naming_rank(hr_world *world, hr_status status, hr_error *error)
{
    if (status != HR_OK)
        hr_error_prefix(error, "rank %d", hr_world_place(world).rank);
    return hr_world_agree(world, status, error);
}

typedef struct {
    hr_mailbox *mailbox;
    bool heard;
} alarm_bell;

static bool has_rung(void *context)
{
    alarm_bell *bell = context;
    int from;
    hr_bytes message;
    if (hr_mailbox_receive(bell->mailbox, &from, &message)) {
        free(message.items);
        bell->heard = true;
    }
    return bell->heard;
}

/* A member that fails tells the others, which would otherwise wait for it to their deadline. Its
 * link stays open until all have heard. */
static hr_status join(hr_turns *turns, hr_world *world, hr_device *device,
                      hr_link_settings settings, hr_error *error)
{
    alarm_bell bell = {.mailbox = hr_mailbox_open()};
    settings.is_called_off = has_rung;
    settings.context = &bell;
    hr_status status =
        settings.member >= 0 ? hr_link_open(device, &settings, &turns->link, error) : HR_OK;
    if (bell.heard)
        status = HR_OK; /* so that the rank that rang gives the cause */
    for (int rank = 0; status != HR_OK && rank < hr_world_place(world).size; rank++)
        hr_mailbox_post(bell.mailbox, rank, &(hr_bytes){0});
    hr_mailbox_drain(bell.mailbox, NULL, NULL);
    hr_mailbox_close(bell.mailbox);
    return agree_naming_rank(world, status, error);
}

static hr_status open_link(hr_turns *turns, hr_world *world, hr_device *device, double timeout,
                           hr_error *error)
{
    hr_link_settings settings = {.member = turns->member_of[turns->rank],
                                 .members = turns->members,
                                 .buffer_bytes = turns->buffer_bytes,
                                 .timeout = timeout,
                                 .patience = 3 + 2 * timeout};
    hr_status status = HR_OK;
    if (settings.member >= 0 && !hr_link_is_available(error))
        status = HR_BAD_USAGE;
    else if (settings.member == 0)
        status = hr_link_new_id(&settings.id, error);
    HR_TRY(agree_naming_rank(world, status, error));

    hr_link_id *ids = hr_world_gather(world, &settings.id, sizeof settings.id);
    int first = 0;
    while (turns->member_of[first] != 0)
        first++;
    settings.id = ids[first];
    free(ids);
    return join(turns, world, device, settings, error);
}

hr_turns *hr_turns_open(hr_world *world, hr_device *device, double timeout)
{
    hr_turns *turns = HR_NEW(hr_turns, 1);
    turns->rank = hr_world_place(world).rank;
    choose_members(turns, world, device);
    hr_error error;
    if (turns->members < 2) {
        turns->members = 0;
    } else if (open_link(turns, world, device, timeout, &error) != HR_OK) {
        if (turns->rank == 0)
            hr_log_warning("NCCL cannot start, so transfers go over MPI: %s", error.text);
        hr_turns_stop(turns);
    }
    return turns;
}

void hr_turns_stop(hr_turns *turns)
{
    if (turns->link)
        hr_link_close(turns->link);
    turns->link = NULL;
    turns->members = 0;
    turns->queue.count = 0;
    turns->state = FREE;
}

void hr_turns_close(hr_turns *turns)
{
    hr_turns_stop(turns);
    free(turns->member_of);
    free(turns->queue.items);
    free(turns);
}

int hr_turns_members(const hr_turns *turns)
{
    return turns->members;
}

bool hr_turns_reach(const hr_turns *turns, int peer)
{
    return turns->link && turns->member_of[peer] >= 0;
}

void hr_turns_add(hr_turns *turns, hr_turn turn)
{
    HR_PUSH(turns->queue, (queued_turn){.turn = turn});
}

void hr_turns_peer_committed(hr_turns *turns, uint64_t number)
{
    if (turns->state == COMMITTED && turns->current.turn.number == number)
        turns->current.peer_committed = true;
    for (size_t i = 0; i < turns->queue.count; i++)
        if (turns->queue.items[i].turn.number == number)
            turns->queue.items[i].peer_committed = true;
}

/* A lower rank that is already waiting comes before a transfer that this rank would begin. */
static bool commit_to_next(hr_turns *turns)
{
    queued_turn *queue = turns->queue.items;
    size_t count = turns->queue.count;
    size_t next = count;
    for (size_t i = 0; i < count; i++) {
        if (queue[i].peer_committed) {
            next = i;
            break;
        }
        if (next == count && queue[i].turn.peer > turns->rank)
            next = i;
    }
    if (next == count)
        return false;
    turns->current = queue[next];
    turns->state = COMMITTED;
    memmove(&queue[next], &queue[next + 1], (--turns->queue.count - next) * sizeof *queue);
    return true;
}

hr_turn_event hr_turns_poll(hr_turns *turns, hr_turn *turn, hr_error *error)
{
    if (turns->state == FREE) {
        if (!commit_to_next(turns))
            return HR_TURN_NOTHING;
        *turn = turns->current.turn;
        return HR_TURN_COMMITTED;
    }
    *turn = turns->current.turn;
    if (turns->state == COMMITTED) {
        if (!turns->current.peer_committed)
            return HR_TURN_NOTHING;
        hr_link_end end = {turns->member_of[turn->peer], turn->table};
        hr_link_end none = {0};
        hr_link_start(turns->link, turn->sending ? end : none, turn->sending ? none : end);
        turns->state = MOVING;
    }
    hr_link_state state = hr_link_poll(turns->link, error);
    if (state != HR_LINK_IDLE)
        return state == HR_LINK_FAILED ? HR_TURN_FAILED : HR_TURN_NOTHING;
    turns->state = FREE;
    return HR_TURN_ENDED;
}

bool hr_turns_are_busy(const hr_turns *turns)
{
    return turns->state != FREE || turns->queue.count > 0;
}
