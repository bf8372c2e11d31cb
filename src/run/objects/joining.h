/* The coordinator's part in the joining: it gathers the tiles' borders, joins their pieces, and has
 * each tile completed whose share of the outcome has changed. */
#pragma once

#include "formats/index_file.h"
#include "run/coordinator/coordinator.h"

typedef enum {
    HR_JOINED,
    HR_WANTS_DRAFTS, /* plan and run the tiles again, then call again */
    HR_JOINING_STOPPED,
} hr_joining_end;

/* For every pipeline that has objects. In a dry run it only says which would be joined. */
hr_joining_end hr_join_objects(hr_coordinator *coordinator);

/* table.c: adds the rows of all finished tiles' objects, in order of id. */
hr_status hr_index_objects(const char *output, const hr_pipeline *pipeline,
                           const hr_section *section, hr_index_writer *writer, hr_error *error);
