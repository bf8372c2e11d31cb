#include "formats/video/demuxer.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* Only formats that lie whole in one file: a playlist's parts would be in no resume key. */
static const char containers[] =
    "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,dv,nut,rm,wtv,dhav,ivf,yuv4mpegpipe,gif,apng,"
    "h264,hevc,vvc,m4v,mpegvideo,obu,av1,vc1,mjpeg,mpjpeg,jpeg_pipe";

static hr_status explain_refusal(int result, const hr_demuxer *demuxer, hr_error *error)
{
    if (result != AVERROR_INVALIDDATA && result != AVERROR(EINVAL) && result != AVERROR_EOF)
        return hr_av_failed(result, "open it", error);
    char start[8] = {0};
    FILE *file = fopen(demuxer->path, "rbe");
    size_t size = file ? fread(start, 1, sizeof start, file) : 0;
    if (file)
        fclose(file);
    if (size == 0)
        return HR_FAIL(error, HR_BAD_INPUT, "the file is empty");
    if (memcmp(start + 4, "ftyp", 4) == 0)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "its index (the moov box) is missing or damaged, as in a truncated MP4 or "
                       "MOV; no frame can be found without it");
    return HR_FAIL(error, HR_BAD_INPUT, "it is not a video file, or its header is damaged");
}

hr_status hr_demuxer_study(hr_demuxer *demuxer, hr_error *error)
{
    /* Whatever else it fails to learn, the chosen stream may still be whole. */
    int result = hr_av.avformat_find_stream_info(demuxer->format, NULL);
    return result == AVERROR(ENOMEM) ? hr_av_failed(result, "read its streams", error) : HR_OK;
}

static bool header_names_codecs(const hr_demuxer *demuxer)
{
    int video = hr_demuxer_main_stream(demuxer, AVMEDIA_TYPE_VIDEO);
    return video >= 0 && demuxer->format->streams[video]->codecpar->codec_id != AV_CODEC_ID_NONE &&
           (!(demuxer->format->ctx_flags & AVFMTCTX_NOHEADER) || hr_demuxer_is(demuxer, "mpegts"));
}

hr_status hr_demuxer_open(const char *path, bool studies, hr_demuxer *demuxer, hr_error *error)
{
    *demuxer = (hr_demuxer){.path = path};
    HR_TRY(hr_video_load(error));
    demuxer->packet = hr_must(hr_av.av_packet_alloc());
    demuxer->format = hr_must(hr_av.avformat_alloc_context());
    demuxer->format->opaque = &demuxer->complaints;
    AVDictionary *options = NULL;
    hr_av.av_dict_set(&options, "protocol_whitelist", "file", 0);
    hr_av.av_dict_set(&options, "format_whitelist", containers, 0);
    char *address = hr_format("file:%s", path);
    int result = hr_av.avformat_open_input(&demuxer->format, address, NULL, &options);
    free(address);
    hr_av.av_dict_free(&options);
    if (result < 0)
        return explain_refusal(result, demuxer, error);
    demuxer->complaints = (hr_complaints){0};
    return studies || !header_names_codecs(demuxer) ? hr_demuxer_study(demuxer, error) : HR_OK;
}

void hr_demuxer_close(hr_demuxer *demuxer)
{
    if (demuxer->format)
        hr_av.avformat_close_input(&demuxer->format);
    if (demuxer->packet)
        hr_av.av_packet_free(&demuxer->packet);
    *demuxer = (hr_demuxer){0};
}

static int64_t merit(const AVStream *stream)
{
    const AVCodecParameters *codec = stream->codecpar;
    int64_t is_usable = hr_av.avcodec_find_decoder(codec->codec_id) != NULL;
    int64_t is_moving =
        stream->nb_frames != 1 && !(stream->disposition & AV_DISPOSITION_STILL_IMAGE);
    int64_t is_default = (stream->disposition & AV_DISPOSITION_DEFAULT) != 0;
    int64_t pixels = HR_MIN((int64_t)codec->width * codec->height, INT32_MAX);
    return (is_moving << 34) + (is_usable << 33) + (is_default << 32) + pixels;
}

