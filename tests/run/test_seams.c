/* However the points are cut into files, parts, blocks and ranks, each gets the same bits. */
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "base/random.h"
#include "kernels/exec.h"
#include "tests/run/runs.h"

#define MERGED_RESULT "merged/tiles/merged.las.h5"

static const tile_style NATIONAL = {.offset = {650000, 6860000}, .scale = 0.01};

static void run_merged(const hr_bytes *xyz)
{
    write_tile("merged.las", (const double *)xyz->items, xyz->count / sizeof(double[3]), NATIONAL);
    assert_exits(0, "harrow run lidar-features --input merged.las --output merged");
}

static void run_merged_grid(int columns, int rows)
{
    hr_bytes all = {0};
    for (int i = 0; i < columns * rows; i++) {
        double *xyz = grid_points(i / rows, i % rows, 0);
        hr_put(&all, xyz, TILE_POINTS * sizeof(double[3]));
        free(xyz);
    }
    run_merged(&all);
    free(all.items);
}

static void tiles_equal_one_merged_file(void **state)
{
    (void)state;
    write_grid(3, 3);
    run_merged_grid(3, 3);
    assert_exits(0, FEATURES "out");
    assert_same_rows(MERGED_RESULT, "out/tiles/*.h5");
    assert_int_equal(figure("out", "decodes"), 9);

    assert_exits(0, FEATURES "alone --set halo=false");
    assert_exits(1, "harrow diff out alone");
}

static void ranks_threads_memory_and_vectors_change_nothing(void **state)
{
    (void)state;
    write_grid(8, 8);
    const char *steps = "--set 'steps=[features, stats]'";
    assert_exits(0, FEATURES "one --threads 1 --set simd=plain %s", steps);
    assert_exits(0, FEATURES "threads --threads 5 %s && harrow diff one threads", steps);
    assert_exits(0, "mpirun -n 2 " FEATURES "two %s && harrow diff one two", steps);

    assert_exits(0, FEATURES "four --ranks 4 %s && harrow diff one four", steps);
    assert_int_equal(figure("four", "ranks"), 4);
    assert_true(figure("four", "decodes") <= 70 && figure("four", "exchanged_bytes") > 0);

    assert_exits(
        0, FEATURES "tight --ranks 4 --memory 1M --set scratch=spill %s && harrow diff one tight",
        steps);
    assert_true(figure("tight", "decodes") > 64 && figure("tight", "decodes") <= 128);
    assert_exits(0, "rmdir spill");
}

static void unequal_overlapping_and_missing_tiles(void **state)
{
    (void)state;
    const struct {
        hr_box box;
        size_t points;
    } tiles[] = {{{{0, 0}, {120, 40}}, 9000},   {{{0, 40}, {8, 48}}, 50},
                 {{{8, 40}, {11, 120}}, 300},   {{{11, 40}, {60, 120}}, 7000},
                 {{{30, 20}, {90, 70}}, 4000},  {{{95, 49}, {120, 120}}, 90},
                 {{{900, 900}, {901, 901}}, 2}, {{{0, 0}, {1, 1}}, 0}};
    hr_bytes all = {0};
    for (size_t i = 0; i < HR_COUNT_OF(tiles); i++) {
        double *xyz = scatter_points(tiles[i].box, tiles[i].points, i);
        char *path = hr_format("tiles/%zu.las", i);
        write_tile(path, xyz, tiles[i].points, (tile_style){0});
        hr_put(&all, xyz, tiles[i].points * sizeof(double[3]));
        free(path);
        free(xyz);
    }
    run_merged(&all);
    assert_exits(0, FEATURES "out --ranks 3");
    assert_same_rows(MERGED_RESULT, "out/tiles/*.h5");
    free(all.items);
}

static void wrong_header_bounds_leave_no_seam(void **state)
{
    (void)state;
    write_grid(3, 3);
    run_merged_grid(3, 3);
    claim_bounds("tiles/11.las", (hr_box){{650055, 6860055}, {650056, 6860056}});
    claim_bounds("tiles/20.las", (hr_box){{0, 0}, {0, 0}});
    claim_bounds("tiles/02.las", (hr_box){{0, 0}, {9e6, 9e6}});
    assert_exits(0, FEATURES "out --ranks 2");
    assert_contains(said, "11.las: its header's bounds are wrong");
    assert_same_rows(MERGED_RESULT, "out/tiles/*.h5");
    assert_exits(0, FEATURES "out");
    assert_int_equal(figure("out", "decodes"), 0);
}

static void only_some_tiles_still_get_their_halos(void **state)
{
    (void)state;
    write_grid(4, 3);
    assert_exits(0, FEATURES "all");
    assert_exits(0, FEATURES "named --set only=11.las && ls named/tiles");
    assert_null(strstr(said, "01.las"));
    assert_int_equal(figure("named", "decodes"), 9);
    assert_exits(0, FEATURES "boxed --set 'only=[650040, 6860040, 650080, 6860080]'");
    assert_int_equal(figure("boxed", "done"), 1);
    assert_same_rows("all/tiles/11.las.h5", "named/tiles/*.h5");
    assert_same_rows("all/tiles/11.las.h5", "boxed/tiles/*.h5");
}

