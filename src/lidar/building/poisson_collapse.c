/* Sweeps over the vertices, and merges each into its nearest neighbour that lies close enough to
 * the planes of all the faces that the vertex stands for. No vertex moves. */
#include "lidar/building/poisson_collapse.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NEIGHBOURS = 14, WIDEST_RING = 32, RING_ROOM = 8, MOST_SWEEPS = 24 };
static const float LONGEST_EDGE = 24;
static const double LEAST_TURN_COSINE = 0.4, THINNEST = 0.04; /* a face's height over its length */

typedef enum { WAITING, GROWN, SETTLED, GONE } vertex_state;

/* Half-edge 3f + k runs from the k-th vertex of face f to the next. */
typedef struct {
    const hr_vertex *at;
    size_t vertex_count;
    uint32_t *starts, *twins; /* for each half-edge */
    uint32_t *leaving;        /* one of each vertex's half-edges */
    hr_quadric *quadrics;
    uint8_t *states;
    hr_collapses *plan;
    size_t ring_end;
} simplifier;

static uint32_t next_of(uint32_t edge)
{
    return edge % 3 == 2 ? edge - 2 : edge + 1;
}

static uint32_t previous_of(uint32_t edge)
{
    return edge % 3 == 0 ? edge + 2 : edge - 1;
}

/* `others` chains the half-edges that leave each vertex. */
static void find_twins(simplifier *s, size_t edge_count, uint32_t *others)
{
    memset(s->leaving, 0xff, s->vertex_count * sizeof *s->leaving);
    for (uint32_t edge = 0; edge < edge_count; edge++) {
        others[edge] = s->leaving[s->starts[edge]];
        s->leaving[s->starts[edge]] = edge;
    }
    for (uint32_t edge = 0; edge < edge_count; edge++) {
        uint32_t from = s->starts[edge], to = s->starts[next_of(edge)];
        if (from > to)
            continue;
        uint32_t twin = s->leaving[to];
        while (s->starts[next_of(twin)] != from)
            twin = others[twin];
        s->twins[edge] = twin;
        s->twins[twin] = edge;
    }
}

static inline void add_quadric(hr_quadric *sum, const hr_quadric *q, float times)
{
    sum->xx += times * q->xx;
    sum->yy += times * q->yy;
    sum->zz += times * q->zz;
    sum->xy += times * q->xy;
    sum->yz += times * q->yz;
    sum->zx += times * q->zx;
    for (int axis = 0; axis < 3; axis++)
        sum->b[axis] += times * q->b[axis];
    sum->c += times * q->c;
    sum->area += times * q->area;
}

/* The same planes, from a point that is `by` away. Its `c` is the sum of their squared distances.
 */
static inline hr_quadric moved(const hr_quadric *q, hr_arrow by)
{
    float x = (float)by.x, y = (float)by.y, z = (float)by.z;
    hr_quadric there = *q;
    there.b[0] += q->xx * x + q->xy * y + q->zx * z;
    there.b[1] += q->xy * x + q->yy * y + q->yz * z;
    there.b[2] += q->zx * x + q->yz * y + q->zz * z;
    there.c += (there.b[0] + q->b[0]) * x + (there.b[1] + q->b[1]) * y + (there.b[2] + q->b[2]) * z;
    return there;
}

void hr_find_quadrics(const hr_mesh *mesh, hr_quadric *quadrics)
{
    const hr_vertex *at = mesh->vertices.items;
    memset(quadrics, 0, mesh->vertices.count * sizeof *quadrics);
    for (size_t i = 0; i < mesh->faces.count; i++) {
        const uint32_t *v = mesh->faces.items[i].vertices;
        hr_arrow normal = hr_normal_of(&at[v[0]], &at[v[1]], &at[v[2]]);
        float x = (float)normal.x, y = (float)normal.y, z = (float)normal.z;
        float length = sqrtf(x * x + y * y + z * z), scale = 1 / length;
        hr_quadric plane = {x * x * scale, y * y * scale, z * z * scale, x * y * scale,
                            y * z * scale, z * x * scale, {0},           0,
                            length,        false};
        for (int k = 0; k < 3; k++)
            add_quadric(&quadrics[v[k]], &plane, 1);
    }
}

