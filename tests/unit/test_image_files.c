/* The fuzzer's seeds, made with Pillow and tifffile, hold one picture in each format. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/image/orientation.h"
#include "tests/support/testing.h"

enum { HEIGHT = 18, WIDTH = 21 };

static const struct {
    const char *name;
    int tolerance;
} seeds[] = {{"plain.jpg", 4},  {"turned.jpg", 12}, {"cmyk.jpg", 3},   {"plain.png", 0},
             {"turned.png", 0}, {"plain.bmp", 0},   {"plain.webp", 0}, {"turned.webp", 12},
             {"turned.tif", 0}, {"tiled.tif", 0},   {"jpeg.tif", 4},   {"ycbcr.tif", 3}};

static uint8_t *read_seed(const char *name, size_t *size)
{
    char *path = hr_format(HARROW_SOURCE_DIR "/tests/fuzz/corpus/image/%s", name);
    uint8_t *data = (uint8_t *)read_file(path, size);
    free(path);
    return data;
}

static int largest_difference(uint8_t rgb[HEIGHT][WIDTH][3])
{
    int largest = 0;
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) {
            const int expected[3] = {x * 10 + y, y * 12, (x + y) * 6};
            for (int c = 0; c < 3; c++)
                largest = HR_MAX(largest, abs(rgb[y][x][c] - expected[c]));
        }
    return largest;
}

static void every_format_gives_the_upright_picture(void **state)
{
    (void)state;
    for (size_t i = 0; i < HR_COUNT_OF(seeds); i++) {
        hr_error error;
        size_t size;
        uint32_t height, width;
        uint8_t *data = read_seed(seeds[i].name, &size), rgb[HEIGHT][WIDTH][3];
        assert_ok(hr_image_measure(data, size, &height, &width, &error));
        assert_true(height == HEIGHT && width == WIDTH);
        assert_ok(hr_image_decode(data, size, height, width, &rgb[0][0][0], &error));
        if (largest_difference(rgb) > seeds[i].tolerance)
            fail_msg("%s is %d levels off", seeds[i].name, largest_difference(rgb));
        assert_fails(hr_image_decode(data, size, WIDTH, HEIGHT, &rgb[0][0][0], &error),
                     HR_BAD_INPUT, "21 x 18 pixels, not 18 x 21");
        assert_int_equal(hr_is_ordinary_jpeg(data, size), hr_equal(seeds[i].name, "plain.jpg"));
        free(data);
    }
}

/* Only what follows the last pixel may be missing. */
static void a_file_cut_anywhere_fails_or_is_whole(void **state)
{
    (void)state;
    for (size_t i = 0; i < HR_COUNT_OF(seeds); i++) {
        size_t size;
        uint8_t *data = read_seed(seeds[i].name, &size), rgb[HEIGHT][WIDTH][3];
        for (size_t cut = 0; cut < size; cut++) {
            hr_error error = {""};
            uint8_t *part = memcpy(malloc(cut + !cut), data, cut);
            memset(rgb, 0, sizeof rgb);
            hr_status status = hr_image_decode(part, cut, HEIGHT, WIDTH, &rgb[0][0][0], &error);
            if (status == HR_OK ? largest_difference(rgb) > seeds[i].tolerance
                                : status != HR_BAD_INPUT || !error.text[0])
                fail_msg("%s cut to %zu bytes gave status %d", seeds[i].name, cut, status);
            free(part);
        }
        free(data);
    }
}

static hr_status decode_with_insert(size_t from_end, const uint8_t *extra, size_t count,
                                    hr_error *error)
{
    size_t size;
    uint8_t *data = read_seed("plain.jpg", &size), rgb[HEIGHT][WIDTH][3];
    uint8_t *longer = malloc(size + count);
    memcpy(longer, data, size - from_end);
    memcpy(longer + size - from_end, extra, count);
    memcpy(longer + size - from_end + count, data + size - from_end, from_end);
    hr_status status = hr_image_decode(longer, size + count, HEIGHT, WIDTH, &rgb[0][0][0], error);
    free(longer);
    free(data);
    return status;
}

