/* The socket between the launcher and `harrow rank`, which mpirun starts in each rank's place and
 * which runs the real rank as its child. Arguments, output, signals and exit statuses go through
 * it and not through mpirun, which reads some arguments as its own, hides the terminal, kills where
 * we want to drain, and mixes its own failures with the ranks'.
 *
 * The launcher sends a start message, and then signal numbers to pass on, an int each. The other
 * end answers with one hr_rank_end, and kills its rank if the launcher hangs up or dies. */
#pragma once

#include <stdbool.h>

#include "base/text.h"

/* The open files in a start message. The arguments are each followed by a NUL. */
typedef struct {
    int arguments, output, error;
} hr_rank_start;

typedef struct {
    int rank;
    int status; /* as a shell gives it */
} hr_rank_end;

/* All three return a socket, or -1 and errno. Only our own user's processes are accepted. */
int hr_tether_listen(hr_short_text *name);
int hr_tether_accept(int listener);
int hr_tether_connect(const char *name);

void hr_tether_send_start(int tether, hr_rank_start start);
bool hr_tether_receive_start(int tether, hr_rank_start *start);
