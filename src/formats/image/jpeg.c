#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>
/* It needs the one above. */
#include <jerror.h>

#include "base/memory.h"
#include "formats/image/orientation.h"

enum {
    MOST_SCANS = 500, /* each costs a pass over the image, however small it is */
    ROWS_AT_ONCE = 16,
    HARMLESS_EXTRA_BYTES = 16,
    MOST_STRAY_BYTES = 3,
    READ_AHEAD_BYTES = 8,
};

typedef struct {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    hr_span file;
    hr_status status;
    hr_error *error;
} reader;

static void stop(j_common_ptr jpeg)
{
    reader *in = jpeg->client_data;
    char cause[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, cause);
    in->status = jpeg->err->msg_code == JERR_OUT_OF_MEMORY ? HR_NO_MEMORY : HR_BAD_INPUT;
    hr_error_set(in->error, "%s", jpeg->err->msg_code == JWRN_JPEG_EOF ? HR_TRUNCATED : cause);
    longjmp(in->escape, 1);
}

/* Data is left over when damage made decoding lose its way, but cameras also pad their scans and
 * programs leave notes there. Unlike coded data, those repeat a byte or are text. */
static bool is_only_padding(const reader *in, size_t extra)
{
    const uint8_t *end = in->jpeg.src->next_input_byte;
    if (in->jpeg.input_scan_number == 0 || extra <= HARMLESS_EXTRA_BYTES)
        return true;
    size_t checked = HR_MIN(extra - HARMLESS_EXTRA_BYTES, (size_t)(end - in->file.data) - 1);
    size_t coded = 0;
    for (const uint8_t *byte = end - checked; byte < end; byte++)
        coded += *byte >= 0x80 && *byte != byte[-1];
    return coded <= MOST_STRAY_BYTES;
}

/* libjpeg only warns of damage, and fills in what is lost. */
static void note(j_common_ptr jpeg, int level)
{
    int code = jpeg->err->msg_code;
    if (level >= 0 || code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
        code == JWRN_NOT_SEQUENTIAL || code == JWRN_BOGUS_PROGRESSION)
        return;
    if (code != JWRN_EXTRANEOUS_DATA ||
        !is_only_padding(jpeg->client_data, (size_t)jpeg->err->msg_parm.i[0]))
        stop(jpeg);
}

static void count_scans(j_common_ptr jpeg)
{
    reader *in = jpeg->client_data;
    if (in->jpeg.input_scan_number <= MOST_SCANS)
        return;
    in->status = HR_FAIL(in->error, HR_BAD_INPUT, "it has more than %d scans", MOST_SCANS);
    longjmp(in->escape, 1);
}

typedef void action(struct jpeg_decompress_struct *jpeg, void *result);

static void attempt(reader *in, action *act, void *result)
{
    if (setjmp(in->escape))
        return;
    jpeg_create_decompress(&in->jpeg);
    in->jpeg.progress = &in->progress;
    jpeg_mem_src(&in->jpeg, in->file.data, in->file.size);
    act(&in->jpeg, result);
}

static hr_status with_reader(hr_span file, action *act, void *result, hr_error *error)
{
    reader in = {.progress.progress_monitor = count_scans, .file = file, .error = error};
    in.jpeg.err = jpeg_std_error(&in.errors);
    in.jpeg.client_data = &in;
    in.errors.error_exit = stop;
    in.errors.emit_message = note;
    attempt(&in, act, result);
    jpeg_destroy_decompress(&in.jpeg);
    return in.status;
}

typedef struct {
    hr_image_header header;
    bool is_ordinary;
} description;

