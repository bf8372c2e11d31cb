/* The report's parts, on ledgers and accounts that no small run could give. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/files.h"
#include "job/options.h"
#include "job/registry.h"
#include "report/bottleneck.h"
#include "report/page.h"
#include "report/pictures/canvas.h"
#include "report/report.h"
#include "tests/support/testing.h"

static void assert_written(hr_bytes *html, const char *expected)
{
    HR_PUSH(*html, 0);
    assert_string_equal((const char *)html->items, expected);
    free(html->items);
    *html = (hr_bytes){0};
}

static void arguments_stay_text(void **state)
{
    (void)state;
    hr_bytes html = {0};
    hr_html(&html, "<b title=\"%s\">%d %zu %.1f%%</b>", "<'\">&é\xff\n%s", -3, (size_t)7, 0.26);
    assert_written(&html, "<b title=\"&#60;&#39;&#34;&#62;&#38;é\\xff&#9226;%s\">-3 7 0.3%</b>");
}

static void no_name_turns_text_around(void **state)
{
    (void)state;
    hr_bytes html = {0};
    hr_html(&html, "%s",
            (const char[]){'a', '\xe2', '\x80', '\xae', 'b', '\xe2', '\x86', '\x92', '\xe2', 0});
    HR_PUSH(html, 0);
    assert_string_equal((const char *)html.items, "a\\u202eb→\\xe2");
    free(html.items);
}

static void base64_is_that_of_rfc_4648(void **state)
{
    (void)state;
    const char *encoded[] = {"", "Zg==", "Zm8=", "Zm9v", "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"};
    for (size_t size = 1; size < HR_COUNT_OF(encoded); size++) {
        hr_bytes html = {0};
        hr_html_base64(&html, &(hr_bytes){.items = (unsigned char *)"foobar", .count = size});
        assert_written(&html, encoded[size]);
    }
}

static void shrinking_averages_all_pixels(void **state)
{
    (void)state;
    uint8_t rgb[4][8][3];
    for (int y = 0; y < 4; y++)
        for (int x = 0; x < 8; x++)
            memcpy(rgb[y][x], (uint8_t[]){(x + y) % 2 ? 200 : 0, x < 4 ? 10 : 90, 255}, 3);
    hr_canvas small = hr_canvas_shrunk(&rgb[0][0][0], 4, 8, 2);
    assert_int_equal(small.height * 10 + small.width, 12);
    assert_memory_equal(small.pixels, ((uint8_t[]){100, 10, 255, 100, 90, 255}), 6);
    free(small.pixels);
}

static void writing_counts_only_while_nothing_else_runs(void **state)
{
    (void)state;
    hr_recorder *recorder = hr_recorder_create(2, 1000, NULL);
    double start = hr_now();
    hr_recorder_note(recorder, HR_COMPUTING, 1);
    hr_recorder_note(recorder, HR_WRITING, 1);
    hr_sleep(0.3); /* more than the first slots hold */
    hr_recorder_note(recorder, HR_WRITING, -1);
    hr_recorder_note(recorder, HR_COMPUTING, -1);
    double longest = hr_now() - start;
    hr_recorder_tick(recorder, true);
    hr_sleep(0.01);
    hr_activity activity;
    hr_recorder_read(recorder, &activity);
    hr_recorder_destroy(recorder);
    hr_totals totals = hr_total_activity(&activity, 1);
    assert_true(totals.work[HR_COMPUTING] > 0.299 && totals.work[HR_COMPUTING] < longest + 1e-4);
    assert_true(totals.work[HR_WRITING] == 0 && totals.work[HR_EXCHANGING] > 0.009);
    assert_true(activity.slot_seconds * HR_ACTIVITY_SLOTS > activity.seconds);
    assert_true(activity.peak_memory > 1 << 20);
}

/* A run of 100 s, in which each rank had four threads. */
typedef struct {
    const char *sentence;
    const char *step, *source, *table;
    double read, stepping, write; /* the ledger's seconds */
    hr_activity_slot each_rank;
    size_t more_ranks;
    double decodes;
    bool gpu, deflates, fell_back;
} scenario;

static hr_account account_of(const scenario *given)
{
    hr_account account = {.complete = 1,
                          .figures = {.ranks = 1 + given->more_ranks,
                                      .processed = 10,
                                      .decodes = given->decodes,
                                      .cpu_fallbacks = given->fell_back,
                                      .seconds = 100}};
    snprintf(account.figures.device, sizeof account.figures.device, given->gpu ? "cuda" : "cpu");
    hr_step_time times[] = {{"read", given->read}, {"", given->stepping}, {"write", given->write}};
    snprintf(times[1].name, sizeof times[1].name, "%s", given->step ? given->step : "features");
    for (size_t i = 0; i < HR_COUNT_OF(times); i++)
        HR_PUSH(account.step_times, times[i]);
    hr_yield yield = {.pipeline = "p", .inputs = 10, .deflates = given->deflates};
    snprintf(yield.source, sizeof yield.source, "%s", given->source ? given->source : "lidar");
    snprintf(yield.table, sizeof yield.table, "%s", given->table ? given->table : "points");
    HR_PUSH(account.yields, yield);
    for (size_t rank = 0; rank <= given->more_ranks; rank++)
        HR_PUSH(account.ranks, (hr_activity){.seconds = 100,
                                             .slot_seconds = 100,
                                             .threads = 4,
                                             .gpu_budget = given->gpu,
                                             .slots = {given->each_rank}});
    return account;
}

