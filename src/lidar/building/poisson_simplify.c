/* Carries out a plan of collapses, less those that make faces cross. The mesh that the plan starts
 * from has no crossings, so taking collapses back always ends in one that has none. That
 * can undo much around a crossing, so the vertex at fault is pinned and a new plan is made. */
#include <stdlib.h>
#include <string.h>

#include "lidar/building/poisson_collapse.h"

/* Where a vertex ends up. */
typedef struct {
    uint32_t vertex;
    uint32_t moved_by; /* one more than the last collapse that moved it, or 0 */
} fate;

typedef struct {
    const hr_mesh *full;
    hr_quadric *quadrics;
    hr_collapses plan;
    uint8_t *withdrawn; /* for each collapse; NEWLY until those that rest on it have followed */
    fate *fates;
    uint8_t *changed;  /* for each vertex: since the faces were last tested */
    hr_mesh simple;    /* with all the full one's vertices */
    uint32_t *made_by; /* for each of its faces, as `moved_by` */
    uint8_t *crossing;
} outcome;

enum { KEPT, NEWLY, EARLIER };
enum { MOST_PLANS = 6 };

static void carry_out(outcome *o)
{
    for (uint32_t i = 0; i < o->full->vertices.count; i++)
        o->fates[i] = (fate){i, 0};
    for (uint32_t i = (uint32_t)o->plan.count; i-- > 0;) {
        hr_collapse collapse = o->plan.collapses[i];
        fate end = o->fates[collapse.into];
        if (o->withdrawn[i] == KEPT)
            o->fates[collapse.vertex] = (fate){end.vertex, HR_MAX(end.moved_by, i + 1)};
    }
    size_t count = 0;
    for (size_t i = 0; i < o->full->faces.count; i++) {
        const uint32_t *v = o->full->faces.items[i].vertices;
        fate a = o->fates[v[0]], b = o->fates[v[1]], c = o->fates[v[2]];
        o->simple.faces.items[count] = (hr_face){{a.vertex, b.vertex, c.vertex}};
        o->made_by[count] = HR_MAX(HR_MAX(a.moved_by, b.moved_by), c.moved_by);
        count += (a.vertex != b.vertex) & (b.vertex != c.vertex) & (c.vertex != a.vertex);
    }
    o->simple.faces.count = count;
}

/* Takes back the collapses that made the crossing faces, and the later ones that were judged by
 * what those left. Says whether there were any. */
static bool withdraw(outcome *o)
{
    size_t first = o->plan.count;
    for (size_t i = 0; i < o->simple.faces.count; i++)
        if (o->crossing[i] && o->made_by[i]) {
            o->withdrawn[o->made_by[i] - 1] = NEWLY;
            o->quadrics[o->plan.collapses[o->made_by[i] - 1].vertex].is_pinned = true;
            first = HR_MIN(first, o->made_by[i] - 1);
        }
    memset(o->changed, 0, o->full->vertices.count);
    for (size_t i = first; i < o->plan.count; i++) {
        const hr_collapse *collapse = &o->plan.collapses[i];
        if (o->withdrawn[i] == EARLIER ||
            (o->withdrawn[i] == KEPT && !o->changed[collapse->vertex] &&
             !o->changed[collapse->into]))
            continue;
        o->withdrawn[i] = EARLIER;
        o->changed[collapse->vertex] = true;
        for (uint32_t k = i ? collapse[-1].ring_end : 0; k < collapse->ring_end; k++)
            o->changed[o->plan.rings[k]] = true;
    }
    return first < o->plan.count;
}

