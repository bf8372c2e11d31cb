/* An assertion for programs that run under mpirun, where one rank's exit ends them all. */
#pragma once

#include <stdlib.h>

#include "base/log.h"

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            hr_log_error("line %d: not so: %s", __LINE__, #condition);                             \
            _Exit(1);                                                                              \
        }                                                                                          \
    } while (0)
