#include "tests/run/seams.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "formats/result_reader.h"
#include "lidar/town.h"

enum { OUTLIER_EVERY = 997, DUPLICATE_EVERY = 53, POINT_ELSEWHERE = -2 };

typedef HR_LIST(hr_las_point) point_list;

static const tile_style STYLE = {.scale = 0.01, .offset = {HR_TOWN_EASTING, HR_TOWN_NORTHING}};

static const void *column(const hr_loaded *loaded, const char *name)
{
    return hr_table_find(&loaded->table, name)->host;
}

static hr_las_point point_of(const hr_loaded *town, size_t row)
{
    hr_las_point point = {.intensity = ((const uint16_t *)column(town, "intensity"))[row],
                          .return_number = ((const uint8_t *)column(town, "return_number"))[row],
                          .number_of_returns =
                              ((const uint8_t *)column(town, "number_of_returns"))[row],
                          .classification = ((const uint8_t *)column(town, "source_class"))[row]};
    const double *xyz = (const double *)column(town, "xyz") + 3 * row;
    for (int axis = 0; axis < 3; axis++)
        point.steps[axis] = (int32_t)rint((xyz[axis] - STYLE.offset[axis]) / STYLE.scale);
    return point;
}

/* Tiles overlap by a little, so that a point near a border can be in either. */
static int tile_of(survey_layout layout, const hr_las_point *point, hr_random *random)
{
    int place[2], counts[2] = {layout.columns, layout.rows};
    for (int axis = 0; axis < 2; axis++) {
        double metres = point->steps[axis] * STYLE.scale + hr_random_between(random, -1.5, 1.5);
        place[axis] = (int)fmin(fmax(metres / layout.metres * counts[axis], 0), counts[axis] - 1);
    }
    return place[0] * layout.rows + place[1];
}

static void deal_town(survey_layout layout, point_list *tiles)
{
    hr_error error;
    hr_loaded town;
    uint64_t count;
    assert_ok(hr_write_town_tile(
        &(hr_town_tile){.seed = 5, .density = layout.density, .size = layout.metres}, "town.las",
        &count, &error));
    assert_ok(load_tile("town.las", NULL, &town, &error));
    hr_random random = {8};
    for (size_t row = 0; row < count; row++) {
        hr_las_point point = point_of(&town, row);
        if (row % OUTLIER_EVERY == 0)
            point.steps[2] += (int32_t)hr_random_between(&random, -3000, 6000);
        for (int copy = 0; copy < (row % DUPLICATE_EVERY ? 1 : 4); copy++) {
            point_list *tile = &tiles[tile_of(layout, &point, &random)];
            HR_PUSH(*tile, point);
            point.intensity = (uint16_t)hr_random_below(&random, 4000);
        }
    }
    free_loaded_tile(&town);
}

void write_survey(survey_layout layout)
{
    int count = layout.columns * layout.rows;
    point_list *tiles = HR_NEW(point_list, (size_t)count), all = {0};
    deal_town(layout, tiles);
    for (int i = 0; i < count; i++) {
        char *path = hr_format("tiles/%03d.las", i);
        write_tile_records(path, tiles[i].items, tiles[i].count, STYLE);
        for (size_t row = 0; row < tiles[i].count; row++)
            HR_PUSH(all, tiles[i].items[row]);
        free(tiles[i].items);
        free(path);
    }
    write_tile_records("merged.las", all.items, all.count, STYLE);
    free(all.items);
    free(tiles);
}

void run_steps(const char *steps, const char *input, const char *output, const char *options)
{
    assert_exits(
        0, "harrow run lidar-features --device cpu --input %s --output %s --set 'steps=%s' %s",
        input, output, steps, options);
}

/* One field of one result. */
typedef struct {
    const hr_stored_field *field;
    size_t row_bytes;
    char *values;
} stored;

