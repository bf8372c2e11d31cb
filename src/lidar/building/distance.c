/* Distances from points to a mesh, through a tree of boxes over its faces. Each point starts from
 * the face that was nearest to the last one at its y, which rules out most of the tree. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lidar/building/building.h"

enum { BRANCHES = 4, MOST_LEVELS = 18, CHUNK_POINTS = 4096, CURVE_BITS = 10 };
enum { BANDS = 1024, BANDS_PER_METRE = 3 };

typedef struct {
    double x, y, z;
} vector;

typedef struct {
    double low[3], high[3];
} box;

/* Level 0 has a box for each face, along a Z curve, and each other level one for each run of
 * boxes below. */
typedef struct {
    const hr_meshing *meshing;
    const hr_mesh *mesh;
    uint64_t *order; /* the low half of each is a face */
    box *boxes;
    size_t level_starts[MOST_LEVELS + 1];
    int levels;
    double *sums; /* of squares, for each chunk of points */
} search;

static vector between(const double from[3], const double to[3])
{
    return (vector){to[0] - from[0], to[1] - from[1], to[2] - from[2]};
}

static double dot(vector a, vector b)
{
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

static vector cross(vector a, vector b)
{
    return (vector){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

static double squared_to_edge(vector edge, vector offset)
{
    double along = dot(offset, edge), length = dot(edge, edge);
    double share = along <= 0 ? 0 : along >= length ? 1 : along / length;
    vector rest = {offset.x - share * edge.x, offset.y - share * edge.y, offset.z - share * edge.z};
    return dot(rest, rest);
}

static const box nothing = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};

static void enclose(box *bounds, const double low[3], const double high[3])
{
    for (int axis = 0; axis < 3; axis++) {
        bounds->low[axis] = HR_MIN(bounds->low[axis], low[axis]);
        bounds->high[axis] = HR_MAX(bounds->high[axis], high[axis]);
    }
}

static double squared_to_box(const box *bounds, const double point[3])
{
    double sum = 0;
    for (int axis = 0; axis < 3; axis++) {
        double nearest = HR_MAX(point[axis], bounds->low[axis]);
        double out = point[axis] - HR_MIN(nearest, bounds->high[axis]);
        sum += out * out;
    }
    return sum;
}

static box box_of_face(const hr_mesh *mesh, uint32_t face)
{
    box bounds = nothing;
    for (int corner = 0; corner < 3; corner++) {
        const double *at = mesh->vertices.items[mesh->faces.items[face].vertices[corner]].at;
        enclose(&bounds, at, at);
    }
    return bounds;
}

/* The squared distance to a face, or `best` if that is less. */
static double nearer_face(const hr_mesh *mesh, uint32_t face, const double point[3], double best)
{
    const uint32_t *corners = mesh->faces.items[face].vertices;
    vector edges[3], offsets[3];
    for (int i = 0; i < 3; i++) {
        const double *at = mesh->vertices.items[corners[i]].at;
        edges[i] = between(at, mesh->vertices.items[corners[(i + 1) % 3]].at);
        offsets[i] = between(at, point);
    }
    vector normal = cross(edges[0], edges[1]);
    double height = dot(normal, offsets[0]), size = dot(normal, normal);
    if (size > 0 && height * height >= best * size)
        return best;
    bool is_above = true;
    for (int i = 0; i < 3; i++) {
        if (dot(cross(edges[i], offsets[i]), normal) > 0)
            continue;
        double squared = squared_to_edge(edges[i], offsets[i]);
        best = HR_MIN(best, squared);
        is_above = false;
    }
    return is_above ? height * height / size : best;
}

static uint64_t spread_bits(uint64_t bits)
{
    bits = (bits | bits << 16) & 0x030000ffU;
    bits = (bits | bits << 8) & 0x0300f00fU;
    bits = (bits | bits << 4) & 0x030c30c3U;
    return (bits | bits << 2) & 0x09249249U;
}

/* Writes each face below its place on the curve. */
static void place_faces(const hr_mesh *mesh, uint64_t *keys)
{
    box all = nothing;
    for (size_t i = 0; i < mesh->vertices.count; i++)
        enclose(&all, mesh->vertices.items[i].at, mesh->vertices.items[i].at);
    vector size = between(all.low, all.high);
    double scale = ((1 << CURVE_BITS) - 1) / fmax(fmax(size.x, size.y), fmax(size.z, 1));
    for (size_t face = 0; face < mesh->faces.count; face++) {
        const double *at = mesh->vertices.items[mesh->faces.items[face].vertices[0]].at;
        keys[face] = face;
        for (int axis = 0; axis < 3; axis++)
            keys[face] |= spread_bits((uint32_t)((at[axis] - all.low[axis]) * scale))
                          << (32 + axis);
    }
}

static void sort_by_digit(const uint64_t *keys, size_t count, int shift, uint64_t *sorted)
{
    enum { DIGITS = 1 << CURVE_BITS };
    size_t starts[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(keys[i] >> shift) % DIGITS + 1]++;
    for (int digit = 0; digit < DIGITS; digit++)
        starts[digit + 1] += starts[digit];
    for (size_t i = 0; i < count; i++)
        sorted[starts[(keys[i] >> shift) % DIGITS]++] = keys[i];
}

static hr_status order_faces(search *tree, hr_error *error)
{
    size_t count = tree->mesh->faces.count;
    uint64_t *spare = hr_alloc_data(count, sizeof *spare, error);
    tree->order = hr_alloc_data(count, sizeof *tree->order, error);
    bool has_room = spare && tree->order;
    if (has_room) {
        place_faces(tree->mesh, spare);
        sort_by_digit(spare, count, 32, tree->order);
        sort_by_digit(tree->order, count, 32 + CURVE_BITS, spare);
        sort_by_digit(spare, count, 32 + 2 * CURVE_BITS, tree->order);
    }
    free(spare);
    return has_room ? HR_OK : HR_NO_MEMORY;
}

static hr_status build_tree(search *tree, hr_error *error)
{
    const hr_mesh *mesh = tree->mesh;
    size_t *starts = tree->level_starts;
    HR_TRY(order_faces(tree, error));
    for (size_t count = mesh->faces.count;; count = HR_DIVIDE_UP(count, BRANCHES)) {
        starts[tree->levels + 1] = starts[tree->levels] + count;
        tree->levels++;
        if (count == 1)
            break;
    }
    tree->boxes = hr_alloc_data(starts[tree->levels], sizeof(box), error);
    if (!tree->boxes)
        return HR_NO_MEMORY;
    for (size_t i = starts[1]; i < starts[tree->levels]; i++)
        tree->boxes[i] = nothing;
    for (size_t i = 0; i < mesh->faces.count; i++)
        tree->boxes[i] = box_of_face(mesh, (uint32_t)tree->order[i]);
    for (int level = 1; level < tree->levels; level++)
        for (size_t i = starts[level - 1]; i < starts[level]; i++)
            enclose(&tree->boxes[starts[level] + (i - starts[level - 1]) / BRANCHES],
                    tree->boxes[i].low, tree->boxes[i].high);
    return HR_OK;
}

typedef struct {
    double squared; /* to its box */
    uint32_t index;
    int level;
} branch;

/* Pushes the children that could hold something nearer than `best`, the nearest last. */
static size_t open_branch(const search *tree, branch parent, const double point[3], double best,
                          branch *stack)
{
    size_t first = tree->level_starts[parent.level - 1], count = 0;
    size_t end = HR_MIN(tree->level_starts[parent.level] - first, (parent.index + 1ULL) * BRANCHES);
    for (uint32_t index = parent.index * BRANCHES; index < end; index++) {
        branch child = {squared_to_box(&tree->boxes[first + index], point), index,
                        parent.level - 1};
        if (child.squared >= best)
            continue;
        size_t at = count++;
        for (; at > 0 && stack[at - 1].squared < child.squared; at--)
            stack[at] = stack[at - 1];
        stack[at] = child;
    }
    return count;
}

/* `*nearest` is a face to start from, and becomes the nearest. */
static double squared_to_mesh(const search *tree, const double point[3], uint32_t *nearest)
{
    branch stack[MOST_LEVELS * BRANCHES];
    stack[0] = (branch){.level = tree->levels - 1};
    uint32_t guess = *nearest;
    double best = nearer_face(tree->mesh, guess, point, INFINITY);
    for (size_t depth = 1; depth > 0;) {
        branch top = stack[--depth];
        if (top.squared >= best)
            continue;
        if (top.level > 0) {
            depth += open_branch(tree, top, point, best, stack + depth);
            continue;
        }
        uint32_t face = (uint32_t)tree->order[top.index];
        double squared = face == guess ? best : nearer_face(tree->mesh, face, point, best);
        if (squared < best) {
            best = squared;
            *nearest = face;
        }
    }
    return best;
}

static void measure_chunk(void *context, size_t chunk)
{
    const search *tree = context;
    const hr_building_points *points = tree->meshing->points;
    uint32_t nearest[BANDS] = {0};
    double sum = 0;
    for (size_t i = chunk * CHUNK_POINTS; i < HR_MIN(points->count, (chunk + 1) * CHUNK_POINTS);
         i++)
        if (tree->meshing->building->is_roof[i])
            sum += squared_to_mesh(
                tree, points->xyz[i],
                &nearest[(uint64_t)(int64_t)(points->xyz[i][1] * BANDS_PER_METRE) % BANDS]);
    tree->sums[chunk] = sum;
}

hr_status hr_mesh_distance(const hr_meshing *meshing, const hr_mesh *mesh, double *rms,
                           hr_error *error)
{
    size_t roof_points = 0, chunks = HR_DIVIDE_UP(meshing->points->count, CHUNK_POINTS);
    for (size_t i = 0; i < meshing->points->count; i++)
        roof_points += meshing->building->is_roof[i] != 0;
    *rms = NAN;
    if (roof_points == 0 || mesh->faces.count == 0)
        return HR_OK;
    search tree = {.meshing = meshing, .mesh = mesh, .sums = HR_NEW(double, chunks)};
    hr_status status = build_tree(&tree, error);
    if (status == HR_OK) {
        hr_parallel_for(meshing->exec.pool, chunks, measure_chunk, &tree);
        double sum = 0;
        for (size_t i = 0; i < chunks; i++)
            sum += tree.sums[i];
        *rms = sqrt(sum / (double)roof_points);
    }
    free(tree.order);
    free(tree.boxes);
    free(tree.sums);
    return status;
}
