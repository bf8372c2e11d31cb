/* Buildings are whole, and the same, however the survey is tiled and run. */
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "formats/result_reader.h"
#include "tests/run/seams.h"

#define BLOCKS "[buildings, {mesh: {method: extrude}}]"
#define RUN "harrow run job.yaml --device cpu --input tiles --output "

enum { EAST = 650000, NORTH = 6860000, SIDE = 30, COLUMNS = 5, ROWS = 2, GROUND = 100 };
enum { POINTS_PER_METRE = 2, MOST_POINTS = 40000 };

typedef struct {
    double west, south, east, north, height, roughness;
} roof;

static const roof roofs[] = {
    {4, 3, 146, 9, 6, 0},                                /* a hall across five tiles */
    {27, 27, 33, 33, 4, 0},                              /* under 100 points in each of four */
    {64, 14, 68, 34, 5, 0},   {76, 14, 80, 34, 5, 0},    /* two wings in one tile... */
    {64, 34, 80, 38, 5, 0},                              /* ...that meet in another */
    {80, 45, 88.5, 55, 7, 0}, {91.5, 45, 100, 55, 8, 0}, /* an alley along a border */
    {118, 20, 122, 24, 3, 0},                            /* too small, though across a border */
    {115, 40, 125, 50, 1, 0},                            /* too low */
    {5, 40, 15, 50, 6, 4},                               /* a tree taken for a building */
};
enum { BUILDINGS = 6 };

typedef struct {
    double xyz[MOST_POINTS][3];
    uint8_t classes[MOST_POINTS];
    size_t count;
} cloud;

static void add_point(cloud *to, int column, int row)
{
    hr_random random = {(uint64_t)column * 1000 + (uint64_t)row};
    double x = (column + hr_random_between(&random, 0.3, 0.7)) / POINTS_PER_METRE;
    double y = (row + hr_random_between(&random, 0.3, 0.7)) / POINTS_PER_METRE;
    double *at = to->xyz[to->count];
    memcpy(at, (double[]){EAST + x, NORTH + y, GROUND}, sizeof to->xyz[0]);
    to->classes[to->count] = 2;
    for (const roof *one = roofs; one < roofs + HR_COUNT_OF(roofs); one++) {
        if (x > one->west && x < one->east && y > one->south && y < one->north) {
            at[2] += one->height + hr_random_between(&random, 0, one->roughness);
            to->classes[to->count] = 6;
        }
    }
    to->count++;
}

/* Of every `stride`th point from `phase` on, as one of several flight lines has them. */
static void write_part(const char *path, hr_box part, int stride, int phase, double unit)
{
    cloud *points = HR_NEW(cloud, 1);
    for (int row = (int)part.low[1] * POINTS_PER_METRE; row < part.high[1] * POINTS_PER_METRE;
         row++)
        for (int column = (int)part.low[0] * POINTS_PER_METRE;
             column < part.high[0] * POINTS_PER_METRE; column++)
            if ((row + column) % stride == phase)
                add_point(points, column, row);
    for (size_t i = 0; i < points->count; i++)
        for (int axis = 0; axis < 3; axis++)
            points->xyz[i][axis] /= unit;
    write_tile(path, points->xyz[0], points->count,
               (tile_style){.offset = {rint(EAST / unit) + part.low[0], rint(NORTH / unit)},
                            .classes = points->classes});
    free(points);
}

static const hr_box estate = {{0, 0}, {COLUMNS * SIDE, ROWS *SIDE}};

static void write_estate(void)
{
    for (int column = 0; column < COLUMNS; column++) {
        for (int row = 0; row < ROWS; row++) {
            char *path = hr_format("tiles/%d%d.las", column, row);
            hr_box tile = {{column * SIDE, row * SIDE}, {(column + 1) * SIDE, (row + 1) * SIDE}};
            write_part(path, tile, 1, 0, 1);
            free(path);
        }
    }
    write_part("merged.las", estate, 1, 0, 1);
    write_text_file("job.yaml", "pipelines: {tiles: {lidar: , steps: " BLOCKS "}}");
}

typedef struct {
    double *values;
    size_t count;
} column;

