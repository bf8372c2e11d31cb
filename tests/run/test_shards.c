/* Images in shards: what is redone, what is copied, and what a fault costs. */
#include <stdio.h>
#include <stdlib.h>

#include "formats/result_reader.h"
#include "tests/run/runs.h"
#include "tests/support/bitmaps.h"

enum { IMAGES = 20 };

#define RUN "harrow run job.yaml "
#define AS_IF_FRESH "rm -rf fresh; " RUN "--output fresh; harrow diff fresh out"

static void write_image(int number, uint64_t seed)
{
    char *path = hr_format("images/%02d.bmp", number);
    write_bitmap(path, 20 + (uint32_t)number, 50 - (uint32_t)number, seed, 0);
    free(path);
}

static int start_with_images(void **state)
{
    if (enter_scratch_folder(state) != 0)
        return -1;
    for (int i = 0; i < IMAGES; i++)
        write_image(i, (uint64_t)i);
    write_text_file("job.yaml", "output: out\npipelines:\n  p:\n    images: images\n    shard: 8\n"
                                "    steps: [preprocess: {size: [16, 16]}, stats]\n");
    return 0;
}
#define shard_test(test)                                                                           \
    cmocka_unit_test_setup_teardown(test, start_with_images, leave_scratch_folder)

/* The names in a shard, each without its extension and followed by a space. */
static void assert_shard_holds(int shard, const char *expected)
{
    hr_error error;
    hr_result_reader *reader = NULL;
    char *path = hr_format("out/p/shard-%06d.h5", shard);
    assert_ok(hr_result_open(path, &reader, &error));
    const hr_stored_field *field = hr_result_find(reader, "images", "path");
    const char *names[IMAGES];
    assert_ok(hr_result_read(reader, field, 0, field->rows, HR_TEXT, names, &error));
    char found[4 * IMAGES] = "";
    for (size_t i = 0; i < field->rows; i++)
        snprintf(found + 3 * i, sizeof found - 3 * i, "%.2s ", names[i]);
    assert_string_equal(found, expected);
    assert_int_equal(hr_result_find(reader, "images", "tensor")->rows, field->rows);
    hr_result_close(reader);
    free(path);
}

static void assert_decoded(long images)
{
    assert_int_equal(figure("out", "decodes"), images);
    assert_int_equal(figure("out", "processed"), images);
}

static void ranks_threads_batches_and_devices_change_nothing(void **state)
{
    (void)state;
    assert_exits(0, RUN "--threads 1");
    assert_shard_holds(3, "16 17 18 19 ");
    assert_decoded(IMAGES);
    const char *ways[] = {RUN "--ranks 3", RUN "--set batch=3 --memory 1M",
                          RUN "--set compression=deflate --set simd=plain",
                          "harrow-sim run job.yaml --device cuda",
                          "HARROW_SIM_FAIL_ALLOC=2 harrow-sim run job.yaml --device cuda"};
    for (size_t i = 0; i < HR_COUNT_OF(ways); i++) {
        assert_exits(0, "rm -rf other; %s --output other && harrow diff out other", ways[i]);
        assert_int_equal(figure("other", "cpu_fallbacks"), 0);
    }
    assert_exits(0, "rm -r other; HARROW_SIM_FAIL_ALLOC=all harrow-sim run job.yaml --device cuda "
                    "--output other && harrow diff out other");
    assert_contains(said, "fell back to the CPU");
}

static void a_small_folder_has_a_shard_for_every_rank(void **state)
{
    (void)state;
    assert_exits(0, RUN "--set shard=null && test $(ls out/p | wc -l) = %d", IMAGES);
}

static void a_step_that_is_left_out_is_named(void **state)
{
    (void)state;
    assert_exits(0, RUN "--set steps=preprocess --set keep=size --dry-run");
    assert_contains(said, "'preprocess' does not run");
}

static void only_what_is_new_or_changed_is_decoded(void **state)
{
    (void)state;
    assert_exits(0, RUN "&& touch images/* && cp -p out/p/shard-000001.h5 first && " RUN);
    assert_decoded(0);
    write_image(IMAGES, 1);
    write_image(10, 99);
    assert_exits(0, RUN "--dry-run");
    assert_contains(said, "p/10.bmp: the input changed\np/20.bmp: new\np: 2 to run");
    assert_exits(0, RUN "&& cmp first out/p/shard-000001.h5 && harrow verify out");
    assert_decoded(2);
    assert_shard_holds(2, "08 09 10 11 12 13 14 15 ");
    assert_shard_holds(4, "20 ");
    assert_exits(0, AS_IF_FRESH);
    assert_exits(0, RUN "--set 'preprocess.size=[8,8]' --set only=03.bmp");
    assert_decoded(8);
    assert_int_equal(figure("out", "pending"), IMAGES + 1 - 8);
}

