/* In place of the rest of this folder, in a build without FFmpeg. */
#include "formats/video/video.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter) */

hr_status hr_video_load(hr_error *error)
{
    return HR_FAIL(error, HR_BAD_USAGE,
                   "this build cannot read video; install FFmpeg's development files and build "
                   "again, or give folders of images as `frames`");
}

hr_status hr_video_read_header(const char *path, hr_video_header *header, hr_error *error)
{
    return hr_video_load(error);
}

hr_status hr_video_frame_times(const char *path, double **times, size_t *count, hr_error *error)
{
    return hr_video_load(error);
}

hr_status hr_timeline_read(const char *path, hr_timeline *timeline, hr_error *error)
{
    return hr_video_load(error);
}

void hr_timeline_free(hr_timeline *timeline)
{
}

hr_bytes hr_timeline_segment(const hr_timeline *timeline, size_t first, size_t end,
                             const bool *kept)
{
    return (hr_bytes){0};
}

hr_status hr_video_open(const char *path, const hr_bytes *segment,
                        const hr_video_settings *settings, hr_video_reader **opened,
                        hr_error *error)
{
    return hr_video_load(error);
}

hr_status hr_video_next(hr_video_reader *reader, hr_video_frame *frame, hr_pictures *pictures,
                        hr_error *error)
{
    return hr_video_load(error);
}

const char *hr_video_damage(const hr_video_reader *reader)
{
    return NULL;
}

void hr_video_close(hr_video_reader *reader)
{
}

hr_status hr_video_read_sound(const char *path, void (*listen)(void *context, hr_sound sound),
                              void *context, bool *found, hr_error *error)
{
    return hr_video_load(error);
}

hr_status hr_clipper_open(const char *path, hr_clipper **opened, hr_error *error)
{
    return hr_video_load(error);
}

void hr_clipper_close(hr_clipper *clipper)
{
}

const char *hr_clipper_extension(const hr_clipper *clipper)
{
    return "";
}

hr_status hr_clipper_write(hr_clipper *clipper, double start, double end, const char *path,
                           hr_error *error)
{
    return hr_video_load(error);
}

/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */
