#include "run/recordings/part_file.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "formats/hash.h"
#include "formats/hdf5/checksum.h"

typedef struct {
    uint64_t column, rows, checksum, own_checksum;
} piece_head;

typedef struct {
    uint64_t directory_bytes, checksum;
} tail;

static uint64_t own_checksum(const piece_head *head)
{
    return hr_hash(head, offsetof(piece_head, own_checksum), 0);
}

void hr_part_close(hr_part_file *part)
{
    if (part->file)
        fclose(part->file);
    if (part->path)
        unlink(part->path);
    free(part->path);
    free(part->columns.items);
    free(part->damage);
    *part = (hr_part_file){0};
}

hr_status hr_part_create(hr_part_file *part, const char *temporary, hr_error *error)
{
    *part = (hr_part_file){.path = hr_copy(temporary), .file = fopen(temporary, "wbe")};
    return part->file ? HR_OK : hr_output_failed(error, "write", temporary);
}

static hr_status put(hr_part_file *part, const void *data, size_t size, hr_error *error)
{
    return fwrite(data, 1, size, part->file) == size ? HR_OK
                                                     : hr_output_failed(error, "write", part->path);
}

static size_t column_of(hr_part_file *part, const char *table, const hr_field *field)
{
    for (size_t i = 0; i < part->columns.count; i++)
        if (hr_equal(part->columns.items[i].name, field->name) &&
            hr_equal(part->columns.items[i].table, table))
            return i;
    hr_part_column column = {.row_bytes = hr_field_row_bytes(field)};
    snprintf(column.table, sizeof column.table, "%s", table);
    snprintf(column.name, sizeof column.name, "%s", field->name);
    HR_PUSH(part->columns, column);
    return part->columns.count - 1;
}

hr_status hr_part_put(hr_part_file *part, const char *table, const hr_field *field, size_t rows,
                      hr_error *error)
{
    size_t column = column_of(part, table ? table : "", field),
           bytes = rows * hr_field_row_bytes(field);
    if (rows == 0)
        return HR_OK;
    part->columns.items[column].rows += rows;
    piece_head head = {column, rows, hr_checksum_of(field->host, bytes), 0};
    head.own_checksum = own_checksum(&head);
    HR_TRY(put(part, &head, sizeof head, error));
    return put(part, field->host, bytes, error);
}

static hr_status put_directory(hr_part_file *part, const char *damage, hr_error *error)
{
    hr_bytes directory = {0};
    HR_PUT(&directory, part->rows);
    HR_PUT(&directory, part->used_device);
    hr_put_text(&directory, damage ? damage : "");
    hr_put(&directory, part->columns.items, part->columns.count * sizeof(hr_part_column));
    tail end = {directory.count, hr_hash(directory.items, directory.count, 0)};
    HR_PUT(&directory, end);
    hr_status status = put(part, directory.items, directory.count, error);
    free(directory.items);
    return status;
}

hr_status hr_part_commit(hr_part_file *part, const char *damage, const char *path, hr_error *error)
{
    HR_TRY(put_directory(part, damage, error));
    FILE *file = part->file;
    part->file = NULL;
    if (fclose(file) != 0 || rename(part->path, path) != 0)
        return hr_output_failed(error, "write", path);
    free(part->path);
    part->path = NULL;
    return HR_OK;
}

static void take_directory(hr_part_file *part, const hr_bytes *directory)
{
    hr_cursor cursor = hr_cursor_over(directory);
    HR_TAKE(&cursor, part->rows);
    HR_TAKE(&cursor, part->used_device);
    part->damage = hr_copy(hr_take_text(&cursor));
    while (cursor.left > 0) {
        hr_part_column column;
        HR_TAKE(&cursor, column);
        HR_PUSH(part->columns, column);
    }
}

bool hr_part_open(hr_part_file *part, const char *path)
{
    enum { LARGEST_DIRECTORY = 1 << 28 };
    *part = (hr_part_file){.file = fopen(path, "rbe")};
    tail end;
    if (!part->file || fseeko(part->file, -(off_t)sizeof end, SEEK_END) != 0 ||
        fread(&end, sizeof end, 1, part->file) != 1 || end.directory_bytes > LARGEST_DIRECTORY ||
        fseeko(part->file, -(off_t)(sizeof end + end.directory_bytes), SEEK_END) != 0)
        return false;
    part->bytes_left = (uint64_t)ftello(part->file);
    hr_bytes directory = {HR_NEW(unsigned char, end.directory_bytes), end.directory_bytes, 0};
    bool whole = fread(directory.items, 1, directory.count, part->file) == directory.count &&
                 hr_hash(directory.items, directory.count, 0) == end.checksum &&
                 fseeko(part->file, 0, SEEK_SET) == 0;
    if (whole)
        take_directory(part, &directory);
    free(directory.items);
    return whole;
}

static bool take(hr_part_file *part, void *data, size_t size)
{
    if (size > part->bytes_left)
        return false;
    part->bytes_left -= size;
    return fread(data, 1, size, part->file) == size;
}

bool hr_part_next(hr_part_file *part, size_t *column, size_t *rows)
{
    piece_head head;
    if (!take(part, &head, sizeof head) || head.own_checksum != own_checksum(&head) ||
        head.column >= part->columns.count || head.rows > part->columns.items[head.column].rows)
        return false;
    part->columns.items[head.column].rows -= head.rows;
    part->checksum = head.checksum;
    *column = head.column;
    *rows = head.rows;
    return true;
}

bool hr_part_take(hr_part_file *part, void *values, size_t bytes)
{
    return take(part, values, bytes) && hr_checksum_of(values, bytes) == part->checksum;
}

bool hr_part_skip(hr_part_file *part, size_t bytes)
{
    if (bytes > part->bytes_left)
        return false;
    part->bytes_left -= bytes;
    return fseeko(part->file, (off_t)bytes, SEEK_CUR) == 0;
}