/* With zeros in place of the last bytes, and more after them. */
static hr_status decode_with_zeros(size_t from_end, hr_error *error)
{
    enum { MORE = 4096 };
    size_t size;
    uint8_t *data = read_seed("plain.jpg", &size), rgb[HEIGHT][WIDTH][3];
    uint8_t *longer = memcpy(calloc(size + MORE, 1), data, size - from_end);
    hr_status status = hr_image_decode(longer, size + MORE, HEIGHT, WIDTH, &rgb[0][0][0], error);
    free(longer);
    free(data);
    return status;
}

static void padding_in_a_jpeg_is_not_damage(void **state)
{
    (void)state;
    hr_error error;
    uint8_t zeros[300] = {0}, noise[300];
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (uint8_t)(i * 37 % 251);
    assert_ok(decode_with_insert(2, zeros, sizeof zeros, &error));
    assert_ok(decode_with_insert(2, noise, 5, &error));
    assert_ok(decode_with_insert(0, noise, sizeof noise, &error));
    static const uint8_t note[] = "a note that some program left between the scan and its end";
    assert_ok(decode_with_insert(2, note, sizeof note, &error));
    assert_ok(decode_with_insert(2, (const uint8_t *)"\xff\xfe\x01\x00 cut", 8, &error));
    assert_ok(decode_with_zeros(2, &error));
    assert_fails(decode_with_zeros(100, &error), HR_BAD_INPUT, "truncated");
    assert_fails(decode_with_insert(100, noise, sizeof noise, &error), HR_BAD_INPUT, "Corrupt");
    assert_fails(decode_with_insert(100, (const uint8_t *)"\xff\xd9", 2, &error), HR_BAD_INPUT,
                 "premature end");
}

static void a_huge_image_is_refused_from_its_header(void **state)
{
    (void)state;
    static const struct {
        const char *name, *before; /* the bytes that the sizes follow */
        size_t skip, size;
        const char *sizes;
    } cases[] = {{"plain.jpg", "\xff\xc0", 5, 4, "\x4e\x20\x4e\x20"},
                 {"plain.png", "IHDR", 4, 8, "\0\0\x4e\x20\0\0\x4e\x20"},
                 {"plain.bmp", "BM", 18, 8, "\x20\x4e\0\0\x20\x4e\0\0"}};
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        hr_error error;
        size_t size;
        uint32_t height, width;
        uint8_t *data = read_seed(cases[i].name, &size);
        uint8_t *found = memmem(data, size, cases[i].before, strlen(cases[i].before));
        memcpy(found + cases[i].skip, cases[i].sizes, cases[i].size);
        assert_fails(hr_image_measure(data, size, &height, &width, &error), HR_BAD_INPUT,
                     "20000 x 20000 pixels, and the limit is 250 million");
        free(data);
    }
}

static void runs_in_a_bitmap_repeat_list_and_skip(void **state)
{
    (void)state;
    static const char rows[3][7] = {"..BBBB", "......", "RGRB.R"};
    hr_error error;
    size_t size;
    uint8_t *data = read_seed("runs.bmp", &size), rgb[3][6][3];
    assert_ok(hr_image_decode(data, size, 3, 6, &rgb[0][0][0], &error));
    for (int y = 0; y < 3; y++)
        for (int x = 0; x < 6; x++)
            for (int c = 0; c < 3; c++)
                assert_int_equal(rgb[y][x][c], rows[y][x] == "RGB"[c] ? 255 : 0);
    free(data);
}

static void all_eight_orientations_turn_upright(void **state)
{
    (void)state;
    static const char *const upright[] = {"abcdef", "cbafed", "fedcba", "defabc",
                                          "adbecf", "daebfc", "fcebda", "cfbead"};
    for (int turn = 1; turn <= 8; turn++) {
        uint8_t rgb[18];
        hr_turn_upright(&(hr_image_header){2, 3, turn}, (const uint8_t *)"aaabbbcccdddeeefff", rgb);
        for (size_t i = 0; i < sizeof rgb; i++)
            assert_int_equal(rgb[i], upright[turn - 1][i / 3]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_gives_the_upright_picture),
        cmocka_unit_test(a_file_cut_anywhere_fails_or_is_whole),
        cmocka_unit_test(padding_in_a_jpeg_is_not_damage),
        cmocka_unit_test(a_huge_image_is_refused_from_its_header),
        cmocka_unit_test(runs_in_a_bitmap_repeat_list_and_skip),
        cmocka_unit_test(all_eight_orientations_turn_upright),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
