/* What the exports of buildings share: a result's buildings, one after another, with their meshes.
 */
#pragma once

#include "job/exporter.h"

typedef struct {
    hr_result_reader *result;
    const hr_stored_field *ids, *vertex_counts, *face_counts, *xyz_field, *faces_field;
    uint64_t count; /* of buildings */

    /* The one in hand. It has no faces if it was not meshed. */
    uint64_t row;
    int64_t id;
    uint64_t first_vertex, vertex_count, first_face, face_count;
    double (*xyz)[3];
    uint32_t (*faces)[3];
} hr_stored_buildings;

/* Free `buildings` whatever the outcome. */
hr_status hr_stored_buildings_open(hr_result_reader *result, hr_stored_buildings *buildings,
                                   hr_error *error);
void hr_stored_buildings_free(hr_stored_buildings *buildings);

/* Rows are taken in order, from 0. */
hr_status hr_take_building(hr_stored_buildings *buildings, uint64_t row, hr_error *error);

/* Of the building in hand, which has faces. They are checked against its vertices. */
hr_status hr_read_building_mesh(hr_stored_buildings *buildings, hr_error *error);

/* Empty if the result lacks it. */
const char *hr_stored_attribute(const hr_result_reader *result, const char *name);
