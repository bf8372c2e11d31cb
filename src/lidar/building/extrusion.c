/* A block: the footprint, regularised, from the ground up to the roof's mean height. */
#include <stdlib.h>

#include "base/box.h"
#include "lidar/building/regular.h"
#include "lidar/building/triangulation.h"

#define LATTICE_STEP 1e-4
#define FRAME_MARGIN 10.0
#define LEAST_HEIGHT 0.05

typedef struct {
    hr_polygon outline;
    hr_triangulation net; /* its vertices after the frame are the outline's corners */
    bool *is_wall;        /* each edge */
} block;

static hr_status too_narrow(hr_error *error)
{
    return HR_FAIL(error, HR_BAD_INPUT, "its outline is too narrow to extrude");
}

/* Moves the corners onto the lattice, where the triangles are sure to be sound. */
static hr_status insert_corners(block *made, hr_error *error)
{
    hr_corner *corners = made->outline.corners.items;
    size_t count = made->outline.corners.count;
    hr_box box = hr_box_empty();
    for (size_t i = 0; i < count; i++)
        box =
            hr_box_union(box, (hr_box){{corners[i].x, corners[i].y}, {corners[i].x, corners[i].y}});
    box = hr_box_grown(box, FRAME_MARGIN);
    hr_corner origin = {floor(box.low[0]), floor(box.low[1])};
    double side = fmax(box.high[0] - origin.x, box.high[1] - origin.y) / LATTICE_STEP;
    if (!(side <= HR_WIDEST_FRAME))
        return HR_FAIL(error, HR_BAD_INPUT, "it is too wide to extrude");
    HR_TRY(hr_triangulation_start(&made->net, (int32_t)side, count, error));
    uint32_t vertex = 0;
    for (size_t i = 0; i < count; i++) {
        hr_corner steps = {rint((corners[i].x - origin.x) / LATTICE_STEP),
                           rint((corners[i].y - origin.y) / LATTICE_STEP)};
        corners[i] = hr_corner_moved(origin, steps, LATTICE_STEP);
        HR_TRY(hr_triangulation_insert(&made->net, (int32_t)steps.x, (int32_t)steps.y, &vertex,
                                       error));
    }
    bool *is_faulty = HR_NEW(bool, count);
    bool any = hr_polygon_mark_faults(&made->outline, LATTICE_STEP / 2, is_faulty);
    free(is_faulty);
    return any ? too_narrow(error) : HR_OK;
}

/* A mesh has each corner on the floor and then on the roof. */
static uint32_t floor_vertex(uint32_t vertex)
{
    return 2 * (vertex - HR_FRAME_CORNERS);
}

typedef struct {
    uint32_t from, to;
} side;
typedef HR_LIST(side) side_list;

static side_list list_sides(const hr_polygon *outline)
{
    side_list sides = {0};
    for (size_t r = 0; r < outline->ring_ends.count; r++) {
        hr_ring ring = hr_polygon_ring(outline, r);
        size_t first = HR_FRAME_CORNERS + ring.first;
        for (size_t i = 0; i < ring.count; i++)
            HR_PUSH(sides, (side){(uint32_t)(first + i), (uint32_t)(first + (i + 1) % ring.count)});
    }
    return sides;
}

static void add_walls(block *made, const side_list *sides, hr_mesh *mesh)
{
    for (size_t i = 0; i < sides->count; i++) {
        uint32_t a = floor_vertex(sides->items[i].from), b = floor_vertex(sides->items[i].to);
        HR_PUSH(mesh->faces, (hr_face){{a, b, b + 1}});
        HR_PUSH(mesh->faces, (hr_face){{a, b + 1, a + 1}});
        made->is_wall[hr_edge_between(&made->net, sides->items[i].from, sides->items[i].to)] = true;
    }
}

/* Floods the triangles from one inside, up to the walls. */
static void add_floor_and_roof(const block *made, uint32_t inner_edge, hr_mesh *mesh)
{
    const hr_half_edge *edges = made->net.edges;
    bool *is_reached = HR_NEW(bool, made->net.edge_count / 3);
    HR_LIST(uint32_t) queue = {0};
    HR_PUSH(queue, inner_edge / 3);
    is_reached[inner_edge / 3] = true;
    for (size_t i = 0; i < queue.count; i++) {
        uint32_t first = queue.items[i] * 3, at[3] = {0};
        for (uint32_t edge = first; edge < first + 3; edge++) {
            at[edge - first] = floor_vertex(edges[edge].from);
            if (made->is_wall[edge] || is_reached[edges[edge].twin / 3])
                continue;
            is_reached[edges[edge].twin / 3] = true;
            HR_PUSH(queue, edges[edge].twin / 3);
        }
        HR_PUSH(mesh->faces, (hr_face){{at[0], at[2], at[1]}});
        HR_PUSH(mesh->faces, (hr_face){{at[0] + 1, at[1] + 1, at[2] + 1}});
    }
    free(queue.items);
    free(is_reached);
}

static hr_status add_faces(block *made, hr_mesh *mesh, hr_error *error)
{
    side_list sides = list_sides(&made->outline);
    bool is_sound = sides.count > 0;
    for (size_t i = 0; i < sides.count && is_sound; i++)
        is_sound = hr_triangulation_force(&made->net, sides.items[i].from, sides.items[i].to);
    if (is_sound) {
        made->is_wall = HR_NEW(bool, made->net.edge_count);
        add_walls(made, &sides, mesh);
        add_floor_and_roof(
            made, hr_edge_between(&made->net, sides.items[0].from, sides.items[0].to), mesh);
    }
    free(sides.items);
    return is_sound ? HR_OK : too_narrow(error);
}

hr_status hr_mesh_by_extrusion(const hr_meshing *meshing, hr_mesh *mesh, hr_error *error)
{
    const hr_building *building = meshing->building;
    double height = building->volume / building->area;
    mesh->cell = NAN;
    if (!(height >= LEAST_HEIGHT))
        return HR_FAIL(error, HR_BAD_INPUT, "its roof is not above the ground");
    block made = {0};
    hr_regularise(&building->footprint, building->spacing, &made.outline);
    hr_status status = insert_corners(&made, error);
    if (status == HR_OK)
        status = add_faces(&made, mesh, error);
    for (size_t i = 0; i < made.outline.corners.count && status == HR_OK; i++) {
        hr_corner at = made.outline.corners.items[i];
        HR_PUSH(mesh->vertices, (hr_vertex){{at.x, at.y, building->ground}});
        HR_PUSH(mesh->vertices, (hr_vertex){{at.x, at.y, building->ground + height}});
    }
    hr_polygon_free(&made.outline);
    hr_triangulation_free(&made.net);
    free(made.is_wall);
    return status;
}
