#include "formats/shard_compare.h"

#include <dirent.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "formats/convert.h"
#include "formats/shard_cache.h"

enum { BATCH_ROWS = 4096, BATCH_BYTES = 1 << 20 };

static const char images[] = "images";
static const char *const ordinals[] = {"first", "second"};

/* One run's list of a pipeline's inputs, read a batch at a time. */
typedef struct {
    hr_result_reader *index;
    const hr_stored_field *paths, *results, *rows;
    uint64_t next, loaded_end;
    const char *path[BATCH_ROWS], *result[BATCH_ROWS];
    int64_t row[BATCH_ROWS];
} listing;

typedef struct {
    const char *folder;
    listing list;
    hr_shard_cache cache;
    uint64_t listed_rows;

    /* The image in hand. */
    hr_cached_shard *shard;
    uint64_t row;
    hr_bytes values;
} side;

typedef struct {
    side sides[2];
    hr_strings general; /* differences that are no one image's */
} comparison;

bool hr_is_shard_of(const char *pipeline, const char *name)
{
    size_t length = strlen(pipeline);
    return strncmp(name, pipeline, length) == 0 &&
           fnmatch("/shard-*.h5", name + length, FNM_PATHNAME) == 0;
}

static hr_status open_index(const char *folder, hr_result_reader **index, hr_error *error)
{
    char *path = hr_format("%s/index.h5", folder);
    hr_status status = hr_result_open(path, index, error);
    free(path);
    return status;
}

/* A pipeline that the index lacks has no inputs. */
static void begin_listing(listing *list, hr_result_reader *index, const char *pipeline)
{
    char *table = hr_format("%s/inputs", pipeline);
    list->index = index;
    list->next = list->loaded_end = 0;
    list->results = hr_result_find(index, table, "result");
    list->rows = hr_result_find(index, table, "row");
    list->paths = list->results && list->rows ? hr_result_find(index, table, "path") : NULL;
    free(table);
}

/* Moves on to an input that has a result. Its place in the batch is -1 at the end. */
static hr_status find_next(listing *list, int *place, hr_error *error)
{
    *place = -1;
    for (; list->paths && list->next < list->paths->rows; list->next++) {
        if (list->next == list->loaded_end) {
            uint64_t first = list->next;
            size_t rows = HR_MIN(BATCH_ROWS, list->paths->rows - first);
            HR_TRY(hr_result_read(list->index, list->paths, first, rows, HR_TEXT,
                                  (void *)list->path, error));
            HR_TRY(hr_result_read(list->index, list->results, first, rows, HR_TEXT,
                                  (void *)list->result, error));
            HR_TRY(hr_result_read(list->index, list->rows, first, rows, HR_I64, list->row, error));
            list->loaded_end += rows;
        }
        if (*list->result[list->next % BATCH_ROWS]) {
            *place = (int)(list->next % BATCH_ROWS);
            break;
        }
    }
    return HR_OK;
}

/* Takes the string. */
static void add_once(hr_strings *strings, char *text)
{
    for (size_t i = 0; i < strings->count; i++) {
        if (hr_equal(strings->items[i], text)) {
            free(text);
            return;
        }
    }
    HR_PUSH(*strings, text);
}

static bool is_sharded(listing *list, hr_result_reader *index, const char *pipeline)
{
    hr_error ignored;
    int place;
    begin_listing(list, index, pipeline);
    if (find_next(list, &place, &ignored) != HR_OK || place < 0)
        return false;
    char *own_result = hr_format("%s/%s.h5", pipeline, list->path[place]);
    bool sharded =
        hr_is_shard_of(pipeline, list->result[place]) && !hr_equal(own_result, list->result[place]);
    free(own_result);
    return sharded;
}

void hr_find_sharded(const char *folder, hr_strings *pipelines)
{
    hr_result_reader *index;
    hr_error ignored;
    if (open_index(folder, &index, &ignored) != HR_OK)
        return;
    listing *list = HR_NEW(listing, 1);
    size_t count;
    const hr_stored_field *fields = hr_result_fields(index, &count);
    for (const hr_stored_field *field = fields; field < fields + count; field++) {
        if (!hr_equal(field->spec.name, "result"))
            continue;
        char *pipeline = hr_format("%.*s", (int)strcspn(field->spec.table, "/"), field->spec.table);
        if (is_sharded(list, index, pipeline))
            add_once(pipelines, pipeline);
        else
            free(pipeline);
    }
    free(list);
    hr_result_close(index);
}