void hr_part_quadrics(const hr_mesh *mesh, hr_collapse collapse, hr_quadric *quadrics)
{
    const hr_vertex *at = mesh->vertices.items;
    hr_quadric there = moved(&quadrics[collapse.vertex],
                             hr_arrow_between(&at[collapse.vertex], &at[collapse.into]));
    add_quadric(&quadrics[collapse.into], &there, -1);
}

/* A vertex's neighbours, anticlockwise from outside. */
typedef struct {
    uint32_t centre;
    int count;
    uint32_t edges[WIDEST_RING], vertices[WIDEST_RING];
    hr_arrow arms[WIDEST_RING];
} ring;

static void find_ring(const simplifier *s, uint32_t vertex, ring *r)
{
    r->centre = vertex;
    r->count = 0;
    uint32_t edge = s->leaving[vertex];
    do {
        uint32_t neighbour = s->starts[next_of(edge)];
        r->edges[r->count] = edge;
        r->vertices[r->count] = neighbour;
        r->arms[r->count++] = hr_arrow_between(&s->at[vertex], &s->at[neighbour]);
        edge = s->twins[previous_of(edge)];
    } while (edge != s->leaving[vertex]);
}

/* The two vertices may share only the neighbours on either side of their edge. */
static bool stays_manifold(const simplifier *s, const ring *r, int target)
{
    int neighbours = 0, shared = 0;
    uint32_t first = s->twins[r->edges[target]], edge = first;
    do {
        uint32_t neighbour = s->starts[next_of(edge)];
        for (int i = 0; i < r->count; i++)
            shared += r->vertices[i] == neighbour;
        neighbours++;
        edge = s->twins[previous_of(edge)];
    } while (edge != first);
    int after = neighbours + r->count - 4;
    return shared == 2 && after >= 3 && after <= MOST_NEIGHBOURS;
}

static bool is_on_floor(const simplifier *s, uint32_t vertex)
{
    return s->at[vertex].at[2] == 0;
}

static hr_arrow minus(hr_arrow a, hr_arrow b)
{
    return (hr_arrow){a.x - b.x, a.y - b.y, a.z - b.z};
}

static double longest_squared(hr_arrow a, hr_arrow b)
{
    hr_arrow c = minus(a, b);
    return HR_MAX(HR_MAX(hr_arrow_dot(a, a), hr_arrow_dot(b, b)), hr_arrow_dot(c, c));
}

static bool faces_stay_sound(const simplifier *s, const ring *r, int target)
{
    bool lands = is_on_floor(s, r->vertices[target]) && !is_on_floor(s, r->centre);
    for (int step = 1; step + 1 < r->count; step++) {
        int i = target + step - (target + step >= r->count ? r->count : 0);
        int j = i + 1 < r->count ? i + 1 : 0;
        hr_arrow a = minus(r->arms[i], r->arms[target]), b = minus(r->arms[j], r->arms[target]);
        hr_arrow before = hr_arrow_cross(r->arms[i], r->arms[j]), after = hr_arrow_cross(a, b);
        double agreement = hr_arrow_dot(before, after), longest = longest_squared(a, b);
        double was = hr_arrow_dot(before, before), is = hr_arrow_dot(after, after);
        if (agreement <= 0 || longest > LONGEST_EDGE * LONGEST_EDGE ||
            agreement * agreement < LEAST_TURN_COSINE * LEAST_TURN_COSINE * was * is)
            return false;
        if (is < THINNEST * THINNEST * longest * longest) {
            double longest_before = longest_squared(r->arms[i], r->arms[j]);
            if (is * longest_before * longest_before < was * longest * longest)
                return false;
        }
        if (lands && is_on_floor(s, r->vertices[i]) && is_on_floor(s, r->vertices[j]))
            return false;
    }
    return true;
}

static void join(simplifier *s, uint32_t edge, uint32_t twin)
{
    s->twins[edge] = twin;
    s->twins[twin] = edge;
    s->leaving[s->starts[edge]] = edge;
    s->leaving[s->starts[twin]] = twin;
}

