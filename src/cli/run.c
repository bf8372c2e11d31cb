#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/plugins.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/launch.h"
#include "cli/relaunch.h"
#include "job/kinds.h"
#include "kernels/device/device.h"
#include "report/report.h"
#include "run/run.h"
#include "run/stop_signals.h"

enum { ALL_GPUS = -1, MOST_RANKS = 1024 };

typedef struct {
    const char *job;
    hr_overrides overrides;
    hr_run_options options;
    int ranks, gpus; /* 0 if not given */
} request;

/* getopt_long returns ARGUMENT for whatever is not a flag. */
enum { ARGUMENT = 1, INPUT, SET, SETTING, TIME_LIMIT, DRY_RUN, FORCE, PRUNE, GPUS, RANKS };

static const struct option flags[] = {
    {"input", required_argument, NULL, INPUT},
    {"set", required_argument, NULL, SET},
    {"output", required_argument, NULL, SETTING},
    {"device", required_argument, NULL, SETTING},
    {"threads", required_argument, NULL, SETTING},
    {"memory", required_argument, NULL, SETTING},
    {"time-limit", required_argument, NULL, TIME_LIMIT},
    {"dry-run", no_argument, NULL, DRY_RUN},
    {"force", no_argument, NULL, FORCE},
    {"prune", no_argument, NULL, PRUNE},
    {"gpus", required_argument, NULL, GPUS},
    {"ranks", required_argument, NULL, RANKS},
    {0},
};

static hr_status parse_count(const char *flag, const char *text, int *count, hr_error *error)
{
    char *end;
    long value = strtol(text, &end, 10);
    if (*end || value < 1 || value > MOST_RANKS)
        return HR_FAIL(error, HR_BAD_USAGE, "%s takes a whole number from 1 to %d, not '%s'", flag,
                       MOST_RANKS, text);
    *count = (int)value;
    return HR_OK;
}

static hr_status take_flag(request *asked, int flag, const char *name, hr_error *error)
{
    switch (flag) {
    case INPUT:
        HR_PUSH(asked->overrides.inputs, hr_copy(optarg));
        break;
    case SET:
        HR_PUSH(asked->overrides.settings, hr_copy(optarg));
        break;
    case SETTING:
    case TIME_LIMIT:
        HR_PUSH(asked->overrides.settings,
                hr_format("%s=%s", flag == SETTING ? name : "time_limit", optarg));
        break;
    case GPUS:
        asked->gpus = ALL_GPUS;
        return hr_equal(optarg, "all") ? HR_OK : parse_count("--gpus", optarg, &asked->gpus, error);
    case RANKS:
        return parse_count("--ranks", optarg, &asked->ranks, error);
    default:
        asked->options.dry_run |= flag == DRY_RUN;
        asked->options.force |= flag == FORCE;
        asked->options.prune |= flag == PRUNE;
    }
    return HR_OK;
}

/* What follows an --input is more inputs, since the shell expands a pattern without quotes. */
static hr_status take_argument(request *asked, const char *argument, bool after_input,
                               hr_error *error)
{
    if (!asked->job && !(after_input && hr_is_sensor_file(argument)))
        asked->job = argument;
    else if (after_input)
        HR_PUSH(asked->overrides.inputs, hr_copy(argument));
    else
        return HR_FAIL(error, HR_BAD_USAGE,
                       "unexpected argument '%s'; inputs follow --input, and a key is changed with "
                       "--set KEY=VALUE",
                       argument);
    return HR_OK;
}

static hr_status refuse_option(const char *word, hr_error *error)
{
    const char *name = word + strspn(word, "-");
    int length = (int)strcspn(name, "=");
    for (const struct option *flag = flags; flag->name && length > 0; flag++)
        if (strncmp(flag->name, name, HR_MIN(strlen(flag->name), (size_t)length)) == 0)
            return HR_FAIL(error, HR_BAD_USAGE, "unknown option '%s'; did you mean '--%s'?", word,
                           flag->name);
    return HR_FAIL(error, HR_BAD_USAGE,
                   "unknown option '%s'; a key of the job is changed with --set %.*s=VALUE", word,
                   length, name);
}