static void describe(struct jpeg_decompress_struct *jpeg, void *result)
{
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(jpeg, TRUE);
    int by_exif = 0, by_xmp = 0;
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next) {
        hr_span content = {marker->data, marker->data_length};
        if (content.size >= 4 && memcmp(content.data, "Exif", 4) == 0)
            by_exif = by_exif ? by_exif : hr_exif_orientation(content);
        else
            by_xmp = by_xmp ? by_xmp : hr_xmp_orientation(content);
    }
    description *found = result;
    found->header =
        (hr_image_header){jpeg->image_height, jpeg->image_width, by_exif ? by_exif : by_xmp};
    found->is_ordinary =
        !hr_is_turned(found->header.orientation) && jpeg->data_precision == 8 &&
        !jpeg->arith_code && !jpeg->progressive_mode &&
        (jpeg->jpeg_color_space == JCS_YCbCr || jpeg->jpeg_color_space == JCS_GRAYSCALE);
}

static hr_status measure(hr_span file, hr_image_header *header, hr_error *error)
{
    description found = {0};
    HR_TRY(with_reader(file, describe, &found, error));
    *header = found.header;
    return HR_OK;
}

/* Ink is stored inverted, as Photoshop began to. */
static void read_inks(struct jpeg_decompress_struct *jpeg, uint8_t *rgb)
{
    JSAMPARRAY row =
        jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, jpeg->output_width * 4, 1);
    while (jpeg->output_scanline < jpeg->output_height) {
        jpeg_read_scanlines(jpeg, row, 1);
        for (size_t x = 0; x < jpeg->output_width; x++)
            for (size_t c = 0; c < 3; c++)
                *rgb++ = hr_level_under_ink(255U - row[0][4 * x + c], 255U - row[0][4 * x + 3]);
    }
}

/* Whether every row came from the scan, whatever is wrong with the file after it: the scan ended
 * at a marker, or where padding takes the last marker's place. A copy that broke off is padded too,
 * but then the padding was decoded. */
static bool scan_has_ended(const struct jpeg_decompress_struct *jpeg)
{
    hr_span file = ((const reader *)jpeg->client_data)->file;
    size_t unpadded = file.size;
    while (unpadded > 0 && file.data[unpadded - 1] == file.data[file.size - 1])
        unpadded--;
    size_t used = file.size - jpeg->src->bytes_in_buffer;
    return jpeg->unread_marker != 0 || (used >= unpadded && used <= unpadded + READ_AHEAD_BYTES);
}

static void read_pixels(struct jpeg_decompress_struct *jpeg, void *rgb)
{
    jpeg_read_header(jpeg, TRUE);
    jpeg->out_color_space = jpeg->num_components == 4 ? JCS_CMYK : JCS_RGB;
    jpeg_start_decompress(jpeg);
    if (jpeg->out_color_space == JCS_CMYK)
        read_inks(jpeg, rgb);
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW rows[ROWS_AT_ONCE];
        JDIMENSION count = HR_MIN(ROWS_AT_ONCE, jpeg->output_height - jpeg->output_scanline);
        for (size_t i = 0; i < count; i++)
            rows[i] = (uint8_t *)rgb + (jpeg->output_scanline + i) * jpeg->output_width * 3;
        jpeg_read_scanlines(jpeg, rows, count);
    }
    if (!scan_has_ended(jpeg))
        jpeg_finish_decompress(jpeg);
}

static hr_status decode(hr_span file, const hr_image_header *header, uint8_t *rgb, hr_error *error)
{
    (void)header;
    return with_reader(file, read_pixels, rgb, error);
}

static bool recognises(hr_span file)
{
    return memcmp(file.data, "\xff\xd8\xff", 3) == 0;
}

const hr_codec hr_codec_jpeg = {"JPEG", recognises, measure, decode};

bool hr_is_ordinary_jpeg(const uint8_t *data, size_t size)
{
    hr_span file = {data, size};
    description found = {0};
    hr_error ignored;
    return size >= 12 && recognises(file) && memcmp(data + size - 2, "\xff\xd9", 2) == 0 &&
           with_reader(file, describe, &found, &ignored) == HR_OK && found.is_ordinary;
}