static bool are_same_names(const char *const *a, const char *const *b)
{
    if (!a || !b)
        return a == b;
    for (; *a && *b && hr_equal(*a, *b); a++)
        b++;
    return !*a && !*b;
}

static bool have_one_form(const hr_field_spec *a, const hr_field_spec *b)
{
    return a->type == b->type && memcmp(a->shape, b->shape, sizeof a->shape) == 0;
}

/* What differs between the shards in hand, apart from values. */
static void compare_fields(comparison *both)
{
    for (int which = 0; which < 2; which++) {
        size_t count;
        const hr_stored_field *fields = hr_result_fields(both->sides[which].shard->reader, &count);
        for (size_t i = 0; i < count; i++) {
            const hr_field_spec *own = &fields[i].spec;
            const hr_stored_field *other =
                hr_result_find(both->sides[!which].shard->reader, own->table, own->name);
            const char *fault = !other                              ? "is only in the "
                                : !have_one_form(own, &other->spec) ? "differs in type or shape"
                                : !hr_equal(own->unit, other->spec.unit) ? "differs in its unit"
                                : !are_same_names(own->names, other->spec.names)
                                    ? "differs in its names"
                                    : NULL;
            if (fault)
                add_once(&both->general, hr_format("/%s/%s %s%s", own->table, own->name, fault,
                                                   other ? "" : ordinals[which]));
        }
    }
}

/* NULL if the values in hand are the same. */
static char *describe_values(const side *sides, hr_type type)
{
    const unsigned char *a = sides[0].values.items, *b = sides[1].values.items;
    size_t size = hr_type_size(type), count = sides[0].values.count / size;
    for (size_t i = 0; type == HR_TEXT && i < count; i++) {
        const char *x = ((const char *const *)a)[i], *y = ((const char *const *)b)[i];
        if (!hr_equal(x, y))
            return hr_format("'%.200s' against '%.200s'", x, y);
    }
    if (type == HR_TEXT || memcmp(a, b, count * size) == 0)
        return NULL;
    double largest = 0;
    for (size_t i = 0; i < count; i++) {
        double x, y;
        hr_convert(a + i * size, type, 1, &x, HR_F64);
        hr_convert(b + i * size, type, 1, &y, HR_F64);
        if (!isnan(x) != !isnan(y))
            return hr_copy("NaN against a number");
        largest = fmax(largest, fabs(x - y));
    }
    return hr_format("largest difference %.6g", largest);
}

static hr_status blame(const side *own, hr_status status, hr_error *error)
{
    if (status != HR_OK)
        hr_error_prefix(error, "cannot compare %s", own->shard->path);
    return status;
}

static hr_status compare_values(side *sides, const hr_stored_field *const fields[2],
                                hr_strings *differences, hr_error *error)
{
    const hr_field_spec *spec = &fields[0]->spec;
    hr_row_range ranges[2];
    for (int i = 0; i < 2; i++)
        HR_TRY(blame(&sides[i],
                     hr_result_rows_of(sides[i].shard->reader, spec->table, images, sides[i].row,
                                       &ranges[i], error),
                     error));
    if (ranges[0].count != ranges[1].count) {
        add_once(differences,
                 hr_format("/%s has %" PRIu64 " row%s against %" PRIu64, spec->table,
                           ranges[0].count, hr_plural(ranges[0].count), ranges[1].count));
        return HR_OK;
    }
    size_t row_bytes = hr_spec_row_bytes(spec), batch = HR_DIVIDE_UP(BATCH_BYTES, row_bytes);
    char *detail = NULL;
    for (uint64_t done = 0; done < ranges[0].count && !detail && !spec->is_row_number;
         done += batch) {
        size_t rows = HR_MIN(batch, ranges[0].count - done);
        for (int i = 0; i < 2; i++) {
            hr_bytes *values = &sides[i].values;
            values->count = rows * row_bytes;
            values->items = hr_grow(values->items, &values->capacity, values->count, 1);
            HR_TRY(blame(&sides[i],
                         hr_result_read(sides[i].shard->reader, fields[i], ranges[i].first + done,
                                        rows, spec->type, values->items, error),
                         error));
        }
        detail = describe_values(sides, spec->type);
    }
    if (detail)
        HR_PUSH(*differences, hr_format("/%s/%s differs: %s", spec->table, spec->name, detail));
    free(detail);
    return HR_OK;
}

