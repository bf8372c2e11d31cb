/* What the coordinator and the workers say to each other. A message is its kind, then its struct,
 * then whatever the struct's comment lists. All ranks run the same program on the same job. */
#pragma once

#include "base/bytes.h"
#include "run/folder/record.h"
#include "run/regions.h"

typedef enum {
    /* Orders, to a worker. */
    HR_ORDER_EXAMINE,
    HR_ORDER_BEGIN_ROUND,
    HR_ORDER_END_ROUND, /* no struct; frees whatever failed inputs have left */
    HR_ORDER_LOAD,
    HR_ORDER_DROP,    /* a uint32_t unit */
    HR_ORDER_RELEASE, /* a uint32_t unit */
    HR_ORDER_LEND,
    HR_ORDER_COMPUTE,
    HR_ORDER_APPEND, /* an hr_piece; path, name */
    HR_ORDER_SUMMARISE,
    HR_ORDER_AWAIT_SUMMARY,
    HR_ORDER_OUTLINE, /* for these two, see objects/messages.h */
    HR_ORDER_COMPLETE,
    HR_ORDER_SHARD,   /* see shards/messages.h */
    HR_ORDER_WIND_UP, /* no struct; a shard is ended with the images done so far */
    HR_ORDER_CUT,     /* for these five, see recordings/messages.h */
    HR_ORDER_BODY,
    HR_ORDER_SEAM,
    HR_ORDER_PASS_FRAME,
    HR_ORDER_FINISH,
    HR_ORDER_EXPORT,        /* see export/task.h */
    HR_ORDER_TELL_ACTIVITY, /* no struct */
    HR_ORDER_STOP,          /* no struct */

    /* Reports, to the coordinator. */
    HR_REPORT_EXAMINED,
    HR_REPORT_LOADED,
    HR_REPORT_STORED,
    HR_REPORT_PUBLISHED,
    HR_REPORT_SUMMARY,
    HR_REPORT_JOINING,
    HR_REPORT_SHARD,
    HR_REPORT_CUT,
    HR_REPORT_BODY,
    HR_REPORT_SEAM,
    HR_REPORT_FINISHED,
    HR_REPORT_EXPORTED,
    HR_REPORT_ACTIVITY,  /* an hr_activity */
    HR_REPORT_SIGNALLED, /* no struct */
} hr_message_kind;

static inline hr_bytes hr_message(hr_message_kind kind, const void *body, size_t size)
{
    hr_bytes message = {0};
    HR_PUT(&message, kind);
    hr_put(&message, body, size);
    return message;
}
#define HR_MESSAGE(kind, body) hr_message(kind, &(body), sizeof(body))

/* One unit: a range of an input's rows. */
typedef struct {
    uint32_t pipeline, unit, part, parts;
    uint64_t first_row, rows;
    hr_stamp stamp; /* that the file must still have */
    bool in_regions;
} hr_piece;

/* Then path, name. */
typedef struct {
    uint32_t pipeline, record, needs;
    bool dry_run;
} hr_examine_order;

typedef enum { HR_RESULT_WHOLE, HR_RESULT_DAMAGED, HR_RESULT_UNRECOGNISED } hr_finding;

/* Then the cause of a failure, as in every report with a status. */
typedef struct {
    hr_examine_order order;
    hr_status status;
    hr_probe probe;
    uint64_t content;
    hr_finding finding;
    hr_key key;
    hr_box box;
    hr_stamp result;
    bool cut_short;
    bool companion_failed; /* the failure is not the input's own */
    uint32_t companions[2];
} hr_examined_report;

typedef struct {
    uint64_t token; /* in the names of unfinished files, which a dying run may still be writing */
    uint64_t unit_count;
} hr_round_order;

/* Then path, name, and the boxes of the neighbours that will want borders. */
typedef struct {
    hr_piece piece;
    bool hash;
    bool hold; /* for computing; else only its rim is wanted */
    bool keep_rim;
} hr_load_order;

/* Then the cause, a double of seconds for each stage, and for one of several parts its samples. */
typedef struct {
    uint32_t unit;
    hr_status status;
    uint64_t content;
    hr_box box;
    hr_footprint halo; /* where the rows that it needs can lie */
    double seconds;    /* the stages' included */
    bool fell_back;
} hr_loaded_report;

typedef struct {
    uint32_t unit;
    int to;
    uint64_t transfer;
    hr_halo_area halo;
} hr_lend_order;

/* Then the lender's path and name, from which the border is read if its transfer is lost. */
typedef struct {
    hr_piece piece;
    int from;
    uint64_t transfer;
} hr_border_source;

/* Then path, name, the result's ledger entry, why it is partial, the border sources, and the cuts
 * between any regions. */
typedef struct {
    hr_piece piece;
    uint64_t input_rows, block_rows;
    hr_box input_box;
    uint32_t border_count;
    hr_halo_area halo;
} hr_compute_order;

/* The end of a compute or an append. Then the cause, and for a compute a double of seconds for each
 * stage. */
typedef struct {
    uint32_t unit;
    hr_status status;
    bool computed;
    bool stashed; /* in a file of its own, until its turn comes to be appended */
    bool fell_back;
    uint32_t lost_borders;
    uint64_t exchanged_bytes;
    double decodes, read_seconds, write_seconds;
} hr_stored_report;

typedef struct {
    uint32_t unit;
    hr_status status;
    hr_stamp result;
} hr_published_report;

/* Then the paths of results. Rank 0 reports the merged summary; any other transfers it to rank 0,
 * which has been sent the same struct to await it. */
typedef struct {
    uint32_t pipeline, stage, batch;
    int rank;
    uint64_t transfer;
} hr_summarise_order;

/* Then the cause and the summary. */
typedef struct {
    hr_summarise_order order;
    hr_status status;
} hr_summary_report;