static void big_file_is_cut(bool shuffled)
{
    enum { POINTS = 900000, STRIPS = 30 };
    hr_bytes all = {0};
    for (int strip = 0; strip < STRIPS; strip++) {
        hr_box box = shuffled ? (hr_box){{0, 0}, {600, 600}}
                              : (hr_box){{20 * strip, 0}, {20 * strip + 30, 600}};
        double *xyz = scatter_points(box, POINTS / STRIPS, (uint64_t)strip);
        hr_put(&all, xyz, POINTS / STRIPS * sizeof(double[3]));
        free(xyz);
    }
    write_tile("tiles/big.las", (const double *)all.items, POINTS, (tile_style){0});
    free(all.items);
    double *beside = scatter_points((hr_box){{595, 0}, {700, 600}}, 20000, 99);
    write_tile("tiles/beside.las", beside, 20000, (tile_style){0});
    free(beside);
    const char *options = "--set 'steps=[features, stats]'";
    assert_exits(0, FEATURES "whole %s", options);
    assert_exits(0, FEATURES "shared --ranks 3 %s && harrow diff whole shared", options);
    assert_true(figure("shared", "exchanged_bytes") > 100000);
    assert_int_equal(figure("shared", "decodes"), 2);
    assert_exits(
        0, FEATURES "lost --ranks 2 --set exchange_timeout=0.001 %s && harrow diff whole lost",
        options);
    assert_exits(0, FEATURES "blocks --memory 88M %s && harrow diff whole blocks", options);
    assert_exits(
        0, FEATURES "parts --memory 8M --set compression=deflate %s && harrow diff whole parts",
        options);
    assert_exits(0, "harrow verify shared && harrow verify parts && rmdir parts/.harrow/parts");
}

static void a_big_file_in_strips_is_shared_and_fits_any_budget(void **state)
{
    (void)state;
    big_file_is_cut(false);
}

static void a_big_file_in_no_order_is_shared_and_fits_any_budget(void **state)
{
    (void)state;
    big_file_is_cut(true);
}

/* Strays make the file far wider and taller than one block's lattice. */
static void far_strays_change_no_other_point(void **state)
{
    (void)state;
    write_grid(1, 1);
    const double strays[] = {0,      0,       0,      650020, 6860020, 90000,
                             650020, 6860020, -30000, 650020, 7000000, 0};
    write_tile("tiles/strays.las", strays, 4, (tile_style){.scale = 0.01});
    hr_bytes all = {0};
    double *xyz = grid_points(0, 0, 0);
    hr_put(&all, xyz, TILE_POINTS * sizeof(double[3]));
    hr_put(&all, strays, sizeof strays);
    run_merged(&all);
    assert_exits(0,
                 FEATURES "out && harrow run lidar-features --input tiles/00.las --output clean");
    assert_same_rows(MERGED_RESULT, "out/tiles/*.h5");
    assert_same_rows("clean/tiles/00.las.h5", "out/tiles/00.las.h5");
    free(xyz);
    free(all.items);
}

static void a_lost_border_is_read_from_its_file(void **state)
{
    (void)state;
    write_grid(4, 4);
    assert_exits(0, FEATURES
                 "out --ranks 3 --set exchange_timeout=0.001 --set 'steps=[features, stats]'");
    assert_true(figure("out", "lost_borders") > 0);
    assert_contains(said, "its neighbour's file was read instead");
    assert_as_if_fresh("out", "--set 'steps=[features, stats]'");
}

static void real_tiles_agree_on_any_ranks_and_vectors(void **state)
{
    (void)state;
    char *tiles = real_data_or_skip("lidar/ign_block");
    assert_exits(0, "ln -s '%s' tiles", tiles);
    free(tiles);
    if (shell(FEATURES "one --threads 1 --set simd=plain") != 0 && strstr(said, "LASzip"))
        skip();
    assert_exits(0, "mpirun -n 2 " FEATURES "two && harrow diff one two");
    assert_exits(0, FEATURES "four --ranks 4 --threads 2 && harrow diff one four");
    if (hr_isa_is_supported(HR_ISA_AVX2))
        assert_exits(0, FEATURES "avx2 --set simd=avx2 && harrow diff one avx2");
    assert_int_equal(figure("four", "done"), 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(tiles_equal_one_merged_file),
        scratch_test(ranks_threads_memory_and_vectors_change_nothing),
        scratch_test(unequal_overlapping_and_missing_tiles),
        scratch_test(wrong_header_bounds_leave_no_seam),
        scratch_test(only_some_tiles_still_get_their_halos),
        scratch_test(a_big_file_in_strips_is_shared_and_fits_any_budget),
        scratch_test(a_big_file_in_no_order_is_shared_and_fits_any_budget),
        scratch_test(far_strays_change_no_other_point),
        scratch_test(a_lost_border_is_read_from_its_file),
        scratch_test(real_tiles_agree_on_any_ranks_and_vectors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