static hr_status compare_image(comparison *both, const int places[2], hr_strings *differences,
                               hr_error *error)
{
    side *sides = both->sides;
    for (int i = 0; i < 2; i++) {
        char *path = hr_format("%s/%s", sides[i].folder, sides[i].list.result[places[i]]);
        sides[i].shard = hr_shard_cache_get(&sides[i].cache, path);
        sides[i].row = (uint64_t)sides[i].list.row[places[i]];
        free(path);
        if (!sides[i].shard->reader)
            return blame(&sides[i], HR_FAIL(error, HR_BAD_INPUT, "%s", sides[i].shard->cause),
                         error);
    }
    if (sides[0].shard->uses == 1 || sides[1].shard->uses == 1)
        compare_fields(both);
    size_t count;
    const hr_stored_field *fields = hr_result_fields(sides[0].shard->reader, &count);
    for (size_t i = 0; i < count; i++) {
        const hr_field_spec *spec = &fields[i].spec;
        const hr_stored_field *pair[2] = {
            &fields[i], hr_result_find(sides[1].shard->reader, spec->table, spec->name)};
        if (pair[1] && have_one_form(spec, &pair[1]->spec))
            HR_TRY(compare_values(sides, pair, differences, error));
    }
    return HR_OK;
}

static hr_status compare_listed(comparison *both, hr_take_differences *take, void *context,
                                hr_error *error)
{
    for (side *sides = both->sides;;) {
        int places[2];
        for (int i = 0; i < 2; i++)
            HR_TRY(find_next(&sides[i].list, &places[i], error));
        if (places[0] < 0 && places[1] < 0)
            return HR_OK;
        int order = places[0] < 0 ? 1
                    : places[1] < 0
                        ? -1
                        : strcmp(sides[0].list.path[places[0]], sides[1].list.path[places[1]]);
        const side *named = &sides[order > 0];
        hr_strings differences = {0};
        if (order != 0)
            HR_PUSH(differences, hr_format("only in %s", named->folder));
        else if (compare_image(both, places, &differences, error) != HR_OK)
            HR_PUSH(differences, hr_copy(error->text));
        take(context, named->list.path[places[order > 0]], &differences);
        for (int i = 0; i < 2; i++) {
            bool taken = order == 0 || named == &sides[i];
            sides[i].list.next += taken;
            sides[i].listed_rows += taken;
        }
    }
}

/* Rows that the index does not lead to, such as those of a shard left over from another run. */
static uint64_t count_unlisted(comparison *both, side *own, const char *pipeline)
{
    char *folder = hr_format("%s/%s", own->folder, pipeline);
    DIR *listed = opendir(folder);
    uint64_t rows = 0;
    for (struct dirent *entry; listed && (entry = readdir(listed));) {
        char *path = hr_format("%s/%s", folder, entry->d_name);
        if (hr_is_shard_of(folder, path)) {
            const hr_cached_shard *shard = hr_shard_cache_get(&own->cache, path);
            const hr_stored_field *paths =
                shard->reader ? hr_result_find(shard->reader, images, "path") : NULL;
            rows += paths ? paths->rows : 0;
            if (!shard->reader)
                add_once(&both->general, hr_format("cannot compare %s: %s", path, shard->cause));
        }
        free(path);
    }
    if (listed)
        closedir(listed);
    free(folder);
    return rows - HR_MIN(rows, own->listed_rows);
}

static void compare_unlisted(comparison *both, const char *pipeline)
{
    uint64_t first = count_unlisted(both, &both->sides[0], pipeline);
    uint64_t second = count_unlisted(both, &both->sides[1], pipeline);
    if (first != second)
        HR_PUSH(both->general, hr_format("the shards hold %" PRIu64 " against %" PRIu64
                                         " images that the index does not list",
                                         first, second));
}

void hr_compare_images(const char *const folders[2], const char *pipeline,
                       hr_take_differences *take, void *context)
{
    comparison *both = HR_NEW(comparison, 1);
    hr_error error;
    hr_status status = HR_OK;
    for (int i = 0; i < 2 && status == HR_OK; i++) {
        hr_result_reader *index;
        both->sides[i].folder = folders[i];
        status = open_index(folders[i], &index, &error);
        if (status == HR_OK)
            begin_listing(&both->sides[i].list, index, pipeline);
    }
    if (status == HR_OK)
        status = compare_listed(both, take, context, &error);
    if (status == HR_OK)
        compare_unlisted(both, pipeline);
    else
        HR_PUSH(both->general, hr_format("cannot follow both indexes: %s", error.text));
    take(context, NULL, &both->general);
    for (int i = 0; i < 2; i++) {
        hr_result_close(both->sides[i].list.index);
        hr_shard_cache_free(&both->sides[i].cache);
        free(both->sides[i].values.items);
    }
    free(both);
}
