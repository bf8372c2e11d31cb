#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/order.h"
#include "cli/commands.h"
#include "formats/result_compare.h"
#include "formats/shard_compare.h"

enum { MOST_LINES = 50 };

typedef struct {
    const char *roots[2];
    size_t files, differing_files;
    size_t images, differing_images;
    size_t lines;
    hr_strings sharded;   /* pipelines, whose images are compared one by one */
    const char *pipeline; /* the one of them in hand */
} run_comparison;

static void print_and_free(run_comparison *runs, const char *name, hr_strings *differences)
{
    for (size_t i = 0; i < differences->count; i++) {
        if (runs->lines++ >= MOST_LINES)
            continue;
        char *line = hr_format("%s%s%s", name, *name ? ": " : "", differences->items[i]);
        hr_make_printable(line);
        puts(line);
        free(line);
    }
    hr_strings_free(differences);
}

/* Counts one file, and prints and frees its differences. */
static void report(run_comparison *runs, const char *name, hr_strings *differences)
{
    runs->files++;
    runs->differing_files += differences->count > 0;
    print_and_free(runs, name, differences);
}

static void report_image(void *context, const char *image, hr_strings *differences)
{
    run_comparison *runs = context;
    char *name = image ? hr_format("%s/%s", runs->pipeline, image) : hr_copy(runs->pipeline);
    runs->images += image != NULL;
    runs->differing_images += image && differences->count > 0;
    print_and_free(runs, name, differences);
    free(name);
}

static bool is_folder(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

static bool holds_no_results(const char *folder, const char *name)
{
    return hr_equal(name, ".") || hr_equal(name, "..") ||
           (!*folder && (hr_equal(name, ".harrow") || hr_equal(name, "exports")));
}

/* The HDF5 files and the folders in `folder`, sorted. These are paths from `root`, and a folder's
 * ends with a slash. A folder that this run lacks is empty. */
static hr_strings list_folder(run_comparison *runs, const char *root, const char *folder)
{
    hr_strings found = {0};
    char *path = hr_format("%s/%s", root, folder);
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, NULL, NULL);
    if (count < 0 && errno != ENOENT && errno != ENOTDIR) {
        hr_strings problem = {0};
        const char *cause = strerror(errno);
        HR_PUSH(problem, hr_format("cannot list %s: %s", path, cause));
        report(runs, "", &problem);
    }
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *entry = hr_format("%s%s", path, name);
        if (!holds_no_results(folder, name) && is_folder(entry))
            HR_PUSH(found, hr_format("%s%s/", folder, name));
        else if (fnmatch("*.h5", name, 0) == 0)
            HR_PUSH(found, hr_format("%s%s", folder, name));
        free(entry);
        free(entries[i]);
    }
    free((void *)entries);
    free(path);
    if (found.count > 0)
        qsort((void *)found.items, found.count, sizeof *found.items, hr_order_texts);
    return found;
}

/* `order` is negative if only the first run has the file, and positive if only the second has. */
static void compare_file(run_comparison *runs, const char *name, int order)
{
    for (size_t i = 0; i < runs->sharded.count; i++)
        if (hr_is_shard_of(runs->sharded.items[i], name))
            return;
    hr_strings differences = {0};
    if (order != 0) {
        HR_PUSH(differences, hr_format("only in %s", runs->roots[order > 0]));
    } else {
        char *first = hr_format("%s/%s", runs->roots[0], name);
        char *second = hr_format("%s/%s", runs->roots[1], name);
        hr_compare_results(first, second, &runs->sharded, &differences);
        free(first);
        free(second);
    }
    report(runs, name, &differences);
}

/* Compares the files directly in `folder`, and adds its folders to `waiting`. */
static void compare_folder(run_comparison *runs, const char *folder, hr_strings *waiting)
{
    hr_strings a = list_folder(runs, runs->roots[0], folder);
    hr_strings b = list_folder(runs, runs->roots[1], folder);
    for (size_t i = 0, j = 0; i < a.count || j < b.count;) {
        int order = i == a.count ? 1 : j == b.count ? -1 : strcmp(a.items[i], b.items[j]);
        const char *name = order <= 0 ? a.items[i] : b.items[j];
        if (name[strlen(name) - 1] == '/')
            HR_PUSH(*waiting, hr_copy(name));
        else
            compare_file(runs, name, order);
        i += order <= 0;
        j += order >= 0;
    }
    hr_strings_free(&a);
    hr_strings_free(&b);
}

