#include "tests/support/sound_meshes.h"

#include <math.h>
#include <stdlib.h>

#include "lidar/building/poisson.h"
#include "tests/support/testing.h"

static double six_volumes(const hr_vertex *a, const hr_vertex *b, const hr_vertex *c,
                          const hr_vertex *d)
{
    return hr_arrow_dot(hr_normal_of(a, b, c), hr_arrow_between(a, d));
}

double volume_of(const hr_mesh *mesh)
{
    const hr_vertex *at = mesh->vertices.items;
    double sum = 0;
    for (size_t i = 0; i < mesh->faces.count; i++) {
        const uint32_t *v = mesh->faces.items[i].vertices;
        sum += six_volumes(at, &at[v[0]], &at[v[1]], &at[v[2]]);
    }
    return sum / 6;
}

/* Each vertex's faces, as the edges that face it. */
typedef HR_LIST(hr_face) fan;

static void assert_is_one_disc(const fan *f)
{
    assert_true(f->count >= 3);
    uint32_t first = f->items[0].vertices[0], at = first;
    for (size_t step = 0; step < f->count; step++) {
        assert_true(step == 0 || at != first);
        size_t i = 0;
        while (i < f->count && f->items[i].vertices[0] != at)
            i++;
        assert_true(i < f->count);
        at = f->items[i].vertices[1];
    }
    assert_int_equal(at, first);
}

static void assert_is_one_closed_manifold(const hr_mesh *mesh)
{
    size_t count = mesh->vertices.count, reached = 1;
    fan *fans = HR_NEW(fan, count);
    for (size_t i = 0; i < 3 * mesh->faces.count; i++) {
        const uint32_t *v = mesh->faces.items[i / 3].vertices;
        HR_PUSH(fans[v[i % 3]], (hr_face){{v[(i + 1) % 3], v[(i + 2) % 3]}});
    }
    uint32_t *queue = HR_NEW(uint32_t, count);
    bool *seen = HR_NEW(bool, count);
    seen[0] = true;
    for (size_t i = 0; i < reached; i++) {
        fan *f = &fans[queue[i]];
        assert_is_one_disc(f);
        for (size_t k = 0; k < f->count; k++) {
            uint32_t neighbour = f->items[k].vertices[0];
            if (!seen[neighbour])
                queue[reached++] = neighbour;
            seen[neighbour] = true;
        }
        free(f->items);
    }
    assert_int_equal(reached, count);
    free(fans);
    free(queue);
    free(seen);
}

static bool an_edge_pierces(const hr_vertex *at, const uint32_t *edges, const uint32_t *face)
{
    const hr_vertex *a = &at[face[0]], *b = &at[face[1]], *c = &at[face[2]];
    for (int i = 0; i < 3; i++) {
        const hr_vertex *p = &at[edges[i]], *q = &at[edges[(i + 1) % 3]];
        if (p == a || p == b || p == c || q == a || q == b || q == c ||
            six_volumes(a, b, c, p) * six_volumes(a, b, c, q) >= 0)
            continue;
        double ab = six_volumes(p, q, a, b);
        if (ab * six_volumes(p, q, b, c) > 0 && ab * six_volumes(p, q, c, a) > 0)
            return true;
    }
    return false;
}

/* Tries every pair of faces whose boxes overlap. */
static size_t count_crossings(const hr_mesh *mesh)
{
    const hr_vertex *at = mesh->vertices.items;
    const hr_face *faces = mesh->faces.items;
    hr_vertex *low = HR_NEW(hr_vertex, 2 * mesh->faces.count), *high = low + mesh->faces.count;
    size_t crossings = 0;
    for (size_t i = 0; i < mesh->faces.count; i++) {
        const uint32_t *v = faces[i].vertices;
        for (int k = 0; k < 3; k++) {
            low[i].at[k] = fmin(fmin(at[v[0]].at[k], at[v[1]].at[k]), at[v[2]].at[k]);
            high[i].at[k] = fmax(fmax(at[v[0]].at[k], at[v[1]].at[k]), at[v[2]].at[k]);
        }
        for (size_t j = 0; j < i; j++) {
            int k = 0;
            while (k < 3 && low[i].at[k] <= high[j].at[k] && low[j].at[k] <= high[i].at[k])
                k++;
            crossings += k == 3 && (an_edge_pierces(at, v, faces[j].vertices) ||
                                    an_edge_pierces(at, faces[j].vertices, v));
        }
    }
    free(low);
    return crossings;
}

void assert_is_sound(const hr_mesh *mesh)
{
    assert_is_one_closed_manifold(mesh);
    assert_true(volume_of(mesh) > 0);
    const hr_vertex *at = mesh->vertices.items;
    for (size_t i = 0; i < mesh->faces.count; i++) {
        const uint32_t *v = mesh->faces.items[i].vertices;
        hr_arrow normal = hr_normal_of(&at[v[0]], &at[v[1]], &at[v[2]]);
        assert_true(sqrt(hr_arrow_dot(normal, normal)) > 1e-4 * mesh->cell * mesh->cell);
    }
    assert_int_equal(count_crossings(mesh), 0);
}
