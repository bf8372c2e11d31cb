/* Times writing and reading results: the figures in docs/results.md. It is not a test. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "tests/support/sample_result.h"

enum { LARGE_ROWS = 6000000, SMALL_ROWS = 100, SMALL_FILES = 10000, INPUTS = 5000000 };

typedef struct {
    double wall, processor;
} instant;

static instant now(void)
{
    return (instant){hr_now(), (double)clock() / CLOCKS_PER_SEC};
}

/* Prints the time since `start`, and restarts it. */
static void report(const char *what, const char *path, instant *start)
{
    instant end = now();
    struct stat file = {0};
    stat(path, &file);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%-32s %7.3f s, %7.3f s of CPU; file %9s, peak memory so far %s\n", what,
           end.wall - start->wall, end.processor - start->processor,
           hr_size_text((double)file.st_size).text,
           hr_size_text(1024.0 * (double)usage.ru_maxrss).text);
    *start = now();
}

static hr_status measure_index(const char *path, hr_error *error)
{
    instant start = now();
    HR_TRY(write_sample_index(path, INPUTS, "", 0, error));
    report("index of 5 M inputs", path, &start);
    HR_TRY(hr_result_verify(path, error));
    report("  verify", path, &start);
    unlink(path);
    return HR_OK;
}

static hr_status measure_small(const char *path, hr_error *error)
{
    hr_table rows = sample_rows(SMALL_ROWS);
    hr_status status = HR_OK;
    instant start = now();
    for (int i = 0; i < SMALL_FILES && status == HR_OK; i++) {
        unlink(path);
        status = write_sample_result(path, &rows, (sample_storage){0}, error);
    }
    report("10,000 results of 100 rows", path, &start);
    for (int i = 0; i < SMALL_FILES && status == HR_OK; i++)
        status = hr_result_verify(path, error);
    report("  verify", path, &start);
    hr_table_free(&rows);
    unlink(path);
    return status;
}

static hr_status measure_large(const char *path, const hr_table *rows, sample_storage storage,
                               hr_error *error)
{
    char title[64];
    snprintf(title, sizeof title, "6 M rows%s%s", storage.float16 ? ", float16" : "",
             storage.deflate ? ", deflate" : "");
    instant start = now();
    HR_TRY(write_sample_result(path, rows, storage, error));
    report(title, path, &start);
    HR_TRY(hr_publish_file(path, path, error));
    report("  fsync", path, &start);
    HR_TRY(hr_result_verify(path, error));
    report("  verify", path, &start);
    unlink(path);
    return HR_OK;
}

static hr_status measure(const char *path, hr_pool *pool, hr_error *error)
{
    HR_TRY(measure_small(path, error));
    HR_TRY(measure_index(path, error));
    hr_table rows = sample_rows(LARGE_ROWS);
    hr_status status = HR_OK;
    for (int kind = 0; kind < 3 && status == HR_OK; kind++) {
        sample_storage storage = {.float16 = kind == 1, .deflate = kind == 2, .pool = pool};
        status = measure_large(path, &rows, storage, error);
    }
    hr_table_free(&rows);
    return status;
}

int main(int argc, char **argv)
{
    int threads = argc == 3 ? (int)strtol(argv[2], NULL, 10) : 0;
    if (threads < 1) {
        fputs("usage: bench_results FOLDER THREADS\n", stderr);
        return 2;
    }
    char *name = hr_format("measure-%d.h5", (int)getpid());
    char *folder = hr_path_absolute(NULL, argv[1]);
    char *path = hr_path_absolute(folder, name);
    hr_pool *pool = hr_pool_create(threads - 1);
    hr_error error;
    hr_status status = measure(path, pool, &error);
    if (status != HR_OK)
        hr_log_error("%s", error.text);
    hr_pool_destroy(pool);
    free(path);
    free(folder);
    free(name);
    return status != HR_OK;
}
