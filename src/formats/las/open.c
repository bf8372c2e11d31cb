/* The header, and the variable-length records before and after the points. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "formats/las/laz.h"

enum { MOST_RECORDS = 65536, LARGEST_CRS_RECORD = 1 << 20 };

/* A count from here up is believed only if the body bears it out. */
static const uint64_t doubtful_count = 1000000000;

hr_status hr_las_read_bytes(const hr_las_file *file, uint64_t at, void *bytes, size_t size,
                            hr_error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t got =
            pread(file->descriptor, (char *)bytes + done, size - done, (off_t)(at + done));
        if (got == 0)
            return HR_FAIL(error, HR_BAD_INPUT, "the file is truncated: it has no byte %" PRIu64,
                           at + done);
        if (got < 0 && errno != EINTR)
            return HR_FAIL(error, HR_BAD_INPUT, "cannot read the file: %s", strerror(errno));
        done += (size_t)HR_MAX(got, 0);
    }
    return HR_OK;
}

static hr_status open_regular_file(const char *path, hr_las_file *file, hr_error *error)
{
    struct stat info;
    /* Opening a named pipe would otherwise wait for a writer. */
    file->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->descriptor < 0 || fstat(file->descriptor, &info) != 0)
        return HR_FAIL(error, HR_BAD_INPUT, "cannot open the file: %s", strerror(errno));
    if (!S_ISREG(info.st_mode))
        return HR_FAIL(error, HR_BAD_INPUT, "not a regular file, but %s",
                       S_ISDIR(info.st_mode) ? "a folder" : "a pipe or a device");
    file->size = file->points_end = (uint64_t)info.st_size;
    return file->size ? HR_OK : HR_FAIL(error, HR_BAD_INPUT, "the file is empty");
}

/* `start` is the file's first bytes and a NUL. */
static const char *what_it_is_instead(const char *start)
{
    if (strstr(start, "git-lfs"))
        return "it is a Git LFS pointer; fetch the data with `git lfs pull`";
    if (strcasestr(start, "<html") || strcasestr(start, "<!doctype") || strstr(start, "<?xml"))
        return "it is an HTML or XML page, perhaps a server's error; download it again";
    if (strncmp(start, "PK\3\4", 4) == 0 || strncmp(start, "\x1f\x8b", 2) == 0)
        return "it is a zip or gzip archive; unpack it first";
    return "it does not start with the signature LASF";
}

static void unpack_header(const unsigned char *bytes, hr_las_header *header)
{
    header->minor_version = bytes[HR_LAS_VERSION_AT + 1];
    header->prefers_wkt = bytes[HR_LAS_ENCODING_AT] & HR_LAS_WKT_BIT;
    header->size = (uint16_t)hr_get_le(bytes + HR_LAS_HEADER_SIZE_AT, 2);
    header->points_at = (uint32_t)hr_get_le(bytes + HR_LAS_POINTS_AT, 4);
    header->vlr_count = (uint32_t)hr_get_le(bytes + HR_LAS_VLR_COUNT_AT, 4);
    header->format = bytes[HR_LAS_FORMAT_AT] & ~HR_LAS_COMPRESSED_BITS;
    header->compressed = bytes[HR_LAS_FORMAT_AT] & HR_LAS_COMPRESSED_BITS;
    header->record_size = (uint16_t)hr_get_le(bytes + HR_LAS_RECORD_SIZE_AT, 2);
    for (size_t axis = 0; axis < 3; axis++) {
        header->scale[axis] = hr_get_le_double(bytes + HR_LAS_SCALE_AT + 8 * axis);
        header->offset[axis] = hr_get_le_double(bytes + HR_LAS_OFFSET_AT + 8 * axis);
        header->high[axis] = hr_get_le_double(bytes + HR_LAS_BOUNDS_AT + 16 * axis);
        header->low[axis] = hr_get_le_double(bytes + HR_LAS_BOUNDS_AT + 16 * axis + 8);
    }
}

