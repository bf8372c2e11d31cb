#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "cli/process.h"
#include "cli/slurm/script.h"
#include "tests/support/testing.h"

#define HOSTILE "a b'c\"d$HOME`id`$(id)\\n%j;*#\r\n#SBATCH --nodes=9\n\303\251\377\0011"

static char *no_options[] = {NULL};
static char *job_only[] = {"job.yaml"};
static const hr_strings job_arguments = {.items = job_only, .count = 1};

static hr_batch plain_batch(void)
{
    return (hr_batch){.name = "job.yaml",
                      .folder = "/data",
                      .program = "/opt/harrow",
                      .run_arguments = &job_arguments,
                      .sbatch_options = no_options};
}

static char *script_of(const hr_batch *batch)
{
    hr_error error;
    char *script = NULL;
    assert_ok(hr_batch_script(batch, &script, &error));
    return script;
}

static char *entry_of(const hr_batch *batch, const char *schedule, const char *output)
{
    hr_error error;
    char *entry = NULL;
    assert_ok(hr_scrontab_entry(batch, schedule, output, &entry, &error));
    return hr_must(entry);
}

static void assert_prints(const char *shell, const char *script, const char *words)
{
    char *output = NULL;
    assert_int_equal(hr_capture((const char *[]){shell, NULL}, script, &output), 0);
    assert_contains(output, words);
    free(output);
}

static void slurms_time_forms_are_read(void **state)
{
    (void)state;
    assert_int_equal(hr_slurm_seconds("90"), 5400);
    assert_int_equal(hr_slurm_seconds("1:30"), 90);
    assert_int_equal(hr_slurm_seconds("4:00:01"), 14401);
    assert_int_equal(hr_slurm_seconds("2-12"), 216000);
    assert_int_equal(hr_slurm_seconds("1-00:02"), 86520);
    assert_int_equal(hr_slurm_seconds("1-00:00:09"), 86409);
    const char *const wrong[] = {"", "4h", "1:", "-1", "1:2:3:4", "1-2:3:4:5", "1:2-3", "1\n", "0"};
    for (size_t i = 0; i < HR_COUNT_OF(wrong); i++)
        assert_int_equal(hr_slurm_seconds(wrong[i]), 0);
}

static void every_byte_survives_the_shell(void **state)
{
    (void)state;
    char text[256] = "";
    for (int byte = 1; byte < 256; byte++)
        text[byte - 1] = (char)byte;
    const char *const texts[] = {text, "", "~", "a\\b $c", "{a,b}"};
    for (size_t i = 0; i < HR_COUNT_OF(texts); i++) {
        char *word = hr_shell_word(texts[i]);
        assert_null(strchr(word, '\n'));
        char *script = hr_format("printf '[%%s]' %s", word), *shown = hr_format("[%s]", texts[i]);
        assert_prints("bash", script, shown);
        free(shown);
        free(script);
        free(word);
    }
}

static void hostile_paths_stay_text_in_scripts_and_entries(void **state)
{
    (void)state;
    char *folder = hr_path_absolute(NULL, HOSTILE), *program = hr_path_absolute(folder, "show");
    write_text_file(program, "#!/bin/sh\nprintf '[%s]' \"$PWD\" \"$@\"\n");
    assert_int_equal(chmod(program, 0700), 0);
    char *words[] = {HOSTILE, "--input=" HOSTILE};
    hr_batch batch = plain_batch();
    batch.name = HOSTILE;
    batch.folder = folder;
    batch.sbatch_options = (char *[]){"--output=/dev/stdout", NULL};
    batch.program = program;
    batch.run_arguments = &(hr_strings){.items = words, .count = 2};
    const char *shown = HOSTILE "][supervise][" HOSTILE "][--input=" HOSTILE "][--][srun]";

    char *script = script_of(&batch), *entry = entry_of(&batch, "@daily", folder);
    assert_null(strstr(script, "\n#SBATCH --nodes=9"));
    assert_prints("bash", script, shown);
    const char *command = strstr(entry, "\n@daily ");
    assert_non_null(command);
    /* scrontab would replace a name that the table defines. The next line is a comment. */
    assert_true(strstr(command, "$HOME") > strchr(command + 1, '\n'));
    assert_prints("sh", command + strlen("\n@daily "), shown);
    free(entry);
    free(script);
    free(program);
    free(folder);
}

