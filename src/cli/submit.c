#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "cli/bundle.h"
#include "cli/commands.h"
#include "cli/process.h"
#include "cli/slurm/request.h"
#include "cli/slurm/script.h"
#include "job/inputs.h"

static hr_status check_count(const char *option, const char *text, hr_error *error)
{
    if (!text || (text[0] > '0' && strlen(text) <= 6 && !text[strspn(text, "0123456789")]))
        return HR_OK;
    return HR_FAIL(error, HR_BAD_USAGE, "%s takes a whole number from 1 to 999999, not '%s'",
                   option, text);
}

/* Also gives each GPU a rank, unless the ranks were counted out. */
static hr_status check_resources(hr_batch *batch, hr_error *error)
{
    if (batch->gpus_per_node && hr_equal(batch->gpus_per_node, "0"))
        batch->gpus_per_node = NULL;
    HR_TRY(check_count("--nodes", batch->nodes, error));
    HR_TRY(check_count("--gpus-per-node", batch->gpus_per_node, error));
    HR_TRY(check_count("--ranks-per-node", batch->ranks_per_node, error));
    HR_TRY(check_count("--cpus-per-rank", batch->cpus_per_rank, error));
    if (batch->time && hr_slurm_seconds(batch->time) == 0)
        return HR_FAIL(error, HR_BAD_USAGE,
                       "--time takes MINUTES, HOURS:MINUTES:SECONDS or DAYS-HOURS, not '%s'",
                       batch->time);
    if (!batch->ranks_per_node)
        batch->ranks_per_node = batch->gpus_per_node;
    return HR_OK;
}

/* What the program prints, which for sbatch is the job's number, is passed on. */
static hr_status hand_to(const char *const *command, const char *text, hr_error *error)
{
    char *answer = NULL;
    int status = hr_capture(command, text, &answer);
    fputs(answer, stdout);
    free(answer);
    if (status != 0)
        return HR_FAIL(error, HR_BAD_USAGE, "%s did not take the job; --print shows what it got",
                       command[0]);
    return HR_OK;
}

static hr_status install_entry(const char *entry, hr_error *error)
{
    char *table = NULL, *merged = NULL;
    int listed = hr_capture((const char *[]){"scrontab", "-l", NULL}, "", &table);
    /* Any other failure must not pass for an empty table, which ours would then replace. */
    bool empty = strncmp(table, "no crontab for ", strlen("no crontab for ")) == 0;
    hr_status status =
        listed == 0 || empty
            ? hr_scrontab_merge(empty ? "" : table, entry, &merged, error)
            : HR_FAIL(error, HR_BAD_USAGE,
                      "cannot read the scrontab; the cluster needs ScronParameters=enable");
    if (status == HR_OK && !hr_equal(merged, table))
        status = hand_to((const char *[]){"scrontab", "-", NULL}, merged, error);
    if (status == HR_OK)
        hr_log("scheduled; `scrontab -l` shows the entry and `scrontab -e` removes it");
    free(merged);
    free(table);
    return status;
}

static hr_status deliver(const hr_batch *batch, const char *schedule, const char *output,
                         bool print, hr_error *error)
{
    char *text = NULL;
    hr_status status = schedule ? hr_scrontab_entry(batch, schedule, output, &text, error)
                                : hr_batch_script(batch, &text, error);
    if (status == HR_OK && print)
        fputs(text, stdout);
    else if (status == HR_OK && schedule)
        status = install_entry(text, error);
    else if (status == HR_OK)
        status = hand_to((const char *[]){"sbatch", NULL}, text, error);
    free(text);
    return status;
}

/* Only a warning, as the inputs may land while the job waits in the queue. */
static void warn_of_absent_inputs(const hr_job *job)
{
    for (size_t i = 0; i < job->pipelines.count; i++) {
        hr_input_list list;
        hr_error error;
        if (hr_list_inputs(&job->pipelines.items[i], job->settings.output, &list, &error) != HR_OK)
            hr_log_warning("%s; the job fails if that is still so when it starts", error.text);
        hr_input_list_free(&list);
    }
}

static int run(int argc, char **argv)
{
    hr_batch batch = {0};
    const char *schedule = NULL, *print = NULL, *use_mpirun = NULL;
    const hr_own_option options[] = {
        {"nodes", required_argument, &batch.nodes},
        {"gpus-per-node", required_argument, &batch.gpus_per_node},
        {"ranks-per-node", required_argument, &batch.ranks_per_node},
        {"cpus-per-rank", required_argument, &batch.cpus_per_rank},
        {"time", required_argument, &batch.time},
        {"schedule", required_argument, &schedule},
        {"mpirun", no_argument, &use_mpirun},
        {"print", no_argument, &print},
        {0},
    };
    char *folder = hr_path_absolute(NULL, "."), *program = hr_program_path();
    char *mpirun = hr_mpirun_path();
    hr_request request;
    hr_error error;
    hr_status status = hr_request_read(argc, argv, options, &request, &error);
    if (status == HR_OK)
        status = check_resources(&batch, &error);
    if (status == HR_OK) {
        warn_of_absent_inputs(request.job);
        batch.name = strrchr(request.job->path, '/') + 1;
        batch.folder = folder;
        batch.program = program;
        batch.run_arguments = &request.run_arguments;
        batch.mpirun = use_mpirun ? mpirun : NULL;
        batch.sbatch_options = request.rest;
        status = deliver(&batch, schedule, request.job->settings.output, print, &error);
    }
    hr_request_free(&request);
    free(mpirun);
    free(program);
    free(folder);
    return status == HR_OK ? HR_EXIT_OK : hr_usage_error("submit", "%s", error.text);
}

const hr_command hr_command_submit = {
    .name = "submit",
    .summary = "run a job on Slurm, now or on a schedule",
    .usage = "usage: harrow submit JOB [OPTION]... [-- SBATCH OPTIONS]\n\n"
             "Checks the job, writes a batch script and submits it. The job drains before its\n"
             "time limit and requeues itself while it makes progress. Its log is harrow-ID.log.\n\n"
             "  --nodes N           by default 1\n"
             "  --gpus-per-node N   with one rank for each; by default none\n"
             "  --ranks-per-node N  by default one for each GPU, or else 1\n"
             "  --cpus-per-rank N   share the nodes with other jobs; by default they are ours\n"
             "  --time T            Slurm's limit for one turn, such as 4:00:00\n"
             "  --schedule CRON     make a scrontab entry instead, such as '30 2 * * *'; it\n"
             "                      replaces an earlier one for the same output folder\n"
             "  --mpirun            start the ranks with mpirun, where srun has no PMIx\n"
             "  --print             print the script or the entry, and submit nothing\n\n"
             "--input, --output, --set, --device, --threads, --memory, --time-limit and\n"
             "--prune are those of `harrow run`.\n",
    .run = run,
};