static hr_status check_header(const hr_las_header *header, hr_error *error)
{
    if (header->size < HR_LAS_SMALLEST_HEADER || header->points_at < header->size)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "the header is unfinished or corrupt: it gives its own size as %d bytes and "
                       "puts the points at byte %" PRIu32,
                       header->size, header->points_at);
    if (header->format > HR_LAS_LAST_FORMAT)
        return HR_FAIL(error, HR_BAD_INPUT, "point format %d is unknown; LAS has 0 to 10",
                       header->format);
    if (header->record_size < hr_las_formats[header->format].size)
        return HR_FAIL(
            error, HR_BAD_INPUT,
            "the header is corrupt: records of %d bytes are too short for point format %d",
            header->record_size, header->format);
    for (int axis = 0; axis < 3; axis++)
        if (!isnormal(header->scale[axis]) || !isfinite(header->offset[axis]))
            return HR_FAIL(error, HR_BAD_INPUT,
                           "the header is corrupt: %c has a scale of %g and an offset of %g",
                           "xyz"[axis], header -> scale[axis], header -> offset[axis]);
    return HR_OK;
}

/* Leaves zeros in `bytes` for the fields that this version's header lacks. */
static hr_status read_header(hr_las_file *file, unsigned char *bytes, hr_error *error)
{
    hr_las_header *header = &file->header;
    HR_TRY(hr_las_read_bytes(file, 0, bytes, HR_MIN(file->size, HR_LAS_LARGEST_HEADER), error));
    if (memcmp(bytes, "LASF", 4) != 0)
        return HR_FAIL(error, HR_BAD_INPUT, "not a LAS or LAZ file: %s",
                       what_it_is_instead((const char *)bytes));
    unpack_header(bytes, header);
    if (file->size < HR_MAX(header->size, HR_LAS_SMALLEST_HEADER))
        return HR_FAIL(error, HR_BAD_INPUT,
                       "the file is truncated: it ends inside its header, after %" PRIu64 " bytes",
                       file->size);
    if (bytes[HR_LAS_VERSION_AT] != 1 || header->minor_version > 4)
        return HR_FAIL(error, HR_BAD_INPUT, "LAS version %d.%d is not supported; 1.0 to 1.4 are",
                       bytes[HR_LAS_VERSION_AT], header->minor_version);
    HR_TRY(check_header(header, error));
    size_t used = HR_MIN(header->size, hr_las_header_size(header->minor_version));
    memset(bytes + used, 0, HR_LAS_LARGEST_HEADER - used);
    return HR_OK;
}

/* Where to keep a record's content; NULL if it is of no use. Of several, the last counts. */
static hr_bytes *place_for_record(hr_las_file *file, const unsigned char *head)
{
    char user[HR_VLR_ID_AT - HR_VLR_USER_AT + 1] = "";
    memcpy(user, head + HR_VLR_USER_AT, sizeof user - 1);
    uint64_t id = hr_get_le(head + HR_VLR_ID_AT, 2);
    if (hr_equal(user, HR_VLR_LASZIP_USER))
        return id == HR_VLR_LASZIP ? &file->laszip : NULL;
    if (hr_equal(user, "liblas"))
        return id == HR_VLR_WKT && file->crs.wkt.count == 0 ? &file->crs.wkt : NULL;
    if (!hr_equal(user, HR_VLR_PROJECTION_USER))
        return NULL;
    if (id == HR_VLR_WKT)
        return &file->crs.wkt;
    if (id == HR_VLR_KEYS)
        return &file->crs.keys;
    return id == HR_VLR_DOUBLES ? &file->crs.doubles : NULL;
}

static hr_status keep_record(hr_las_file *file, const unsigned char *head, uint64_t at,
                             uint64_t size, hr_error *error)
{
    hr_bytes *content = place_for_record(file, head);
    if (!content || size == 0)
        return HR_OK;
    if (size > LARGEST_CRS_RECORD)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "the file is corrupt: a record describing it has %" PRIu64 " bytes", size);
    content->items = hr_grow(content->items, &content->capacity, size, 1);
    content->count = size;
    return hr_las_read_bytes(file, at, content->items, size, error);
}

/* Writers miscount these records, so those that would start among the points are ignored. */
static hr_status read_records_before_points(hr_las_file *file, hr_error *error)
{
    uint64_t at = file->header.size, end = file->header.points_at;
    for (uint32_t i = 0; i < file->header.vlr_count && at + HR_LAS_VLR_HEADER <= end; i++) {
        unsigned char head[HR_LAS_VLR_HEADER];
        if (i == MOST_RECORDS)
            return HR_FAIL(error, HR_BAD_INPUT, "it has over %d variable-length records",
                           MOST_RECORDS);
        HR_TRY(hr_las_read_bytes(file, at, head, sizeof head, error));
        at += sizeof head;
        uint64_t size = hr_get_le(head + HR_VLR_SIZE_AT, 2);
        if (size > end - at)
            return HR_FAIL(error, HR_BAD_INPUT,
                           "the header is corrupt: variable-length record %" PRIu32
                           " runs into the points",
                           i + 1);
        HR_TRY(keep_record(file, head, at, size, error));
        at += size;
    }
    return HR_OK;
}

