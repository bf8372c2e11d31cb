/* The coordinator's picture of one pipeline's tiles, and of how their pieces join. */
#pragma once

#include "run/objects/border.h"
#include "run/objects/messages.h"
#include "run/plan/plan.h"

#define HR_NO_RECORD UINT32_MAX

typedef struct {
    hr_key_builder draft;
    bool is_drafted; /* its draft, or a result from that, is up to date */
    bool is_outlined;
    uint32_t first_piece, piece_count;
    uint32_t awaited;    /* drafted neighbours that have not been outlined */
    hr_held_cells cells; /* until then */
} hr_surveyed_tile;

typedef struct {
    hr_object_piece piece;
    uint32_t record;
    uint32_t next; /* in its group, or 0 */
    /* Of a group's first piece. */
    uint32_t owner;  /* the piece with the first anchor */
    uint32_t cut_by; /* the first by name of the undrafted tiles that the group may go on in */
    hr_tally tally;
} hr_surveyed_piece;

typedef struct {
    const hr_pipeline *pipeline;
    hr_section *section;
    hr_surveyed_tile *tiles; /* for each record */
    hr_box_tree tree;
    hr_indices order; /* the drafted records, neighbours close together */
    hr_indices near;
    HR_LIST(hr_surveyed_piece) pieces;
    HR_LIST(uint32_t) parents;
} hr_object_survey;

void hr_object_survey_begin(hr_object_survey *survey, const char *output,
                            const hr_pipeline *pipeline, hr_section *section);
void hr_object_survey_free(hr_object_survey *survey);

/* Sets `near` to the tiles, drafted or not, whose members could be linked to the record's. */
void hr_find_near_tiles(hr_object_survey *survey, uint32_t record);

/* Takes the border's cells. They are held only until the tile's neighbours have been added. */
void hr_add_border(hr_object_survey *survey, uint32_t record, hr_tile_border *border);

/* Once all borders are in. Returns whether it found a tile that `only` leaves out but which has a
 * share in a selected tile's objects, and marked it to be drafted. */
bool hr_form_groups(hr_object_survey *survey);

/* What the joining has decided for one tile. */
typedef struct {
    HR_LIST(hr_verdict) verdicts;
    HR_LIST(hr_loan) loans;
    char *partial; /* empty if it is not */
    hr_key key;    /* of its result */
} hr_tile_outcome;

hr_tile_outcome hr_outcome_of_tile(hr_object_survey *survey, uint32_t record);
void hr_tile_outcome_free(hr_tile_outcome *outcome);
