#include "lidar/town.h"

#include "base/random.h"

enum { CLASS_GROUND = 2, CLASS_HIGH_VEGETATION = 5, CLASS_BUILDING = 6 };
enum { STEPS_PER_METRE = 100, MOST_RETURNS = 4 };
typedef enum { FOR_HILLS, FOR_BUMPS, FOR_LOTS, FOR_PULSES } purpose;

/* A generator of its own for each place, so that places can be visited in any order. */
static hr_random random_at(uint64_t seed, purpose use, int column, int row)
{
    hr_random random = {seed};
    random.state = hr_random_bits(&random) ^ use;
    random.state = hr_random_bits(&random) ^ ((uint64_t)column << 32 | (uint32_t)row);
    return (hr_random){hr_random_bits(&random)};
}

static double blend(double from, double to, double share)
{
    return from + (to - from) * share;
}

static double blend_corners(const double corners[4], double east, double north)
{
    return blend(blend(corners[0], corners[1], east), blend(corners[2], corners[3], east), north);
}

static double eased(double share)
{
    return share * share * (3 - 2 * share);
}

/* Random heights in [0, 1) on the whole numbers, joined smoothly. */
static double smooth_noise(uint64_t seed, purpose use, double x, double y)
{
    int column = (int)x, row = (int)y;
    double corners[4];
    for (int i = 0; i < 4; i++) {
        hr_random random = random_at(seed, use, column + i % 2, row + i / 2);
        corners[i] = hr_random_between(&random, 0, 1);
    }
    return blend_corners(corners, eased(x - column), eased(y - row));
}

static double ground_height(uint64_t seed, double x, double y)
{
    return 200 + 16 * smooth_noise(seed, FOR_HILLS, x / 170, y / 170) +
           1.5 * smooth_noise(seed, FOR_BUMPS, x / 37, y / 37);
}

static hr_house make_building(uint64_t seed, hr_random *random, const double middle[2])
{
    hr_house building;
    for (int axis = 0; axis < 2; axis++)
        building.centre[axis] = middle[axis] + hr_random_between(random, -1.5, 1.5);
    double turn = hr_random_between(random, -1, 1); /* the tangent of half the angle */
    building.along[0] = (1 - turn * turn) / (1 + turn * turn);
    building.along[1] = 2 * turn / (1 + turn * turn);
    building.half_length = hr_random_between(random, 5.5, 9);
    building.half_width = hr_random_between(random, 3.5, 5.5);
    building.ground = ground_height(seed, building.centre[0], building.centre[1]);
    building.ridge = building.eaves = building.ground + hr_random_between(random, 4.5, 12);
    if (hr_random_below(random, 5) < 3)
        building.ridge += building.half_width * hr_random_between(random, 0.45, 0.9);
    return building;
}

/* `quarter` is the corner of the lot where it stands. */
static hr_tree make_tree(uint64_t seed, hr_random *random, const double middle[2], int quarter)
{
    hr_tree tree = {.radius = hr_random_between(random, 2, 4)};
    for (int axis = 0; axis < 2; axis++) {
        double out = HR_LOT_SIZE / 2.0 - tree.radius - hr_random_between(random, 0, 2);
        tree.centre[axis] = middle[axis] + (quarter >> axis & 1 ? out : -out);
    }
    tree.crown_base = ground_height(seed, tree.centre[0], tree.centre[1]) + 3;
    tree.top = tree.crown_base + tree.radius * hr_random_between(random, 1.5, 3.5);
    return tree;
}

/* Distances from the building's middle, along its length and across it. */
static void place_in_building(const hr_house *building, const double at[2], double *along,
                              double *across)
{
    double east = at[0] - building->centre[0], north = at[1] - building->centre[1];
    *along = fabs(east * building->along[0] + north * building->along[1]);
    *across = fabs(north * building->along[0] - east * building->along[1]);
}

static bool is_near_building(const hr_lot *lot, const double at[2], double margin)
{
    double along, across;
    place_in_building(&lot->building, at, &along, &across);
    return lot->is_built && along <= lot->building.half_length + margin &&
           across <= lot->building.half_width + margin;
}

hr_lot hr_town_lot(uint64_t seed, int column, int row)
{
    hr_random random = random_at(seed, FOR_LOTS, column, row);
    double middle[2] = {(column + 0.5) * HR_LOT_SIZE, (row + 0.5) * HR_LOT_SIZE};
    hr_lot lot = {.is_built = hr_random_below(&random, 5) > 0};
    lot.building = make_building(seed, &random, middle);
    for (int quarter = 0; quarter < HR_LOT_TREES; quarter++) {
        hr_tree tree = make_tree(seed, &random, middle, quarter);
        bool is_planted = hr_random_below(&random, 2) == 0 || !lot.is_built;
        if (is_planted && !is_near_building(&lot, tree.centre, tree.radius))
            lot.trees[lot.tree_count++] = tree;
    }
    return lot;
}

void hr_house_corners(const hr_house *building, double corners[4][2])
{
    for (int i = 0; i < 4; i++) {
        double along = i == 1 || i == 2 ? building->half_length : -building->half_length;
        double across = i >= 2 ? building->half_width : -building->half_width;
        corners[i][0] =
            building->centre[0] + along * building->along[0] - across * building->along[1];
        corners[i][1] =
            building->centre[1] + along * building->along[1] + across * building->along[0];
    }
}