static void nodes_are_whole_unless_cores_are_counted(void **state)
{
    (void)state;
    hr_batch batch = plain_batch();
    batch.gpus_per_node = batch.ranks_per_node = "4";
    batch.time = "4:00:00";
    char *script = script_of(&batch);
    assert_contains(script, "#SBATCH --gpus-per-node=4\n#SBATCH --ntasks-per-node=4\n");
    assert_contains(script, "#SBATCH --exclusive\n#SBATCH --mem=0\n");
    assert_contains(script, "#SBATCH --signal=B:USR1@300\n");
    free(script);

    batch.cpus_per_rank = "8";
    batch.time = "10";
    script = script_of(&batch);
    assert_contains(script, "#SBATCH --signal=B:USR1@30\n");
    assert_null(strstr(script, "--cpu-bind"));
    free(script);
}

static void sbatch_options_are_quoted_or_refused(void **state)
{
    (void)state;
    hr_batch batch = plain_batch();
    batch.sbatch_options = (char *[]){"-p", "gpu", "--comment=a \"b\" #c\\", NULL};
    char *script = script_of(&batch);
    assert_contains(script, "\n#SBATCH -p gpu\n#SBATCH \"--comment=a \\\"b\\\" #c\\\\\"\n");
    free(script);

    hr_error error;
    assert_fails(hr_scrontab_entry(&batch, "@daily", "/out", &script, &error), HR_BAD_USAGE,
                 "a #SCRON line cannot hold");
    free(script);
    batch.sbatch_options = (char *[]){"--comment=a\nrm x", NULL};
    assert_fails(hr_batch_script(&batch, &script, &error), HR_BAD_USAGE, "cannot hold");
    free(script);
    batch.sbatch_options = (char *[]){"gpu", NULL};
    assert_fails(hr_batch_script(&batch, &script, &error), HR_BAD_USAGE, "not an option");
    free(script);
}

static void a_schedule_cannot_carry_a_command(void **state)
{
    (void)state;
    hr_batch batch = plain_batch();
    const char *const wrong[] = {"", "* * * *", "* * * * * rm", "@daily rm", "* * * * *\n", "@"};
    for (size_t i = 0; i < HR_COUNT_OF(wrong); i++) {
        hr_error error;
        char *entry = NULL;
        assert_fails(hr_scrontab_entry(&batch, wrong[i], "/out", &entry, &error), HR_BAD_USAGE,
                     "five fields");
    }
}

static void an_entry_replaces_only_its_own_folders(void **state)
{
    (void)state;
    hr_batch batch = plain_batch();
    char *old = entry_of(&batch, "@daily", "/out"), *new = entry_of(&batch, "0 1 * * *", "/out");
    char *other = entry_of(&batch, "@daily", "/out2");
    char *table = hr_format("%s@hourly a\n%s@weekly b", other, old), *merged = NULL;
    char *expected = hr_format("%s@hourly a\n%s@weekly b\n", other, new);
    hr_error error;
    assert_ok(hr_scrontab_merge(table, new, &merged, &error));
    assert_string_equal(merged, expected);
    free(merged);

    assert_ok(hr_scrontab_merge("@weekly b", new, &merged, &error));
    assert_string_equal(merged + strlen("@weekly b\n"), new);
    free(merged);

    old[strlen(old) - 3] = '\0';
    assert_fails(hr_scrontab_merge(old, new, &merged, &error), HR_BAD_USAGE, "lost its last line");
    free(expected);
    free(table);
    free(other);
    free(new);
    free(old);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slurms_time_forms_are_read),
        cmocka_unit_test(every_byte_survives_the_shell),
        scratch_test(hostile_paths_stay_text_in_scripts_and_entries),
        cmocka_unit_test(nodes_are_whole_unless_cores_are_counted),
        cmocka_unit_test(sbatch_options_are_quoted_or_refused),
        cmocka_unit_test(a_schedule_cannot_carry_a_command),
        cmocka_unit_test(an_entry_replaces_only_its_own_folders),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
