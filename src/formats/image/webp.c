/* An animation gives its first frame. */
#include <string.h>
#include <webp/decode.h>
#include <webp/demux.h>

#include "formats/image/orientation.h"

static hr_status open_container(hr_span file, WebPDemuxer **container, hr_error *error)
{
    *container = WebPDemux(&(WebPData){file.data, file.size});
    if (*container)
        return HR_OK;
    bool is_cut = hr_number_at(file.data + 4, 4, false) > file.size - 8;
    return HR_FAIL(error, HR_BAD_INPUT, "%s", is_cut ? HR_TRUNCATED : "its chunks are damaged");
}

static int orientation_in(const WebPDemuxer *container, const char *name, int (*read)(hr_span))
{
    WebPChunkIterator found;
    if (!WebPDemuxGetChunk(container, name, 1, &found))
        return 0;
    int orientation = read((hr_span){found.chunk.bytes, found.chunk.size});
    WebPDemuxReleaseChunkIterator(&found);
    return orientation;
}

static hr_status measure(hr_span file, hr_image_header *header, hr_error *error)
{
    WebPDemuxer *container = NULL;
    HR_TRY(open_container(file, &container, error));
    int by_exif = orientation_in(container, "EXIF", hr_exif_orientation);
    *header = (hr_image_header){WebPDemuxGetI(container, WEBP_FF_CANVAS_HEIGHT),
                                WebPDemuxGetI(container, WEBP_FF_CANVAS_WIDTH),
                                by_exif ? by_exif
                                        : orientation_in(container, "XMP ", hr_xmp_orientation)};
    WebPDemuxDelete(container);
    return HR_OK;
}

static bool decode_frame(const WebPIterator *frame, const hr_image_header *header, uint8_t *rgb)
{
    size_t row_bytes = (size_t)header->width * 3, bytes = row_bytes * header->height;
    if ((uint32_t)(frame->x_offset + frame->width) > header->width ||
        (uint32_t)(frame->y_offset + frame->height) > header->height)
        return false;
    if ((uint32_t)frame->width < header->width || (uint32_t)frame->height < header->height)
        memset(rgb, 0, bytes);
    size_t corner = (size_t)frame->y_offset * row_bytes + (size_t)frame->x_offset * 3;
    return WebPDecodeRGBInto(frame->fragment.bytes, frame->fragment.size, rgb + corner,
                             bytes - corner, (int)row_bytes) != NULL;
}

static hr_status decode(hr_span file, const hr_image_header *header, uint8_t *rgb, hr_error *error)
{
    WebPDemuxer *container = NULL;
    HR_TRY(open_container(file, &container, error));
    WebPIterator frame;
    bool decoded = WebPDemuxGetFrame(container, 1, &frame) && decode_frame(&frame, header, rgb);
    WebPDemuxReleaseIterator(&frame);
    WebPDemuxDelete(container);
    return decoded ? HR_OK : HR_FAIL(error, HR_BAD_INPUT, "its pixels are damaged");
}

static bool recognises(hr_span file)
{
    return memcmp(file.data, "RIFF", 4) == 0 && memcmp(file.data + 8, "WEBP", 4) == 0;
}

const hr_codec hr_codec_webp = {"WebP", recognises, measure, decode};
