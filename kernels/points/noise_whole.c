/* The lattice's search serves the points that have k neighbours within HR_WIDEST_RADIUS. The others
 * are searched on the host in float64, as are all points of an input that is wider than a block. */
#include "kernels/points/arrays.h"
#include "kernels/points/index.h"
#include "kernels/points/noise_rule.h"

enum { PLACES_PER_TASK = 1 << 12 };

typedef struct {
    const double *positions;
    size_t rows;
    int k;
    double *distances; /* on the host, by row, in steps; negative until known */

    double shrink; /* `tree` indexes the positions times this */
    hr_tree tree;
} whole_cloud;

/* The k least squared distances so far, in order. */
typedef struct {
    double squares[HR_MOST_NEIGHBOURS];
    int k;
} shortlist;

static void offer(shortlist *list, const double *a, const double *b)
{
    double dx = a[0] - b[0], dy = a[1] - b[1], dz = a[2] - b[2];
    double square = dx * dx + dy * dy + dz * dz;
    int entry = list->k - 1;
    if (square >= list->squares[entry])
        return;
    for (; entry > 0 && square < list->squares[entry - 1]; entry--)
        list->squares[entry] = list->squares[entry - 1];
    list->squares[entry] = square;
}

/* In square metres. Each gap gives up a step to the rounding of its ends, and one more to spare. */
static double least_square_in(const whole_cloud *cloud, const hr_node *node, hr_point query)
{
    hr_point nearest = hr_nearest_in(node, query);
    double square = 0;
    for (int axis = 0; axis < 3; axis++) {
        double steps = fmax(fabs((double)nearest.at[axis] - query.at[axis]) - 2, 0);
        square += steps * steps;
    }
    double steps_per_metre = HR_STEPS_PER_METRE * cloud->shrink;
    return square / (steps_per_metre * steps_per_metre);
}

static double search_without_bound(const whole_cloud *cloud, uint32_t place)
{
    const hr_tree *tree = &cloud->tree;
    const hr_point query = tree->points[place];
    shortlist list = {.k = cloud->k};
    for (int i = 0; i < list.k; i++)
        list.squares[i] = INFINITY;
    for (hr_walk walk = hr_walk_from(tree, place);;) {
        const hr_node *node = &tree->nodes[walk.node];
        if (least_square_in(cloud, node, query) < list.squares[list.k - 1]) {
            if (walk.node < hr_first_leaf(tree)) {
                hr_walk_down(&walk, hr_likelier_child(node, &query));
                continue;
            }
            uint32_t first = (walk.node - hr_first_leaf(tree)) * HR_LEAF;
            for (uint32_t other = first; other < HR_MIN(first + HR_LEAF, tree->count); other++)
                offer(&list, &cloud->positions[3 * (size_t)tree->points[other].row],
                      &cloud->positions[3 * (size_t)query.row]);
        }
        if (!hr_walk_on(&walk))
            break;
    }
    double sum = 0;
    for (int i = 0; i < list.k; i++)
        sum += sqrt(list.squares[i]);
    return sum / list.k * HR_STEPS_PER_METRE;
}

static void search_places(void *context, size_t task)
{
    const whole_cloud *cloud = context;
    size_t end = HR_MIN((task + 1) * PLACES_PER_TASK, cloud->rows);
    for (size_t place = task * PLACES_PER_TASK; place < end; place++) {
        double *distance = &cloud->distances[cloud->tree.points[place].row];
        if (*distance < 0)
            *distance = search_without_bound(cloud, (uint32_t)place);
    }
}

static hr_status search_the_rest(const hr_exec *exec, whole_cloud *cloud, hr_error *error)
{
    size_t row = 0;
    while (row < cloud->rows && cloud->distances[row] >= 0)
        row++;
    if (row == cloud->rows)
        return HR_OK;
    double *shrunk = hr_alloc_data(3 * cloud->rows, sizeof *shrunk, error);
    if (!shrunk)
        return HR_NO_MEMORY;
    for (size_t i = 0; i < 3 * cloud->rows; i++)
        shrunk[i] = cloud->positions[i] * cloud->shrink;
    hr_exec host = {NULL, exec->pool, exec->isa};
    hr_status status = hr_tree_build(&host, shrunk, cloud->rows, 0, &cloud->tree, error);
    free(shrunk);
    if (status == HR_OK)
        hr_parallel_for(exec->pool, HR_DIVIDE_UP(cloud->rows, PLACES_PER_TASK), search_places,
                        cloud);
    hr_tree_free(&cloud->tree);
    return status;
}