static void compare_runs(run_comparison *runs)
{
    for (int i = 0; i < 2; i++)
        hr_find_sharded(runs->roots[i], &runs->sharded);
    for (size_t i = 0; i < runs->sharded.count; i++) {
        runs->pipeline = runs->sharded.items[i];
        hr_compare_images(runs->roots, runs->pipeline, report_image, runs);
    }
    hr_strings folders = {0};
    HR_PUSH(folders, hr_copy(""));
    for (size_t i = 0; i < folders.count; i++)
        compare_folder(runs, folders.items[i], &folders);
    hr_strings_free(&folders);
    hr_strings_free(&runs->sharded);
}

static void print_count(const run_comparison *runs, size_t differing, size_t all, const char *noun)
{
    if (runs->lines > 0)
        printf("%zu of ", differing);
    printf("%zu %s%s", all, noun, hr_plural(all));
}

static int conclude(const run_comparison *runs)
{
    if (runs->lines > MOST_LINES)
        printf("and %zu more\n", runs->lines - MOST_LINES);
    fputs(runs->lines > 0 ? "different: " : "identical: ", stdout);
    print_count(runs, runs->differing_files, runs->files, "file");
    if (runs->images > 0) {
        fputs(" and ", stdout);
        print_count(runs, runs->differing_images, runs->images, "image");
    }
    putchar('\n');
    return runs->lines > 0 ? HR_EXIT_FAILED : HR_EXIT_OK;
}

static bool holds(const char *folder, const char *name)
{
    char *path = hr_format("%s/%s", folder, name);
    struct stat about;
    bool found = stat(path, &about) == 0;
    free(path);
    return found;
}

static int check_operands(char *const *paths)
{
    for (int i = 0; i < 2; i++) {
        struct stat about;
        if (stat(paths[i], &about) != 0)
            return hr_usage_error("diff", "cannot read %s: %s", paths[i], strerror(errno));
        if (S_ISDIR(about.st_mode) && !holds(paths[i], "index.h5") && !holds(paths[i], ".harrow"))
            return hr_usage_error("diff", "%s is not the output folder of a run", paths[i]);
    }
    if (is_folder(paths[0]) != is_folder(paths[1]))
        return hr_usage_error("diff", "give two folders or two files, not one of each");
    return HR_EXIT_OK;
}

static int run_diff(int argc, char **argv)
{
    opterr = 0;
    optind = 0;
    if (getopt_long(argc, argv, "", (const struct option[]){{0}}, NULL) != -1)
        return hr_usage_error("diff", "diff takes no options");
    if (argc - optind != 2)
        return hr_usage_error("diff", "give two output folders, or two .h5 files");
    int status = check_operands(argv + optind);
    if (status != HR_EXIT_OK)
        return status;

    run_comparison runs = {.roots = {argv[optind], argv[optind + 1]}};
    if (is_folder(runs.roots[0])) {
        compare_runs(&runs);
    } else {
        hr_strings differences = {0};
        hr_compare_results(runs.roots[0], runs.roots[1], NULL, &differences);
        report(&runs, "", &differences);
    }
    return conclude(&runs);
}

const hr_command hr_command_diff = {
    .name = "diff",
    .summary = "say whether two runs' results are identical",
    .usage =
        "usage: harrow diff DIR DIR\n"
        "       harrow diff FILE.h5 FILE.h5\n\n"
        "Compares two runs bit for bit: which results they have, each field's type, shape,\n"
        "values and unit, each CRS, and the inputs and tables in index.h5. Compression and the\n"
        "record of how a result was made (device, options, versions) do not count, nor\n"
        "does the way that images are spread over shards.\n\n"
        "Exit status: 0 identical; 1 different, or a file cannot be read; 2 bad usage.\n",
    .run = run_diff,
};
