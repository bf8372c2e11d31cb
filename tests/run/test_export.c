/* `harrow export` and a pipeline's `export:`, on whole runs. */
#include <stdlib.h>
#include <string.h>

#include "formats/result_reader.h"
#include "tests/run/runs.h"

#define EXPORTING "harrow run job.yaml "
#define STAMPS "find out/exports -type f -printf '%%p %%i %%T@\\n' | sort"

static void write_job(const char *keys)
{
    char *job = hr_format("output: out\npipelines:\n  city:\n    lidar: tiles\n    settle: 0\n"
                          "    steps: [features, stats]\n%s",
                          keys);
    write_text_file("job.yaml", job);
    free(job);
}

static void assert_files(const char *folder, const char *expected)
{
    assert_exits(0, "find %s -type f -printf '%%P\\n' | LC_ALL=C sort | tr '\\n' ' '", folder);
    assert_string_equal(said, expected);
}

static void csv_reads_back_and_is_the_same_on_ranks(void **state)
{
    (void)state;
    write_grid(3, 1);
    write_job("    keep: [xyz, planarity]\n");
    assert_exits(0, EXPORTING "&& harrow export out --to csv --output one --threads 1");
    assert_files("one", "00.csv 10.csv 20.csv ");
    assert_exits(0, "mpirun -n 2 harrow export out --to=csv --output two --threads 2");
    assert_contains(said, "exported 3 files");
    assert_exits(0, "diff -r one two");

    hr_error error;
    hr_result_reader *result;
    assert_ok(hr_result_open("out/city/10.las.h5", &result, &error));
    char *text = read_file("one/10.csv", NULL), *next = strchr(text, '\n');
    assert_memory_equal(text, "x,y,z,planarity\n", (size_t)(next - text));
    for (uint64_t row = 0; row < TILE_POINTS; row++) {
        double xyz[3];
        float planarity;
        assert_ok(hr_result_read(result, hr_result_find(result, "points", "xyz"), row, 1, HR_F64,
                                 xyz, &error));
        assert_ok(hr_result_read(result, hr_result_find(result, "points", "planarity"), row, 1,
                                 HR_F32, &planarity, &error));
        for (int axis = 0; axis < 3; axis++)
            assert_true(strtod(next + 1, &next) == xyz[axis]);
        assert_true(strtof(next + 1, &next) == planarity);
    }
    assert_string_equal(next, "\n");
    free(text);
    hr_result_close(result);
}

static void names_do_not_collide_and_pipelines_get_folders(void **state)
{
    (void)state;
    const char *const names[] = {"n/a.las", "n/a.LAS", "n/a-1.las", "n/b.c.las", "b.las"};
    for (int i = 0; i < (int)HR_COUNT_OF(names); i++) {
        char *path = hr_format("tiles/%s", names[i]);
        write_grid_tile(path, i, 0, 1, (tile_style){0});
        free(path);
    }
    write_job("  town:\n    lidar: tiles/b.las\n    settle: 0\n    steps: [features]\n");
    assert_exits(0, EXPORTING "&& harrow export out --to csv --output all");
    assert_files("all", "city/b.csv city/n/a-1.csv city/n/a.LAS.csv city/n/a.las.csv "
                        "city/n/b.c.csv town/b.csv ");
    assert_exits(0, "harrow export out --to csv --output one --pipeline town");
    assert_files("one", "b.csv ");
}

static void bad_requests_are_refused_and_a_bad_result_costs_itself(void **state)
{
    (void)state;
    write_grid(3, 1);
    write_job("");
    assert_exits(0, EXPORTING);
    assert_exits(2, "harrow export out --to cvs --output x");
    assert_contains(said, "did you mean 'csv'");
    assert_exits(2, "harrow export out --to csv,coco --output x");
    assert_contains(said, "its source is lidar, and the format is for images");
    assert_exits(2, "harrow export out --to csv");
    assert_exits(2, "harrow export tiles --to csv --output x");
    assert_exits(2, "harrow export out --to csv --output job.yaml");
    assert_exits(2, "harrow export out --to csv --output x --pipeline cty");
    assert_exits(1, "test -e x");

    assert_exits(0, "truncate -s 5000 out/city/00.las.h5 && printf changed | "
                    "dd of=out/city/10.las.h5 bs=1 seek=20000 conv=notrunc");
    assert_exits(1, "harrow export out --to csv --output x");
    assert_contains(said, "00.las: cannot export it to csv");
    assert_contains(said, "does not match its checksum");
    assert_files("x", "20.csv ");
}

static void what_lies_among_the_inputs_is_not_replaced(void **state)
{
    (void)state;
    write_grid(2, 1);
    write_job("");
    assert_exits(0, EXPORTING "&& ln -s tiles link");
    for (int again = 0; again < 2; again++)
        assert_exits(0, "harrow export out --to csv --output link");
    write_text_file("tiles/00.csv", "notes");
    assert_exits(1, "harrow export out --to csv --output link");
    assert_contains(said, "beside the input");
    assert_exits(0, "grep -qx notes tiles/00.csv");

    assert_exits(0, "mkdir raw && mv tiles/10.las raw/10.csv && ln -s ../raw/10.csv tiles/10.las");
    assert_exits(1, "harrow export out --to csv --output raw");
    assert_contains(said, "which is an input");
    assert_exits(0, "head -c 4 tiles/10.las | grep -q LASF");
}

