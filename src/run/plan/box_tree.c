#include "run/plan/box_tree.h"

#include <stdlib.h>

enum { FAN_OUT = 8, CURVE_BITS = 30 };

bool hr_within_reach(hr_box a, hr_box b, double reach)
{
    return a.low[0] - b.high[0] <= reach && b.low[0] - a.high[0] <= reach &&
           a.low[1] - b.high[1] <= reach && b.low[1] - a.high[1] <= reach;
}

static uint64_t distance_along_curve(uint32_t x, uint32_t y)
{
    uint64_t distance = 0;
    for (int bit = CURVE_BITS - 1; bit >= 0; bit--) {
        uint32_t east = x >> bit & 1, north = y >> bit & 1;
        distance = distance << 2 | (3 * east ^ north);
        /* The two southern quadrants hold the curve mirrored in a diagonal. */
        uint32_t mirror = -east, swap = (x ^ y ^ mirror) & (north - 1);
        x ^= swap;
        y ^= swap;
    }
    return distance;
}

typedef struct {
    uint64_t distance;
    uint32_t record;
} placed;

static int compare_placed(const void *first, const void *second)
{
    const placed *a = first, *b = second;
    if (a->distance != b->distance)
        return a->distance < b->distance ? -1 : 1;
    return (a->record > b->record) - (a->record < b->record);
}

static hr_box member_box(const hr_box_tree *tree, size_t position)
{
    return tree->records[tree->order.items[position]].facts.probe.box;
}

static void sort_along_curve(hr_box_tree *tree)
{
    size_t count = tree->order.count;
    hr_box all = hr_box_empty();
    for (size_t i = 0; i < count; i++)
        all = hr_box_union(all, member_box(tree, i));
    double side = HR_MAX(HR_MAX(all.high[0] - all.low[0], all.high[1] - all.low[1]), 1);
    double scale = ((1U << CURVE_BITS) - 1) / side;
    placed *places = HR_NEW(placed, count);
    for (size_t i = 0; i < count; i++) {
        hr_box box = member_box(tree, i);
        double x = ((box.low[0] + box.high[0]) / 2 - all.low[0]) * scale;
        double y = ((box.low[1] + box.high[1]) / 2 - all.low[1]) * scale;
        places[i] = (placed){distance_along_curve((uint32_t)x, (uint32_t)y), tree->order.items[i]};
    }
    qsort(places, count, sizeof *places, compare_placed);
    for (size_t i = 0; i < count; i++)
        tree->order.items[i] = places[i].record;
    free(places);
}

/* Level -1 is the members themselves. */
static size_t count_at(const hr_box_tree *tree, int level)
{
    return level < 0 ? tree->order.count : tree->node_counts[level];
}

static hr_box box_at(const hr_box_tree *tree, int level, size_t position)
{
    return level < 0 ? member_box(tree, position) : tree->nodes[level][position];
}

void hr_box_tree_build(hr_box_tree *tree, const hr_record *records, hr_indices members)
{
    *tree = (hr_box_tree){.records = records, .order = members};
    sort_along_curve(tree);
    for (int level = 0; count_at(tree, level - 1) > FAN_OUT; level++, tree->levels++) {
        size_t below = count_at(tree, level - 1);
        tree->node_counts[level] = HR_DIVIDE_UP(below, FAN_OUT);
        hr_box *nodes = tree->nodes[level] = HR_NEW(hr_box, tree->node_counts[level]);
        for (size_t i = 0; i < below; i++) {
            hr_box so_far = i % FAN_OUT ? nodes[i / FAN_OUT] : hr_box_empty();
            nodes[i / FAN_OUT] = hr_box_union(so_far, box_at(tree, level - 1, i));
        }
    }
}

void hr_box_tree_free(hr_box_tree *tree)
{
    for (int level = 0; level < tree->levels; level++)
        free(tree->nodes[level]);
    free(tree->order.items);
    *tree = (hr_box_tree){0};
}

static void search(const hr_box_tree *tree, int level, size_t first, uint32_t record, double reach,
                   hr_indices *found)
{
    hr_box own = tree->records[record].facts.probe.box;
    size_t end = HR_MIN(first + FAN_OUT, count_at(tree, level));
    for (size_t i = first; i < end; i++) {
        if (!hr_within_reach(own, box_at(tree, level, i), reach))
            continue;
        if (level >= 0)
            search(tree, level - 1, i * FAN_OUT, record, reach, found);
        else if (tree->order.items[i] != record)
            HR_PUSH(*found, tree->order.items[i]);
    }
}

void hr_box_tree_near(const hr_box_tree *tree, uint32_t record, double reach, hr_indices *found)
{
    found->count = 0;
    if (!hr_box_is_empty(tree->records[record].facts.probe.box))
        search(tree, tree->levels - 1, 0, record, reach, found);
}