static void add_column(column *to, const char *path, const char *table, const char *name)
{
    hr_error error;
    hr_result_reader *reader;
    assert_ok(hr_result_open(path, &reader, &error));
    const hr_stored_field *field = hr_result_find(reader, table, name);
    assert_non_null(field);
    size_t count = field->rows * hr_spec_width(&field->spec);
    to->values = hr_must(reallocarray(to->values, to->count + count + 1, sizeof(double)));
    assert_ok(
        hr_result_read(reader, field, 0, field->rows, HR_F64, to->values + to->count, &error));
    to->count += count;
    hr_result_close(reader);
}

static column indexed(const char *output, const char *name)
{
    char *path = hr_format("%s/index.h5", output);
    column found = {0};
    add_column(&found, path, "tiles/buildings", name);
    free(path);
    return found;
}

static size_t count_buildings(const char *output)
{
    column ids = indexed(output, "id");
    free(ids.values);
    return ids.count;
}

static void assert_column(const char *output, const char *name, const double *expected,
                          size_t count, double tolerance)
{
    column found = indexed(output, name);
    assert_int_equal(found.count, count);
    for (size_t i = 0; i < count; i++)
        if (!isnan(expected[i]) && !(fabs(found.values[i] - expected[i]) <= tolerance))
            fail_msg("%s[%zu] is %.17g, not %.17g", name, i, found.values[i], expected[i]);
    free(found.values);
}

static void assert_same_buildings(const char *first, const char *second)
{
    static const char *const names[] = {
        "id",           "point_count", "centroid",   "footprint_area", "ground_level",
        "ridge_height", "volume",      "face_count", "mesh_rms"};
    for (size_t i = 0; i < HR_COUNT_OF(names); i++) {
        column expected = indexed(first, names[i]);
        assert_true(expected.count > 0);
        assert_column(second, names[i], expected.values, expected.count, 0);
        free(expected.values);
    }
}

static void assert_as_fresh(const char *output, const char *options)
{
    assert_exits(0, "rm -rf fresh; " RUN "fresh %s; harrow diff fresh %s", options, output);
    assert_same_buildings("fresh", output);
}

static void assert_labels_match_the_rows(const char *output)
{
    column labels = {0}, ids = indexed(output, "id"), counts = indexed(output, "point_count");
    for (int tile = 0; tile < COLUMNS * ROWS; tile++) {
        char *path = hr_format("%s/tiles/%d%d.las.h5", output, tile / ROWS, tile % ROWS);
        add_column(&labels, path, "points", "building");
        free(path);
    }
    for (size_t i = 0; i < labels.count; i++) {
        size_t row = 0;
        while (row < ids.count && ids.values[row] != labels.values[i])
            row++;
        if (row < ids.count)
            counts.values[row]--;
        else
            assert_true(labels.values[i] == 0);
    }
    for (size_t row = 0; row < ids.count; row++)
        assert_true(counts.values[row] == 0);
    free(labels.values);
    free(ids.values);
    free(counts.values);
}

static void each_building_is_found_once_however_it_is_cut(void **state)
{
    (void)state;
    write_estate();
    assert_exits(0, RUN "out && harrow verify out && ! ls out/.harrow/drafts/tiles/*.draft");
    assert_column("out", "point_count", (double[]){3408, 400, 144, 896, 340, 340}, BUILDINGS, 0);
    assert_column("out", "ridge_height", (double[]){6, NAN, 4, 5, 7, 8}, BUILDINGS, 0.01);
    assert_column("out", "ground_level", (double[]){100, 100, 100, 100, 100, 100}, BUILDINGS, 1e-4);
    assert_labels_match_the_rows("out");

    assert_exits(0, RUN "ranks --ranks 3 --memory 64M && harrow diff out ranks");
    assert_same_buildings("out", "ranks");
    assert_exits(0, "harrow run job.yaml --input merged.las --output merged");
    assert_same_buildings("out", "merged");
    write_part("lines/a.las", estate, 2, 0, 1);
    write_part("lines/b.las", estate, 2, 1, 1);
    assert_exits(0, "harrow run job.yaml --input lines --output overlapping");
    assert_same_buildings("out", "overlapping");
}

