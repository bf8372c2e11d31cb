/* A video decoder whose frames are known by the numbers of their packets, not by time. */
#pragma once

#include "formats/video/demuxer.h"

typedef struct {
    int threads;
    int reordering;  /* frames to hold back, at least */
    bool has_fields; /* H.264 pictures that are half a frame */
    bool on_device;  /* the one that is current on the calling thread */
} hr_decoder_settings;

/* It must not move while it is open. */
typedef struct {
    AVCodecContext *context;
    AVFrame *frame; /* the last one received; its pts is its packet's number */
    bool marks_frames;
} hr_decoder;

/* A decoder is closed even if opening failed. */
hr_status hr_decoder_open(const AVStream *stream, hr_decoder_settings settings, hr_decoder *decoder,
                          hr_error *error);
void hr_decoder_close(hr_decoder *decoder); /* accepts all zeros */

/* These return what avcodec_send_packet and avcodec_receive_frame do. A NULL packet ends the
 * stream, and a `setup` that is not NULL goes before the packet. */
int hr_decoder_send(hr_decoder *decoder, AVPacket *packet, uint64_t number, const hr_bytes *setup);
int hr_decoder_receive(hr_decoder *decoder);

/* Whether a part of the frame was guessed or left out. */
bool hr_decoder_frame_is_spoilt(const hr_decoder *decoder);