static hr_status parse(int argc, char **argv, request *asked, hr_error *error)
{
    bool after_input = false;
    const char *word = argv[optind];
    for (int flag, index = 0; (flag = getopt_long(argc, argv, "-:", flags, &index)) != -1;
         word = argv[optind]) {
        if (flag == ':')
            return HR_FAIL(error, HR_BAD_USAGE, "%s needs a value", argv[optind - 1]);
        if (flag == '?')
            return refuse_option(word, error);
        HR_TRY(flag == ARGUMENT ? take_argument(asked, optarg, after_input, error)
                                : take_flag(asked, flag, flags[index].name, error));
        after_input = flag == ARGUMENT ? after_input : flag == INPUT;
    }
    for (; optind < argc; optind++)
        HR_TRY(take_argument(asked, argv[optind], false, error));
    if (!asked->job)
        return HR_FAIL(error, HR_BAD_USAGE, "name a job file, or one that `harrow jobs` lists");
    if (asked->gpus && asked->ranks)
        return HR_FAIL(error, HR_BAD_USAGE, "give --gpus or --ranks, not both");
    if ((asked->gpus || asked->ranks) && hr_world_was_launched())
        return HR_FAIL(
            error, HR_BAD_USAGE,
            "--gpus and --ranks start their own ranks; leave them out under mpirun or srun");
    return HR_OK;
}

/* In a child, because CUDA starts threads and the launcher must have none. Logs why there are 0. */
static int count_gpus(void)
{
    pid_t child = fork();
    if (child == 0) {
        hr_error why_none;
        int count = hr_device_count(&why_none);
        if (count == 0)
            hr_log_error("--gpus: there is no GPU (%s); --ranks N runs on CPUs", why_none.text);
        _exit(count);
    }
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status)
               ? WEXITSTATUS(status)
               : 0;
}

static int launch(const request *asked, const hr_settings *settings)
{
    int ranks = asked->gpus ? count_gpus() : asked->ranks;
    if (ranks == 0)
        return HR_EXIT_USAGE;
    if (asked->gpus > ranks)
        return hr_usage_error("run", "--gpus %d, but there %s only %d", asked->gpus,
                              ranks == 1 ? "is" : "are", ranks);
    hr_strings arguments = {0};
    HR_PUSH(arguments, hr_copy("run"));
    if (asked->gpus || settings->device == HR_DEVICE_AUTO)
        HR_PUSH(arguments, hr_copy(asked->gpus ? "--device=cuda" : "--device=cpu"));
    for (size_t i = 0; i < asked->overrides.inputs.count; i++)
        HR_PUSH(arguments, hr_format("--input=%s", asked->overrides.inputs.items[i]));
    for (size_t i = 0; i < asked->overrides.settings.count; i++)
        HR_PUSH(arguments, hr_format("--set=%s", asked->overrides.settings.items[i]));
    if (asked->options.dry_run)
        HR_PUSH(arguments, hr_copy("--dry-run"));
    if (asked->options.force)
        HR_PUSH(arguments, hr_copy("--force"));
    if (asked->options.prune)
        HR_PUSH(arguments, hr_copy("--prune"));
    HR_PUSH(arguments, hr_copy("--"));
    HR_PUSH(arguments, hr_copy(asked->job));
    HR_PUSH(arguments, NULL);
    int status = hr_launch_ranks(asked->gpus > 0 ? asked->gpus : ranks, arguments.items,
                                 settings->output, hr_progress_mark);
    hr_strings_free(&arguments);
    return status;
}

