/* The hooks of hr_sequence_source that read a bag's segment. */
#pragma once

#include "job/sequence_source.h"

hr_status hr_open_bag_segment(const hr_sequence_call *call, void **opened, hr_error *error);
hr_status hr_read_bag_rows(void *opened, size_t most_rows, hr_table *rows, hr_pictures *pictures,
                           hr_error *error);
const char *hr_bag_segment_damage(const void *opened);
void hr_close_bag_segment(void *opened);
