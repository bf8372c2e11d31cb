/* What is particular to steps on tiles of points. */
#pragma once

#include "job/step.h"

typedef struct hr_tile_step hr_tile_step;
typedef struct hr_tile_call hr_tile_call;
