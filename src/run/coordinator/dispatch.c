#include <stdlib.h>

#include "formats/hash.h"
#include "run/coordinator/round.h"
#include "run/plan/budget.h"

hr_round_input hr_round_item(const hr_round *round, uint32_t number)
{
    const hr_item *item = &round->plan->items.items[number];
    hr_section *section = round->coordinator->sections[item->pipeline];
    return (hr_round_input){.number = number,
                            .first_unit = hr_schedule_first_unit(round->schedule, number),
                            .item = item,
                            .pipeline = &round->coordinator->job->pipelines.items[item->pipeline],
                            .section = section,
                            .record = &section->records.items[item->record],
                            .live = round->live[number]};
}

static hr_round_input neighbour_of(const hr_round *round, const hr_round_input *input,
                                   uint32_t index)
{
    return hr_round_item(round,
                         round->plan->neighbours.items[input->item->first_neighbour + index]);
}

hr_piece hr_round_piece(const hr_round_input *input, uint32_t unit)
{
    const hr_facts *facts = &input->record->facts;
    hr_piece piece = {.pipeline = input->item->pipeline,
                      .unit = unit,
                      .part = unit - input->first_unit,
                      .parts = input->item->parts,
                      .stamp = facts->stamp,
                      .in_regions = input->live->cuts != NULL};
    piece.first_row = hr_part_start(&facts->probe, piece.part, piece.parts);
    piece.rows = hr_part_start(&facts->probe, piece.part + 1, piece.parts) - piece.first_row;
    return piece;
}

void hr_round_count_task(hr_round *round, const hr_round_input *input, int change)
{
    round->tasks += (size_t)change;
    input->live->tasks += (uint32_t)change;
    input->record->facts.in_flight = input->live->tasks > 0;
    /* A report may have changed other facts too. */
    if (change < 0 || input->live->tasks == 1)
        hr_ledger_note(&round->coordinator->ledger, input->section, input->record);
}

void hr_live_input_free(hr_live_input *live)
{
    if (!live)
        return;
    free(live->halos);
    free(live->samples);
    free(live->cuts);
    free(live);
}

void hr_round_retire(hr_round *round, uint32_t item)
{
    const hr_live_input *live = round->live[item];
    if (live && live->tasks == 0 && !live->awaits_result &&
        live->released_parts == round->plan->items.items[item].parts) {
        hr_live_input_free(round->live[item]);
        round->live[item] = NULL;
    }
}

static bool has_rim(const hr_round_input *input)
{
    return input->item->neighbour_count > 0 ||
           (input->item->parts > 1 && input->pipeline->reach > 0);
}

static void order_load(hr_round *round, hr_round_input *input, uint32_t unit, int rank, bool again)
{
    if (!input->live) {
        input->live =
            hr_alloc(1, sizeof(hr_live_input) + input->item->parts * sizeof(hr_live_part));
        input->live->awaits_result = input->item->wanted;
        input->live->halos = HR_NEW(hr_footprint, input->item->parts);
        round->live[input->number] = input->live;
    }
    hr_load_order order = {.piece = hr_round_piece(input, unit), .hold = input->item->wanted};
    order.hash = order.piece.part == 0 && input->record->facts.content == 0;
    order.keep_rim = !again && has_rim(input);
    if (!again)
        input->live->parts[order.piece.part].rim_rank = rank;

    hr_bytes message = HR_MESSAGE(HR_ORDER_LOAD, order);
    hr_put_input(&message, input->section, input->record);
    for (uint32_t i = 0; order.keep_rim && i < input->item->neighbour_count; i++) {
        hr_round_input neighbour = neighbour_of(round, input, i);
        if (neighbour.item->wanted)
            HR_PUT(&message, neighbour.record->facts.probe.box);
    }
    hr_send(round->coordinator, rank, message);
    hr_round_count_task(round, input, 1);
}

typedef struct {
    uint32_t unit;
    int rank;
    const hr_halo_area *halo;
    hr_bytes sources;
    uint32_t count;
} border_request;

/* Each rank hears of transfers in the order of their numbers, as the exchange requires. */
static void request_borders(hr_round *round, const hr_round_input *lender, border_request *request)
{
    for (uint32_t part = 0; part < lender->item->parts; part++) {
        const hr_live_part *own = &lender->live->parts[part];
        hr_border_source source = {hr_round_piece(lender, lender->first_unit + part), own->rim_rank,
                                   0};
        bool is_held = source.piece.unit == request->unit && !source.piece.in_regions;
        if (is_held || !hr_boxes_touch(own->box, request->halo->wide.box))
            continue;
        if (source.from != request->rank) {
            source.transfer = ++round->coordinator->transfers;
            hr_lend_order order = {source.piece.unit, request->rank, source.transfer,
                                   *request->halo};
            hr_send(round->coordinator, source.from, HR_MESSAGE(HR_ORDER_LEND, order));
        }
        HR_PUT(&request->sources, source);
        hr_put_input(&request->sources, lender->section, lender->record);
        request->count++;
    }
}

