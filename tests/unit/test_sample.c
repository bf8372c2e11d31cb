#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "formats/hash.h"
#include "lidar/sample.h"
#include "lidar/town.h"
#include "tests/support/testing.h"
#include "tests/support/tiles.h"

static hr_status write_sample(int side, int tile_size, uint64_t *points, hr_error *error)
{
    hr_sample_plan plan = {side, side, tile_size, 2.5, 1, HR_LAZ_IS_AVAILABLE, NULL};
    char *folder = hr_path_absolute(NULL, "town");
    hr_pool *pool = hr_pool_create(2);
    hr_status status = hr_write_sample(folder, &plan, pool, points, error);
    hr_pool_destroy(pool);
    free(folder);
    return status;
}

/* A sum over the points of all tiles, which their order does not change. */
static uint64_t digest_tiles(size_t tiles, uint64_t points)
{
    glob_t found;
    uint64_t digest = 0;
    assert_int_equal(glob("town/tiles/*.la[sz]", 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, tiles);
    for (size_t i = 0; i < tiles; i++) {
        hr_error error;
        hr_loaded loaded;
        assert_ok(load_tile(found.gl_pathv[i], NULL, &loaded, &error));
        const double *xyz = hr_table_find(&loaded.table, "xyz")->host;
        const uint8_t *classes = hr_table_find(&loaded.table, "source_class")->host;
        for (size_t row = 0; row < loaded.table.rows; row++)
            digest += hr_hash(xyz + 3 * row, 3 * sizeof(double), classes[row]);
        points -= loaded.table.rows;
        free_loaded_tile(&loaded);
    }
    globfree(&found);
    assert_int_equal(points, 0);
    return digest;
}

static void any_cut_gives_the_same_points_and_replaces_the_last(void **state)
{
    (void)state;
    hr_error error;
    uint64_t points;
    assert_ok(write_sample(3, 30, &points, &error));
    assert_true(points > 90 * 90 * 2.5 && points < 90 * 90 * 3.0);
    uint64_t digest = digest_tiles(9, points);
    char *truth = read_file("town/truth.json", NULL);
    assert_contains(truth, "\"gabled\"");
    assert_contains(truth, "\"flat\"");
    free(truth);
    assert_ok(write_sample(1, 90, &points, &error));
    assert_int_equal(digest_tiles(1, points), digest);
}

static bool is_within(const hr_house *building, const double at[2])
{
    double corners[4][2];
    hr_house_corners(building, corners);
    for (int i = 0; i < 4; i++) {
        const double *from = corners[i], *to = corners[(i + 1) % 4];
        if ((to[0] - from[0]) * (at[1] - from[1]) < (to[1] - from[1]) * (at[0] - from[0]))
            return false;
    }
    return true;
}

static void classes_agree_with_the_buildings_and_trees(void **state)
{
    (void)state;
    hr_error error;
    hr_loaded loaded;
    uint64_t points, by_class[7] = {0}, later_returns = 0;
    assert_ok(hr_write_town_tile(&(hr_town_tile){.seed = 5, .density = 2, .size = 150}, "a.las",
                                 &points, &error));
    assert_ok(load_tile("a.las", NULL, &loaded, &error));
    const double *xyz = hr_table_find(&loaded.table, "xyz")->host;
    const uint8_t *classes = hr_table_find(&loaded.table, "source_class")->host;
    const uint8_t *returns = hr_table_find(&loaded.table, "return_number")->host;
    for (size_t i = 0; i < points; i++) {
        double at[2] = {xyz[3 * i] - HR_TOWN_EASTING, xyz[3 * i + 1] - HR_TOWN_NORTHING};
        hr_lot lot = hr_town_lot(5, (int)at[0] / HR_LOT_SIZE, (int)at[1] / HR_LOT_SIZE);
        assert_int_equal(classes[i] == 6, lot.is_built && is_within(&lot.building, at));
        if (classes[i] == 6)
            assert_true(xyz[3 * i + 2] > lot.building.eaves - 0.03 &&
                        xyz[3 * i + 2] < lot.building.ridge + 0.03);
        if (returns[i] > 1)
            assert_true(classes[i - 1] == 5 && xyz[3 * i + 2] <= xyz[3 * i - 1]);
        later_returns += returns[i] > 1;
        by_class[classes[i]]++;
    }
    assert_int_equal(by_class[2] + by_class[5] + by_class[6], points);
    assert_true(by_class[5] > points / 20 && by_class[6] > points / 20 && later_returns > 1000);
    free_loaded_tile(&loaded);
}

static void other_files_are_never_replaced_or_removed(void **state)
{
    (void)state;
    hr_error error;
    uint64_t points;
    write_text_file("town/job.yaml", "mine");
    assert_fails(write_sample(2, 10, &points, &error), HR_BAD_USAGE, "job.yaml");
    assert_int_not_equal(access("town/tiles", F_OK), 0);
    assert_int_equal(unlink("town/job.yaml"), 0);

    write_text_file("town/tiles/1_2.laz", "mine");
    assert_ok(write_sample(2, 10, &points, &error));
    assert_ok(write_sample(1, 10, &points, &error));
    assert_int_equal(access("town/tiles/1_2.laz", F_OK), 0);

    write_text_file("town/truth.json", "edited");
    assert_fails(write_sample(1, 10, &points, &error), HR_BAD_USAGE, "truth.json");
    char *kept = read_file("town/truth.json", NULL);
    assert_string_equal(kept, "edited");
    free(kept);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(any_cut_gives_the_same_points_and_replaces_the_last),
        scratch_test(classes_agree_with_the_buildings_and_trees),
        scratch_test(other_files_are_never_replaced_or_removed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
