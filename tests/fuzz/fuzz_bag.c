/* Any bytes as a bag give frames in the order of time, or a cause. They are one file of a bag; or
 * its parts, with SEPARATOR between them: a database, its write-ahead log, and metadata.yaml. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "job/source.h"
#include "tests/fuzz/fuzz.h"
#include "video/bag/bag_source.h"

#define SEPARATOR "\n--next file--\n"

extern const hr_source hr_source_bag;

/* A few bytes can honestly hold a huge plain picture, which would only be slow. */
enum { MOST_PIXELS = 1 << 16 };

static void require(bool promise)
{
    if (!promise)
        abort();
}

static void require_cause(hr_status status, const hr_error *error)
{
    require(status == HR_OK || (status == HR_BAD_INPUT && error->text[0]));
}

static void read_segment(const hr_sequence_call *call, double *last_time)
{
    const hr_sequence_source *source = hr_source_bag.sequence;
    hr_error error = {""};
    void *reader = NULL;
    hr_status status = source->open(call, &reader, &error);
    for (size_t given = 1; status == HR_OK && given > 0;) {
        hr_table rows = {0};
        hr_pictures pictures = {.holds_pairs = call->pairs};
        status = source->read(reader, 3, &rows, &pictures, &error);
        given = rows.rows;
        require(status != HR_OK || pictures.list.count == given);
        for (size_t i = 0; status == HR_OK && i < given; i++) {
            double time = ((const double *)rows.fields.items[0].host)[i];
            require(time >= *last_time);
            *last_time = time;
        }
        hr_pictures_free(&pictures);
        hr_table_free(&rows);
    }
    require_cause(status, &error);
    source->close(reader);
}

static void read_bag(const char *path, hr_bag_options options)
{
    options.unpacked = hr_unpacked_files_create();
    hr_error error = {""};
    hr_probe probe;
    require_cause(hr_source_bag.probe(&options, path, &probe, NULL, &error), &error);
    hr_field_specs fields = {(const hr_field_spec *[]){&hr_source_bag.fields[1]}, 1, 1};
    hr_sequence_call call = {.options = &options,
                             .input = {path, "bag"},
                             .fields = &fields,
                             .pairs = options.topics[HR_RIGHT] != NULL,
                             .measures = true,
                             .isa = hr_best_isa()};
    hr_cutting cutting = {0};
    hr_status status = hr_source_bag.sequence->cut(&call, &cutting, &error);
    require_cause(status, &error);
    require(status != HR_OK || cutting.segments.count > 0);
    double last_time = 0;
    for (size_t i = 0; i < cutting.segments.count; i++) {
        call.segment = cutting.segments.items[i];
        if ((uint64_t)cutting.height * cutting.width <= MOST_PIXELS)
            read_segment(&call, &last_time);
    }
    hr_cutting_free(&cutting);
    hr_unpacked_files_destroy(options.unpacked);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"a_0.db3", "a_0.db3-wal", HR_BAG_METADATA};
    char *folder = hr_format("%s/harrow-fuzz-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    require(mkdtemp(folder));
    hr_strings paths = {0};
    for (const uint8_t *part = data, *end = data + size;
         part && paths.count < HR_COUNT_OF(names);) {
        const uint8_t *next = memmem(part, (size_t)(end - part), SEPARATOR, strlen(SEPARATOR));
        HR_PUSH(paths, hr_format("%s/%s", folder, names[paths.count]));
        FILE *file = fopen(paths.items[paths.count - 1], "wbe");
        size_t length = (size_t)((next ? next : end) - part);
        require(file && fwrite(part, 1, length, file) == length && fclose(file) == 0);
        part = next ? next + strlen(SEPARATOR) : NULL;
    }
    read_bag(folder, (hr_bag_options){.bit_depth = 16});
    read_bag(folder, (hr_bag_options){.bit_depth = 12, .topics = {"/l/i", "/r/i"}});
    for (size_t i = 0; i < paths.count; i++)
        unlink(paths.items[i]);
    rmdir(folder);
    hr_strings_free(&paths);
    free(folder);
    return 0;
}