/* The key covers the neighbours that were planned for. One that a wrong header hid is missing from
 * it, which is how the next plan finds the result out of date. */
static void request_halo(hr_round *round, const hr_round_input *input, border_request *request)
{
    hr_key_builder *key = &input->live->key;
    *key = hr_key_begin(input->record, hr_hash_text(input->pipeline->recipe));
    if (has_rim(input))
        request_borders(round, input, request);
    for (uint32_t i = 0; i < input->item->neighbour_count; i++) {
        hr_round_input neighbour = neighbour_of(round, input, i);
        if (!hr_within_reach(input->record->facts.probe.box, neighbour.record->facts.probe.box,
                             hr_neighbour_reach(input->pipeline)))
            continue;
        hr_key_add_neighbour(key, neighbour.record);
        if (!neighbour.record->facts.broken)
            request_borders(round, &neighbour, request);
    }
}

static void order_compute(hr_round *round, const hr_round_input *input, uint32_t unit, int rank)
{
    const hr_probe *probe = &input->record->facts.probe;
    hr_compute_order order = {
        .piece = hr_round_piece(input, unit), .input_rows = probe->rows, .input_box = probe->box};
    order.halo.near = input->live->halos[order.piece.part];
    double beyond = hr_pipeline_wide_reach(input->pipeline) - hr_pipeline_reach(input->pipeline);
    order.halo.wide = hr_footprint_of_box(hr_box_grown(order.halo.near.box, beyond));
    border_request request = {unit, rank, &order.halo, {0}, 0};
    request_halo(round, input, &request);
    order.block_rows = hr_block_rows(input->pipeline, probe, order.piece.rows, round->least_memory);
    order.border_count = request.count;
    if (order.piece.part == 0)
        input->live->assembling_rank = rank;

    char *entry = hr_entry_text(input->live->key.key, probe->box);
    char *partial = hr_partial_cause(&input->live->key);
    hr_bytes message = HR_MESSAGE(HR_ORDER_COMPUTE, order);
    hr_put_input(&message, input->section, input->record);
    hr_put_text(&message, entry);
    hr_put_text(&message, partial);
    hr_put(&message, request.sources.items, request.sources.count);
    if (order.piece.in_regions)
        hr_put(&message, input->live->cuts, (order.piece.parts - 1) * sizeof(hr_cut));
    hr_send(round->coordinator, rank, message);
    hr_round_count_task(round, input, 1);
    free(partial);
    free(entry);
    free(request.sources.items);
}

void hr_dispatch(void *context, hr_action action, uint32_t unit, int rank)
{
    hr_round *round = context;
    hr_round_input input = hr_round_item(round, hr_schedule_item_of(round->schedule, unit));
    switch (action) {
    case HR_DO_LOAD:
    case HR_DO_RELOAD:
        order_load(round, &input, unit, rank, action == HR_DO_RELOAD);
        break;
    case HR_DO_COMPUTE:
        order_compute(round, &input, unit, rank);
        round->coordinator->computed_any = true;
        break;
    case HR_DO_DROP:
        hr_send(round->coordinator, rank, HR_MESSAGE(HR_ORDER_DROP, unit));
        break;
    case HR_DO_RELEASE:
        if (has_rim(&input))
            hr_send(round->coordinator, rank, HR_MESSAGE(HR_ORDER_RELEASE, unit));
        input.live->released_parts++;
        hr_round_retire(round, input.number);
        break;
    }
}

void hr_dispatch_append(hr_round *round, const hr_round_input *input, uint32_t unit)
{
    uint32_t part = unit - input->first_unit;
    hr_live_part *parts = input->live->parts;
    if (input->live->abandoned || part == input->item->parts || parts[part].storage != HR_STASHED ||
        (part == 0 ? input->live->stored_parts < input->item->parts
                   : parts[part - 1].storage != HR_APPENDED))
        return;
    parts[part].storage = HR_APPENDING;
    hr_piece piece = hr_round_piece(input, unit);
    hr_bytes message = HR_MESSAGE(HR_ORDER_APPEND, piece);
    hr_put_input(&message, input->section, input->record);
    hr_send(round->coordinator, input->live->assembling_rank, message);
    hr_round_count_task(round, input, 1);
}
