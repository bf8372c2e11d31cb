/* Writing the command line's changes into a job's document. */
#pragma once

#include "job/job.h"

/* The document has been through hr_outline_job, and keeps that shape. Its new nodes borrow the
 * overrides' strings. */
hr_status hr_apply_overrides(hr_node *document, const hr_registry *registry,
                             const hr_overrides *overrides, hr_error *error);
