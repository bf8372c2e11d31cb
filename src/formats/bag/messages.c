#include "formats/bag/messages.h"

#include <ctype.h>
#include <string.h>

#include "formats/bag/cdr.h"
#include "formats/image/image.h"

enum { MOST_TERMS = 32 };

static int64_t take_stamp(hr_cdr *cdr)
{
    int64_t seconds = (int32_t)hr_cdr_number(cdr, 4);
    return seconds * 1000000000 + (int64_t)hr_cdr_number(cdr, 4);
}

bool hr_read_stamp(hr_span start, int64_t *nanoseconds)
{
    hr_cdr cdr = hr_cdr_over(start);
    *nanoseconds = take_stamp(&cdr);
    return !cdr.cursor.overrun;
}

static void take_lower_case(hr_cdr *cdr, char *text, size_t room)
{
    hr_span span = hr_cdr_text(cdr);
    size_t length = HR_MIN(span.size, room - 1);
    for (size_t i = 0; i < length; i++)
        text[i] = (char)tolower(span.data[i]);
    text[length] = '\0';
}

hr_status hr_read_image_message(hr_span message, bool is_compressed, hr_image_message *image,
                                hr_error *error)
{
    hr_cdr cdr = hr_cdr_over(message);
    take_stamp(&cdr);
    *image = (hr_image_message){.is_compressed = is_compressed, .frame_id = hr_cdr_text(&cdr)};
    if (!is_compressed) {
        image->height = (uint32_t)hr_cdr_number(&cdr, 4);
        image->width = (uint32_t)hr_cdr_number(&cdr, 4);
    }
    take_lower_case(&cdr, image->encoding, sizeof image->encoding);
    if (!is_compressed) {
        image->big_endian = hr_cdr_number(&cdr, 1) != 0;
        image->step = (uint32_t)hr_cdr_number(&cdr, 4);
    }
    image->data = hr_cdr_bytes(&cdr);
    if (cdr.cursor.overrun)
        return HR_FAIL(error, HR_BAD_INPUT, "the message is damaged");
    if (!is_compressed)
        return HR_OK;
    hr_status status =
        hr_image_measure(image->data.data, image->data.size, &image->height, &image->width, error);
    if (status != HR_OK)
        hr_error_prefix(error, "its format is '%s'", image->encoding);
    return status;
}

/* Moves a matrix's row to a coordinate that starts at `offset` and has `binning` times fewer. */
static void rescale_row(double *row, size_t columns, uint32_t offset, uint32_t binning)
{
    row[2] -= row[0] != 0 || row[1] != 0 ? offset : 0;
    for (size_t i = 0; i < columns; i++)
        row[i] /= binning;
}

static void apply_readout(hr_cdr *cdr, hr_lens *lens)
{
    uint32_t binning[2], offset[2];
    for (int axis = 0; axis < 2; axis++)
        binning[axis] = (uint32_t)hr_cdr_number(cdr, 4);
    for (int axis = 0; axis < 2; axis++)
        offset[axis] = (uint32_t)hr_cdr_number(cdr, 4);
    for (size_t axis = 2; axis-- > 0;) {
        uint32_t region = (uint32_t)hr_cdr_number(cdr, 4), factor = HR_MAX(binning[axis], 1);
        uint32_t *side = axis ? &lens->height : &lens->width;
        *side = (region ? region : *side) / factor;
        rescale_row(lens->intrinsics + 3 * axis, 3, offset[axis], factor);
        rescale_row(lens->projection + 4 * axis, 4, offset[axis], factor);
    }
}

hr_status hr_read_camera_info(hr_span message, bool is_rectified, hr_lens *lens, hr_error *error)
{
    hr_cdr cdr = hr_cdr_over(message);
    char model[64];
    double terms[MOST_TERMS];
    take_stamp(&cdr);
    hr_cdr_text(&cdr);
    *lens = (hr_lens){.height = (uint32_t)hr_cdr_number(&cdr, 4)};
    lens->width = (uint32_t)hr_cdr_number(&cdr, 4);
    take_lower_case(&cdr, model, sizeof model);
    size_t count = hr_cdr_number(&cdr, 4);
    hr_cdr_doubles(&cdr, terms, HR_MIN(count, (size_t)MOST_TERMS));
    hr_cdr_doubles(&cdr, lens->intrinsics, 9);
    hr_cdr_doubles(&cdr, lens->rectification, 9);
    hr_cdr_doubles(&cdr, lens->projection, 12);
    apply_readout(&cdr, lens);
    if (cdr.cursor.overrun || count > MOST_TERMS)
        return HR_FAIL(error, HR_BAD_INPUT, "the message is damaged");
    bool has_projection = lens->projection[0] != 0;
    if (has_projection && (is_rectified || lens->intrinsics[0] == 0)) {
        for (int i = 0; i < 9; i++) {
            lens->intrinsics[i] = lens->projection[i / 3 * 4 + i % 3];
            lens->rectification[i] = i % 4 == 0;
        }
        return HR_OK;
    }
    bool has_distortion = !is_rectified && count > 0 && lens->intrinsics[0] != 0;
    return has_distortion ? hr_lens_set_distortion(lens, model, terms, count, error) : HR_OK;
}
