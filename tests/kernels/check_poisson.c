/* The reference solves the same least squares on the whole grid in doubles, by over-relaxation,
 * with every sample's own shares: no blocks, levels, merging or fixed point. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/poisson/poisson.h"
#include "tests/kernels/check.h"

/* Half an ellipsoid, on the mirror. */
typedef struct {
    int blocks[3];
    double centre[2], radii[3];
    double noise; /* of the samples' heights */
} dome;

typedef HR_LIST(hr_poisson_sample) sample_list;

/* Rings of samples, each with the normal of the patch that it stands for. */
static sample_list sample_dome(const dome *d, hr_random *random)
{
    sample_list samples = {0};
    const double *r = d->radii;
    double largest = fmax(fmax(r[0], r[1]), r[2]);
    int rings = (int)(2.4 * largest);
    for (int ring = 0; ring < rings; ring++) {
        double rise = M_PI / 2 / rings, up = sin((ring + 0.5) * rise), out = sqrt(1 - up * up);
        int count = 4 + (int)(9 * largest * out);
        for (int i = 0; i < count; i++) {
            double angle = 2 * M_PI * i / count + ring, patch = rise * out * 2 * M_PI / count;
            double x = out * cos(angle), y = out * sin(angle);
            double n[3] = {x * r[1] * r[2] * patch, y * r[0] * r[2] * patch,
                           up * r[0] * r[1] * patch};
            double z = r[2] * up - 0.5 + hr_random_between(random, -d->noise, d->noise);
            HR_PUSH(samples,
                    (hr_poisson_sample){{(float)(d->centre[0] + r[0] * x),
                                         (float)(d->centre[1] + r[1] * y), (float)fmax(z, 0)},
                                        {(float)n[0], (float)n[1], (float)n[2]},
                                        (float)(4 * hypot(hypot(n[0], n[1]), n[2]))});
        }
    }
    return samples;
}

static double value_at(const hr_indicator *f, int x, int y, int z)
{
    return f->values[hr_indicator_node(f, x, y, z)];
}

/* Returns how many nodes more than a quarter of a cell from the dome are on its wrong side. */
static int count_wrong_sides(const dome *d, const hr_indicator *f)
{
    int wrong = 0;
    for (int z = 0; z < HR_POISSON_SIDE * f->blocks[2]; z++)
        for (int y = 0; y < HR_POISSON_SIDE * f->blocks[1]; y++)
            for (int x = 0; x < HR_POISSON_SIDE * f->blocks[0]; x++) {
                double off[3] = {x - d->centre[0], y - d->centre[1], z + 0.5}, size = 0, slope = 0;
                for (int axis = 0; axis < 3; axis++) {
                    double scaled = off[axis] / d->radii[axis];
                    size += scaled * scaled;
                    slope += scaled * scaled / (d->radii[axis] * d->radii[axis]);
                }
                double outside = (sqrt(size) - 1) * sqrt(size / slope),
                       value = value_at(f, x, y, z);
                wrong += fabs(outside) > 0.25 + d->noise && !(outside * value < 0);
            }
    return wrong;
}

enum { SIDE = 24, NODES = SIDE * SIDE * SIDE };

static double tent(double distance)
{
    return fmax(1 - fabs(distance), 0);
}

/* The normal equations: a node's coefficients for the 27 around it, and its right side. */
typedef struct {
    double around[27], right;
} equation;

static int node_of(const int at[3])
{
    return (at[2] * SIDE + at[1]) * SIDE + at[0];
}

static void add_sample(equation *equations, const hr_poisson_sample *s)
{
    for (int i = 0; i < 64; i++) {
        int at[3] = {(int)s->at[0] - 1 + i % 4, (int)s->at[1] - 1 + i / 4 % 4,
                     (int)s->at[2] - 1 + i / 16};
        if (at[2] < 0)
            continue;
        double off[3] = {at[0] - s->at[0], at[1] - s->at[1], at[2] - s->at[2]};
        equation *e = &equations[node_of(at)];
        for (int axis = 0; axis < 3; axis++) {
            double below = axis == 2 && at[2] == 0 ? 0 : tent(off[axis] - 0.5);
            e->right += s->normal[axis] * (tent(off[axis] + 0.5) - below) *
                        tent(off[(axis + 1) % 3]) * tent(off[(axis + 2) % 3]);
        }
        for (int j = 0; j < 27; j++) {
            int step[3] = {j % 3 - 1, j / 3 % 3 - 1, j / 9 - 1};
            double term = s->weight;
            for (int axis = 0; axis < 3; axis++)
                term *= tent(off[axis]) * tent(off[axis] + step[axis]);
            e->around[j] += term;
        }
    }
}

static double reference_at(const double *values, int x, int y, int z)
{
    if (x < 0 || y < 0 || x >= SIDE || y >= SIDE || z >= SIDE)
        return -0.5;
    return values[node_of((int[]){x, y, HR_MAX(z, 0)})];
}