/* A power of two, so that it rounds nothing. */
static double shrink_to_fit(const double *positions, size_t rows)
{
    hr_extent extent = hr_no_extent();
    for (size_t row = 0; row < rows; row++)
        hr_extend(&extent, &positions[3 * row]);
    double shrink = 1;
    for (int axis = 0; axis < 3; axis++)
        while (((double)extent.high[axis] - (double)extent.low[axis]) * shrink >
               (HR_WIDEST_BLOCK - 1) * HR_STEPS_PER_METRE)
            shrink /= 2;
    return shrink;
}

static hr_status search_on_lattice(const hr_exec *exec, const double *positions,
                                   const whole_cloud *cloud, hr_error *error)
{
    hr_tree tree;
    hr_spacings out = {.distances = exec->stream ? NULL : cloud->distances};
    hr_status status = hr_index_build(exec, positions, cloud->rows, cloud->rows, &tree, error);
    if (status == HR_OK && exec->stream)
        status = hr_array_alloc(exec, cloud->rows, sizeof(double), &out.distances, error);
    if (status == HR_OK)
        status =
            hr_measure_spacings(exec, &tree, hr_reach_of(cloud->k, HR_WIDEST_RADIUS), out, error);
    if (status == HR_OK && exec->stream)
        status = hr_download(exec->stream, cloud->distances, out.distances,
                             cloud->rows * sizeof(double), error);
    if (exec->stream)
        hr_device_free(exec->stream, out.distances);
    hr_index_free(exec, &tree);
    return status;
}

/* As in Open3D, a point whose neighbours all coincide with it is noise, and adds no deviation. */
static void judge(const whole_cloud *cloud, double std_ratio, uint8_t *noise)
{
    const double *distances = cloud->distances;
    double sum = 0, squares = 0;
    for (size_t row = 0; row < cloud->rows; row++)
        sum += distances[row];
    double mean = sum / (double)cloud->rows;
    for (size_t row = 0; row < cloud->rows; row++)
        squares += distances[row] > 0 ? (distances[row] - mean) * (distances[row] - mean) : 0;
    double threshold = mean + std_ratio * sqrt(squares / (double)(cloud->rows - 1));
    for (size_t row = 0; row < cloud->rows; row++)
        noise[row] = !(distances[row] > 0 && distances[row] < threshold);
}

static hr_status judge_for_device(hr_stream *stream, const whole_cloud *cloud, double std_ratio,
                                  uint8_t *noise, hr_error *error)
{
    uint8_t *on_host = hr_alloc_data(cloud->rows, 1, error);
    if (!on_host)
        return HR_NO_MEMORY;
    judge(cloud, std_ratio, on_host);
    hr_status status = hr_upload(stream, noise, on_host, cloud->rows, error);
    free(on_host);
    return status;
}

hr_status hr_mark_noise_of_whole(const hr_exec *exec, const double *positions,
                                 const double *host_positions, size_t rows,
                                 const hr_noise_options *options, uint8_t *noise, hr_error *error)
{
    if (rows == 0)
        return HR_OK;
    whole_cloud cloud = {.positions = host_positions,
                         .rows = rows,
                         .k = (int)HR_MIN((size_t)options->k, rows),
                         .distances = hr_alloc_data(rows, sizeof(double), error),
                         .shrink = shrink_to_fit(host_positions, rows)};
    if (!cloud.distances)
        return HR_NO_MEMORY;
    for (size_t row = 0; row < rows; row++)
        cloud.distances[row] = -1;
    hr_status status =
        cloud.shrink == 1 ? search_on_lattice(exec, positions, &cloud, error) : HR_OK;
    if (status == HR_OK)
        status = search_the_rest(exec, &cloud, error);
    if (status == HR_OK && exec->stream)
        status = judge_for_device(exec->stream, &cloud, options->std_ratio, noise, error);
    else if (status == HR_OK)
        judge(&cloud, options->std_ratio, noise);
    free(cloud.distances);
    return status;
}