int hr_demuxer_main_stream(const hr_demuxer *demuxer, enum AVMediaType kind)
{
    const int stills = AV_DISPOSITION_ATTACHED_PIC | AV_DISPOSITION_TIMED_THUMBNAILS;
    const AVStream *best = NULL;
    for (unsigned i = 0; i < demuxer->format->nb_streams; i++) {
        const AVStream *stream = demuxer->format->streams[i];
        if (stream->codecpar->codec_type == kind && !(stream->disposition & stills) &&
            (!best || merit(stream) > merit(best)))
            best = stream;
    }
    return best ? best->index : -1;
}

void hr_demuxer_select(hr_demuxer *demuxer, int index)
{
    for (unsigned i = 0; i < demuxer->format->nb_streams; i++)
        demuxer->format->streams[i]->discard = (int)i == index ? AVDISCARD_DEFAULT : AVDISCARD_ALL;
    demuxer->stream = index >= 0 ? demuxer->format->streams[index] : NULL;
}

hr_status hr_demuxer_open_video(const char *path, bool studies, hr_demuxer *demuxer,
                                hr_error *error)
{
    HR_TRY(hr_demuxer_open(path, studies, demuxer, error));
    int index = hr_demuxer_main_stream(demuxer, AVMEDIA_TYPE_VIDEO);
    if (index < 0)
        return HR_FAIL(error, HR_BAD_INPUT, "it has no video stream");
    demuxer->stream = demuxer->format->streams[index];
    enum AVCodecID codec = demuxer->stream->codecpar->codec_id;
    if (!hr_av.avcodec_find_decoder(codec))
        return HR_FAIL(error, HR_BAD_INPUT, "this FFmpeg has no decoder for its codec (%s)",
                       hr_av.avcodec_get_name(codec));
    return HR_OK;
}

hr_status hr_demuxer_next(hr_demuxer *demuxer, bool *ended, hr_error *error)
{
    *ended = false;
    if (demuxer->holds_packet) {
        demuxer->holds_packet = false;
        return HR_OK;
    }
    AVPacket *packet = demuxer->packet;
    int result;
    do {
        hr_av.av_packet_unref(packet);
        result = hr_av.av_read_frame(demuxer->format, packet);
    } while (result == AVERROR(EAGAIN) ||
             (result >= 0 && (packet->stream_index != demuxer->stream->index || !packet->size)));
    if (result >= 0)
        return HR_OK;
    int system_error = demuxer->format->pb->error;
    if (system_error < 0 && system_error != AVERROR_EOF)
        return hr_av_failed(system_error, "read it", error);
    if (result == AVERROR(ENOMEM))
        return hr_av_failed(result, "read it", error);
    demuxer->stopped_early = result != AVERROR_EOF;
    *ended = true;
    return HR_OK;
}

bool hr_demuxer_is(const hr_demuxer *demuxer, const char *name)
{
    const char *names = demuxer->format->iformat->name;
    return strcspn(names, ",") == strlen(name) && strncmp(names, name, strlen(name)) == 0;
}

bool hr_demuxer_is_byte_stream(const hr_demuxer *demuxer)
{
    static const char *const names[] = {"mpegts", "mpeg", "h264", "hevc", "m4v", "mpegvideo"};
    for (size_t i = 0; i < HR_COUNT_OF(names); i++)
        if (hr_demuxer_is(demuxer, names[i]))
            return true;
    return false;
}

