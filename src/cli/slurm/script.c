#include "cli/slurm/script.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define PLAIN ALPHANUMERIC "_-+=.,:/@%"
#define ENTRY_BEGIN "# harrow begin: "
#define ENTRY_END "# harrow end: "

static bool consists_of(const char *text, const char *characters)
{
    return *text && text[strspn(text, characters)] == '\0';
}

static bool has_control_character(const char *text)
{
    while (*text && !iscntrl((unsigned char)*text))
        text++;
    return *text;
}

typedef struct {
    FILE *stream;
    char *text;
    size_t size;
} draft;

static FILE *begin(draft *page)
{
    page->stream = hr_must(open_memstream(&page->text, &page->size));
    return page->stream;
}

static char *finish(draft *page)
{
    fclose(page->stream);
    return hr_must(page->text);
}

long hr_slurm_seconds(const char *time)
{
    static const struct {
        const char *separators;
        long seconds[4];
    } forms[] = {
        {"", {60}},
        {":", {60, 1}},
        {"::", {3600, 60, 1}},
        {"-", {86400, 3600}},
        {"-:", {86400, 3600, 60}},
        {"-::", {86400, 3600, 60, 1}},
    };
    long numbers[4] = {0};
    char separators[5] = "";
    for (size_t i = 0; i == 0 || (i < 4 && separators[i - 1]); i++) {
        size_t digits = strspn(time, "0123456789");
        if (digits == 0 || digits > 6)
            return 0;
        numbers[i] = strtol(time, NULL, 10);
        separators[i] = time[digits];
        time += digits + 1;
    }
    long total = 0;
    for (size_t form = 0; form < HR_COUNT_OF(forms); form++)
        for (size_t i = 0; i < 4 && hr_equal(separators, forms[form].separators); i++)
            total += numbers[i] * forms[form].seconds[i];
    return total;
}

char *hr_shell_word(const char *text)
{
    if (consists_of(text, PLAIN))
        return hr_copy(text);
    bool escapes = has_control_character(text) || strchr(text, '\'');
    draft word;
    FILE *out = begin(&word);
    fputs(escapes ? "$'" : "'", out);
    for (; *text; text++) {
        if (iscntrl((unsigned char)*text))
            fprintf(out, "\\%03o", *text);
        else
            fprintf(out, "%s%c", escapes && strchr("\\'", *text) ? "\\" : "", *text);
    }
    fputc('\'', out);
    return finish(&word);
}

static void put_word(FILE *out, const char *before, const char *text)
{
    char *word = hr_shell_word(text);
    fprintf(out, "%s%s", before, word);
    free(word);
}

/* `gap` comes between the command's parts. */
static void put_command(FILE *out, const hr_batch *batch, const char *gap)
{
    put_word(out, "exec ", batch->program);
    fputs(" supervise", out);
    for (size_t i = 0; i < batch->run_arguments->count; i++)
        put_word(out, i == 0 ? " " : gap, batch->run_arguments->items[i]);
    fprintf(out, "%s--", gap);
    put_word(out, " ", batch->mpirun ? batch->mpirun : "srun");
    fputs(batch->mpirun ? " --bind-to none" : " --mpi=pmix --kill-on-bad-exit", out);
    if (!batch->mpirun && !batch->cpus_per_rank)
        fputs(" --cpu-bind=none", out);
}

static bool has_sbatch_option(const hr_batch *batch, const char *start)
{
    for (char *const *option = batch->sbatch_options; *option; option++)
        if (strncmp(*option, start, strlen(start)) == 0)
            return true;
    return false;
}

static void put_job_name(FILE *out, const char *mark, const char *name)
{
    const char *extension = strrchr(name, '.');
    fprintf(out, "%s --job-name=harrow-", mark);
    for (int i = 0; name[i] && name + i != extension && i < 48; i++)
        fputc(strchr(ALPHANUMERIC "-.", name[i]) ? name[i] : '_', out);
    fputc('\n', out);
}

/* No path is among these, as Slurm's own quoting cannot carry every one. */
static void put_own_directives(FILE *out, const char *mark, const hr_batch *batch)
{
    put_job_name(out, mark, batch->name);
    const char *const given[][2] = {
        {"nodes", batch->nodes},
        {"gpus-per-node", batch->gpus_per_node},
        {"ntasks-per-node", batch->ranks_per_node},
        {"cpus-per-task", batch->cpus_per_rank},
        {"time", batch->time},
    };
    for (size_t i = 0; i < HR_COUNT_OF(given); i++)
        if (given[i][1])
            fprintf(out, "%s --%s=%s\n", mark, given[i][0], given[i][1]);

    if (!batch->cpus_per_rank && !has_sbatch_option(batch, "--cpus-per-") &&
        !has_sbatch_option(batch, "-c")) {
        fprintf(out, "%s --exclusive\n", mark);
        if (!has_sbatch_option(batch, "--mem"))
            fprintf(out, "%s --mem=0\n", mark);
    }
    fprintf(out, "%s --open-mode=append", mark);
}

static long seconds_of_notice(const char *time)
{
    return time ? HR_MIN(HR_MAX(hr_slurm_seconds(time) / 20, 5), 300) : 60;
}

/* Slurm would read the folder's name as part of the log's pattern, and fail to open it. */
static bool script_opens_log(const hr_batch *batch)
{
    return strpbrk(batch->folder, "%\\") && !has_sbatch_option(batch, "--output") &&
           !has_sbatch_option(batch, "-o");
}

