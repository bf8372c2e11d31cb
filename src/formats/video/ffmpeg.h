/* FFmpeg's functions, which may be called once hr_video_load has succeeded. */
#pragma once

#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/hwcontext.h>
#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>

#include "formats/shared_library.h"
#include "formats/video/video.h"

#define HR_FFMPEG_6_1 (LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 31, 100))

/* clang-format off */
#define HR_AVUTIL(X) \
    X(av_buffer_ref) X(av_buffer_unref) X(av_dict_free) X(av_dict_set) X(av_frame_alloc) \
    X(av_frame_copy_props) X(av_frame_free) X(av_frame_get_side_data) X(av_frame_unref) \
    X(av_get_packed_sample_fmt) X(av_hwdevice_ctx_create) X(av_hwframe_transfer_data) \
    X(av_log_set_callback) X(av_opt_get_int) X(av_opt_set_int) X(av_pix_fmt_desc_get) \
    X(av_strerror)
#define HR_AVCODEC(X) \
    X(av_grow_packet) X(av_packet_alloc) X(av_packet_clone) X(av_packet_free) \
    X(av_packet_get_side_data) X(av_packet_make_writable) X(av_packet_unref) X(av_parser_close) \
    X(av_parser_init) X(av_parser_parse2) X(avcodec_alloc_context3) \
    X(avcodec_default_get_buffer2) X(avcodec_default_get_format) X(avcodec_descriptor_get) \
    X(avcodec_find_decoder) X(avcodec_find_decoder_by_name) X(avcodec_free_context) \
    X(avcodec_get_name) X(avcodec_open2) X(avcodec_parameters_copy) \
    X(avcodec_parameters_to_context) X(avcodec_receive_frame) X(avcodec_send_packet)
#define HR_AVFORMAT(X) \
    X(av_add_index_entry) X(av_guess_format) X(av_guess_frame_rate) X(av_interleaved_write_frame) \
    X(av_read_frame) X(av_seek_frame) X(av_write_trailer) X(avformat_alloc_context) \
    X(avformat_alloc_output_context2) X(avformat_close_input) X(avformat_find_stream_info) \
    X(avformat_free_context) X(avformat_get_class) X(avformat_index_get_entry_from_timestamp) \
    X(avformat_new_stream) X(avformat_open_input) X(avformat_query_codec) \
    X(avformat_write_header) X(avio_closep) X(avio_open) X(avio_size) HR_AVFORMAT_BY_VERSION(X)
#define HR_SWSCALE(X) \
    X(sws_alloc_context) X(sws_freeContext) X(sws_getCoefficients) X(sws_init_context) \
    X(sws_scale) X(sws_setColorspaceDetails)
/* clang-format on */

#if HR_FFMPEG_6_1
#define HR_AVFORMAT_BY_VERSION(X)
#else
#define HR_AVFORMAT_BY_VERSION(X) X(av_stream_get_side_data) X(av_stream_new_side_data)
#endif

typedef struct {
    HR_AVUTIL(HR_POINTER_TO)
    HR_AVCODEC(HR_POINTER_TO)
    HR_AVFORMAT(HR_POINTER_TO)
    HR_SWSCALE(HR_POINTER_TO)
} hr_ffmpeg;

extern hr_ffmpeg hr_av;

/* FFmpeg prints nothing. A demuxer whose `opaque` points to one of these has its errors noted, as
 * Matroska's reports skipped and missing data in no other way. */
typedef struct {
    unsigned errors;
    bool ended_early;
} hr_complaints;

/* HR_NO_MEMORY or HR_BAD_INPUT, with "cannot <action>: <the cause>". */
hr_status hr_av_failed(int result, const char *action, hr_error *error);
