/* What is stored of a recording between decoding and finishing, and where. */
#pragma once

#include "job/job.h"
#include "run/folder/ledger.h"
#include "run/recordings/messages.h"

/* Attributes of a result: its hr_decoding key, and the hashes of the outcomes that it used. */
#define HR_DECODING_ATTRIBUTE "ledger_decoding"
#define HR_OUTCOMES_ATTRIBUTE "ledger_outcomes"

typedef enum {
    HR_SMALL, /* loaded for finishing, and kept afterwards */
    HR_WIDE,  /* such as tensors, which only the result needs: see wide_file.h */
    HR_PART_KINDS,
} hr_part_kind;

typedef struct {
    hr_field_specs of[HR_PART_KINDS];
} hr_stored_fields;

/* Those of a fitted pipeline's decoded fields that are kept, or that a finishing step reads. */
hr_stored_fields hr_fields_to_store(const hr_pipeline *fitted);
void hr_stored_fields_free(hr_stored_fields *fields);

uint64_t hr_decoding_key(const hr_pipeline *fitted, uint64_t content, uint32_t companions);

bool hr_sees_pictures(const hr_pipeline *pipeline);
bool hr_sees_pairs(const hr_pipeline *pipeline);

bool hr_needs_frame_before(const hr_pipeline *pipeline);
bool hr_carries(const hr_pipeline *pipeline);

/* Whether either holds. Each body but the first then leaves out its first frame. */
bool hr_has_seams(const hr_pipeline *pipeline);

uint64_t hr_body_id(hr_decoding decoding, const hr_bytes *segment, bool is_first);
uint64_t hr_seam_id(hr_decoding decoding, const hr_bytes *segment, const hr_bytes *before);

/* All for the caller to free. */
char *hr_parts_folder(const char *output, const char *pipeline, const char *input);
char *hr_part_path(const char *folder, uint64_t id, hr_part_kind kind);
char *hr_wide_path(const char *folder, hr_decoding decoding); /* its id is the decoding's key */

/* Deletes all in the folder but those parts, and the folder itself if `count` is 0. With
 * `small_only` their wide files go too. What cannot be deleted only takes up room. */
void hr_delete_other_parts(const char *folder, const uint64_t *ids, size_t count, bool small_only);

void hr_forget_parts(const char *output, const char *pipeline, const char *input);

/* Deletes those of vanished inputs, also of any that never had a result and left the ledger. */
void hr_prune_parts(const char *output, const hr_section *section);

/* What an unfinished recording's wide fields take on the disk. Its result needs that much less. */
uint64_t hr_room_of_wide_parts(const char *output, const char *pipeline, const char *input);