/* Every rank reads the job, and only one speaks of what is wrong with it. */
static int run_as_rank(const request *asked, hr_status parsed, hr_error *error)
{
    static const int exit_statuses[] = {[HR_RUN_COMPLETE] = HR_EXIT_OK,
                                        [HR_RUN_HAD_FAILURES] = HR_EXIT_FAILED,
                                        [HR_RUN_REFUSED] = HR_EXIT_USAGE,
                                        [HR_RUN_STOPPED] = HR_EXIT_STOPPED};
    hr_catch_stop_signals();
    hr_world *world = NULL;
    hr_error unconnected;
    if (hr_world_open(&world, &unconnected) != HR_OK) {
        hr_log_error("%s", unconnected.text);
        return HR_EXIT_USAGE;
    }
    hr_job *job = NULL;
    hr_status status =
        parsed == HR_OK ? hr_job_load_with_plugins(asked->job, &asked->overrides, NULL, &job, error)
                        : parsed;
    int exit_status = HR_EXIT_OK;
    if (hr_world_agree(world, status, error) == HR_OK) {
        exit_status = exit_statuses[hr_run(job, &asked->options, world)];
    } else if (hr_world_place(world).rank == 0) {
        exit_status = HR_EXIT_USAGE;
        if (parsed == HR_OK)
            hr_log_error("%s", error->text);
        else
            hr_usage_error("run", "%s", error->text);
    }
    hr_job_destroy(job);
    hr_world_close(world);
    return exit_status;
}

static int run_as_launcher(const request *asked, hr_error *error)
{
    hr_job *job = NULL;
    int exit_status = HR_EXIT_USAGE;
    if (hr_job_load_with_plugins(asked->job, &asked->overrides, NULL, &job, error) == HR_OK)
        exit_status = launch(asked, &job->settings);
    else
        hr_log_error("%s", error->text);
    hr_job_destroy(job);
    return exit_status;
}

static int run(int argc, char **argv)
{
    request asked = {.options.leave_report = hr_leave_report};
    hr_error error;
    hr_status parsed = parse(argc, argv, &asked, &error);
    int exit_status = parsed == HR_OK && (asked.gpus || asked.ranks)
                          ? run_as_launcher(&asked, &error)
                          : run_as_rank(&asked, parsed, &error);
    hr_strings_free(&asked.overrides.inputs);
    hr_strings_free(&asked.overrides.settings);
    return exit_status;
}

const hr_command hr_command_run = {
    .name = "run",
    .summary = "run a job, or resume it",
    .usage = "usage: harrow run JOB [OPTIONS]\n"
             "       mpirun -n 8 harrow run JOB [OPTIONS]\n"
             "       srun --mpi=pmix harrow run JOB [OPTIONS]\n\n"
             "JOB is a job file, or one that `harrow jobs` lists, such as lidar-features.\n"
             "The same command again does only what is missing or out of date.\n\n"
             "  --input PATTERN   a file, folder, pattern or @list; may be repeated\n"
             "  --output DIR      where the results go; give each job a folder of its own\n"
             "  --set KEY=VALUE   change a key of the job, such as features.k=30 or export=csv;\n"
             "                    bag=PATTERN runs a job for video on ROS 2 bags\n"
             "  --gpus all|N      start one rank for each GPU of this machine\n"
             "  --ranks N         start N ranks on its CPUs\n"
             "  --device WHICH    cuda, cpu, or auto, which says what it chose and why\n"
             "  --threads N       for each rank; by default its share of the cores\n"
             "  --memory SIZE     for each rank's data, such as 4G\n"
             "  --time-limit T    stop cleanly by then, such as 90m; by default Slurm's limit\n"
             "  --dry-run         list what would run and why, and write nothing\n"
             "  --force           redo everything, inputs set aside after crashes too\n"
             "  --prune           delete the results of inputs that have vanished; with\n"
             "                    --force, even most of them, and nothing is redone for it\n\n"
             "Exit status: 0 everything done; 1 some inputs failed; 2 bad job or usage,\n"
             "nothing run; 75 stopped early, run again.\n",
    .run = run,
};