/* Tools that drop or move the waveforms leave their old position, so the record must be there. */
static hr_status find_waveforms(hr_las_file *file, const unsigned char *header, hr_error *error)
{
    unsigned char head[HR_LAS_EVLR_HEADER];
    uint64_t at = hr_get_le(header + HR_LAS_WAVEFORMS_AT, 8);
    if (at < file->header.points_at || at > file->size - sizeof head)
        return HR_OK;
    HR_TRY(hr_las_read_bytes(file, at, head, sizeof head, error));
    if (hr_get_le(head + HR_VLR_ID_AT, 2) == HR_VLR_WAVEFORMS &&
        memcmp(head + HR_VLR_USER_AT, "LAS", 3) == 0)
        file->points_end = at;
    return HR_OK;
}

static hr_status read_records_after_points(hr_las_file *file, const unsigned char *header,
                                           hr_error *error)
{
    uint64_t at = hr_get_le(header + HR_LAS_EVLRS_AT, 8);
    uint64_t count = hr_get_le(header + HR_LAS_EVLR_COUNT_AT, 4);
    if (count == 0 || at < file->header.points_at)
        return HR_OK;
    if (count > MOST_RECORDS)
        return HR_FAIL(error, HR_BAD_INPUT, "it has over %d extended records", MOST_RECORDS);
    file->points_end = HR_MIN(file->points_end, at);
    for (; count > 0 && at <= file->size - HR_LAS_EVLR_HEADER; count--) {
        unsigned char head[HR_LAS_EVLR_HEADER];
        HR_TRY(hr_las_read_bytes(file, at, head, sizeof head, error));
        at += sizeof head;
        uint64_t size = hr_get_le(head + HR_VLR_SIZE_AT, 8);
        if (size > file->size - at)
            break;
        HR_TRY(keep_record(file, head, at, size, error));
        at += size;
    }
    file->ends_early = count > 0;
    return HR_OK;
}

/* LAS 1.4 states the count twice, and either may be 0. Where they differ, the body decides. */
static hr_status settle_count(hr_las_file *file, const unsigned char *header, hr_error *error)
{
    uint64_t legacy = hr_get_le(header + HR_LAS_LEGACY_COUNT_AT, 4);
    uint64_t extended = hr_get_le(header + HR_LAS_COUNT_AT, 8);
    uint64_t larger = HR_MAX(legacy, extended), smaller = HR_MIN(legacy, extended);
    file->header.count = larger;
    if (smaller > 0 && smaller < larger) {
        if (hr_las_check_body(file, error) == HR_OK)
            return HR_OK;
        file->header.count = smaller;
        if (hr_las_check_body(file, error) == HR_OK)
            return HR_OK;
        hr_error_prefix(error, "the header counts both %" PRIu64 " and %" PRIu64 " points", legacy,
                        extended);
        return HR_BAD_INPUT;
    }
    return larger == 0 || larger >= doubtful_count ? hr_las_check_body(file, error) : HR_OK;
}

hr_status hr_las_open(const char *path, hr_las_file *file, hr_error *error)
{
    unsigned char header[HR_LAS_LARGEST_HEADER + 1] = {0};
    *file = (hr_las_file){.rows_per_cut = 1};
    HR_TRY(open_regular_file(path, file, error));
    HR_TRY(read_header(file, header, error));
    file->crs.prefers_wkt = file->header.prefers_wkt;
    HR_TRY(read_records_before_points(file, error));
    HR_TRY(find_waveforms(file, header, error));
    HR_TRY(read_records_after_points(file, header, error));
    if (file->header.compressed)
        HR_TRY(hr_laz_check_description(file, error));
    return settle_count(file, header, error);
}

void hr_las_close(hr_las_file *file)
{
    if (file->descriptor >= 0)
        close(file->descriptor);
    hr_crs_records_free(&file->crs);
    free(file->laszip.items);
    free(file->chunks.items);
    *file = (hr_las_file){.descriptor = -1};
}
