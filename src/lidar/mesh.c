#include <stdlib.h>
#include <string.h>

#include "lidar/building/whole.h"

#define VERTICES "vertices"
#define FACES "faces"

enum { POISSON, EXTRUDE };
enum { SCANNED, PLAIN };

typedef struct {
    int method, depth, walls;
} options;

static const hr_option option_table[] = {
    {.name = "method",
     .help =
         "poisson follows the roof's points; extrude gives a light block with a regular outline",
     .kind = HR_OPTION_CHOICE,
     .offset = offsetof(options, method),
     .initial = "poisson",
     .choices = (const char *const[]){"poisson", "extrude", NULL}},
    {.name = "depth",
     .help = "poisson: a cell is the building's longest side over 2^depth, down to about the "
             "points' spacing, which is what auto chooses",
     .kind = HR_OPTION_INTEGER,
     .offset = offsetof(options, depth),
     .initial = "auto",
     .word_for_zero = "auto",
     .least = 2,
     .most = 9},
    {.name = "walls",
     .help = "poisson: scanned follows points below the roof too, into balconies and skylights; "
             "plain keeps walls upright and roofs closed",
     .kind = HR_OPTION_CHOICE,
     .offset = offsetof(options, walls),
     .initial = "scanned",
     .choices = (const char *const[]){"scanned", "plain", NULL}},
    {0},
};

static const hr_field_spec writes[] = {
    {.name = "vertex_count",
     .table = HR_BUILDINGS,
     .type = HR_I64,
     .unit = "1",
     .meaning = "its rows of /vertices, which follow those of the buildings before; 0 for no mesh"},
    {.name = "face_count",
     .table = HR_BUILDINGS,
     .type = HR_I64,
     .unit = "1",
     .meaning = "likewise of /faces"},
    {.name = "mesh_rms",
     .table = HR_BUILDINGS,
     .type = HR_F64,
     .unit = "m",
     .meaning = "root mean square of the roof points' distances to the mesh"},
    {.name = "mesh_cell",
     .table = HR_BUILDINGS,
     .type = HR_F64,
     .unit = "m",
     .meaning = "side of the cells on which a Poisson mesh was solved"},
    {.name = "mesh_error",
     .table = HR_BUILDINGS,
     .type = HR_TEXT,
     .unit = "1",
     .meaning = "why it has no mesh; empty if it has one"},
    {.name = "xyz",
     .table = VERTICES,
     .type = HR_F64,
     .shape = {3},
     .unit = "the input's own",
     .meaning = "the meshes' vertices, in the order of /buildings"},
    {.name = "vertices",
     .table = FACES,
     .type = HR_U32,
     .shape = {3},
     .unit = "1",
     .meaning = "a triangle, anticlockwise from outside, counted from its building's first vertex"},
    {0},
};

static hr_status make_mesh(const hr_step_call *call, hr_mesh *mesh, double *rms, hr_error *error)
{
    const options *given = call->options;
    const hr_whole_building *whole = hr_call_building(call);
    if (!whole->is_measured)
        return HR_FAIL(error, HR_BAD_INPUT, "it has no footprint");
    if (isnan(whole->building.ground))
        return HR_FAIL(error, HR_BAD_INPUT, "no ground is known near it; add the step `ground`");
    uint64_t memory = call->tile->object->memory - whole->points.count * HR_WHOLE_BYTES_PER_POINT;
    hr_meshing meshing = {&whole->points, &whole->building, call->exec,
                          given->depth,   memory,           given->walls == PLAIN};
    HR_TRY((given->method == POISSON ? hr_mesh_by_poisson : hr_mesh_by_extrusion)(&meshing, mesh,
                                                                                  error));
    return hr_mesh_distance(&meshing, mesh, rms, error);
}

static hr_status store_mesh(const hr_step_call *call, const hr_mesh *mesh, hr_error *error)
{
    size_t first;
    HR_TRY(hr_call_add_rows(call, VERTICES, mesh->vertices.count, &first, error));
    HR_TRY(hr_call_add_rows(call, FACES, mesh->faces.count, &first, error));
    double(*xyz)[3] = hr_call_side_field(call, VERTICES, "xyz");
    for (size_t i = 0; i < mesh->vertices.count; i++)
        for (int axis = 0; axis < 3; axis++)
            xyz[i][axis] = hr_building_coordinate(call, axis, mesh->vertices.items[i].at[axis]);
    memcpy(hr_call_side_field(call, FACES, "vertices"), mesh->faces.items,
           mesh->faces.count * sizeof *mesh->faces.items);
    return HR_OK;
}

static void write_row(const hr_step_call *call, const hr_mesh *mesh, double rms, const char *cause)
{
    int64_t counts[] = {(int64_t)mesh->vertices.count, (int64_t)mesh->faces.count};
    hr_set_building_value(call, "vertex_count", &counts[0]);
    hr_set_building_value(call, "face_count", &counts[1]);
    hr_set_building_value(call, "mesh_rms", &rms);
    hr_set_building_value(call, "mesh_cell", &mesh->cell);
    hr_set_building_text(call, "mesh_error", hr_copy(cause));
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    hr_object *object = call->tile->object;
    hr_mesh mesh = {0};
    double rms = NAN;
    hr_status status = make_mesh(call, &mesh, &rms, error);
    if (status == HR_OK && (status = store_mesh(call, &mesh, error)) == HR_OK) {
        write_row(call, &mesh, rms, "");
    } else if (status == HR_BAD_INPUT || status == HR_NO_MEMORY) {
        object->lacks_memory |= status == HR_NO_MEMORY;
        if (hr_call_building(call)->is_measured &&
            (status == HR_BAD_INPUT || object->has_most_memory))
            hr_name_building(call, "mesh", error->text);
        hr_table_free(hr_side_table_of(call->sides, VERTICES));
        write_row(call, &(hr_mesh){.cell = NAN}, NAN, error->text);
        status = HR_OK;
    }
    free(mesh.vertices.items);
    free(mesh.faces.items);
    return status;
}

const hr_step hr_step_mesh = {
    .name = "mesh",
    .summary = "one closed, outward-facing mesh for each building",
    .help = "Follows `buildings`. Walls and floor, which airborne scans miss, come from the "
            "footprint. A building that cannot be meshed is named in the log, and has the cause in "
            "`mesh_error`. Changing an option decodes nothing.",
    .version = 1,
    .scope = HR_SCOPE_UNIT,
    .tables = (const char *const[]){"points", NULL},
    .options = option_table,
    .options_size = sizeof(options),
    .reads = (const char *const[]){HR_BUILDINGS "/id", NULL},
    .writes = writes,
    .tile = &(const hr_tile_step){.objects = &(const hr_object_step){.run = run}},
    .least_device_rows = 4096,
};