static bool seek_towards(hr_demuxer *demuxer, const hr_bookmark *bookmark, int64_t stamp)
{
    AVStream *stream = demuxer->stream;
    if (hr_demuxer_is_byte_stream(demuxer))
        return hr_av.av_seek_frame(demuxer->format, stream->index, bookmark->position,
                                   AVSEEK_FLAG_BYTE) >= 0;
    if (stamp == AV_NOPTS_VALUE)
        return false;
    /* In a file without cues, this spares reading all that comes before. */
    if (bookmark->cluster >= 0)
        hr_av.av_add_index_entry(stream, bookmark->cluster, stamp, 0, 0, AVINDEX_KEYFRAME);
    return hr_av.av_seek_frame(demuxer->format, stream->index, stamp, AVSEEK_FLAG_BACKWARD) >= 0;
}

/* Seeking is only a hint: what counts is to meet the very packet. An edit list can play the same
 * bytes twice, so there the time must agree too. */
static hr_status search(hr_demuxer *demuxer, const hr_bookmark *bookmark, hr_error *error)
{
    const AVPacket *packet = demuxer->packet;
    bool may_repeat = hr_demuxer_is(demuxer, "mov");
    for (bool ended = false; !demuxer->holds_packet;) {
        HR_TRY(hr_demuxer_next(demuxer, &ended, error));
        if (ended || (may_repeat ? packet->dts > bookmark->dts : packet->pos > bookmark->position))
            break;
        demuxer->holds_packet = packet->pos == bookmark->position &&
                                packet->size == bookmark->size &&
                                (!may_repeat || packet->dts == bookmark->dts);
    }
    return HR_OK;
}

static hr_status open_stream(const char *path, bool studies, int index, enum AVCodecID codec,
                             hr_demuxer *demuxer, hr_error *error)
{
    HR_TRY(hr_demuxer_open(path, studies, demuxer, error));
    if (index >= 0 && (unsigned)index < demuxer->format->nb_streams &&
        demuxer->format->streams[index]->codecpar->codec_id == codec) {
        hr_demuxer_select(demuxer, index);
        return HR_OK;
    }
    if (studies)
        return HR_FAIL(error, HR_BAD_INPUT, "it changed while it was being read");
    hr_demuxer_close(demuxer);
    return open_stream(path, true, index, codec, demuxer, error);
}

hr_status hr_demuxer_open_at(const char *path, int index, enum AVCodecID codec,
                             const hr_bookmark *bookmark, hr_demuxer *demuxer, hr_error *error)
{
    if (bookmark->number > 0 && bookmark->position >= 0) {
        HR_TRY(open_stream(path, false, index, codec, demuxer, error));
        /* Containers differ in which of a packet's times they index. */
        int64_t stamps[] = {bookmark->pts, bookmark->dts};
        for (size_t i = 0; i < HR_COUNT_OF(stamps) && !demuxer->holds_packet; i++)
            if (seek_towards(demuxer, bookmark, stamps[i]))
                HR_TRY(search(demuxer, bookmark, error));
        if (demuxer->holds_packet)
            return HR_OK;
        hr_demuxer_close(demuxer);
    }
    HR_TRY(open_stream(path, true, index, codec, demuxer, error));
    bool ended = false;
    for (uint64_t passed = 0; passed < bookmark->number && !ended; passed++)
        HR_TRY(hr_demuxer_next(demuxer, &ended, error));
    return HR_OK;
}

const int32_t *hr_display_matrix(const AVStream *stream)
{
    const void *matrix = NULL;
    size_t size = 0;
#if HR_FFMPEG_6_1
    for (int i = 0; i < stream->codecpar->nb_coded_side_data; i++) {
        const AVPacketSideData *side = &stream->codecpar->coded_side_data[i];
        if (side->type == AV_PKT_DATA_DISPLAYMATRIX) {
            matrix = side->data;
            size = side->size;
        }
    }
#else
    matrix = hr_av.av_stream_get_side_data(stream, AV_PKT_DATA_DISPLAYMATRIX, &size);
#endif
    return size >= 9 * sizeof(int32_t) ? matrix : NULL;
}
