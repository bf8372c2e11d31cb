/* The ranks of a run inside another program. */
#pragma once

#include "run/ranks/world.h"

/* Collective. Borrows MPI if it has been started. If not, and there are several copies of the
 * program, starts it for the rest of the process: MPI cannot be started twice. */
hr_status hr_join_world(hr_world **world, hr_error *error);