static void exports_are_resumed_with_their_results(void **state)
{
    (void)state;
    write_grid(4, 1);
    write_job("");
    assert_exits(0, EXPORTING);
    write_job("    export: csv\n");
    assert_exits(0, EXPORTING "--dry-run && test ! -e out/exports");
    assert_exits(0, EXPORTING "--ranks 2");
    assert_int_equal(figure("out", "decodes"), 0);
    assert_files("out/exports/city", "00.csv 10.csv 20.csv 30.csv ");
    assert_exits(0, STAMPS " >before && " EXPORTING "&& " STAMPS " | cmp - before");

    assert_exits(0, "rm out/exports/city/10.csv && truncate -s 9 out/exports/city/20.csv");
    assert_exits(0, EXPORTING);
    assert_contains(said, "exported 2 files");
    write_grid_tile("tiles/00.las", 0, 0, 99, (tile_style){0});
    write_grid_tile("tiles/30.LAS", 9, 0, 1, (tile_style){0});
    assert_exits(0, EXPORTING);
    assert_files("out/exports/city", "00.csv 10.csv 20.csv 30.LAS.csv 30.las.csv ");
    assert_exits(0, "harrow export out --to csv --output a && diff -r a out/exports/city");

    assert_exits(0, "rm tiles/30.LAS && " EXPORTING "&& test -e out/exports/city/30.LAS.csv");
    assert_exits(0, EXPORTING "--prune");
    assert_files("out/exports/city", "00.csv 10.csv 20.csv 30.csv ");
    assert_exits(0, EXPORTING "--force");
    assert_contains(said, "exported 4 files");
}

static void a_failed_export_fails_its_input_and_keeps_the_result(void **state)
{
    (void)state;
    write_grid(2, 1);
    write_job("    export: [csv]\n");
    assert_exits(1, "mkdir -p out/exports/city/10.csv && " EXPORTING);
    assert_exits(0, "harrow status out | grep '10.las.*cannot export it to csv.*directory'");
    assert_int_equal(figure("out", "done"), 1);
    assert_exits(0, "harrow export out --to csv --output x");
    assert_files("x", "00.csv 10.csv ");
    assert_exits(0, "rmdir out/exports/city/10.csv && " EXPORTING);
    assert_int_equal(figure("out", "decodes"), 0);
    assert_int_equal(figure("out", "done"), 2);
    assert_exits(0, "diff -r x out/exports/city");
}

/* A BMP of one row. */
static void write_image(const char *path, uint8_t width)
{
    uint8_t file[54 + 1024] = {
        'B', 'M', [10] = 54, [14] = 40, [18] = width, [22] = 1, [26] = 1, [28] = 24};
    write_file(path, file, sizeof file);
}

static void assert_images(const char *rows)
{
    assert_exits(0, "tail -n +2 out/exports/photos/images.csv");
    assert_string_equal(said, rows);
}

static void images_are_exported_whole_as_their_folder_changes(void **state)
{
    (void)state;
    write_text_file("job.yaml", "output: out\npipelines:\n  photos:\n    images: photos\n"
                                "    settle: 0\n    steps: [preprocess]\n    keep: [size]\n"
                                "    export: csv\n");
    write_image("photos/a.bmp", 1);
    write_image("photos/c.bmp", 3);
    write_image("photos/d.bmp", 4);
    assert_exits(0, EXPORTING "&& " STAMPS " >before && " EXPORTING "&& " STAMPS " | cmp - before");
    write_image("photos/b.bmp", 2);
    write_image("photos/c.bmp", 30);
    assert_exits(0, EXPORTING "--ranks 2");
    assert_images("a.bmp,1,1\nb.bmp,1,2\nc.bmp,1,30\nd.bmp,1,4\n");
    write_text_file("photos/d.bmp", "broken");
    assert_exits(1, "rm photos/a.bmp && " EXPORTING);
    assert_images("a.bmp,1,1\nb.bmp,1,2\nc.bmp,1,30\n");
    assert_exits(1, EXPORTING "--prune");
    assert_images("b.bmp,1,2\nc.bmp,1,30\n");
    assert_exits(1, EXPORTING "--output fresh --set shard=1");
    assert_exits(0, "harrow diff out fresh && diff -r out/exports fresh/exports");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(csv_reads_back_and_is_the_same_on_ranks),
        scratch_test(names_do_not_collide_and_pipelines_get_folders),
        scratch_test(bad_requests_are_refused_and_a_bad_result_costs_itself),
        scratch_test(what_lies_among_the_inputs_is_not_replaced),
        scratch_test(exports_are_resumed_with_their_results),
        scratch_test(a_failed_export_fails_its_input_and_keeps_the_result),
        scratch_test(images_are_exported_whole_as_their_folder_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
