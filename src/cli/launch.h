/* `--ranks` and `--gpus`: starts the ranks under mpirun and sees the run through. */
#pragma once

/* Runs `harrow <arguments...>` (NULL-terminated) on `ranks` unbound ranks, and returns the run's
 * exit status. A stop signal is passed on so that the run drains. After a crash the ranks are
 * started again, for as long as `settled(output)`, a count of finished and failed inputs, keeps
 * growing. */
int hr_launch_ranks(int ranks, char *const *arguments, const char *output,
                    long (*settled)(const char *output));
