#include "tests/run/runs.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/process.h"
#include "formats/hdf5/read.h"
#include "formats/yaml_reader.h"

enum { EAST = 650000, NORTH = 6860000 };

char *said;

int shell(const char *format, ...)
{
    char command[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    char *line = hr_format("exec 2>&1; %s", command);
    free(said);
    int status =
        hr_capture((const char *[]){"timeout", "300", "bash", "-c", line, NULL}, "", &said);
    free(line);
    return status;
}

long figure(const char *output, const char *name)
{
    char *json = NULL;
    assert_int_equal(
        hr_capture((const char *[]){"harrow", "status", output, "--json", NULL}, "", &json), 0);
    hr_error error;
    hr_node *status = NULL;
    assert_ok(hr_yaml_parse(json, strlen(json), (hr_location){"status", 1}, &status, &error));
    const hr_node *value = hr_node_find(status, name);
    value = value ? value : hr_node_find(hr_node_find(status, "last_run"), name);
    assert_non_null(value);
    long number = strtol(value->text, NULL, 10);
    hr_node_destroy(status);
    free(json);
    return number;
}

double *grid_points(int column, int row, uint64_t seed)
{
    double x = EAST + column * TILE_METRES, y = NORTH + row * TILE_METRES;
    return scatter_points((hr_box){{x, y}, {x + TILE_METRES, y + TILE_METRES}}, TILE_POINTS,
                          seed * 10000 + (uint64_t)(100 * column + row));
}

void write_grid_tile(const char *path, int column, int row, uint64_t seed, tile_style style)
{
    double *xyz = grid_points(column, row, seed);
    style.offset[0] = EAST + 7 * column;
    style.offset[1] = NORTH - 1000 * row;
    write_tile(path, xyz, TILE_POINTS, style);
    free(xyz);
}

void write_grid(int columns, int rows)
{
    for (int i = 0; i < columns * rows; i++) {
        char *path = hr_format("tiles/%d%d.las", i / rows, i % rows);
        write_grid_tile(path, i / rows, i % rows, 0, (tile_style){.scale = i % 2 ? 0.01 : 0.001});
        free(path);
    }
}

void claim_bounds(const char *path, hr_box box)
{
    enum { BOUNDS_AT = 179 };
    size_t size;
    char *bytes = read_file(path, &size);
    memcpy(bytes + BOUNDS_AT, (double[]){box.high[0], box.low[0], box.high[1], box.low[1]},
           4 * sizeof(double));
    write_file(path, bytes, size);
    free(bytes);
}

static void append_dataset(const char *path, const char *name, hr_bytes *all)
{
    hr_error error;
    hr_h5_reader reader;
    hr_h5_dataset dataset;
    hr_bytes values = {0};
    assert_ok(hr_h5_reader_open(&reader, path, &error));
    assert_ok(hr_h5_dataset_open(&reader, name, &dataset, &error));
    for (uint64_t row = 0; row < dataset.shape[0]; row += dataset.batch_rows) {
        assert_ok(hr_h5_dataset_read(&reader, &dataset, row, dataset.batch_rows, &values, &error));
        hr_put(all, values.items, values.count);
    }
    hr_h5_dataset_close(&reader, &dataset);
    hr_h5_reader_close(&reader);
    free(values.items);
}

void assert_same_rows(const char *whole, const char *pieces)
{
    const char *names[] = {"/points/xyz", "/points/eigenvalues", "/points/normal",
                           "/points/planarity"};
    glob_t found;
    assert_int_equal(glob(pieces, 0, NULL, &found), 0);
    for (size_t i = 0; i < HR_COUNT_OF(names); i++) {
        hr_bytes expected = {0}, joined = {0};
        append_dataset(whole, names[i], &expected);
        for (size_t j = 0; j < found.gl_pathc; j++)
            append_dataset(found.gl_pathv[j], names[i], &joined);
        assert_true(expected.count > 0 && joined.count == expected.count);
        if (!expected.items || !joined.items ||
            memcmp(expected.items, joined.items, joined.count) != 0)
            fail_msg("%s differs between %s and %s", names[i], whole, pieces);
        free(expected.items);
        free(joined.items);
    }
    globfree(&found);
}

void assert_as_if_fresh(const char *output, const char *options)
{
    assert_exits(0, "rm -rf fresh; " FEATURES "fresh %s; harrow diff fresh %s", options, output);
}