static const scenario scenarios[] = {
    {"the features step</b>, at 72% of the run: lower <code>features.k</code>, or use a GPU",
     .read = 10, .stepping = 80, .write = 10,
     .each_rank = {.work = {[HR_COMPUTING] = 90}, .cpu = 350}},
    {"use more <code>--ranks</code>, as a rank kept only 1.0 of its 4 threads", .step = "track",
     .stepping = 80, .each_rank = {.work = {[HR_COMPUTING] = 90}, .cpu = 90}},
    {"run: use more cores", .step = "track", .stepping = 80,
     .each_rank = {.work = {[HR_COMPUTING] = 90}, .cpu = 350}},
    {"run: use more cores", .step = "track", .stepping = 80, .gpu = true,
     .each_rank = {.work = {[HR_COMPUTING] = 90}, .cpu = 350, .gpu = 85}},
    {"run: a rank got only 0.5 of a core, so run it on free cores", .stepping = 80,
     .each_rank = {.work = {[HR_COMPUTING] = 90}, .cpu = 45}},
    {"add GPUs with <code>--gpus", .stepping = 80, .gpu = true,
     .each_rank = {.work = {[HR_COMPUTING] = 90}, .cpu = 20, .gpu = 85}},
    {"raise <code>memory_fraction", .stepping = 80, .gpu = true, .fell_back = true,
     .each_rank = {.work = {[HR_COMPUTING] = 90}, .cpu = 300, .gpu = 5}},
    {"decoded 1.9 times each, so raise <code>--memory", .read = 60, .stepping = 30, .decodes = 19,
     .each_rank = {.work = {[HR_READING] = 60, [HR_COMPUTING] = 30}, .cpu = 350}},
    {"decoder: gpu", .source = "images", .table = "images", .read = 80, .stepping = 5, .gpu = true,
     .each_rank = {.work = {[HR_COMPUTING] = 95}, .cpu = 350, .gpu = 5}},
    {"0.1 of a core, so point <code>--input</code> at a faster disk", .read = 80, .decodes = 10,
     .each_rank = {.work = {[HR_READING] = 90}, .cpu = 9}},
    {"writing results</b>, at 70% of the run: store less with <code>keep</code> or "
     "<code>dtype</code>, or put",
     .stepping = 25, .deflates = true,
     .each_rank = {.work = {[HR_COMPUTING] = 25, [HR_WRITING] = 70}, .cpu = 90}},
    {"compression: none", .stepping = 20, .write = 70, .deflates = true,
     .each_rank = {.work = {[HR_COMPUTING] = 90}, .cpu = 350}},
    {"waiting for work</b>, at 80% of the run: use fewer <code>--ranks</code>, or share the work "
     "out in a shorter <code>segment",
     .source = "video", .table = "frames", .stepping = 80, .more_ranks = 3,
     .each_rank = {.work = {[HR_COMPUTING] = 20}, .cpu = 80}},
    {"exchanging borders between ranks</b>, at 60%", .stepping = 60, .more_ranks = 1,
     .each_rank = {.work = {[HR_COMPUTING] = 30, [HR_EXCHANGING] = 60}, .cpu = 120}},
    {"examining the inputs</b>, at 85%", .stepping = 5,
     .each_rank = {.work = {[HR_EXAMINING] = 85, [HR_COMPUTING] = 5}, .cpu = 90}},
};

static void the_bottleneck_follows_from_the_measurements(void **state)
{
    (void)state;
    for (size_t i = 0; i < HR_COUNT_OF(scenarios); i++) {
        hr_account account = account_of(&scenarios[i]);
        hr_bytes html = {0};
        hr_name_bottleneck(&html, &account);
        HR_PUSH(html, 0);
        assert_contains((const char *)html.items, scenarios[i].sentence);
        free(html.items);
        hr_account_free(&account);
    }
}

static void every_lever_is_an_option_of_its_step(void **state)
{
    (void)state;
    for (const hr_lever *lever = hr_levers; lever->step; lever++) {
        const hr_step *step = hr_find_step(&hr_built_in, lever->step);
        if (!step || !hr_option_find(step->options, lever->option))
            fail_msg("there is no %s.%s", lever->step, lever->option);
    }
}

