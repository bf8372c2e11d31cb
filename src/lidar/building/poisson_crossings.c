/* Finds faces that cut each other. Faces are sorted into buckets of space, and each pair whose
 * boxes overlap is tested in the bucket where the overlap begins. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lidar/building/poisson.h"

static const float BUCKET = 8, BOX_MARGIN = 1e-3F;

/* Open3D scales a pair of faces to a deviation of 1 along each axis, and then puts a vertex in the
 * other face's plane if it is within 1e-6 of it. A pair must be apart on either side of that. */
static const double SNAPS[] = {0, 0.7e-6, 1.4e-6};
static const double LEAST_GAP = 1e-7;

typedef struct {
    hr_vertex at[3];
} triangle;

static void standardise(triangle pair[2])
{
    for (int axis = 0; axis < 3; axis++) {
        double mean = 0, variance = 0;
        for (int i = 0; i < 6; i++)
            mean += pair[i / 3].at[i % 3].at[axis] / 6;
        for (int i = 0; i < 6; i++) {
            double off = pair[i / 3].at[i % 3].at[axis] -= mean;
            variance += off * off / 5;
        }
        double scale = 1 / (sqrt(variance) + 1e-12);
        for (int i = 0; i < 6; i++)
            pair[i / 3].at[i % 3].at[axis] *= scale;
    }
}

static int longest_axis(hr_arrow a)
{
    if (fabs(a.x) >= fabs(a.y) && fabs(a.x) >= fabs(a.z))
        return 0;
    return fabs(a.y) >= fabs(a.z) ? 1 : 2;
}

static double turn(const hr_vertex *a, const hr_vertex *b, const hr_vertex *c, int axis)
{
    hr_arrow normal = hr_normal_of(a, b, c);
    return (double[]){normal.x, normal.y, normal.z}[axis];
}

/* Seen along an axis, whether one of the first's edges has all of the second beyond it. */
static bool edge_divides(const triangle *first, const triangle *second, int axis)
{
    double sign = turn(&first->at[0], &first->at[1], &first->at[2], axis) > 0 ? 1 : -1;
    for (int i = 0; i < 3; i++) {
        int beyond = 0;
        while (beyond < 3 &&
               sign * turn(&first->at[i], &first->at[(i + 1) % 3], &second->at[beyond], axis) <
                   -LEAST_GAP)
            beyond++;
        if (beyond == 3)
            return true;
    }
    return false;
}

static bool overlap_in_plane(const triangle pair[2], int axis)
{
    return !edge_divides(&pair[0], &pair[1], axis) && !edge_divides(&pair[1], &pair[0], axis);
}

/* Where along an axis a triangle meets a plane that its vertices are these heights above. */
typedef struct {
    double low, high;
    bool lies_in_it;
} meeting;

static meeting meet_plane(const triangle *t, const double heights[3], double snap, int axis)
{
    double h[3];
    for (int i = 0; i < 3; i++)
        h[i] = fabs(heights[i]) < snap ? 0 : heights[i];
    meeting m = {INFINITY, -INFINITY, h[0] == 0 && h[1] == 0 && h[2] == 0};
    for (int i = 0; i < 3; i++) {
        int next = (i + 1) % 3;
        double at = t->at[i].at[axis];
        if (h[i] * h[next] < 0)
            at += (t->at[next].at[axis] - at) * h[i] / (h[i] - h[next]);
        else if (h[i] != 0)
            continue;
        m.low = HR_MIN(m.low, at);
        m.high = HR_MAX(m.high, at);
    }
    return m;
}