static void only_what_a_change_reaches_is_done_again(void **state)
{
    (void)state;
    write_estate();
    assert_exits(0, RUN "out && cp -r out before && " RUN "out");
    assert_int_equal(figure("out", "processed"), 0);
    assert_exits(0, "rm -r out/.harrow && " RUN "out");
    assert_int_equal(figure("out", "processed") + figure("out", "decodes"), 0);

    write_part("tiles/0-far.las", (hr_box){{-900, 0}, {-880, 20}}, 1, 0, 1);
    assert_exits(0, RUN "out");
    assert_int_equal(figure("out", "processed"), 1);
    assert_same_buildings("before", "out");

    /* The hall's western end goes, so its id changes far beyond any halo. */
    assert_exits(0, "rm tiles/00.las && " RUN "out --prune");
    assert_as_fresh("out", "");
    assert_between(figure("out", "decodes"), 1, 6);

    assert_exits(0, RUN "out --set min_points=50 --set min_height=0.5");
    assert_int_equal(figure("out", "decodes"), 0);
    assert_int_equal(count_buildings("out"), BUILDINGS + 2);
    assert_as_fresh("out", "--set min_points=50 --set min_height=0.5");
    assert_exits(0, RUN "out --set planarity=0.55");
    assert_int_equal(count_buildings("out"), BUILDINGS - 1);
}

static void a_run_that_ends_early_carries_on_from_its_drafts(void **state)
{
    (void)state;
    write_estate();
    assert_exits(137, TRAPPED "TRAP_FILE='*.draft' TRAP_DOES=9 " RUN "out");
    assert_exits(0, "! ls out/tiles/*.h5");
    assert_int_equal(figure("out", "pending"), COLUMNS * ROWS);
    assert_exits(75, TRAPPED "TRAP_FILE='*/parts/*.tmp' TRAP_DOES=10 " RUN "out");
    assert_between(figure("out", "done"), 1, COLUMNS * ROWS - 1);
    assert_exits(0, RUN "out");
    assert_int_equal(figure("out", "decodes"), 0);
    assert_as_fresh("out", "");

    assert_exits(137, TRAPPED "TRAP_FILE='*.draft' TRAP_DOES=9 " RUN "damaged");
    assert_exits(0, "truncate -s 9000 $(ls damaged/.harrow/drafts/tiles/* | head -n 2) && " RUN
                    "damaged && harrow diff fresh damaged");
    assert_contains(said, "what was stored of it is damaged");
}

static void a_missing_tile_is_fetched_or_named(void **state)
{
    (void)state;
    write_estate();
    assert_exits(0, RUN "out --set only=40.las && ! ls out/tiles/00.las.h5 && " RUN "whole");
    assert_int_equal(figure("out", "done"), 1);
    column own = {0}, expected = {0};
    add_column(&own, "out/tiles/40.las.h5", "points", "building");
    add_column(&expected, "whole/tiles/40.las.h5", "points", "building");
    assert_memory_equal(own.values, expected.values, expected.count * sizeof(double));
    free(own.values);
    free(expected.values);

    assert_exits(1, "cp tiles/00.las . && truncate -s 5000 tiles/00.las && " RUN "out");
    assert_exits(
        0, "harrow status out --json | grep '40.las.*without 00.las, in which its buildings'");
    assert_exits(0, "cp 00.las tiles && " RUN "out && harrow diff whole out");
    assert_same_buildings("whole", "out");
}

static void other_steps_and_units_come_through(void **state)
{
    (void)state;
    write_estate();
    run_steps("[ground, buildings, stats]", "tiles", "out",
              "--set compression=deflate --set dtype=float16 && harrow verify out");
    assert_int_equal(count_buildings("out"), BUILDINGS);
    run_steps("[ground, buildings]", "tiles", "bare", "--set keep=xyz");
    assert_int_equal(count_buildings("bare"), BUILDINGS);

    write_part("feet/a.las", estate, 1, 0, 0.3048);
    assert_exits(0, "harrow run job.yaml --input feet --output in-feet --set units=feet");
    assert_column("in-feet", "ridge_height", (double[]){6, NAN, 4, 5, 7, 8}, BUILDINGS, 0.01);
    column levels = indexed("in-feet", "ground_level");
    assert_true(fabs(levels.values[0] - GROUND / 0.3048) < 0.01);
    free(levels.values);

    assert_exits(0, "mkdir scans && cp merged.las scans/a.las && cp merged.las scans/b.las && "
                    "harrow run job.yaml --input scans --output apart --set halo=false");
    column ids = indexed("apart", "id");
    assert_int_equal(ids.count, 2 * BUILDINGS);
    for (size_t i = 1; i < ids.count; i++)
        assert_true(ids.values[i - 1] < ids.values[i]);
    free(ids.values);

    assert_exits(2, RUN "bad --set 'steps=[ground, mesh]'");
    assert_contains(said, "add the step 'buildings'");
}