static void a_broken_image_costs_only_its_row(void **state)
{
    (void)state;
    assert_exits(0, RUN "&& cp images/03.bmp good && truncate -s 200 images/03.bmp");
    assert_exits(1, RUN);
    assert_contains(said, "03.bmp: ");
    assert_shard_holds(1, "00 01 02 04 05 06 07 ");
    assert_exits(1, "ls -i out/p > before; " RUN);
    assert_exits(0, "ls -i out/p | cmp before && " AS_IF_FRESH);
    assert_exits(0, "cp good images/03.bmp && " RUN);
    assert_decoded(1);
    assert_exits(0, AS_IF_FRESH);
}

static void vanished_images_stay_until_pruned(void **state)
{
    (void)state;
    assert_exits(0, RUN "&& rm images/{05,16,17,18,19}.bmp");
    write_image(6, 99);
    assert_exits(0, RUN);
    assert_shard_holds(1, "00 01 02 03 04 05 06 07 ");
    assert_exits(0, RUN "--prune && ! test -e out/p/shard-000003.h5 && harrow verify out");
    assert_decoded(0);
    assert_shard_holds(1, "00 01 02 03 04 06 07 ");
    assert_int_equal(figure("out", "vanished"), 0);
    assert_exits(0, AS_IF_FRESH);
}

static void the_ledger_is_rebuilt_from_the_shards(void **state)
{
    (void)state;
    assert_exits(0, RUN "&& rm -r out/.harrow out/index.h5 && cp out/p/shard-00000{1,7}.h5");
    write_image(17, 99);
    assert_exits(0, RUN);
    assert_contains(said, "shard-000007.h5 is not as Harrow wrote it");
    assert_decoded(1);
    assert_exits(0, AS_IF_FRESH);
}

static void a_lost_or_damaged_shard_is_redone(void **state)
{
    (void)state;
    assert_exits(0, RUN
                 "&& rm out/p/shard-000003.h5 && truncate -s 3000 out/p/shard-000001.h5 && " RUN);
    assert_decoded(12);
    assert_exits(0, AS_IF_FRESH);

    /* Damage that leaves the size and the date must not be copied into a new shard. */
    const char *damage = "f=out/p/shard-000002.h5; cp -p $f stamp; printf 12345678 | dd of=$f bs=1 "
                         "seek=$(($(stat -c %s $f) / 2)) conv=notrunc; touch -r stamp $f";
    assert_exits(1, "%s; harrow verify out", damage);
    assert_exits(0, RUN);
    assert_decoded(8);
    write_image(9, 99);
    assert_exits(1, "%s; " RUN, damage);
    assert_contains(said, "the next run redoes its shard");
    assert_exits(0, RUN "&& " AS_IF_FRESH);
}

static void a_stopped_shard_keeps_the_images_done(void **state)
{
    (void)state;
    assert_exits(75, TRAPPED "TRAP_FILE='*.bmp' TRAP_SKIP=2 TRAP_DOES=10 " RUN "--threads 1");
    long done = figure("out", "done");
    assert_between(done, 3, 7);
    assert_exits(0, RUN);
    assert_decoded(IMAGES - done);
    assert_shard_holds(1, "00 01 02 03 04 05 06 07 ");
    assert_exits(0, AS_IF_FRESH);
}

static void a_killed_run_ends_with_the_same_shards(void **state)
{
    (void)state;
    assert_exits(137, TRAPPED "TRAP_FILE='*/18.bmp' TRAP_DOES=9 " RUN "--threads 1");
    assert_exits(0, RUN "&& rmdir out/.harrow/parts");
    assert_between(figure("out", "decodes"), 4, 12);
    assert_shard_holds(3, "16 17 18 19 ");
    assert_exits(0, AS_IF_FRESH);
}

static void an_image_that_crashes_its_rank_is_set_aside(void **state)
{
    (void)state;
    const char *crashing = TRAPPED "TRAP_FILE='*/11.bmp' TRAP_DOES=crash " RUN;
    assert_exits(1, "for try in 1 2; do %s; done; %s", crashing, crashing);
    assert_contains(said, "11.bmp: set aside");
    assert_int_equal(figure("out", "done"), IMAGES - 1);
}

static void a_full_disk_stops_the_run_and_fails_no_image(void **state)
{
    (void)state;
    assert_exits(75, TRAPPED "TRAP_FILE='*.shard' TRAP_DOES=full " RUN);
    assert_int_equal(figure("out", "failed"), 0);
    assert_exits(0, RUN "&& " AS_IF_FRESH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        shard_test(ranks_threads_batches_and_devices_change_nothing),
        shard_test(a_small_folder_has_a_shard_for_every_rank),
        shard_test(a_step_that_is_left_out_is_named),
        shard_test(only_what_is_new_or_changed_is_decoded),
        shard_test(a_broken_image_costs_only_its_row),
        shard_test(vanished_images_stay_until_pruned),
        shard_test(the_ledger_is_rebuilt_from_the_shards),
        shard_test(a_lost_or_damaged_shard_is_redone),
        shard_test(a_stopped_shard_keeps_the_images_done),
        shard_test(a_killed_run_ends_with_the_same_shards),
        shard_test(an_image_that_crashes_its_rank_is_set_aside),
        shard_test(a_full_disk_stops_the_run_and_fails_no_image),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