static hr_status settle(outcome *o, hr_error *error)
{
    size_t vertices = o->full->vertices.count, faces = o->full->faces.count;
    o->withdrawn = hr_alloc_data(o->plan.count, sizeof *o->withdrawn, error);
    o->fates = hr_alloc_data(vertices, sizeof *o->fates, error);
    o->changed = hr_alloc_data(vertices, sizeof *o->changed, error);
    o->simple.faces.items = hr_alloc_data(faces, sizeof(hr_face), error);
    o->made_by = hr_alloc_data(faces, sizeof *o->made_by, error);
    o->crossing = hr_alloc_data(faces, sizeof *o->crossing, error);
    if (!o->withdrawn || !o->fates || !o->changed || !o->simple.faces.items || !o->made_by ||
        !o->crossing)
        return HR_NO_MEMORY;
    o->simple.vertices = o->full->vertices;
    memset(o->withdrawn, KEPT, o->plan.count);
    memset(o->changed, false, vertices);
    for (size_t i = 0; i < o->plan.count; i++)
        o->changed[o->plan.collapses[i].into] = true;
    do {
        carry_out(o);
        HR_TRY(hr_find_crossings(&o->simple, o->changed, o->crossing, error));
    } while (withdraw(o));
    return HR_OK;
}

/* Meshes are kept until their tile is written, so the room that they no longer need is given up. */
static void *shrunk(void *items, size_t count, size_t size, size_t *capacity)
{
    void *smaller = reallocarray(items, HR_MAX(count, 1), size);
    *capacity = count;
    return smaller ? smaller : items;
}

/* Returns how many collapses were taken back. */
static size_t adopt(const outcome *o, hr_mesh *mesh)
{
    size_t withdrawn = 0, count = 0;
    for (size_t i = o->plan.count; i-- > 0;)
        if (o->withdrawn[i] != KEPT) {
            hr_part_quadrics(mesh, o->plan.collapses[i], o->quadrics);
            withdrawn++;
        }
    uint32_t *kept = o->plan.rings;
    for (size_t i = 0; i < mesh->vertices.count; i++) {
        kept[i] = o->fates[i].vertex == i;
        if (kept[i])
            o->quadrics[count++] = o->quadrics[i];
    }
    mesh->faces.count = o->simple.faces.count;
    memcpy(mesh->faces.items, o->simple.faces.items, mesh->faces.count * sizeof(hr_face));
    hr_keep_vertices(mesh, kept);
    return withdrawn;
}

static hr_status simplify_once(hr_mesh *mesh, float tolerance, hr_quadric *quadrics,
                               size_t *withdrawn, hr_error *error)
{
    outcome o = {.full = mesh, .quadrics = quadrics};
    hr_status status = hr_plan_collapses(mesh, tolerance, quadrics, &o.plan, error);
    if (status == HR_OK)
        status = settle(&o, error);
    if (status == HR_OK)
        *withdrawn = adopt(&o, mesh);
    free(o.plan.collapses);
    free(o.plan.rings);
    free(o.withdrawn);
    free(o.fates);
    free(o.changed);
    free(o.simple.faces.items);
    free(o.made_by);
    free(o.crossing);
    return status;
}

hr_status hr_simplify(hr_mesh *mesh, float tolerance, uint64_t memory, hr_error *error)
{
    size_t vertex_bytes = sizeof(hr_vertex) + sizeof(hr_quadric) + HR_COLLAPSE_VERTEX_BYTES;
    HR_TRY(hr_poisson_afford(mesh->vertices.capacity * vertex_bytes +
                                 mesh->faces.capacity * (sizeof(hr_face) + HR_COLLAPSE_FACE_BYTES),
                             memory, error));
    hr_quadric *quadrics = hr_alloc_data(mesh->vertices.count, sizeof *quadrics, error);
    if (!quadrics)
        return HR_NO_MEMORY;
    hr_find_quadrics(mesh, quadrics);
    hr_status status = HR_OK;
    size_t withdrawn = SIZE_MAX;
    for (int i = 0; i < MOST_PLANS && status == HR_OK && withdrawn > mesh->vertices.count / 16; i++)
        status = simplify_once(mesh, tolerance, quadrics, &withdrawn, error);
    free(quadrics);
    mesh->vertices.items = shrunk(mesh->vertices.items, mesh->vertices.count, sizeof(hr_vertex),
                                  &mesh->vertices.capacity);
    mesh->faces.items =
        shrunk(mesh->faces.items, mesh->faces.count, sizeof(hr_face), &mesh->faces.capacity);
    return status;
}
