/* A pipeline as it is for one recording, whose pictures give some fields their shapes. */
#pragma once

#include "job/job.h"

/* A copy with its own stages and lists of fields. All else is shared with the original. */
hr_pipeline *hr_fit_pipeline(const hr_pipeline *pipeline, uint32_t height, uint32_t width);
void hr_fitted_destroy(hr_pipeline *fitted); /* accepts NULL */