static double *solve_reference(const sample_list *samples)
{
    equation *equations = HR_NEW(equation, NODES);
    double *values = HR_NEW(double, NODES);
    for (size_t i = 0; i < samples->count; i++)
        add_sample(equations, &samples->items[i]);
    for (int node = 0; node < NODES; node++)
        for (int j = 0; j < 27; j++) {
            int steps = abs(j % 3 - 1) + abs(j / 3 % 3 - 1) + abs(j / 9 - 1);
            equations[node].around[j] += steps == 0 ? 6 : -(steps == 1);
        }
    for (int sweep = 0; sweep < 50; sweep++)
        for (int node = 0; node < NODES; node++) {
            const equation *e = &equations[node];
            double residual = e->right;
            for (int j = 0; j < 27; j++)
                if (e->around[j] != 0)
                    residual -= e->around[j] * reference_at(values, node % SIDE + j % 3 - 1,
                                                            node / SIDE % SIDE + j / 3 % 3 - 1,
                                                            node / (SIDE * SIDE) + j / 9 - 1);
            values[node] += 1.7 * residual / e->around[13];
        }
    free(equations);
    return values;
}

static void compare_with_reference(checker *check, const sample_list *samples,
                                   const hr_indicator *f)
{
    double *reference = solve_reference(samples), squares = 0;
    int far = 0;
    for (int node = 0; node < NODES; node++) {
        double got = value_at(f, node % SIDE, node / SIDE % SIDE, node / (SIDE * SIDE));
        far += !check_is_near(got, reference[node], 0.08);
        squares += (got - reference[node]) * (got - reference[node]);
    }
    check_that(check, check->paths, far == 0 && sqrt(squares / NODES) < 0.012,
               "%d nodes are far from the reference, and all by %g", far, sqrt(squares / NODES));
    free(reference);
}

static bool are_identical(const hr_indicator *a, const hr_indicator *b)
{
    return a->slot_count == b->slot_count &&
           !memcmp(a->slots, b->slots, hr_indicator_blocks(a) * sizeof *a->slots) &&
           !memcmp((const void *)a->values, (const void *)b->values,
                   a->slot_count * HR_POISSON_NODES * sizeof *a->values);
}

static void check_dome(checker *check, const char *name, dome d)
{
    check_case(check, "%s", name);
    for (int axis = 0; axis < 2; axis++)
        d.centre[axis] += hr_random_between(&check->random, -0.5, 0.5);
    sample_list samples = sample_dome(&d, &check->random);
    hr_poisson_args args = {
        samples.items, samples.count, {d.blocks[0], d.blocks[1], d.blocks[2]}, UINT64_MAX};
    hr_indicator plain = {0};
    hr_error error = {""};
    bool solved = hr_poisson_solve(&check->paths->exec, &args, &plain, &error) == HR_OK;
    if (check_that(check, check->paths, solved, "%s", error.text)) {
        int wrong = count_wrong_sides(&d, &plain);
        check_that(check, check->paths, wrong == 0, "%d nodes are on the wrong side", wrong);
        if (hr_indicator_blocks(&plain) * HR_POISSON_NODES == NODES)
            compare_with_reference(check, &samples, &plain);
    }
    for (int i = 1; solved && i < check->path_count; i++) {
        hr_indicator got = {0};
        hr_status status = hr_poisson_solve(&check->paths[i].exec, &args, &got, &error);
        check_that(check, &check->paths[i], status == HR_OK && are_identical(&plain, &got), "%s",
                   status == HR_OK ? "differs from the plain path" : error.text);
        hr_indicator_free(&got);
    }
    hr_indicator_free(&plain);
    free(samples.items);
}

static void check_nothing(checker *check)
{
    check_case(check, "no samples, and no memory");
    for (const check_path *path = check->paths; path < check->paths + check->path_count; path++)
        for (int starved = 0; starved < 2; starved++) {
            hr_poisson_args args = {.blocks = {1, 1, 1}, .memory = starved ? 1000 : UINT64_MAX};
            hr_indicator got = {0};
            hr_error error;
            hr_status status = hr_poisson_solve(&path->exec, &args, &got, &error);
            check_that(check, path, status == (starved ? HR_NO_MEMORY : HR_OK), "status %d",
                       status);
            if (status == HR_OK)
                check_that(check, path, value_at(&got, 4, 4, 0) < 0, "something is inside");
            hr_indicator_free(&got);
        }
}

static void run(checker *check)
{
    check_dome(check, "one level", (dome){{2, 2, 1}, {8, 8}, {4, 5, 4}, 0});
    check_dome(check, "two levels", (dome){{3, 3, 3}, {12, 12}, {8, 7, 16}, 0});
    check_dome(check, "long, low and noisy", (dome){{10, 3, 1}, {36, 11}, {30, 7, 4}, 0.2});
    check_dome(check, "with blocks wholly inside", (dome){{5, 5, 3}, {20, 20}, {16, 16, 19}, 0});
    check_nothing(check);
}

const kernel_check check_poisson = {
    .kernel = "poisson",
    .cuda_files = (const char *const[]){"poisson/poisson.cu", NULL},
    .run = run,
};
