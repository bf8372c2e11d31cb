#include "run/plan/schedule.h"

#include <stdlib.h>

#include "base/memory.h"

#define NONE UINT32_MAX

/* Moving a held unit to an idle rank costs a second decode; this many units pay for one move. */
enum { UNITS_PER_MOVE = 12 };

typedef enum {
    /* States with a queue on the unit's rank. */
    TO_LEND,
    WAITING,
    READY,
    READY_DROPPED,
    QUEUE_COUNT,

    UNTOUCHED = QUEUE_COUNT,
    LOADING,
    DROPPED,
    RELOADING,
    COMPUTING,
    OVER,
} unit_state;

/* What a unit in each state takes of its rank. */
static const struct {
    bool held, working, busy, owed;
} takes[OVER + 1] = {
    [LOADING] = {.held = true, .busy = true, .owed = true},
    [WAITING] = {.held = true, .owed = true},
    [READY] = {.held = true, .owed = true},
    [DROPPED] = {.owed = true},
    [READY_DROPPED] = {.owed = true},
    [RELOADING] = {.held = true, .working = true, .busy = true, .owed = true},
    [COMPUTING] = {.held = true, .working = true, .busy = true, .owed = true},
};

/* Linked by index, as there can be millions. */
typedef struct {
    uint32_t item, previous, next;
    int rank, rim_rank;
    uint8_t state;
} unit;

typedef struct {
    uint32_t first_unit;
    uint32_t unloaded_parts, open_parts;
    uint32_t unloaded_items; /* of itself and its neighbours */
    uint32_t open_items;     /* the wanted ones among those, until they are over */
    bool given_up;
} item_progress;

typedef struct {
    uint32_t first, last;
} queue;

typedef struct {
    uint32_t next, end; /* its stretch of the route */
    queue queues[QUEUE_COUNT];
    int busy;
    int64_t used_bytes, waiting_bytes;
    int64_t owed_rows; /* in its stretch and its unfinished units */
} rank_progress;

struct hr_schedule {
    hr_schedule_spec spec;
    unit *units;
    uint32_t unit_count;
    item_progress *items;
    rank_progress *ranks;
    HR_LIST(uint32_t) route; /* the wanted units */
    size_t moves_left;
    bool someone_starves; /* a rank has nothing to do but wait for others' loads */
};

static const hr_item *item_of(const hr_schedule *schedule, uint32_t index)
{
    return &schedule->spec.items[schedule->units[index].item];
}

/* Even an empty unit costs something. */
static int64_t cost_of(const hr_schedule *schedule, uint32_t index)
{
    const hr_item *item = item_of(schedule, index);
    return (int64_t)(item->rows / item->parts) + 1000;
}

/* Position 0 is the item itself, and the next `neighbour_count` are its neighbours. */
static uint32_t around(const hr_schedule *schedule, uint32_t item, uint32_t position)
{
    size_t first = schedule->spec.items[item].first_neighbour;
    return position == 0 ? item : schedule->spec.neighbours[first + position - 1];
}

static void enqueue(hr_schedule *schedule, queue *into, uint32_t index)
{
    schedule->units[index].previous = into->last;
    schedule->units[index].next = NONE;
    *(into->last == NONE ? &into->first : &schedule->units[into->last].next) = index;
    into->last = index;
}

static void dequeue(hr_schedule *schedule, queue *from, uint32_t index)
{
    const unit *own = &schedule->units[index];
    *(own->previous == NONE ? &from->first : &schedule->units[own->previous].next) = own->next;
    *(own->next == NONE ? &from->last : &schedule->units[own->next].previous) = own->previous;
}

/* Adds the unit to its rank's books (sign 1) or takes it off them (-1). */
static void book(hr_schedule *schedule, uint32_t index, int sign)
{
    const hr_item *item = item_of(schedule, index);
    unit_state state = schedule->units[index].state;
    rank_progress *rank = &schedule->ranks[schedule->units[index].rank];
    int64_t bytes =
        (int64_t)(takes[state].held * item->held_bytes + takes[state].working * item->work_bytes);
    rank->used_bytes += sign * bytes;
    rank->waiting_bytes += state == WAITING ? sign * bytes : 0;
    rank->owed_rows += takes[state].owed ? sign * cost_of(schedule, index) : 0;
    rank->busy += sign * takes[state].busy;
    if (state < QUEUE_COUNT)
        (sign > 0 ? enqueue : dequeue)(schedule, &rank->queues[state], index);
}

static void move(hr_schedule *schedule, uint32_t index, unit_state state, int rank)
{
    book(schedule, index, -1);
    schedule->units[index].state = (uint8_t)state;
    schedule->units[index].rank = rank;
    book(schedule, index, 1);
}

