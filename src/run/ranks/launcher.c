#include "run/ranks/launcher.h"

#include <stdlib.h>

long hr_environment_number(const char *name)
{
    const char *text = getenv(name);
    long number = text ? strtol(text, NULL, 10) : 0;
    return number > 0 ? number : 0;
}

hr_launcher hr_find_launcher(void)
{
    hr_launcher launcher = {.kind = HR_NO_LAUNCHER,
                            .copies = 1,
                            .one_host = true,
                            .has_pmix = getenv("PMIX_RANK") != NULL,
                            .has_pmi = getenv("PMI_RANK") != NULL};
    int ranks = (int)hr_environment_number("OMPI_COMM_WORLD_SIZE");
    /* SLURM_NTASKS would not do: batch scripts and salloc's shells have it too. */
    int tasks = (int)hr_environment_number("SLURM_STEP_NUM_TASKS");
    bool connected = launcher.has_pmix || launcher.has_pmi;
    bool is_terminal_shell = getenv("SLURM_PTY_PORT") && !connected;

    /* mpirun comes first, as its daemons may themselves be the tasks of an srun. */
    if (ranks > 0) {
        launcher.kind = HR_MPIRUN;
        launcher.copies = ranks;
        launcher.one_host = hr_environment_number("OMPI_COMM_WORLD_LOCAL_SIZE") == ranks;
    } else if (tasks > 1 && !is_terminal_shell) {
        launcher.kind = HR_SRUN;
        launcher.copies = tasks;
        launcher.one_host = hr_environment_number("SLURM_STEP_NUM_NODES") == 1;
    } else if (tasks == 0 && connected) {
        launcher.kind = HR_OTHER_LAUNCHER;
        launcher.copies = (int)hr_environment_number("PMI_SIZE");
        launcher.one_host = false;
    }
    return launcher;
}

hr_status hr_refuse_unconnected(const hr_launcher *launcher, hr_error *error)
{
    if (launcher->kind == HR_SRUN)
        return HR_FAIL(error, HR_BAD_USAGE,
                       "srun started %d copies that cannot reach each other; use `srun "
                       "--mpi=pmix`, or mpirun if `srun --mpi=list` shows no pmix",
                       launcher->copies);
    return HR_FAIL(error, HR_BAD_USAGE,
                   "the launcher started %d copies that cannot reach each other; use the mpirun "
                   "of the MPI library that harrow was built with",
                   launcher->copies);
}
