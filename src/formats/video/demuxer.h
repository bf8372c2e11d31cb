/* The packets of one stream of a local file. */
#pragma once

#include "formats/video/ffmpeg.h"

/* It must not move while it is open. */
typedef struct {
    const char *path;
    AVFormatContext *format;
    AVStream *stream;   /* NULL if the file has none of the kind asked for */
    AVPacket *packet;   /* the last one read */
    bool holds_packet;  /* which is then the next one too */
    bool stopped_early; /* the end came where the container could no longer be understood */
    hr_complaints complaints;
} hr_demuxer;

/* What finds a packet again. */
typedef struct {
    uint64_t number; /* in its stream, from 0 */
    int64_t position, pts, dts, size;
    int64_t cluster; /* Matroska: the position of its cluster; otherwise -1 */
} hr_bookmark;

/* A demuxer is closed even if opening failed. Without `studies`, the start of the streams is read
 * only if the header leaves their codecs unknown. */
hr_status hr_demuxer_open(const char *path, bool studies, hr_demuxer *demuxer, hr_error *error);
void hr_demuxer_close(hr_demuxer *demuxer); /* accepts all zeros */

/* Reads the start of the streams, to learn what the header does not say. */
hr_status hr_demuxer_study(hr_demuxer *demuxer, hr_error *error);

/* The index of the stream that a player would choose, or -1. Cover art is no video. */
int hr_demuxer_main_stream(const hr_demuxer *demuxer, enum AVMediaType kind);

/* From now on only this stream is read. */
void hr_demuxer_select(hr_demuxer *demuxer, int index);

/* Opens a file at its main video stream, and fails if it has none that can be decoded. */
hr_status hr_demuxer_open_video(const char *path, bool studies, hr_demuxer *demuxer,
                                hr_error *error);

/* Opens a file so that the next packet is the bookmark's, of that stream and codec. */
hr_status hr_demuxer_open_at(const char *path, int index, enum AVCodecID codec,
                             const hr_bookmark *bookmark, hr_demuxer *demuxer, hr_error *error);

/* Moves to the next packet that is not empty. Only a failure of the system is one. */
hr_status hr_demuxer_next(hr_demuxer *demuxer, bool *ended, hr_error *error);

/* `name` is the first of the demuxer's names, such as "mov" or "matroska". */
bool hr_demuxer_is(const hr_demuxer *demuxer, const char *name);

/* Whether packets follow each other with nothing to say how long they or the file should be. */
bool hr_demuxer_is_byte_stream(const hr_demuxer *demuxer);

/* The stream's nine-number display matrix, or NULL. */
const int32_t *hr_display_matrix(const AVStream *stream);
