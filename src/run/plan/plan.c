#include "run/plan/plan.h"

#include <stdlib.h>
#include <string.h>

#include "formats/hash.h"
#include "run/objects/drafts.h"
#include "run/plan/budget.h"

#define NOT_PLANNED UINT32_MAX

/* Tiles touch about eight others each, however many are within reach. Work grows with the square of
 * an overlap. */
enum { PAIRS_PER_INPUT = 64, PAIRS_ALWAYS_ALLOWED = 1000000 };

const char *hr_reason_text(hr_reason reason)
{
    static const char *const texts[] = {
        [HR_UP_TO_DATE] = "up to date",
        [HR_NEW_INPUT] = "new",
        [HR_INPUT_CHANGED] = "the input changed",
        [HR_OPTIONS_CHANGED] = "an option, a companion file or a step's version changed",
        [HR_NEIGHBOURS_CHANGED] = "a neighbour changed",
        [HR_OUTCOME_CHANGED] = "a range that it shares with other inputs moved",
        [HR_RESULT_LOST] = "its result is missing or damaged",
        [HR_FAILED_BEFORE] = "it failed before",
    };
    return texts[reason];
}

double hr_neighbour_reach(const hr_pipeline *pipeline)
{
    return pipeline->halo > 0 ? hr_pipeline_wide_reach(pipeline) : 0;
}

hr_key_builder hr_key_begin(const hr_record *record, uint64_t recipe)
{
    return (hr_key_builder){.key = {.content = record->facts.content,
                                    .recipe = hr_recipe_with_companions(recipe, record)}};
}

void hr_key_add_neighbour(hr_key_builder *builder, const hr_record *neighbour)
{
    bool broken = neighbour->facts.broken;
    uint64_t content = broken ? 0 : neighbour->facts.content;
    builder->key.neighbours += hr_hash(&content, sizeof content, broken);
    builder->broken_count += broken;
    if (broken && (!builder->broken || strcmp(neighbour->name, builder->broken->name) < 0))
        builder->broken = neighbour;
}

char *hr_partial_cause(const hr_key_builder *builder)
{
    if (builder->broken_count > 1)
        return hr_format("done without %zu broken neighbours, such as %s", builder->broken_count,
                         builder->broken->name);
    return builder->broken
               ? hr_format("done without its broken neighbour %s", builder->broken->name)
               : hr_copy("");
}

void hr_record_finish(hr_record *record, const hr_key_builder *builder)
{
    char *cause = hr_partial_cause(builder);
    hr_record_set_state(record, builder->broken ? HR_PARTIAL : HR_DONE, cause);
    free(cause);
}

typedef struct {
    const hr_plan_request *request;
    hr_plan *plan;
    hr_record *records;
    uint64_t recipe;
    double reach;
    hr_box_tree tree;
    hr_indices near;   /* of the record in hand */
    uint32_t *item_of; /* for each record */
    size_t pairs_left;
} planner;

bool hr_is_placed(const hr_record *record)
{
    return record->facts.state != HR_VANISHED && !record->foreign &&
           !hr_box_is_empty(record->facts.probe.box);
}

static void find_neighbours(planner *self, uint32_t index)
{
    self->near.count = 0;
    if (self->reach > 0)
        hr_box_tree_near(&self->tree, index, self->reach, &self->near);
}

hr_reason hr_reason_for(const hr_record *record, hr_key expected)
{
    const hr_facts *facts = &record->facts;
    if (facts->broken || (facts->state == HR_FAILED && facts->key.content == 0))
        return HR_FAILED_BEFORE;
    if (facts->key.content == 0)
        return facts->has_result || hr_record_is_finished(record) ? HR_RESULT_LOST : HR_NEW_INPUT;
    if (facts->key.content != expected.content)
        return HR_INPUT_CHANGED;
    if (facts->key.recipe != expected.recipe)
        return HR_OPTIONS_CHANGED;
    return facts->key.neighbours != expected.neighbours ? HR_NEIGHBOURS_CHANGED : HR_UP_TO_DATE;
}

static hr_item *add_item(planner *self, uint32_t index)
{
    const hr_facts *facts = &self->records[index].facts;
    self->item_of[index] = (uint32_t)self->plan->items.count;
    HR_PUSH(self->plan->items, (hr_item){.rows = facts->probe.rows,
                                         .parts = 1,
                                         .pipeline = self->request->pipeline_number,
                                         .record = index});
    return &self->plan->items.items[self->item_of[index]];
}

/* Only the tile's draft is judged here. The joining says whether it is done. */
static hr_reason judge_draft(const planner *self, hr_record *record, hr_key expected)
{
    const hr_plan_request *request = self->request;
    hr_record as_draft = *record;
    as_draft.facts.key = hr_draft_key(record->facts.key);
    hr_reason reason = hr_reason_for(&as_draft, hr_draft_key(expected));
    if (reason == HR_UP_TO_DATE && hr_record_is_finished(record))
        return reason;
    if (reason != HR_UP_TO_DATE && !record->facts.broken && expected.content != 0 &&
        hr_has_draft(request->output, request->section->name, record->name, expected))
        reason = HR_UP_TO_DATE;
    if (reason == HR_UP_TO_DATE || record->facts.state != HR_FAILED)
        hr_record_set_state(record, HR_PENDING, NULL);
    return reason;
}

