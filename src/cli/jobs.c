#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/names.h"
#include "cli/commands.h"
#include "job/shipped.h"

static FILE *open_job(const char *name)
{
    char *path = hr_shipped_job_path(name);
    FILE *file = fopen(path, "re");
    if (!file)
        hr_log_error("cannot read %s: %s", path, strerror(errno));
    free(path);
    return file;
}

/* A shipped job opens with a paragraph of comment that says what it does. */
static void print_summary(const char *name, FILE *file)
{
    printf("  %s\n", name);
    char line[256];
    while (fgets(line, sizeof line, file) && strncmp(line, "# ", 2) == 0)
        printf("      %s", line + 2);
}

static int list(const hr_strings *names)
{
    puts("The jobs that come with Harrow:");
    for (size_t i = 0; i < names->count; i++) {
        FILE *file = open_job(names->items[i]);
        if (!file)
            return HR_EXIT_FAILED;
        print_summary(names->items[i], file);
        fclose(file);
    }
    puts("\n`harrow jobs NAME` prints one, with the commands to run it.");
    return HR_EXIT_OK;
}

static int show(const hr_strings *names, const char *name)
{
    hr_names known = {0};
    bool is_known = false;
    for (size_t i = 0; i < names->count; i++) {
        hr_names_add(&known, names->items[i]);
        is_known |= hr_equal(names->items[i], name);
    }
    hr_advice advice = hr_advise(name, &known, "jobs");
    if (!is_known)
        return hr_usage_error("jobs", "no job '%s' comes with Harrow; %s", name, advice.text);
    FILE *file = open_job(name);
    if (!file)
        return HR_EXIT_FAILED;
    for (int c; (c = getc(file)) != EOF;)
        putchar(c);
    fclose(file);
    return HR_EXIT_OK;
}

static int run(int argc, char **argv)
{
    if (argc > 2)
        return hr_usage_error("jobs", "unexpected argument '%s'", argv[2]);
    hr_strings names = hr_shipped_jobs();
    int status = argc == 2 ? show(&names, argv[1]) : list(&names);
    hr_strings_free(&names);
    return status;
}

const hr_command hr_command_jobs = {
    .name = "jobs",
    .summary = "list the jobs that come with Harrow, or print one",
    .usage =
        "usage: harrow jobs [NAME]\n\n"
        "Says what each of the jobs that come with Harrow does. With a name, prints that\n"
        "job's file, whose comments show how to run it. To start a job of your own from it:\n\n"
        "    harrow jobs lidar-ground > mine.yaml\n",
    .run = run,
};
