#include "formats/video/ffmpeg.h"

#include <pthread.h>
#include <string.h>

hr_ffmpeg hr_av;

static hr_status load_status;
static hr_error load_error;

static void note_complaint(void *object, int level, const char *format, va_list arguments)
{
    (void)arguments;
    if (!object || (level & 0xff) > AV_LOG_ERROR ||
        *(const AVClass **)object != hr_av.avformat_get_class())
        return;
    hr_complaints *complaints = ((AVFormatContext *)object)->opaque;
    if (!complaints)
        return;
    if (strstr(format, "ended prematurely"))
        complaints->ended_early = true;
    else
        complaints->errors++;
}

/* The major version must be the headers', as it fixes the layout of the structs. */
#define LOAD(library, major, FUNCTIONS, first)                                                     \
    hr_load_library(library ".so." AV_STRINGIFY(major),                                            \
                    (const char *const[]){FUNCTIONS(HR_NAME_OF) NULL},                             \
                    (char *)&hr_av + offsetof(hr_ffmpeg, first), error)

static hr_status load_libraries(hr_error *error)
{
    HR_TRY(LOAD("libavutil", LIBAVUTIL_VERSION_MAJOR, HR_AVUTIL, av_buffer_ref));
    HR_TRY(LOAD("libavcodec", LIBAVCODEC_VERSION_MAJOR, HR_AVCODEC, av_grow_packet));
    HR_TRY(LOAD("libavformat", LIBAVFORMAT_VERSION_MAJOR, HR_AVFORMAT, av_add_index_entry));
    return LOAD("libswscale", LIBSWSCALE_VERSION_MAJOR, HR_SWSCALE, sws_alloc_context);
}

static void load(void)
{
    load_status = load_libraries(&load_error);
    if (load_status == HR_OK)
        hr_av.av_log_set_callback(note_complaint);
    else
        hr_error_prefix(&load_error, "video needs FFmpeg's libraries; install them, or add their "
                                     "folder to LD_LIBRARY_PATH");
}

hr_status hr_video_load(hr_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (load_status != HR_OK)
        *error = load_error;
    return load_status;
}

hr_status hr_av_failed(int result, const char *action, hr_error *error)
{
    char cause[AV_ERROR_MAX_STRING_SIZE];
    hr_av.av_strerror(result, cause, sizeof cause);
    return HR_FAIL(error, result == AVERROR(ENOMEM) ? HR_NO_MEMORY : HR_BAD_INPUT, "cannot %s: %s",
                   action, cause);
}
