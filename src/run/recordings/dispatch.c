#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "run/recordings/round.h"
#include "run/recordings/storage.h"

enum { THREAD_WEIGHT = 4, MOST_FINISHED_AT_ONCE = 64, ROWS_THAT_FILL_A_DEVICE = 1 << 20 };

int hr_task_weight(const hr_pipeline *pipeline, hr_message_kind order)
{
    return pipeline->source->has_pictures && (order == HR_ORDER_BODY || order == HR_ORDER_CUT)
               ? THREAD_WEIGHT
               : 1;
}

uint64_t hr_held_to_finish(const hr_recording_round *round, const hr_wanted_recording *one)
{
    const hr_pipeline *pipeline = hr_pipeline_of(round, one);
    uint64_t per_row = 0;
    for (size_t i = 0; i < pipeline->stages.count; i++)
        per_row += pipeline->stages.items[i].held_per_row;
    return per_row * one->live->cut.decoding.most_rows;
}

void hr_count_recording_task(hr_recording_round *round, uint32_t number, int change)
{
    hr_wanted_recording *one = &round->wanted.items[number];
    round->tasks += (size_t)change;
    one->tasks += (uint32_t)change;
    one->record->facts.in_flight = one->tasks > 0;
    if (one->tasks == (change > 0))
        hr_ledger_note(&round->coordinator->ledger, round->judges[one->pipeline].section,
                       one->record);
}

static void send(hr_recording_round *round, uint32_t number, int rank, hr_message_kind kind,
                 hr_bytes message)
{
    round->ranks[rank].load +=
        hr_task_weight(hr_pipeline_of(round, &round->wanted.items[number]), kind);
    hr_send(round->coordinator, rank, message);
    hr_count_recording_task(round, number, 1);
}

static hr_key key_of(const hr_recording_round *round, const hr_wanted_recording *one)
{
    return hr_key_for(&round->judges[one->pipeline], one->record,
                      hr_outcome_hashes(&round->books[one->pipeline], one->record)[round->level]);
}

static bool give_cut(hr_recording_round *round, int rank)
{
    if (round->to_retry.count == 0 && round->next_wanted == round->wanted.count)
        return false;
    uint32_t number = round->to_retry.count > 0 ? round->to_retry.items[--round->to_retry.count]
                                                : (uint32_t)round->next_wanted++;
    const hr_wanted_recording *one = &round->wanted.items[number];
    hr_cut_order order = {one->pipeline,          number,
                          round->level,           key_of(round, one),
                          one->record->facts.key, one->record->companions[HR_DECODING]};
    hr_bytes message = HR_MESSAGE(HR_ORDER_CUT, order);
    hr_put_input(&message, round->judges[one->pipeline].section, one->record);
    send(round, number, rank, HR_ORDER_CUT, message);
    return true;
}

static void send_segment(hr_recording_round *round, hr_message_kind kind, hr_segment_order order,
                         int rank)
{
    const hr_wanted_recording *one = &round->wanted.items[order.number];
    order.pipeline = one->pipeline;
    order.decoding = one->live->cut.decoding;
    order.slots = one->live->segments[order.segment].slots;
    hr_bytes message = HR_MESSAGE(kind, order);
    hr_put_input(&message, round->judges[one->pipeline].section, one->record);
    hr_put_bytes(&message, &one->live->segments[order.segment].bytes);
    if (kind == HR_ORDER_SEAM)
        hr_put_bytes(&message, &one->live->segments[order.segment - 1].bytes);
    send(round, order.number, rank, kind, message);
    round->coordinator->computed_any = true;
}

/* With too few segments to go round, a decoder may have the threads that would be idle. */
static int decoder_threads(const hr_recording_round *round, const hr_cut_recording_state *live,
                           int rank)
{
    size_t ranks = (size_t)round->coordinator->ranks;
    size_t open = round->wanted.count - round->ended;
    size_t each = HR_DIVIDE_UP(HR_MAX(open, live->cut.decoding.segments), ranks);
    return (int)HR_MAX((size_t)round->coordinator->offers[rank].threads / each, 1);
}

