#include "run/recordings/columns.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

enum { CACHE_LINE = 64, MOST_SHORT_BYTES = 2 << 20 };

static size_t room_for(const hr_field_spec *spec, size_t rows)
{
    /* A line to spare keeps columns of a round length from sharing cache sets. */
    return (HR_DIVIDE_UP(rows * hr_spec_row_bytes(spec), CACHE_LINE) + 1) * CACHE_LINE;
}

/* The room is claimed at once, as a full disk would otherwise show as a crash. */
static hr_status map_file(hr_columns *columns, size_t bytes, const char *scratch, hr_error *error)
{
    HR_TRY(hr_make_folders(scratch, error));
    char *path = hr_format("%s/columns-XXXXXX", scratch);
    int file = mkostemp(path, O_CLOEXEC);
    void *memory = MAP_FAILED;
    if (file >= 0 && unlink(path) == 0 && (errno = posix_fallocate(file, 0, (off_t)bytes)) == 0)
        memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    hr_status status = memory == MAP_FAILED ? hr_output_failed(error, "write", path) : HR_OK;
    if (status == HR_OK)
        *columns = (hr_columns){.memory = memory, .mapped_bytes = bytes};
    if (file >= 0)
        close(file);
    free(path);
    return status;
}

hr_status hr_columns_make(hr_columns *columns, const hr_field_specs *specs, size_t rows,
                          uint64_t most_bytes, const char *scratch, hr_error *error)
{
    size_t bytes = 0;
    for (size_t i = 0; i < specs->count; i++)
        bytes += room_for(specs->items[i], rows);
    /* glibc seldom reuses a freed block for an aligned one, so each of many short recordings would
     * get fresh pages. */
    if (bytes > most_bytes)
        HR_TRY(map_file(columns, bytes, scratch, error));
    else if (bytes < MOST_SHORT_BYTES)
        columns->memory = hr_must(malloc(bytes + CACHE_LINE));
    else if (!(columns->memory = hr_alloc_data(bytes, 1, error)))
        return HR_NO_MEMORY;
    columns->table.rows = rows;
    char *next = (char *)columns->memory + -(uintptr_t)columns->memory % CACHE_LINE;
    for (size_t i = 0; i < specs->count; i++) {
        const hr_field_spec *spec = specs->items[i];
        hr_field *field =
            hr_table_declare(&columns->table, spec->name, spec->type, hr_spec_width(spec));
        field->host = next;
        field->borrowed = true;
        next += room_for(spec, rows);
    }
    return HR_OK;
}

void hr_columns_shed(const hr_columns *columns)
{
    if (columns->mapped_bytes > 0)
        madvise(columns->memory, columns->mapped_bytes, MADV_DONTNEED);
}

void hr_columns_free(hr_columns *columns)
{
    if (columns->mapped_bytes > 0)
        munmap(columns->memory, columns->mapped_bytes);
    else
        free(columns->memory);
    hr_table_free(&columns->table);
    *columns = (hr_columns){0};
}
