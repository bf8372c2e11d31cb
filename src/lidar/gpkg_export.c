/* `gpkg`: one GeoPackage with a pipeline's footprints and, if they are light, its meshes. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "formats/raster/geopackage.h"
#include "formats/raster/raster.h"
#include "formats/yaml_reader.h"
#include "lidar/stored_buildings.h"

/* A layer has one CRS, so unrelated scans may need several. */
typedef struct {
    char *crs;
    hr_layer *footprints, *blocks;
} map;

/* One value of a field of /buildings. */
typedef struct {
    char *field, *heading;
    uint32_t width, component;
} column;

typedef struct {
    hr_geopackage *package;
    HR_LIST(map) maps;
    char *first_crs;
    bool shares_crs; /* so the first serves for all */
    HR_LIST(column) columns;
    HR_LIST(hr_property) properties; /* one for each column */
} packing;

enum { MOST_WIDTH = 3 };

static hr_type type_to_read(hr_type stored)
{
    return stored == HR_TEXT ? HR_TEXT : stored <= HR_I64 ? HR_I64 : HR_F64;
}

static void choose_columns(packing *self, const hr_result_reader *result)
{
    size_t count;
    const hr_stored_field *fields = hr_result_fields(result, &count);
    for (size_t i = 0; i < count; i++) {
        const hr_field_spec *spec = &fields[i].spec;
        uint32_t width = hr_spec_width(spec);
        if (!hr_equal(spec->table, "buildings") || hr_equal(spec->name, "footprint") ||
            width > MOST_WIDTH)
            continue;
        for (uint32_t part = 0; part < width; part++) {
            char *heading =
                width == 1 ? hr_copy(spec->name) : hr_format("%s_%c", spec->name, "xyz"[part]);
            HR_PUSH(self->columns, (column){hr_copy(spec->name), heading, width, part});
            HR_PUSH(self->properties,
                    (hr_property){.name = heading, .type = type_to_read(spec->type)});
        }
    }
}

static hr_status read_cell(hr_result_reader *result, const char *name, uint32_t width, uint64_t row,
                           hr_type type, void *values, hr_error *error)
{
    const hr_stored_field *field = hr_result_find(result, "buildings", name);
    if (!field || hr_spec_width(&field->spec) != width || type_to_read(field->spec.type) != type)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "its field '%s' is unlike the other results'; run the job again", name);
    return hr_result_read(result, field, row, 1, type, values, error);
}

static hr_status read_properties(packing *self, const hr_stored_buildings *building,
                                 hr_error *error)
{
    for (size_t i = 0; i < self->columns.count; i++) {
        const column *own = &self->columns.items[i];
        hr_property *property = &self->properties.items[i];
        union {
            int64_t whole[MOST_WIDTH];
            double real[MOST_WIDTH];
            const char *text[MOST_WIDTH];
        } cell = {0};
        HR_TRY(read_cell(building->result, own->field, own->width, building->row, property->type,
                         &cell, error));
        if (property->type == HR_I64)
            property->whole = cell.whole[own->component];
        else if (property->type == HR_F64)
            property->real = cell.real[own->component];
        else
            property->text = cell.text[own->component];
    }
    return HR_OK;
}

static hr_status add_layer(const packing *self, map *own, bool has_solids, hr_error *error)
{
    const char *kind = has_solids ? "blocks" : "buildings";
    size_t number = (size_t)(own - self->maps.items) + 1;
    char *name = number == 1 ? hr_copy(kind) : hr_format("%s_%zu", kind, number);
    hr_layer_plan plan = {name, own->crs, has_solids, self->properties.items,
                          self->properties.count};
    hr_status status = hr_geopackage_add_layer(self->package, &plan,
                                               has_solids ? &own->blocks : &own->footprints, error);
    free(name);
    return status;
}

/* The run has then made sure that all of them share a CRS, whether or not they state it. */
static bool is_of_adjacent_tiles(const hr_result_reader *result)
{
    const char *options = hr_stored_attribute(result, "options");
    hr_node *recipe = NULL;
    hr_error ignored;
    if (hr_yaml_parse(options, strlen(options), (hr_location){"options", 0}, &recipe, &ignored) !=
        HR_OK)
        return false;
    const hr_node *node = recipe;
    for (const char *const *key = (const char *const[]){"source", "options", "halo", NULL};
         *key && node; key++)
        node = hr_node_find(node, *key);
    bool are_adjacent = node && hr_equal(node->text, "true");
    hr_node_destroy(recipe);
    return are_adjacent;
}

