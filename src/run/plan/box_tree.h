/* Inputs in the order of a Hilbert curve, with a packed tree over them for finding neighbours. */
#pragma once

#include "run/folder/ledger.h"

enum { HR_BOX_TREE_LEVELS = 12 };

typedef HR_LIST(uint32_t) hr_indices;

/* Holds no copy of the records' boxes: it is good until one changes. */
typedef struct {
    const hr_record *records;
    hr_indices order; /* indices of records */
    hr_box *nodes[HR_BOX_TREE_LEVELS];
    size_t node_counts[HR_BOX_TREE_LEVELS];
    int levels;
} hr_box_tree;

/* Whether the gap between two boxes is at most `reach` along both axes. Exactly symmetric. */
bool hr_within_reach(hr_box a, hr_box b, double reach);

/* Takes `members`, indices of records with boxes that are not empty. */
void hr_box_tree_build(hr_box_tree *tree, const hr_record *records, hr_indices members);
void hr_box_tree_free(hr_box_tree *tree);

/* Replaces `found` with the members within reach of a record, other than itself. */
void hr_box_tree_near(const hr_box_tree *tree, uint32_t record, double reach, hr_indices *found);
