#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/folder.h"
#include "run/export/manifest.h"
#include "run/folder/lock.h"

enum { MOST_CAUSES_SHOWN = 50 };

static void print_json_text(const char *text)
{
    hr_bytes valid = {0};
    hr_put_as_utf8(&valid, text);
    putchar('"');
    for (const unsigned char *next = valid.items; *next; next++) {
        if (*next < ' ' || *next == '"' || *next == '\\')
            printf(*next < ' ' ? "\\u%04x" : "\\%c", *next);
        else
            putchar(*next);
    }
    putchar('"');
    free(valid.items);
}

static void print_json_causes(const hr_ledger *ledger, hr_state state)
{
    const char *separator = "";
    for (size_t i = 0; i < ledger->sections.count; i++) {
        const hr_section *section = ledger->sections.items[i];
        for (size_t j = 0; j < section->records.count; j++) {
            const hr_record *record = &section->records.items[j];
            if (record->facts.state != state)
                continue;
            printf("%s\n  {\"pipeline\": ", separator);
            print_json_text(section->name);
            fputs(", \"input\": ", stdout);
            print_json_text(record->name);
            fputs(", \"error\": ", stdout);
            print_json_text(record->error ? record->error : "");
            putchar('}');
            separator = ",";
        }
    }
}

static void print_export_failures(const char *output, const hr_ledger *ledger, bool json)
{
    const char *separator = "";
    for (size_t i = 0; i < ledger->sections.count; i++) {
        const char *pipeline = ledger->sections.items[i]->name;
        char *cause = hr_export_failure(output, pipeline);
        if (*cause && json) {
            printf("%s\n  {\"pipeline\": ", separator);
            print_json_text(pipeline);
            fputs(", \"error\": ", stdout);
            print_json_text(cause);
            putchar('}');
            separator = ",";
        } else if (*cause) {
            hr_make_printable(cause);
            printf("failed: %s: %s\n", pipeline, cause);
        }
        free(cause);
    }
}

/* Parts of an input count as fractions of a decode. */
static double whole_decodes(const hr_run_figures *run)
{
    return ceil(HR_MAX(run->decodes - 1e-3, 0));
}

static void print_json(const char *output, const hr_ledger *ledger, const size_t *counts,
                       bool running)
{
    printf(
        "{\"done\": %zu, \"partial\": %zu, \"pending\": %zu, \"failed\": %zu, \"vanished\": %zu, "
        "\"running\": %s,\n \"failures\": [",
        counts[HR_DONE], counts[HR_PARTIAL], counts[HR_PENDING], counts[HR_FAILED],
        counts[HR_VANISHED], running ? "true" : "false");
    print_json_causes(ledger, HR_FAILED);
    fputs("],\n \"partials\": [", stdout);
    print_json_causes(ledger, HR_PARTIAL);
    fputs("],\n \"export_failures\": [", stdout);
    print_export_failures(output, ledger, true);

    const hr_run_figures *run = &ledger->last_run;
    printf("],\n \"last_run\": {\"ranks\": %" PRIu64 ", \"device\": ", run->ranks);
    print_json_text(run->device);
    fputs(", \"transport\": ", stdout);
    print_json_text(run->transport);
    printf(", \"processed\": %" PRIu64 ", \"skipped\": %" PRIu64 ",\n  \"decodes\": %.0f, "
           "\"exchanged_bytes\": %" PRIu64 ", \"lost_borders\": %" PRIu64
           ", \"cpu_fallbacks\": %" PRIu64 ", \"seconds\": %.4f,\n  \"step_seconds\": {",
           run->processed, run->skipped, whole_decodes(run), run->exchanged_bytes,
           run->lost_borders, run->cpu_fallbacks, run->seconds);
    for (size_t i = 0; i < ledger->step_times.count; i++) {
        fputs(i ? ", " : "", stdout);
        print_json_text(ledger->step_times.items[i].name);
        printf(": %.6f", ledger->step_times.items[i].seconds);
    }
    puts("}}}");
}

static void print_causes(const hr_ledger *ledger, hr_state state, size_t count)
{
    size_t shown = 0;
    for (size_t i = 0; i < ledger->sections.count; i++) {
        const hr_section *section = ledger->sections.items[i];
        for (size_t j = 0; j < section->records.count && shown < MOST_CAUSES_SHOWN; j++) {
            const hr_record *record = &section->records.items[j];
            if (record->facts.state != state)
                continue;
            char *line = hr_format("%s: %s/%s: %s", hr_state_name(state), section->name,
                                   record->name, record->error ? record->error : "");
            hr_make_printable(line);
            puts(line);
            free(line);
            shown++;
        }
    }
    if (shown < count)
        printf("and %zu more %s; --json lists them all\n", count - shown, hr_state_name(state));
}

static void print_text(const char *output, const hr_ledger *ledger, const size_t *counts,
                       bool running)
{
    printf("%zu done, %zu partial, %zu pending, %zu failed", counts[HR_DONE], counts[HR_PARTIAL],
           counts[HR_PENDING], counts[HR_FAILED]);
    if (counts[HR_VANISHED] > 0)
        printf(", %zu vanished", counts[HR_VANISHED]);
    putchar('\n');
    print_causes(ledger, HR_FAILED, counts[HR_FAILED]);
    print_causes(ledger, HR_PARTIAL, counts[HR_PARTIAL]);
    print_export_failures(output, ledger, false);

    const hr_run_figures *run = &ledger->last_run;
    printf("%s: %" PRIu64 " rank%s on %s, %" PRIu64 " processed, %" PRIu64
           " skipped, %.0f decodes, "
           "%s exchanged over %s, %s\n",
           running ? "running" : "last run", run->ranks, hr_plural(run->ranks), run->device,
           run->processed, run->skipped, whole_decodes(run),
           hr_size_text((double)run->exchanged_bytes).text, run->transport,
           hr_duration_text(run->seconds).text);
    for (size_t i = 0; i < ledger->step_times.count; i++)
        printf("  %-12s %s\n", ledger->step_times.items[i].name,
               hr_duration_text(ledger->step_times.items[i].seconds).text);
}

static int run(int argc, char **argv)
{
    static const struct option flags[] = {{"json", no_argument, NULL, 'j'}, {0}};
    bool json = false;
    for (int flag; (flag = getopt_long(argc, argv, ":", flags, NULL)) != -1; json = true)
        if (flag != 'j')
            return hr_usage_error("status", "unknown option '%s'", argv[optind - 1]);
    if (argc - optind != 1)
        return hr_usage_error("status", "name one output folder");
    hr_ledger ledger;
    if (!hr_read_run_folder(argv[optind], &ledger))
        return HR_EXIT_USAGE;
    size_t counts[HR_STATE_COUNT];
    hr_ledger_count(&ledger, counts);
    (json ? print_json : print_text)(argv[optind], &ledger, counts, hr_lock_is_held(argv[optind]));
    hr_ledger_free(&ledger);
    return HR_EXIT_OK;
}

const hr_command hr_command_status = {
    .name = "status",
    .summary = "say what is done, pending or failed",
    .usage = "usage: harrow status DIR [--json]\n\n"
             "Counts the inputs of the output folder DIR by state, gives the cause of each\n"
             "failure, and describes the last run. It works during a run too, and opens no\n"
             "result. The exit status is 0 whatever the counts.\n",
    .run = run,
};