static void become(hr_schedule *schedule, uint32_t index, unit_state state)
{
    move(schedule, index, state, schedule->units[index].rank);
}

static void act(const hr_schedule *schedule, hr_action action, uint32_t index)
{
    const unit *own = &schedule->units[index];
    schedule->spec.act(schedule->spec.context, action, index,
                       action == HR_DO_RELEASE ? own->rim_rank : own->rank);
}

static void drop(hr_schedule *schedule, uint32_t index)
{
    act(schedule, HR_DO_DROP, index);
    become(schedule, index, schedule->units[index].state == READY ? READY_DROPPED : DROPPED);
}

/* What follows when loads and computes end. */

static void release_if_unneeded(hr_schedule *schedule, uint32_t item)
{
    const item_progress *progress = &schedule->items[item];
    if (progress->open_items > 0 || progress->unloaded_parts > 0)
        return;
    for (uint32_t part = 0; part < schedule->spec.items[item].parts; part++)
        act(schedule, HR_DO_RELEASE, progress->first_unit + part);
}

static void close_unit(hr_schedule *schedule, uint32_t index)
{
    uint32_t item = schedule->units[index].item;
    become(schedule, index, OVER);
    if (!schedule->spec.items[item].wanted || --schedule->items[item].open_parts > 0)
        return;
    for (uint32_t i = 0; i <= schedule->spec.items[item].neighbour_count; i++) {
        uint32_t other = around(schedule, item, i);
        schedule->items[other].open_items--;
        release_if_unneeded(schedule, other);
    }
}

/* Moves each of the item's units that is in state `from`; rank -1 leaves them where they are. */
static void move_parts(hr_schedule *schedule, uint32_t item, unit_state from, unit_state to,
                       int rank)
{
    uint32_t first = schedule->items[item].first_unit;
    for (uint32_t index = first; index < first + schedule->spec.items[item].parts; index++)
        if (schedule->units[index].state == from)
            move(schedule, index, to, rank < 0 ? schedule->units[index].rank : rank);
}

static void item_loaded(hr_schedule *schedule, uint32_t item, int rank)
{
    bool needs_lenders = schedule->spec.items[item].wanted && !schedule->items[item].given_up;
    for (uint32_t i = 0; i <= schedule->spec.items[item].neighbour_count; i++) {
        uint32_t other = around(schedule, item, i);
        if (needs_lenders && !schedule->spec.items[other].wanted)
            move_parts(schedule, other, UNTOUCHED, TO_LEND, rank);
        if (--schedule->items[other].unloaded_items == 0) {
            move_parts(schedule, other, WAITING, READY, -1);
            move_parts(schedule, other, DROPPED, READY_DROPPED, -1);
        }
    }
}

static void unit_loaded(hr_schedule *schedule, uint32_t index)
{
    uint32_t item = schedule->units[index].item;
    int rank = schedule->units[index].rank;
    item_progress *progress = &schedule->items[item];
    bool wanted = schedule->spec.items[item].wanted;
    become(schedule, index, WAITING);
    if (--progress->unloaded_parts == 0) {
        item_loaded(schedule, item, rank);
        release_if_unneeded(schedule, item);
    }
    if (!wanted || progress->given_up) {
        if (wanted)
            act(schedule, HR_DO_DROP, index);
        close_unit(schedule, index);
    }
    /* The oldest has been passed by the curve, and so has longest to wait. */
    rank_progress *holder = &schedule->ranks[rank];
    while (holder->waiting_bytes > (int64_t)(schedule->spec.ranks[rank].memory / 2) &&
           holder->queues[WAITING].first != holder->queues[WAITING].last)
        drop(schedule, holder->queues[WAITING].first);
}

void hr_schedule_ended(hr_schedule *schedule, uint32_t index)
{
    const unit *own = &schedule->units[index];
    if (own->state == LOADING) {
        unit_loaded(schedule, index);
    } else if (own->state == COMPUTING) {
        close_unit(schedule, index);
    } else if (schedule->items[own->item].given_up) {
        act(schedule, HR_DO_DROP, index);
        close_unit(schedule, index);
    } else {
        become(schedule, index, COMPUTING);
        act(schedule, HR_DO_COMPUTE, index);
    }
}

void hr_schedule_give_up(hr_schedule *schedule, uint32_t item)
{
    schedule->items[item].given_up = true;
    uint32_t first = schedule->items[item].first_unit;
    for (uint32_t index = first; index < first + schedule->spec.items[item].parts; index++) {
        const unit *own = &schedule->units[index];
        if (own->state == WAITING || own->state == READY)
            drop(schedule, index);
        if (own->state == DROPPED || own->state == READY_DROPPED)
            close_unit(schedule, index);
    }
}

