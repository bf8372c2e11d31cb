/* Listing a pipeline's inputs, and choosing among them. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/names.h"
#include "job/inputs.h"
#include "tests/support/toy_job.h"

/* Every test's inputs are relative to a folder whose name would be a pattern. */
#define FOLDER "job [1] {a,b}*"

static void save(const char *name, const char *text)
{
    char *path = hr_path_absolute(NULL, name);
    write_text_file(path, text);
    free(path);
}

static int make_tiles(void **state)
{
    int failed = enter_scratch_folder(state) || mkdir(FOLDER, 0755) || chdir(FOLDER);
    for (const char *const *name =
             ARGUMENTS("t/a.laz", "t/b.LAS", "t/a.lax", "t/n/c.laz", "t/n/deep/d.laz", "t/s/e.laz",
                       "t/.hidden.laz", "t/._a.laz", "t/.cache/f.laz");
         !failed && *name; name++)
        save(*name, "");
    return failed;
}

static hr_status list_inputs(const char *const *inputs, const char *output, hr_input_list *list,
                             hr_error *error)
{
    hr_pipeline pipeline = {.source = toy_registry.sources[0],
                            .inputs_folder = hr_path_absolute(NULL, ".")};
    for (; *inputs; inputs++)
        HR_PUSH(pipeline.inputs, hr_copy(*inputs));
    char *excluded = hr_path_absolute(NULL, output);
    hr_status status = hr_list_inputs(&pipeline, excluded, list, error);
    free(excluded);
    free(pipeline.inputs_folder);
    hr_strings_free(&pipeline.inputs);
    return status;
}

static void assert_listed_beside(const char *output, const char *const *inputs, const char *root,
                                 const char *expected)
{
    hr_error error;
    hr_input_list list;
    assert_ok(list_inputs(inputs, output, &list, &error));
    assert_path(list.root, root);
    hr_names names = {0};
    for (size_t i = 0; i < list.paths.count; i++)
        HR_PUSH(names, hr_path_below(list.root, list.paths.items[i]));
    assert_string_equal(hr_join_names(&names, "and").text, expected);
    free(names.items);
    hr_input_list_free(&list);
}

static void assert_listed(const char *input, const char *root, const char *expected)
{
    assert_listed_beside("out", ARGUMENTS(input), root, expected);
}

static void assert_not_listed(const char *input, const char *words)
{
    hr_error error;
    hr_input_list list;
    assert_fails(list_inputs(ARGUMENTS("t/a.laz", input), "out", &list, &error), HR_BAD_USAGE,
                 words);
    assert_int_equal(list.paths.count, 0);
}

static const char everything[] = "a.laz, b.LAS, n/c.laz, n/deep/d.laz and s/e.laz";

static void files_and_folders_are_listed(void **state)
{
    (void)state;
    assert_int_equal(mkfifo("t/pipe.laz", 0600), 0);
    assert_listed("t", "t", everything);
    assert_listed("./t/n/..//", "t", everything);
    assert_listed("t/a.lax", "t", "a.lax");
    assert_listed("t/missing.laz", "t", "missing.laz");
    assert_listed("t/.cache", "t/.cache", "f.laz");
    assert_listed_beside("out", ARGUMENTS("t/s", "t/n/*.laz", "t/s/e.laz"), "t",
                         "n/c.laz and s/e.laz");
    char *home = hr_path_absolute(NULL, "t");
    assert_int_equal(setenv("HOME", home, 1), 0);
    assert_listed("~/*.laz", "t", "a.laz");
    assert_listed("~/s", "t/s", "e.laz");
    free(home);
}

static void the_way_up_from_a_link_starts_at_its_target(void **state)
{
    (void)state;
    save("a.laz", "");
    save("t/n/list.txt", "../a.laz\n../s\n");
    assert_int_equal(symlink("t/n", "north"), 0);
    assert_listed("north/../*.laz", "t", "a.laz");
    assert_listed("north/deep/../../s", "t/s", "e.laz");
    assert_listed("@north/list.txt", "t", "a.laz and s/e.laz");
    assert_listed("north/deep/../*.laz", "north", "c.laz");
}

static void patterns_are_matched(void **state)
{
    (void)state;
    assert_listed("t/**", "t", everything);
    assert_listed("t/**/**/*.{laz,LAS,none}", "t", everything);
    assert_listed("t/**/*.laz", "t", "a.laz, n/c.laz, n/deep/d.laz and s/e.laz");
    assert_listed("**/deep/?.laz", ".", "t/n/deep/d.laz");
    assert_listed("t/*", "t", "a.laz and b.LAS");
    assert_listed("t/*.lax", "t", "a.lax");
    assert_listed("t/*/", "t", "n/c.laz, n/deep/d.laz and s/e.laz");
    assert_listed("t/[!s]/*.laz", "t", "n/c.laz");
    assert_listed("t/{s/e,n/{c,deep/d}}.laz", "t", "n/c.laz, n/deep/d.laz and s/e.laz");
    assert_listed("t/.*.laz", "t", ".hidden.laz");
    assert_listed("t/n/../?/e.laz", "t", "s/e.laz");
}

static void a_name_that_exists_is_no_pattern(void **state)
{
    (void)state;
    for (const char *const *name = ARGUMENTS("u[1]/x[2].laz", "u[1]/x2.laz", "u1/y.laz", "@v.laz");
         *name; name++)
        save(*name, "");
    assert_listed("u[1]", "u[1]", "x2.laz and x[2].laz");
    assert_listed("u[1]/x[2].laz", "u[1]", "x[2].laz");
    assert_listed("u[1]/x?.laz", "u[1]", "x2.laz");
    assert_listed("u[12]/*.laz", ".", "u1/y.laz");
    assert_listed("@v.laz", ".", "@v.laz");
}

