/* Keeping a copy of a COPC file COPC. Its chunks stay the nodes that they were, so only the places
 * that its records give need to change. For this folder only. */
#pragma once

#include "formats/las/envelope.h"

#define HR_COPC_USER "copc"

/* Whether the source has a whole index, and nodes that are small enough to hold. */
hr_status hr_copc_can_stay(const hr_las_envelope *envelope, bool *can_stay, hr_error *error);

bool hr_copc_is_hierarchy(const hr_las_record *record);

/* Writes the hierarchy's content for the envelope's chunks, and points the first record at it.
 * Failed writes are left to ferror. */
hr_status hr_copc_write_hierarchy(const hr_las_envelope *envelope, const hr_las_record *hierarchy,
                                  FILE *out, hr_error *error);
