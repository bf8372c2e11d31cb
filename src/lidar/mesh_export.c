/* `ply`, `obj` and `obj_local`: the buildings' meshes. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "formats/text_output.h"
#include "lidar/stored_buildings.h"

enum { BYTES_AT_ONCE = 1 << 20 };

/* In the input's units. */
#define OFFSET_STEP 100.0

typedef struct {
    hr_text_file file;
    hr_bytes bytes;
} output;

static hr_status write_if_full(output *out, hr_error *error)
{
    return out->bytes.count < BYTES_AT_ONCE ? HR_OK
                                            : hr_text_file_write(&out->file, &out->bytes, error);
}

/* Accepts one that was never opened. */
static hr_status finish(output *out, hr_status status, hr_error *error)
{
    if (status == HR_OK && out->bytes.count > 0)
        status = hr_text_file_write(&out->file, &out->bytes, error);
    free(out->bytes.items);
    return hr_text_file_close(&out->file, status, error);
}

static void put_formatted(hr_bytes *bytes, char *text)
{
    hr_put_words(bytes, text);
    free(text);
}

/* A comment is one short line of ASCII, whatever the input's header held: some readers have no
 * room for more. The CRS's name is the first text in its WKT. */
static void put_crs_comment(hr_bytes *bytes, const char *mark, const hr_result_reader *result)
{
    enum { LONGEST_NAME = 120 };
    const char *name = hr_stored_attribute(result, "crs");
    while (*name && *name++ != '"')
        continue;
    if (!*name)
        return;
    put_formatted(bytes, hr_format("%s crs ", mark));
    for (int i = 0; i < LONGEST_NAME && name[i] && name[i] != '"'; i++)
        HR_PUSH(*bytes, name[i] >= ' ' && name[i] <= '~' && name[i] != '\\' ? name[i] : '?');
    hr_put_words(bytes, "\n");
}

static hr_status put_ply(output *out, const hr_stored_buildings *building, hr_error *error)
{
    put_formatted(&out->bytes,
                  hr_format("ply\nformat binary_%s_endian 1.0\ncomment building %" PRId64 "\n",
                            __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? "little" : "big",
                            building->id));
    put_crs_comment(&out->bytes, "comment", building->result);
    put_formatted(&out->bytes, hr_format("element vertex %" PRIu64 "\n"
                                         "property double x\nproperty double y\nproperty double z\n"
                                         "element face %" PRIu64 "\n"
                                         "property list uchar uint vertex_indices\nend_header\n",
                                         building->vertex_count, building->face_count));
    for (uint64_t i = 0; i < building->vertex_count; i++) {
        hr_put(&out->bytes, building->xyz[i], sizeof *building->xyz);
        HR_TRY(write_if_full(out, error));
    }
    for (uint64_t i = 0; i < building->face_count; i++) {
        HR_PUSH(out->bytes, 3);
        hr_put(&out->bytes, building->faces[i], sizeof *building->faces);
        HR_TRY(write_if_full(out, error));
    }
    return HR_OK;
}

typedef hr_status mesh_writer(const hr_export_call *call, const hr_stored_buildings *building,
                              void *context, hr_error *error);

static hr_status write_each_mesh(const hr_export_call *call, mesh_writer *write, void *context,
                                 hr_error *error)
{
    hr_stored_buildings buildings;
    hr_status status = hr_stored_buildings_open(call->result, &buildings, error);
    for (uint64_t row = 0; row < buildings.count && status == HR_OK; row++) {
        status = hr_take_building(&buildings, row, error);
        if (status != HR_OK || buildings.face_count == 0)
            continue;
        status = hr_read_building_mesh(&buildings, error);
        if (status == HR_OK)
            status = write(call, &buildings, context, error);
    }
    hr_stored_buildings_free(&buildings);
    return status;
}

static hr_status write_ply_file(const hr_export_call *call, const hr_stored_buildings *building,
                                void *context, hr_error *error)
{
    (void)context;
    output out = {0};
    char *suffix = hr_format(".building_%" PRId64 ".ply", building->id);
    hr_status status = hr_text_file_open(&out.file, call->file(call, suffix), error);
    free(suffix);
    if (status == HR_OK)
        status = put_ply(&out, building, error);
    return finish(&out, status, error);
}

