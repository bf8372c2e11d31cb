/* The text of batch scripts and scrontab entries. Whatever returns `char *` gives the caller a
 * string to free. */
#pragma once

#include "base/text.h"

/* The caller checks the numbers and the time, which are written as they are. NULL is "not given".
 */
typedef struct {
    const char *name;   /* of the job file */
    const char *folder; /* to run in */
    const char *program;
    const hr_strings *run_arguments;
    const char *mpirun; /* starts the ranks in place of srun */
    const char *nodes, *gpus_per_node, *ranks_per_node, *cpus_per_rank, *time;
    char *const *sbatch_options; /* NULL-terminated */
} hr_batch;

/* Seconds in one of Slurm's forms, such as 90, 4:00:00 or 2-12; 0 if it is none of them. */
long hr_slurm_seconds(const char *time);

/* One word of bash, on one line. */
char *hr_shell_word(const char *text);

/* Both fail with HR_BAD_USAGE on an option that Slurm's parser could not be given as it is. */
hr_status hr_batch_script(const hr_batch *batch, char **script, hr_error *error);

/* The entry is marked as the one for the folder `output`. */
hr_status hr_scrontab_entry(const hr_batch *batch, const char *schedule, const char *output,
                            char **entry, hr_error *error);

/* `table` with the entry in place of the one for the same folder, or else at its end. */
hr_status hr_scrontab_merge(const char *table, const char *entry, char **merged, hr_error *error);
