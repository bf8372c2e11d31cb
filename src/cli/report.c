#include <getopt.h>
#include <stdlib.h>

#include "base/files.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/folder.h"
#include "job/options.h"
#include "report/report.h"
#include "run/folder/layout.h"

static const hr_option time_option = {
    .name = "--time", .kind = HR_OPTION_SECONDS, .least = 0, .most = 86400};

static int write_report(const char *folder, double seconds)
{
    hr_ledger ledger;
    if (!hr_read_run_folder(folder, &ledger))
        return HR_EXIT_USAGE;
    char *output = hr_path_absolute(NULL, folder);
    hr_error error;
    hr_status status = hr_write_report(output, &ledger, seconds, &error);
    hr_make_printable(output);
    if (status == HR_OK)
        printf("%s/" HR_REPORT_NAME "\n", output);
    else
        hr_log_error("%s", error.text);
    free(output);
    hr_ledger_free(&ledger);
    return status == HR_OK ? HR_EXIT_OK : HR_EXIT_FAILED;
}

static int run(int argc, char **argv)
{
    static const struct option flags[] = {{"time", required_argument, NULL, 't'}, {0}};
    double seconds = 20;
    hr_error error;
    for (int flag; (flag = getopt_long(argc, argv, ":", flags, NULL)) != -1;) {
        if (flag == ':')
            return hr_usage_error("report", "%s needs a value", argv[optind - 1]);
        if (flag != 't')
            return hr_usage_error("report", "unknown option '%s'", argv[optind - 1]);
        if (hr_option_set(&time_option, optarg, &seconds, &error) != HR_OK)
            return hr_usage_error("report", "--time takes %s, not '%s'",
                                  hr_option_accepts(&time_option).text, optarg);
    }
    if (argc - optind != 1)
        return hr_usage_error("report", "name one output folder");
    return write_report(argv[optind], seconds);
}

const hr_command hr_command_report = {
    .name = "report",
    .summary = "write report.html, with pictures, failures and where the time went",
    .usage = "usage: harrow report DIR [--time T]\n\n"
             "Writes DIR/report.html, one page that opens offline. Every run leaves one too, but\n"
             "spends little time on its pictures; this draws more and finer ones. It works during\n"
             "a run, and on a folder that has been moved.\n\n"
             "  --time T   about the longest to spend on pictures, such as 90 or 5m (20)\n\n"
             "Exit status: 0 written; 1 it could not be; 2 DIR is not a run's folder.\n",
    .run = run,
};