static stored read_field(hr_result_reader *reader, const char *table, const char *name)
{
    hr_error error;
    stored read = {.field = hr_result_find(reader, table, name)};
    assert_non_null(read.field);
    read.row_bytes = hr_spec_row_bytes(&read.field->spec);
    read.values = hr_alloc(read.field->rows + 1, read.row_bytes);
    assert_ok(hr_result_read(reader, read.field, 0, read.field->rows, read.field->spec.type,
                             read.values, &error));
    return read;
}

typedef struct {
    const char *path;
    hr_result_reader *reader, *merged;
    int64_t first_row, rows; /* of its points in the merged file */
} tile_result;

static bool lists_same_points(const tile_result *tile, const int32_t *own, const int32_t *merged,
                              size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int64_t row = merged[i] - tile->first_row;
        if (own[i] != (merged[i] < 0                  ? merged[i]
                       : row >= 0 && row < tile->rows ? row
                                                      : POINT_ELSEWHERE))
            return false;
    }
    return true;
}

static void assert_same_row(const tile_result *tile, stored own, size_t row, stored merged,
                            size_t merged_row)
{
    const hr_field_spec *spec = &own.field->spec;
    const void *a = own.values + row * own.row_bytes;
    const void *b = merged.values + merged_row * own.row_bytes;
    bool lists_rows = hr_equal(spec->name, "neighbors") || hr_equal(spec->name, "members");
    if (lists_rows ? !lists_same_points(tile, a, b, hr_spec_width(spec))
                   : memcmp(a, b, own.row_bytes) != 0)
        fail_msg("row %zu of /%s/%s in %s is not as in the merged file", row, spec->table,
                 spec->name, tile->path);
}

static void assert_same_cells(const tile_result *tile, stored own, stored merged)
{
    hr_error error;
    double at[6], merged_at[6];
    assert_ok(hr_result_read_numbers(tile->reader, own.field, "geotransform", at, 6, &error));
    assert_ok(
        hr_result_read_numbers(tile->merged, merged.field, "geotransform", merged_at, 6, &error));
    size_t west = (size_t)llrint((at[0] - merged_at[0]) / at[1]) * sizeof(float);
    size_t north = (size_t)llrint((at[3] - merged_at[3]) / at[5]);
    assert_true(own.field->rows > 0 && north + own.field->rows <= merged.field->rows &&
                west + own.row_bytes <= merged.row_bytes);
    for (size_t row = 0; row < own.field->rows; row++)
        if (memcmp(own.values + row * own.row_bytes,
                   merged.values + (north + row) * merged.row_bytes + west, own.row_bytes) != 0)
            fail_msg("row %zu of the raster %s in %s is not as in the merged file", row,
                     own.field->spec.name, tile->path);
}

/* Both tables are sorted by their first field. Each merged row may be claimed once. */
static void assert_same_side_rows(const tile_result *tile, const hr_stored_field *key, stored own,
                                  stored merged, bool *claimed)
{
    stored own_keys = read_field(tile->reader, key->spec.table, key->spec.name);
    stored keys = read_field(tile->merged, key->spec.table, key->spec.name);
    size_t match = 0;
    for (size_t row = 0; row < own.field->rows; row++) {
        while (match < key->rows &&
               memcmp(own_keys.values + row * keys.row_bytes, keys.values + match * keys.row_bytes,
                      keys.row_bytes) != 0)
            match++;
        assert_true(match < key->rows && !claimed[match]);
        claimed[match] = true;
        assert_same_row(tile, own, row, merged, match);
    }
    free(keys.values);
    free(own_keys.values);
}

