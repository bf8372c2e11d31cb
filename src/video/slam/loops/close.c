/* From revisits to placements: brings the pieces into one world, and optimises the pose graph. */
#include <stdlib.h>

#include "video/slam/loops/search.h"

enum { WITNESS_REACH = 8 }; /* revisits on either side that may bear a join out */

static const double MOST_TRUST = 100;

typedef struct {
    const hr_revisit *revisit;
    uint32_t support; /* features, of it and of the revisits that agree with it */
} join;

static int compare_joins(const void *left, const void *right)
{
    const join *a = left, *b = right;
    if (a->support != b->support)
        return a->support > b->support ? -1 : 1;
    return (a->revisit > b->revisit) - (a->revisit < b->revisit);
}

static uint32_t support_of(const hr_route *route, const hr_revisits *revisits, size_t at)
{
    const hr_keyframe *each = route->keyframes->each;
    const hr_revisit *own = &revisits->items[at];
    uint32_t support = 0;
    for (size_t i = at - HR_MIN(at, WITNESS_REACH); i <= at + WITNESS_REACH && i < revisits->count;
         i++) {
        const hr_revisit *other = &revisits->items[i];
        if (each[other->edge.from].piece == each[own->edge.from].piece &&
            each[other->edge.to].piece == each[own->edge.to].piece &&
            hr_revisit_disagreement(route, own, other) < HR_MOST_DISAGREEMENT)
            support += other->agreeing;
    }
    return support;
}

/* Moves the later of the edge's two parts so that the edge holds, and makes them one. */
static void merge_parts(const hr_pose_graph *graph, uint32_t *firsts, const hr_graph_edge *edge)
{
    const uint32_t a = firsts[edge->from], b = firsts[edge->to];
    if (a == b)
        return;
    hr_similarity wanted = hr_similarity_composed(&graph->poses[edge->from], &edge->measured);
    hr_similarity back = hr_similarity_inverted(&graph->poses[edge->to]);
    hr_similarity move = hr_similarity_composed(&wanted, &back);
    if (b < a)
        move = hr_similarity_inverted(&move);
    move.motion = hr_straightened(move.motion);
    for (uint32_t k = HR_MAX(a, b); k < graph->pose_count; k++) {
        if (firsts[k] == HR_MAX(a, b)) {
            firsts[k] = HR_MIN(a, b);
            graph->poses[k] = hr_similarity_composed(&move, &graph->poses[k]);
        }
    }
}

/* The best supported joins go first. The graph has only odometry's edges so far. */
static void join_pieces(const hr_route *route, const hr_revisits *revisits,
                        const hr_pose_graph *graph, uint32_t *firsts)
{
    hr_find_graph_parts(graph, firsts);
    join *joins = HR_NEW(join, revisits->count);
    size_t count = 0;
    for (size_t i = 0; i < revisits->count; i++)
        if (firsts[revisits->items[i].edge.from] != firsts[revisits->items[i].edge.to])
            joins[count++] = (join){&revisits->items[i], support_of(route, revisits, i)};
    qsort(joins, count, sizeof *joins, compare_joins);
    for (size_t i = 0; i < count; i++)
        merge_parts(graph, firsts, &joins[i].revisit->edge);
    free(joins);
}

/* The drift that a loop is allowed is generous. Where the loops show far less, odometry's edges are
 * weighted up to match, so that the loops' own errors do not bend a good path. */
static void trust_odometry(const hr_route *route, const hr_revisits *revisits,
                           const hr_pose_graph *graph)
{
    const hr_keyframe *each = route->keyframes->each;
    double worst = 1 / MOST_TRUST;
    for (size_t i = 0; i < revisits->count; i++) {
        const hr_graph_edge *edge = &revisits->items[i].edge;
        bool is_join = each[edge->from].piece != each[edge->to].piece;
        double surprise = is_join ? 1 : hr_route_surprise(route, edge);
        worst = HR_MAX(worst, HR_MIN(surprise, 1));
    }
    for (size_t i = 0; i < graph->edge_count; i++)
        for (int j = 0; j < HR_FREEDOMS; j++)
            graph->edges[i].information.at[j][j] /= worst;
}

/* The revisits' edges are the graph's last. A part without one keeps odometry's own bits. */
static void report(const hr_route *route, const hr_revisits *revisits, const hr_pose_graph *graph,
                   const uint32_t *firsts, hr_placement *placements, hr_loops *loops)
{
    const hr_graph_edge *edges = graph->edges + graph->edge_count - revisits->count;
    bool *has_loop = HR_NEW(bool, graph->pose_count);
    for (size_t i = 0; i < revisits->count; i++) {
        if (edges[i].is_rejected)
            continue;
        HR_PUSH(*loops, (hr_loop){edges[i].from, edges[i].to, revisits->items[i].agreeing});
        has_loop[firsts[edges[i].from]] = true;
    }
    for (uint32_t k = 0; k < graph->pose_count; k++) {
        if (!has_loop[firsts[k]] || firsts[k] == k)
            continue;
        const hr_keyframe *first = &route->keyframes->each[firsts[k]];
        hr_similarity seen = hr_similarity_between(&graph->poses[firsts[k]], &graph->poses[k]);
        placements[k] =
            (hr_placement){first->piece, hr_composed(&first->pose, &seen.motion), seen.scale};
    }
    free(has_loop);
}

static hr_status place_keyframes(const hr_exec *exec, const hr_route *route,
                                 const hr_revisits *revisits, hr_placement *placements,
                                 hr_loops *loops, hr_error *error)
{
    const hr_keyframe *each = route->keyframes->each;
    const uint32_t count = (uint32_t)route->keyframes->count;
    hr_pose_graph graph = {HR_NEW(hr_similarity, count), count,
                           HR_NEW(hr_graph_edge, count + revisits->count), 0, route->freedoms};
    uint32_t *firsts = HR_NEW(uint32_t, count);
    for (uint32_t k = 0; k < count; k++) {
        graph.poses[k] = (hr_similarity){each[k].pose, 1};
        if (k > 0 && each[k - 1].piece == each[k].piece)
            graph.edges[graph.edge_count++] = hr_route_step(route, k);
    }
    trust_odometry(route, revisits, &graph);
    join_pieces(route, revisits, &graph, firsts);
    for (size_t i = 0; i < revisits->count; i++)
        graph.edges[graph.edge_count++] = revisits->items[i].edge;
    hr_status status = hr_optimise_graph(exec, &graph, error);
    if (status == HR_OK) {
        hr_find_graph_parts(&graph, firsts);
        report(route, revisits, &graph, firsts, placements, loops);
    }
    free(firsts);
    free(graph.edges);
    free(graph.poses);
    return status;
}

hr_status hr_close_loops(const hr_exec *exec, const hr_keyframes *keyframes,
                         hr_placement *placements, hr_loops *loops, hr_error *error)
{
    if (keyframes->count < 2)
        return HR_OK;
    hr_route route = hr_route_of(keyframes);
    hr_revisits revisits = {0};
    hr_status status = hr_find_revisits(exec, &route, &revisits, error);
    if (status == HR_OK && revisits.count > 0)
        status = place_keyframes(exec, &route, &revisits, placements, loops, error);
    free(revisits.items);
    hr_route_free(&route);
    return status;
}
