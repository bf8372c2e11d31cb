#pragma once

#include "job/job.h"

/* Sets `recipe` and `source_recipe` from the rest of a resolved pipeline. */
void hr_write_recipes(hr_pipeline *pipeline);
