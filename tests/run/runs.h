/* Running the built program as a user would, in a test's scratch folder. */
#pragma once

#include "base/text.h"
#include "tests/support/testing.h"
#include "tests/support/tiles.h"

/* The job that most tests run; the output folder follows. */
#define FEATURES "harrow run lidar-features --input tiles --output "

/* Puts trap.c under a command; its variables follow. */
#define TRAPPED "LD_PRELOAD=" HARROW_BUILD_DIR "/tests/run/libtrap.so "

enum { TILE_METRES = 40, TILE_POINTS = 2000 };

/* All that the last command printed. */
extern char *said;

/* Runs a shell command and returns its status. */
int shell(const char *format, ...) HR_PRINTF(1);

#define assert_exits(expected, ...)                                                                \
    do {                                                                                           \
        int exit_status = shell(__VA_ARGS__);                                                      \
        if (exit_status != (expected))                                                             \
            fail_msg("%s gave %d:\n%s", #__VA_ARGS__, exit_status, said);                          \
    } while (0)

/* A number from `harrow status --json`, at its top or in its last_run. */
long figure(const char *output, const char *name);

/* A tile's points, as write_grid places them, for the caller to free. */
double *grid_points(int column, int row, uint64_t seed);
void write_grid_tile(const char *path, int column, int row, uint64_t seed, tile_style style);

/* tiles/<column><row>.las, adjacent, each with its own offset. */
void write_grid(int columns, int rows);

/* Replaces the bounds in a LAS file's header. */
void claim_bounds(const char *path, hr_box box);

/* The result `whole` has the same bits as the results that match `pieces`, end to end. */
void assert_same_rows(const char *whole, const char *pieces);

/* The folder holds just what a first run over tiles/ gives. `options` are for that run. */
void assert_as_if_fresh(const char *output, const char *options);
