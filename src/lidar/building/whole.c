#include "lidar/building/whole.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "formats/text_output.h"

/* A field of the row that no step has declared yet has no memory. */
static void *field_of_row(const hr_step_call *call, const char *name, size_t *bytes)
{
    hr_table *row = hr_side_table_of(call->sides, HR_BUILDINGS);
    row->rows = 1;
    const hr_field_spec *const *spec = call->writes->items;
    while (!hr_equal((*spec)->name, name) || !(*spec)->table)
        spec++;
    *bytes = hr_spec_row_bytes(*spec);
    hr_field *field = hr_table_find(row, name);
    field = field ? field : hr_table_declare(row, name, (*spec)->type, hr_spec_width(*spec));
    return field->host = field->host ? field->host : hr_alloc(1, *bytes);
}

void hr_set_building_value(const hr_step_call *call, const char *field, const void *value)
{
    size_t bytes;
    void *place = field_of_row(call, field, &bytes);
    memcpy(place, value, bytes);
}

void hr_set_building_text(const hr_step_call *call, const char *field, char *text)
{
    HR_PUSH(*call->tile->object->texts, text);
    hr_set_building_value(call, field, (const void *)&text);
}

void hr_name_building(const hr_step_call *call, const char *what, const char *cause)
{
    const double *first = hr_call_building(call)->points.xyz[0];
    hr_log_warning("%s: building %" PRId64 ", at %.0f %.0f, has no %s: %s", call->input->name,
                   call->tile->object->id, hr_building_coordinate(call, 0, first[0]),
                   hr_building_coordinate(call, 1, first[1]), what, cause);
}

static void release(void *data)
{
    hr_whole_building *whole = data;
    free((void *)whole->points.xyz);
    hr_building_free(&whole->building);
    free(whole);
}

/* Heights keep the world's zero, so that the terrain need not be moved. */
static hr_status move_to_origin(const hr_step_call *call, hr_whole_building *whole, hr_error *error)
{
    size_t count = call->table->rows;
    const double *positions = hr_call_field(call, HR_MEMBER_POSITION);
    double(*xyz)[3] = hr_alloc_data(count, sizeof *xyz, error);
    whole->points = (hr_building_points){count, (const double(*)[3])xyz,
                                         hr_table_find(call->table, "terrain")->host};
    if (!xyz)
        return HR_NO_MEMORY;
    for (int axis = 0; axis < 2; axis++)
        whole->origin[axis] = floor(positions[axis]);
    for (size_t i = 0; i < count; i++)
        for (int axis = 0; axis < 3; axis++)
            xyz[i][axis] = positions[3 * i + (size_t)axis] - whole->origin[axis];
    return HR_OK;
}

static void put_words(hr_bytes *text, const char *words)
{
    hr_put(text, words, strlen(words));
}

static char *footprint_text(const hr_step_call *call, const hr_polygon *footprint)
{
    hr_bytes text = {0};
    size_t first = 0;
    put_words(&text, footprint->ring_ends.count > 0 ? "POLYGON (" : "POLYGON EMPTY");
    for (size_t ring = 0; ring < footprint->ring_ends.count; ring++) {
        size_t count = footprint->ring_ends.items[ring] - first;
        for (size_t i = 0; i <= count; i++) {
            hr_corner corner = footprint->corners.items[first + (i < count ? i : 0)];
            put_words(&text, i > 0 ? ", " : "(");
            hr_put_double(&text, hr_building_coordinate(call, 0, corner.x));
            put_words(&text, " ");
            hr_put_double(&text, hr_building_coordinate(call, 1, corner.y));
        }
        put_words(&text, ring + 1 < footprint->ring_ends.count ? "), " : "))");
        first += count;
    }
    hr_put_text(&text, "");
    return (char *)text.items;
}

static bool has_all_points(const hr_step_call *call)
{
    return call->table->rows == call->tile->object->member_count;
}

static void write_row(const hr_step_call *call, const hr_whole_building *whole)
{
    const hr_building *building = &whole->building;
    int64_t count = (int64_t)call->tile->object->member_count;
    double start = has_all_points(call) ? 0 : NAN, mean[3] = {start, start, start};
    for (size_t i = 0; i < whole->points.count; i++)
        for (int axis = 0; axis < 3; axis++)
            mean[axis] += whole->points.xyz[i][axis];
    for (int axis = 0; axis < 3; axis++)
        mean[axis] = hr_building_coordinate(
            call, axis,
            axis < 2 && whole->is_measured ? building->centroid[axis] : mean[axis] / (double)count);
    double ground = hr_building_coordinate(call, 2, building->ground);
    hr_set_building_value(call, "id", &call->tile->object->id);
    hr_set_building_value(call, "point_count", &count);
    hr_set_building_value(call, "centroid", mean);
    hr_set_building_text(call, "footprint", footprint_text(call, &building->footprint));
    hr_set_building_value(call, "footprint_area", &building->area);
    hr_set_building_value(call, "ground_level", &ground);
    hr_set_building_value(call, "eave_height", &building->eave);
    hr_set_building_value(call, "ridge_height", &building->ridge);
    hr_set_building_value(call, "volume", &building->volume);
    hr_set_building_value(call, "roof_slope", &building->slope);
}

hr_status hr_describe_building(const hr_step_call *call, hr_error *error)
{
    hr_whole_building *whole = HR_NEW(hr_whole_building, 1);
    *call->tile->cache = (hr_block_cache){whole, release};
    HR_TRY(move_to_origin(call, whole, error));
    hr_object *object = call->tile->object;
    hr_status status =
        has_all_points(call)
            ? hr_measure_building(&whole->points, &whole->building, error)
            : HR_FAIL(error, HR_NO_MEMORY, "its %" PRIu64 " points need a larger --memory",
                      object->member_count);
    if (status != HR_OK && status != HR_BAD_INPUT && status != HR_NO_MEMORY)
        return status;
    object->lacks_memory = status == HR_NO_MEMORY;
    whole->is_measured = status == HR_OK;
    if (!whole->is_measured) {
        if (!object->lacks_memory || object->has_most_memory)
            hr_name_building(call, "footprint", error->text);
        hr_building_free(&whole->building);
        whole->building = (hr_building){
            .area = NAN, .ground = NAN, .eave = NAN, .ridge = NAN, .volume = NAN, .slope = NAN};
    }
    write_row(call, whole);
    return HR_OK;
}
