#include "cli/man_page.h"

#include <stdbool.h>
#include <string.h>

#include "harrow/version.h"

static const char opening[] =
    ".TH HARROW 1 \"\" \"harrow " HARROW_VERSION "\" \"User Commands\"\n"
    ".nh\n.ad l\n"
    ".SH NAME\n"
    "harrow \\- run one job file over many LiDAR tiles, images or recordings\n"
    ".SH SYNOPSIS\n"
    ".B harrow\n.I COMMAND\n.RI [ ARGUMENTS ]\n.br\n"
    ".B harrow \\-\\-help\n|\n.B \\-\\-version\n"
    ".SH DESCRIPTION\n"
    "Harrow runs the steps of a YAML job file over sensor data, on CPUs or GPUs and on one\n"
    "machine or many, and leaves HDF5 files.\n"
    "After any interruption, the same command carries on.\n"
    ".SH COMMANDS\n";

static const char closing[] =
    ".SH EXAMPLES\n"
    ".nf\n"
    "harrow sample town\n"
    "harrow run lidar\\-features \\-\\-input town/tiles \\-\\-output out\n"
    "harrow status out\n"
    ".fi\n"
    ".SH FILES\n"
    "These lie below the folder that Harrow was installed in.\n"
    ".TP\n.I share/harrow/jobs\nThe jobs that may be named in place of a job file.\n"
    ".TP\n.I share/harrow/slurm\nBatch scripts to start from.\n"
    ".TP\n.I share/harrow/docs\nThe manual; jobs.md describes a job file, and api.md plug-ins.\n"
    ".SH SEE ALSO\n"
    ".BR mpirun (1),\n.BR sbatch (1),\n.BR h5dump (1)\n";

static void write_escaped(FILE *stream, const char *text, const char *end)
{
    static const char special[] = "\\-'`~^";
    static const char *const escapes[] = {"\\e", "\\-", "\\(aq", "\\(ga", "\\(ti", "\\(ha"};
    fputs("\\&", stream);
    for (; text < end; text++) {
        const char *found = strchr(special, *text);
        if (found)
            fputs(escapes[found - special], stream);
        else
            fputc(*text, stream);
    }
    fputc('\n', stream);
}

/* "  --flag VALUE   what it does", of which the second part may be missing. */
static void write_flag(FILE *stream, const char *line, const char *end)
{
    const char *gap = memmem(line, (size_t)(end - line), "  ", 2);
    fputs(".TP\n.B ", stream);
    write_escaped(stream, line, gap ? gap : end);
    if (gap)
        write_escaped(stream, gap + strspn(gap, " "), end);
}

/* Prose and lists of flags are filled anew; other indented lines stay as they are. */
static void write_usage(FILE *stream, const char *usage)
{
    bool in_flag = false;
    for (const char *line = usage, *end; *line; line = end + (*end != '\0')) {
        end = strchrnul(line, '\n');
        const char *text = line + strspn(line, " ");
        bool is_synopsis = strncmp(line, "usage: ", 7) == 0;
        if (text == end) {
            fputs(".PP\n", stream);
            in_flag = false;
        } else if (strncmp(line, "  --", 4) == 0) {
            write_flag(stream, text, end);
            in_flag = true;
        } else if (is_synopsis || (text > line && !in_flag)) {
            fputs(".br\n.B ", stream);
            write_escaped(stream, is_synopsis ? line + 7 : text, end);
        } else {
            write_escaped(stream, text, end);
        }
    }
}

void hr_write_man_page(FILE *stream, const hr_command *const *commands)
{
    fputs(opening, stream);
    for (const hr_command *const *command = commands; *command; command++) {
        if (!(*command)->summary)
            continue;
        fprintf(stream, ".SS \"%s: %s\"\n", (*command)->name, (*command)->summary);
        write_usage(stream, (*command)->usage);
    }
    fputs(closing, stream);
}
