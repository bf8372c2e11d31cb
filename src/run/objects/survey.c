#include "run/objects/survey.h"

#include <stdlib.h>

#include "formats/hash.h"
#include "run/objects/drafts.h"
#include "run/plan/judge.h"

static void judge(hr_object_survey *self, const char *output, uint64_t recipe, uint32_t number)
{
    const hr_record *records = self->section->records.items, *record = &records[number];
    hr_surveyed_tile *tile = &self->tiles[number];
    double reach = hr_neighbour_reach(self->pipeline);
    tile->draft = hr_key_begin(record, recipe);
    self->near.count = 0;
    if (reach > 0 && hr_is_placed(record))
        hr_box_tree_near(&self->tree, number, reach, &self->near);
    for (size_t i = 0; i < self->near.count; i++)
        hr_key_add_neighbour(&tile->draft, &records[self->near.items[i]]);
    tile->is_drafted = hr_is_workable(record) && !record->facts.broken &&
                       (hr_result_is_from(record, tile->draft.key) ||
                        hr_has_draft(output, self->section->name, record->name, tile->draft.key));
    if (tile->is_drafted)
        HR_PUSH(self->order, number);
}

void hr_object_survey_begin(hr_object_survey *survey, const char *output,
                            const hr_pipeline *pipeline, hr_section *section)
{
    size_t count = section->records.count;
    *survey = (hr_object_survey){pipeline, section, .tiles = HR_NEW(hr_surveyed_tile, count + 1)};
    hr_indices placed = {0};
    for (uint32_t i = 0; i < count; i++)
        if (hr_is_placed(&section->records.items[i]))
            HR_PUSH(placed, i);
    hr_box_tree_build(&survey->tree, section->records.items, placed);
    uint64_t recipe = hr_hash_text(pipeline->recipe);
    for (size_t i = 0; i < survey->tree.order.count; i++)
        judge(survey, output, recipe, survey->tree.order.items[i]);
    for (uint32_t i = 0; i < count; i++)
        if (!hr_is_placed(&section->records.items[i]))
            judge(survey, output, recipe, i);
}

void hr_object_survey_free(hr_object_survey *survey)
{
    for (size_t i = 0; i < survey->section->records.count; i++)
        free(survey->tiles[i].cells.items);
    free(survey->tiles);
    hr_box_tree_free(&survey->tree);
    free(survey->order.items);
    free(survey->near.items);
    free(survey->pieces.items);
    free(survey->parents.items);
}

void hr_find_near_tiles(hr_object_survey *survey, uint32_t record)
{
    survey->near.count = 0;
    if (hr_joins_inputs(survey->pipeline) && hr_is_placed(&survey->section->records.items[record]))
        hr_box_tree_near(&survey->tree, record, hr_link_reach(survey->pipeline), &survey->near);
}

static void shed_cells(hr_surveyed_tile *tile)
{
    if (tile->awaited == 0) {
        free(tile->cells.items);
        tile->cells = (hr_held_cells){0};
    }
}

void hr_add_border(hr_object_survey *survey, uint32_t record, hr_tile_border *border)
{
    hr_surveyed_tile *tile = &survey->tiles[record];
    tile->is_outlined = true;
    tile->first_piece = (uint32_t)survey->pieces.count;
    tile->piece_count = (uint32_t)border->pieces.count;
    for (size_t i = 0; i < border->pieces.count; i++) {
        uint32_t number = (uint32_t)survey->pieces.count;
        HR_PUSH(survey->parents, number);
        HR_PUSH(survey->pieces, (hr_surveyed_piece){border->pieces.items[i], record,
                                                    .owner = number, .cut_by = HR_NO_RECORD});
    }
    tile->cells = border->cells;
    border->cells = (hr_held_cells){0};
    for (size_t i = 0; i < tile->cells.count; i++)
        tile->cells.items[i].piece += tile->first_piece;

    hr_find_near_tiles(survey, record);
    for (size_t i = 0; i < survey->near.count; i++) {
        hr_surveyed_tile *other = &survey->tiles[survey->near.items[i]];
        tile->awaited += other->is_drafted && !other->is_outlined;
        if (other->is_outlined) {
            hr_unite_linked(&tile->cells, &other->cells, survey->parents.items);
            other->awaited--;
            shed_cells(other);
        }
    }
    shed_cells(tile);
}

/* Two tiles can share a cell, and records are in order of their names. */
static bool comes_before(const hr_surveyed_piece *a, const hr_surveyed_piece *b)
{
    int order = hr_compare_cells(a->piece.anchor, b->piece.anchor);
    return order != 0 ? order < 0 : a->record < b->record;
}

static hr_surveyed_piece *group_of(hr_object_survey *self, uint32_t piece)
{
    return &self->pieces.items[hr_root_of(self->parents.items, piece)];
}

static bool has_selected_tile(const hr_object_survey *self, const hr_surveyed_piece *group)
{
    for (;; group = &self->pieces.items[group->next]) {
        if (self->section->records.items[group->record].selected)
            return true;
        if (!group->next)
            return false;
    }
}