/* Handing out. */

/* A busy rank waits for room. An idle one drops what it must, other than `spared`, and then goes
 * ahead whether or not that was enough. */
static bool make_room(hr_schedule *schedule, int rank, uint64_t bytes, uint32_t spared)
{
    rank_progress *own = &schedule->ranks[rank];
    while ((uint64_t)own->used_bytes + bytes > schedule->spec.ranks[rank].memory) {
        if (own->busy > 0)
            return false;
        uint32_t victim = own->queues[WAITING].first;
        victim = victim != NONE ? victim : own->queues[READY].last;
        if (victim == NONE || victim == spared)
            break;
        drop(schedule, victim);
    }
    return true;
}

static bool start_compute(hr_schedule *schedule, int rank, uint32_t index)
{
    if (!make_room(schedule, rank, item_of(schedule, index)->work_bytes, index))
        return false;
    become(schedule, index, COMPUTING);
    act(schedule, HR_DO_COMPUTE, index);
    return true;
}

static bool start_reload(hr_schedule *schedule, int rank, uint32_t index)
{
    const hr_item *item = item_of(schedule, index);
    if (!make_room(schedule, rank, item->held_bytes + item->work_bytes, NONE))
        return false;
    move(schedule, index, RELOADING, rank);
    act(schedule, HR_DO_RELOAD, index);
    return true;
}

static bool start_load(hr_schedule *schedule, int rank, uint32_t index)
{
    if (!make_room(schedule, rank, item_of(schedule, index)->held_bytes, NONE))
        return false;
    schedule->units[index].rim_rank = rank;
    move(schedule, index, LOADING, rank);
    act(schedule, HR_DO_LOAD, index);
    return true;
}

static bool load_next_of_stretch(hr_schedule *schedule, int rank)
{
    rank_progress *own = &schedule->ranks[rank];
    uint32_t index = schedule->route.items[own->next];
    if (!start_load(schedule, rank, index))
        return false;
    own->next++;
    own->owed_rows -= cost_of(schedule, index);
    return true;
}

static bool has_stretch(const rank_progress *rank)
{
    return rank->next < rank->end;
}

static bool has_ready_unit(const rank_progress *rank)
{
    return rank->queues[READY].first != NONE || rank->queues[READY_DROPPED].first != NONE;
}

static rank_progress *most_indebted(hr_schedule *schedule, bool (*has)(const rank_progress *))
{
    rank_progress *most = NULL;
    for (int i = 0; i < schedule->spec.rank_count; i++)
        if (has(&schedule->ranks[i]) && (!most || schedule->ranks[i].owed_rows > most->owed_rows))
            most = &schedule->ranks[i];
    return most;
}

/* Takes from the far end of another's stretch until the two owe about the same. */
static bool take_stretch(hr_schedule *schedule, rank_progress *thief)
{
    rank_progress *victim = most_indebted(schedule, has_stretch);
    if (!victim)
        return false;
    thief->next = thief->end = victim->end;
    while (has_stretch(victim)) {
        int64_t cost = cost_of(schedule, schedule->route.items[victim->end - 1]);
        if (thief->owed_rows + cost >= victim->owed_rows)
            break;
        thief->next = --victim->end;
        thief->owed_rows += cost;
        victim->owed_rows -= cost;
    }
    return has_stretch(thief);
}

static bool take_ready_unit(hr_schedule *schedule, int rank)
{
    rank_progress *victim = most_indebted(schedule, has_ready_unit);
    if (!victim)
        return false;
    if (victim->queues[READY_DROPPED].last == NONE) {
        uint32_t held = victim->queues[READY].last;
        if (schedule->moves_left == 0 ||
            victim->owed_rows < schedule->ranks[rank].owed_rows + 3 * cost_of(schedule, held))
            return false;
        schedule->moves_left--;
        drop(schedule, held);
    }
    return start_reload(schedule, rank, victim->queues[READY_DROPPED].last);
}

