/* Copying LAS and LAZ with changes, and the chunk table that goes with it. */
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "formats/hash.h"
#include "formats/las/laz.h"
#include "formats/las/rewrite.h"
#include "tests/support/testing.h"
#include "tests/support/tiles.h"

enum { POINTS = 110000 };

static void chunk_tables_read_back(void **state)
{
    (void)state;
    enum { CHUNKS = 5000 };
    hr_random random = {3};
    hr_laz_chunk *given = HR_NEW(hr_laz_chunk, CHUNKS), *found = HR_NEW(hr_laz_chunk, CHUNKS);
    for (size_t i = 1; i < CHUNKS; i++) {
        given[i].size = i % 3 ? hr_random_bits(&random) >> (33 + i % 31) : given[i - 1].size;
        given[i].rows = hr_random_below(&random, 100000);
    }
    for (size_t count = 1; count <= CHUNKS; count = 2 * count + 1) {
        for (int variable = 0; variable < 2; variable++) {
            hr_bytes coded = {0};
            hr_laz_encode_table(given, count, variable, &coded);
            assert_true(hr_laz_decode_table(coded.items, coded.count, variable, found, count));
            for (size_t i = 0; i < count; i++)
                assert_true(found[i].size == given[i].size &&
                            found[i].rows == (variable ? given[i].rows : 0));
            free(coded.items);
        }
    }
    free(given);
    free(found);
}

typedef struct {
    unsigned classes;
    bool keeps_colour;
} numbering;

static hr_status number_points(void *context, uint64_t first_row, size_t rows,
                               hr_las_records *records, hr_error *error)
{
    (void)error;
    const numbering *how = context;
    uint32_t *numbers = HR_NEW(uint32_t, rows);
    for (size_t i = 0; i < rows; i++) {
        numbers[i] = (uint32_t)(first_row + i);
        hr_las_set_class(records, i, (uint8_t)(numbers[i] % how->classes));
        if (!how->keeps_colour)
            hr_las_set_colour(records, i, (uint16_t[]){1, 2, (uint16_t)numbers[i]});
    }
    hr_las_set_extra(records, 0, numbers, sizeof *numbers);
    free(numbers);
    return HR_OK;
}

static hr_status copy(const char *from, const char *to, hr_pool *pool, numbering how,
                      hr_error *error)
{
    hr_las_changes changes = {strstr(to, ".laz") != NULL,
                              !how.keeps_colour,
                              &(hr_las_extra){"row", "", HR_U32},
                              1,
                              pool,
                              number_points,
                              &how};
    hr_las_file file;
    hr_status status = hr_las_open(from, &file, error);
    if (status == HR_OK)
        status = hr_las_check_body(&file, error);
    if (status == HR_OK)
        status = hr_las_rewrite(&file, &changes, to, error);
    hr_las_close(&file);
    return status;
}

static void assert_same_file(const char *a, const char *b)
{
    hr_error error;
    uint64_t hashes[2];
    assert_ok(hr_hash_file(a, &hashes[0], &error));
    assert_ok(hr_hash_file(b, &hashes[1], &error));
    assert_int_equal(hashes[0], hashes[1]);
}

static void write_source(const char *path, tile_style style)
{
    double *xyz = scatter_points((hr_box){{0, 0}, {90, 90}}, POINTS, 1);
    write_tile(path, xyz, POINTS, style);
    free(xyz);
}

