/* A note is three NUL-terminated strings: what happened, the pipeline and the input. */
#include "run/folder/crash_notes.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sysexits.h>
#include <unistd.h>

#include "base/log.h"
#include "base/pool.h"
#include "formats/hash.h"
#include "run/folder/layout.h"

static const struct {
    int number;
    const char *event;
} crashes[] = {
    {SIGSEGV, "crashed (SIGSEGV)"}, {SIGBUS, "crashed (SIGBUS)"},   {SIGFPE, "crashed (SIGFPE)"},
    {SIGILL, "crashed (SIGILL)"},   {SIGABRT, "crashed (SIGABRT)"},
};

/* Signal handlers can be given nothing else. */
static char note_folder[PATH_MAX], note_path[PATH_MAX + 32];
static _Atomic pid_t noting_process;
static atomic_flag note_begun = ATOMIC_FLAG_INIT;

static void write_strings(int file, const char *const *strings, size_t count, bool terminated)
{
    for (size_t i = 0; i < count; i++)
        if (write(file, strings[i], strlen(strings[i]) + terminated) < 0)
            return;
}

/* Async-signal-safe. Of threads that crash together, the first writes and the others wait for it.
 */
static void leave_note(const char *event, const hr_work_label *work)
{
    if (atomic_flag_test_and_set(&note_begun)) {
        sleep(1);
        return;
    }
    mkdir(note_folder, 0777);
    int file = open(note_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0)
        return;
    const char *note[] = {event, work ? work->pipeline : "", work ? work->input : ""};
    write_strings(file, note, HR_COUNT_OF(note), true);
    close(file);
}

static void on_crash(int number, siginfo_t *info, void *context)
{
    (void)context;
    bool from_outside = info->si_code <= 0 && info->si_pid != getpid();
    for (size_t i = 0; i < HR_COUNT_OF(crashes) && !from_outside; i++) {
        if (crashes[i].number == number) {
            leave_note(crashes[i].event, hr_thread_work());
            const char *line[] = {"harrow: error: a rank ", crashes[i].event,
                                  "; finished results are kept, and the next run carries on\n"};
            write_strings(STDERR_FILENO, line, HR_COUNT_OF(line), false);
        }
    }
    signal(number, SIG_DFL);
    raise(number);
}

/* Libraries under a step may give up with exit(), whose status would pass for the run's. */
static void on_exit_in_work(void)
{
    const hr_work_label *work = hr_thread_work();
    if (!work || getpid() != noting_process)
        return;
    leave_note("called exit()", work);
    hr_log_error("%s: its rank called exit(); the next run carries on", work->input);
    _exit(EX_SOFTWARE);
}

void hr_end_crash_notes(void)
{
    noting_process = 0;
}

void hr_leave_crash_notes(const char *output, int rank)
{
    if (!*note_path)
        atexit(on_exit_in_work);
    noting_process = getpid();
    char *folder = hr_private_path(output, "crashes");
    snprintf(note_folder, sizeof note_folder, "%s", folder);
    snprintf(note_path, sizeof note_path, "%s/%d", note_folder, rank);
    free(folder);
    struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < HR_COUNT_OF(crashes); i++)
        sigaction(crashes[i].number, &action, NULL);
}

void hr_die_of_hang(const hr_work_label *work, double seconds)
{
    char event[96];
    snprintf(event, sizeof event, "hung (over the `unit_timeout` of %s)",
             hr_duration_text(seconds).text);
    leave_note(event, work);
    hr_log_error("%s: its rank %s; the next run carries on", work->input, event);
    _exit(EX_SOFTWARE);
}

static void blame(hr_record *record, const char *event)
{
    /* Its parts may have crashed several ranks at once. */
    if (record->suspect || record->facts.crashes >= HR_CRASHES_TO_SET_ASIDE)
        return;
    record->suspect = true;
    if (++record->facts.crashes < HR_CRASHES_TO_SET_ASIDE) {
        hr_log_warning("%s: its rank %s; trying it again by itself", record->name, event);
        return;
    }
    char *cause = hr_format("set aside: its rank %s, also when it ran by itself. It is tried again "
                            "when it or the steps change, or with --force",
                            event);
    hr_record_set_state(record, HR_FAILED, cause);
    free(cause);
}

static void read_note(int folder, const char *name, hr_ledger *ledger)
{
    unsigned char note[PATH_MAX + 512];
    int file = openat(folder, name, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    ssize_t size = read(file, note, sizeof note);
    close(file);
    hr_cursor cursor = {.next = note, .left = (size_t)HR_MAX(size, 0)};
    const char *event = hr_take_text(&cursor);
    const char *pipeline = hr_take_text(&cursor);
    const char *input = hr_take_text(&cursor);
    for (size_t i = 0; i < ledger->sections.count; i++) {
        hr_section *section = ledger->sections.items[i];
        hr_record *record =
            hr_equal(section->name, pipeline) ? hr_section_find(section, input) : NULL;
        if (record)
            blame(record, event);
    }
}

/* Reads the notes into `ledger`, or deletes them if that is NULL. Returns whether there were any.
 */
static bool visit_notes(const char *output, hr_ledger *ledger)
{
    char *path = hr_private_path(output, "crashes");
    DIR *folder = opendir(path);
    free(path);
    if (!folder)
        return false;
    bool any = false;
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        any = true;
        if (ledger)
            read_note(dirfd(folder), entry->d_name, ledger);
        else
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
    return any;
}

void hr_read_crash_notes(const char *output, hr_ledger *ledger)
{
    bool crashed = visit_notes(output, ledger);
    for (size_t i = 0; i < ledger->sections.count; i++) {
        hr_section *section = ledger->sections.items[i];
        for (size_t j = 0; j < section->records.count; j++) {
            hr_record *record = &section->records.items[j];
            record->suspect |= (crashed && record->facts.in_flight) || record->facts.crashes > 0;
            record->facts.in_flight = false;
        }
    }
}

void hr_delete_crash_notes(const char *output)
{
    visit_notes(output, NULL);
}

/* "blamed-HASH" holds the recipe under which a pipeline's crashes were counted. */
static char *blamed_recipe_path(const char *output, const hr_section *section)
{
    char *name = hr_format("blamed-%016" PRIx64, hr_hash(section->name, strlen(section->name), 0));
    char *path = hr_private_path(output, name);
    free(name);
    return path;
}

void hr_forgive_other_recipes(const char *output, hr_section *section, const char *recipe)
{
    char *path = blamed_recipe_path(output, section);
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return;
    uint64_t blamed;
    if (fread(&blamed, sizeof blamed, 1, file) == 1 && blamed != hr_hash(recipe, strlen(recipe), 0))
        for (size_t i = 0; i < section->records.count; i++)
            section->records.items[i].facts.crashes = 0;
    fclose(file);
}

void hr_note_blamed_recipe(const char *output, const hr_section *section, const char *recipe)
{
    bool any = false;
    for (size_t i = 0; i < section->records.count; i++)
        any |= section->records.items[i].facts.crashes > 0;
    char *path = blamed_recipe_path(output, section);
    FILE *file = any ? fopen(path, "we") : NULL;
    uint64_t blamed = hr_hash(recipe, strlen(recipe), 0);
    bool noted = file && fwrite(&blamed, sizeof blamed, 1, file) == 1;
    if ((file && fclose(file) != 0) || !noted)
        unlink(path);
    free(path);
}