static hr_reason judge_result(hr_record *record, const hr_key_builder *builder)
{
    hr_reason reason = hr_reason_for(record, builder->key);
    if (reason == HR_UP_TO_DATE)
        hr_record_finish(record, builder);
    else if (record->facts.state != HR_FAILED)
        hr_record_set_state(record, HR_PENDING, NULL);
    return reason;
}

static void judge(planner *self, uint32_t index)
{
    hr_record *record = &self->records[index];
    hr_key_builder builder = hr_key_begin(record, self->recipe);
    bool waits = false;
    for (size_t i = 0; i < self->near.count; i++) {
        hr_key_add_neighbour(&builder, &self->records[self->near.items[i]]);
        waits |= self->records[self->near.items[i]].settling;
    }
    hr_state earlier = record->facts.state;
    hr_reason reason = self->request->pipeline->finder ? judge_draft(self, record, builder.key)
                                                       : judge_result(record, &builder);
    if (record->facts.state != earlier)
        hr_ledger_note(self->request->ledger, self->request->section, record);

    if (reason == HR_UP_TO_DATE || !(record->selected || record->lends_objects) || waits ||
        (self->request->suspects_only && !record->suspect))
        return;
    hr_item *item = add_item(self, index);
    item->wanted = true;
    item->reason = (uint8_t)reason;
    self->plan->wanted_count++;
    self->plan->wanted_rows += item->rows;
}

static hr_status consider(planner *self, uint32_t index, hr_error *error)
{
    const hr_record *record = &self->records[index];
    if (record->facts.state == HR_VANISHED || record->failed_now || record->settling)
        return HR_OK;
    find_neighbours(self, index);
    size_t touching = 0;
    for (size_t i = 0; i < self->near.count; i++)
        touching += hr_boxes_touch(record->facts.probe.box,
                                   self->records[self->near.items[i]].facts.probe.box);
    if (touching > self->pairs_left)
        return HR_FAIL(error, HR_BAD_USAGE,
                       "the inputs of '%s' overlap too much to be tiles (%s meets %zu others); for "
                       "unrelated scans set `halo: false`",
                       self->request->section->name, record->name, touching);
    self->pairs_left -= touching;
    judge(self, index);
    return HR_OK;
}

/* A wanted item lists all its neighbours, which become lenders if they are not wanted themselves.
 * A lender lists only the wanted ones. */
static void link_item(planner *self, size_t number)
{
    hr_plan *plan = self->plan;
    bool wanted = plan->items.items[number].wanted;
    size_t first = plan->neighbours.count;
    find_neighbours(self, plan->items.items[number].record);
    for (size_t i = 0; i < self->near.count; i++) {
        uint32_t other = self->near.items[i];
        if (wanted && self->item_of[other] == NOT_PLANNED)
            add_item(self, other)->parts = !self->records[other].facts.broken;
        uint32_t item = self->item_of[other];
        if (wanted || (item != NOT_PLANNED && plan->items.items[item].wanted))
            HR_PUSH(plan->neighbours, item);
    }
    plan->items.items[number].first_neighbour = first;
    plan->items.items[number].neighbour_count = (uint32_t)(plan->neighbours.count - first);
}

hr_status hr_plan_add(hr_plan *plan, const hr_plan_request *request, hr_error *error)
{
    size_t count = request->section->records.count;
    planner self = {.request = request,
                    .plan = plan,
                    .records = request->section->records.items,
                    .recipe = hr_hash_text(request->pipeline->recipe),
                    .reach = hr_neighbour_reach(request->pipeline),
                    .item_of = HR_NEW(uint32_t, count),
                    .pairs_left = count * PAIRS_PER_INPUT + PAIRS_ALWAYS_ALLOWED};
    hr_indices placed = {0};
    for (uint32_t i = 0; i < count; i++) {
        self.item_of[i] = NOT_PLANNED;
        if (hr_is_placed(&self.records[i]))
            HR_PUSH(placed, i);
    }
    hr_box_tree_build(&self.tree, self.records, placed);

    size_t first_item = plan->items.count;
    hr_status status = HR_OK;
    for (size_t i = 0; i < self.tree.order.count && status == HR_OK; i++)
        status = consider(&self, self.tree.order.items[i], error);
    for (uint32_t i = 0; i < count && status == HR_OK; i++)
        if (!hr_is_placed(&self.records[i]))
            status = consider(&self, i, error);
    for (size_t i = first_item; i < plan->items.count && status == HR_OK; i++)
        link_item(&self, i);

    hr_box_tree_free(&self.tree);
    free(self.near.items);
    free(self.item_of);
    return status;
}

void hr_plan_size(hr_plan *plan, const hr_job *job, hr_section *const *sections, uint64_t memory,
                  int ranks)
{
    uint64_t fair_rows = ranks > 1 ? plan->wanted_rows / (uint64_t)ranks : 0;
    for (size_t i = 0; i < plan->items.count; i++) {
        hr_item *item = &plan->items.items[i];
        const hr_record *record = &sections[item->pipeline]->records.items[item->record];
        if (item->parts > 0)
            hr_size_item(item, &job->pipelines.items[item->pipeline], &record->facts.probe, memory,
                         fair_rows);
    }
}

void hr_plan_free(hr_plan *plan)
{
    free(plan->items.items);
    free(plan->neighbours.items);
    *plan = (hr_plan){0};
}