static void a_plain_copy_has_the_changes(void **state)
{
    (void)state;
    hr_error error;
    hr_loaded before, after;
    write_source("a.las", (tile_style){.format = 1, .epsg = 2154});
    assert_ok(copy("a.las", "b.las", NULL, (numbering){.classes = 32}, &error));
    assert_ok(load_tile("a.las", NULL, &before, &error));
    assert_ok(load_tile("b.las", NULL, &after, &error));
    assert_memory_equal(hr_table_find(&before.table, "xyz")->host,
                        hr_table_find(&after.table, "xyz")->host, sizeof(double[3]) * POINTS);
    assert_contains(hr_attributes_find(&after.attributes, "crs"), "2154");
    const uint8_t *classes = hr_table_find(&after.table, "source_class")->host;
    const uint16_t *rgb = hr_table_find(&after.table, "source_rgb")->host;
    for (size_t row = 0; row < POINTS; row++)
        assert_true(classes[row] == row % 32 && rgb[3 * row + 2] == (uint16_t)row);
    free_loaded_tile(&before);
    free_loaded_tile(&after);

    assert_fails(copy("a.las", "c.las", NULL, (numbering){.classes = 33}, &error), HR_BAD_INPUT,
                 "has no class 32");
    assert_fails(copy("a.las", "/dev/full", NULL, (numbering){.classes = 32}, &error),
                 HR_OUTPUT_FAILED, "cannot write");
}

static void neither_chunks_nor_threads_show(void **state)
{
    (void)state;
    hr_error error;
    write_source("small.laz", (tile_style){.format = 6, .chunk_rows = 7001});
    write_source("one.laz", (tile_style){.format = 6, .chunk_rows = POINTS});
    hr_pool *pool = hr_pool_create(1);
    assert_ok(copy("small.laz", "a.laz", NULL, (numbering){.classes = 256}, &error));
    assert_ok(copy("one.laz", "b.laz", pool, (numbering){.classes = 256}, &error));
    assert_same_file("a.laz", "b.laz");
    assert_ok(copy("a.laz", "c.laz", pool, (numbering){.classes = 256}, &error));
    assert_same_file("a.laz", "c.laz");
    hr_pool_destroy(pool);
}

static hr_las_point any_point(hr_random *random)
{
    hr_las_point point = {.scan_angle = (float)hr_random_below(random, 30),
                          .gps_time = (double)hr_random_below(random, 9)};
    uint8_t *const flags[] = {&point.scan_direction, &point.synthetic, &point.overlap};
    uint8_t *const codes[] = {&point.classification, &point.return_number, &point.number_of_returns,
                              &point.user_data, &point.scanner_channel};
    uint16_t *const levels[] = {&point.intensity, &point.point_source_id, &point.rgb[1],
                                &point.nir};
    for (size_t i = 0; i < HR_COUNT_OF(flags); i++)
        *flags[i] = (uint8_t)hr_random_below(random, 2);
    for (size_t i = 0; i < HR_COUNT_OF(codes); i++)
        *codes[i] = (uint8_t)hr_random_below(random, 4);
    for (size_t i = 0; i < HR_COUNT_OF(levels); i++)
        *levels[i] = (uint16_t)hr_random_below(random, 999);
    for (int axis = 0; axis < 3; axis++)
        point.steps[axis] = (int32_t)hr_random_below(random, 999);
    return point;
}

/* Only chunks of the usual size are revised. */
static void revised_chunks_are_what_encoding_gives(void **state)
{
    (void)state;
    enum { ROWS = 50500 };
    hr_error error;
    hr_random random = {5};
    hr_las_point *points = HR_NEW(hr_las_point, ROWS);
    for (size_t i = 0; i < ROWS; i++)
        points[i] = any_point(&random);
    for (int format = 6; format <= HR_LAS_LAST_FORMAT; format++) {
        numbering how = {256, true};
        size_t rows = format == 8 ? ROWS : 900;
        write_tile_records("usual.laz", points, rows, (tile_style){.format = format});
        write_tile_records("plain.las", points, rows, (tile_style){.format = format});
        assert_ok(copy("usual.laz", "revised.laz", NULL, how, &error));
        assert_ok(copy("plain.las", "encoded.laz", NULL, how, &error));
        assert_same_file("revised.laz", "encoded.laz");
    }
    free(points);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chunk_tables_read_back),
        scratch_test(a_plain_copy_has_the_changes),
        scratch_test(neither_chunks_nor_threads_show),
        scratch_test(revised_chunks_are_what_encoding_gives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
