/* Orders and reports of the joining. */
#pragma once

#include "run/folder/record.h"
#include "run/objects/pieces.h"

/* One is being synced, or fetched, while the other is worked on. A tile for which its
 * share of the memory is too little is completed afterwards, alone on its rank. */
enum { HR_JOINING_TASKS_PER_RANK = 2 };

/* HR_ORDER_OUTLINE and HR_ORDER_COMPLETE. Then path, name and the boxes; for the second also why
 * the tile is partial, the verdicts, and the loans, each with its lender's name. */
typedef struct {
    uint32_t pipeline, record;
    hr_key key; /* that the result is to have */
    hr_box box;
    uint64_t rows;
    uint64_t box_count, verdict_count, loan_count;
    uint64_t is_alone;
} hr_joining_order;

/* On a piece that is linked to another tile's. */
typedef struct {
    hr_cell anchor;
    int64_t id; /* 0 if they make no object */
    int64_t is_owned;
} hr_verdict;

/* Another tile's piece of an object that this one owns. */
typedef struct {
    int64_t id;
    hr_object_piece piece;
    hr_key key; /* of the lender's draft */
    uint64_t record;
} hr_loan;

/* HR_REPORT_JOINING. Then the cause; then the tile's border, or why its result is partial and its
 * hr_work_figures. */
typedef struct {
    hr_joining_order order; /* with the key that the result did get */
    hr_status status;
    uint32_t damaged; /* after HR_BAD_INPUT, the record whose stored work is at fault */
    hr_stamp result;
    double seconds;
} hr_joining_report;
