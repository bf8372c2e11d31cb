/* Between the public statuses, whose cause is the thread's own, and the private ones. */
#pragma once

#include "base/error.h"
#include "harrow/status.h"

/* Leaves a failure's cause for harrow_error. */
harrow_status hr_to_caller(hr_status status, const hr_error *error);

/* Call before a plug-in's function, so that it cannot be given an earlier failure's cause. */
void hr_forget_cause(void);

/* Takes the cause of what a plug-in's function has returned. */
hr_status hr_from_caller(harrow_status status, hr_error *error);
