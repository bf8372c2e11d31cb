#include "formats/video/audio.h"

#include <math.h>
#include <stdlib.h>

hr_status hr_audio_open(const hr_scan *scan, hr_audio *audio, hr_error *error)
{
    *audio = (hr_audio){.scan = scan, .last_stamp = -INFINITY, .time = NAN};
    HR_TRY(hr_demuxer_open(scan->demuxer.path, true, &audio->demuxer, error));
    hr_demuxer_select(&audio->demuxer, hr_demuxer_main_stream(&audio->demuxer, AVMEDIA_TYPE_AUDIO));
    audio->has_ended = !audio->demuxer.stream;
    return HR_OK;
}

hr_status hr_audio_next(hr_audio *audio, hr_error *error)
{
    if (!audio->has_ended)
        HR_TRY(hr_demuxer_next(&audio->demuxer, &audio->has_ended, error));
    audio->time = NAN;
    if (audio->has_ended || audio->demuxer.packet->pts == AV_NOPTS_VALUE)
        return HR_OK;
    double stamp = (double)audio->demuxer.packet->pts * av_q2d(audio->demuxer.stream->time_base);
    /* The sound's clock is reset when the pictures' is. */
    if (audio->last_stamp - stamp > HR_CLOCK_RESET && audio->epoch + 1 < audio->scan->epochs.count)
        audio->epoch++;
    audio->last_stamp = stamp;
    audio->time = stamp + audio->scan->epochs.items[audio->epoch].offset;
    return HR_OK;
}

hr_status hr_audio_go_before(hr_audio *audio, double time, hr_error *error)
{
    const double margin = 2; /* seconds by which streams may be out of step in a file */
    const hr_scan *scan = audio->scan;
    if (!audio->demuxer.stream)
        return HR_OK;
    if (scan->epochs.count == 1 && time > margin) {
        double stamp = (time - margin - scan->epochs.items[0].offset) * AV_TIME_BASE;
        audio->has_ended = audio->demuxer.holds_packet = false;
        if (hr_av.av_seek_frame(audio->demuxer.format, -1, llround(stamp), AVSEEK_FLAG_BACKWARD) >=
            0)
            HR_TRY(hr_audio_next(audio, error));
        else
            audio->time = NAN;
        audio->demuxer.holds_packet = true;
        if (audio->time <= time)
            return HR_OK;
    }
    hr_demuxer_close(&audio->demuxer);
    return hr_audio_open(scan, audio, error);
}

static double sample_at(enum AVSampleFormat format, const uint8_t *samples, size_t at)
{
    switch (format) {
    case AV_SAMPLE_FMT_U8:
        return (samples[at] - 128) / 128.0;
    case AV_SAMPLE_FMT_S16:
        return ((const int16_t *)samples)[at] / 0x1p15;
    case AV_SAMPLE_FMT_S32:
        return ((const int32_t *)samples)[at] / 0x1p31;
    case AV_SAMPLE_FMT_S64:
        return (double)((const int64_t *)samples)[at] / 0x1p63;
    case AV_SAMPLE_FMT_FLT:
        return ((const float *)samples)[at];
    default:
        return ((const double *)samples)[at];
    }
}

typedef struct {
    void (*listen)(void *context, hr_sound sound);
    void *context;
    hr_audio audio;
    AVCodecContext *decoder;
    AVFrame *frame;
    HR_LIST(float) power;
    double began, rate; /* of the present run of samples that follow each other */
    uint64_t samples;   /* in that run */
} hearing;

static void measure_power(hearing *ear)
{
    const AVFrame *frame = ear->frame;
    enum AVSampleFormat format = hr_av.av_get_packed_sample_fmt(frame->format);
    bool is_planar = format != frame->format;
    size_t channels = (size_t)frame->ch_layout.nb_channels;
    ear->power.count = (size_t)frame->nb_samples;
    ear->power.items =
        hr_grow(ear->power.items, &ear->power.capacity, ear->power.count, sizeof(float));
    for (size_t i = 0; i < ear->power.count; i++) {
        double sum = 0;
        for (size_t channel = 0; channel < channels; channel++) {
            double value = is_planar ? sample_at(format, frame->extended_data[channel], i)
                                     : sample_at(format, frame->data[0], i * channels + channel);
            sum += value * value;
        }
        ear->power.items[i] = (float)(sum / (double)channels);
    }
}

