/* `tum` and `kitti`: a recording's camera poses, as the text that those benchmarks' tools read. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "common/detection_rows.h"
#include "formats/text_output.h"
#include "job/exporter.h"
#include "kernels/graph/similarity.h"

enum { LOST = -1, TEXT_BATCH = 1 << 16 };

typedef struct {
    size_t rows;
    int64_t *index, *stamp; /* `stamp` is NULL but for bags */
    double *time, (*pose)[16];
    int32_t *piece;
} trajectory;

typedef struct {
    const char *suffix;
    void (*put_pose)(hr_bytes *text, const trajectory *path, size_t row);
    const char *gap; /* the line for a frame with no pose, in a format that counts lines */
} text_format;

static void put_numbers(hr_bytes *text, const double *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        hr_put_double(text, numbers[i] + 0); /* never -0 */
        hr_put_words(text, i + 1 < count ? " " : "\n");
    }
}

/* A double could not hold every nanosecond. */
static void put_stamp(hr_bytes *text, int64_t stamp)
{
    uint64_t size = stamp < 0 ? -(uint64_t)stamp : (uint64_t)stamp;
    char digits[32];
    snprintf(digits, sizeof digits, "%s%" PRIu64 ".%09" PRIu64, stamp < 0 ? "-" : "",
             size / 1000000000, size % 1000000000);
    hr_put_words(text, digits);
}

static void put_tum(hr_bytes *text, const trajectory *path, size_t row)
{
    const double *m = path->pose[row];
    hr_rigid pose = {{{m[0], m[1], m[2]}, {m[4], m[5], m[6]}, {m[8], m[9], m[10]}}, {0, 0, 0}};
    hr_quaternion q = hr_quaternion_of(&pose);
    if (path->stamp)
        put_stamp(text, path->stamp[row]);
    else
        hr_put_double(text, path->time[row]);
    hr_put_words(text, " ");
    put_numbers(text, (double[]){m[3], m[7], m[11], q.axis.x, q.axis.y, q.axis.z, q.w}, 7);
}

static void put_kitti(hr_bytes *text, const trajectory *path, size_t row)
{
    put_numbers(text, path->pose[row], 12);
}

static const text_format tum = {".tum.txt", put_tum, NULL};
static const text_format kitti = {".kitti.txt", put_kitti,
                                  "nan nan nan nan nan nan nan nan nan nan nan nan\n"};

/* Does nothing after a failure. */
static void *read_column(const hr_export_call *call, const char *name, hr_type type, uint32_t width,
                         size_t rows, hr_status *status, hr_error *error)
{
    if (*status != HR_OK)
        return NULL;
    const hr_stored_field *field = hr_require_field(call->result, call->table, name, width, error);
    void *values = field ? hr_alloc_data(rows, width * hr_type_size(type), error) : NULL;
    if (!values)
        *status = field ? HR_NO_MEMORY : HR_BAD_INPUT;
    else
        *status = hr_result_read(call->result, field, 0, rows, type, values, error);
    return values;
}

/* For a result that has not kept `piece`: its detached frames cannot be told apart, and are left
 * out with the lost ones. */
static int32_t *pieces_by_tracking(const hr_export_call *call, size_t rows, hr_status *status,
                                   hr_error *error)
{
    const hr_stored_field *field = hr_result_find(call->result, call->table, "tracking");
    int32_t detached = LOST;
    for (int32_t i = 0; field && field->spec.names && field->spec.names[i]; i++)
        detached = hr_equal(field->spec.names[i], "detached") ? i : detached;
    int32_t *pieces = read_column(call, "tracking", HR_I32, 1, rows, status, error);
    for (size_t row = 0; row < rows && *status == HR_OK; row++)
        pieces[row] = pieces[row] == detached ? LOST : 0;
    return pieces;
}

