#include "lidar/sample.h"

#include <dirent.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "formats/hash.h"
#include "lidar/town.h"

/* A file is ours while its hash is among those in `receipts`. It is drafted beside them. */
#define OWN_FOLDER ".harrow-sample"

static const char job_text[] = "# Normals and shape features for the generated town in tiles/.\n"
                               "output: results\n"
                               "pipelines:\n"
                               "  town:\n"
                               "    lidar: tiles\n"
                               "    steps:\n"
                               "      - features: {k: 20}\n";

typedef struct {
    const char *folder;
    const hr_sample_plan *plan;
    char *wkt, *receipts;
    HR_LIST(uint64_t) earlier; /* sorted hashes of an earlier sample's files */
    pthread_mutex_t lock;      /* for the receipts and what follows */
    uint64_t points;
    hr_status status;
    hr_error *error;
} sample;

static size_t tile_count(const hr_sample_plan *plan)
{
    return (size_t)plan->columns * (size_t)plan->rows;
}

static hr_town_tile tile_at(const sample *out, size_t index)
{
    const hr_sample_plan *plan = out->plan;
    return (hr_town_tile){.seed = (uint64_t)plan->seed,
                          .density = plan->density,
                          .west = (int)index % plan->columns * plan->tile_size,
                          .south = (int)index / plan->columns * plan->tile_size,
                          .size = plan->tile_size,
                          .compressed = plan->compressed,
                          .wkt = out->wkt};
}

/* The files are numbered: the tiles, then the truth, then the job, then the others. */
static size_t file_count(const hr_sample_plan *plan)
{
    return tile_count(plan) + 2 + (plan->others ? plan->others->count : 0);
}

static const hr_sample_file *other_file(const hr_sample_plan *plan, size_t index)
{
    return index < tile_count(plan) + 2 ? NULL : &plan->others->items[index - tile_count(plan) - 2];
}

static char *file_path(const sample *out, size_t index)
{
    if (other_file(out->plan, index))
        return hr_path_absolute(out->folder, other_file(out->plan, index)->name);
    if (index >= tile_count(out->plan))
        return hr_path_absolute(out->folder,
                                index == tile_count(out->plan) ? "truth.json" : "job.yaml");
    hr_town_tile tile = tile_at(out, index);
    return hr_format("%s/tiles/%d_%d.%s", out->folder, HR_TOWN_EASTING + tile.west,
                     HR_TOWN_NORTHING + tile.south, tile.compressed ? "laz" : "las");
}

