/* All of Harrow's API, for C99 and C++. Link with `pkg-config --libs harrow` or harrow::harrow. */
#ifndef HARROW_HARROW_H
#define HARROW_HARROW_H

#include "harrow/context.h"
#include "harrow/job.h"
#include "harrow/kernels.h"
#include "harrow/status.h"
#include "harrow/step.h"
#include "harrow/version.h"

#endif