static void order_body(hr_recording_round *round, uint32_t number, uint32_t index, int rank)
{
    const hr_cut_recording_state *live = round->wanted.items[number].live;
    const hr_segment *segment = &live->segments[index];
    hr_segment_order order = {.number = number,
                              .segment = index,
                              .threads = decoder_threads(round, live, rank),
                              .keep_first = segment->lacks & HR_LACKS_SEAM,
                              .keep_last = index + 1 < live->cut.decoding.segments &&
                                           segment[1].lacks & HR_LACKS_SEAM};
    send_segment(round, HR_ORDER_BODY, order, rank);
}

void hr_order_seam_if_ready(hr_recording_round *round, uint32_t number, uint32_t segment,
                            int spare_rank)
{
    hr_cut_recording_state *live = round->wanted.items[number].live;
    if (segment >= live->cut.decoding.segments || round->coordinator->stopping)
        return;
    hr_segment *own = &live->segments[segment];
    if (own->lacks != HR_LACKS_SEAM || own->seam_ordered || own[-1].lacks & HR_LACKS_BODY)
        return;
    own->seam_ordered = true;
    hr_segment_order order = {
        .number = number, .segment = segment, .threads = 1, .from = own[-1].rank};
    int rank = own->rank >= 0 ? own->rank : order.from;
    rank = rank >= 0 ? rank : spare_rank;
    if (order.from >= 0 && order.from != rank) {
        order.transfer = ++round->coordinator->transfers;
        hr_pass_frame_order pass = {number, segment - 1, rank, order.transfer};
        hr_send(round->coordinator, order.from, HR_MESSAGE(HR_ORDER_PASS_FRAME, pass));
    }
    send_segment(round, HR_ORDER_SEAM, order, rank);
}

/* Leaves the queue empty, or with a lacking body at its head. */
static void skip_needless(const hr_recording_round *round, hr_rank_queue *queue)
{
    while (queue->stretches.count > 0) {
        hr_stretch *head = queue->stretches.items;
        const hr_wanted_recording *one = &round->wanted.items[head->number];
        bool is_open = one->live && !one->abandoned;
        while (is_open && head->first < head->end &&
               !(one->live->segments[head->first].lacks & HR_LACKS_BODY))
            head->first++;
        if (is_open && head->first < head->end)
            return;
        memmove(head, head + 1, --queue->stretches.count * sizeof *head);
    }
}

static bool give_body(hr_recording_round *round, int rank)
{
    hr_rank_queue *queue = &round->ranks[rank];
    skip_needless(round, queue);
    if (queue->stretches.count == 0)
        return false;
    order_body(round, queue->stretches.items[0].number, queue->stretches.items[0].first++, rank);
    return true;
}

static bool steal(hr_recording_round *round, int thief)
{
    hr_stretch *longest = NULL;
    for (hr_rank_queue *queue = round->ranks; queue < round->ranks + round->coordinator->ranks;
         queue++)
        for (hr_stretch *one = queue->stretches.items;
             one < queue->stretches.items + queue->stretches.count; one++)
            if (one->end - one->first > (longest ? longest->end - longest->first : 0))
                longest = one;
    if (!longest)
        return false;
    hr_stretch taken = {longest->number, longest->first + (longest->end - longest->first) / 2,
                        longest->end};
    longest->end = taken.first;
    HR_PUSH(round->ranks[thief].stretches, taken);
    return true;
}

static void put_finish_item(hr_recording_round *round, uint32_t number, hr_bytes *message)
{
    const hr_wanted_recording *one = &round->wanted.items[number];
    const hr_cut_recording_state *live = one->live;
    HR_LIST(uint64_t) parts = {0};
    bool has_seams = hr_has_seams(hr_pipeline_of(round, one));
    for (const hr_segment *segment = live->segments;
         segment < live->segments + live->cut.decoding.segments; segment++) {
        if (has_seams && segment > live->segments)
            HR_PUSH(parts, hr_seam_id(live->cut.decoding, &segment->bytes, &segment[-1].bytes));
        HR_PUSH(parts, hr_body_id(live->cut.decoding, &segment->bytes, segment == live->segments));
    }
    hr_finish_item item = {number,
                           (uint32_t)parts.count,
                           key_of(round, one),
                           one->record->facts.stamp,
                           live->cut.decoding,
                           live->cut.wide_in_result};
    HR_PUT(message, item);
    hr_put_input(message, round->judges[one->pipeline].section, one->record);
    hr_put_bytes(message, &live->description);
    hr_put(message, parts.items, parts.count * sizeof *parts.items);
    free(parts.items);
    hr_count_recording_task(round, number, 1);
}

