#include "kernels/graph/ordering.h"

#include <stdlib.h>

enum { LEAST_CORE = 12 };
static const uint32_t NO_PLACE = UINT32_MAX;

typedef HR_LIST(uint32_t) neighbours;

/* Each key is a number of neighbours above a pose. Those that are out of date stay in the heap. */
typedef HR_LIST(uint64_t) heap;

static void heap_push(heap *keys, uint64_t key)
{
    HR_PUSH(*keys, key);
    size_t at = keys->count - 1;
    for (; at > 0 && keys->items[(at - 1) / 2] > key; at = (at - 1) / 2)
        keys->items[at] = keys->items[(at - 1) / 2];
    keys->items[at] = key;
}

static uint64_t heap_pop(heap *keys)
{
    uint64_t least = keys->items[0], last = keys->items[--keys->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < keys->count; at = child) {
        child += child + 1 < keys->count && keys->items[child + 1] < keys->items[child];
        if (keys->items[child] >= last)
            break;
        keys->items[at] = keys->items[child];
    }
    keys->items[at] = last;
    return least;
}

static int compare_numbers(const void *a, const void *b)
{
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

static neighbours *list_neighbours(const hr_pose_graph *graph)
{
    neighbours *lists = HR_NEW(neighbours, graph->pose_count);
    for (const hr_graph_edge *edge = graph->edges; edge < graph->edges + graph->edge_count;
         edge++) {
        HR_PUSH(lists[edge->from], edge->to);
        HR_PUSH(lists[edge->to], edge->from);
    }
    for (neighbours *list = lists; list < lists + graph->pose_count; list++) {
        if (list->count == 0)
            continue;
        qsort(list->items, list->count, sizeof *list->items, compare_numbers);
        size_t kept = 1;
        for (size_t i = 1; i < list->count; i++)
            if (list->items[i] != list->items[kept - 1])
                list->items[kept++] = list->items[i];
        list->count = kept;
    }
    return lists;
}

/* The heir takes over the neighbours of a pose that is gone. */
static void inherit(neighbours *lists, uint32_t heir, uint32_t gone, neighbours *spare)
{
    const neighbours own = lists[heir], more = lists[gone];
    spare->count = 0;
    for (size_t i = 0, j = 0; i < own.count || j < more.count;) {
        uint32_t a = i < own.count ? own.items[i] : NO_PLACE;
        uint32_t b = j < more.count ? more.items[j] : NO_PLACE, next = HR_MIN(a, b);
        i += a == next;
        j += b == next;
        if (next != heir && next != gone)
            HR_PUSH(*spare, next);
    }
    lists[heir] = *spare;
    *spare = own;
}

/* Leaves poses in `rows`, not yet places. */
static void eliminate(neighbours *lists, hr_ordering *made)
{
    heap keys = {0};
    neighbours spare = {0};
    for (uint32_t pose = 0; pose < made->count; pose++)
        heap_push(&keys, (uint64_t)lists[pose].count << 32 | pose);
    while (made->count - made->sparse_count > LEAST_CORE) {
        uint64_t key = heap_pop(&keys), degree = key >> 32;
        uint32_t pose = (uint32_t)key;
        if (made->place_of[pose] != NO_PLACE || degree != lists[pose].count)
            continue;
        if (4 * degree >= 3 * (uint64_t)(made->count - made->sparse_count))
            break;
        made->place_of[pose] = made->sparse_count++;
        HR_PUSH(made->rows, pose);
        for (size_t i = 0; i < degree; i++) {
            uint32_t heir = lists[pose].items[i];
            HR_PUSH(made->rows, heir);
            inherit(lists, heir, pose, &spare);
            heap_push(&keys, (uint64_t)lists[heir].count << 32 | heir);
        }
        made->starts[made->sparse_count] = made->rows.count;
    }
    free(spare.items);
    free(keys.items);
}

hr_ordering hr_order_graph(const hr_pose_graph *graph)
{
    hr_ordering made = {.count = graph->pose_count,
                        .place_of = HR_NEW(uint32_t, graph->pose_count),
                        .starts = HR_NEW(size_t, graph->pose_count + 1)};
    for (uint32_t pose = 0; pose < made.count; pose++)
        made.place_of[pose] = NO_PLACE;
    neighbours *lists = list_neighbours(graph);
    eliminate(lists, &made);
    for (uint32_t pose = 0, next = made.sparse_count; pose < made.count; pose++) {
        if (made.place_of[pose] == NO_PLACE)
            made.place_of[pose] = next++;
        free(lists[pose].items);
    }
    free(lists);
    for (size_t i = 0; i < made.rows.count; i++)
        made.rows.items[i] = made.place_of[made.rows.items[i]];
    for (uint32_t place = 0; place < made.sparse_count; place++)
        qsort(made.rows.items + made.starts[place], made.starts[place + 1] - made.starts[place],
              sizeof(uint32_t), compare_numbers);
    return made;
}

void hr_ordering_free(hr_ordering *ordering)
{
    free(ordering->place_of);
    free(ordering->starts);
    free(ordering->rows.items);
}
