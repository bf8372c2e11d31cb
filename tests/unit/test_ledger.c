#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/relaunch.h"
#include "run/folder/ledger.h"
#include "run/folder/lock.h"
#include "tests/support/testing.h"

/* A snapshot of three pending inputs, then a change that fails the second. */
static void write_ledger(const char *output, hr_ledger *ledger)
{
    hr_error error;
    write_text_file(".harrow/parts/old", "");
    hr_section *section = hr_ledger_section(ledger, "city");
    section->root = hr_copy("/data");
    section->relative_root = hr_copy("../data");
    const char *names[] = {"a.laz", "b\n.laz", "n/c.laz"};
    for (size_t i = 0; i < HR_COUNT_OF(names); i++)
        HR_PUSH(section->records, (hr_record){.name = names[i], .facts.content = i + 1});
    assert_ok(hr_ledger_write_snapshot(ledger, output, &error));
    hr_record_set_state(&section->records.items[1], HR_FAILED, "cut short");
    hr_ledger_note(ledger, section, &section->records.items[1]);
    assert_ok(hr_ledger_flush(ledger, output, &error));
}

static void changes_are_read_back_over_the_snapshot(void **state)
{
    hr_error error;
    hr_ledger written = {0}, read;
    write_ledger(*state, &written);
    assert_ok(hr_ledger_read(*state, &read, &error));
    const hr_section *section = hr_ledger_section(&read, "city");
    assert_true(read.whole);
    assert_string_equal(section->root, "/data");
    assert_int_equal(hr_section_find(section, "n/c.laz")->facts.content, 3);
    assert_int_equal(hr_section_find(section, "b\n.laz")->facts.state, HR_FAILED);
    assert_string_equal(hr_section_find(section, "b\n.laz")->error, "cut short");
    assert_null(hr_section_find(section, "c.laz"));
    hr_ledger_free(&read);
    hr_ledger_free(&written);
}

static void a_torn_or_damaged_ledger_stops_there(void **state)
{
    hr_error error;
    hr_ledger ledger = {0};
    write_ledger(*state, &ledger);
    hr_ledger_free(&ledger);
    size_t size, counts[HR_STATE_COUNT];
    char *bytes = read_file(".harrow/ledger", &size);
    for (size_t at = strlen("harrow ledger 1\n"); at < size; at++) {
        for (int damaged = 0; damaged < 2; damaged++) {
            bytes[at] ^= 0x10;
            assert_ok(hr_ledger_parse(bytes, damaged ? size : at, &ledger, &error));
            bytes[at] ^= 0x10;
            hr_ledger_count(&ledger, counts);
            assert_int_equal(counts[HR_FAILED], 0);
            assert_true(counts[HR_PENDING] <= 3 && (at < size - 100 || counts[HR_PENDING] == 3));
            assert_true(!ledger.whole || counts[HR_PENDING] == 3);
            hr_ledger_free(&ledger);
        }
    }
    free(bytes);
}

static void changes_never_outgrow_the_snapshot_for_long(void **state)
{
    hr_error error;
    hr_ledger ledger = {0};
    write_ledger(*state, &ledger);
    hr_section *section = ledger.sections.items[0];
    for (int i = 1; i <= 60000; i++) {
        section->records.items[0].facts.content = (uint64_t)i;
        hr_ledger_note(&ledger, section, &section->records.items[0]);
        if (i % 100 == 0)
            assert_ok(hr_ledger_flush(&ledger, *state, &error));
    }
    hr_ledger_free(&ledger);
    struct stat info;
    assert_int_equal(stat(".harrow/ledger", &info), 0);
    assert_true(info.st_size < 5 << 20);
    assert_ok(hr_ledger_read(*state, &ledger, &error));
    assert_int_equal(ledger.sections.items[0]->records.items[0].facts.content, 60000);
    hr_ledger_free(&ledger);
}