static void a_building_that_cannot_be_meshed_costs_only_itself(void **state)
{
    (void)state;
    write_estate();
    write_part("tiles/roof.las", (hr_box){{40, 4}, {60, 8}}, 1, 0, 1);
    assert_exits(0, "harrow run job.yaml --input tiles/roof.las --input tiles/21.las --output out "
                    "--set halo=false");
    assert_contains(said, "has no mesh: no ground is known near it");
    column faces = indexed("out", "face_count");
    size_t meshed = 0;
    for (size_t i = 0; i < faces.count; i++)
        meshed += faces.values[i] > 0;
    assert_int_equal(faces.count, 3);
    assert_int_equal(meshed, 2);
    free(faces.values);
}

/* Two tiles of 50 m, of which `roof_depth` metres from the south are one flat roof. */
static void write_hall(size_t count, double roof_depth)
{
    uint8_t *classes = HR_NEW(uint8_t, count);
    for (int tile = 0; tile < 2; tile++) {
        hr_box box = {{EAST + 50 * tile, NORTH}, {EAST + 50 * tile + 50, NORTH + 50}};
        double *xyz = scatter_points(box, count, (uint64_t)tile);
        for (size_t i = 0; i < count; i++) {
            classes[i] = xyz[3 * i + 1] < NORTH + roof_depth ? 6 : 2;
            xyz[3 * i + 2] = GROUND + (classes[i] == 6 ? 8 : 0);
        }
        write_tile(tile ? "tiles/east.las" : "tiles/west.las", xyz, count,
                   (tile_style){.offset = {EAST, NORTH}, .classes = classes});
        free(xyz);
    }
    free(classes);
    write_text_file("job.yaml", "pipelines: {tiles: {lidar: , steps: " BLOCKS "}}");
}

static void a_large_building_gets_its_ranks_memory_or_is_named(void **state)
{
    (void)state;
    write_hall(60000, 45);
    assert_exits(1, RUN "out --threads 2 --memory 24M");
    assert_contains(said, "points need a larger --memory");
    assert_int_equal(figure("out", "partial"), 1);
    assert_int_equal(count_buildings("out"), 1);
    assert_exits(0, RUN "out --threads 2 --memory 40M");
    assert_int_equal(figure("out", "decodes"), 0);

    /* Here it first shares the rank with the other tile. */
    assert_exits(0, RUN "shared --threads 2 --memory 40M && harrow diff out shared");
    assert_null(strstr(said, "warning"));
    assert_column("shared", "footprint_area", (double[]){4500}, 1, 20);
}

static void a_sparse_or_unclassified_scan_is_pointed_out(void **state)
{
    (void)state;
    write_hall(2500, 45);
    assert_exits(0, RUN "out");
    assert_contains(said, "may fall apart; raise `gap`");
    assert_exits(0, RUN "out --set gap=2");
    assert_null(strstr(said, "warning"));
    assert_int_equal(count_buildings("out"), 1);
    write_hall(2500, 0);
    assert_exits(0, RUN "out");
    assert_contains(said, "no buildings were found: they need points of class 6");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(each_building_is_found_once_however_it_is_cut),
        scratch_test(only_what_a_change_reaches_is_done_again),
        scratch_test(a_run_that_ends_early_carries_on_from_its_drafts),
        scratch_test(a_missing_tile_is_fetched_or_named),
        scratch_test(other_steps_and_units_come_through),
        scratch_test(a_building_that_cannot_be_meshed_costs_only_itself),
        scratch_test(a_large_building_gets_its_ranks_memory_or_is_named),
        scratch_test(a_sparse_or_unclassified_scan_is_pointed_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
