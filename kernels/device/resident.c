#include "kernels/device/resident.h"

#include <stdlib.h>

hr_status hr_field_to_device(hr_stream *stream, hr_field *field, size_t rows, hr_error *error)
{
    if (field->device)
        return HR_OK;
    size_t bytes = rows * hr_field_row_bytes(field);
    void *copy = NULL;
    HR_TRY(hr_device_alloc(stream, bytes, &copy, error));
    hr_status status = field->host ? hr_upload(stream, copy, field->host, bytes, error) : HR_OK;
    if (status == HR_OK)
        field->device = copy;
    else
        hr_device_free(stream, copy);
    return status;
}

hr_status hr_field_to_host(hr_stream *stream, hr_field *field, size_t rows, hr_error *error)
{
    if (field->host)
        return HR_OK;
    size_t row_bytes = hr_field_row_bytes(field);
    void *copy = hr_alloc_data(rows, row_bytes, error);
    if (!copy)
        return HR_NO_MEMORY;
    hr_status status =
        field->device ? hr_download(stream, copy, field->device, rows * row_bytes, error) : HR_OK;
    if (status != HR_OK) {
        free(copy);
        return status;
    }
    field->host = copy;
    field->borrowed = false;
    return HR_OK;
}

void hr_table_leave_device(hr_stream *stream, hr_table *table)
{
    for (size_t i = 0; i < table->fields.count; i++) {
        hr_device_free(stream, table->fields.items[i].device);
        table->fields.items[i].device = NULL;
    }
}