static void assert_same_field(const tile_result *tiles, size_t count, const hr_stored_field *field,
                              const hr_stored_field *key)
{
    const char *table = field->spec.table;
    stored merged = read_field(tiles[0].merged, table, field->spec.name);
    bool *claimed = HR_NEW(bool, field->rows + 1);
    uint64_t rows = 0;
    for (const tile_result *tile = tiles; tile < tiles + count; tile++) {
        stored own = read_field(tile->reader, table, field->spec.name);
        rows += own.field->rows;
        if (hr_equal(table, HR_RASTERS))
            assert_same_cells(tile, own, merged);
        else if (!hr_equal(table, "points"))
            assert_same_side_rows(tile, key, own, merged, claimed);
        for (size_t row = 0; hr_equal(table, "points") && row < own.field->rows; row++)
            assert_same_row(tile, own, row, merged, (size_t)tile->first_row + row);
        free(own.values);
    }
    assert_true(rows > 0 && (rows == field->rows || hr_equal(table, HR_RASTERS)));
    free(claimed);
    free(merged.values);
}

static glob_t results_in(const char *output)
{
    glob_t found;
    char *pattern = hr_format("%s/tiles/*.h5", output);
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    free(pattern);
    return found;
}

void assert_tiles_equal_merged(const char *tiled, const char *merged)
{
    hr_error error;
    glob_t pieces = results_in(tiled), whole = results_in(merged);
    hr_result_reader *reader;
    assert_ok(hr_result_open(whole.gl_pathv[0], &reader, &error));
    size_t count;
    const hr_stored_field *fields = hr_result_fields(reader, &count), *key = fields;

    tile_result *tiles = HR_NEW(tile_result, pieces.gl_pathc);
    for (size_t i = 0; i < pieces.gl_pathc; i++) {
        tiles[i] = (tile_result){.path = pieces.gl_pathv[i], .merged = reader};
        assert_ok(hr_result_open(tiles[i].path, &tiles[i].reader, &error));
        tiles[i].first_row = i ? tiles[i - 1].first_row + tiles[i - 1].rows : 0;
        tiles[i].rows = (int64_t)hr_result_find(tiles[i].reader, "points", "xyz")->rows;
    }
    for (size_t i = 0; i < count; i++) {
        key = hr_equal(key->spec.table, fields[i].spec.table) ? key : &fields[i];
        assert_same_field(tiles, pieces.gl_pathc, &fields[i], key);
    }
    for (size_t i = 0; i < pieces.gl_pathc; i++)
        hr_result_close(tiles[i].reader);
    free(tiles);
    hr_result_close(reader);
    globfree(&whole);
    globfree(&pieces);
}

static void assert_same_with(const char *steps, const char *input, const char *expected,
                             const char *options)
{
    assert_exits(0, "rm -rf again");
    run_steps(steps, input, "again", options);
    assert_exits(0, "harrow diff %s again && rmdir again/.harrow/parts", expected);
}

void assert_no_seams(const char *steps)
{
    assert_exits(0, "rm -rf merged tiled");
    run_steps(steps, "merged.las", "merged", "--threads 1 --set simd=plain");
    run_steps(steps, "tiles", "tiled", "--threads 3");
    assert_tiles_equal_merged("tiled", "merged");
    assert_same_with(steps, "tiles", "tiled", "--ranks 3 --memory 1M");
    assert_same_with(steps, "tiles", "tiled", "--ranks 2 --set exchange_timeout=0.001");
}

void assert_cuts_change_nothing(const char *steps, const char *input)
{
    assert_exits(0, "rm -rf whole");
    run_steps(steps, input, "whole", "");
    assert_same_with(steps, input, "whole", "--ranks 2 --memory 8M");
    assert_same_with(steps, input, "whole", "--ranks 2 --set exchange_timeout=0.001");
}

void assert_device_changes_nothing(const char *steps, const char *input)
{
    assert_exits(0, "rm -rf on-cpu on-gpu");
    run_steps(steps, input, "on-cpu", "");
    assert_exits(0,
                 "HARROW_SIM_FAIL_ALLOC=9 harrow-sim run lidar-features --device cuda --input %s "
                 "--output on-gpu --set 'steps=%s' && harrow diff on-cpu on-gpu",
                 input, steps);
}
