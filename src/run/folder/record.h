/* What is known of one input. */
#pragma once

#include <sys/stat.h>

#include "job/source.h"

typedef enum { HR_PENDING, HR_DONE, HR_PARTIAL, HR_FAILED, HR_VANISHED, HR_STATE_COUNT } hr_state;

const char *hr_state_name(hr_state state);

/* An unchanged stamp spares reading a file again; a changed one decides nothing. */
typedef struct {
    uint64_t size;
    int64_t modified_ns;
} hr_stamp;

int64_t hr_nanoseconds(struct timespec time);
hr_stamp hr_stamp_of(const struct stat *info);
bool hr_stamps_equal(hr_stamp a, hr_stamp b);

/* All that a result depends on, in parts so that the reason for redoing it can be told. */
typedef struct {
    uint64_t content, recipe, neighbours;
} hr_key;

/* Stored in the ledger byte for byte: a change here is a new ledger version. */
typedef struct {
    hr_stamp stamp;     /* of the input, when `probe` and `content` were taken */
    int64_t changed_ns; /* its ctime, which no program can put back as it can the stamp */
    uint64_t content;   /* its hash; 0 until it is first needed */
    hr_probe probe;     /* with the true box once the input has been decoded */
    hr_key key;         /* of the result; all zeros if that is absent, damaged or to be redone */
    hr_stamp result;
    uint8_t state;      /* hr_state */
    uint8_t probed;     /* `probe` is of the file as it now is */
    uint8_t broken;     /* it could not be read, so it lends no halo */
    uint8_t has_result; /* the file at its result's path is Harrow's */
    uint8_t crashes;    /* ranks that it has crashed or hung since it last changed */
    uint8_t in_flight;
    uint8_t cut_short; /* its result is of a damaged recording */
    uint8_t unused;
    uint32_t shard; /* of an image, from 1; 0 until it has one, and for other inputs */
    uint32_t row;   /* in that shard, if it has a result */
} hr_facts;

/* A recording's steps run either as it is decoded or afterwards. */
typedef enum { HR_DECODING, HR_FINISHING } hr_phase;

/* The second crash happens when the input is retried by itself. */
enum { HR_CRASHES_TO_SET_ASIDE = 2 };

typedef struct {
    const char *name;
    char *error; /* why it failed or is partial; NULL otherwise */
    hr_facts facts;

    /* For this run only. */
    uint32_t companions[2]; /* hashes of their content, by hr_phase; 0 for none */
    bool listed : 1;        /* named by this run's inputs, not just remembered */
    bool selected : 1;      /* to be brought up to date */
    bool settling : 1;      /* still being copied in */
    bool foreign : 1;       /* in another frame than the rest, so nobody's neighbour */
    bool failed_now : 1;    /* and so not tried again */
    bool suspect : 1;       /* was in flight when a rank crashed */
    bool lends_objects : 1; /* not selected, but drafted for the sake of a tile that is */
    bool lost_draft : 1;
    bool processed : 1;
    bool exporting : 1;
    bool failed_in_export : 1; /* so its result still counts */
} hr_record;

/* `error` is copied, and may be NULL. */
void hr_record_set_state(hr_record *record, hr_state state, const char *error);

/* Marks it failed for the rest of this run, and logs the cause. */
void hr_record_fail(hr_record *record, const char *cause);

bool hr_record_is_finished(const hr_record *record);

/* For a key: the hash of a pipeline's recipe, joined with that of the record's companions. */
uint64_t hr_recipe_with_companions(uint64_t recipe, const hr_record *record);

/* A result carries its own ledger entry, from which a lost ledger is rebuilt. */
#define HR_ENTRY_ATTRIBUTE "ledger"
char *hr_entry_text(hr_key key, hr_box box);
bool hr_entry_parse(const char *text, hr_key *key, hr_box *box);
