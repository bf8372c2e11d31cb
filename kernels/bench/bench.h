/* `harrow bench`. It lives here so that it also builds on a host with nothing but a compiler. */
#pragma once

#include "base/error.h"

extern const char hr_bench_usage[];

/* Parses the command line and prints the table. A bad one is HR_BAD_USAGE. */
hr_status hr_bench(int argc, char **argv, hr_error *error);
