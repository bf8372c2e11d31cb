/* The images source, preprocess and stats in whole runs, on the fuzzer's seeds. */
#include <stdlib.h>

#include "base/memory.h"
#include "tests/run/runs.h"
#include "tests/support/stored_values.h"

#define SEEDS HARROW_SOURCE_DIR "/tests/fuzz/corpus/image"
#define RUN "harrow run job.yaml --output "
#define ON_DEVICE "harrow-sim run job.yaml --device cuda --output "

enum { HEIGHT = 18, WIDTH = 21, VALUES = 3 * HEIGHT * WIDTH };

static void write_job(const char *keys)
{
    char *job = hr_format("pipelines: {p: {images: in, shard: 100, %s}}\n", keys);
    write_text_file("job.yaml", job);
    free(job);
}

/* The whole field of the only shard, for the caller to free. */
static double *read_field(const char *output, const char *name, size_t values)
{
    assert_exits(0, "cp %s/p/shard-*.h5 shard.h5", output);
    return stored_exactly("shard.h5", "images", name, values);
}

static void padding_and_mask_surround_the_normalised_picture(void **state)
{
    (void)state;
    assert_exits(0, "mkdir in && cp " SEEDS "/turned.png in");
    write_job("steps: [preprocess: {resize: none, pad: [20, 24], scale: 0.5, mean: [1, 2, 3], "
              "std: 4, fill: 10, channels: bgr}]");
    assert_exits(0, RUN "out");
    double *tensor = read_field("out", "tensor", 3 * 20 * 24),
           *mask = read_field("out", "mask", 20 * 24);
    for (int i = 0; i < 3 * 20 * 24; i++) {
        int c = i / (20 * 24), y = i / 24 % 20, x = i % 24;
        bool shown = y < HEIGHT && x < WIDTH;
        int level = shown ? (const int[]){(x + y) * 6, y * 12, x * 10 + y}[c] : 10;
        assert_true(tensor[i] == (level * 0.5 - (c + 1)) / 4);
        assert_true(mask[y * 24 + x] == shown);
    }
    free(tensor);
    free(mask);
}

static void no_way_of_running_changes_a_bit(void **state)
{
    (void)state;
    assert_exits(0, "cp -r " SEEDS " in");
    write_text_file(
        "job.yaml",
        "pipelines:\n"
        "  a: {images: in, steps: [preprocess: {preset: yolo, size: [40, 70]}, stats]}\n"
        "  b: {images: in, steps: [preprocess: {preset: detr, size: 9, max_size: 13, "
        "dtype: float16, layout: nhwc}, stats]}\n"
        "  c: {images: in, steps: [stats]}\n");
    assert_exits(0, RUN "plain --threads 1 --set simd=plain");
    assert_exits(0, RUN "ranks --ranks 2 && harrow diff plain ranks");
    assert_exits(0, RUN
                 "batched --threads 3 --set batch=5 --set shard=7 && harrow diff plain batched");
    assert_exits(0, ON_DEVICE "device --set shard=7 && harrow diff plain device");
}

static void bad_files_cost_only_themselves(void **state)
{
    (void)state;
    assert_exits(0,
                 "mkdir in && cp " SEEDS "/plain.* in && head -c 700 in/plain.jpg >in/cut.jpg && "
                 "echo 'this is no picture' >in/words.png && touch in/empty.tif");
    write_job("batch: 8, steps: [preprocess: {size: 8}]");
    assert_exits(1, RUN "out");
    assert_contains(said, "cut.jpg: cannot decode the JPEG image: the file is truncated");
    assert_contains(said, "words.png: it is not a JPEG");
    assert_contains(said, "empty.tif: the file is empty");
    assert_int_equal(figure("out", "done"), 4);
}

/* The stand-in for nvJPEG rounds in its own way, which shows who decoded what. */
static void an_image_is_found_without_its_extension(void **state)
{
    (void)state;
    assert_exits(0, "mkdir -p in/n && echo BMW and other makes >in/README && for name in n/a b.dat "
                    "c.png.part; do cp " SEEDS "/plain.png in/$name; done");
    write_job("steps: [preprocess: {preset: imagenet, size: 8}]");
    assert_exits(0, RUN "out");
    assert_int_equal(figure("out", "done"), 2);
    free(read_field("out", "tensor", 2 * 3 * 8 * 8));
}

static void the_gpu_decoder_takes_only_ordinary_jpegs(void **state)
{
    (void)state;
    assert_exits(0, "mkdir in && cd " SEEDS
                    " && cp cmyk.jpg plain.jpg plain.png turned.jpg $OLDPWD/in");
    assert_exits(0, "(head -c 700 in/plain.jpg; tail -c 2 in/plain.jpg) >in/damaged.jpg");
    write_job("decoder: gpu, steps: [preprocess: {size: [18, 21], dtype: uint8}]");
    assert_exits(1, RUN "cpu --device cpu");
    assert_exits(1, ON_DEVICE "gpu");
    assert_contains(said, "damaged.jpg: cannot decode");
    double *exact = read_field("cpu", "tensor", 4 * VALUES),
           *near = read_field("gpu", "tensor", 4 * VALUES);
    double largest[4] = {0};
    for (size_t i = 0; i < 4 * VALUES; i++)
        largest[i / VALUES] = fmax(largest[i / VALUES], fabs(exact[i] - near[i]));
    assert_true(largest[0] == 0 && largest[2] == 0 && largest[3] == 0);
    assert_true(largest[1] > 0 && largest[1] <= 3);
    free(exact);
    free(near);

    assert_exits(1, "HARROW_SIM_MISSING_LIBRARY=nvjpeg " ON_DEVICE "without");
    assert_contains(said, "decoding images on the CPU: cannot load libnvjpeg");
    assert_exits(0, "harrow diff cpu without");
}

static void a_changed_configuration_redoes_the_images(void **state)
{
    (void)state;
    assert_exits(0, "mkdir in && cp " SEEDS "/plain.png in && echo '{\"size\": 8}' >c.json");
    write_job("steps: [preprocess: {config: c.json}]");
    assert_exits(0, RUN "out && echo '{\"size\": [8, 8]}' >c.json && " RUN "out --set batch=3");
    assert_int_equal(figure("out", "processed"), 0);
    assert_exits(0, "echo '{\"size\": 8, \"resample\": 3}' >c.json && " RUN "out");
    assert_int_equal(figure("out", "processed"), 1);
}

static void options_that_do_not_go_together_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"resize: none", "need one shape"},
        {"resize: shortest_edge, size: 9", "`max_size`"},
        {"preset: detr, size: [8, 9]", "one number"},
        {"preset: yolo, config: job.yaml", "not both"},
        {"size: 8.5", "whole numbers"},
        {"mean: [1, 2]", "one number or three"},
        {"dtype: uint8, std: 2", "keeps the levels"},
        {"filter: bicubic, antialias: false", "goes only with"},
        {"size: 64, pad: 32", "cannot be padded"},
    };
    assert_exits(0, "mkdir in && cp " SEEDS "/plain.png in");
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        char *steps = hr_format("steps: [preprocess: {%s}]", cases[i][0]);
        write_job(steps);
        free(steps);
        assert_exits(2, RUN "out");
        assert_contains(said, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(padding_and_mask_surround_the_normalised_picture),
        scratch_test(no_way_of_running_changes_a_bit),
        scratch_test(bad_files_cost_only_themselves),
        scratch_test(an_image_is_found_without_its_extension),
        scratch_test(the_gpu_decoder_takes_only_ordinary_jpegs),
        scratch_test(a_changed_configuration_redoes_the_images),
        scratch_test(options_that_do_not_go_together_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