static void a_damaged_account_is_no_account(void **state)
{
    (void)state;
    hr_error error;
    hr_account account = account_of(&scenarios[0]), read;
    char *output = hr_path_absolute(NULL, ".");
    assert_ok(hr_account_write(output, &account, &error));
    assert_true(hr_account_read(output, &read));
    assert_memory_equal(read.ranks.items, account.ranks.items, sizeof(hr_activity));
    hr_account_free(&read);
    size_t size;
    char *bytes = read_file(".harrow/account", &size);
    write_file(".harrow/account", bytes, size - 1);
    assert_false(hr_account_read(output, &read));
    free(bytes);
    free(output);
    hr_account_free(&account);
}

/* Tiles with long names, which each fail for a long cause of their own. Escaping makes both five
 * times as long. */
static void add_failures(hr_ledger *ledger, const char *pipeline, int count)
{
    hr_section *section = hr_ledger_section(ledger, pipeline);
    char marks[201] = "";
    memset(marks, '"', sizeof marks - 1);
    for (int i = 0; i < count; i++) {
        char name[256], cause[256];
        snprintf(name, sizeof name, "%06d%s", i, marks);
        snprintf(cause, sizeof cause, "%c%c%c %s", 'a' + i % 26, 'a' + i / 26 % 26,
                 'a' + i / 676 % 26, marks);
        int column = i % 320, row = i / 320;
        hr_record record = {.name = hr_section_keep_name(section, name),
                            .facts.probe.box = {{column, row}, {column + 1, row + 1}}};
        hr_record_set_state(&record, i % 7 ? HR_FAILED : HR_PARTIAL, cause);
        HR_PUSH(section->records, record);
    }
}

static void assert_small(int pipelines)
{
    hr_ledger ledger = {0};
    for (int i = 0; i < pipelines; i++) {
        char name[16];
        snprintf(name, sizeof name, "p%d", i);
        add_failures(&ledger, name, 100000 / pipelines);
    }
    scenario large = scenarios[0];
    large.gpu = true;
    large.more_ranks = 1023;
    hr_account account = account_of(&large);
    ledger.last_run = account.figures;
    hr_error error;
    char *output = hr_path_absolute(NULL, ".");
    assert_ok(hr_account_write(output, &account, &error));
    assert_ok(hr_write_report(output, &ledger, 20, &error));
    size_t size;
    char *page = read_file("report.html", &size);
    print_message("%d pipelines: %zu bytes\n", pipelines, size);
    assert_true(size < 10000000);
    assert_non_null(strstr(page, "0 of 100,000"));
    assert_non_null(strstr(page, "for other causes"));
    assert_non_null(strstr(page, "1008–1023"));
    free(page);
    free(output);
    hr_account_free(&account);
    hr_ledger_free(&ledger);
}

static void a_hundred_thousand_failures_stay_under_10_mb(void **state)
{
    (void)state;
    assert_small(1);
    assert_small(20);
}

static void causes_that_differ_only_in_particulars_are_one(void **state)
{
    (void)state;
    const char *causes[] = {"its CRS (WGS 84 (EPSG:4326), unit: degree) differs from a.las's",
                            "its CRS (user-defined) differs from b.las's",
                            "its CRS (none) is missing"};
    hr_ledger ledger = {0};
    hr_section *section = hr_ledger_section(&ledger, "p");
    for (size_t i = 0; i < HR_COUNT_OF(causes); i++) {
        hr_record record = {.name = hr_section_keep_name(section, hr_grouped_text(i).text)};
        hr_record_set_state(&record, HR_FAILED, causes[i]);
        HR_PUSH(section->records, record);
    }
    hr_bytes html = {0};
    assert_true(hr_show_failures(&(hr_page){.output = ".", .ledger = &ledger}, &html));
    HR_PUSH(html, 0);
    assert_contains((const char *)html.items, "<b>2 failed</b> its CRS (WGS 84");
    assert_contains((const char *)html.items, "<span>its CRS (user-defined)");
    assert_contains((const char *)html.items, "<b>1 failed</b> its CRS (none)");
    free(html.items);
    hr_ledger_free(&ledger);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_stay_text),
        cmocka_unit_test(no_name_turns_text_around),
        cmocka_unit_test(base64_is_that_of_rfc_4648),
        cmocka_unit_test(shrinking_averages_all_pixels),
        cmocka_unit_test(writing_counts_only_while_nothing_else_runs),
        cmocka_unit_test(the_bottleneck_follows_from_the_measurements),
        cmocka_unit_test(every_lever_is_an_option_of_its_step),
        scratch_test(a_damaged_account_is_no_account),
        scratch_test(causes_that_differ_only_in_particulars_are_one),
        scratch_test(a_hundred_thousand_failures_stay_under_10_mb),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