static void redoing_a_result_counts_as_progress(void **state)
{
    hr_error error;
    hr_ledger ledger = {0};
    write_ledger(*state, &ledger);
    hr_record *record = &ledger.sections.items[0]->records.items[0];
    hr_record_set_state(record, HR_DONE, NULL);
    long marks[3];
    for (size_t i = 0; i < HR_COUNT_OF(marks); i++) {
        record->facts.key.recipe = i > 0;
        assert_ok(hr_ledger_write_snapshot(&ledger, *state, &error));
        marks[i] = hr_progress_mark(*state);
    }
    assert_true(marks[0] != marks[1] && marks[1] == marks[2]);
    hr_ledger_free(&ledger);
}

static void a_later_version_is_refused(void **state)
{
    hr_error error;
    hr_ledger ledger;
    write_text_file(".harrow/ledger", "harrow ledger 3\n");
    assert_fails(hr_ledger_read(*state, &ledger, &error), HR_BAD_USAGE, "later version");
}

static void a_result_s_entry_keeps_every_bit(void **state)
{
    (void)state;
    const hr_box boxes[] = {{{770500.01, -0.1}, {770550.07, 1e-7}}, hr_box_empty()};
    for (size_t i = 0; i < HR_COUNT_OF(boxes); i++) {
        hr_key key = {UINT64_MAX, 1, 0}, read_key;
        hr_box read_box;
        char *text = hr_entry_text(key, boxes[i]);
        assert_true(hr_entry_parse(text, &read_key, &read_box));
        assert_memory_equal(&key, &read_key, sizeof key);
        assert_memory_equal(&boxes[i], &read_box, sizeof read_box);
        assert_false(hr_entry_parse("1 2 3 4", &read_key, &read_box));
        free(text);
    }
}

static void a_folder_has_one_holder(void **state)
{
    hr_error error;
    hr_lock *first = NULL, *second = NULL;
    write_text_file(".harrow/parts/unfinished", "");
    assert_ok(hr_lock_take(*state, &first, &error));
    assert_int_not_equal(access(".harrow/parts/unfinished", F_OK), 0);
    assert_true(hr_lock_is_held(*state));
    assert_fails(hr_lock_take(*state, &second, &error), HR_BAD_USAGE, "in use by another run");
    hr_lock_release(first);
    assert_false(hr_lock_is_held(*state));
    assert_ok(hr_lock_take(*state, &second, &error));
    hr_lock_release(second);
}

static _Noreturn void beat_as_another_host(void)
{
    for (int beat = 1;; beat++) {
        FILE *file = fopen(".harrow/lock", "r+");
        if (!file)
            _exit(1);
        fprintf(file, "elsewhere 41 %d\n", beat);
        fclose(file);
        hr_sleep(0.1);
    }
}

/* The other host holds no lock that this kernel knows of, as where locks are per host. */
static void another_host_holds_it_only_while_it_beats(void **state)
{
    hr_error error;
    write_text_file(".harrow/lock", "elsewhere 41 0\n");
    pid_t other_host = fork();
    if (other_host == 0)
        beat_as_another_host();
    hr_lock *lock = NULL;
    hr_status while_beating = hr_lock_take(*state, &lock, &error);
    kill(other_host, SIGKILL);
    waitpid(other_host, NULL, 0);
    assert_fails(while_beating, HR_BAD_USAGE, "process 41 on elsewhere");
    assert_ok(hr_lock_take(*state, &lock, &error));
    hr_lock_release(lock);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(changes_are_read_back_over_the_snapshot),
        scratch_test(a_torn_or_damaged_ledger_stops_there),
        scratch_test(changes_never_outgrow_the_snapshot_for_long),
        scratch_test(redoing_a_result_counts_as_progress),
        scratch_test(a_later_version_is_refused),
        cmocka_unit_test(a_result_s_entry_keeps_every_bit),
        scratch_test(a_folder_has_one_holder),
        scratch_test(another_host_holds_it_only_while_it_beats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
