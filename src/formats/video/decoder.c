#include "formats/video/decoder.h"

#include <string.h>

#include "formats/video/syntax.h"

/* A picture of more is refused from its header. */
enum { MOST_PIXELS = 250000000 };

/* Valid as samples of any depth, and most unlikely as a picture's. */
static const uint8_t unfinished[] = {241, 0, 7, 1, 250, 0, 3, 0, 199, 1, 29, 0, 222, 0, 13, 1};

static uint8_t *last_samples(const AVFrame *frame, int height, int width)
{
    const AVPixFmtDescriptor *format = hr_av.av_pix_fmt_desc_get(frame->format);
    if (!format || format->flags & (AV_PIX_FMT_FLAG_HWACCEL | AV_PIX_FMT_FLAG_BITSTREAM) ||
        height < 2 || width < (int)sizeof unfinished)
        return NULL;
    return frame->data[0] + (ptrdiff_t)(height - 1) * frame->linesize[0] +
           (ptrdiff_t)width * format->comp[0].step - sizeof unfinished;
}

/* Some decoders abandon a damaged picture without a word, and leave the rest of it as some earlier
 * picture's. Their buffers are therefore cleared, and marked in the corner that is decoded last,
 * in both fields. */
static int get_marked_buffer(AVCodecContext *context, AVFrame *frame, int flags)
{
    int result = hr_av.avcodec_default_get_buffer2(context, frame, flags);
    uint8_t *corner = result < 0 ? NULL
                                 : last_samples(frame, HR_MIN(context->height, frame->height),
                                                HR_MIN(context->width, frame->width));
    if (!corner)
        return result;
    for (size_t i = 0; i < HR_COUNT_OF(frame->buf) && frame->buf[i]; i++)
        memset(frame->buf[i]->data, 0, frame->buf[i]->size);
    memcpy(corner, unfinished, sizeof unfinished);
    memcpy(corner - frame->linesize[0], unfinished, sizeof unfinished);
    return result;
}

bool hr_decoder_frame_is_spoilt(const hr_decoder *decoder)
{
    const AVFrame *frame = decoder->frame;
    if (frame->decode_error_flags || frame->flags & AV_FRAME_FLAG_CORRUPT)
        return true;
    const uint8_t *corner =
        decoder->marks_frames ? last_samples(frame, frame->height, frame->width) : NULL;
    return corner && (memcmp(corner, unfinished, sizeof unfinished) == 0 ||
                      memcmp(corner - frame->linesize[0], unfinished, sizeof unfinished) == 0);
}

/* If NVDEC cannot take the stream, FFmpeg asks again without it. */
static enum AVPixelFormat prefer_device(AVCodecContext *context, const enum AVPixelFormat *offered)
{
    for (const enum AVPixelFormat *format = offered; *format != AV_PIX_FMT_NONE; format++)
        if (*format == AV_PIX_FMT_CUDA)
            return *format;
    return hr_av.avcodec_default_get_format(context, offered);
}

static hr_status attach_device(AVCodecContext *context, hr_error *error)
{
    /* AV_CUDA_USE_CURRENT_CONTEXT, whose header needs CUDA's. In a context of FFmpeg's own, our
     * kernels could not read its frames. */
    const int current_context = 1 << 1;
    if (!HR_FFMPEG_6_1)
        return HR_FAIL(error, HR_BAD_INPUT, "NVDEC needs FFmpeg 6.1 or later");
    int result = hr_av.av_hwdevice_ctx_create(&context->hw_device_ctx, AV_HWDEVICE_TYPE_CUDA, NULL,
                                              NULL, current_context);
    context->get_format = prefer_device;
    return result < 0 ? hr_av_failed(result, "start NVDEC", error) : HR_OK;
}

hr_status hr_decoder_open(const AVStream *stream, hr_decoder_settings settings, hr_decoder *decoder,
                          hr_error *error)
{
    enum AVCodecID id = stream->codecpar->codec_id;
    /* The usual AV1 decoder, dav1d, has no way to NVDEC. */
    const AVCodec *codec = settings.on_device && id == AV_CODEC_ID_AV1
                               ? hr_av.avcodec_find_decoder_by_name("av1")
                               : hr_av.avcodec_find_decoder(id);
    *decoder = (hr_decoder){.frame = hr_must(hr_av.av_frame_alloc()),
                            .marks_frames = id == AV_CODEC_ID_HEVC || id == AV_CODEC_ID_MJPEG ||
                                            settings.has_fields};
    AVCodecContext *context = decoder->context = hr_must(hr_av.avcodec_alloc_context3(codec));
    int result = hr_av.avcodec_parameters_to_context(context, stream->codecpar);
    if (result < 0)
        return hr_av_failed(result, "start its decoder", error);
    context->flags |= AV_CODEC_FLAG_BITEXACT | AV_CODEC_FLAG_UNALIGNED;
    context->max_pixels = MOST_PIXELS;
    /* Slice threads would switch off concealment. Frame threads use up NVDEC's surfaces, and in
     * FFmpeg 5.1 they change what comes of a damaged stream. */
    context->thread_type = FF_THREAD_FRAME;
    context->thread_count =
        settings.on_device || !HR_FFMPEG_6_1 ? 1 : HR_MAX(1, HR_MIN(settings.threads, 16));
    /* Left to guess this, a fresh decoder drops the first frame that proves it wrong. */
    if (id == AV_CODEC_ID_H264)
        context->has_b_frames = HR_MAX(context->has_b_frames, settings.reordering);
    if (decoder->marks_frames)
        context->get_buffer2 = get_marked_buffer;
    if (settings.on_device)
        HR_TRY(attach_device(context, error));
    result = hr_av.avcodec_open2(context, codec, NULL);
    return result < 0 ? hr_av_failed(result, "start its decoder", error) : HR_OK;
}

void hr_decoder_close(hr_decoder *decoder)
{
    if (decoder->frame)
        hr_av.av_frame_free(&decoder->frame);
    if (decoder->context)
        hr_av.avcodec_free_context(&decoder->context);
}

int hr_decoder_send(hr_decoder *decoder, AVPacket *packet, uint64_t number, const hr_bytes *setup)
{
    if (packet) {
        int result = setup ? hr_prepend_setup(packet, setup) : 0;
        if (result < 0)
            return result;
        packet->pts = (int64_t)number;
        packet->dts = AV_NOPTS_VALUE;
        packet->flags &= ~AV_PKT_FLAG_DISCARD;
    }
    return hr_av.avcodec_send_packet(decoder->context, packet);
}

int hr_decoder_receive(hr_decoder *decoder)
{
    return hr_av.avcodec_receive_frame(decoder->context, decoder->frame);
}
