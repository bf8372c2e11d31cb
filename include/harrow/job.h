/* Running a job, as `harrow run` does. Progress and errors are also written to standard error. */
#ifndef HARROW_JOB_H
#define HARROW_JOB_H

#include "harrow/step.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct harrow_job harrow_job;

/* `name` is a path, or the name of a shipped job. Nothing is read or checked before it runs. These
 * copy their strings. Paths in them are relative to the current folder as the run starts. */
harrow_job *harrow_job_create(const char *name);
void harrow_job_add_input(harrow_job *job, const char *pattern);          /* --input */
void harrow_job_set(harrow_job *job, const char *key, const char *value); /* --set KEY=VALUE */

/* Lets the job use steps of the program's own. Each run calls `define` as it would a plug-in,
 * with `data`, which harrow_step_keep can pass on to the steps. Results are not redone when that
 * changes, so let options decide them. */
void harrow_job_add_steps(harrow_job *job, void (*define)(harrow_plugin *plugin, void *data),
                          void *data);

/* Accepts NULL. */
void harrow_job_destroy(harrow_job *job);

enum {
    HARROW_DRY_RUN = 1, /* these three are the flags of `harrow run` */
    HARROW_FORCE = 2,
    HARROW_PRUNE = 4,
    HARROW_ALONE = 8, /* this process is the only rank, even under mpirun */
    /* Does to the process what the program does. Until the run returns, signals stop it cleanly and
     * a crash is noted against its input. `unit_timeout` ends the process. malloc is tuned. */
    HARROW_OWN_PROCESS = 16
};

/* Runs or resumes the job, with any of those flags. A process runs one job at a time.
 *
 * Under mpirun or srun, every rank of MPI_COMM_WORLD must call this, and all get the same status.
 * If the program has started MPI, it calls this from a thread that may use MPI, and ends MPI
 * itself. If not, the first run starts MPI and it ends when the process exits. */
harrow_status harrow_job_run(harrow_job *job, unsigned flags);

/* Asks the run in progress, or else the next, to finish what it has begun and return
 * HARROW_STOPPED. Any thread or signal handler may call it, on any one rank. */
void harrow_stop(void);

#ifdef __cplusplus
}
#endif

#endif