static hr_status find_map(packing *self, const char *input, const char *crs, map **found,
                          hr_error *error)
{
    for (size_t i = 0; i < self->maps.count; i++) {
        *found = &self->maps.items[i];
        if (self->shares_crs || hr_is_same_map((*found)->crs, crs))
            return HR_OK;
    }
    HR_PUSH(self->maps, (map){.crs = hr_copy(crs)});
    *found = &self->maps.items[self->maps.count - 1];
    if (self->maps.count > 1)
        hr_log_warning("%s: its CRS differs, so its buildings are in the layer buildings_%zu",
                       input, self->maps.count);
    return add_layer(self, *found, false, error);
}

/* A mesh that was solved on a grid has far too many faces for a GIS. */
static hr_status add_block(packing *self, map *own, hr_stored_buildings *building, hr_error *error)
{
    double cell;
    if (building->face_count == 0)
        return HR_OK;
    HR_TRY(read_cell(building->result, "mesh_cell", 1, building->row, HR_F64, &cell, error));
    if (!isnan(cell))
        return HR_OK;
    if (!own->blocks)
        HR_TRY(add_layer(self, own, true, error));
    HR_TRY(hr_read_building_mesh(building, error));
    return hr_layer_add_solid(own->blocks, (const double(*)[3])building->xyz,
                              (const uint32_t(*)[3])building->faces, building->face_count,
                              self->properties.items, error);
}

static hr_status add_buildings(packing *self, const hr_export_call *call,
                               hr_stored_buildings *buildings, hr_error *error)
{
    const char *crs = hr_stored_attribute(call->result, "crs");
    if (!self->first_crs) {
        self->first_crs = hr_copy(crs);
        self->shares_crs = is_of_adjacent_tiles(call->result);
        choose_columns(self, call->result);
    }
    if (buildings->count == 0)
        return HR_OK;
    map *own;
    HR_TRY(find_map(self, call->input.name, self->shares_crs ? self->first_crs : crs, &own, error));
    for (uint64_t row = 0; row < buildings->count; row++) {
        const char *footprint;
        HR_TRY(hr_take_building(buildings, row, error));
        HR_TRY(read_properties(self, buildings, error));
        HR_TRY(read_cell(call->result, "footprint", 1, row, HR_TEXT, (void *)&footprint, error));
        HR_TRY(hr_layer_add_polygon(own->footprints, footprint, self->properties.items, error));
        HR_TRY(add_block(self, own, buildings, error));
    }
    return HR_OK;
}

static hr_status add_results(packing *self, hr_export_call *call, hr_error *error)
{
    HR_TRY(hr_raster_load(error));
    HR_TRY(call->next_result(call, error));
    if (!call->result)
        return HR_OK;
    HR_TRY(hr_geopackage_create(call->file(call, "buildings.gpkg"), &self->package, error));
    while (call->result) {
        hr_stored_buildings buildings;
        hr_status status = hr_stored_buildings_open(call->result, &buildings, error);
        if (status == HR_OK)
            status = add_buildings(self, call, &buildings, error);
        hr_stored_buildings_free(&buildings);
        if (status == HR_BAD_INPUT)
            hr_error_prefix(error, "%s", call->input.name);
        HR_TRY(status);
        HR_TRY(call->next_result(call, error));
    }
    map *empty;
    return self->maps.count > 0 ? HR_OK : find_map(self, "", self->first_crs, &empty, error);
}

static hr_status write_gpkg(hr_export_call *call, hr_error *error)
{
    packing self = {0};
    hr_status status = add_results(&self, call, error);
    status = hr_geopackage_close(self.package, status, error);
    for (size_t i = 0; i < self.maps.count; i++)
        free(self.maps.items[i].crs);
    for (size_t i = 0; i < self.columns.count; i++) {
        free(self.columns.items[i].field);
        free(self.columns.items[i].heading);
    }
    free(self.maps.items);
    free(self.columns.items);
    free(self.properties.items);
    free(self.first_crs);
    return status;
}

const hr_exporter hr_exporter_gpkg = {
    .name = "gpkg",
    .summary = "one GeoPackage with every building's footprint and properties",
    .version = 1,
    .sources = (const char *const[]){"lidar", NULL},
    .needs = (const char *const[]){"buildings", "buildings/id", "footprint", NULL},
    .is_whole = true,
    .load = hr_raster_load,
    .write = write_gpkg,
};
