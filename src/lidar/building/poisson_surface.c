/* Marching cubes, with cases that follow from two rules.
 *
 * On each side of a cube, every run of corners outside the solid is cut off. Two cubes so agree on
 * the side between them, and the surface is closed.
 *
 * Each loop of such cuts is filled by a fan, from a vertex whose two sides hold no other cut of the
 * loop. No diagonal then lies in a side, so the surface is manifold, and a cone over a curve on a
 * convex body cannot cut itself. */
#include <stdlib.h>
#include <string.h>

#include "lidar/building/poisson.h"

/* Vertices keep clear of the nodes, and so of each other. Each is also moved a very little, since
 * other programs' tests take faces in one tilted plane, or edges in one line, for crossing. */
static const double CLEARANCE = 0.06, JITTER = 0.004;

enum { SIDE = HR_POISSON_SIDE, EDGES = 24, NO_EDGE = EDGES, MOST_FACES = 5 };

/* A corner has a bit for each axis. An edge is three times its first corner, plus its axis. */
typedef struct {
    uint8_t face_count, edge_count;
    uint8_t edges[12];
    uint8_t faces[MOST_FACES][3]; /* places in `edges` */
} cube_case;

static int edge_between(int a, int b)
{
    return 3 * (a & b) + ((a ^ b) >> 1);
}

/* Gives the cut that starts on each edge: where it ends, and on which side. */
static void cut_sides(unsigned inside, int next[EDGES], int side_of[EDGES])
{
    for (int side = 0; side < 6; side++) {
        int axis = side / 2, base = side % 2 << axis;
        int u = 1 << (axis + 2 - side % 2) % 3, v = 1 << (axis + 1 + side % 2) % 3;
        int around[4] = {base, base | u, base | u | v, base | v}; /* anticlockwise from outside */
        for (int i = 0; i < 4; i++) {
            if (!(inside >> around[i] & 1) || inside >> around[(i + 1) % 4] & 1)
                continue;
            int last = i + 1;
            while (!(inside >> around[(last + 1) % 4] & 1))
                last++;
            int start = edge_between(around[last % 4], around[(last + 1) % 4]);
            next[start] = edge_between(around[i], around[(i + 1) % 4]);
            side_of[start] = side;
        }
    }
}

static cube_case make_case(unsigned inside)
{
    int next[EDGES], side_of[EDGES] = {0};
    for (int edge = 0; edge < EDGES; edge++)
        next[edge] = NO_EDGE;
    cut_sides(inside, next, side_of);
    cube_case made = {0};
    for (int start = 0; start < EDGES; start++) {
        int first = made.edge_count, cuts_on[6] = {0}, length = 0, apex = 0;
        uint8_t *loop = made.edges + first;
        for (int edge = start; next[edge] != NO_EDGE; length++) {
            loop[length] = (uint8_t)edge;
            cuts_on[side_of[edge]]++;
            edge = next[edge];
            next[loop[length]] = NO_EDGE;
        }
        while (apex < length && (cuts_on[side_of[loop[apex]]] > 1 ||
                                 cuts_on[side_of[loop[(apex + length - 1) % length]]] > 1))
            apex++;
        for (int i = 1; i + 1 < length; i++, made.face_count++)
            for (int k = 0; k < 3; k++)
                made.faces[made.face_count][k] =
                    (uint8_t)(first + (k ? apex + i + k - 1 : apex) % length);
        made.edge_count += (uint8_t)length;
    }
    return made;
}

typedef struct {
    uint64_t edge; /* 0 for an empty place */
    uint32_t vertex;
} known_edge;

typedef struct {
    const hr_indicator *solid;
    cube_case cases[256];
    size_t edge_uses, face_count;
    hr_mesh *mesh;     /* NULL while counting */
    known_edge *known; /* a hash table of the edges on blocks' sides */
    size_t known_size;
    /* The block in hand, with its neighbours' first nodes. */
    int first[3];
    float values[SIDE + 1][SIDE + 1][SIDE + 1];
    unsigned inside[SIDE + 1][SIDE + 1]; /* a bit for each node of a row */
    uint32_t vertices[SIDE + 1][SIDE + 1][SIDE + 1][3];
} tracing;

#define NONE UINT32_MAX

static uint64_t mixed(uint64_t key)
{
    key = (key ^ key >> 31) * 0x9e3779b97f4a7c15U;
    return (key ^ key >> 29) * 0xbf58476d1ce4e5b9U;
}

static double jitter(uint64_t bits)
{
    return JITTER * ((double)(bits & 0xffffff) / 0x800000 - 1);
}

static uint32_t add_vertex(tracing *t, const int node[3], int axis, uint64_t hash)
{
    hr_vertex vertex;
    for (int i = 0; i < 3; i++)
        vertex.at[i] = t->first[i] + node[i];
    if (vertex.at[2] < 0) {
        vertex.at[0] += jitter(hash >> 40);
        vertex.at[1] += jitter(hash >> 16);
        vertex.at[2] = 0;
    } else {
        double from = t->values[node[2]][node[1]][node[0]];
        double to = t->values[node[2] + (axis == 2)][node[1] + (axis == 1)][node[0] + (axis == 0)];
        double share = from / (from - to);
        vertex.at[axis] += HR_MIN(HR_MAX(share, CLEARANCE), 1 - CLEARANCE) + jitter(hash >> 40);
    }
    t->mesh->vertices.items[t->mesh->vertices.count] = vertex;
    return (uint32_t)t->mesh->vertices.count++;
}

