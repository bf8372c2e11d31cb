/* The order to write a shard, and its report. */
#pragma once

#include "run/folder/record.h"

typedef enum { HR_COPY_ROW, HR_DECODE_ROW, HR_DROP_ROW } hr_row_action;

/* Then the inputs' root, and for each member in order its hr_member_order and its name. */
typedef struct {
    uint32_t pipeline, shard, members;
    uint32_t number; /* in the round */
    bool singly;     /* one image at a time, so that a crash is blamed on the right one */
} hr_shard_order;

enum { HR_NO_ROW = -1 };

typedef struct {
    hr_row_action action;
    int64_t old_row;
} hr_member_order;

/* Then the cause and the figures. Unless it failed, each member's hr_member_report and cause
 * follow. */
typedef struct {
    uint32_t number;
    hr_status status;
    hr_stamp result;
} hr_shard_report;

/* A member to decode that has neither a row nor a failure was not reached before the run stopped.
 */
typedef struct {
    hr_status status;
    int64_t row;
    uint64_t content;
} hr_member_report;
