#include "kernels/points/features.h"
#include "lidar/neighbourhood.h"

typedef struct {
    int k;
    double radius;
    hr_point_option viewpoint;
    bool eigenvectors;
    int solver;
} options;

/* In the order of hr_solver_kind. */
static const char *const solvers[] = {"builtin", "library", NULL};

static const hr_option option_table[] = {
    HR_NEAREST_OPTIONS(options, "20", 3),
    {.name = "viewpoint",
     .help = "normals face this point, in the input's own coordinates; without it they face up",
     .kind = HR_OPTION_POINT,
     .offset = offsetof(options, viewpoint),
     .least = -HR_FARTHEST_POSITION,
     .most = HR_FARTHEST_POSITION},
    {.name = "eigenvectors",
     .help = "also store all three eigenvectors",
     .kind = HR_OPTION_FLAG,
     .offset = offsetof(options, eigenvectors),
     .initial = "false"},
    {.name = "solver",
     .help = "`library` solves with LAPACK or cuSOLVER: slower, and its last bits may vary",
     .kind = HR_OPTION_CHOICE,
     .offset = offsetof(options, solver),
     .initial = "builtin",
     .choices = solvers},
    {0},
};

enum { EIGENVALUES, NORMAL, FIRST_MEASURE, EIGENVECTORS = FIRST_MEASURE + HR_MEASURE_COUNT };

#define MEASURE(measure, field, formula)                                                           \
    [FIRST_MEASURE +                                                                               \
        (measure)] = {.name = (field), .type = HR_F32, .unit = "1", .meaning = (formula)}

static const hr_field_spec writes[] = {
    [EIGENVALUES] = {.name = "eigenvalues",
                     .type = HR_F32,
                     .shape = {3},
                     .unit = "m^2",
                     .meaning = "l0 >= l1 >= l2 of the neighbourhood's covariance"},
    [NORMAL] = {.name = "normal",
                .type = HR_F32,
                .shape = {3},
                .unit = "1",
                .meaning = "unit eigenvector of l2, facing up or the viewpoint"},
    MEASURE(HR_LINEARITY, "linearity", "(l0 - l1) / l0"),
    MEASURE(HR_PLANARITY, "planarity", "(l1 - l2) / l0"),
    MEASURE(HR_SPHERICITY, "sphericity", "l2 / l0"),
    MEASURE(HR_ANISOTROPY, "anisotropy", "(l0 - l2) / l0"),
    MEASURE(HR_SURFACE_VARIATION, "surface_variation", "l2 / (l0 + l1 + l2)"),
    MEASURE(HR_VERTICALITY, "verticality", "1 - |z of the normal|"),
    [EIGENVECTORS] = {.name = "eigenvectors",
                      .type = HR_F32,
                      .shape = {3, 3},
                      .unit = "1",
                      .meaning = "row i is the unit eigenvector of eigenvalue i",
                      .keeping = HR_KEPT_ON_REQUEST},
    {0},
};

static const char *const reads[] = {"position", NULL};

static double reach(const void *given)
{
    return hr_search_reach(((const options *)given)->radius);
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    const options *given = call->options;
    hr_features_args args = {
        .k = given->k,
        .radius = given->radius,
        .has_viewpoint = given->viewpoint.given,
        .solver = (hr_solver_kind)given->solver,
        .out = {.eigenvalues = hr_call_field(call, writes[EIGENVALUES].name),
                .normal = hr_call_field(call, writes[NORMAL].name),
                .eigenvectors = hr_call_field(call, writes[EIGENVECTORS].name)},
    };
    for (int i = 0; i < HR_MEASURE_COUNT; i++)
        args.out.measures[i] = hr_call_field(call, writes[FIRST_MEASURE + i].name);
    for (int axis = 0; axis < 3 && args.has_viewpoint; axis++)
        args.viewpoint[axis] = given->viewpoint.at[axis] * call->metres_per_unit[axis];
    hr_tree tree;
    HR_TRY(hr_call_index(call, &tree, error));
    HR_TRY(hr_features_in(&call->exec, &args, &tree, error));
    return hr_blank_noise(call, error);
}

const hr_step hr_step_features = {
    .name = "features",
    .summary = "normals and shape measures from each point's nearest neighbours",
    .help =
        "Finds each point's k nearest within the radius, itself included, and describes them by "
        "the eigenvalues and eigenvectors of their covariance, divided by their number. With "
        "fewer than 3 points every value is NaN; if they all coincide, the eigenvalues are 0 "
        "and the rest is NaN. After `denoise`, noise is nobody's neighbour and its values are NaN.",
    .version = 1,
    .scope = HR_SCOPE_UNIT,
    .tables = (const char *const[]){"points", NULL},
    .options = option_table,
    .options_size = sizeof(options),
    .reads = reads,
    .writes = writes,
    .prepare = hr_prepare_to_ignore_noise,
    .reach = reach,
    .widest_block = HR_WIDEST_INDEXED_BLOCK,
    .scratch_bytes_per_row = HR_FEATURES_SCRATCH_PER_ROW,
    .least_device_rows = HR_LEAST_SEARCHED_DEVICE_ROWS,
    .run = run,
};
