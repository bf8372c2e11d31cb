/* The pose graph, on walks through a grid of streets whose true poses are known. Its optimum is
 * held against a cost that is written here with 4×4 matrices. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/graph/graph.h"
#include "tests/kernels/check.h"

enum { TOWN = 7 }; /* crossings each way, a metre apart */

typedef struct {
    uint32_t count;
    int freedoms;
    double noise;     /* in deviations; 0 for exact edges, from a bent start */
    int wrong_edges;  /* they come last */
    uint32_t cut_off; /* no edge ties the poses from here on to the earlier ones; 0 for none */
} walk_kind;

typedef struct {
    walk_kind kind;
    hr_similarity *truth, *start;
    HR_LIST(hr_graph_edge) edges;
} walk;

static double deviation_of(int freedom)
{
    return freedom < 3 ? 0.02 : 0.01;
}

static hr_similarity disturbed(const hr_similarity *pose, int freedoms, double deviations,
                               hr_random *random)
{
    double change[HR_FREEDOMS] = {0};
    for (int i = 0; i < freedoms; i++)
        change[i] = deviations * deviation_of(i) * hr_random_between(random, -1, 1);
    return hr_similarity_changed(pose, change);
}

static hr_graph_edge *add_edge(walk *made, uint32_t from, uint32_t to, hr_random *random)
{
    hr_similarity seen = hr_similarity_between(&made->truth[from], &made->truth[to]);
    hr_graph_edge edge = {from, to, disturbed(&seen, made->kind.freedoms, made->kind.noise, random),
                          .is_doubtful = to != from + 1};
    for (int i = 0; i < HR_FREEDOMS; i++)
        for (int j = 0; j < HR_FREEDOMS; j++)
            edge.information.at[i][j] = (i == j ? 1 : 0.1) / (deviation_of(i) * deviation_of(j));
    HR_PUSH(made->edges, edge);
    return &made->edges.items[made->edges.count - 1];
}

static walk make_walk(walk_kind kind, hr_random *random)
{
    walk made = {kind, HR_NEW(hr_similarity, kind.count), HR_NEW(hr_similarity, kind.count), {0}};
    uint32_t last_visit[TOWN][TOWN] = {0};
    int place[2] = {0, 0};
    for (uint32_t i = 0; i < kind.count; i++) {
        hr_similarity upright = {hr_no_motion(), 1};
        made.truth[i] = disturbed(&upright, kind.freedoms, 40, random);
        made.truth[i].motion.shift = hr_vector_of(place[0], 0, place[1]);
        made.start[i] = made.truth[i];
        if (i > 0 && i != kind.cut_off) {
            hr_similarity step = add_edge(&made, i - 1, i, random)->measured;
            step = disturbed(&step, kind.freedoms, kind.noise > 0 ? 0 : 1, random);
            made.start[i] = hr_similarity_composed(&made.start[i - 1], &step);
        }
        uint32_t *earlier = &last_visit[place[0]][place[1]];
        if (*earlier > 0 && (i < kind.cut_off) == (*earlier < kind.cut_off))
            i % 2 ? add_edge(&made, *earlier, i, random) : add_edge(&made, i, *earlier, random);
        *earlier = i;
        int *moving = &place[hr_random_below(random, 2)];
        *moving += *moving == 0 || (*moving < TOWN - 1 && hr_random_below(random, 2)) ? 1 : -1;
    }
    for (int i = 0; i < kind.wrong_edges; i++) {
        uint32_t from = (uint32_t)hr_random_below(random, kind.count / 2);
        add_edge(&made, from, from + kind.count / 2, random)->measured.motion.shift.x += 9;
    }
    return made;
}

typedef struct {
    double at[3][4];
} affine;

static affine affine_of(const hr_similarity *pose)
{
    const hr_vector *r = pose->motion.rotation, t = pose->motion.shift;
    const double s = pose->scale;
    return (affine){{{s * r[0].x, s * r[0].y, s * r[0].z, t.x},
                     {s * r[1].x, s * r[1].y, s * r[1].z, t.y},
                     {s * r[2].x, s * r[2].y, s * r[2].z, t.z}}};
}

static double squared_scale(const affine *a)
{
    return a->at[0][0] * a->at[0][0] + a->at[1][0] * a->at[1][0] + a->at[2][0] * a->at[2][0];
}

/* a⁻¹ b */
static affine divided(affine a, affine b)
{
    affine made = {0};
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 4; j++)
            for (int k = 0; k < 3; k++)
                made.at[i][j] +=
                    a.at[k][i] * (b.at[k][j] - (j == 3 ? a.at[k][3] : 0)) / squared_scale(&a);
    return made;
}