static void collapse(simplifier *s, const ring *r, int target)
{
    uint32_t into = r->vertices[target], edge = r->edges[target], back = s->twins[edge];
    for (int i = 0; i < r->count; i++) {
        s->starts[r->edges[i]] = into;
        s->plan->rings[s->ring_end++] = r->vertices[i];
        if (s->states[r->vertices[i]] == SETTLED)
            s->states[r->vertices[i]] = WAITING;
    }
    join(s, s->twins[next_of(edge)], s->twins[previous_of(edge)]);
    join(s, s->twins[next_of(back)], s->twins[previous_of(back)]);
    hr_quadric there = moved(&s->quadrics[r->centre], r->arms[target]);
    add_quadric(&s->quadrics[into], &there, 1);
    s->states[r->centre] = GONE;
    s->states[into] = GROWN;
    s->plan->collapses[s->plan->count++] = (hr_collapse){r->centre, into, (uint32_t)s->ring_end};
}

static void try_vertex(simplifier *s, uint32_t vertex, float tolerance)
{
    ring r;
    find_ring(s, vertex, &r);
    s->states[vertex] = SETTLED;
    const hr_quadric *q = &s->quadrics[vertex];
    float allowed = tolerance * tolerance * q->area, costs[WIDEST_RING];
    for (int i = 0; i < r.count; i++) {
        float error = moved(q, r.arms[i]).c;
        bool can = error <= allowed && (!is_on_floor(s, vertex) || is_on_floor(s, r.vertices[i]));
        costs[i] =
            can ? (float)hr_arrow_dot(r.arms[i], r.arms[i]) * (error + 0.1F * allowed) : INFINITY;
    }
    for (;;) {
        int best = 0;
        for (int i = 1; i < r.count; i++)
            best = costs[i] < costs[best] ? i : best;
        if (costs[best] == INFINITY)
            return;
        if (faces_stay_sound(s, &r, best) && stays_manifold(s, &r, best)) {
            collapse(s, &r, best);
            return;
        }
        costs[best] = INFINITY;
    }
}

/* A vertex that has taken in another waits for the next sweep, so the mesh coarsens evenly. */
static void sweep(simplifier *s, float tolerance)
{
    size_t room = s->vertex_count * RING_ROOM;
    for (uint32_t vertex = 0; vertex < s->vertex_count; vertex++)
        if (s->states[vertex] == WAITING && !s->quadrics[vertex].is_pinned &&
            s->ring_end + WIDEST_RING <= room)
            try_vertex(s, vertex, tolerance);
    for (size_t vertex = 0; vertex < s->vertex_count; vertex++)
        s->states[vertex] = s->states[vertex] == GROWN ? WAITING : s->states[vertex];
}

hr_status hr_plan_collapses(const hr_mesh *mesh, float tolerance, hr_quadric *quadrics,
                            hr_collapses *plan, hr_error *error)
{
    size_t vertices = mesh->vertices.count, edges = 3 * mesh->faces.count;
    plan->collapses = hr_alloc_data(vertices, sizeof *plan->collapses, error);
    plan->rings = hr_alloc_data(HR_MAX(vertices * RING_ROOM, edges), sizeof *plan->rings, error);
    simplifier s = {.at = mesh->vertices.items,
                    .vertex_count = vertices,
                    .starts = hr_alloc_data(edges, sizeof *s.starts, error),
                    .twins = hr_alloc_data(edges, sizeof *s.twins, error),
                    .leaving = hr_alloc_data(vertices, sizeof *s.leaving, error),
                    .quadrics = quadrics,
                    .states = hr_alloc_data(vertices, sizeof *s.states, error),
                    .plan = plan};
    bool allocated = plan->collapses && plan->rings && s.starts && s.twins && s.leaving && s.states;
    if (allocated) {
        memcpy(s.starts, mesh->faces.items, edges * sizeof *s.starts);
        memset(s.states, WAITING, vertices);
        find_twins(&s, edges, plan->rings);
        for (int i = 0; i < MOST_SWEEPS; i++) {
            size_t before = plan->count;
            sweep(&s, tolerance);
            if (plan->count == before)
                break;
        }
    }
    free(s.starts);
    free(s.twins);
    free(s.leaving);
    free(s.states);
    return allocated ? HR_OK : HR_NO_MEMORY;
}