static bool is_on_a_side(const int node[3], int axis)
{
    return node[(axis + 1) % 3] % SIDE == 0 || node[(axis + 2) % 3] % SIDE == 0;
}

static uint32_t vertex_on(tracing *t, const int node[3], int axis)
{
    uint64_t edge = (uint64_t)axis + 1;
    for (int i = 0; i < 3; i++)
        edge = edge << 20 | (uint64_t)(t->first[i] + node[i] + SIDE);
    uint64_t hash = mixed(edge);
    if (!is_on_a_side(node, axis))
        return add_vertex(t, node, axis, hash);
    size_t place = (size_t)((hash >> 32) * t->known_size >> 32);
    while (t->known[place].edge && t->known[place].edge != edge)
        place = place + 1 < t->known_size ? place + 1 : 0;
    if (!t->known[place].edge)
        t->known[place] = (known_edge){edge, add_vertex(t, node, axis, hash)};
    return t->known[place].vertex;
}

static void trace_cube(tracing *t, const cube_case *cube, int x, int y, int z)
{
    uint32_t vertices[12];
    for (int i = 0; i < cube->edge_count; i++) {
        int corner = cube->edges[i] / 3, axis = cube->edges[i] % 3;
        int node[3] = {x + (corner & 1), y + (corner >> 1 & 1), z + (corner >> 2)};
        uint32_t *vertex = &t->vertices[node[2]][node[1]][node[0]][axis];
        if (*vertex == NONE)
            *vertex = vertex_on(t, node, axis);
        vertices[i] = *vertex;
    }
    for (int i = 0; i < cube->face_count; i++) {
        const uint8_t *face = cube->faces[i];
        t->mesh->faces.items[t->mesh->faces.count++] =
            (hr_face){{vertices[face[0]], vertices[face[1]], vertices[face[2]]}};
    }
}

/* A bit for each node of a block's row. Written so that it compiles to vector comparisons. */
static unsigned inside_of(const float *row)
{
    static const unsigned bits[SIDE] = {1, 2, 4, 8, 16, 32, 64, 128};
    unsigned inside = 0;
#pragma GCC unroll 1
    for (int x = 0; x < SIDE; x++)
        inside |= bits[x] & -(unsigned)(row[x] > 0);
    return inside;
}

/* Says whether the block's cubes may hold any of the surface. */
static bool load_block(tracing *t, int block_x, int block_y, int block_z)
{
    uint32_t slots[8];
    bool uniform = true;
    for (int i = 0; i < 8; i++) {
        slots[i] =
            hr_indicator_slot(t->solid, block_x + i % 2, block_y + i / 2 % 2, block_z + i / 4);
        uniform &= slots[i] == slots[0];
    }
    if (uniform)
        return false;
    unsigned any = 0, all = ~0U;
    for (int z = 0; z <= SIDE; z++)
        for (int y = 0; y <= SIDE; y++) {
            const uint32_t *pair = slots + z / SIDE * 4 + y / SIDE * 2;
            const float *row = t->solid->values + (z % SIDE * SIDE + y % SIDE) * SIDE;
            float *values = t->values[z][y];
            memcpy(values, row + (size_t)pair[0] * HR_POISSON_NODES, SIDE * sizeof *row);
            values[SIDE] = row[(size_t)pair[1] * HR_POISSON_NODES];
            unsigned inside = inside_of(row + (size_t)pair[0] * HR_POISSON_NODES) |
                              (unsigned)(values[SIDE] > 0) << SIDE;
            t->inside[z][y] = inside;
            any |= inside;
            all &= inside;
        }
    memcpy(t->first, (int[]){block_x * SIDE, block_y * SIDE, block_z * SIDE}, sizeof t->first);
    return any != 0 && all != (2U << SIDE) - 1;
}

static void trace_block(tracing *t)
{
    if (t->mesh)
        memset(t->vertices, 0xff, sizeof t->vertices);
    for (int z = 0; z < SIDE; z++)
        for (int y = 0; y < SIDE; y++) {
            unsigned a = t->inside[z][y], b = t->inside[z][y + 1];
            unsigned c = t->inside[z + 1][y], d = t->inside[z + 1][y + 1];
            unsigned any = a | b | c | d, all = a & b & c & d;
            for (unsigned cut = (any | any >> 1) & ~(all & all >> 1) & 0xff; cut; cut &= cut - 1) {
                int x = __builtin_ctz(cut);
                const cube_case *cube = &t->cases[(a >> x & 3) | (b >> x & 3) << 2 |
                                                  (c >> x & 3) << 4 | (d >> x & 3) << 6];
                t->edge_uses += cube->edge_count;
                t->face_count += cube->face_count;
                if (t->mesh)
                    trace_cube(t, cube, x, y, z);
            }
        }
}