static hr_status write_ply(hr_export_call *call, hr_error *error)
{
    return write_each_mesh(call, write_ply_file, NULL, error);
}

typedef struct {
    output out;
    const char *suffix;
    bool is_local;
    double offset[3];
    uint64_t vertices; /* so far */
} obj_file;

/* The first vertex sets the offset. Taking a whole number from a coordinate is exact unless that
 * leaves a larger one. */
static hr_status start_obj(const hr_export_call *call, const hr_stored_buildings *building,
                           obj_file *obj, hr_error *error)
{
    hr_bytes *bytes = &obj->out.bytes;
    HR_TRY(hr_text_file_open(&obj->out.file, call->file(call, obj->suffix), error));
    put_crs_comment(bytes, "#", building->result);
    if (!obj->is_local)
        return HR_OK;
    for (int axis = 0; axis < 2; axis++)
        obj->offset[axis] = trunc(building->xyz[0][axis] / OFFSET_STEP) * OFFSET_STEP + 0.0;
    put_formatted(bytes, hr_format("# offset %.0f %.0f 0\n", obj->offset[0], obj->offset[1]));
    return HR_OK;
}

static hr_status write_object(const hr_export_call *call, const hr_stored_buildings *building,
                              void *context, hr_error *error)
{
    obj_file *obj = context;
    hr_bytes *bytes = &obj->out.bytes;
    if (!obj->out.file.file)
        HR_TRY(start_obj(call, building, obj, error));
    put_formatted(bytes, hr_format("o building_%" PRId64 "\n", building->id));
    for (uint64_t i = 0; i < building->vertex_count; i++) {
        for (int axis = 0; axis < 3; axis++) {
            hr_put_words(bytes, axis == 0 ? "v " : " ");
            hr_put_double(bytes, building->xyz[i][axis] - obj->offset[axis]);
        }
        HR_PUSH(*bytes, '\n');
        HR_TRY(write_if_full(&obj->out, error));
    }
    for (uint64_t i = 0; i < building->face_count; i++) {
        for (int corner = 0; corner < 3; corner++) {
            hr_put_words(bytes, corner == 0 ? "f " : " ");
            hr_put_unsigned(bytes, obj->vertices + building->faces[i][corner] + 1);
        }
        HR_PUSH(*bytes, '\n');
        HR_TRY(write_if_full(&obj->out, error));
    }
    obj->vertices += building->vertex_count;
    return HR_OK;
}

static hr_status write_obj(hr_export_call *call, hr_error *error)
{
    obj_file obj = {.suffix = ".obj"};
    return finish(&obj.out, write_each_mesh(call, write_object, &obj, error), error);
}

static hr_status write_local_obj(hr_export_call *call, hr_error *error)
{
    obj_file obj = {.suffix = "buildings.local.obj", .is_local = true};
    hr_status status = call->next_result(call, error);
    while (status == HR_OK && call->result) {
        status = write_each_mesh(call, write_object, &obj, error);
        if (status == HR_OK)
            status = call->next_result(call, error);
    }
    return finish(&obj.out, status, error);
}

static const char *const sources[] = {"lidar", NULL};
static const char *const needs[] = {"buildings/id", "vertex_count",   "face_count",
                                    "vertices/xyz", "faces/vertices", NULL};

const hr_exporter hr_exporter_ply = {
    .name = "ply",
    .summary = "a file for each building's mesh, with coordinates as doubles",
    .version = 1,
    .sources = sources,
    .needs = needs,
    .write = write_ply,
};

const hr_exporter hr_exporter_obj = {
    .name = "obj",
    .summary = "each tile's meshes as named objects, with exact coordinates",
    .version = 1,
    .sources = sources,
    .needs = needs,
    .write = write_obj,
};

const hr_exporter hr_exporter_obj_local = {
    .name = "obj_local",
    .summary = "all meshes in one OBJ file near the origin, for viewers that use float32",
    .version = 1,
    .sources = sources,
    .needs = needs,
    .is_whole = true,
    .write = write_local_obj,
};
