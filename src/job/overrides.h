/* Writing the command line's changes into a job's document. */
#pragma once

#include "job/job.h"

/* The document has been through hr_outline_job, and keeps that shape. Its new nodes borrow the
 * overrides' strings. */
hr_status hr_apply_overrides(hr_node *document, const hr_registry *registry,
                             const hr_overrides *overrides, hr_error *error);

/* What the last --set gives a top-level key, for the caller to destroy. Without one, `value` is
 * left alone. */
hr_status hr_overridden_value(const hr_overrides *overrides, const char *key, hr_node **value,
                              hr_error *error);