typedef struct {
    int count;
    double heights[MOST_RETURNS];
    uint8_t classes[MOST_RETURNS];
} echoes;

static void add_echo(echoes *pulse, double height, uint8_t class)
{
    pulse->heights[pulse->count] = height;
    pulse->classes[pulse->count++] = class;
}

/* Adds echoes from inside a dome of leaves. False if the pulse ends there. */
static bool pass_through_tree(const hr_tree *tree, const double at[2], hr_random *random,
                              echoes *pulse)
{
    double east = at[0] - tree->centre[0], north = at[1] - tree->centre[1];
    double inside = 1 - (east * east + north * north) / (tree->radius * tree->radius);
    if (inside <= 0)
        return true;
    double height = blend(tree->crown_base, tree->top, sqrt(inside));
    do {
        height = blend(height, tree->crown_base, hr_random_between(random, 0.02, 0.4));
        add_echo(pulse, height, CLASS_HIGH_VEGETATION);
    } while (pulse->count < MOST_RETURNS - 1 && hr_random_below(random, 2) == 0);
    return hr_random_below(random, 5) < 3;
}

/* A pulse comes straight down, and no crown overlaps another or a roof. */
static echoes fire_pulse(const hr_lot *lot, const double at[2], double ground, hr_random *random)
{
    echoes pulse = {0};
    double noise = hr_random_between(random, -0.02, 0.02);
    if (is_near_building(lot, at, 0)) {
        const hr_house *building = &lot->building;
        double along, across;
        place_in_building(building, at, &along, &across);
        add_echo(&pulse,
                 blend(building->ridge, building->eaves, across / building->half_width) + noise,
                 CLASS_BUILDING);
        return pulse;
    }
    for (int i = 0; i < lot->tree_count && pulse.count == 0; i++)
        if (!pass_through_tree(&lot->trees[i], at, random, &pulse))
            return pulse;
    add_echo(&pulse, ground + noise, CLASS_GROUND);
    return pulse;
}

static void write_echoes(const echoes *pulse, hr_las_point point, hr_random *random,
                         hr_las_writer *writer)
{
    static const uint16_t brightness[] = {
        [CLASS_GROUND] = 900, [CLASS_HIGH_VEGETATION] = 300, [CLASS_BUILDING] = 1400};
    point.number_of_returns = (uint8_t)pulse->count;
    for (int i = 0; i < pulse->count; i++) {
        point.steps[2] = (int32_t)lrint(pulse->heights[i] * STEPS_PER_METRE);
        point.return_number = (uint8_t)(i + 1);
        point.classification = pulse->classes[i];
        point.intensity = (uint16_t)(brightness[pulse->classes[i]] + hr_random_below(random, 200));
        hr_las_append(writer, &point);
    }
}

static void scan_square_metre(const hr_town_tile *tile, const hr_lot *lot, int west, int south,
                              hr_las_writer *writer)
{
    hr_random random = random_at(tile->seed, FOR_PULSES, west, south);
    double ground[4];
    for (int i = 0; i < 4; i++)
        ground[i] = ground_height(tile->seed, west + (i & 1), south + (i >> 1));
    for (int left = (int)(tile->density + hr_random_between(&random, 0, 1)); left > 0; left--) {
        int east = (int)hr_random_below(&random, STEPS_PER_METRE);
        int north = (int)hr_random_below(&random, STEPS_PER_METRE);
        double share[2] = {(double)east / STEPS_PER_METRE, (double)north / STEPS_PER_METRE};
        double at[2] = {west + share[0], south + share[1]};
        echoes pulse = fire_pulse(lot, at, blend_corners(ground, share[0], share[1]), &random);
        hr_las_point point = {.steps = {(west - tile->west) * STEPS_PER_METRE + east,
                                        (south - tile->south) * STEPS_PER_METRE + north},
                              .point_source_id = 1};
        write_echoes(&pulse, point, &random, writer);
    }
}

hr_status hr_write_town_tile(const hr_town_tile *tile, const char *path, uint64_t *points,
                             hr_error *error)
{
    const double step = 1.0 / STEPS_PER_METRE;
    hr_las_plan plan = {.format = 6,
                        .compressed = tile->compressed,
                        .scale = {step, step, step},
                        .offset = {HR_TOWN_EASTING + tile->west, HR_TOWN_NORTHING + tile->south},
                        .wkt = tile->wkt};
    hr_las_writer *writer;
    HR_TRY(hr_las_create(path, &plan, &writer, error));
    for (int south = tile->south; south < tile->south + tile->size; south++) {
        hr_lot lot = {0};
        for (int west = tile->west; west < tile->west + tile->size; west++) {
            if (west == tile->west || west % HR_LOT_SIZE == 0)
                lot = hr_town_lot(tile->seed, west / HR_LOT_SIZE, south / HR_LOT_SIZE);
            scan_square_metre(tile, &lot, west, south, writer);
        }
    }
    *points = hr_las_written(writer);
    return hr_las_finish(writer, error);
}