static bool strangers_cross(triangle pair[2])
{
    standardise(pair);
    hr_arrow normals[2];
    double heights[2][3], widest = SNAPS[HR_COUNT_OF(SNAPS) - 1];
    for (int i = 0; i < 2; i++) {
        const hr_vertex *plane = pair[!i].at;
        double *h = heights[i];
        normals[i] = hr_normal_of(&plane[0], &plane[1], &plane[2]);
        for (int k = 0; k < 3; k++)
            h[k] = hr_arrow_dot(normals[i], hr_arrow_between(plane, &pair[i].at[k]));
        if (HR_MIN(HR_MIN(h[0], h[1]), h[2]) > widest || HR_MAX(HR_MAX(h[0], h[1]), h[2]) < -widest)
            return false;
    }
    int axis = longest_axis(hr_arrow_cross(normals[0], normals[1]));
    for (size_t i = 0; i < HR_COUNT_OF(SNAPS); i++) {
        meeting a = meet_plane(&pair[0], heights[0], SNAPS[i], axis);
        meeting b = meet_plane(&pair[1], heights[1], SNAPS[i], axis);
        if (a.lies_in_it || b.lies_in_it
                ? overlap_in_plane(pair, longest_axis(normals[0]))
                : a.low <= b.high + LEAST_GAP && b.low <= a.high + LEAST_GAP)
            return true;
    }
    return false;
}

/* Whether the edge of `t` that faces its vertex `shared` goes through `other`. */
static bool far_edge_pierces(const triangle *t, int shared, const triangle *other)
{
    const hr_vertex *from = &t->at[(shared + 1) % 3], *to = &t->at[(shared + 2) % 3],
                    *at = other->at;
    hr_arrow normal = hr_normal_of(&at[0], &at[1], &at[2]);
    double side = hr_arrow_dot(normal, hr_arrow_between(at, to));
    if (hr_arrow_dot(normal, hr_arrow_between(at, from)) * side >= 0)
        return false;
    for (int i = 0; i < 3; i++)
        if (side * hr_arrow_dot(hr_normal_of(from, &at[i], &at[(i + 1) % 3]),
                                hr_arrow_between(from, to)) <
            0)
            return false;
    return true;
}

static bool is_floor(const triangle *t)
{
    return t->at[0].at[2] == 0 && t->at[1].at[2] == 0 && t->at[2].at[2] == 0;
}

static bool faces_cross(const hr_mesh *mesh, const hr_face *a, const hr_face *b)
{
    int shared = 0, in_a = 0, in_b = 0;
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++) {
            bool same = a->vertices[i] == b->vertices[j];
            shared += same;
            in_a += same * i;
            in_b += same * j;
        }
    if (shared > 1)
        return false;
    triangle pair[2];
    for (int i = 0; i < 3; i++) {
        pair[0].at[i] = mesh->vertices.items[a->vertices[i]];
        pair[1].at[i] = mesh->vertices.items[b->vertices[i]];
    }
    if (shared)
        return far_edge_pierces(&pair[0], in_a, &pair[1]) ||
               far_edge_pierces(&pair[1], in_b, &pair[0]);
    return is_floor(&pair[0]) && is_floor(&pair[1]) ? overlap_in_plane(pair, 2)
                                                    : strangers_cross(pair);
}

typedef struct {
    float low[3], high[3];
    uint32_t face;
    bool has_changed;
    uint8_t begins; /* a bit for each axis along which this is the box's first bucket */
} box;

typedef struct {
    const hr_mesh *mesh;
    box *boxes; /* for each face */
    int size[3];
    uint32_t *ends; /* of each bucket's faces */
    uint8_t *wanted;
    uint32_t *faces; /* NULL while counting */
} buckets;

static box box_of(const hr_mesh *mesh, const uint8_t *changed, uint32_t face)
{
    const uint32_t *v = mesh->faces.items[face].vertices;
    const hr_vertex *at = mesh->vertices.items;
    box made = {.face = face, .has_changed = changed[v[0]] | changed[v[1]] | changed[v[2]]};
    for (int axis = 0; axis < 3; axis++) {
        float low = (float)at[v[0]].at[axis], high = low;
        for (int k = 1; k < 3; k++) {
            float next = (float)at[v[k]].at[axis];
            low = HR_MIN(low, next);
            high = HR_MAX(high, next);
        }
        made.low[axis] = low - BOX_MARGIN;
        made.high[axis] = high + BOX_MARGIN;
    }
    return made;
}

static int bucket_along(float at)
{
    return (int)((at + 1.5F) / BUCKET);
}

