#include "formats/video/picture.h"

#include <stdlib.h>
#include <string.h>

/* The matrix shows a stored (p, q) at (m0 p + m3 q, m1 p + m4 q). */
hr_turn hr_turn_of(const int32_t *matrix)
{
    if (!matrix)
        return (hr_turn){0};
    if (llabs(matrix[1]) + llabs(matrix[3]) > llabs(matrix[0]) + llabs(matrix[4]))
        return (hr_turn){true, matrix[3] < 0, matrix[1] < 0};
    return (hr_turn){false, matrix[0] < 0, matrix[4] < 0};
}

static uint32_t stored_height(const hr_painter *painter)
{
    return painter->turn.transposed ? painter->width : painter->height;
}

static uint32_t stored_width(const hr_painter *painter)
{
    return painter->turn.transposed ? painter->height : painter->width;
}

static bool has_full_range(const AVFrame *frame, const AVPixFmtDescriptor *format)
{
    return frame->color_range == AVCOL_RANGE_JPEG || strncmp(format->name, "yuvj", 4) == 0 ||
           strncmp(format->name, "gray", 4) == 0;
}

/* As in FFmpeg, a video that names no matrix has BT.601's. */
static void set_weights(enum AVColorSpace matrix, hr_yuv *yuv)
{
    static const double weights[][2] = {
        [AVCOL_SPC_BT709] = {0.2126, 0.0722},     [AVCOL_SPC_FCC] = {0.30, 0.11},
        [AVCOL_SPC_SMPTE240M] = {0.212, 0.087},   [AVCOL_SPC_BT2020_NCL] = {0.2627, 0.0593},
        [AVCOL_SPC_BT2020_CL] = {0.2627, 0.0593},
    };
    bool is_listed = (size_t)matrix < HR_COUNT_OF(weights) && weights[matrix][0] > 0;
    yuv->red_weight = is_listed ? weights[matrix][0] : 0.299;
    yuv->blue_weight = is_listed ? weights[matrix][1] : 0.114;
}

/* Returns whether the colour kernel can take the frame. */
static bool describe(const hr_painter *painter, const AVFrame *frame, hr_yuv *yuv)
{
    bool is_on_device = frame->format == AV_PIX_FMT_CUDA;
    const AVPixFmtDescriptor *format = hr_av.av_pix_fmt_desc_get(
        is_on_device ? ((const AVHWFramesContext *)frame->hw_frames_ctx->data)->sw_format
                     : frame->format);
    if (!format || format->nb_components < 3 ||
        (format->flags & ~(uint64_t)AV_PIX_FMT_FLAG_ALPHA) != AV_PIX_FMT_FLAG_PLANAR)
        return false;
    const AVComponentDescriptor *y = format->comp, *u = y + 1, *v = y + 2;
    *yuv = (hr_yuv){.height = (uint32_t)frame->height,
                    .width = (uint32_t)frame->width,
                    .depth = y->depth,
                    .unused_low_bits = y->shift,
                    .chroma_shift_x = format->log2_chroma_w,
                    .chroma_shift_y = format->log2_chroma_h,
                    .interleaved = u->plane == v->plane,
                    .full_range = has_full_range(frame, format)};
    /* FFmpeg interpolates chroma only beyond 8 bits, and only down the upright picture. */
    yuv->blends_rows = y->depth > 8 && yuv->chroma_shift_y == 1 && !painter->turn.transposed;
    set_weights(frame->colorspace, yuv);
    for (int plane = 0; plane < (yuv->interleaved ? 2 : 3); plane++) {
        if (frame->linesize[plane] <= 0)
            return false;
        yuv->planes[plane] = frame->data[plane];
        yuv->pitches[plane] = (size_t)frame->linesize[plane];
    }
    return yuv->height == stored_height(painter) && yuv->width == stored_width(painter) &&
           y->depth >= 8 && y->depth <= 16 && (y->depth == 8 || !AV_HAVE_BIGENDIAN) &&
           yuv->chroma_shift_x <= 1 && yuv->chroma_shift_y <= 1 && u->plane == 1 &&
           (!yuv->interleaved || (yuv->chroma_shift_x == 1 && u->offset < v->offset));
}

/* Planes are half the size of RGB, so they are what crosses to the device. */
static hr_status upload_and_convert(const hr_exec *exec, hr_yuv yuv, hr_turn turn, uint8_t *rgb,
                                    hr_error *error)
{
    void *uploaded[3] = {0};
    hr_status status = HR_OK;
    for (int plane = 0; plane < (yuv.interleaved ? 2 : 3) && status == HR_OK; plane++) {
        size_t rows = HR_DIVIDE_UP(yuv.height, plane ? 1U << yuv.chroma_shift_y : 1);
        size_t samples = HR_DIVIDE_UP(yuv.width, plane ? 1U << yuv.chroma_shift_x : 1);
        size_t sample_bytes = (size_t)(yuv.depth > 8 ? 2 : 1) * (plane && yuv.interleaved ? 2 : 1);
        size_t bytes = (rows - 1) * yuv.pitches[plane] + samples * sample_bytes;
        status = hr_device_alloc(exec->stream, bytes, &uploaded[plane], error);
        if (status == HR_OK)
            status = hr_upload(exec->stream, uploaded[plane], yuv.planes[plane], bytes, error);
        yuv.planes[plane] = uploaded[plane];
    }
    if (status == HR_OK)
        status = hr_yuv_to_rgb(exec, &yuv, turn, rgb, error);
    for (int plane = 0; plane < 3; plane++)
        hr_device_free(exec->stream, uploaded[plane]);
    return status;
}