static hr_status read_trajectory(const hr_export_call *call, trajectory *path, hr_error *error)
{
    const hr_stored_field *pose = hr_require_field(call->result, call->table, "pose", 16, error);
    if (!pose)
        return HR_BAD_INPUT;
    hr_status status = HR_OK;
    size_t rows = path->rows = pose->rows;
    path->pose = read_column(call, "pose", HR_F64, 16, rows, &status, error);
    path->index = read_column(call, "index", HR_I64, 1, rows, &status, error);
    path->time = read_column(call, "time", HR_F64, 1, rows, &status, error);
    path->piece = hr_result_find(call->result, call->table, "piece")
                      ? read_column(call, "piece", HR_I32, 1, rows, &status, error)
                      : pieces_by_tracking(call, rows, &status, error);
    if (hr_result_find(call->result, call->table, "stamp"))
        path->stamp = read_column(call, "stamp", HR_I64, 1, rows, &status, error);
    for (size_t row = 0; row < rows && status == HR_OK; row++) {
        if (path->piece[row] < LOST || path->piece[row] > (int64_t)rows)
            return HR_FAIL(error, HR_BAD_INPUT, "it is damaged: a frame's piece is out of range");
        if (isnan(path->pose[row][0]))
            path->piece[row] = LOST;
    }
    return status;
}

static hr_status write_piece(const char *file_path, const text_format *format,
                             const trajectory *path, int32_t piece, hr_row_range range,
                             hr_error *error)
{
    hr_text_file file = {0};
    hr_bytes text = {0};
    hr_status status = hr_text_file_open(&file, file_path, error);
    for (size_t row = range.first, end = row + range.count; row < end && status == HR_OK; row++) {
        if (path->piece[row] == piece)
            format->put_pose(&text, path, row);
        else if (format->gap)
            hr_put_words(&text, format->gap);
        if (text.count >= TEXT_BATCH || (row + 1 == end && text.count > 0))
            status = hr_text_file_write(&file, &text, error);
    }
    free(text.items);
    return hr_text_file_close(&file, status, error);
}

/* A piece that nothing ties to the first has a world of its own, and so gets a file of its own. */
static hr_status write_pieces(const hr_export_call *call, const text_format *format,
                              const trajectory *path, hr_error *error)
{
    hr_row_range *ranges = HR_NEW(hr_row_range, path->rows + 1);
    size_t missing = 0;
    for (size_t row = 0; row < path->rows; row++) {
        missing += path->piece[row] != 0;
        if (path->piece[row] == LOST)
            continue;
        hr_row_range *range = &ranges[path->piece[row]];
        range->first = range->count > 0 ? range->first : row;
        range->count = row + 1 - range->first;
    }
    hr_status status = write_piece(call->file(call, format->suffix), format, path, 0,
                                   (hr_row_range){0, path->rows}, error);
    for (size_t piece = 1; piece <= path->rows && status == HR_OK; piece++) {
        if (ranges[piece].count == 0)
            continue;
        char *suffix =
            hr_format(".from-%" PRId64 "%s", path->index[ranges[piece].first], format->suffix);
        status = write_piece(call->file(call, suffix), format, path, (int32_t)piece, ranges[piece],
                             error);
        free(suffix);
    }
    if (missing > 0 && status == HR_OK)
        hr_log_warning("%s: %zu of %zu frames are lost or detached, and %s its %s file",
                       call->input.name, missing, path->rows,
                       format->gap ? "are nan in" : "are left out of", format->suffix);
    free(ranges);
    return status;
}

static hr_status write_files(const hr_export_call *call, const text_format *format, hr_error *error)
{
    trajectory path = {0};
    hr_status status = read_trajectory(call, &path, error);
    if (status == HR_OK)
        status = write_pieces(call, format, &path, error);
    free(path.piece);
    free(path.pose);
    free(path.time);
    free(path.stamp);
    free(path.index);
    return status;
}

static hr_status write_tum(hr_export_call *call, hr_error *error)
{
    return write_files(call, &tum, error);
}

static hr_status write_kitti(hr_export_call *call, hr_error *error)
{
    return write_files(call, &kitti, error);
}

static const char *const sources[] = {"video", "frames", "bag", NULL};
static const char *const needs[] = {"index", "time", "?stamp", "pose", "tracking", "?piece", NULL};

const hr_exporter hr_exporter_tum = {
    .name = "tum",
    .summary = "each recording's trajectory as TUM text: time, position and quaternion",
    .version = 1,
    .sources = sources,
    .needs = needs,
    .write = write_tum,
};

const hr_exporter hr_exporter_kitti = {
    .name = "kitti",
    .summary = "each recording's trajectory as KITTI text: a 3×4 pose for every frame",
    .version = 1,
    .sources = sources,
    .needs = needs,
    .write = write_kitti,
};