static void sort_faces(buckets *b)
{
    for (uint32_t face = 0; face < b->mesh->faces.count; face++) {
        box around = b->boxes[face];
        for (int z = bucket_along(around.low[2]); z <= bucket_along(around.high[2]); z++)
            for (int y = bucket_along(around.low[1]); y <= bucket_along(around.high[1]); y++)
                for (int x = bucket_along(around.low[0]); x <= bucket_along(around.high[0]); x++) {
                    size_t bucket = ((size_t)z * b->size[1] + y) * b->size[0] + x;
                    if (b->faces)
                        b->faces[b->ends[bucket]] = face;
                    b->ends[bucket]++;
                    b->wanted[bucket] |= around.has_changed;
                }
    }
}

static int by_west_side(const void *a, const void *b)
{
    float first = ((const box *)a)->low[0], second = ((const box *)b)->low[0];
    return (first > second) - (first < second);
}

static void test_bucket(const buckets *b, size_t bucket, box *boxes, uint8_t *crossing)
{
    size_t first = bucket ? b->ends[bucket - 1] : 0, count = b->ends[bucket] - first;
    int place[3] = {(int)(bucket % b->size[0]), (int)(bucket / b->size[0] % b->size[1]),
                    (int)(bucket / b->size[0] / b->size[1])};
    for (size_t i = 0; i < count; i++) {
        boxes[i] = b->boxes[b->faces[first + i]];
        for (int axis = 0; axis < 3; axis++)
            boxes[i].begins |= (bucket_along(boxes[i].low[axis]) == place[axis]) << axis;
    }
    qsort(boxes, count, sizeof *boxes, by_west_side);
    const hr_face *faces = b->mesh->faces.items;
    for (const box *p = boxes; p < boxes + count; p++)
        for (const box *q = p + 1; q < boxes + count && q->low[0] <= p->high[0]; q++) {
            bool overlap = (p->low[1] <= q->high[1]) & (q->low[1] <= p->high[1]) &
                           (p->low[2] <= q->high[2]) & (q->low[2] <= p->high[2]) &
                           ((p->begins | q->begins) == 7);
            if (overlap && (p->has_changed || q->has_changed) &&
                faces_cross(b->mesh, &faces[HR_MIN(p->face, q->face)],
                            &faces[HR_MAX(p->face, q->face)]))
                crossing[p->face] = crossing[q->face] = true;
        }
}

static hr_status test_buckets(buckets *b, size_t count, uint8_t *crossing, hr_error *error)
{
    memset(b->ends, 0, count * sizeof *b->ends);
    memset(b->wanted, 0, count);
    sort_faces(b);
    uint32_t listed = 0, fullest = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t held = b->ends[i];
        b->ends[i] = listed;
        listed += held;
        fullest = HR_MAX(fullest, held);
    }
    b->faces = hr_alloc_data(listed, sizeof *b->faces, error);
    box *boxes = b->faces ? hr_alloc_data(fullest, sizeof *boxes, error) : NULL;
    if (!boxes)
        return HR_NO_MEMORY;
    sort_faces(b);
    for (size_t i = 0; i < count; i++)
        if (b->wanted[i])
            test_bucket(b, i, boxes, crossing);
    free(boxes);
    return HR_OK;
}

hr_status hr_find_crossings(const hr_mesh *mesh, const uint8_t *changed, uint8_t *crossing,
                            hr_error *error)
{
    buckets b = {.mesh = mesh, .boxes = hr_alloc_data(mesh->faces.count, sizeof *b.boxes, error)};
    if (!b.boxes)
        return HR_NO_MEMORY;
    float high[3] = {0};
    for (uint32_t face = 0; face < mesh->faces.count; face++) {
        b.boxes[face] = box_of(mesh, changed, face);
        for (int axis = 0; axis < 3; axis++)
            high[axis] = HR_MAX(high[axis], b.boxes[face].high[axis]);
    }
    size_t count = 1;
    for (int axis = 0; axis < 3; axis++) {
        b.size[axis] = bucket_along(high[axis]) + 1;
        count *= (size_t)b.size[axis];
    }
    memset(crossing, 0, mesh->faces.count);
    b.ends = hr_alloc_data(count, sizeof *b.ends, error);
    b.wanted = hr_alloc_data(count, sizeof *b.wanted, error);
    hr_status status = b.ends && b.wanted ? test_buckets(&b, count, crossing, error) : HR_NO_MEMORY;
    free(b.boxes);
    free(b.ends);
    free(b.wanted);
    free(b.faces);
    return status;
}