static hr_status convert(const hr_painter *painter, const hr_yuv *yuv, bool is_on_device,
                         hr_exec exec, hr_pictures *pictures, hr_error *error)
{
    HR_TRY(hr_pictures_add(pictures, painter->height, painter->width, error));
    uint8_t *rgb = pictures->pixels + pictures->list.items[pictures->list.count - 1].offset;
    exec.stream = pictures->stream;
    if (!exec.stream)
        return hr_yuv_to_rgb(&exec, yuv, painter->turn, rgb, error);
    if (!is_on_device)
        return upload_and_convert(&exec, *yuv, painter->turn, rgb, error);
    HR_TRY(hr_wait_for_decoder(exec.stream, error));
    HR_TRY(hr_yuv_to_rgb(&exec, yuv, painter->turn, rgb, error));
    return hr_stream_wait(exec.stream, error); /* the decoder will reuse the frame's memory */
}

static hr_status make_scaler(hr_painter *painter, const AVFrame *frame, hr_error *error)
{
    const AVPixFmtDescriptor *format = hr_av.av_pix_fmt_desc_get(frame->format);
    int full_range = format && has_full_range(frame, format);
    const int input[] = {frame->height, frame->width, frame->format, frame->colorspace, full_range};
    if (painter->scaler && memcmp(input, painter->scaler_input, sizeof input) == 0)
        return HR_OK;
    hr_av.sws_freeContext(painter->scaler);
    struct SwsContext *scaler = painter->scaler = hr_must(hr_av.sws_alloc_context());
    const struct {
        const char *name;
        int64_t value;
    } options[] = {{"srch", frame->height},
                   {"srcw", frame->width},
                   {"src_format", frame->format},
                   {"src_range", full_range},
                   {"dsth", stored_height(painter)},
                   {"dstw", stored_width(painter)},
                   {"dst_format", AV_PIX_FMT_RGB24},
                   {"sws_flags", SWS_BICUBIC | SWS_BITEXACT | SWS_ACCURATE_RND}};
    for (size_t i = 0; i < HR_COUNT_OF(options); i++)
        hr_av.av_opt_set_int(scaler, options[i].name, options[i].value, 0);
    if (hr_av.sws_init_context(scaler, NULL, NULL) < 0)
        return HR_FAIL(error, HR_BAD_INPUT, "its pixel format (%s) cannot be converted to RGB",
                       format ? format->name : "unknown");
    const int *matrix = hr_av.sws_getCoefficients((int)frame->colorspace);
    hr_av.sws_setColorspaceDetails(scaler, matrix, full_range, matrix, 1, 0, 1 << 16, 1 << 16);
    memcpy(painter->scaler_input, input, sizeof input);
    return HR_OK;
}

/* For rarer pixel formats, and frames of another size. */
static hr_status scale(hr_painter *painter, const AVFrame *frame, hr_pictures *pictures,
                       hr_error *error)
{
    enum { OVERRUN = 256 }; /* swscale writes whole vectors */
    size_t bytes = 3 * (size_t)painter->height * painter->width;
    HR_TRY(make_scaler(painter, frame, error));
    if (!painter->scaled && !(painter->scaled = hr_alloc_data(bytes + OVERRUN, 1, error)))
        return HR_NO_MEMORY;
    if (!painter->turned && !(painter->turned = hr_alloc_data(bytes, 1, error)))
        return HR_NO_MEMORY;
    int result = hr_av.sws_scale(painter->scaler, (const uint8_t *const *)frame->data,
                                 frame->linesize, 0, frame->height, (uint8_t *[4]){painter->scaled},
                                 (int[4]){3 * (int)stored_width(painter)});
    if (result < 0)
        return hr_av_failed(result, "convert a frame to RGB", error);
    hr_turn_rgb(painter->scaled, stored_height(painter), stored_width(painter), painter->turn,
                painter->turned);
    return hr_pictures_add_copy(pictures, painter->turned, painter->height, painter->width, error);
}

hr_status hr_paint(hr_painter *painter, const AVFrame *frame, hr_exec exec, hr_pictures *pictures,
                   hr_error *error)
{
    hr_yuv yuv;
    bool is_on_device = frame->format == AV_PIX_FMT_CUDA;
    if (describe(painter, frame, &yuv) && (!is_on_device || pictures->stream))
        return convert(painter, &yuv, is_on_device, exec, pictures, error);
    if (!is_on_device)
        return scale(painter, frame, pictures, error);
    if (!painter->downloaded)
        painter->downloaded = hr_must(hr_av.av_frame_alloc());
    hr_av.av_frame_unref(painter->downloaded);
    int result = hr_av.av_hwframe_transfer_data(painter->downloaded, frame, 0);
    if (result >= 0)
        result = hr_av.av_frame_copy_props(painter->downloaded, frame);
    return result < 0 ? hr_av_failed(result, "fetch a frame from NVDEC", error)
                      : hr_paint(painter, painter->downloaded, exec, pictures, error);
}

void hr_painter_free(hr_painter *painter)
{
    if (painter->scaler)
        hr_av.sws_freeContext(painter->scaler);
    if (painter->downloaded)
        hr_av.av_frame_free(&painter->downloaded);
    free(painter->scaled);
    free(painter->turned);
}
