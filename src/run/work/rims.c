#include "run/work/rims.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "run/work/rows.h"

struct hr_rims {
    pthread_mutex_t lock;
    uint64_t free_memory;
    char *folder;
    int file; /* -1 until the first rim is spilled */
    off_t file_end;
};

struct hr_rim {
    hr_rims *rims;
    const hr_field_specs *fields;
    hr_table table; /* with no fields if spilled */
    size_t bytes;
    off_t offset; /* -1 if in memory */
};

hr_rims *hr_rims_create(uint64_t memory, const char *scratch_folder)
{
    hr_rims *rims = HR_NEW(hr_rims, 1);
    pthread_mutex_init(&rims->lock, NULL);
    rims->free_memory = memory;
    rims->folder = hr_copy(scratch_folder);
    rims->file = -1;
    return rims;
}

void hr_rims_destroy(hr_rims *rims)
{
    if (rims->file >= 0)
        close(rims->file);
    pthread_mutex_destroy(&rims->lock);
    free(rims->folder);
    free(rims);
}

static hr_status open_scratch_file(hr_rims *rims, hr_error *error)
{
    HR_TRY(hr_make_folders(rims->folder, error));
    char *path = hr_format("%s/harrow-rims-XXXXXX", rims->folder);
    rims->file = mkostemp(path, O_CLOEXEC);
    hr_status status = rims->file < 0 ? hr_output_failed(error, "write in", rims->folder) : HR_OK;
    if (status == HR_OK)
        unlink(path);
    free(path);
    return status;
}

/* Books memory for the rim, or else a place in the file. */
static hr_status find_room(hr_rim *rim, hr_error *error)
{
    hr_rims *rims = rim->rims;
    if (rim->bytes <= rims->free_memory) {
        rims->free_memory -= rim->bytes;
        return HR_OK;
    }
    rim->offset = rims->file_end;
    rims->file_end += (off_t)rim->bytes;
    return rims->file < 0 ? open_scratch_file(rims, error) : HR_OK;
}

/* `rows` has just the rim's rows, and stays the caller's if they are spilled. */
static hr_status place(hr_rim *rim, const hr_table *rows, hr_error *error)
{
    for (size_t i = 0; i < rim->fields->count; i++)
        rim->bytes += rows->rows * hr_spec_row_bytes(rim->fields->items[i]);
    pthread_mutex_lock(&rim->rims->lock);
    hr_status status = find_room(rim, error);
    pthread_mutex_unlock(&rim->rims->lock);
    HR_TRY(status);
    rim->table.rows = rows->rows;
    if (rim->offset >= 0 && !hr_write_rows(rim->rims->file, rim->offset, rows, rim->fields))
        return hr_output_failed(error, "write in", rim->rims->folder);
    return HR_OK;
}

hr_status hr_rim_keep(hr_rims *rims, const hr_table *unit, const hr_field_specs *fields,
                      const hr_halo_area *area, hr_rim **kept, hr_error *error)
{
    hr_rim *rim = HR_NEW(hr_rim, 1);
    *rim = (hr_rim){.rims = rims, .fields = fields, .offset = -1};
    hr_table cut = {0};
    hr_status status = area ? hr_cut_rows(unit, fields, area, &cut, error) : HR_OK;
    if (status == HR_OK)
        status = place(rim, area ? &cut : unit, error);
    if (status == HR_OK && rim->offset < 0) {
        if (!area)
            status = hr_cut_rows(unit, fields, NULL, &cut, error);
        rim->table = cut;
    } else {
        hr_table_free(&cut);
    }
    if (status == HR_OK)
        *kept = rim;
    else
        hr_rim_release(rim);
    return status;
}

hr_status hr_rim_cut(const hr_rim *rim, const hr_halo_area *halo, hr_table *border, hr_error *error)
{
    if (rim->offset < 0)
        return hr_cut_rows(&rim->table, rim->fields, halo, border, error);
    hr_table whole = {.rows = rim->table.rows};
    hr_status status = hr_table_add_all(&whole, rim->fields, error);
    if (status == HR_OK && !hr_read_rows(rim->rims->file, rim->offset, &whole, rim->fields))
        status = hr_output_failed(error, "read back from", rim->rims->folder);
    if (status == HR_OK)
        status = hr_cut_rows(&whole, rim->fields, halo, border, error);
    hr_table_free(&whole);
    return status;
}

void hr_rim_release(hr_rim *rim)
{
    if (!rim)
        return;
    hr_rims *rims = rim->rims;
    pthread_mutex_lock(&rims->lock);
    /* A file system that cannot punch holes gets its space back when the run ends. */
    if (rim->offset >= 0)
        fallocate(rims->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, rim->offset,
                  (off_t)rim->bytes);
    else
        rims->free_memory += rim->bytes;
    pthread_mutex_unlock(&rims->lock);
    hr_table_free(&rim->table);
    free(rim);
}