/* Returns whether the absent tile was marked to be drafted. */
static bool mark_cut_groups(hr_object_survey *self, const hr_surveyed_tile *tile, uint32_t absent)
{
    hr_record *record = &self->section->records.items[absent];
    hr_box box = hr_box_grown(record->facts.probe.box, hr_link_reach(self->pipeline));
    bool could_lend = hr_is_workable(record) && !record->selected && !record->lends_objects &&
                      !record->facts.broken;
    for (uint32_t i = tile->first_piece; i < tile->first_piece + tile->piece_count; i++) {
        const hr_object_piece *piece = &self->pieces.items[i].piece;
        if (!hr_boxes_touch(hr_box_of_cells(self->pipeline, piece->low, piece->high), box))
            continue;
        hr_surveyed_piece *group = group_of(self, i);
        group->cut_by = HR_MIN(group->cut_by, absent);
        record->lends_objects |= could_lend && has_selected_tile(self, group);
    }
    return could_lend && record->lends_objects;
}

bool hr_form_groups(hr_object_survey *survey)
{
    hr_surveyed_piece *pieces = survey->pieces.items;
    for (uint32_t i = 0; i < survey->pieces.count; i++) {
        hr_surveyed_piece *group = group_of(survey, i);
        hr_add_tally(&group->tally, &pieces[i].piece.tally);
        if (group == &pieces[i])
            continue;
        pieces[i].next = group->next;
        group->next = i;
        group->owner = comes_before(&pieces[i], &pieces[group->owner]) ? i : group->owner;
    }
    bool wants_drafts = false;
    for (size_t i = 0; i < survey->order.count; i++) {
        hr_find_near_tiles(survey, survey->order.items[i]);
        for (size_t j = 0; j < survey->near.count; j++)
            if (!survey->tiles[survey->near.items[j]].is_drafted)
                wants_drafts |= mark_cut_groups(survey, &survey->tiles[survey->order.items[i]],
                                                survey->near.items[j]);
    }
    return wants_drafts;
}

static void add_loans(const hr_object_survey *self, const hr_surveyed_piece *group, int64_t id,
                      uint32_t borrower, hr_tile_outcome *outcome)
{
    for (const hr_surveyed_piece *one = group;; one = &self->pieces.items[one->next]) {
        if (one->record != borrower)
            HR_PUSH(outcome->loans,
                    (hr_loan){id, one->piece, self->tiles[one->record].draft.key, one->record});
        if (!one->next)
            return;
    }
}

static int compare_loans(const void *first, const void *second)
{
    const hr_loan *a = first, *b = second;
    if (a->id != b->id)
        return a->id < b->id ? -1 : 1;
    return a->record != b->record ? (a->record < b->record ? -1 : 1)
                                  : hr_compare_cells(a->piece.anchor, b->piece.anchor);
}

/* Not of a loan's record or rows, which distant changes move. */
static uint32_t hash_outcome(const hr_pipeline *pipeline, const hr_tile_outcome *outcome)
{
    uint64_t hash = hr_hash_text(pipeline->full_recipe) + hr_hash_text(outcome->partial);
    for (size_t i = 0; i < outcome->verdicts.count; i++)
        hash = hr_hash(&outcome->verdicts.items[i], sizeof(hr_verdict), hash);
    for (size_t i = 0; i < outcome->loans.count; i++)
        hash = hr_hash(&outcome->loans.items[i].piece.hash, sizeof(uint64_t), hash);
    return HR_MAX((uint32_t)hash, HR_UNSETTLED_OUTCOME + 1);
}

hr_tile_outcome hr_outcome_of_tile(hr_object_survey *survey, uint32_t record)
{
    const hr_pipeline *pipeline = survey->pipeline;
    const hr_surveyed_tile *tile = &survey->tiles[record];
    const hr_record *records = survey->section->records.items;
    hr_tile_outcome outcome = {0};
    uint32_t cut_by = HR_NO_RECORD;
    for (uint32_t i = tile->first_piece; i < tile->first_piece + tile->piece_count; i++) {
        const hr_surveyed_piece *group = group_of(survey, i);
        const hr_surveyed_piece *owner = &survey->pieces.items[group->owner];
        cut_by = HR_MIN(cut_by, group->cut_by);
        if (!group->next)
            continue;
        bool is_object = hr_finder_of(pipeline)->accepts(pipeline->finder->options, &group->tally);
        hr_verdict verdict = {
            survey->pieces.items[i].piece.anchor,
            is_object ? hr_object_id(pipeline, records[record].name, owner->piece.anchor) : 0,
            is_object && owner->record == record};
        HR_PUSH(outcome.verdicts, verdict);
        if (is_object && group->owner == i)
            add_loans(survey, group, verdict.id, record, &outcome);
    }
    if (outcome.loans.count > 0)
        qsort(outcome.loans.items, outcome.loans.count, sizeof(hr_loan), compare_loans);
    outcome.partial = tile->draft.broken || cut_by == HR_NO_RECORD
                          ? hr_partial_cause(&tile->draft)
                          : hr_format("done without %s, in which its %s may go on",
                                      records[cut_by].name, hr_finder_of(pipeline)->table);
    outcome.key = hr_key_with_outcome(tile->draft.key, hash_outcome(pipeline, &outcome));
    return outcome;
}

void hr_tile_outcome_free(hr_tile_outcome *outcome)
{
    free(outcome->verdicts.items);
    free(outcome->loans.items);
    free(outcome->partial);
}
