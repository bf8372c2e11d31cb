/* The layers of a chunk in point formats 6 to 10. Each is a stream of its own. */
#include "formats/las/laz.h"

enum { POINT_LAYERS = HR_LAS_GPS_TIME + 1 };

hr_status hr_laz_damaged(hr_error *error)
{
    return HR_FAIL(error, HR_BAD_INPUT, "its bytes do not decode to its points");
}

size_t hr_laz_layer_count(int format, size_t record_size)
{
    hr_las_format has = hr_las_formats[format];
    return POINT_LAYERS + (has.rgb_at > 0) + (has.nir_at > 0) + (has.waveform_at > 0) +
           (record_size - has.size);
}

size_t hr_laz_head_size(const hr_las_header *header)
{
    return hr_laz_layer_size_at(header->record_size,
                                hr_laz_layer_count(header->format, header->record_size));
}

hr_status hr_laz_read_head(const hr_las_file *file, const hr_laz_chunk *chunk, unsigned char *head,
                           hr_error *error)
{
    size_t record_size = file->header.record_size;
    uint64_t total = hr_laz_head_size(&file->header);
    if (total > chunk->size)
        return hr_laz_damaged(error);
    HR_TRY(hr_las_read_bytes(file, chunk->at, head, total, error));
    for (size_t layer = 0; layer < hr_laz_layer_count(file->header.format, record_size); layer++)
        total += hr_get_le(head + hr_laz_layer_size_at(record_size, layer), 4);
    if (total != chunk->size || total > INT32_MAX ||
        hr_get_le(head + record_size, 4) != chunk->rows)
        return hr_laz_damaged(error);
    return HR_OK;
}
