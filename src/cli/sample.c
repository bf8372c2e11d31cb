#include <ctype.h>
#include <getopt.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "formats/las/write.h"
#include "job/options.h"
#include "lidar/sample.h"
#include "signal/sample.h"
#include "video/bag/sample.h"
#include "video/sample.h"

#define NUMERIC_FLAG(flag, member, type, low, high)                                                \
    {                                                                                              \
        .name = (flag), .kind = (type), .offset = offsetof(hr_sample_plan, member),                \
        .least = (low), .most = (high)                                                             \
    }

enum { COLUMNS, ROWS, TILE_SIZE, DENSITY, SEED, GRID, PLAIN };

static const hr_option numbers[] = {
    [COLUMNS] = NUMERIC_FLAG("--grid", columns, HR_OPTION_INTEGER, 1, 1000),
    [ROWS] = NUMERIC_FLAG("--grid", rows, HR_OPTION_INTEGER, 1, 1000),
    [TILE_SIZE] = NUMERIC_FLAG("--tile-size", tile_size, HR_OPTION_INTEGER, 1, 5000),
    [DENSITY] = NUMERIC_FLAG("--density", density, HR_OPTION_NUMBER, 0.001, 1000),
    [SEED] = NUMERIC_FLAG("--seed", seed, HR_OPTION_INTEGER, 0, INT32_MAX),
};

static hr_status set_number(int which, const char *text, hr_sample_plan *plan, hr_error *error)
{
    if (hr_option_set(&numbers[which], text, plan, error) == HR_OK)
        return HR_OK;
    return HR_FAIL(error, HR_BAD_USAGE, "%s takes %s, not '%s'", numbers[which].name,
                   hr_option_accepts(&numbers[which]).text, text);
}

static hr_status set_grid(const char *text, hr_sample_plan *plan, hr_error *error)
{
    const char *times = strchr(text, 'x');
    if (!times)
        return HR_FAIL(error, HR_BAD_USAGE, "--grid must be columns and rows, as in 3x2");
    char *columns = hr_must(strndup(text, (size_t)(times - text)));
    hr_status status = set_number(COLUMNS, columns, plan, error);
    free(columns);
    return status == HR_OK ? set_number(ROWS, times + 1, plan, error) : status;
}

/* Leaves `optind` at the folder. */
static hr_status read_arguments(int argc, char **argv, hr_sample_plan *plan, hr_error *error)
{
    static const struct option flags[] = {
        {"grid", required_argument, NULL, GRID},
        {"tile-size", required_argument, NULL, TILE_SIZE},
        {"density", required_argument, NULL, DENSITY},
        {"seed", required_argument, NULL, SEED},
        {"las", no_argument, NULL, PLAIN},
        {0},
    };
    for (int flag; (flag = getopt_long(argc, argv, ":", flags, NULL)) != -1;) {
        if (flag == ':')
            return HR_FAIL(error, HR_BAD_USAGE, "%s needs a value", argv[optind - 1]);
        if (flag == '?')
            return HR_FAIL(error, HR_BAD_USAGE, "unknown option '%s'", argv[optind - 1]);
        if (flag == PLAIN)
            plan->compressed = false;
        else
            HR_TRY(flag == GRID ? set_grid(optarg, plan, error)
                                : set_number(flag, optarg, plan, error));
    }
    if (argc - optind != 1 || !*argv[optind])
        return HR_FAIL(error, HR_BAD_USAGE, "name one folder to write the sample in");
    return HR_OK;
}

static hr_pool *pool_for_all_cores(void)
{
    cpu_set_t allowed;
    int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    return cores > 1 ? hr_pool_create(cores - 1) : NULL;
}

static void print_for_shell(const char *text)
{
    char *printable = hr_copy(text);
    hr_make_printable(printable);
    for (const char *next = printable; *next; next++) {
        if (*next == ' ' || (ispunct((unsigned char)*next) && !strchr("/._-", *next)))
            putchar('\\');
        putchar(*next);
    }
    free(printable);
}

static int run(int argc, char **argv)
{
    hr_sample_plan plan = {.columns = 3,
                           .rows = 2,
                           .tile_size = 100,
                           .density = 6,
                           .seed = 1,
                           .compressed = HR_LAZ_IS_AVAILABLE};
    hr_error error;
    if (read_arguments(argc, argv, &plan, &error) != HR_OK)
        return hr_usage_error("sample", "%s", error.text);

    hr_sample_files others = {0};
    hr_add_sample_pictures(plan.seed, &others);
    hr_add_sample_tracks(plan.seed, &others);
    plan.others = &others;
    uint64_t points;
    char *folder = hr_path_absolute(NULL, argv[optind]);
    hr_pool *pool = pool_for_all_cores();
    hr_add_sample_bag(plan.seed, pool, &others);
    hr_status status = hr_write_sample(folder, &plan, pool, &points, &error);
    hr_pool_destroy(pool);
    free(folder);
    for (size_t i = 0; i < others.count; i++)
        free(others.items[i].content.items);
    free(others.items);
    if (status != HR_OK) {
        hr_log_error("%s", error.text);
        return status == HR_BAD_USAGE ? HR_EXIT_USAGE : HR_EXIT_FAILED;
    }
    size_t tiles = (size_t)plan.columns * (size_t)plan.rows;
    printf("Wrote %zu %s tile%s with %s points, and truth.json; also a video and a few images,\n"
           "which mixed.yaml runs with the tiles, a ROS 2 bag for robot.yaml, and keypoints in\n"
           "tracks/. Next:\n\n  harrow run ",
           tiles, plan.compressed ? "LAZ" : "LAS", hr_plural(tiles),
           hr_count_text((double)points).text);
    print_for_shell(argv[optind]);
    puts(argv[optind][strlen(argv[optind]) - 1] == '/' ? "job.yaml" : "/job.yaml");
    return HR_EXIT_OK;
}

const hr_command hr_command_sample = {
    .name = "sample",
    .summary = "generate LiDAR tiles, images, a video, a bag and keypoints, with jobs",
    .usage =
        "usage: harrow sample DIR [OPTION]...\n\n"
        "Writes adjacent tiles of a generated town to DIR/tiles, with the true classes of its\n"
        "ground, roofs and trees; its buildings to DIR/truth.json; and a job to DIR/job.yaml.\n"
        "Also writes a few images to DIR/images; a video to DIR/video, with its true motion and\n"
        "loudness in DIR/video.json; and a job for all three kinds to DIR/mixed.yaml.\n"
        "Also writes a stereo camera's ROS 2 bag to DIR/bags, with its true poses in\n"
        "DIR/hall-poses.txt and a job in DIR/robot.yaml; and DeepLabCut's keypoints to "
        "DIR/tracks.\n"
        "It replaces an earlier sample's unchanged files, and no others.\n\n"
        "  --grid CxR      columns and rows of tiles (3x2)\n"
        "  --tile-size N   a tile's side in whole metres (100)\n"
        "  --density D     pulses per square metre; trees add about 10% more points (6)\n"
        "  --seed N        which town (1)\n"
        "  --las           uncompressed tiles, as in a build without LASzip\n",
    .run = run,
};
