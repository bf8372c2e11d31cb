#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "base/names.h"
#include "cli/commands.h"
#include "cli/folder.h"
#include "run/export/folder.h"
#include "run/stop_signals.h"

enum { TO = 1, OUTPUT, PIPELINE, THREADS, MOST_THREADS = 4096 };

static const struct option flags[] = {
    {"to", required_argument, NULL, TO},
    {"output", required_argument, NULL, OUTPUT},
    {"pipeline", required_argument, NULL, PIPELINE},
    {"threads", required_argument, NULL, THREADS},
    {0},
};

static hr_names format_names(void)
{
    hr_names names = {0};
    for (const hr_exporter *const *exporter = hr_built_in.exporters; *exporter; exporter++)
        hr_names_add(&names, (*exporter)->name);
    return names;
}

static hr_status add_format(hr_export_request *request, const char *name, hr_error *error)
{
    const hr_exporter *exporter = hr_find_exporter(&hr_built_in, name);
    if (!exporter) {
        hr_names names = format_names();
        return HR_FAIL(error, HR_BAD_USAGE, "there is no format '%s'; %s", name,
                       hr_advise(name, &names, "formats").text);
    }
    for (size_t i = 0; i < request->exporters.count; i++)
        if (request->exporters.items[i] == exporter)
            return HR_OK;
    HR_PUSH(request->exporters, exporter);
    return HR_OK;
}

static hr_status take_flag(hr_export_request *request, int flag, hr_error *error)
{
    char *rest = NULL;
    if (flag == TO) {
        for (char *name = strtok_r(optarg, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest))
            HR_TRY(add_format(request, name, error));
    } else if (flag == OUTPUT) {
        free(request->destination);
        request->destination = *optarg ? hr_path_absolute(NULL, optarg) : NULL;
    } else if (flag == PIPELINE) {
        HR_PUSH(request->pipelines, hr_copy(optarg));
    } else {
        long threads = strtol(optarg, &rest, 10);
        if (*rest || threads < 1 || threads > MOST_THREADS)
            return HR_FAIL(error, HR_BAD_USAGE,
                           "--threads takes a whole number from 1 to %d, not '%s'", MOST_THREADS,
                           optarg);
        request->threads = (int)threads;
    }
    return HR_OK;
}

static hr_status parse(int argc, char **argv, hr_export_request *request, hr_error *error)
{
    for (int flag; (flag = getopt_long(argc, argv, ":", flags, NULL)) != -1;) {
        if (flag == ':')
            return HR_FAIL(error, HR_BAD_USAGE, "%s needs a value", argv[optind - 1]);
        if (flag == '?')
            return HR_FAIL(error, HR_BAD_USAGE, "unknown option '%s'", argv[optind - 1]);
        HR_TRY(take_flag(request, flag, error));
    }
    if (argc - optind != 1)
        return HR_FAIL(error, HR_BAD_USAGE, "give one output folder of a run");
    request->folder = hr_path_absolute(NULL, argv[optind]);
    if (request->exporters.count == 0) {
        hr_names names = format_names();
        hr_error_set(error, "give --to %s", hr_join_names(&names, "or").text);
        free((void *)names.items);
        return HR_BAD_USAGE;
    }
    if (!request->destination)
        return HR_FAIL(error, HR_BAD_USAGE, "give --output, the folder for the exported files");
    return HR_OK;
}

static hr_status read_request(int argc, char **argv, hr_export_request *request, hr_error *error)
{
    hr_error cause;
    if (parse(argc, argv, request, &cause) != HR_OK)
        return HR_FAIL(error, HR_BAD_USAGE, "%s; see `harrow export --help`", cause.text);
    return hr_load_run_folder(request->folder, request->ledger, error);
}

static int conclude(const hr_export_request *request, hr_export_tally tally, double seconds)
{
    hr_log("exported %" PRIu64 " file%s to %s in %s", tally.files, hr_plural(tally.files),
           request->destination, hr_duration_text(seconds).text);
    if (tally.failures > 0)
        hr_log("%" PRIu64 " export%s failed", tally.failures, hr_plural(tally.failures));
    if (tally.skipped > 0)
        hr_log("stopped early, with %" PRIu64 " left to do", tally.skipped);
    return tally.skipped > 0 ? HR_EXIT_STOPPED : tally.failures > 0 ? HR_EXIT_FAILED : HR_EXIT_OK;
}

static int run(int argc, char **argv)
{
    double start = hr_now();
    hr_catch_stop_signals();
    hr_world *world = NULL;
    hr_error error;
    if (hr_world_open(&world, &error) != HR_OK) {
        hr_log_error("%s", error.text);
        return HR_EXIT_USAGE;
    }
    hr_ledger ledger = {0};
    hr_export_request request = {.ledger = &ledger};
    hr_export_tally tally = {0};
    hr_status status = hr_world_agree(world, read_request(argc, argv, &request, &error), &error);
    if (status == HR_OK)
        status = hr_export_folder(&request, world, &tally, &error);

    /* Only one rank speaks, and gives the exit status. */
    int exit_status = HR_EXIT_OK;
    if (hr_world_place(world).rank == 0 && status == HR_OK) {
        exit_status = conclude(&request, tally, hr_now() - start);
    } else if (hr_world_place(world).rank == 0) {
        hr_log_error("%s", error.text);
        exit_status = HR_EXIT_USAGE;
    }
    hr_ledger_free(&ledger);
    hr_strings_free(&request.pipelines);
    free((void *)request.exporters.items);
    free(request.destination);
    free(request.folder);
    hr_world_close(world);
    return exit_status;
}

const hr_command hr_command_export = {
    .name = "export",
    .summary = "write a run's results in another format",
    .usage = "usage: harrow export DIR --to FORMAT --output DIR [OPTIONS]\n"
             "       mpirun -n 8 harrow export DIR --to FORMAT --output DIR\n\n"
             "Converts the results of each pipeline that the format suits. If there are several,\n"
             "each gets a folder of its own. A pipeline's `export:` does the same during a run.\n\n"
             "  --to FORMAT       such as laz, geotiff, coco or csv; `harrow steps` lists\n"
             "                    them all; several with commas between\n"
             "  --output DIR      where the files go; an input is never replaced\n"
             "  --pipeline NAME   only this pipeline; may be repeated\n"
             "  --threads N       for each rank; by default its share of the cores\n\n"
             "Exit status: 0 everything exported; 1 some results failed; 2 bad usage, or no\n"
             "pipeline suits; 75 stopped early.\n",
    .run = run,
};
