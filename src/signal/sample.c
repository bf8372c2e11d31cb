#include "signal/sample.h"

#include <math.h>
#include <stdlib.h>

#include "base/random.h"
#include "base/text.h"
#include "formats/text_output.h"

/* A mouse runs round its arena, stretching and bending. Lengths are pixels. */
enum { FRAMES = 300, ARENA_X = 320, ARENA_Y = 240, TRACK_RADIUS = 150, HALF_BODY = 30 };

/* The tracker loses the nose for the last frames of every so many. */
enum { LOSS_EVERY = 100, LOSS_LENGTH = 3 };

static const char header[] =
    "scorer,sample,sample,sample,sample,sample,sample,sample,sample,sample\n"
    "bodyparts,nose,nose,nose,center,center,center,tail_base,tail_base,tail_base\n"
    "coords,x,y,likelihood,x,y,likelihood,x,y,likelihood\n";

static void put_and_free(hr_bytes *table, char *text)
{
    hr_put_words(table, text);
    free(text);
}

/* The part lies `length` from the body's centre, towards `heading`. */
static void put_part(hr_bytes *table, const double centre[2], double heading, double length,
                     bool is_seen, hr_random *random)
{
    double x = centre[0] + length * cos(heading) + hr_random_between(random, -0.5, 0.5);
    double y = centre[1] + length * sin(heading) + hr_random_between(random, -0.5, 0.5);
    put_and_free(table, hr_format(",%.2f,%.2f,%.2f", x, y, is_seen ? 0.99 : 0.1));
}

static hr_bytes make_table(hr_random *random)
{
    hr_bytes table = {0};
    hr_put_words(&table, header);
    double pace = hr_random_between(random, 0.01, 0.03), stretch = hr_random_between(random, 4, 10);
    for (int frame = 0; frame < FRAMES; frame++) {
        double round = pace * frame, heading = round + M_PI / 2;
        double centre[2] = {ARENA_X + TRACK_RADIUS * cos(round),
                            ARENA_Y + TRACK_RADIUS * sin(round)};
        double length = HALF_BODY + stretch * sin(frame / 8.0), bend = 0.6 * sin(frame / 20.0);
        put_and_free(&table, hr_format("%d", frame));
        put_part(&table, centre, heading + bend, length,
                 frame % LOSS_EVERY < LOSS_EVERY - LOSS_LENGTH, random);
        put_part(&table, centre, heading, 0, true, random);
        put_part(&table, centre, heading, -length, true, random);
        hr_put_words(&table, "\n");
    }
    return table;
}

void hr_add_sample_tracks(int seed, hr_sample_files *files)
{
    static const char *const names[] = {"tracks/mouse1/day1.csv", "tracks/mouse1/day2.csv",
                                        "tracks/mouse2/day1.csv", "tracks/mouse2/day2.csv"};
    hr_random random = {(uint64_t)seed};
    for (size_t i = 0; i < HR_COUNT_OF(names); i++)
        HR_PUSH(*files, (hr_sample_file){names[i], make_table(&random)});
}
