/* Matching descriptors, and finding the motion that pairs of sightings agree on. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/slam/match.h"
#include "kernels/slam/ransac.h"
#include "tests/kernels/check.h"

static uint32_t bits_apart(const hr_descriptor *a, const hr_descriptor *b)
{
    uint32_t count = 0;
    for (int word = 0; word < 4; word++)
        for (uint64_t bits = a->bits[word] ^ b->bits[word]; bits; bits &= bits - 1)
            count++;
    return count;
}

static int32_t nearest_of(const hr_descriptor *own, const hr_descriptor *others, uint32_t count,
                          int32_t shunned)
{
    int32_t nearest = HR_NO_MATCH;
    uint32_t least = UINT32_MAX;
    for (int32_t i = 0; i < (int32_t)count; i++) {
        uint32_t distance = bits_apart(own, &others[i]);
        if (i != shunned && distance < least) {
            nearest = i;
            least = distance;
        }
    }
    return nearest;
}

static int32_t match_of(const hr_match_args *a, int32_t i)
{
    int32_t best = nearest_of(&a->from[i], a->to, a->to_count, HR_NO_MATCH);
    if (best == HR_NO_MATCH || nearest_of(&a->to[best], a->from, a->from_count, HR_NO_MATCH) != i)
        return HR_NO_MATCH;
    int32_t second = nearest_of(&a->from[i], a->to, a->to_count, best);
    uint32_t distance = bits_apart(&a->from[i], &a->to[best]);
    bool is_clear = second == HR_NO_MATCH ||
                    100 * distance <= a->most_percent * bits_apart(&a->from[i], &a->to[second]);
    return is_clear && distance <= a->most_distance ? best : HR_NO_MATCH;
}

/* Many are copies of an earlier one, with up to 90 bits flipped or with none. */
static hr_descriptor *make_descriptors(hr_random *random, size_t count)
{
    hr_descriptor *all = HR_NEW(hr_descriptor, count);
    for (size_t i = 0; i < count; i++) {
        for (int word = 0; word < 4; word++)
            all[i].bits[word] = hr_random_bits(random);
        if (i % 3 == 0)
            continue;
        all[i] = all[hr_random_below(random, i)];
        for (uint64_t flips = i % 5 ? hr_random_below(random, 90) : 0; flips > 0; flips--)
            all[i].bits[flips % 4] ^= (uint64_t)1 << hr_random_below(random, 64);
    }
    return all;
}

static void run_match(checker *check)
{
    static const uint32_t sizes[][2] = {{0, 5}, {5, 0}, {1, 1}, {9, 7}, {33, 64}, {350, 403}};
    for (size_t k = 0; k < HR_COUNT_OF(sizes); k++) {
        uint32_t count = sizes[k][0];
        check_case(check, "%u against %u", count, sizes[k][1]);
        hr_descriptor *all = make_descriptors(&check->random, (size_t)count + sizes[k][1]);
        hr_match_args args = {all, all + count, count, sizes[k][1], 60, k % 2 ? 80 : 100};
        int32_t *expected = HR_NEW(int32_t, count), *got = HR_NEW(int32_t, count);
        for (uint32_t i = 0; i < count; i++)
            expected[i] = match_of(&args, (int32_t)i);
        for (const check_path *path = check->paths; path < check->paths + check->path_count;
             path++) {
            hr_error error = {"the matches differ"};
            hr_status status = hr_match_descriptors(&path->exec, &args, got, &error);
            check_that(check, path,
                       status == HR_OK && memcmp(got, expected, count * sizeof *got) == 0, "%s",
                       error.text);
        }
        free(got);
        free(expected);
        free(all);
    }
}

enum { PAIRS = 101 };

/* A turn about y and then a shift. Every fourth pair is far from any epipolar line. */
static void make_pairs(hr_random *random, double angle, hr_vector shift, hr_sighting_pair *pairs)
{
    for (int i = 0; i < PAIRS; i++) {
        double z = hr_random_between(random, 4, 20), x = z * hr_random_between(random, -0.6, 0.6);
        double y = z * hr_random_between(random, -0.4, 0.4);
        double new_z = z * cos(angle) - x * sin(angle) + shift.z;
        double wrong = i % 4 ? 0 : hr_random_between(random, 0.1, 0.4) * (i % 8 ? 1 : -1);
        pairs[i] = (hr_sighting_pair){{(float)(x / z), (float)(y / z), (float)(1 / z)},
                                      (float)((x * cos(angle) + z * sin(angle) + shift.x) / new_z),
                                      (float)((y + shift.y) / new_z + wrong),
                                      1 + (uint32_t)i % 3};
    }
}

static void check_motion_model(checker *check, hr_motion_model model, uint32_t count)
{
    check_case(check, "model %d, %u pairs", model, count);
    double angle = hr_random_between(&check->random, -0.3, 0.3);
    hr_vector shift =
        model == HR_MOTION_ROTATION ? (hr_vector){0, 0, 0} : (hr_vector){0.96, 0, 0.28};
    hr_sighting_pair pairs[PAIRS];
    make_pairs(&check->random, angle, shift, pairs);
    hr_motion_search search = {model, pairs,         count, 200, hr_random_bits(&check->random),
                               1e-3F, hr_no_motion()};
    hr_rigid first;
    for (const check_path *path = check->paths; path < check->paths + check->path_count; path++) {
        hr_error error = {"the motion is wrong"};
        hr_found_motion found;
        bool agrees[PAIRS];
        bool holds = hr_find_motion(&path->exec, &search, &found, agrees, &error) == HR_OK;
        for (uint32_t i = 0; i < count; i++)
            holds &= agrees[i] == (count == PAIRS && i % 4 != 0);
        if (count == PAIRS)
            holds &= found.agreeing == PAIRS * 3 / 4 &&
                     check_is_near(found.motion.rotation[0].z, sin(angle), 1e-4) &&
                     check_is_near(found.motion.rotation[1].y, 1, 1e-4) &&
                     hr_length(hr_minus(found.motion.shift, shift)) < 1e-3;
        check_that(check, path, holds, "%s", error.text);
        if (path == check->paths)
            first = found.motion;
        check_that(check, path, memcmp((char *)&first, (char *)&found.motion, sizeof first) == 0,
                   "its bits differ from the plain path's");
    }
}

static void run_ransac(checker *check)
{
    for (hr_motion_model model = HR_MOTION_ROTATION; model <= HR_MOTION_RIGID; model++) {
        check_motion_model(check, model, PAIRS);
        check_motion_model(check, model, 1);
    }
}

const kernel_check check_match = {"match", (const char *const[]){"slam/match.cu", NULL}, run_match};
const kernel_check check_ransac = {"ransac", (const char *const[]){"slam/ransac.cu", NULL},
                                   run_ransac};
