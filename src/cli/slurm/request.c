#include "cli/slurm/request.h"

#include <stdlib.h>
#include <string.h>

#include "api/plugins.h"
#include "job/kinds.h"

/* The options of `harrow run` that make sense in a batch job, and the job's key that each sets. */
static const struct {
    const char *name;
    int has_argument;
    const char *key;
} run_options[] = {
    {"input", required_argument, NULL},
    {"set", required_argument, NULL},
    {"output", required_argument, "output"},
    {"device", required_argument, "device"},
    {"threads", required_argument, "threads"},
    {"memory", required_argument, "memory"},
    {"time-limit", required_argument, "time_limit"},
    {"prune", no_argument, NULL},
};

/* getopt_long's values for options, clear of its own codes. */
enum {
    OPERAND = 1,
    INPUT_OPTION = 256,
    FIRST_RUN_OPTION = INPUT_OPTION,
    FIRST_OWN_OPTION = FIRST_RUN_OPTION + HR_COUNT_OF(run_options)
};

static struct option *list_options(const hr_own_option *own)
{
    HR_LIST(struct option) options = {0};
    int value = FIRST_RUN_OPTION;
    for (size_t i = 0; i < HR_COUNT_OF(run_options); i++)
        HR_PUSH(options,
                (struct option){run_options[i].name, run_options[i].has_argument, NULL, value++});
    for (; own->name; own++)
        HR_PUSH(options, (struct option){own->name, own->has_argument, NULL, value++});
    HR_PUSH(options, (struct option){0});
    return options.items;
}

static void take_run_option(int which, hr_request *request, hr_overrides *overrides)
{
    const char *name = run_options[which].name, *key = run_options[which].key;
    HR_PUSH(request->run_arguments,
            optarg ? hr_format("--%s=%s", name, optarg) : hr_format("--%s", name));
    if (key)
        HR_PUSH(overrides->settings, hr_format("%s=%s", key, optarg));
    else if (hr_equal(name, "set"))
        HR_PUSH(overrides->settings, hr_copy(optarg));
    else if (hr_equal(name, "input"))
        HR_PUSH(overrides->inputs, hr_copy(optarg));
}

static hr_status take_option(int found, const char *word, const hr_own_option *own,
                             hr_request *request, hr_overrides *overrides, hr_error *error)
{
    char **job = &request->run_arguments.items[0];
    if (found >= FIRST_OWN_OPTION)
        *own[found - FIRST_OWN_OPTION].value = optarg ? optarg : "";
    else if (found >= FIRST_RUN_OPTION)
        take_run_option(found - FIRST_RUN_OPTION, request, overrides);
    else if (found == ':')
        return HR_FAIL(error, HR_BAD_USAGE, "%s needs a value", word);
    else if (found != OPERAND)
        return HR_FAIL(error, HR_BAD_USAGE, "there is no option %s; Slurm's go after --", word);
    else if (*job)
        return HR_FAIL(error, HR_BAD_USAGE, "unexpected argument '%s'", word);
    else
        *job = hr_copy(hr_equal(word, ":") ? "./:" : word);
    return HR_OK;
}

hr_status hr_request_read(int argc, char **argv, const hr_own_option *own, hr_request *request,
                          hr_error *error)
{
    *request = (hr_request){0};
    HR_PUSH(request->run_arguments, NULL);
    hr_overrides overrides = {0};
    struct option *options = list_options(own);
    hr_status status = HR_OK;
    for (int previous = 0; status == HR_OK;) {
        const char *word = argv[optind];
        int found = getopt_long(argc, argv, "-:", options, NULL);
        if (found == -1)
            break;
        /* The shell has expanded a pattern without quotes. */
        if (found == OPERAND && previous == INPUT_OPTION &&
            (request->run_arguments.items[0] || hr_is_sensor_file(word)))
            found = INPUT_OPTION;
        previous = found;
        status = take_option(found, word, own, request, &overrides, error);
    }
    request->rest = argv + optind;
    const char *job = request->run_arguments.items[0];
    if (status == HR_OK)
        status = job ? hr_job_load_with_plugins(job, &overrides, NULL, &request->job, error)
                     : HR_FAIL(error, HR_BAD_USAGE, "name a job file");
    free(options);
    hr_strings_free(&overrides.inputs);
    hr_strings_free(&overrides.settings);
    return status;
}

void hr_request_free(hr_request *request)
{
    hr_job_destroy(request->job);
    hr_strings_free(&request->run_arguments);
}