/* The blocks before the first are outside the solid, which closes it whatever its values. */
static void trace_blocks(tracing *t)
{
    for (int z = -1; z < t->solid->blocks[2]; z++)
        for (int y = -1; y < t->solid->blocks[1]; y++)
            for (int x = -1; x < t->solid->blocks[0]; x++)
                if (load_block(t, x, y, z))
                    trace_block(t);
}

static uint32_t shell_of(uint32_t *shells, uint32_t vertex)
{
    while (shells[vertex] != vertex)
        vertex = shells[vertex] = shells[shells[vertex]];
    return vertex;
}

/* Names each vertex's shell by one of its vertices, and returns the one that holds most. A cavity's
 * volume is negative. */
static uint32_t find_largest_shell(const hr_mesh *mesh, uint32_t *shells, double *volumes)
{
    const hr_vertex *at = mesh->vertices.items;
    for (uint32_t i = 0; i < mesh->vertices.count; i++) {
        shells[i] = i;
        volumes[i] = 0;
    }
    for (size_t i = 0; i < mesh->faces.count; i++) {
        const uint32_t *v = mesh->faces.items[i].vertices;
        for (int k = 1; k < 3; k++) {
            uint32_t a = shell_of(shells, v[0]), b = shell_of(shells, v[k]);
            shells[HR_MAX(a, b)] = HR_MIN(a, b);
        }
        volumes[v[0]] += hr_normal_of(&at[v[0]], &at[v[1]], &at[v[2]]).z *
                         (at[v[0]].at[2] + at[v[1]].at[2] + at[v[2]].at[2]);
    }
    for (uint32_t i = 0; i < mesh->vertices.count; i++) {
        shells[i] = shells[shells[i]];
        if (shells[i] != i)
            volumes[shells[i]] += volumes[i];
    }
    uint32_t largest = 0;
    for (uint32_t i = 0; i < mesh->vertices.count; i++)
        if (shells[i] == i && volumes[i] > volumes[largest])
            largest = i;
    return largest;
}

static hr_status keep_largest_shell(hr_mesh *mesh, hr_error *error)
{
    uint32_t *shells = hr_alloc_data(mesh->vertices.count, sizeof *shells, error);
    double *volumes = hr_alloc_data(mesh->vertices.count, sizeof *volumes, error);
    hr_status status = shells && volumes ? HR_OK : HR_NO_MEMORY;
    if (status == HR_OK) {
        uint32_t largest = find_largest_shell(mesh, shells, volumes);
        for (size_t i = 0; i < mesh->vertices.count; i++)
            shells[i] = shells[i] == largest;
        hr_keep_vertices(mesh, shells);
    }
    free(shells);
    free(volumes);
    return status;
}

void hr_keep_vertices(hr_mesh *mesh, uint32_t *kept)
{
    size_t vertex_count = 0, face_count = 0;
    for (size_t i = 0; i < mesh->vertices.count; i++) {
        mesh->vertices.items[vertex_count] = mesh->vertices.items[i];
        kept[i] = kept[i] ? (uint32_t)vertex_count++ : NONE;
    }
    for (size_t i = 0; i < mesh->faces.count; i++) {
        const uint32_t *v = mesh->faces.items[i].vertices;
        if (kept[v[0]] != NONE)
            mesh->faces.items[face_count++] = (hr_face){{kept[v[0]], kept[v[1]], kept[v[2]]}};
    }
    mesh->vertices.count = vertex_count;
    mesh->faces.count = face_count;
}

static hr_status trace(tracing *t, uint64_t memory, hr_mesh *mesh, hr_error *error)
{
    for (unsigned inside = 0; inside < HR_COUNT_OF(t->cases); inside++)
        t->cases[inside] = make_case(inside);
    trace_blocks(t);
    size_t vertices = t->edge_uses / 4, faces = t->face_count;
    t->known_size = vertices + 1;
    HR_TRY(hr_poisson_afford(t->solid->slot_count * HR_POISSON_NODES * sizeof(float) +
                                 vertices * (sizeof(hr_vertex) + sizeof(known_edge)) +
                                 faces * sizeof(hr_face),
                             memory, error));
    mesh->vertices.items = hr_alloc_data(vertices, sizeof(hr_vertex), error);
    mesh->faces.items = hr_alloc_data(faces, sizeof(hr_face), error);
    t->known = hr_alloc_data(t->known_size, sizeof *t->known, error);
    if (!mesh->vertices.items || !mesh->faces.items || !t->known)
        return HR_NO_MEMORY;
    mesh->vertices.capacity = vertices;
    mesh->faces.capacity = faces;
    memset(t->known, 0, t->known_size * sizeof *t->known);
    t->mesh = mesh;
    trace_blocks(t);
    return HR_OK;
}

hr_status hr_trace_surface(const hr_indicator *solid, uint64_t memory, hr_mesh *mesh,
                           hr_error *error)
{
    tracing t = {.solid = solid};
    hr_status status = trace(&t, memory, mesh, error);
    free(t.known);
    return status == HR_OK ? keep_largest_shell(mesh, error) : status;
}