/* Samples follow each other, until their rounded times stray further than rounding explains. */
static void pass_on(hearing *ear)
{
    const double tolerance = 0.01;
    const AVFrame *frame = ear->frame;
    if (frame->nb_samples <= 0 || frame->sample_rate <= 0 || frame->ch_layout.nb_channels <= 0)
        return;
    double time = ear->samples ? ear->began + (double)ear->samples / ear->rate : 0, stated = time;
    if (frame->pts != AV_NOPTS_VALUE)
        stated = (double)frame->pts * av_q2d(ear->audio.demuxer.stream->time_base) +
                 ear->audio.scan->epochs.items[ear->audio.epoch].offset;
    if (frame->sample_rate != ear->rate || fabs(stated - time) > tolerance) {
        ear->began = time = stated;
        ear->rate = frame->sample_rate;
        ear->samples = 0;
    }
    measure_power(ear);
    ear->listen(ear->context, (hr_sound){time, ear->rate, ear->power.items, ear->power.count});
    ear->samples += ear->power.count;
}

static hr_status decode_all(hearing *ear, hr_error *error)
{
    const AVStream *stream = ear->audio.demuxer.stream;
    const AVCodec *codec = hr_av.avcodec_find_decoder(stream->codecpar->codec_id);
    if (!codec)
        return HR_FAIL(error, HR_BAD_INPUT, "this FFmpeg has no decoder for its sound (%s)",
                       hr_av.avcodec_get_name(stream->codecpar->codec_id));
    ear->frame = hr_must(hr_av.av_frame_alloc());
    ear->decoder = hr_must(hr_av.avcodec_alloc_context3(codec));
    int result = hr_av.avcodec_parameters_to_context(ear->decoder, stream->codecpar);
    ear->decoder->pkt_timebase = stream->time_base;
    ear->decoder->flags |= AV_CODEC_FLAG_BITEXACT;
    if (result >= 0)
        result = hr_av.avcodec_open2(ear->decoder, codec, NULL);
    if (result < 0)
        return hr_av_failed(result, "decode its sound", error);
    while (!ear->audio.has_ended) {
        HR_TRY(hr_audio_next(&ear->audio, error));
        /* A packet that cannot be decoded leaves a gap. */
        hr_av.avcodec_send_packet(ear->decoder,
                                  ear->audio.has_ended ? NULL : ear->audio.demuxer.packet);
        while (hr_av.avcodec_receive_frame(ear->decoder, ear->frame) >= 0)
            pass_on(ear);
    }
    return HR_OK;
}

static hr_status has_sound(const char *path, bool *found, hr_error *error)
{
    hr_demuxer demuxer;
    hr_status status = hr_demuxer_open(path, true, &demuxer, error);
    *found = status == HR_OK && hr_demuxer_main_stream(&demuxer, AVMEDIA_TYPE_AUDIO) >= 0;
    hr_demuxer_close(&demuxer);
    return status;
}

hr_status hr_video_read_sound(const char *path, void (*listen)(void *context, hr_sound sound),
                              void *context, bool *found, hr_error *error)
{
    HR_TRY(has_sound(path, found, error));
    if (!*found)
        return HR_OK;
    hr_timeline timeline;
    hearing ear = {.listen = listen, .context = context};
    hr_status status = hr_timeline_read(path, &timeline, error);
    if (status == HR_OK)
        status = hr_audio_open(timeline.scan, &ear.audio, error);
    if (status == HR_OK && ear.audio.demuxer.stream)
        status = decode_all(&ear, error);
    hr_av.avcodec_free_context(&ear.decoder);
    hr_av.av_frame_free(&ear.frame);
    free(ear.power.items);
    hr_demuxer_close(&ear.audio.demuxer);
    hr_timeline_free(&timeline);
    return status;
}
