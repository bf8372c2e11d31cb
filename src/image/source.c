#include <stdatomic.h>
#include <stdlib.h>

#include "base/log.h"
#include "formats/image/image.h"
#include "job/source.h"
#include "job/still_source.h"
#include "kernels/device/jpeg.h"

typedef struct {
    int shard, batch, decoder;
} options;

enum { ON_CPU, ON_GPU };

static const hr_option option_table[] = {
    {.name = "shard",
     .help = "images in a result file; `auto` is up to 1024, from the number of images alone",
     .kind = HR_OPTION_INTEGER,
     .offset = offsetof(options, shard),
     .initial = "auto",
     .word_for_zero = "auto",
     .least = 1,
     .most = 1000000,
     .changes_no_result = true},
    {.name = "batch",
     .help = "images that are decoded and processed at once",
     .kind = HR_OPTION_INTEGER,
     .offset = offsetof(options, batch),
     .initial = "auto",
     .word_for_zero = "auto",
     .least = 1,
     .most = 65536,
     .changes_no_result = true},
    {.name = "decoder",
     .help = "`gpu` gives JPEGs to nvJPEG where it can, whose pixels differ slightly",
     .kind = HR_OPTION_CHOICE,
     .offset = offsetof(options, decoder),
     .initial = "cpu",
     .choices = (const char *const[]){[ON_CPU] = "cpu", [ON_GPU] = "gpu", NULL},
     .synonyms = (const char *const[]){"cuda", "gpu", "nvjpeg", "gpu", NULL}},
    {0},
};

static const hr_field_spec fields[] = {
    {"path", HR_TEXT, .unit = "1", .meaning = "the image's name below the pipeline's root"},
    {"size", HR_I32, {2}, .unit = "pixel", .meaning = "height and width of the upright image"},
    {0},
};

static hr_status prepare(void *context, hr_preparation *preparation, hr_error *error)
{
    (void)error;
    const options *given = context;
    preparation->shard = (size_t)given->shard;
    preparation->batch = (size_t)given->batch;
    return HR_OK;
}

static hr_status measure(const void *given, hr_still *still, hr_error *error)
{
    (void)given;
    return hr_image_measure(still->data, still->size, &still->height, &still->width, error);
}

static hr_status decode(const void *given, const hr_still *still, uint8_t *rgb, hr_error *error)
{
    (void)given;
    return hr_image_decode(still->data, still->size, still->height, still->width, rgb, error);
}

static bool wants_device(const void *given)
{
    return ((const options *)given)->decoder == ON_GPU;
}

/* Leaves the decoder NULL, with one warning in the process, if there is no nvJPEG. */
static hr_status open_decoder(void **decoder, hr_error *error)
{
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    hr_jpeg_decoder *opened = NULL;
    hr_status status = hr_jpeg_decoder_open(&opened, error);
    *decoder = opened;
    if (status == HR_BAD_USAGE && !atomic_flag_test_and_set(&has_warned))
        hr_log_warning("decoding images on the CPU: %s", error->text);
    return status == HR_BAD_USAGE ? HR_OK : status;
}

static hr_status decode_on_device(hr_stream *stream, void **decoder, const hr_still *stills,
                                  size_t count, uint8_t *const *places, bool *decoded,
                                  hr_error *error)
{
    for (size_t i = 0; i < count; i++)
        decoded[i] = false;
    if (!*decoder)
        HR_TRY(open_decoder(decoder, error));
    if (!*decoder)
        return HR_OK;
    hr_device_jpeg *jpegs = HR_NEW(hr_device_jpeg, count);
    size_t offered = 0;
    for (size_t i = 0; i < count; i++)
        if ((decoded[i] = hr_is_ordinary_jpeg(stills[i].data, stills[i].size)))
            jpegs[offered++] = (hr_device_jpeg){stills[i].data,  stills[i].size, stills[i].height,
                                                stills[i].width, places[i],      false};
    hr_status status = hr_decode_jpegs(*decoder, stream, jpegs, offered, error);
    for (size_t i = 0, next = 0; i < count; i++)
        decoded[i] = decoded[i] && jpegs[next++].decoded;
    free(jpegs);
    return status;
}

static void close_decoder(void *decoder)
{
    if (decoder)
        hr_jpeg_decoder_close(decoder);
}

const hr_source hr_source_images = {
    .name = "images",
    .summary = "JPEG, PNG, TIFF, WebP and BMP images",
    .version = 1,
    .extensions = hr_image_extensions,
    .recognises = hr_is_image_file,
    .options = option_table,
    .options_size = sizeof(options),
    .table = "images",
    .fields = fields,
    .has_pictures = true,
    .prepare = prepare,
    .stills =
        &(const hr_still_source){measure, decode, wants_device, decode_on_device, close_decoder},
};