static bool hand_out_one(hr_schedule *schedule, int rank)
{
    rank_progress *own = &schedule->ranks[rank];
    const hr_rank_limits *limits = &schedule->spec.ranks[rank];
    if (own->busy >= limits->depth)
        return false;
    /* Computing comes first, as it frees memory and saves work, unless others wait for loads. */
    if (schedule->someone_starves && has_stretch(own) &&
        (uint64_t)own->used_bytes < limits->memory / 2 && load_next_of_stretch(schedule, rank))
        return true;
    if (own->queues[READY].first != NONE)
        return start_compute(schedule, rank, own->queues[READY].first);
    if (own->queues[READY_DROPPED].first != NONE)
        return start_reload(schedule, rank, own->queues[READY_DROPPED].first);
    if (own->queues[TO_LEND].first != NONE)
        return start_load(schedule, rank, own->queues[TO_LEND].first);
    if (has_stretch(own) || take_stretch(schedule, own))
        return load_next_of_stretch(schedule, rank);
    return own->busy == 0 && take_ready_unit(schedule, rank);
}

void hr_schedule_hand_out(hr_schedule *schedule)
{
    /* One at a time in turn, so that few units still spread over all ranks. */
    for (bool handed_out = true; handed_out;) {
        handed_out = false;
        bool someone_starves = false;
        for (int rank = 0; rank < schedule->spec.rank_count; rank++) {
            const rank_progress *own = &schedule->ranks[rank];
            if (hand_out_one(schedule, rank))
                handed_out = true;
            else if (!has_stretch(own) && !has_ready_unit(own) &&
                     own->busy < schedule->spec.ranks[rank].depth &&
                     own->queues[WAITING].first != NONE)
                someone_starves = true;
        }
        schedule->someone_starves = someone_starves;
    }
}

/* Setting up. */

static void number_units(hr_schedule *schedule)
{
    for (uint32_t i = 0; i < schedule->spec.item_count; i++) {
        const hr_item *item = &schedule->spec.items[i];
        item_progress *progress = &schedule->items[i];
        progress->first_unit = schedule->unit_count;
        progress->unloaded_parts = progress->open_parts = item->parts;
        for (uint32_t part = 0; part < item->parts; part++)
            schedule->units[schedule->unit_count++] = (unit){.item = i, .state = UNTOUCHED};
        uint32_t sharers = HR_MAX(item->sharers, 1);
        for (uint32_t sharer = 0; item->wanted && sharer < sharers; sharer++)
            for (uint32_t part = sharer; part < item->parts; part += sharers)
                HR_PUSH(schedule->route, progress->first_unit + part);
        for (uint32_t j = 0; j <= item->neighbour_count; j++) {
            const hr_item *other = &schedule->spec.items[around(schedule, i, j)];
            progress->unloaded_items += other->parts > 0;
            progress->open_items += other->wanted;
        }
    }
}

static void divide_route(hr_schedule *schedule)
{
    int64_t left = 0;
    for (size_t i = 0; i < schedule->route.count; i++)
        left += cost_of(schedule, schedule->route.items[i]);
    uint32_t position = 0;
    for (int i = 0; i < schedule->spec.rank_count; i++) {
        rank_progress *rank = &schedule->ranks[i];
        for (int state = 0; state < QUEUE_COUNT; state++)
            rank->queues[state] = (queue){NONE, NONE};
        int64_t share = left / (schedule->spec.rank_count - i);
        for (rank->next = position; position < schedule->route.count; position++) {
            int64_t cost = cost_of(schedule, schedule->route.items[position]);
            if (rank->owed_rows > 0 && rank->owed_rows + cost / 2 > share)
                break;
            rank->owed_rows += cost;
        }
        rank->end = position;
        left -= rank->owed_rows;
    }
}

hr_schedule *hr_schedule_create(const hr_schedule_spec *spec)
{
    size_t unit_count = 0;
    for (size_t i = 0; i < spec->item_count; i++)
        unit_count += spec->items[i].parts;
    hr_schedule *schedule = HR_NEW(hr_schedule, 1);
    schedule->spec = *spec;
    schedule->units = HR_NEW(unit, unit_count);
    schedule->items = HR_NEW(item_progress, spec->item_count);
    schedule->ranks = HR_NEW(rank_progress, (size_t)spec->rank_count);
    number_units(schedule);
    divide_route(schedule);
    schedule->moves_left = schedule->route.count / UNITS_PER_MOVE;
    return schedule;
}

void hr_schedule_destroy(hr_schedule *schedule)
{
    free(schedule->units);
    free(schedule->items);
    free(schedule->ranks);
    free(schedule->route.items);
    free(schedule);
}

uint32_t hr_schedule_unit_count(const hr_schedule *schedule)
{
    return schedule->unit_count;
}

uint32_t hr_schedule_first_unit(const hr_schedule *schedule, uint32_t item)
{
    return schedule->items[item].first_unit;
}

uint32_t hr_schedule_item_of(const hr_schedule *schedule, uint32_t index)
{
    return schedule->units[index].item;
}