/* How many of the ready, from the first, a rank should finish now. A device gets short tables many
 * at a time, so they are left to gather while more are on their way. */
static size_t ready_batch(const hr_recording_round *round, int rank)
{
    const hr_wanted_recording *first = &round->wanted.items[round->ready.items[0]];
    if (!round->coordinator->offers[rank].has_device ||
        hr_pipeline_of(round, first)->source->has_pictures)
        return 1;
    uint64_t rows = 0;
    for (size_t count = 0; count < round->ready.count; count++) {
        const hr_wanted_recording *one = &round->wanted.items[round->ready.items[count]];
        rows += one->record->facts.probe.rows;
        if (count == MOST_FINISHED_AT_ONCE || rows > ROWS_THAT_FILL_A_DEVICE ||
            one->record->suspect || one->pipeline != first->pipeline ||
            key_of(round, one).neighbours != key_of(round, first).neighbours)
            return HR_MAX(count, 1);
    }
    return round->next_wanted == round->wanted.count && round->ranks[rank].load == 0 &&
                   round->ranks[rank].stretches.count == 0
               ? round->ready.count
               : 0;
}

/* One that exceeds the rank's memory by itself is finished alone. */
static bool reserve_memory(hr_recording_round *round, int rank, const hr_wanted_recording *one)
{
    uint64_t needed = hr_held_to_finish(round, one), *held = &round->ranks[rank].held;
    uint64_t memory = round->coordinator->offers[rank].memory;
    if (needed > 0 && *held > 0 && *held + needed > memory)
        return false;
    if (needed > memory)
        hr_log_warning("%s: finishing it takes about %s, which is more than --memory",
                       one->record->name, hr_size_text((double)needed).text);
    *held += needed;
    return true;
}

static bool give_finish(hr_recording_round *round, int rank)
{
    size_t count = round->ready.count > 0 ? ready_batch(round, rank) : 0;
    if (count == 0)
        return false;
    const hr_wanted_recording *first = &round->wanted.items[round->ready.items[0]];
    if (!reserve_memory(round, rank, first)) /* only tables, which hold nothing, share an order */
        return false;
    const hr_outcome_book *book = &round->books[first->pipeline];
    hr_finish_order order = {first->pipeline, (uint32_t)count, round->level};
    hr_bytes message = HR_MESSAGE(HR_ORDER_FINISH, order);
    hr_put_outcomes(&message, book, first->record, round->level);
    hr_put(&message, hr_outcome_hashes(book, first->record),
           (size_t)(round->level + 1) * sizeof(uint64_t));
    for (size_t i = 0; i < count; i++)
        put_finish_item(round, round->ready.items[i], &message);
    round->ready.count -= count;
    memmove(round->ready.items, round->ready.items + count,
            round->ready.count * sizeof *round->ready.items);
    round->ranks[rank].load += hr_task_weight(book->pipeline, HR_ORDER_FINISH);
    hr_send(round->coordinator, rank, message);
    round->coordinator->computed_any = true;
    return true;
}

static bool give_one(hr_recording_round *round, int rank)
{
    skip_needless(round, &round->ranks[rank]);
    if (give_finish(round, rank) || give_body(round, rank) || give_cut(round, rank))
        return true;
    while (steal(round, rank))
        if (give_body(round, rank))
            return true;
    return false;
}

/* After a crash, the inputs that were in flight come first, and go one task at a time. */
static bool has_room(const hr_recording_round *round, int rank)
{
    int load = round->ranks[rank].load;
    return round->ended < round->suspects
               ? load == 0
               : load < THREAD_WEIGHT * round->coordinator->offers[rank].threads;
}

/* Dealt in turn, so that a few segments reach every rank. */
void hr_hand_out_recordings(hr_recording_round *round)
{
    for (bool gave = true; gave;) {
        gave = false;
        for (int rank = 0; rank < round->coordinator->ranks; rank++)
            gave |= has_room(round, rank) && give_one(round, rank);
    }
}
