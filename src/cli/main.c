#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/names.h"
#include "base/text.h"
#include "cli/bundle.h"
#include "cli/commands.h"
#include "cli/man_page.h"
#include "harrow/version.h"

static const hr_command *const commands[] = {
    &hr_command_run,       &hr_command_status, &hr_command_submit,
    &hr_command_supervise, &hr_command_verify, &hr_command_diff,
    &hr_command_export,    &hr_command_report, &hr_command_devices,
    &hr_command_sample,    &hr_command_rank,   &hr_command_jobs,
    &hr_command_steps,     &hr_command_bench,  NULL,
};

int hr_usage_error(const char *command, const char *format, ...)
{
    hr_error message;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message.text, sizeof message.text, format, arguments);
    va_end(arguments);
    size_t length = strlen(message.text);
    hr_log_error("%s%s `harrow %s%s--help`", message.text,
                 length > 0 && message.text[length - 1] == '?' ? " See" : "; see", command,
                 *command ? " " : "");
    return HR_EXIT_USAGE;
}

static void print_overview(FILE *stream)
{
    fputs("Harrow runs one job file over many sensor files and leaves HDF5.\n\n"
          "usage: harrow COMMAND [ARGUMENTS]\n\n",
          stream);
    for (const hr_command *const *command = commands; *command; command++)
        if ((*command)->summary)
            fprintf(stream, "  %-10s %s\n", (*command)->name, (*command)->summary);
    fputs("\n`harrow COMMAND --help` describes one; `harrow --version` gives the version.\n"
          "To try it: harrow sample demo && harrow run demo/mixed.yaml\n",
          stream);
}

static bool is_help(const char *argument)
{
    return hr_equal(argument, "--help") || hr_equal(argument, "-h");
}

static int run_command(const hr_command *command, int argc, char **argv)
{
    for (int i = 1; i < argc && !hr_equal(argv[i], "--"); i++) {
        if (is_help(argv[i])) {
            fputs(command->usage, stdout);
            return HR_EXIT_OK;
        }
    }
    return command->run(argc, argv);
}

static int run_named(int argc, char **argv)
{
    for (const hr_command *const *command = commands; *command; command++)
        if (hr_equal(argv[0], (*command)->name))
            return run_command(*command, argc, argv);
    hr_names names = {0};
    for (const hr_command *const *command = commands; *command; command++)
        if ((*command)->summary)
            hr_names_add(&names, (*command)->name);
    hr_log_error("there is no command '%s'; %s", argv[0],
                 hr_advise(argv[0], &names, "commands").text);
    return HR_EXIT_USAGE;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return HR_EXIT_USAGE;
    }
    if (is_help(argv[1]) || hr_equal(argv[1], "help")) {
        if (argc > 2)
            return run_named(2, (char *[]){argv[2], "--help", NULL});
        print_overview(stdout);
        return HR_EXIT_OK;
    }
    if (hr_equal(argv[1], "--version")) {
        puts("harrow " HARROW_VERSION);
        return HR_EXIT_OK;
    }
    if (hr_equal(argv[1], "--man-page")) {
        hr_write_man_page(stdout, commands);
        return HR_EXIT_OK;
    }
    return run_named(argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
    hr_enter_bundle();
    int status = dispatch(argc, argv);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    hr_log_error("cannot write to standard output");
    return status == HR_EXIT_OK ? HR_EXIT_FAILED : status;
}
