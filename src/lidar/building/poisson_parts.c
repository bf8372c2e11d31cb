/* A search over the floor that crosses as few nodes outside the solid as it can, and then makes
 * those part of it. */
#include <stdlib.h>
#include <string.h>

#include "lidar/building/poisson.h"

/* Nodes no farther than this outside a footprint are connected, however narrow it is. */
static const float REACH = 0.75F, JUST_INSIDE = 0.1F;

#define NONE UINT32_MAX

typedef struct {
    uint32_t width;
    const hr_column *columns;
    hr_indicator *solid;
    uint32_t *came_from;
    uint32_t *nodes; /* those inside are a stack at its end, and those outside a queue */
    size_t stack, head, tail;
} search;

static size_t place_of(const search *s, uint32_t node)
{
    return hr_indicator_node(s->solid, (int)(node % s->width), (int)(node / s->width), 0);
}

static bool is_inside(const search *s, uint32_t node)
{
    return s->solid->values[place_of(s, node)] > 0;
}

static void reach(search *s, uint32_t node, uint32_t from)
{
    if (s->came_from[node] != NONE || s->columns[node].depth < -REACH)
        return;
    s->came_from[node] = from;
    if (!is_inside(s, node)) {
        if (place_of(s, node) / HR_POISSON_NODES >= HR_POISSON_SOLVED)
            s->nodes[s->tail++] = node;
        return;
    }
    s->nodes[--s->stack] = node;
    for (; !is_inside(s, from); from = s->came_from[from])
        s->solid->values[place_of(s, from)] = JUST_INSIDE;
}

hr_status hr_join_parts(const hr_mass *mass, hr_indicator *solid, hr_error *error)
{
    const hr_mesh_grid *grid = &mass->grid;
    const hr_column *columns = mass->columns;
    size_t count = (size_t)grid->nodes[0] * (size_t)grid->nodes[1];
    uint32_t *memory = hr_alloc_data(count, 2 * sizeof *memory, error);
    if (!memory)
        return HR_NO_MEMORY;
    memset(memory, 0xff, count * sizeof *memory);
    search s = {(uint32_t)grid->nodes[0], columns, solid, memory, memory + count, count, 0, 0};
    for (uint32_t node = 0; node < count && s.stack == count; node++)
        if (columns[node].depth >= -REACH && is_inside(&s, node))
            reach(&s, node, node);
    while (s.stack < count || s.head < s.tail) {
        uint32_t node = s.stack < count ? s.nodes[s.stack++] : s.nodes[s.head++];
        reach(&s, node - 1, node);
        reach(&s, node + 1, node);
        reach(&s, node - s.width, node);
        reach(&s, node + s.width, node);
    }
    free(memory);
    return HR_OK;
}