static void links_are_followed_once(void **state)
{
    (void)state;
    save("elsewhere/g.laz", "");
    static const char *const links[][2] = {
        {"..", "t/n/loop"},      {"n", "t/alias"},          {"../elsewhere", "t/z"},
        {"../elsewhere", "t/y"}, {"../a.laz", "t/s/h.laz"}, {"gone", "t/s/i.laz"},
        {"self", "t/self"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(links); i++)
        assert_int_equal(symlink(links[i][0], links[i][1]), 0);
    assert_listed("t", "t",
                  "a.laz, b.LAS, n/c.laz, n/deep/d.laz, s/e.laz, s/h.laz, s/i.laz and y/g.laz");
    assert_listed("t/alias", "t/alias", "c.laz and deep/d.laz");
}

static void the_output_is_left_out(void **state)
{
    (void)state;
    assert_int_equal(symlink("t/n", "shortcut"), 0);
    assert_listed_beside("t/n", ARGUMENTS("t"), "t", "a.laz, b.LAS and s/e.laz");
    assert_listed_beside("shortcut", ARGUMENTS("t/**/*.laz"), "t", "a.laz and s/e.laz");
    save("t/exports/city/a.laz", "");
    assert_listed_beside("t", ARGUMENTS("t"), "t", everything);
    assert_listed_beside(".", ARGUMENTS("t/s"), "t/s", "e.laz");
}

static void lists_are_read(void **state)
{
    (void)state;
    save("t/list.txt",
         "\xef\xbb\xbf# north\r\n\r\n  n/c.laz \r\n\"n/no #1.laz\"\r\nn/deep\rn/c.laz\n"
         "\t# and\nn/*.laz");
    assert_listed("@t/list.txt", "t/n", "c.laz, deep/d.laz and no #1.laz");
    save("empty.txt", "# nothing\n");
    assert_not_listed("@empty.txt", "names no file");
    save("stale.txt", "t/a.laz\nt/*.las\n");
    assert_not_listed("@stale.txt", "stale.txt:2: no file matches *.las");
    char *wide = hr_path_absolute(NULL, "wide.txt");
    write_file(wide, "\xff\xfet\0", 4);
    free(wide);
    assert_not_listed("@wide.txt", "not UTF-8");
    assert_not_listed("@none.txt", "cannot read the list");
    assert_not_listed("@t", "Is a directory");
}

static void finding_nothing_is_an_error(void **state)
{
    (void)state;
    assert_int_equal(mkdir("bare", 0700), 0);
    assert_not_listed("bare", "there is no .las or .laz file in the folder");
    assert_not_listed("t/z*.laz", "no file matches z*.laz");
    assert_not_listed("t/n*", "no .las or .laz file matches n*");
    assert_not_listed("tiels", "No such file");
    assert_not_listed("tiels/*.laz", "No such file");
    assert_not_listed("t/a.laz/*", "Not a directory");
    assert_not_listed("t/*/../*.laz", "can only go down");
    assert_not_listed("{/a,/b}/*.laz", "can only go down");
}

static void an_unreadable_folder_is_an_error(void **state)
{
    uid_t user = geteuid();
    assert_int_equal(chmod(*state, 0755) | chmod("t/n/deep", 0), 0);
    if (user == 0 && seteuid(65534) != 0) /* root reads everything */
        skip();
    hr_error error;
    hr_input_list list;
    hr_status status = list_inputs(ARGUMENTS("t"), "out", &list, &error);
    assert_int_equal(seteuid(user) | chmod("t/n/deep", 0700), 0);
    assert_fails(status, HR_BAD_USAGE, "t/n/deep: Permission denied");
}

static void only_matches_names_and_paths(void **state)
{
    (void)state;
    static const struct {
        const char *pattern;
        bool matches;
    } cases[] = {
        {"c[1].laz", true},   {"c*", true},     {"n/*", true},     {"**/c*.laz", true},
        {"t/n/*.laz", true},  {"./t/**", true}, {"/**/n/*", true}, {"{b,c}*", true},
        {"n", false},         {"s/*", false},   {"/n/*", false},   {"t/*.laz", false},
        {"../*/t/n/*", true}, {"*.las", false},
    };
    char *path = hr_path_absolute(NULL, "t/n/c[1].laz");
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        char *setting = hr_format("only=%s", cases[i].pattern);
        hr_job *job = load_toy_job(CITY, ARGUMENTS(setting));
        if (hr_selection_matches(job->pipelines.items, "n/c[1].laz", path) != cases[i].matches)
            fail_msg("%s", setting);
        hr_job_destroy(job);
        free(setting);
    }
    free(path);
}

#define tiles_test(test) cmocka_unit_test_setup_teardown(test, make_tiles, leave_scratch_folder)

int main(void)
{
    umask(022);
    const struct CMUnitTest tests[] = {
        tiles_test(files_and_folders_are_listed),
        tiles_test(patterns_are_matched),
        tiles_test(a_name_that_exists_is_no_pattern),
        tiles_test(links_are_followed_once),
        tiles_test(the_output_is_left_out),
        tiles_test(lists_are_read),
        tiles_test(finding_nothing_is_an_error),
        tiles_test(an_unreadable_folder_is_an_error),
        tiles_test(only_matches_names_and_paths),
        tiles_test(the_way_up_from_a_link_starts_at_its_target),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
