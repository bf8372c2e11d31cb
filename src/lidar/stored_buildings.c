#include "lidar/stored_buildings.h"

#include <inttypes.h>
#include <stdlib.h>

static const hr_stored_field *find_numbers(const hr_result_reader *result, const char *table,
                                           const char *name, uint32_t width)
{
    const hr_stored_field *field = hr_result_find(result, table, name);
    bool fits = field && field->spec.type != HR_TEXT && hr_spec_width(&field->spec) == width;
    return fits ? field : NULL;
}

hr_status hr_stored_buildings_open(hr_result_reader *result, hr_stored_buildings *buildings,
                                   hr_error *error)
{
    *buildings =
        (hr_stored_buildings){.result = result,
                              .ids = find_numbers(result, "buildings", "id", 1),
                              .vertex_counts = find_numbers(result, "buildings", "vertex_count", 1),
                              .face_counts = find_numbers(result, "buildings", "face_count", 1),
                              .xyz_field = find_numbers(result, "vertices", "xyz", 3),
                              .faces_field = find_numbers(result, "faces", "vertices", 3)};
    if (!buildings->ids)
        return HR_FAIL(error, HR_BAD_INPUT, "the result has no ids of buildings");
    buildings->count = buildings->ids->rows;
    return HR_OK;
}

void hr_stored_buildings_free(hr_stored_buildings *buildings)
{
    free(buildings->xyz);
    free(buildings->faces);
    buildings->xyz = NULL;
    buildings->faces = NULL;
}

static hr_status damaged(const hr_stored_buildings *buildings, hr_error *error)
{
    return HR_FAIL(error, HR_BAD_INPUT,
                   "the mesh of building %" PRId64 " is damaged; run the job again with --force",
                   buildings->id);
}

hr_status hr_take_building(hr_stored_buildings *buildings, uint64_t row, hr_error *error)
{
    hr_result_reader *result = buildings->result;
    buildings->row = row;
    buildings->first_vertex += buildings->vertex_count;
    buildings->first_face += buildings->face_count;
    HR_TRY(hr_result_read(result, buildings->ids, row, 1, HR_I64, &buildings->id, error));
    if (!buildings->vertex_counts || !buildings->face_counts || !buildings->xyz_field ||
        !buildings->faces_field)
        return HR_OK;
    int64_t vertices, faces;
    HR_TRY(hr_result_read(result, buildings->vertex_counts, row, 1, HR_I64, &vertices, error));
    HR_TRY(hr_result_read(result, buildings->face_counts, row, 1, HR_I64, &faces, error));
    buildings->vertex_count = (uint64_t)vertices;
    buildings->face_count = (uint64_t)faces;
    if (buildings->vertex_count > buildings->xyz_field->rows - buildings->first_vertex ||
        buildings->face_count > buildings->faces_field->rows - buildings->first_face)
        return damaged(buildings, error);
    return HR_OK;
}

hr_status hr_read_building_mesh(hr_stored_buildings *buildings, hr_error *error)
{
    hr_stored_buildings_free(buildings);
    buildings->xyz = hr_alloc_data(buildings->vertex_count, sizeof *buildings->xyz, error);
    buildings->faces = hr_alloc_data(buildings->face_count, sizeof *buildings->faces, error);
    if (!buildings->xyz || !buildings->faces)
        return HR_NO_MEMORY;
    HR_TRY(hr_result_read(buildings->result, buildings->xyz_field, buildings->first_vertex,
                          buildings->vertex_count, HR_F64, buildings->xyz, error));
    HR_TRY(hr_result_read(buildings->result, buildings->faces_field, buildings->first_face,
                          buildings->face_count, HR_U32, buildings->faces, error));
    for (uint64_t face = 0; face < buildings->face_count; face++)
        for (int i = 0; i < 3; i++)
            if (buildings->faces[face][i] >= buildings->vertex_count)
                return damaged(buildings, error);
    return HR_OK;
}

const char *hr_stored_attribute(const hr_result_reader *result, const char *name)
{
    const char *value = hr_attributes_find(hr_result_attributes(result), name);
    return value ? value : "";
}