/* sbatch reads quotes and backslashes in its lines; scrontab splits at every space. */
static hr_status put_directives(FILE *out, const hr_batch *batch, bool scheduled, hr_error *error)
{
    const char *mark = scheduled ? "#SCRON" : "#SBATCH";
    put_own_directives(out, mark, batch);
    fprintf(out, "\n%s --output=%s", mark,
            !scheduled && script_opens_log(batch) ? "/dev/null" : "harrow-%j.log");
    /* scrontab refuses these; the run watches the clock alone, and the next night carries on. */
    if (!scheduled)
        fprintf(out, "\n#SBATCH --requeue\n#SBATCH --signal=B:USR1@%ld",
                seconds_of_notice(batch->time));
    for (char *const *word = batch->sbatch_options; *word; word++) {
        if (word == batch->sbatch_options && **word != '-')
            return HR_FAIL(error, HR_BAD_USAGE, "'%s' after -- is not an option of sbatch", *word);
        if (!**word || has_control_character(*word) || (scheduled && strpbrk(*word, " #")))
            return HR_FAIL(error, HR_BAD_USAGE, "a %s line cannot hold '%s'", mark, *word);
        if (**word == '-')
            fprintf(out, "\n%s", mark);
        if (scheduled || consists_of(*word, PLAIN)) {
            fprintf(out, " %s", *word);
            continue;
        }
        fputs(" \"", out);
        for (const char *next = *word; *next; next++)
            fprintf(out, "%s%c", strchr("\\\"", *next) ? "\\" : "", *next);
        fputc('"', out);
    }
    fputc('\n', out);
    return HR_OK;
}

hr_status hr_batch_script(const hr_batch *batch, char **script, hr_error *error)
{
    draft page;
    FILE *out = begin(&page);
    fputs("#!/bin/bash\n", out);
    hr_status status = put_directives(out, batch, false, error);
    fputs(
        "\n# Starts `harrow run` with the launcher after --, and again if a rank crashes. The run\n"
        "# drains before the time limit, and `scontrol requeue` follows if it made progress.\n",
        out);
    put_word(out, "cd ", batch->folder);
    fputs(" || exit 2\n", out);
    if (script_opens_log(batch))
        fputs("exec >>\"harrow-$SLURM_JOB_ID.log\" 2>&1\n", out);
    put_command(out, batch, " \\\n    ");
    fputc('\n', out);
    *script = finish(&page);
    return status;
}

static bool is_schedule(const char *text)
{
    int fields = 0;
    for (const char *next = text; *next; next++)
        fields += *next != ' ' && (next == text || next[-1] == ' ');
    if (text[0] == '@')
        return consists_of(text + 1, ALPHANUMERIC);
    return fields == 5 && consists_of(text, ALPHANUMERIC "*,-/ ");
}

/* A scheduled job starts with an empty environment, so it takes these from today's. */
static char *scheduled_command(const hr_batch *batch)
{
    static const char *const variables[] = {"PATH", "LD_LIBRARY_PATH"};
    draft line;
    FILE *out = begin(&line);
    for (size_t i = 0; i < HR_COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value) {
            fprintf(out, "export %s", variables[i]);
            put_word(out, "=", value);
            fputs("; ", out);
        }
    }
    put_word(out, "cd ", batch->folder);
    fputs(" && ", out);
    put_command(out, batch, " ");
    return finish(&line);
}

hr_status hr_scrontab_entry(const hr_batch *batch, const char *schedule, const char *output,
                            char **entry, hr_error *error)
{
    *entry = NULL;
    if (!is_schedule(schedule))
        return HR_FAIL(error, HR_BAD_USAGE,
                       "--schedule takes cron's five fields, as in '30 2 * * *', or a word such "
                       "as @daily, not '%s'",
                       schedule);
    draft page;
    FILE *out = begin(&page);
    put_word(out, ENTRY_BEGIN, output);
    fputc('\n', out);
    hr_status status = put_directives(out, batch, true, error);

    /* sh reads the line, after scrontab has replaced each $NAME that the table defines. */
    fprintf(out, "%s /bin/bash -c '", schedule);
    char *command = scheduled_command(batch);
    for (const char *next = command; *next; next++) {
        if (*next == '\'')
            fputs("'\\''", out);
        else
            fprintf(out, "%c%s", *next, *next == '$' ? "''" : "");
    }
    free(command);
    put_word(out, "'\n" ENTRY_END, output);
    fputc('\n', out);
    *entry = finish(&page);
    return status;
}

/* `line` ends with its newline. */
static const char *find_line(const char *text, const char *line)
{
    const char *found = strstr(text, line);
    while (found && found != text && found[-1] != '\n')
        found = strstr(found + 1, line);
    return found;
}

hr_status hr_scrontab_merge(const char *table, const char *entry, char **merged, hr_error *error)
{
    const char *folder = entry + strlen(ENTRY_BEGIN);
    int length = (int)strcspn(folder, "\n");
    char *first = hr_format(ENTRY_BEGIN "%.*s\n", length, folder);
    char *last = hr_format(ENTRY_END "%.*s\n", length, folder);
    char *lines = hr_format("%s%s", table, *table && table[strlen(table) - 1] != '\n' ? "\n" : "");
    const char *start = find_line(lines, first);
    const char *end = start ? find_line(start, last) : NULL;
    hr_status status = HR_OK;
    *merged = NULL;
    if (end)
        *merged = hr_format("%.*s%s%s", (int)(start - lines), lines, entry, end + strlen(last));
    else if (!start)
        *merged = hr_format("%s%s", lines, entry);
    else
        status = HR_FAIL(error, HR_BAD_USAGE,
                         "the scrontab's entry for %.*s has lost its last line; remove the entry "
                         "with `scrontab -e`",
                         length, folder);
    free(lines);
    free(last);
    free(first);
    return status;
}
