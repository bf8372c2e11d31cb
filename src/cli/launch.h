/* `--ranks` and `--gpus`: starts the ranks under mpirun and sees the run through. */
#pragma once

/* mpirun could not start the ranks. It is EX_UNAVAILABLE, and no run's own status. */
enum { HR_EXIT_NO_LAUNCH = 69 };

/* Runs `harrow <arguments...>` (NULL-terminated) on `ranks` unbound ranks of this host, and returns
 * the run's exit status. The ranks write straight to our standard output and error, so they see a
 * terminal if we do. A stop signal is passed on so that the run drains. After a crash the ranks are
 * started again, without --force, for as long as `progress(output)` keeps changing. Call it before
 * starting any thread; it leaves the stop signals blocked.
 */
int hr_launch_ranks(int ranks, char *const *arguments, const char *output,
                    long (*progress)(const char *output));