static int compare_hashes(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static void read_receipts(sample *out)
{
    FILE *file = fopen(out->receipts, "re");
    if (!file)
        return;
    for (char line[32]; fgets(line, sizeof line, file);)
        HR_PUSH(out->earlier, strtoull(line, NULL, 16));
    fclose(file);
    if (out->earlier.count > 0)
        qsort(out->earlier.items, out->earlier.count, sizeof(uint64_t), compare_hashes);
}

static bool is_ours(const sample *out, const char *path)
{
    struct stat info;
    uint64_t hash;
    hr_error ignored;
    return out->earlier.count > 0 && lstat(path, &info) == 0 && S_ISREG(info.st_mode) &&
           hr_hash_file(path, &hash, &ignored) == HR_OK &&
           bsearch(&hash, out->earlier.items, out->earlier.count, sizeof hash, compare_hashes);
}

static hr_status check_way_is_clear(const sample *out)
{
    hr_status status = HR_OK;
    for (size_t i = 0; i < file_count(out->plan) && status == HR_OK; i++) {
        struct stat info;
        char *path = file_path(out, i);
        if (lstat(path, &info) == 0 && !is_ours(out, path))
            status =
                HR_FAIL(out->error, HR_BAD_USAGE,
                        "%s is not as `harrow sample` left it, so nothing was written; move it "
                        "or choose another folder",
                        path);
        free(path);
    }
    return status;
}

static bool is_named_like_a_tile(const char *name)
{
    const char *extension = name + strspn(name, "0123456789_");
    return hr_equal(extension, ".laz") || hr_equal(extension, ".las");
}

/* Tiles of another grid would overlap the new ones. */
static hr_status remove_earlier_tiles(const sample *out)
{
    hr_status status = HR_OK;
    char *tiles = hr_path_absolute(out->folder, "tiles");
    DIR *listing = opendir(tiles);
    for (struct dirent *entry; listing && status == HR_OK && (entry = readdir(listing));) {
        char *path = hr_path_absolute(tiles, entry->d_name);
        if (is_named_like_a_tile(entry->d_name) && is_ours(out, path) && unlink(path) != 0)
            status = hr_output_failed(out->error, "remove", path);
        free(path);
    }
    if (listing)
        closedir(listing);
    free(tiles);
    return status;
}

static hr_status close_text(FILE *file, const char *path, hr_error *error)
{
    bool failed = ferror(file);
    return fclose(file) != 0 || failed ? hr_output_failed(error, "write", path) : HR_OK;
}

static void print_building(FILE *file, const hr_house *building, double corners[4][2],
                           bool is_whole, bool is_on_border)
{
    fprintf(file,
            "    {\"roof\": \"%s\", \"area\": %.2f, \"ground\": %.2f, \"eaves\": %.2f, "
            "\"ridge\": %.2f, \"whole\": %s, \"crosses_tiles\": %s, \"corners\": [",
            building->ridge > building->eaves ? "gabled" : "flat",
            4 * building->half_length * building->half_width, building->ground, building->eaves,
            building->ridge, is_whole ? "true" : "false", is_on_border ? "true" : "false");
    for (int i = 0; i < 4; i++)
        fprintf(file, "[%.3f, %.3f]%s", HR_TOWN_EASTING + corners[i][0],
                HR_TOWN_NORTHING + corners[i][1], i < 3 ? ", " : "]}");
}

/* Lists the lot's building if it reaches into the tiles. */
static void list_building(FILE *file, const hr_sample_plan *plan, const hr_lot *lot, size_t *listed)
{
    double corners[4][2], size = plan->tile_size;
    hr_box town = {{0, 0}, {plan->columns * size, plan->rows * size}}, box = hr_box_empty();
    hr_house_corners(&lot->building, corners);
    for (int i = 0; i < 4; i++)
        box = hr_box_union(
            box, (hr_box){{corners[i][0], corners[i][1]}, {corners[i][0], corners[i][1]}});
    if (!lot->is_built || !hr_boxes_touch(box, town))
        return;
    bool is_on_border = false;
    for (int axis = 0; axis < 2; axis++)
        is_on_border |=
            (floor(box.low[axis] / size) + 1) * size < fmin(box.high[axis], town.high[axis]);
    fputs((*listed)++ ? ",\n" : "\n", file);
    print_building(file, &lot->building, corners, hr_box_within(box, town), is_on_border);
}

static void print_truth(FILE *file, const hr_sample_plan *plan)
{
    fprintf(file,
            "{\n  \"crs\": \"" HR_TOWN_CRS "\",\n  \"seed\": %d,\n"
            "  \"bounds\": [%d, %d, %d, %d],\n  \"tile_size\": %d,\n  \"density\": %g,\n"
            "  \"classes\": {\"ground\": 2, \"tree\": 5, \"building\": 6},\n  \"buildings\": [",
            plan->seed, HR_TOWN_EASTING, HR_TOWN_NORTHING,
            HR_TOWN_EASTING + plan->columns * plan->tile_size,
            HR_TOWN_NORTHING + plan->rows * plan->tile_size, plan->tile_size, plan->density);
    size_t listed = 0;
    for (int row = 0; row * HR_LOT_SIZE < plan->rows * plan->tile_size; row++) {
        for (int column = 0; column * HR_LOT_SIZE < plan->columns * plan->tile_size; column++) {
            hr_lot lot = hr_town_lot((uint64_t)plan->seed, column, row);
            list_building(file, plan, &lot, &listed);
        }
    }
    fputs("\n  ]\n}\n", file);
}

static hr_status draft_file(const sample *out, size_t index, const char *draft, uint64_t *points,
                            hr_error *error)
{
    if (index < tile_count(out->plan)) {
        hr_town_tile tile = tile_at(out, index);
        return hr_write_town_tile(&tile, draft, points, error);
    }
    FILE *file = fopen(draft, "we");
    if (!file)
        return hr_output_failed(error, "create", draft);
    const hr_sample_file *other = other_file(out->plan, index);
    if (other)
        (void)fwrite(other->content.items, 1, other->content.count, file); /* checked on closing */
    else if (index == tile_count(out->plan))
        print_truth(file, out->plan);
    else
        fputs(job_text, file);
    return close_text(file, draft, error);
}

/* The receipt comes first, so that a sample that was killed can be written again. */
static hr_status publish(const sample *out, size_t index, const char *draft, hr_error *error)
{
    uint64_t hash;
    HR_TRY(hr_hash_file(draft, &hash, error));
    FILE *receipts = fopen(out->receipts, "ae");
    if (!receipts)
        return hr_output_failed(error, "write", out->receipts);
    fprintf(receipts, "%016" PRIx64 "\n", hash);
    HR_TRY(close_text(receipts, out->receipts, error));
    char *path = file_path(out, index);
    hr_status status = hr_publish_file(draft, path, error);
    free(path);
    return status;
}

static void write_one_file(void *context, size_t index)
{
    sample *out = context;
    pthread_mutex_lock(&out->lock);
    hr_status status = out->status;
    pthread_mutex_unlock(&out->lock);
    if (status != HR_OK)
        return;

    hr_error error;
    uint64_t points = 0;
    char *draft = hr_format("%s/" OWN_FOLDER "/draft-%zu", out->folder, index);
    status = draft_file(out, index, draft, &points, &error);
    if (status == HR_OK)
        status = publish(out, index, draft, &error);
    if (status != HR_OK)
        unlink(draft);
    free(draft);

    pthread_mutex_lock(&out->lock);
    out->points += points;
    if (status != HR_OK && out->status == HR_OK) {
        out->status = status;
        *out->error = error;
    }
    pthread_mutex_unlock(&out->lock);
}

static hr_status prepare(sample *out)
{
    read_receipts(out);
    HR_TRY(check_way_is_clear(out));
    HR_TRY(hr_crs_wkt(HR_TOWN_CRS, &out->wkt, out->error));
    char *own_folder = hr_path_folder(out->receipts);
    hr_status status = hr_make_folders(own_folder, out->error);
    free(own_folder);
    return status == HR_OK ? remove_earlier_tiles(out) : status;
}

hr_status hr_write_sample(const char *folder, const hr_sample_plan *plan, hr_pool *pool,
                          uint64_t *points, hr_error *error)
{
    sample out = {.folder = folder,
                  .plan = plan,
                  .receipts = hr_path_absolute(folder, OWN_FOLDER "/receipts"),
                  .lock = PTHREAD_MUTEX_INITIALIZER,
                  .error = error};
    out.status = prepare(&out);
    hr_parallel_for(pool, file_count(plan), write_one_file, &out);
    *points = out.points;
    pthread_mutex_destroy(&out.lock);
    free(out.earlier.items);
    free(out.receipts);
    free(out.wkt);
    return out.status;
}
