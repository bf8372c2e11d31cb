#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/folder.h"
#include "formats/result_file.h"
#include "run/folder/layout.h"
#include "run/folder/lock.h"

static hr_status check_result(const char *path, const hr_record *record, hr_error *error)
{
    HR_TRY(hr_result_verify(path, error));
    hr_attributes attributes = {0};
    hr_status status = hr_result_read_attributes(path, &attributes, error);
    const char *entry = hr_attributes_find(&attributes, HR_ENTRY_ATTRIBUTE);
    hr_key key;
    hr_box box;
    if (status == HR_OK && record->facts.shard) {
        if (!entry || !hr_entry_parse(entry, &key, &box) || key.content != record->facts.shard)
            status = HR_FAIL(error, HR_BAD_INPUT, "it is another shard");
        else if (hr_record_is_finished(record) && key.recipe != record->facts.key.recipe)
            status = HR_FAIL(error, HR_BAD_INPUT, "it was made with other options");
    } else if (status == HR_OK && hr_record_is_finished(record)) {
        if (!entry || !hr_entry_parse(entry, &key, &box) ||
            key.content != record->facts.key.content)
            status = HR_FAIL(error, HR_BAD_INPUT, "it is the result of another input");
        else if (memcmp(&key, &record->facts.key, sizeof key) != 0)
            status = HR_FAIL(error, HR_BAD_INPUT, "it was made with other options or neighbours");
    }
    hr_attributes_free(&attributes);
    return status;
}

static void print_fault(const char *name, const hr_error *error)
{
    char *line = hr_format("%s: %s", name, error->text);
    hr_make_printable(line);
    puts(line);
    free(line);
}

typedef struct {
    const char *pipeline, *input;
    uint32_t shard;
} damaged_result;
typedef HR_LIST(damaged_result) damaged_results;

static size_t check_section(const char *output, const hr_section *section, damaged_results *damaged)
{
    size_t checked = 0;
    for (size_t i = 0; i < section->records.count; i++) {
        const hr_record *record = &section->records.items[i];
        if (!record->facts.has_result || record->facts.row > 0)
            continue;
        checked++;
        char *name = hr_record_result_name(section, record),
             *path = hr_format("%s/%s", output, name);
        hr_error error;
        if (check_result(path, record, &error) != HR_OK) {
            print_fault(name, &error);
            HR_PUSH(*damaged, (damaged_result){section->name, record->name, record->facts.shard});
        }
        free(name);
        free(path);
    }
    return checked;
}

/* A run that has not yet ended has no index, and that is no fault. */
static bool check_index(const char *output, bool expected)
{
    char *path = hr_path_absolute(output, HR_INDEX_NAME);
    hr_error error;
    bool whole = (!expected && access(path, F_OK) != 0) || hr_result_verify(path, &error) == HR_OK;
    if (!whole)
        print_fault(HR_INDEX_NAME, &error);
    free(path);
    return whole;
}

static void forget_key(hr_record *record)
{
    record->facts.key = (hr_key){0};
    if (hr_record_is_finished(record))
        hr_record_set_state(record, HR_PENDING, NULL);
}

static void forget_result(const hr_section *section, const damaged_result *damaged)
{
    hr_record *record = hr_section_find(section, damaged->input);
    if (record)
        forget_key(record);
    for (size_t i = 0; damaged->shard && i < section->records.count; i++)
        if (section->records.items[i].facts.shard == damaged->shard)
            forget_key(&section->records.items[i]);
}

/* Damage that left size and date alone is invisible to a run, so the ledger is told of it. */
static hr_status mark_for_redoing(const char *output, const damaged_results *damaged,
                                  hr_error *error)
{
    hr_lock *lock = NULL;
    HR_TRY(hr_lock_take(output, &lock, error));
    hr_ledger ledger;
    hr_status status = hr_ledger_read(output, &ledger, error);
    for (size_t i = 0; i < ledger.sections.count; i++) {
        for (size_t j = 0; j < damaged->count; j++)
            if (hr_equal(damaged->items[j].pipeline, ledger.sections.items[i]->name))
                forget_result(ledger.sections.items[i], &damaged->items[j]);
    }
    if (status == HR_OK)
        status = hr_ledger_write_snapshot(&ledger, output, error);
    hr_ledger_free(&ledger);
    hr_lock_release(lock);
    return status;
}

static int verify(const char *output, const hr_ledger *ledger)
{
    damaged_results damaged = {0};
    size_t checked = 0, counts[HR_STATE_COUNT];
    for (size_t i = 0; i < ledger->sections.count; i++)
        checked += check_section(output, ledger->sections.items[i], &damaged);
    bool index_whole = check_index(output, ledger->last_run.indexed);
    hr_ledger_count(ledger, counts);
    printf("%zu result%s checked, %zu missing or damaged; %zu input%s pending, %zu failed\n",
           checked, hr_plural(checked), damaged.count, counts[HR_PENDING],
           hr_plural(counts[HR_PENDING]), counts[HR_FAILED]);
    hr_error error;
    bool whole = damaged.count == 0 && index_whole;
    if (damaged.count > 0 && mark_for_redoing(output, &damaged, &error) != HR_OK)
        printf("delete them and run the job again (%s)\n", error.text);
    else if (!whole)
        puts("run the job again to redo them");
    free(damaged.items);
    return whole ? HR_EXIT_OK : HR_EXIT_FAILED;
}

static int run(int argc, char **argv)
{
    if (argc != 2)
        return hr_usage_error("verify", "name one output folder");
    hr_ledger ledger;
    if (!hr_read_run_folder(argv[1], &ledger))
        return HR_EXIT_USAGE;
    char *output = hr_path_absolute(NULL, argv[1]);
    int exit_status = verify(output, &ledger);
    free(output);
    hr_ledger_free(&ledger);
    return exit_status;
}

const hr_command hr_command_verify = {
    .name = "verify",
    .summary = "check that every result is present and whole",
    .usage = "usage: harrow verify DIR\n\n"
             "Reads every result in the output folder DIR and compares it with its checksums.\n"
             "One that is missing or damaged is named, and marked for the next run to redo.\n"
             "Exit status: 0 all whole; 1 some not; 2 DIR is not a run's folder.\n",
    .run = run,
};