/* Of the edges at one pose. */
static double cost_at(const hr_pose_graph *graph, uint32_t pose)
{
    double cost = 0;
    for (const hr_graph_edge *edge = graph->edges; edge < graph->edges + graph->edge_count;
         edge++) {
        if (edge->is_rejected || (edge->from != pose && edge->to != pose))
            continue;
        affine e = divided(affine_of(&edge->measured), divided(affine_of(&graph->poses[edge->from]),
                                                               affine_of(&graph->poses[edge->to])));
        double scale = sqrt(squared_scale(&e)), misfit = 0, residual[HR_FREEDOMS];
        for (int i = 0; i < 3; i++) {
            int j = (i + 1) % 3, k = (i + 2) % 3;
            residual[i] = e.at[i][3];
            residual[3 + i] = asin((e.at[k][j] - e.at[j][k]) / (2 * scale));
        }
        residual[6] = log(scale);
        for (int i = 0; i < graph->freedoms; i++)
            for (int j = 0; j < graph->freedoms; j++)
                misfit += residual[i] * edge->information.at[i][j] * residual[j];
        cost += edge->is_doubtful ? 9 * log1p(misfit / 9) : misfit;
    }
    return cost;
}

/* No pose gains from a move of a tenth of a deviation, along any of its freedoms. */
static bool is_optimum(const hr_pose_graph *graph, uint32_t cut_off)
{
    bool holds = true;
    for (uint32_t pose = 1; pose < graph->pose_count; pose++) {
        const hr_similarity found = graph->poses[pose];
        const double least = cost_at(graph, pose);
        for (int i = 0; i < 2 * graph->freedoms && pose != cut_off; i++) {
            double change[HR_FREEDOMS] = {0};
            change[i / 2] = (i % 2 ? 0.1 : -0.1) * deviation_of(i / 2);
            graph->poses[pose] = hr_similarity_changed(&found, change);
            holds &= cost_at(graph, pose) > least;
        }
        graph->poses[pose] = found;
    }
    return holds;
}

static void judge(checker *check, const walk *made, const hr_pose_graph *graph)
{
    const check_path *path = check->paths;
    double worst = 0;
    for (uint32_t i = 0; i < graph->pose_count; i++) {
        const hr_similarity *pose = &graph->poses[i];
        worst = fmax(worst, hr_length(hr_minus(pose->motion.shift, made->truth[i].motion.shift)));
        if (i == 0 || i == made->kind.cut_off)
            check_that(check, path,
                       memcmp((void *)pose, (void *)&made->start[i], sizeof *pose) == 0,
                       "a first pose has moved");
        if (graph->freedoms == HR_RIGID_FREEDOMS)
            check_that(check, path, pose->scale == 1, "a scale has changed");
    }
    check_that(check, path, worst < (made->kind.noise > 0 ? 1 : 1e-4), "a pose is %g m out", worst);
    check_that(check, path, is_optimum(graph, made->kind.cut_off), "is not the optimum");
    for (size_t i = 0; i < graph->edge_count; i++)
        check_that(check, path,
                   graph->edges[i].is_rejected == (i + made->kind.wrong_edges >= graph->edge_count),
                   "misjudges edge %zu", i);
}

static hr_pose_graph optimised(checker *check, const check_path *path, const walk *made)
{
    hr_pose_graph graph = {HR_NEW(hr_similarity, made->kind.count), made->kind.count,
                           HR_NEW(hr_graph_edge, made->edges.count + 1), made->edges.count,
                           made->kind.freedoms};
    memcpy(graph.poses, made->start, graph.pose_count * sizeof *graph.poses);
    for (size_t i = 0; i < graph.edge_count; i++)
        graph.edges[i] = made->edges.items[i];
    hr_error error = {""};
    check_that(check, path, hr_optimise_graph(&path->exec, &graph, &error) == HR_OK, "%s",
               error.text);
    return graph;
}

static void check_walk(checker *check, walk_kind kind)
{
    check_case(check, "%u poses, %d freedoms, noise %g, %d wrong edges", kind.count, kind.freedoms,
               kind.noise, kind.wrong_edges);
    walk made = make_walk(kind, &check->random);
    hr_pose_graph plain = optimised(check, check->paths, &made);
    judge(check, &made, &plain);
    for (const check_path *path = check->paths + 1; path < check->paths + check->path_count;
         path++) {
        hr_pose_graph other = optimised(check, path, &made);
        bool is_same =
            memcmp((void *)other.poses, (void *)plain.poses, kind.count * sizeof *plain.poses) == 0;
        check_that(check, path, is_same, "differs from the plain path");
        free(other.poses);
        free(other.edges);
    }
    free(plain.poses);
    free(plain.edges);
    free(made.edges.items);
    free(made.start);
    free(made.truth);
}

static void run(checker *check)
{
    for (int freedoms = HR_RIGID_FREEDOMS; freedoms <= HR_FREEDOMS; freedoms++) {
        const walk_kind kinds[] = {{1, freedoms, 1, 0, 0},   {2, freedoms, 0, 0, 0},
                                   {13, freedoms, 1, 0, 0},  {90, freedoms, 0, 0, 40},
                                   {150, freedoms, 0, 5, 0}, {300, freedoms, 1, 10, 0}};
        for (size_t i = 0; i < HR_COUNT_OF(kinds); i++)
            check_walk(check, kinds[i]);
    }
}

const kernel_check check_graph = {"graph", (const char *const[]){NULL}, run};
