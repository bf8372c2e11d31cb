#include <math.h>

#include "formats/video/demuxer.h"
#include "formats/video/picture.h"

static double claimed_seconds(const hr_demuxer *demuxer)
{
    if (demuxer->stream->duration > 0)
        return (double)demuxer->stream->duration * av_q2d(demuxer->stream->time_base);
    return demuxer->format->duration > 0 ? (double)demuxer->format->duration / AV_TIME_BASE : 0;
}

static double claimed_rate(const hr_demuxer *demuxer)
{
    AVRational rate = demuxer->stream->avg_frame_rate;
    if (rate.num <= 0 || rate.den <= 0)
        rate = hr_av.av_guess_frame_rate(demuxer->format, demuxer->stream, NULL);
    return rate.num > 0 && rate.den > 0 ? av_q2d(rate) : 0;
}

static hr_status read_header(const char *path, hr_demuxer *demuxer, hr_video_header *header,
                             hr_error *error)
{
    HR_TRY(hr_demuxer_open_video(path, false, demuxer, error));
    if (demuxer->stream->codecpar->height <= 0 || claimed_seconds(demuxer) == 0 ||
        claimed_rate(demuxer) == 0) {
        hr_demuxer_close(demuxer);
        HR_TRY(hr_demuxer_open_video(path, true, demuxer, error));
    }
    const AVCodecParameters *codec = demuxer->stream->codecpar;
    bool is_sideways = hr_turn_of(hr_display_matrix(demuxer->stream)).transposed;
    double rate = claimed_rate(demuxer);
    *header = (hr_video_header){.height = (uint32_t)(is_sideways ? codec->width : codec->height),
                                .width = (uint32_t)(is_sideways ? codec->height : codec->width),
                                .seconds = claimed_seconds(demuxer),
                                .frame_rate = rate > 0 && rate <= 1e4 ? rate : 25};
    /* A bare stream states no length: reckon on a tenth of a bit for each pixel. */
    double pixels_a_second = (double)header->height * header->width * header->frame_rate;
    if (header->seconds == 0 && pixels_a_second > 0)
        header->seconds =
            fmax(0, 80 * (double)hr_av.avio_size(demuxer->format->pb) / pixels_a_second);
    return HR_OK;
}

hr_status hr_video_read_header(const char *path, hr_video_header *header, hr_error *error)
{
    hr_demuxer demuxer;
    hr_status status = read_header(path, &demuxer, header, error);
    hr_demuxer_close(&demuxer);
    return status;
}
